"""Converts a face from the coordinates of its view to the camera's optical frame."""

import math

from gaze_perception import geometry
from gaze_perception.models.interfaces import EyeGaze
from gaze_perception.types import Array, Eyes, Face, HeadPose

HEAD_POSE_UNCERTAINTY = math.radians(20)  # of the line of sight, if only the head's is known
GAIN_UNCERTAINTY = 0.2  # the fraction of the angle from the lens that adds to the eyes' error


def make_face(face: EyeGaze, view_axes: Array) -> Face:
    """Return the result for `face`, whose view has `view_axes` as in `ViewGeometry`."""
    head_axes = view_axes @ face.head_axes
    pose = compute_head_pose(head_axes)
    if face.direction is None or face.errors is None or face.openness is None:
        eyes = None if face.openness is None else Eyes(face.openness)
        forward = tuple(head_axes[:, 0].tolist())
        return Face(face.status, pose, eyes, forward, HEAD_POSE_UNCERTAINTY)
    yaw, pitch = geometry.compute_yaw_and_pitch(face.direction @ face.head_axes)
    direction = tuple((view_axes @ face.direction).tolist())
    uncertainty = math.hypot(*face.errors, GAIN_UNCERTAINTY * math.acos(-face.direction[2]))
    eyes = Eyes(face.openness, yaw, pitch, direction, uncertainty)
    return Face(face.status, pose, eyes, direction, uncertainty)


def compute_head_pose(head_axes: Array) -> HeadPose:
    """Return the angles of a head's forward, left and up columns in the optical frame."""
    rotation = geometry.FRONTAL_HEAD_AXES.T @ head_axes
    yaw, pitch = geometry.compute_yaw_and_pitch(rotation[:, 0])
    return HeadPose(yaw, pitch, math.atan2(rotation[2, 1], rotation[2, 2]))
