"""Subscribers that adapt to the message type and QoS of a topic's publishers."""

import time
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import partial
from importlib.util import find_spec
from typing import Any

from rclpy.callback_groups import CallbackGroup
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from rclpy.serialization import deserialize_message
from rclpy.timer import Timer

from gaze_perception.messages.synchronizer import MessageCache, SerializedMessage
from gaze_perception.messages.to_ros import HEADER_FIELDS, INPUT_TYPES
from gaze_perception.messages.topic_names import DEPTH_TRANSPORTS
from gaze_perception.ros.message_factory import get_message_class
from gaze_perception.ros.session import create_steady_clock

DISCOVERY_PERIOD_SECONDS = 0.2
QUEUE_DEPTH = 5  # large enough that the worker, which counts skipped frames, drops them first
TOPIC_TIMEOUT_SECONDS = 3.0  # without a message, after which an input is reported as stopped


@dataclass(frozen=True)
class PublisherInfo:
    """A topic's message type, and the QoS that all its publishers offer."""

    topic: str
    type_name: str
    reliable: bool
    latched: bool


class AdaptiveSubscriber:
    """Subscribes once a topic has a publisher, and again when its type or QoS changes.

    Args:
        node: Owns the subscription.
        name: The topic name before remapping.
        types: The accepted message types, such as "sensor_msgs/msg/Image".
        on_message: Called with each message, still serialized.
        transports: image_transport subtopics to read if the topic itself is not published.
        queue_depth: The QoS history depth.
    """

    callback_group: CallbackGroup | None = None

    def __init__(
        self,
        node: Node,
        name: str,
        types: Collection[str],
        on_message: Callable[[SerializedMessage], None],
        transports: Sequence[str] = (),
        queue_depth: int = QUEUE_DEPTH,
    ) -> None:
        self._node, self._types, self._on_message = node, types, on_message
        self.topic = node.resolve_topic_name(name)
        self.publisher_info: PublisherInfo | None = None
        self.has_received = False
        self._last_arrival_time = time.monotonic()
        self._queue_depth = queue_depth
        self._candidate_topics = [self.topic]
        for transport in transports:  # remapping a name does not remap its subtopics
            subtopics = f"{self.topic}/{transport}", node.resolve_topic_name(f"{name}/{transport}")
            self._candidate_topics += dict.fromkeys(subtopics)
        self._subscription: Any = None
        self.update_subscription()

    @property
    def idle_seconds(self) -> float:
        """Seconds since the last message, or since construction if there was none."""
        return time.monotonic() - self._last_arrival_time

    def unsubscribe(self) -> None:
        if self._subscription is not None:
            self._node.destroy_subscription(self._subscription)
            self._subscription = None

    def update_subscription(self) -> None:
        """Resubscribe if the publishers have changed. `create_discovery_timer` calls it."""
        publisher_info = next(
            filter(None, map(self._get_publisher_info, self._candidate_topics)), None
        )
        if publisher_info is None or publisher_info == self.publisher_info:
            return
        self.unsubscribe()
        message_type = get_message_class(publisher_info.type_name.replace("/msg/", "/"))
        self.publisher_info = publisher_info
        self._deserialize = partial(deserialize_message, message_type=message_type)
        self._has_header = next(iter(message_type.get_fields_and_field_types())) in HEADER_FIELDS
        qos = QoSProfile(depth=self._get_queue_depth(publisher_info))
        if not publisher_info.reliable:
            qos.reliability = ReliabilityPolicy.BEST_EFFORT
        if publisher_info.latched:
            qos.durability = DurabilityPolicy.TRANSIENT_LOCAL
        self._subscription = self._node.create_subscription(
            message_type,
            publisher_info.topic,
            qos_profile=qos,
            raw=True,
            **self._get_subscription_options(publisher_info),
        )
        reliability_name = "reliable" if publisher_info.reliable else "best effort"
        self._node.get_logger().info(
            f"Reading {publisher_info.topic} ({publisher_info.type_name}, {reliability_name})"
        )

    def _get_queue_depth(self, publisher_info: PublisherInfo) -> int:
        return self._queue_depth

    def _get_subscription_options(self, publisher_info: PublisherInfo) -> dict[str, Any]:
        return {
            "callback": partial(self._receive, age_seconds=0),
            "callback_group": self.callback_group,
        }

    def _receive(self, data: bytes, age_seconds: float) -> None:
        self.has_received, self._last_arrival_time = True, time.monotonic()
        assert self.publisher_info is not None
        self._on_message(
            SerializedMessage(
                data,
                self._deserialize,
                self._last_arrival_time - age_seconds,
                self._has_header,
                self.publisher_info.topic,
                self.publisher_info.type_name,
            )
        )

    def _get_publisher_info(self, topic: str) -> PublisherInfo | None:
        """Return the strongest QoS that all publishers offer; a stronger one would not match."""
        publishers = self._node.get_publishers_info_by_topic(topic)
        publishers = [publisher for publisher in publishers if publisher.topic_type in self._types]
        if not publishers:
            return None
        profiles = [publisher.qos_profile for publisher in publishers]
        return PublisherInfo(
            topic,
            publishers[0].topic_type,
            reliable=all(qos.reliability == ReliabilityPolicy.RELIABLE for qos in profiles),
            latched=all(qos.durability == DurabilityPolicy.TRANSIENT_LOCAL for qos in profiles),
        )


