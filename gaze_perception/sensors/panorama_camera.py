"""The equirectangular projection of a 360-degree camera."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gaze_perception import geometry
from gaze_perception.types import Array


@dataclass(frozen=True)
class PanoramaCamera:
    """A `CameraProjection` whose rays are unit vectors, since half of them point backwards.

    The optical axis is at the center of the image, whose width spans 360 degrees.
    """

    width: int
    height: int
    calibrated: bool = False  # depth images are not defined for it

    def rays(self, pixels: Array) -> Array:
        offsets = np.reshape(pixels, (-1, 2)) - (self.width / 2, self.height / 2)
        longitude, latitude = (offsets * (math.tau / self.width)).T
        radius = np.cos(latitude)
        return np.column_stack(
            [radius * np.sin(longitude), np.sin(latitude), radius * np.cos(longitude)]
        )

    def grid(self, size: tuple[float, float], columns: int, rows: int) -> tuple[Array, Array]:
        centers = geometry.make_grid_centers(columns, rows)
        return centers, self.rays(centers * size).T.astype(np.float32)

    def rotate_pixels(self, pixels: Array, rotation: Array) -> Array:
        size = self.width, self.height
        steps = self.project_points(self.rays(pixels) @ rotation.T, size) - pixels
        return pixels + geometry.wrap_offsets(steps, self.width)

    def project_points(self, points: Array, size: Sequence[int]) -> Array:
        x, y, z = points.T
        angles = np.column_stack([np.arctan2(x, z), np.arctan2(y, np.hypot(x, z))])
        return (angles * (self.width / math.tau) + (self.width / 2, self.height / 2)).clip(0, size)
