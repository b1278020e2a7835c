"""Scales images of 9 to 16 significant bits, or of floats, to 8 bits."""

import math

import cv2
import numpy as np

from gaze_perception.types import Array

SAMPLES_PER_AXIS = 64
BRIGHT_QUANTILE = 0.995  # ignores hot pixels, and the reflections of an infrared projector
MIN_INTEGER_LEVEL = 256
DARK_RATIO = 4  # the level falls only if the image stays this many times darker
DARK_FRAME_COUNT = 15


class WhiteLevel:
    """One stream's value for white. It is a power of two, so that it rarely changes."""

    def __init__(self) -> None:
        self._level, self._dark_frame_count = 0.0, 0
        self._dtype: np.dtype | None = None

    def scale_to_uint8(self, pixels: Array) -> Array:
        """Update the level with `pixels`, and return them scaled by it. NaN becomes black."""
        row_step, column_step = (max(1, size // SAMPLES_PER_AXIS) | 1 for size in pixels.shape[:2])
        samples = pixels[::row_step, ::column_step]
        samples = samples[..., :3] if samples.ndim == 3 else samples  # without alpha
        samples = np.sort(samples[np.isfinite(samples)])
        bright = float(samples[int(BRIGHT_QUANTILE * len(samples))]) if len(samples) else 0.0
        is_float = pixels.dtype.kind == "f"
        level = 2.0 ** math.ceil(math.log2(max(bright, 1 if is_float else MIN_INTEGER_LEVEL)))

        is_dark = DARK_RATIO * level <= self._level
        self._dark_frame_count = self._dark_frame_count + 1 if is_dark else 0
        is_outdated = self._dark_frame_count >= DARK_FRAME_COUNT or pixels.dtype != self._dtype
        if level > self._level or is_outdated:
            self._level, self._dtype, self._dark_frame_count = level, pixels.dtype, 0
        if pixels.dtype != np.uint16:
            pixels = np.fmin(np.fmax(pixels, 0), self._level, dtype=np.float32)
        return cv2.convertScaleAbs(pixels, alpha=255 / max(self._level - 1, 1))
