"""Republishes gaze_node's results on the topics and frames of REP-155 (ROS4HRI)."""

import math
import time
from collections import deque
from contextlib import suppress
from typing import Any, NamedTuple

from hri_msgs.msg import Gaze, IdsList, NormalizedRegionOfInterest2D
from rclpy.node import Node
from sensor_msgs.msg import Image
from std_msgs.msg import Header

from gaze_perception import geometry
from gaze_perception.errors import BadFrameError
from gaze_perception.messages.hri import (
    FACE_TIMEOUT_SECONDS,
    FaceIds,
)
from gaze_perception.messages.parsing import parse_boxes
from gaze_perception.messages.synchronizer import SerializedMessage
from gaze_perception.messages.to_ros import IMAGE_TYPES, Message, time_to_seconds
from gaze_perception.ros.hri_engagement import EngagementPublisher
from gaze_perception.ros.hri_frames import FaceFrameBroadcaster
from gaze_perception.ros.hri_persons import PersonRegistry
from gaze_perception.ros.message_factory import get_message_class, make_image_message
from gaze_perception.ros.privacy import PrivacyMonitor
from gaze_perception.ros.session import create_steady_clock
from gaze_perception.ros.subscriber import AdaptiveSubscriber, create_discovery_timer
from gaze_perception.sensors.image import decode_image
from gaze_perception.sensors.resize import crop_and_resize
from gaze_perception.types import Array, RelationKind

FACES_NAMESPACE = "/humans/faces"
CROP_SIZE = 128  # pixels; the default of REP-155
IMAGE_CACHE_SIZE = 64


class FacePublishers(NamedTuple):
    """The publishers of one face."""

    roi: Any
    cropped: Any


class HriNode(Node):
    """Publishes faces, persons, engagement, gazing interactions and TF frames."""

    def __init__(self) -> None:
        super().__init__("hri_node")
        self._face_ids, self._persons = FaceIds(self.get_namespace()), PersonRegistry(self)
        self._privacy = PrivacyMonitor(self)
        self._face_publishers: dict[str, FacePublishers] = {}
        self._images: deque[SerializedMessage] = deque(maxlen=IMAGE_CACHE_SIZE)
        self._header, self._last_result_time = Header(), time.monotonic()
        self._tracked_publisher = self.create_publisher(IdsList, f"{FACES_NAMESPACE}/tracked", 1)
        self._gazing_publisher = self.create_publisher(Gaze, "/humans/interactions/gazing", 100)
        self._frames = FaceFrameBroadcaster(self, self._face_ids)
        self._engagement = EngagementPublisher(self, self._face_ids, self._persons)
        create_discovery_timer(
            self, AdaptiveSubscriber(self, "image", IMAGE_TYPES, self._cache_image, ["compressed"])
        )
        for name, topic, callback in (
            ("HeadArray", "gaze/heads", self._on_heads),
            ("AttentionState", "gaze/state", self._on_state),
        ):
            self.create_subscription(get_message_class(f"gaze_msgs/{name}"), topic, callback, 10)
        self.create_timer(FACE_TIMEOUT_SECONDS / 4, self._expire_faces, clock=create_steady_clock())

    def _cache_image(self, image: SerializedMessage) -> None:
        if any(
            publishers.cropped.get_subscription_count()
            for publishers in self._face_publishers.values()
        ):
            self._images.append(image)
        else:
            self._images.clear()

    def _on_heads(self, heads: Message) -> None:
        self._header, self._last_result_time = heads.header, time.monotonic()
        self._update_faces([head.id for head in heads.heads])
        rgb = None if self._privacy.is_enabled else self._find_image(heads.header)
        for head, box in zip(heads.heads, parse_boxes(heads, heads.heads, 1, 1), strict=True):
            face_id = self._face_ids.by_track_id.get(head.id, "")
            if not (publishers := self._face_publishers.get(face_id)):
                continue
            corners = dict(zip(("xmin", "ymin", "xmax", "ymax"), box.clip(0, 1), strict=True))
            score = 1.0 if math.isnan(head.score) else head.score
            publishers.roi.publish(
                NormalizedRegionOfInterest2D(header=heads.header, c=score, **corners)
            )
            if rgb is not None and publishers.cropped.get_subscription_count():
                crop_box = geometry.make_square_boxes(box * geometry.get_xyxy_scale(rgb), 1)
                publishers.cropped.publish(
                    make_image_message(heads.header, crop_and_resize(rgb, crop_box, CROP_SIZE))
                )

    def _update_faces(self, track_ids: list[int]) -> None:
        self._face_ids.update(track_ids, time.monotonic())
        active_face_ids = set(self._face_ids.by_track_id.values())
        for face_id in self._face_publishers.keys() - active_face_ids:
            for publisher in self._face_publishers.pop(face_id):
                self.destroy_publisher(publisher)
        for face_id in active_face_ids - self._face_publishers.keys():
            self._face_publishers[face_id] = FacePublishers(
                self.create_publisher(
                    NormalizedRegionOfInterest2D, f"{FACES_NAMESPACE}/{face_id}/roi", 1
                ),
                self.create_publisher(Image, f"{FACES_NAMESPACE}/{face_id}/cropped", 1),
            )
        face_ids = [
            self._face_ids.by_track_id[track_id]
            for track_id in track_ids
            if track_id in self._face_ids.by_track_id
        ]
        self._tracked_publisher.publish(IdsList(header=self._header, ids=face_ids))
        self._persons.update(self._header, face_ids)
        self._engagement.remove_expired_persons()

    def _expire_faces(self) -> None:
        if (
            self._face_publishers
            and time.monotonic() - self._last_result_time > FACE_TIMEOUT_SECONDS
        ):
            self._update_faces([])

    def _find_image(self, header: Header) -> Array | None:
        for image in reversed(self._images):
            if image.stamp == time_to_seconds(header.stamp):
                with suppress(BadFrameError):
                    return decode_image(image.deserialize())
        return None

    def _on_state(self, state: Message) -> None:
        for event in state.ongoing:
            if event.kind not in (RelationKind.EYE_CONTACT, RelationKind.LOOKING_AT_HEAD):
                continue
            person_ids = [
                self._persons.find_person_id(self._face_ids.by_track_id.get(track_id))
                for track_id in event.people
            ]
            if all(person_ids):  # an empty id would mean the robot
                receiver = "" if event.kind == RelationKind.EYE_CONTACT else person_ids[1]
                self._gazing_publisher.publish(
                    Gaze(header=state.header, sender=person_ids[0], receiver=receiver)
                )
