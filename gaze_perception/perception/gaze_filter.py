"""The filter stage: temporal smoothing and threshold hysteresis of each person's gaze."""

from collections.abc import Sequence

import numpy as np

from gaze_perception import geometry
from gaze_perception.config.settings import Settings
from gaze_perception.frame_context import FrameContext, TrackedHead
from gaze_perception.perception.smoothing import (
    SCORE_TIME_CONSTANT_SECONDS,
    compute_ema_alpha,
    smooth_gaze,
)
from gaze_perception.types import Array, GazeEstimate, Person


class GazeFilter:
    """Holds the filter state of one camera's people, by track id.

    With a temporal model, that state lags the tracker's by the model's delay.
    """

    def __init__(self) -> None:
        self.latest_gazes: dict[int, GazeEstimate] = {}
        """Each live track's last filtered gaze. Other stages only read it."""
        self._flags: dict[int, tuple[bool, bool]] = {}  # looks_at_robot and target_valid
        self._attention_maps: dict[int, Array] = {}

    def update(
        self, context: FrameContext, gazes: Sequence[GazeEstimate], maps: Array
    ) -> tuple[list[Person], Array]:
        """Filter one frame. Call it once per frame, in order.

        Args:
            context: The frame. With `settings.smoothing` off, only the thresholds are applied.
            gazes: One estimate per tracked head.
            maps: One attention map per tracked head, each summing to one.

        Returns:
            The people and their smoothed attention maps.
        """
        for track_id in self.latest_gazes.keys() - context.track_ids:
            del self.latest_gazes[track_id], self._flags[track_id]
        if not context.settings.smoothing:
            self.reset_attention_maps()
        if not (heads := context.tracked_heads):
            return [], maps
        image_size = geometry.get_xyxy_scale(context.frame.rgb)[:2]
        people = [
            self._update_person(head, gaze, image_size, context.settings)
            for head, gaze in zip(heads, gazes, strict=True)
        ]
        return people, self._smooth_maps(heads, np.copy(maps))

    def reset_attention_maps(self) -> None:
        """Start the next frame's attention maps without history."""
        self._attention_maps = {}

    def _smooth_maps(self, heads: Sequence[TrackedHead], maps: Array) -> Array:
        previous_maps, self._attention_maps = self._attention_maps, {}
        for head, current in zip(heads, maps, strict=True):
            if (previous := previous_maps.get(head.id)) is not None:
                alpha = compute_ema_alpha(head.elapsed_seconds, SCORE_TIME_CONSTANT_SECONDS)
                current += (1 - alpha) * (previous - current)  # a view, so this updates `maps`
            self._attention_maps[head.id] = current
        return maps

    def _update_person(
        self, head: TrackedHead, gaze: GazeEstimate, image_size: Array, settings: Settings
    ) -> Person:
        if settings.smoothing and (previous := self.latest_gazes.get(head.id)) is not None:
            gaze = smooth_gaze(previous, gaze, head.elapsed_seconds, head.camera_shift, image_size)
        flags = _apply_thresholds(gaze, settings, *self._flags.get(head.id, (False, True)))
        self.latest_gazes[head.id], self._flags[head.id] = gaze, flags
        looks_at_robot, target_valid = flags
        return Person(
            id=head.id,
            box=tuple(head.box.tolist()),
            head_score=head.score,
            target=gaze.target,
            confidence=gaze.confidence,
            target_valid=target_valid,
            looks_at_robot=looks_at_robot,
            in_frame=_limit_in_frame(gaze) if looks_at_robot else gaze.in_frame,
            eye_contact=gaze.eye_contact,
            direction=gaze.direction,
            heatmap=gaze.heatmap,
            speaking=head.speaking,
            modality_weights=gaze.modality_weights,
            cues=head.cues,
            eye_status=gaze.face.eye_status,
            head_pose=gaze.face.head_pose,
            eyes=gaze.face.eyes,
        )


def _limit_in_frame(gaze: GazeEstimate) -> float | None:
    """The camera is never inside its own image, so eye contact bounds `in_frame`."""
    if gaze.in_frame is None or gaze.eye_contact is None or not gaze.is_in_frame_conditional:
        return gaze.in_frame
    return min(gaze.in_frame, 1 - gaze.eye_contact)


def _apply_thresholds(
    gaze: GazeEstimate, settings: Settings, looked_at_robot: bool, was_target_valid: bool
) -> tuple[bool, bool]:
    """Return `looks_at_robot` and `target_valid`, given their previous values.

    Hysteresis only delays `target_valid` becoming true, so a valid target always satisfies both
    `eye_contact_threshold` and `in_frame_threshold`.
    """
    contact_threshold = settings.eye_contact_threshold
    in_frame_threshold = settings.in_frame_threshold
    if settings.smoothing and looked_at_robot:
        contact_threshold -= _compute_hysteresis(contact_threshold)
    if settings.smoothing and not was_target_valid:
        in_frame_threshold += _compute_hysteresis(in_frame_threshold)
    looks_at_robot = gaze.eye_contact is not None and gaze.eye_contact >= contact_threshold
    is_in_frame = gaze.in_frame is None or gaze.in_frame >= in_frame_threshold
    return looks_at_robot, is_in_frame and not looks_at_robot


def _compute_hysteresis(threshold: float) -> float:
    """Return 0.1 at a threshold of 0.5, falling to 0 at thresholds of 0 and 1."""
    return 0.4 * threshold * (1 - threshold)
