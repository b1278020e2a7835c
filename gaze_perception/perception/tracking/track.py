"""One head's appearance and motion model over time."""

import math

import numpy as np

from gaze_perception import geometry
from gaze_perception.frame_context import TrackedHead
from gaze_perception.perception.smoothing import compute_ema_alpha, smooth_box
from gaze_perception.types import Array

VELOCITY_TIME_CONSTANT = 0.25  # seconds
APPEARANCE_TIME_CONSTANT = 1.0  # seconds
FRAME_EVIDENCE_SECONDS = 0.5  # how far before and after it one frame is evidence of an absence


class Track:
    """A constant-velocity track with camera motion compensation. Coordinates are pixels."""

    def __init__(self, track_id: int, box: Array, score: float | None, appearance: Array) -> None:
        self.id = track_id
        self.box = box
        self.score = score
        self.appearance = appearance
        self.seconds_since_update = 0.0
        self._missed_frame_count = 0
        self._confirmed_absence = self._last_interval = 0.0
        self.measured_center = geometry.get_box_centers(box)
        self.velocity = np.zeros(2)
        self._camera_shift = np.zeros(2)
        self._last_step = (0.0, np.zeros(2))  # seconds and camera shift between two detections

    @property
    def compensated_center(self) -> Array:
        """The last measured center, displaced by the camera motion since then."""
        return self.measured_center + self._camera_shift

    @property
    def absent_seconds(self) -> float:
        """The part of `seconds_since_update` in which processed frames lacked the head."""
        if not self._missed_frame_count:
            return 0.0
        return self._confirmed_absence + min(self._last_interval, FRAME_EVIDENCE_SECONDS)

    def advance(self, elapsed: float, camera_shift: Array) -> None:
        """Add a frame interval of `elapsed` seconds and its `camera_shift`, before matching."""
        if self.seconds_since_update:  # the previous frame had no match
            # An interval counts in full only between two frames that both lack the head.
            limit = np.inf if self._missed_frame_count else FRAME_EVIDENCE_SECONDS
            self._confirmed_absence += min(self._last_interval, limit)
            self._missed_frame_count += 1
        self._last_interval = elapsed
        self.seconds_since_update += elapsed
        self._camera_shift = self._camera_shift + camera_shift

    def cross_seam(self, box: Array, period: float) -> None:
        """Move the track by the image's width, `period`, if that brings it nearer to `box`."""
        offset = geometry.get_box_centers(box) - self.measured_center
        shift = offset - geometry.wrap_offsets(offset, period)
        self.measured_center, self.box = self.measured_center + shift, self.box + np.tile(shift, 2)

    def update(self, box: Array, score: float | None, appearance: Array, *, smooth: bool) -> None:
        """Apply a matched detection. With `smooth`, `box` is low-pass filtered."""
        elapsed = self.seconds_since_update
        center = geometry.get_box_centers(box)
        velocity = (center - self.compensated_center) / elapsed
        self.velocity += compute_ema_alpha(elapsed, VELOCITY_TIME_CONSTANT) * (
            velocity - self.velocity
        )
        blended = self.appearance + compute_ema_alpha(elapsed, APPEARANCE_TIME_CONSTANT) * (
            appearance - self.appearance
        )
        self.appearance = blended / math.sqrt(blended @ blended)
        if smooth:
            box = smooth_box((self.box.reshape(2, 2) + self._camera_shift).ravel(), box, elapsed)
        self.box, self.score, self.measured_center = box, score, center
        self._last_step = (elapsed, self._camera_shift)
        self.seconds_since_update, self._camera_shift = 0.0, np.zeros(2)
        self._missed_frame_count, self._confirmed_absence = 0, 0.0

    def make_tracked_head(self) -> TrackedHead:
        """Return a snapshot. Call it after `update`, in every frame that shows the person."""
        return TrackedHead(self.id, self.box, self.score, *self._last_step)
