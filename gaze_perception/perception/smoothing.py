"""Adaptive exponential moving averages, which suppress jitter at any frame rate."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from gaze_perception import geometry
from gaze_perception.types import Array, GazeEstimate, Point

# Three fast time constants, 0.2 s, cover 95% of a real gaze shift.
SLOW_TIME_CONSTANT_SECONDS = 0.6
FAST_TIME_CONSTANT_SECONDS = 0.065
SCORE_TIME_CONSTANT_SECONDS = 0.12

# Changes well under these count as jitter.
BOX_JITTER = 0.1  # of the head's size
TARGET_JITTER = 0.03  # of the image's diagonal
DIRECTION_JITTER = 0.3  # radians


def compute_ema_alpha(elapsed: float, time_constant: float) -> float:
    """Return the weight of a new measurement after `elapsed` seconds."""
    return 1 - math.exp(-elapsed / time_constant)


def apply_adaptive_ema(
    old: Sequence[float],
    new: Sequence[float],
    elapsed: float,
    jitter: float,
    min_time_constant: float = FAST_TIME_CONSTANT_SECONDS,
) -> list[float]:
    """Move `old` towards `new`, with a time constant that falls as their difference grows.

    Args:
        old: The previous filtered value.
        new: The measurement.
        elapsed: Seconds since `old`.
        jitter: The scale of changes that count as noise, in the unit of the values.
        min_time_constant: The lower bound of the time constant, in seconds.
    """
    changes = [after - before for before, after in zip(old, new, strict=True)]
    squared_change = (max(map(abs, changes)) / jitter) ** 2
    time_constant = max(min_time_constant, SLOW_TIME_CONSTANT_SECONDS / (1 + 8 * squared_change))
    alpha = compute_ema_alpha(elapsed, time_constant)
    return [before + alpha * change for before, change in zip(old, changes, strict=True)]


def smooth_box(old: Array, new: Array, elapsed: float) -> Array:
    """Filter a head box, with little lag: a walking person's crop must still hold the face."""
    x0, y0, x1, y1 = box = new.tolist()
    jitter, min_time_constant = BOX_JITTER * max(x1 - x0, y1 - y0), FAST_TIME_CONSTANT_SECONDS / 10
    return np.array(apply_adaptive_ema(old.tolist(), box, elapsed, jitter, min_time_constant))


def smooth_gaze(
    old: GazeEstimate, new: GazeEstimate, elapsed: float, shift: Array, image_size: Array
) -> GazeEstimate:
    """Filter a gaze. `shift` is how far camera rotation has moved the old target, in pixels."""
    limits = image_size.tolist()
    rows = zip(old.target, shift.tolist(), limits, strict=True)
    old_target = [min(max(value + offset, 0.0), limit) for value, offset, limit in rows]
    x, y = apply_adaptive_ema(old_target, new.target, elapsed, TARGET_JITTER * math.hypot(*limits))
    return replace(
        new,
        target=(float(x), float(y)),
        confidence=_smooth_score(old.confidence, new.confidence, elapsed),
        direction=_smooth_direction(old.direction, new.direction, elapsed),
        in_frame=_smooth_optional_score(old.in_frame, new.in_frame, elapsed),
        eye_contact=_smooth_optional_score(old.eye_contact, new.eye_contact, elapsed),
    )


def _smooth_score(old: float, new: float, elapsed: float) -> float:
    return old + compute_ema_alpha(elapsed, SCORE_TIME_CONSTANT_SECONDS) * (new - old)


def _smooth_optional_score(old: float | None, new: float | None, elapsed: float) -> float | None:
    return new if old is None or new is None else _smooth_score(old, new, elapsed)


def _smooth_direction(old: Point | None, new: Point | None, elapsed: float) -> Point | None:
    if old is None or new is None:
        return new
    return geometry.make_unit_vector(*apply_adaptive_ema(old, new, elapsed, DIRECTION_JITTER))
