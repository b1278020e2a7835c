"""Names what a person at a table dwells on, and publishes where it is if that is known.

python3 examples/name_attended_object.py --ros-args -r speech:=/your/text_to_speech
"""

import math
from contextlib import suppress

import rclpy
from gaze_msgs.msg import AttentionState, SocialRelation
from geometry_msgs.msg import PointStamped
from rclpy.executors import ExternalShutdownException
from rclpy.node import Node
from std_msgs.msg import String

MIN_DWELL_SECONDS = 1.0


class ObjectNamer(Node):
    def __init__(self) -> None:
        super().__init__("name_attended_object")
        self.announced_ids: set[int] = set()
        self.speech_publisher = self.create_publisher(String, "speech", 10)
        self.point_publisher = self.create_publisher(PointStamped, "attended_point", 10)
        self.create_subscription(AttentionState, "gaze/state", self.on_state, 10)

    def on_state(self, state: AttentionState) -> None:
        dwells = [
            event
            for event in state.ongoing
            if event.kind == SocialRelation.LOOKING_AT_OBJECT
            and event.duration >= MIN_DWELL_SECONDS
        ]
        for event in dwells:
            if event.id not in self.announced_ids:
                self.speech_publisher.publish(String(data=f"Do you need the {event.object}?"))
            if not math.isnan(event.target_3d.x):
                point = PointStamped(header=state.header, point=event.target_3d)
                self.point_publisher.publish(point)
        self.announced_ids = {event.id for event in dwells}


if __name__ == "__main__":
    rclpy.init()
    with suppress(KeyboardInterrupt, ExternalShutdownException):
        rclpy.spin(ObjectNamer())
