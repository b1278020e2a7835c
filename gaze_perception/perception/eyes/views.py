"""Relates each head's `FaceView` to the camera."""

from typing import NamedTuple

import numpy as np

from gaze_perception import geometry
from gaze_perception.frame_context import FrameContext
from gaze_perception.perception.rotation import get_input_pixels
from gaze_perception.sensors.camera import get_camera
from gaze_perception.sensors.rotation import ImageRotation
from gaze_perception.types import Array

PROBE_OFFSETS = np.array([[0, 0], [4, 0], [0, 4]])  # pixels, for finite differences


class ViewGeometry(NamedTuple):
    axes: Array
    """The view's x, y and z axis as columns, in the input image's optical frame."""
    to_pixels: Array
    """See `FaceView.to_pixels`."""


def compute_view_geometry(context: FrameContext, centers: Array) -> list[ViewGeometry]:
    """Return the geometry of a view at each of the N x 2 `centers`, in upright pixels.

    Without calibration, the rays are those of an assumed field of view and no stretching is undone,
    since the image may be a crop.
    """
    frame = context.frame
    camera = get_camera(frame)
    probes = (centers[:, None] + PROBE_OFFSETS).reshape(-1, 2)
    pixels = get_input_pixels(probes, frame.rgb, ImageRotation(context.settings.rotation // 90))
    rays = geometry.normalize_vectors(camera.rays(pixels)).reshape(-1, 3, 3)
    forward, steps = rays[:, 0], rays[:, 1:] - rays[:, :1]
    down = geometry.normalize_vectors(np.cross(forward, steps[:, 0]))
    axes = np.stack([np.cross(down, forward), down, forward], axis=-1)
    to_views = steps @ axes[..., :2]
    views = []
    for view_axes, to_view in zip(axes, to_views, strict=True):
        area = np.linalg.det(to_view)
        if not area > 0:  # a distortion polynomial can diverge at the edge of the image
            views.append(ViewGeometry(np.eye(3), np.eye(2)))
        elif camera.calibrated:
            views.append(ViewGeometry(view_axes, np.linalg.inv(to_view) * np.sqrt(area)))
        else:
            views.append(ViewGeometry(view_axes, np.eye(2)))
    return views
