"""All subscriptions of an active node."""

import time
from collections.abc import Callable

from rclpy.node import Node

from gaze_perception.messages.from_ros import CameraFrame, decode_frame
from gaze_perception.messages.sensor_streams import get_audio_info_topic
from gaze_perception.messages.synchronizer import (
    SYNC_TIMEOUT_SECONDS,
    DelayQueue,
    MessageCache,
    SerializedMessage,
    SynchronizedMessages,
)
from gaze_perception.messages.to_ros import INPUT_TYPES
from gaze_perception.messages.topic_names import get_camera_info_topic
from gaze_perception.ros.camera_input import CameraInput
from gaze_perception.ros.heads_input import DetectionSynchronizer
from gaze_perception.ros.publishers import DEBUG_IMAGE_TOPIC
from gaze_perception.ros.session import create_steady_clock
from gaze_perception.ros.subscriber import (
    QUEUE_DEPTH,
    OptionalSubscriber,
    PollingSubscriber,
    create_discovery_timer,
)

LARGE_QUEUE_DEPTH = 500  # so that DDS drops nothing while the executor is busy


class InputSubscribers:
    """Subscribes to the camera and the optional inputs, and groups their messages by image.

    Args:
        node: Owns the subscriptions and timers.
        on_frame: Called on the executor's thread for each image.
        every_frame: Delay each image for late inputs, as replay does, and use deep DDS queues.
        encoding: Replaces the encoding that raw images declare.
    """

    def __init__(
        self,
        node: Node,
        on_frame: Callable[[SynchronizedMessages], None],
        *,
        every_frame: bool,
        encoding: str = "",
    ) -> None:
        self._node, self._on_frame, self._cache = node, on_frame, MessageCache()
        self._delay_queue = DelayQueue(self._cache)
        self._release_timer = None
        if every_frame:
            self._release_timer = node.create_timer(
                SYNC_TIMEOUT_SECONDS / 5, self._release_frames, clock=create_steady_clock()
            )
        queue_depth = LARGE_QUEUE_DEPTH if every_frame else QUEUE_DEPTH
        self._stream_subscribers = {
            name: PollingSubscriber(node, name, self._cache, LARGE_QUEUE_DEPTH)
            for name in MessageCache.STREAM_INPUTS
        }
        self.optional_subscribers: dict[str, OptionalSubscriber] = {
            **{
                name: OptionalSubscriber(node, name, self._cache, queue_depth)
                for name in MessageCache.NEAREST_INPUTS
            },
            **self._stream_subscribers,
        }
        audio_info_topic = get_audio_info_topic(self.optional_subscribers["audio"].topic)
        self._audio_info = OptionalSubscriber(
            node, "audio_info", self._cache, queue_depth, audio_info_topic
        )
        depth_info_topic = get_camera_info_topic(self.optional_subscribers["depth"].topic)
        self._stream_subscribers["tf"] = PollingSubscriber(
            node, "tf", self._cache, LARGE_QUEUE_DEPTH, "/tf"
        )
        # Silence on these is no problem in itself, so the diagnostics do not list them.
        unlisted_subscribers = (
            self._audio_info,
            OptionalSubscriber(node, "depth_info", self._cache, queue_depth, depth_info_topic),
            OptionalSubscriber(node, "tf_static", self._cache, LARGE_QUEUE_DEPTH, "/tf_static"),
            self._stream_subscribers["tf"],
        )
        self.heads = DetectionSynchronizer(node, self._delay_frame if every_frame else on_frame)
        self.camera = CameraInput(node, self._on_image, queue_depth, encoding)
        self._subscribers = (
            self.camera,
            *unlisted_subscribers,
            *self.optional_subscribers.values(),
        )
        self._discovery_timer = create_discovery_timer(node, *self._subscribers)

    def close(self) -> None:
        """Destroy the subscriptions and timers."""
        self.heads.close()
        self._node.destroy_timer(self._discovery_timer)
        for subscriber in self._subscribers:
            subscriber.unsubscribe()
        if self._release_timer:
            self._node.destroy_timer(self._release_timer)

    def decode_frame(self, messages: SynchronizedMessages) -> CameraFrame:
        """Decode `messages`. Without `every_frame`, first add the inputs cached by now.

        Raises:
            BadFrameError: The image is invalid.
        """
        messages = messages if self._release_timer else self._cache.synchronize(messages)
        lacks_info = messages.audio and self._audio_info.publisher_info and not messages.audio_info
        frame = decode_frame(messages._replace(audio=()) if lacks_info else messages)
        for name, subscriber in self.optional_subscribers.items():
            if getattr(messages, name):  # a stream may have no message between two frames
                subscriber.decode_error = frame.input_errors.get(name, "")
        if lacks_info:  # MP3 decoded as PCM would be reported as no speech
            self.optional_subscribers["audio"].decode_error = (
                f"no AudioInfo message received on {self._audio_info.topic}; "
                "audio is ignored until its format is known"
            )
        return frame

    def list_image_topics(self) -> list[str]:
        """Return the published image topics, except the node's own debug image."""
        node = self._node
        debug_topic = node.resolve_topic_name(DEBUG_IMAGE_TOPIC)
        return [
            name
            for name, types in node.get_topic_names_and_types()
            if name != debug_topic
            and set(INPUT_TYPES["image"]) & set(types)
            and node.count_publishers(name)
        ]

    def _poll_streams(self) -> None:
        for stream in self._stream_subscribers.values():
            stream.take_messages()

    def _on_image(self, image: SerializedMessage) -> None:
        self._poll_streams()
        self.heads.on_image(image)

    def _delay_frame(self, messages: SynchronizedMessages) -> None:
        self._delay_queue.add(messages)
        self._release_frames()

    def _release_frames(self) -> None:
        self._poll_streams()
        for messages in self._delay_queue.pop_due_frames(time.monotonic()):
            self._on_frame(messages)
