"""Each head's position and gaze ray, from depth or else from its apparent size."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gaze_perception import geometry
from gaze_perception.frame_context import FrameContext
from gaze_perception.perception.smoothing import compute_ema_alpha
from gaze_perception.sensors.camera import get_camera
from gaze_perception.social.localization_3d import (
    compute_gaze_directions_3d,
    get_direction_uncertainty,
)
from gaze_perception.types import Array, GazeEstimate

HEAD_HEIGHT_METERS = 0.25  # of an adult's head box, at the distance of the face
HEAD_ASPECT_RATIO = 0.8  # width over height
EDGE_MARGIN = 0.01  # of the image's height; a box this close to the edge may be truncated
HEIGHT_TIME_CONSTANT_SECONDS = 1.0
# Standard deviations, as fractions of the distance.
DEPTH_ERROR = 0.02
SIZE_ERROR = 0.12
UNCALIBRATED_ERROR = 0.35  # lenses of 45 to 90 degrees are taken for one of 60
EDGE_OFFSETS = np.array([[0, 0], [0, -0.5], [0, 0.5]])


class HeadGeometry(NamedTuple):
    """One row per person, in the optical frame, in meters and radians."""

    positions: Array
    distances: Array
    distance_errors: Array
    is_measured: Array
    directions: Array
    """Unit vectors from the eyes or the head, independent of the gaze target; NaN if unknown."""
    direction_errors: Array

    def compute_camera_cosines(self) -> Array:
        """Return the cosine of the angle between each direction and the line to the camera."""
        return -(self.directions * self.positions).sum(1) / self.distances


class HeadLocator:
    """Learns each track's head height while it has depth, so that a hole in depth is no jump."""

    def __init__(self) -> None:
        self._heights: dict[int, float] = {}

    def locate_heads(
        self, context: FrameContext, gazes: Sequence[GazeEstimate], measured: Array | None
    ) -> HeadGeometry:
        """Locate `context.tracked_heads`, of which there is at least one, in the input image.

        Args:
            context: The frame.
            gazes: One filtered estimate per head.
            measured: N x 3 positions from depth, with NaN in holes; None without depth.
        """
        for track_id in self._heights.keys() - context.track_ids:
            del self._heights[track_id]
        rays, angular_heights = _measure_heads(context)
        heads = context.tracked_heads
        heights = [self._heights.get(head.id, HEAD_HEIGHT_METERS) for head in heads]
        distances, is_measured = heights / angular_heights, np.full(len(heads), False)
        if measured is not None:
            is_measured = ~np.isnan(measured[:, 2])
            distances = np.where(is_measured, measured[:, 2] / rays[:, 2], distances)
            observed_heights = (distances * angular_heights).tolist()
            for index in np.flatnonzero(is_measured).tolist():
                head, observed = heads[index], observed_heights[index]
                alpha = compute_ema_alpha(head.elapsed_seconds, HEIGHT_TIME_CONSTANT_SECONDS)
                previous = self._heights.get(head.id, observed)
                self._heights[head.id] = previous + alpha * (observed - previous)
        size_error = SIZE_ERROR if get_camera(context.frame).calibrated else UNCALIBRATED_ERROR
        positions = rays * distances[:, None]
        return HeadGeometry(
            positions,
            distances,
            distances * np.where(is_measured, DEPTH_ERROR, size_error),
            is_measured,
            compute_gaze_directions_3d(gazes, positions),
            np.array([get_direction_uncertainty(gaze) for gaze in gazes]),
        )


def _measure_heads(context: FrameContext) -> tuple[Array, Array]:
    """Return the unit ray to each head, and its height divided by its distance.

    The height is used because, unlike the width, it does not change when the head turns.
    """
    extent = geometry.get_xyxy_scale(context.frame.rgb)
    boxes = context.boxes.clip(0, extent)
    vertical = 0 if context.settings.rotation % 180 else 1
    sizes = geometry.get_box_sizes(boxes)
    clearances = np.minimum(boxes[:, vertical], extent[vertical] - boxes[:, 2 + vertical])
    min_heights = sizes[:, 1 - vertical] / HEAD_ASPECT_RATIO
    is_truncated = clearances < EDGE_MARGIN * extent[vertical]
    heights = np.maximum(sizes[:, vertical], np.where(is_truncated, min_heights, 1))

    offsets = EDGE_OFFSETS if vertical else EDGE_OFFSETS[:, ::-1]
    pixels = geometry.get_box_centers(boxes)[:, None] + offsets * heights[:, None, None]
    rays = geometry.normalize_vectors(get_camera(context.frame).rays(pixels)).reshape(-1, 3, 3)
    angles = np.arccos((rays[:, 1] * rays[:, 2]).sum(1).clip(math.cos(3), 1 - 1e-12))
    return rays[:, 0], 2 * np.tan(angles / 2)
