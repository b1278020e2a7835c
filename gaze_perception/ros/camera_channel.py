"""Connects one camera's subscriptions, pipeline and publishers, and records statistics."""

import time
import traceback
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import cast

import numpy as np
from rclpy.node import Node

from gaze_perception.errors import BadFrameError
from gaze_perception.messages.from_ros import CameraFrame
from gaze_perception.messages.parsing import parse_boxes
from gaze_perception.messages.synchronizer import SynchronizedMessages
from gaze_perception.messages.to_ros import Message
from gaze_perception.models.detection import Detections
from gaze_perception.perception.validation import is_box_in_image
from gaze_perception.pipeline import Pipeline, PipelineOutput
from gaze_perception.ros.idle_timer import MIN_TIMEOUT_SECONDS, IdleTimer
from gaze_perception.ros.inputs import InputSubscribers
from gaze_perception.ros.publishers import ResultPublishers
from gaze_perception.ros.session import LOG_THROTTLE_SECONDS
from gaze_perception.ros.worker import InferenceWorker
from gaze_perception.types import Array

MAX_QUEUE_BYTES = 2 * 2**30  # of queued messages, with every_frame
MAX_PREFETCH_LOAD = 2  # processing time over frame interval; above it, most frames are skipped
TIMING_HISTORY_SIZE = 30


@dataclass(frozen=True)
class FrameTiming:
    """Monotonic times in seconds at which a frame was received, started and published."""

    arrival_time: float
    start_time: float
    publish_time: float


class CameraChannel:
    """Processes one camera's frames on a worker thread while the node is active.

    Args:
        node: Owns the subscriptions and timers.
        pipeline: Processes the frames.
        publishers: Receives the results.
        every_frame: Queue frames up to `MAX_QUEUE_BYTES` instead of keeping only the newest.
    """

    def __init__(
        self, node: Node, pipeline: Pipeline, publishers: ResultPublishers, every_frame: bool
    ) -> None:
        self._logger, self._pipeline, self._publishers = node.get_logger(), pipeline, publishers
        self.timings: deque[FrameTiming] = deque(maxlen=TIMING_HISTORY_SIZE)
        self.processed_count = self.bad_frame_count = self.person_count = 0
        self.last_error, self.last_error_time = "", -float("inf")
        self.transform_errors: list[str] = []
        self._last_frame: CameraFrame | None = None
        self.idle_timer = IdleTimer()
        self._processing_start: float | None = None
        self._last_processing_seconds = self._submit_time = 0.0
        self.every_frame = every_frame
        max_queue_bytes = MAX_QUEUE_BYTES if every_frame else 0
        self.worker = InferenceWorker(
            self._process_frame, self._check_timeout, self._flush_on_timeout, max_queue_bytes
        )
        self.inputs = InputSubscribers(
            node, self._submit_frame, every_frame=every_frame, encoding=pipeline.settings.encoding
        )

    @property
    def processing_seconds(self) -> float:
        """The duration of the last frame, or of the current one so far if that is longer."""
        start = self._processing_start
        return max(self._last_processing_seconds, time.monotonic() - start if start else 0.0)

    @property
    def rotation_hint(self) -> str:
        return self._pipeline.rotation_hint

    def close(self) -> None:
        """Unsubscribe, end the open events and wait for their delivery."""
        self.inputs.close()
        self.worker.stop()
        self._publishers.wait_for_acknowledgments()

    def _submit_frame(self, messages: SynchronizedMessages) -> None:
        """Queue a frame. While the worker is busy, decode it here unless it will be skipped."""
        arrival_interval, self._submit_time = (
            messages.image.time - self._submit_time,
            messages.image.time,
        )
        is_next = self._last_processing_seconds < MAX_PREFETCH_LOAD * arrival_interval
        if self._processing_start and is_next and not self.every_frame:
            with suppress(BadFrameError):  # the worker reports it
                messages.image.deserialize()
        self.worker.submit(messages)

    def _process_frame(self, messages: SynchronizedMessages) -> None:
        start_time = self._processing_start = time.monotonic()
        with self._record_errors():
            frame = self.inputs.decode_frame(messages)
            heads = messages.heads and self._select_head_boxes(messages.heads, frame.rgb)
            outputs = self._pipeline.feed(frame, heads, wait_for_cues=self.every_frame)
            self._last_frame = frame
            if frame.sounds:
                self.inputs.optional_subscribers["audio"].decode_error = self._pipeline.audio_error
            self._publish_outputs(outputs, start_time)
            self.idle_timer.restart(messages.image.time, time.monotonic())
        self._last_processing_seconds, self._processing_start = time.monotonic() - start_time, None
        self._check_timeout()  # bad frames do not restart the idle timer

    def _check_timeout(self) -> None:
        idle_seconds = self.idle_timer.advance(time.monotonic())
        if idle_seconds >= self.idle_timer.timeout_seconds:
            self._flush_on_timeout()
        elif idle_seconds >= MIN_TIMEOUT_SECONDS:
            self._flush()

    def _flush(self) -> None:
        with self._record_errors():
            self._publish_outputs(self._pipeline.flush(), time.monotonic())

    def _flush_on_timeout(self) -> None:
        """Publish the buffered results and end all events, since frames have stopped."""
        last_frame, self._last_frame = self._last_frame, None
        if last_frame is None:
            return
        self._flush()
        with self._record_errors():
            self._publishers.publish_stop(
                last_frame.header, last_frame.stamp, self._pipeline.end_events()
            )

    def _select_head_boxes(self, heads: Message, rgb: Array) -> Array:
        """Return the head boxes inside the image. An invalid box does not drop the frame."""
        boxes = parse_boxes(heads, heads.heads, rgb.shape[1], rgb.shape[0])
        if not (visible := is_box_in_image(boxes, rgb)).all():
            warning = (
                f"Left out head {boxes[~visible][0].tolist()}: expected [x0, y0, x1, y1] "
                f"overlapping the {rgb.shape[1]} x {rgb.shape[0]} image"
            )
            self._logger.warning(warning, throttle_duration_sec=LOG_THROTTLE_SECONDS)
        detections = Detections(boxes[visible], np.ones(visible.sum()))
        return detections.select_largest(self._pipeline.max_people, min_confident_score=0).boxes

    def _publish_outputs(self, outputs: list[PipelineOutput], start_time: float) -> None:
        for output in outputs:
            frame, result = cast(CameraFrame, output.frame), output.result
            self._publishers.publish_results(frame.header, result)
            self.timings.append(FrameTiming(frame.arrival_time, start_time, time.monotonic()))
            self.processed_count += 1
            self.person_count, self.transform_errors = len(result.people), result.transform_errors
            self._publishers.publish_visualizations(frame.header, result, frame)

    @contextmanager
    def _record_errors(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # otherwise the worker thread dies while the node stays active
            self.bad_frame_count += 1
            self.last_error, self.last_error_time = str(error), time.monotonic()
            if isinstance(error, BadFrameError):
                self._logger.warning(
                    f"Dropped a frame: {error}", throttle_duration_sec=LOG_THROTTLE_SECONDS
                )
            else:
                self._logger.error(
                    traceback.format_exc(), throttle_duration_sec=LOG_THROTTLE_SECONDS
                )
