"""A simulated robot with a forward camera, and scripted people around it. Positions are in odom."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from rendering import INTRINSICS, project_sphere_box, render_depth
from scripted_pipeline import make_gaze_estimate

from gaze_perception import geometry
from gaze_perception.types import Face, HeadPose

CAMERA_HEIGHT = 1.4
MOUNTING = geometry.make_pose(geometry.BODY_TO_OPTICAL.T, (0, 0, CAMERA_HEIGHT))
HEAD_RADIUS = 0.12


class Visitor(NamedTuple):
    head: tuple
    focus: tuple | None = None
    """What the eyes point at; None for the camera."""
    uncertainty_degrees: float = 8.0


def make_base_pose(x=0.0, y=0.0, yaw_degrees=0.0):
    return geometry.make_pose(geometry.make_rotation_from_degrees((0, 0, yaw_degrees)), (x, y, 0))


def process_scene(scripted, visitors, stamp=0.0, base=None, *, with_depth=False, **inputs):
    """Process what a camera on `base` sees of `visitors`."""
    camera_pose = (np.eye(4) if base is None else base) @ MOUNTING
    to_optical, people, spheres = geometry.invert_pose(camera_pose), [], []
    for visitor in visitors:
        head = geometry.transform_points(to_optical, np.array(visitor.head))
        focus = visitor.focus and geometry.transform_points(to_optical, np.array(visitor.focus))
        direction = geometry.normalize_vectors((0 if visitor.focus is None else focus) - head)
        face = Face(
            "open", HeadPose(0, 0, 0), None, (*direction,), np.radians(visitor.uncertainty_degrees)
        )
        gaze = make_gaze_estimate((9, 9), in_frame=0.1, eye_contact=0.0 if visitor.focus else 0.95)
        spheres.append((head, HEAD_RADIUS))
        people.append((project_sphere_box(spheres[-1]), replace(gaze, face=face)))
    if with_depth:
        inputs["depth"] = render_depth(*spheres, seed=round(100 * stamp))
    inputs.setdefault("camera_pose", {"odom": camera_pose, "base_link": MOUNTING})
    return scripted.process_frame(people, stamp, camera=INTRINSICS, **inputs)
