"""Scores one camera's cues periodically on a background thread, and keeps each person's latest."""

import math
from dataclasses import replace
from functools import partial

from gaze_perception.frame_context import FrameContext
from gaze_perception.models.model_set import ModelSet
from gaze_perception.perception.cue_standardization import RunningStandardizer
from gaze_perception.perception.periodic_job import PeriodicJob
from gaze_perception.types import Array, Cues


class CueScheduler:
    """Scores the cues of all heads in view, at most every `cue_period`."""

    def __init__(self, models: ModelSet) -> None:
        self._models = models
        self._job = PeriodicJob[Array]("cues")
        self._scored_ids: list[int] = []
        self._scored_stamp = 0.0
        self.reset_people()
        self.reset_statistics()

    def close(self) -> None:
        """Wait for the running job, and stop the thread."""
        self._job.close()

    def reset_people(self) -> None:
        """Discard the pending job and everyone's cues."""
        self._job.reset()
        self._latest_cues: dict[int, Cues] = {}

    def reset_statistics(self) -> None:
        """Discard the running means and standard deviations."""
        trained_cues = self._models.roles["gaze"].card.fused_cues
        self._standardizer = RunningStandardizer(trained_cues.means, trained_cues.deviations)

    def attach_cues(self, context: FrameContext, *, wait: bool) -> None:
        """Start a job if one is due, and give each of `context.tracked_heads` its latest cues.

        With `wait`, block until the job is done, so that the same frames give the same scores.
        """
        heads = context.tracked_heads
        if heads and self._job.is_due(context.time, context.settings.cue_period):
            inputs = self._models.prepare_cue_inputs(context)
            self._job.start(context.time, partial(self._models.score_cues, *inputs))
            self._scored_ids = [head.id for head in heads]
            self._scored_stamp = float(context.frame.stamp)
        if (values := self._job.take_result(wait=wait)) is not None:
            self._latest_cues, context.has_new_cues = self._make_cues(values), True
        context.tracked_heads = [
            replace(head, cues=self._latest_cues.get(head.id)) for head in heads
        ]

    def _make_cues(self, values: Array) -> dict[int, Cues]:
        def key_by_name(row: Array) -> dict:
            numbers = (None if math.isnan(number) else number for number in row.tolist())
            return dict(zip(self._models.cue_names, numbers, strict=True))

        rows = zip(self._scored_ids, values, self._standardizer(values), strict=True)
        return {
            track_id: Cues(self._scored_stamp, key_by_name(value_row), key_by_name(score_row))
            for track_id, value_row, score_row in rows
        }
