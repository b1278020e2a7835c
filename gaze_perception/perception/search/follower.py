"""Follows a head by template matching, between two searches of its tile."""

import math

import cv2
import numpy as np

from gaze_perception import geometry
from gaze_perception.perception.search.views import cut_window
from gaze_perception.sensors.resize import crop_and_resize
from gaze_perception.types import Array

TEMPLATE_SIZE = 20  # pixels
TEMPLATE_SCALE = 1.2  # in head sizes
MIN_CORRELATION = 0.6
# The search radius, in template sizes, grows with the frame interval.
MIN_RADIUS, MAX_RADIUS, RADIUS_PER_SECOND = 0.4, 2.0, 6.0


class FollowedHead:
    """A detection with its appearance. `box` is in upright pixels."""

    def __init__(self, rgb: Array, box: Array, score: float, *, wraps: bool) -> None:
        self.box, self.score, self._wraps = box, score, wraps
        self.remaining_misses = 0
        """How many more searches may miss it before it is dropped."""
        self._template = self._extract_patch(rgb, 0)

    def follow(self, rgb: Array, elapsed: float) -> bool:
        """Move `box` to the best match in `rgb`, and return whether there is one."""
        radius = round(TEMPLATE_SIZE * min(MIN_RADIUS + RADIUS_PER_SECOND * elapsed, MAX_RADIUS))
        patch = self._extract_patch(rgb, radius)
        correlations = cv2.matchTemplate(patch, self._template, cv2.TM_CCOEFF_NORMED)
        _, best, _, (x, y) = cv2.minMaxLoc(correlations)
        offset = np.array([x, y, x, y]) - radius
        self.box = self.box + offset * self._get_pixel_size()
        return best >= MIN_CORRELATION

    def _get_pixel_size(self) -> float:
        return TEMPLATE_SCALE * float(geometry.get_box_sizes(self.box).max()) / TEMPLATE_SIZE

    def _extract_patch(self, rgb: Array, margin: int) -> Array:
        size = TEMPLATE_SIZE + 2 * margin
        half_side = size * self._get_pixel_size() / 2
        x, y = geometry.get_box_centers(self.box).tolist()
        if self._wraps and not half_side < x < rgb.shape[1] - half_side:
            x0, y0 = math.floor(x - half_side), max(math.floor(y - half_side), 0)
            y0 = min(y0, len(rgb) - 1)
            side = math.ceil(2 * half_side) + 1
            rgb, x, y = cut_window(rgb, (x0, y0, x0 + side, y0 + side)), x - x0, y - y0
        window = np.array([x - half_side, y - half_side, x + half_side, y + half_side])
        return cv2.cvtColor(crop_and_resize(rgb, window, size), cv2.COLOR_RGB2GRAY)
