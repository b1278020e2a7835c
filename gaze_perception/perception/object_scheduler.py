"""Detects one camera's objects periodically, and moves their boxes with the camera in between."""

from functools import partial

import numpy as np

from gaze_perception.frame_context import FrameContext
from gaze_perception.models.model_set import ModelSet
from gaze_perception.perception.periodic_job import PeriodicJob
from gaze_perception.perception.rotation import get_input_boxes
from gaze_perception.perception.validation import is_box_in_image
from gaze_perception.types import Region

EXCLUDED_NAME = "person"  # people move between two runs, and their heads are targets already


class ObjectScheduler:
    """Runs `object_model` at most every `object_period`, and only while somebody is in view."""

    def __init__(self, models: ModelSet) -> None:
        self._models = models
        self._job = PeriodicJob[list[Region]]("objects")
        self.reset()

    def close(self) -> None:
        """Wait for the running detection, and stop the thread."""
        self._job.close()

    def reset(self) -> None:
        """Discard the pending detection and the latest objects."""
        self._job.reset()
        self._names: list[str] = []
        self._boxes, self._pending_shift = np.zeros((0, 4)), np.zeros(4)

    def attach_objects(self, context: FrameContext, *, wait: bool) -> None:
        """Start a detection if one is due, and set `context.detected_objects` to the latest.

        With `wait`, block until it is done, so that the same frames give the same objects.
        """
        settings, image = context.settings, context.image
        shift = np.tile(context.image_shift, 2)
        self._boxes, self._pending_shift = self._boxes + shift, self._pending_shift + shift
        if self._job.is_due(context.time, settings.object_period):
            if not context.track_ids:  # they would be outdated when somebody comes
                self.reset()
            elif context.tracked_heads:
                run = partial(
                    self._models.detect_objects, image.rgb.copy(), settings.object_threshold
                )
                self._job.start(context.time, run)
                self._pending_shift = np.zeros(4)
        if (objects := self._job.take_result(wait=wait)) is not None:
            objects = [region for region in objects if region.name != EXCLUDED_NAME]
            self._names = [region.name for region in objects]
            self._boxes = np.reshape([region.box for region in objects], (-1, 4))
            self._boxes = self._boxes + self._pending_shift

        boxes = get_input_boxes(self._boxes.clip(0, image.extent), context).tolist()
        rows = zip(self._names, boxes, is_box_in_image(self._boxes, image.rgb), strict=True)
        context.detected_objects = [Region(name, (*box,)) for name, box, visible in rows if visible]
