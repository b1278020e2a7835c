"""Broadcasts the `face_`, `gaze_` and `focus_` frames of REP-155."""

import math
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
from geometry_msgs.msg import Quaternion, Transform, TransformStamped, Vector3
from rclpy.node import Node
from std_msgs.msg import Header
from tf2_msgs.msg import TFMessage

from gaze_perception.messages.hri import FaceIds, compute_face_and_gaze_quaternions
from gaze_perception.messages.to_ros import Message
from gaze_perception.ros.message_factory import get_message_class
from gaze_perception.types import HeadPose

IDENTITY_QUATERNION = (0.0, 0.0, 0.0, 1.0)
QUEUE_DEPTH = 10


class FaceFrameBroadcaster:
    """Pairs `gaze/rays` with the `gaze/eyes` of the same image, in either order of arrival."""

    def __init__(self, node: Node, face_ids: FaceIds) -> None:
        self._node, self._face_ids = node, face_ids
        self._pending_rays: Message = None
        self._eyes: Message = None
        self._publisher = node.create_publisher(TFMessage, "/tf", 100)
        self._eyes_topic = node.create_subscription(
            get_message_class("gaze_msgs/EyesArray"), "gaze/eyes", self._on_eyes, QUEUE_DEPTH
        ).topic_name
        node.create_subscription(
            get_message_class("gaze_msgs/RayArray"), "gaze/rays", self._on_rays, QUEUE_DEPTH
        )

    def _on_eyes(self, eyes: Message) -> None:
        self._eyes = eyes
        self._publish_if_complete()

    def _on_rays(self, rays: Message) -> None:
        self._pending_rays = rays
        self._publish_if_complete()

    def _publish_if_complete(self) -> None:
        if not (rays := self._pending_rays):
            return
        is_paired = self._eyes and self._eyes.header == rays.header
        if not is_paired and self._node.count_publishers(self._eyes_topic):
            return
        self._pending_rays = None
        head_poses = {
            eyes.id: HeadPose(eyes.head_yaw, eyes.head_pitch, eyes.head_roll)
            for eyes in (self._eyes.people if is_paired else ())
            if not math.isnan(eyes.head_yaw)
        }
        if transforms := [
            transform
            for ray in rays.rays
            for transform in self._make_transforms(rays.header, ray, head_poses.get(ray.id))
        ]:
            self._publisher.publish(TFMessage(transforms=transforms))

    def _make_transforms(
        self, header: Header, ray: Message, head_pose: HeadPose | None
    ) -> Iterator[TransformStamped]:
        origin, direction = (
            np.array([vector.x, vector.y, vector.z]) for vector in (ray.origin, ray.direction)
        )
        if not (face_id := self._face_ids.by_track_id.get(ray.id)) or np.isnan(direction).any():
            return
        face, gaze = compute_face_and_gaze_quaternions(direction, head_pose)
        yield make_transform(header, f"face_{face_id}", origin, face)
        face_header = Header(stamp=header.stamp, frame_id=f"face_{face_id}")
        yield make_transform(face_header, f"gaze_{face_id}", np.zeros(3), gaze)
        if not math.isnan(ray.length):
            focus = origin + ray.length * direction
            yield make_transform(header, f"focus_{face_id}", focus, IDENTITY_QUATERNION)


def make_transform(
    header: Header, child_frame_id: str, position: Iterable[float], rotation: Sequence[float]
) -> TransformStamped:
    """`position` is (x, y, z), and `rotation` a quaternion (x, y, z, w)."""
    transform = Transform(
        translation=Vector3(**dict(zip("xyz", map(float, position), strict=True))),
        rotation=Quaternion(**dict(zip("xyzw", rotation, strict=True))),
    )
    return TransformStamped(header=header, child_frame_id=child_frame_id, transform=transform)
