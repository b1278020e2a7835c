"""The liveness stage: accumulates each track's evidence of being a person and not a picture."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gaze_perception import geometry
from gaze_perception.frame_context import FrameContext
from gaze_perception.perception.liveness.depth_shape import find_shape_defect
from gaze_perception.perception.liveness.relative_motion import (
    Patch,
    extract_patch,
    measure_change,
)
from gaze_perception.perception.rotation import get_input_boxes
from gaze_perception.types import Eyes, GazeEstimate, Liveness

MAX_CHECKS_PER_SECOND = 12  # over all heads; it bounds the cost in a crowd
FAST_INTERVAL_SECONDS = 0.3  # between checks of an unconfirmed head with recent motion
SLOW_INTERVAL_SECONDS = 1.0
CONFIRMED_INTERVAL_SECONDS = 2.0
NEW_TRACK_SECONDS = 2.0  # checked at the fast interval
# A reference is kept for this long, so that slow sway adds up, unless the patch changes by more.
MAX_REFERENCE_AGE_SECONDS = 3.0
MAX_SWAY_MAGNITUDE = 0.07
MIN_OCCLUSION_MAGNITUDE = 0.2  # around a head that has not moved, something else has

# Each check adds its relative motion minus NEUTRAL_MOTION. A still picture loses about 0.05.
NEUTRAL_MOTION = 0.07
MAX_CHECK_EVIDENCE = 0.15  # so that one occlusion, which affects two checks, confirms nothing
BLINK_EVIDENCE = 0.35
CONFIRMING_EVIDENCE = 0.35  # a head stays live until its evidence is back at zero
MAX_EVIDENCE = 0.5
BLINK_OPENNESS_RISE = 0.45  # from closed eyes; noise moves a picture's openness by far less
MAX_REOPENING_SECONDS = 0.5


@dataclass
class _LivenessTrack:
    start_time: float
    next_check_time: float = -math.inf
    reference: Patch | None = None
    reference_time: float = 0.0
    evidence: float = 0.0
    is_confirmed: bool = False
    shape: Liveness = "unconfirmed"
    closed_time: float = -math.inf
    closed_openness: float = 0.0

    @property
    def status(self) -> Liveness:
        return "live" if self.is_confirmed and self.shape == "unconfirmed" else self.shape

    def add_evidence(self, amount: float) -> None:
        self.evidence = min(max(self.evidence + amount, 0), MAX_EVIDENCE)
        threshold = 1e-9 if self.is_confirmed else CONFIRMING_EVIDENCE
        self.is_confirmed = self.evidence >= threshold

    def observe_eyes(self, eyes: Eyes, is_closed: bool, time: float) -> None:
        if is_closed:
            self.closed_time, self.closed_openness = time, eyes.openness
        elif (
            time - self.closed_time <= MAX_REOPENING_SECONDS
            and eyes.openness - self.closed_openness >= BLINK_OPENNESS_RISE
        ):
            self.closed_time = -math.inf
            self.add_evidence(BLINK_EVIDENCE)


class LivenessMonitor:
    """Checks one camera's heads in turn, for relative motion, blinks and their shape in depth."""

    def __init__(self) -> None:
        self._tracks: dict[int, _LivenessTrack] = {}
        self._time, self._check_budget = -math.inf, 0.0

    def update(self, context: FrameContext, gazes: Sequence[GazeEstimate]) -> list[Liveness]:
        """Return the status of each of `context.tracked_heads`, which are in upright pixels."""
        time = context.time
        for track_id in self._tracks.keys() - context.track_ids:
            del self._tracks[track_id]
        tracks = []
        for head, gaze in zip(context.tracked_heads, gazes, strict=True):
            if head.id not in self._tracks:
                self._tracks[head.id] = _LivenessTrack(time)
            tracks.append(track := self._tracks[head.id])
            if eyes := gaze.face.eyes:
                track.observe_eyes(eyes, gaze.face.eye_status == "closed", time)

        earned = min(time - self._time, 1) * MAX_CHECKS_PER_SECOND
        self._time, self._check_budget = time, min(self._check_budget, 1) + earned
        due = [index for index, track in enumerate(tracks) if track.next_check_time <= time]
        due.sort(key=lambda index: tracks[index].next_check_time)
        for index in due[: int(self._check_budget)]:
            self._check_budget -= 1
            _check_head(context, index, tracks[index])
        return [track.status for track in tracks]


def _check_head(context: FrameContext, index: int, track: _LivenessTrack) -> None:
    frame, time, boxes = context.frame, context.time, context.boxes
    if frame.depth is not None and frame.camera and frame.camera.calibrated:
        box = get_input_boxes(boxes[index], context)
        image_size = geometry.get_xyxy_scale(frame.rgb)[:2]
        track.shape = find_shape_defect(frame.depth, frame.camera, box, image_size) or track.shape

    other_boxes = np.delete(boxes, index, axis=0)
    patch = extract_patch(context.image.rgb, boxes[index], other_boxes, track.reference)
    change = measure_change(track.reference, patch) if track.reference else None
    is_stationary = track.reference is not None and patch.window is track.reference.window
    if change and not (is_stationary and change.magnitude > MIN_OCCLUSION_MAGNITUDE):
        track.add_evidence(min(change.motion_share - NEUTRAL_MOTION, MAX_CHECK_EVIDENCE))
    is_kept = is_stationary and change and change.magnitude < MAX_SWAY_MAGNITUDE
    if not is_kept or time - track.reference_time >= MAX_REFERENCE_AGE_SECONDS:
        track.reference, track.reference_time = patch, time
    is_promising = track.evidence > 0 or time - track.start_time < NEW_TRACK_SECONDS
    interval = FAST_INTERVAL_SECONDS if is_promising else SLOW_INTERVAL_SECONDS
    track.next_check_time = time + (CONFIRMED_INTERVAL_SECONDS if track.is_confirmed else interval)
