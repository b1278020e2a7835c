"""The `image` subscription and its transport diagnostics."""

import time
from collections.abc import Callable, Iterator
from typing import Any

from rclpy.node import Node
from rclpy.subscription import Subscription, SubscriptionEventCallbacks

from gaze_perception.messages.image_stream import ImageStream
from gaze_perception.messages.synchronizer import SerializedMessage
from gaze_perception.messages.to_ros import IMAGE_TYPES
from gaze_perception.messages.topic_names import IMAGE_TRANSPORTS
from gaze_perception.ros.dds_profile import get_buffer_hint
from gaze_perception.ros.frame_loss import FrameLossMonitor
from gaze_perception.ros.message_factory import create_message
from gaze_perception.ros.publisher_filter import PublisherFilter
from gaze_perception.ros.session import get_middleware_name
from gaze_perception.ros.subscriber import (
    QUEUE_DEPTH,
    AdaptiveSubscriber,
    PublisherInfo,
    list_installed_types,
)

PACKET_QUEUE_DEPTH = 60  # one packet that DDS drops spoils a video stream until its next keyframe
HAS_MESSAGE_INFO = hasattr(Subscription, "CallbackType")  # Humble passes none to a callback


class CameraInput(AdaptiveSubscriber):
    """Subscribes to `image`, counts lost frames and passes on one publisher's images."""

    def __init__(
        self,
        node: Node,
        on_image: Callable[[SerializedMessage], None],
        queue_depth: int = QUEUE_DEPTH,
        encoding: str = "",
    ) -> None:
        self.loss = FrameLossMonitor()
        self._filter, self._on_image = PublisherFilter(), on_image
        self._sequence_number: int | None = None
        self._images = ImageStream(create_message, encoding)
        types = list_installed_types("image")
        super().__init__(node, "image", types, self._filter_image, IMAGE_TRANSPORTS, queue_depth)

    def describe_problems(self) -> Iterator[str]:
        """Yield a warning for frame loss and one for multiple publishers."""
        if self.publisher_info is None:
            return
        now, topic = time.monotonic(), self.publisher_info.topic
        if loss := self.loss.describe_loss(now):
            hint = get_buffer_hint(get_middleware_name())
            yield f"{loss} of {topic} in transport. Make the camera reliable, or {hint}"
        if len(publishers := self._node.get_publishers_info_by_topic(topic)) > 1:
            names = sorted(
                f"{publisher.node_namespace.rstrip('/')}/{publisher.node_name}"
                for publisher in publishers
            )
            action = f"using only frame_id '{self._filter.frame_id}'"
            if self._filter.is_interleaved(now):
                action = f"dropping all images, since they share frame_id '{self._filter.frame_id}'"
            yield (
                f"{topic} has {len(names)} publishers ({', '.join(names)}); {action}. "
                "Give each camera its own topic"
            )

    def describe_total_loss(self) -> str:
        """Return a hint if a best-effort publisher exists. DDS cannot report a total loss."""
        if (
            not self.publisher_info
            or self.publisher_info.reliable
            or not self._node.count_publishers(self.publisher_info.topic)
        ):
            return ""
        return (
            "Its publisher is best effort, so all frames may be lost in transport. "
            f"Make it reliable, or {get_buffer_hint(get_middleware_name())}"
        )

    def describe_unsupported_type(self) -> str:
        """Return a hint if the topic or a transport is published only with an unusable type."""
        for topic in self._candidate_topics if self.publisher_info is None else ():
            for publisher in self._node.get_publishers_info_by_topic(topic):
                return f"{topic} is a {publisher.topic_type}, which is unsupported or not installed"
        return ""

    def _get_queue_depth(self, publisher_info: PublisherInfo) -> int:
        is_raw = publisher_info.type_name == IMAGE_TYPES[0]
        return self._queue_depth if is_raw else max(self._queue_depth, PACKET_QUEUE_DEPTH)

    def _get_subscription_options(self, publisher_info: PublisherInfo) -> dict[str, Any]:
        options = super()._get_subscription_options(publisher_info)
        if HAS_MESSAGE_INFO:
            options["callback"] = self._receive_with_info
        if not publisher_info.reliable:
            options["event_callbacks"] = SubscriptionEventCallbacks(message_lost=self._record_loss)
        return options

    def _receive_with_info(self, data: bytes, info: dict[str, Any]) -> None:
        self._sequence_number = info["publication_sequence_number"]
        self._receive(data, age_seconds=0)

    def _record_loss(self, status: Any) -> None:
        self.loss.record(time.monotonic(), lost_count=status.total_count_change)

    def _filter_image(self, image: SerializedMessage) -> None:
        assert self.publisher_info is not None
        self.loss.record(image.time, received_count=1)
        publisher_count = self._node.count_publishers(self.publisher_info.topic)
        if self._filter.accept_image(image, self._sequence_number, publisher_count):
            for decodable_image in self._images.add_message(image):
                self._on_image(decodable_image)