def list_installed_types(input_name: str) -> list[str]:
    """Return the message types of an input whose packages can be imported."""
    return [name for name in INPUT_TYPES[input_name] if find_spec(name.split("/")[0])]


class OptionalSubscriber(AdaptiveSubscriber):
    """Stores the messages of the optional input `name` in `cache`, and reports its status."""

    def __init__(
        self, node: Node, name: str, cache: MessageCache, queue_depth: int, topic: str = ""
    ) -> None:
        types = list_installed_types(name)
        transports = DEPTH_TRANSPORTS if name == "depth" else ()
        topic = topic or name
        super().__init__(
            node, topic, types, partial(cache.add_message, name), transports, queue_depth
        )
        self._is_remapped = self.topic != node.resolve_topic_name(topic, only_expand=True)
        self.decode_error = ""
        """Why the last frame could not use this input, or an empty string."""

    @property
    def is_expected(self) -> bool:
        """Whether messages should keep arriving: the topic is remapped or has a publisher."""
        if self.publisher_info and self.publisher_info.latched and self.has_received:
            return False  # a latched topic need not repeat
        return self._is_remapped or self.publisher_info is not None

    @property
    def error_message(self) -> str:
        """Why the input is not used, or an empty string."""
        if self.is_expected and self.idle_seconds > TOPIC_TIMEOUT_SECONDS:
            return f"Nothing on {self.topic} for {self.idle_seconds:.0f} s"
        return self.decode_error and f"Not using {self.topic}: {self.decode_error}"


class ManualCallbackGroup(CallbackGroup):
    """The executor neither waits for its members nor runs them."""

    def can_execute(self, entity: object) -> bool:
        return False


class PollingSubscriber(OptionalSubscriber):
    """Reads messages in batches; rclpy's executor would spend 1 ms on each IMU message."""

    callback_group = ManualCallbackGroup()

    def take_messages(self) -> None:
        """Move all messages from the DDS queue to the cache."""
        if (subscription := self._subscription) is None:
            return
        with subscription.handle:
            while taken := subscription.handle.take_message(subscription.msg_type, True):
                data, info = taken
                received_ns = info["received_timestamp"]  # nanoseconds; 0 in some middlewares
                self._receive(data, time.time() - received_ns / 1e9 if received_ns else 0.0)

    def update_subscription(self) -> None:
        self.take_messages()
        super().update_subscription()


def create_discovery_timer(node: Node, *subscribers: AdaptiveSubscriber) -> Timer:
    """Update all `subscribers` from one timer, since executor wakeups dominate idle CPU use."""

    def update_subscriptions() -> None:
        for subscriber in subscribers:
            subscriber.update_subscription()

    return node.create_timer(
        DISCOVERY_PERIOD_SECONDS, update_subscriptions, clock=create_steady_clock()
    )
