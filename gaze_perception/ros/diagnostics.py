"""Publishes the node's status on /diagnostics."""

import time
from collections.abc import Iterator
from statistics import median

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rclpy.node import Node

from gaze_perception.models.model_set import ModelSet
from gaze_perception.ros.camera_channel import CameraChannel
from gaze_perception.ros.heads_input import HEADS_TIMEOUT_SECONDS
from gaze_perception.ros.session import LOG_THROTTLE_SECONDS
from gaze_perception.ros.subscriber import TOPIC_TIMEOUT_SECONDS, OptionalSubscriber

ERROR_HOLD_SECONDS = 3.0  # how long a bad frame keeps the status at WARN
MAX_PROCESSING_SECONDS = 1.0  # per frame; a slower node is starved


class Diagnostics:
    """Builds and publishes one DiagnosticStatus for the node."""

    def __init__(self, node: Node) -> None:
        self._node = node
        self._publisher = node.create_publisher(DiagnosticArray, "/diagnostics", 10)

    def publish(
        self, models: ModelSet | None, channel: CameraChannel | None, configure_error: str
    ) -> None:
        """Publish the current status.

        Args:
            models: None while the node is unconfigured.
            channel: None unless the node is active.
            configure_error: Why the last configure transition failed, or an empty string.
        """
        status = DiagnosticStatus(name=f"{self._node.get_fully_qualified_name()[1:]}: gaze")
        values: dict[str, object] = {**models.get_summary()} if models else {}
        if channel:
            status.level, status.message = self._get_status(channel)
            status.hardware_id = channel.inputs.camera.topic
            values |= _collect_statistics(channel)
        elif configure_error:
            status.level, status.message = DiagnosticStatus.ERROR, configure_error
        else:
            status.message = "inactive" if models else "unconfigured"
        status.values = [KeyValue(key=key, value=str(value)) for key, value in values.items()]
        message = DiagnosticArray(status=[status])
        message.header.stamp = self._node.get_clock().now().to_msg()
        self._publisher.publish(message)

    def _get_status(self, channel: CameraChannel) -> tuple[bytes, str]:
        if message := ". ".join(_describe_problems(channel)):
            self._node.get_logger().warning(message, throttle_duration_sec=2 * LOG_THROTTLE_SECONDS)
            return DiagnosticStatus.WARN, message
        return DiagnosticStatus.OK, "running" if channel.processed_count else "waiting for an image"


def _describe_problems(channel: CameraChannel) -> Iterator[str]:
    inputs = channel.inputs
    camera, heads = inputs.camera, inputs.heads
    if channel.every_frame and (skipped_count := channel.worker.skipped_count):
        yield f"Skipped {skipped_count} frames because the queue is full; play the bag slower"
    if time.monotonic() - channel.last_error_time < ERROR_HOLD_SECONDS:
        yield f"Dropping frames: {channel.last_error}"
    idle_seconds = camera.idle_seconds
    if idle_seconds > TOPIC_TIMEOUT_SECONDS and not channel.worker.queue_length:
        topics = ", ".join(inputs.list_image_topics()) or "none"
        yield f"No image on {camera.topic} for {idle_seconds:.0f} s. Image topics: {topics}"
        if hint := camera.describe_total_loss() or camera.describe_unsupported_type():
            yield hint
        return
    yield from camera.describe_problems()
    yield from filter(None, [channel.rotation_hint])
    yield from (error[0].upper() + error[1:] for error in channel.transform_errors)
    if not channel.every_frame and (seconds := channel.processing_seconds) > MAX_PROCESSING_SECONDS:
        yield (
            f"Starved: a frame takes {seconds:.1f} s, so short looks are missed. "
            "Free the CPU or GPU, or use a faster model"
        )
    if (idle_seconds := heads.idle_seconds) > HEADS_TIMEOUT_SECONDS:
        yield (
            f"No heads on {heads.topic} with the stamp of an image for {idle_seconds:.0f} s; "
            "using the node's head detector"
        )
    yield from (
        subscriber.error_message
        for subscriber in inputs.optional_subscribers.values()
        if subscriber.error_message
    )


def _get_input_status(subscriber: OptionalSubscriber) -> str:
    return subscriber.error_message or ("received" if subscriber.has_received else "none")


def _collect_statistics(channel: CameraChannel) -> dict[str, object]:
    now = time.monotonic()
    values: dict[str, object] = {
        "rate_hz": 0.0,
        "processed_frames": channel.processed_count,
        "skipped_frames": channel.worker.skipped_count + channel.inputs.heads.skipped_count,
        "waiting_frames": channel.worker.queue_length,
        "bad_frames": channel.bad_frame_count,
        "lost_frames": channel.inputs.camera.loss.total_lost_count,
        **{
            name: _get_input_status(subscriber)
            for name, subscriber in channel.inputs.optional_subscribers.items()
        },
        "heads_from": "topic" if channel.inputs.heads.is_in_use else "detector",
    }
    window_seconds = max(TOPIC_TIMEOUT_SECONDS, channel.idle_timer.timeout_seconds)
    if timings := [
        timing for timing in channel.timings.copy() if now - timing.publish_time < window_seconds
    ]:
        span_seconds = timings[-1].publish_time - timings[0].publish_time
        values |= {
            "rate_hz": round((len(timings) - 1) / span_seconds, 1) if span_seconds else 0.0,
            "processing_ms": round(
                1000 * median(timing.publish_time - timing.start_time for timing in timings), 1
            ),
            "age_ms": round(
                1000 * median(timing.publish_time - timing.arrival_time for timing in timings), 1
            ),
            "people": channel.person_count,
        }
    return values
