"""Buffers IMU samples in the camera's optical frame, and integrates their rotation."""

import reprlib

import cv2
import numpy as np

from gaze_perception.errors import BadFrameError
from gaze_perception.geometry import BODY_TO_OPTICAL, make_rotation_from_degrees
from gaze_perception.types import Array, Point3

COLUMN_COUNT = 7  # stamp, angular velocity, linear acceleration
HISTORY_SECONDS = 3.0
MAX_GAP_SECONDS = 0.12  # the nearest sample is held across a gap up to this long


def validate_imu_samples(samples: Array) -> Array:
    """Return `samples` as N x 7 floats, with NaN for an omitted acceleration.

    Raises:
        BadFrameError: The rows are not 4 or 7 numbers.
    """
    try:
        rows = np.array(samples, float, ndmin=2)
    except (TypeError, ValueError):
        rows = np.zeros((1, 1))
    if not rows.size:
        return np.zeros((0, COLUMN_COUNT))
    if rows.shape[1:] not in ((4,), (COLUMN_COUNT,)):
        raise BadFrameError(
            "imu must be rows of a stamp, 3 angular rates and optionally 3 accelerations; "
            f"got {reprlib.repr(samples)}"
        )
    return np.pad(rows, ((0, 0), (0, COLUMN_COUNT - rows.shape[1])), constant_values=np.nan)


class ImuBuffer:
    """The last `HISTORY_SECONDS` of one IMU's samples."""

    def __init__(self, mounting: Point3) -> None:
        """`mounting` is the IMU's roll, pitch and yaw in the camera's body frame, in degrees."""
        self._to_optical = BODY_TO_OPTICAL @ make_rotation_from_degrees(mounting)
        self._is_mounting_given = any(mounting)
        self._rows = np.zeros((0, COLUMN_COUNT))

    def add(self, samples: Array | None, stamp: float, to_optical: Array | None = None) -> None:
        """Append N x 7 `samples` in the IMU's axes, and discard those far from `stamp`.

        The 3 x 3 rotation `to_optical` replaces a `mounting` that is all zeros.
        """
        if to_optical is not None and not self._is_mounting_given:
            self._to_optical = to_optical
        if samples is not None:
            new_rows = samples[np.isfinite(samples[:, :4]).all(1)]
            vectors = new_rows[:, 1:].reshape(-1, 2, 3) @ self._to_optical.T
            new_rows = np.column_stack([new_rows[:, 0], vectors.reshape(-1, 6)])
            rows = np.vstack([self._rows, new_rows])
            # After a backward clock jump, the newer samples replace those that they overlap.
            min_later_stamps = np.minimum.accumulate(np.append(rows[1:, 0], np.inf)[::-1])[::-1]
            self._rows = rows[rows[:, 0] < min_later_stamps]
        self._rows = self._rows[abs(self._rows[:, 0] - stamp) < HISTORY_SECONDS]

    def interpolate(self, times: Array) -> Array | None:
        """Interpolate angular velocity and linear acceleration at increasing `times`.

        Returns:
            N x 6 values, or None if the samples have a gap longer than `MAX_GAP_SECONDS`.
        """
        stamps = self._rows[:, 0]
        covering_stamps = stamps[
            (times[0] - MAX_GAP_SECONDS < stamps) & (stamps < times[-1] + MAX_GAP_SECONDS)
        ]
        if (
            not len(covering_stamps)
            or np.diff([times[0], *covering_stamps, times[-1]]).max() > MAX_GAP_SECONDS
        ):
            return None
        return np.column_stack([np.interp(times, stamps, column) for column in self._rows.T[1:]])

    def integrate_rotation(self, start: float, end: float) -> Array | None:
        """Return the 3 x 3 rotation of camera rays from `start` to `end`, or None if uncovered."""
        stamps = self._rows[:, 0]
        times = np.array([start, *stamps[(start < stamps) & (stamps < end)], end])
        if not 0 < end - start < HISTORY_SECONDS or (samples := self.interpolate(times)) is None:
            return None
        rates = (samples[:-1, :3] + samples[1:, :3]) / 2
        rotation = np.eye(3)
        for step in rates * np.diff(times)[:, None]:
            rotation = _make_rotation_matrix(-step) @ rotation
        return rotation


def _make_rotation_matrix(vector: Array) -> Array:
    return cv2.Rodrigues(vector)[0]
