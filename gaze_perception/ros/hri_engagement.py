"""Publishes REP-155's engagement status, location confidence and `person_` frames."""

import math
from typing import Any, NamedTuple

from hri_msgs.msg import EngagementLevel
from rclpy.node import Node
from std_msgs.msg import Float32
from tf2_msgs.msg import TFMessage

from gaze_perception.messages.hri import FaceIds, get_engagement_level
from gaze_perception.messages.to_ros import Message
from gaze_perception.ros.hri_frames import make_transform
from gaze_perception.ros.hri_persons import PERSONS_NAMESPACE, PersonRegistry
from gaze_perception.ros.message_factory import get_message_class

QUEUE_DEPTH = 10
FACING_CAMERA_QUATERNION = (0.5, 0.5, -0.5, 0.5)  # geometry.FRONTAL_HEAD_AXES
ESTIMATED_LOCATION_CONFIDENCE = 0.5  # tf has no other way to mark a distance from head size


class PersonPublishers(NamedTuple):
    engagement_status: Any
    location_confidence: Any
    """None for a person manager's person, whose location the manager publishes."""


class EngagementPublisher:
    """Republishes `gaze/engagement` for each face that belongs to a person."""

    def __init__(self, node: Node, face_ids: FaceIds, persons: PersonRegistry) -> None:
        self._node, self._face_ids, self._persons = node, face_ids, persons
        self._publishers: dict[str, PersonPublishers] = {}
        self._once_engaged_ids: set[str] = set()
        self._tf_publisher = node.create_publisher(TFMessage, "/tf", 100)
        message_type = get_message_class("gaze_msgs/EngagementArray")
        node.create_subscription(message_type, "gaze/engagement", self._on_engagement, QUEUE_DEPTH)

    def remove_expired_persons(self) -> None:
        """Destroy the publishers of persons who no longer have a face."""
        person_ids = set(map(self._persons.find_person_id, self._face_ids.by_track_id.values()))
        for person_id in self._publishers.keys() - person_ids:
            self._once_engaged_ids.discard(person_id)
            for publisher in filter(None, self._publishers.pop(person_id)):
                self._node.destroy_publisher(publisher)

    def _on_engagement(self, message: Message) -> None:
        transforms = []
        for person in message.people:
            person_id = self._persons.find_person_id(self._face_ids.by_track_id.get(person.id))
            if not person_id:
                continue
            if person.state == person.ENGAGED:
                self._once_engaged_ids.add(person_id)
            level = get_engagement_level(
                person.state,
                person.attention if person.liveness == person.LIVE else 0.0,
                has_velocity=not math.isnan(person.velocity.x),
                was_engaged=person_id in self._once_engaged_ids,
            )
            status, confidence = self._get_publishers(person_id)
            status.publish(
                EngagementLevel(header=message.header, level=getattr(EngagementLevel, level))
            )
            if confidence:
                value = ESTIMATED_LOCATION_CONFIDENCE if person.is_estimate else 1.0
                confidence.publish(Float32(data=value))
                position = person.position.x, person.position.y, person.position.z
                frame = f"person_{person_id}"
                transforms.append(
                    make_transform(message.header, frame, position, FACING_CAMERA_QUATERNION)
                )
        if transforms:
            self._tf_publisher.publish(TFMessage(transforms=transforms))

    def _get_publishers(self, person_id: str) -> PersonPublishers:
        if person_id not in self._publishers:
            create, namespace = self._node.create_publisher, f"{PERSONS_NAMESPACE}/{person_id}"
            self._publishers[person_id] = PersonPublishers(
                create(EngagementLevel, f"{namespace}/engagement_status", QUEUE_DEPTH),
                create(Float32, f"{namespace}/location_confidence", QUEUE_DEPTH)
                if self._persons.is_anonymous(person_id)
                else None,
            )
        return self._publishers[person_id]
