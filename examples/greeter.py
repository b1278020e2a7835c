"""Greets each person who engages with the robot, and ignores passers-by and posters.

python3 examples/greeter.py --ros-args -r speech:=/your/text_to_speech
"""

from collections import deque
from contextlib import suppress

import rclpy
from gaze_msgs.msg import Engagement, EngagementArray
from rclpy.executors import ExternalShutdownException
from rclpy.node import Node
from std_msgs.msg import String


class Greeter(Node):
    def __init__(self) -> None:
        super().__init__("greeter")
        self.greeted_ids: deque[int] = deque(maxlen=100)
        self.speech_publisher = self.create_publisher(String, "speech", 10)
        self.create_subscription(EngagementArray, "gaze/engagement", self.on_engagement, 10)

    def on_engagement(self, message: EngagementArray) -> None:
        for person in message.people:
            if person.state == Engagement.ENGAGED and person.id not in self.greeted_ids:
                self.greeted_ids.append(person.id)
                self.get_logger().info(f"Greeting person {person.id} at {person.distance:.1f} m")
                self.speech_publisher.publish(String(data="Hello!"))


if __name__ == "__main__":
    rclpy.init()
    with suppress(KeyboardInterrupt, ExternalShutdownException):
        rclpy.spin(Greeter())
