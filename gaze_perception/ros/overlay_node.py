"""Draws results over the camera's stream on an operator's computer. It loads no model."""

from typing import Any

import cv2
import message_filters
from cv_bridge import CvBridge, CvBridgeError
from rclpy.node import Node
from sensor_msgs.msg import CompressedImage, Image

from gaze_perception.io.annotation import annotate_image
from gaze_perception.messages.parsing import parse_attention
from gaze_perception.messages.synchronizer import SerializedMessage
from gaze_perception.messages.to_ros import IMAGE_TYPES, Message
from gaze_perception.ros.message_factory import get_message_class
from gaze_perception.ros.privacy import PrivacyMonitor
from gaze_perception.ros.session import LOG_THROTTLE_SECONDS
from gaze_perception.ros.subscriber import AdaptiveSubscriber, create_discovery_timer
from gaze_perception.types import make_blank_image

SYNC_QUEUE_SIZE = 90  # frames that wait for their results: three seconds at 30 Hz


class OverlayNode(Node):
    """Matches images and results by stamp, and publishes `gaze/overlay`."""

    def __init__(self) -> None:
        super().__init__("overlay_node")
        self._bridge, self._privacy = CvBridge(), PrivacyMonitor(self)
        self._publisher = self.create_publisher(Image, "gaze/overlay", 1)
        self._image_filter = message_filters.SimpleFilter()
        result_filters = [
            message_filters.Subscriber(
                self, get_message_class(f"gaze_msgs/{name}"), f"gaze/{topic}"
            )
            for name, topic in (("GazeArray", "targets"), ("SocialRelationArray", "relations"))
        ]
        self._synchronizer = message_filters.TimeSynchronizer(
            [self._image_filter, *result_filters], SYNC_QUEUE_SIZE
        )
        self._synchronizer.registerCallback(self._publish_overlay)
        self._last_stamp = 0.0
        create_discovery_timer(
            self, AdaptiveSubscriber(self, "image", IMAGE_TYPES, self._on_image, ["compressed"])
        )

    def _on_image(self, image: SerializedMessage) -> None:
        # The synchronizer drops its oldest stamps, so it would starve after a bag has looped.
        if image.stamp < self._last_stamp:
            for queue in self._synchronizer.queues:
                queue.clear()
        self._last_stamp = image.stamp
        if self._publisher.get_subscription_count():
            self._image_filter.signalMessage(image.deserialize())

    def _publish_overlay(self, image: Any, targets: Message, relations: Message) -> None:
        is_compressed = isinstance(image, CompressedImage)
        convert_image = (
            self._bridge.compressed_imgmsg_to_cv2 if is_compressed else self._bridge.imgmsg_to_cv2
        )
        try:
            # The operator may receive a downscaled copy of the image that gaze_node processes.
            rgb = cv2.resize(
                convert_image(image, "rgb8"), (targets.image_width, targets.image_height)
            )
        except (CvBridgeError, cv2.error, TypeError, ValueError) as error:
            self.get_logger().warning(
                f"Dropped a frame: {error}", throttle_duration_sec=LOG_THROTTLE_SECONDS
            )
            return
        if self._privacy.is_enabled:
            rgb = make_blank_image(rgb)
        overlay = self._bridge.cv2_to_imgmsg(
            annotate_image(rgb, parse_attention(targets, relations)), "rgb8"
        )
        overlay.header = image.header
        self._publisher.publish(overlay)
