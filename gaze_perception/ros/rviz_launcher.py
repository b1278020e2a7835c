"""Opens RViz with the camera's frame_id as its fixed frame, so that markers need no TF tree."""

import os
import signal
import sys

import rclpy
from rclpy.logging import get_logger
from rclpy.node import Node

from gaze_perception.errors import USER_ERROR_STATUS
from gaze_perception.messages.markers import get_marker_frame
from gaze_perception.messages.synchronizer import SerializedMessage
from gaze_perception.messages.topic_names import IMAGE_TRANSPORTS
from gaze_perception.ros.session import ros_session
from gaze_perception.ros.subscriber import (
    AdaptiveSubscriber,
    create_discovery_timer,
    list_installed_types,
)

NODE_NAME = "rviz_launcher"


def run_rviz_launcher() -> int:
    """Wait for one image, then replace this process by rviz2 with the same arguments."""
    images: list[SerializedMessage] = []
    environment = dict(os.environ)
    with ros_session():
        node = Node(NODE_NAME)
        camera = AdaptiveSubscriber(
            node, "image", list_installed_types("image"), images.append, IMAGE_TRANSPORTS
        )
        create_discovery_timer(node, camera)
        node.get_logger().info(f"RViz opens at the first image on {camera.topic}")
        while not images:
            rclpy.spin_once(node)
        node.destroy_node()
    if not images:  # interrupted
        return 0
    for signal_number in (
        signal.SIGINT,
        signal.SIGTERM,
    ):
        # An ignored signal stays ignored after exec.
        signal.signal(signal_number, signal.SIG_DFL)
    arguments = ["rviz2", "-f", get_marker_frame(images[0].frame_id), *sys.argv[1:]]
    try:
        os.execvpe("rviz2", arguments, environment)
    except OSError as error:
        get_logger(NODE_NAME).error(
            f"cannot run rviz2: {error.strerror}; install ROS's rviz2 package"
        )
        return USER_ERROR_STATUS
