"""Notices a camera that is mounted on its side or upside down, from the roll of its faces."""

import logging
import math
from collections.abc import Sequence
from statistics import mode

import numpy as np

from gaze_perception import geometry
from gaze_perception.frame_context import FrameContext, TrackedHead
from gaze_perception.models.interfaces import FaceView
from gaze_perception.models.model_set import ModelSet
from gaze_perception.perception.eyes.face import compute_head_pose
from gaze_perception.perception.eyes.stage import MIN_HEAD_SIZE
from gaze_perception.sensors.rotation import ImageRotation
from gaze_perception.types import GazeEstimate

logger = logging.getLogger(__name__)

CHECK_INTERVAL_SECONDS = 1.0
MIN_AGREEING_CHECKS = 3
MAX_PROBED_HEADS = 2


class OrientationCheck:
    """Checks once a second, until it has seen upright faces in `MIN_AGREEING_CHECKS`."""

    def __init__(self, models: ModelSet) -> None:
        self._models = models
        self._check_time = 0.0
        self._votes: list[int] = []
        self._is_upright = False
        self.hint = ""
        """A message that names the right `rotation`, or an empty string."""

    def update(self, context: FrameContext, gazes: Sequence[GazeEstimate]) -> None:
        """Take one frame's faces, after the eye stage."""
        is_due = abs(context.time - self._check_time) >= CHECK_INTERVAL_SECONDS
        if self._is_upright or not (is_due and gazes and self._models.has_eye_model):
            return
        self._check_time, current = context.time, context.settings.rotation
        # The head pose is in the input image's frame, so its roll is the rotation that is needed.
        poses = (gaze.face.head_pose for gaze in gazes)
        rotations = [_round_to_quarter(pose.roll) for pose in poses if pose]
        if not (rotations := rotations or self._probe_heads(context)):
            return
        # A majority, because the landmark model sometimes sees an upright face in a turned one.
        vote = mode(rotations)
        vote = vote if 2 * rotations.count(vote) > len(rotations) else current
        self._votes = [*self._votes, vote][-MIN_AGREEING_CHECKS:]
        is_unanimous = self._votes == [vote] * MIN_AGREEING_CHECKS
        if vote == current:
            self._is_upright, self.hint = is_unanimous, ""
        elif is_unanimous and not self.hint:
            attitude = "is upside down" if (vote - current) % 360 == 180 else "lies on its side"
            self.hint = f"Every head {attitude}; if the camera is turned, set rotation to {vote}"
            logger.warning("%s", self.hint)

    def _probe_heads(self, context: FrameContext) -> list[int]:
        """Search the largest heads for a face in each of the three other orientations."""

        def get_size(head: TrackedHead) -> float:
            return float(geometry.get_box_sizes(head.box).max())

        heads = sorted(context.tracked_heads, key=get_size)[-MAX_PROBED_HEADS:]
        probes = [
            (head, turns)
            for head in heads
            if get_size(head) >= MIN_HEAD_SIZE
            for turns in (1, 2, 3)
        ]
        views = [
            FaceView(
                geometry.get_box_centers(head.box),
                get_size(head),
                ImageRotation(turns).inverse.vectors(np.eye(2)),
            )
            for head, turns in probes
        ]
        faces = self._models.estimate_eye_gaze(context, views)
        offset = math.radians(context.settings.rotation)
        return [
            _round_to_quarter(compute_head_pose(face.head_axes).roll + turns * math.pi / 2 + offset)
            for (_, turns), face in zip(probes, faces, strict=True)
            if face
        ]


def _round_to_quarter(radians: float) -> int:
    """Return 0, 90, 180 or 270 degrees."""
    return 90 * (round(radians / (math.pi / 2)) % 4)
