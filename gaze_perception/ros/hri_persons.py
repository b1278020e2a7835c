"""Maps faces to persons, since REP-155 defines gazing between persons."""

from functools import partial
from typing import Any

from hri_msgs.msg import IdsList
from rclpy.node import Node
from std_msgs.msg import Bool, Header, String

from gaze_perception.ros.session import LATCHED_QOS

PERSONS_NAMESPACE = "/humans/persons"


class PersonRegistry:
    """Uses a person manager's ids if one is running; otherwise each face is an anonymous person."""

    def __init__(self, node: Node) -> None:
        self._node = node
        self._anonymous_publishers: dict[str, list[Any]] = {}
        self._face_subscriptions: dict[str, Any] = {}
        self._face_ids: dict[str, str] = {}
        self._list_publishers = [
            node.create_publisher(IdsList, f"{PERSONS_NAMESPACE}/{name}", 1)
            for name in ("tracked", "known")
        ]
        node.create_subscription(IdsList, f"{PERSONS_NAMESPACE}/tracked", self._on_tracked, 10)

    def find_person_id(self, face_id: str | None) -> str | None:
        """Return the id of the person with `face_id`, or None."""
        return next(
            (person_id for person_id, linked_id in self._face_ids.items() if linked_id == face_id),
            None,
        )

    def is_anonymous(self, person_id: str) -> bool:
        """Return whether this node, rather than a person manager, has created the person."""
        return person_id in self._anonymous_publishers

    def update(self, header: Header, face_ids: list[str]) -> None:
        """Publish an anonymous person for each of `face_ids`, unless a person manager runs."""
        anonymous_faces = (
            {} if self._has_manager() else {f"anonymous_{face_id}": face_id for face_id in face_ids}
        )
        had_persons = bool(self._anonymous_publishers)
        for person_id in self._anonymous_publishers.keys() - anonymous_faces.keys():
            for publisher in self._anonymous_publishers.pop(person_id):
                self._node.destroy_publisher(publisher)
            self._face_ids.pop(person_id, None)
        for person_id in anonymous_faces.keys() - self._anonymous_publishers.keys():
            self._face_ids[person_id] = anonymous_faces[person_id]
            self._anonymous_publishers[person_id] = [
                self._publish_latched(
                    f"{PERSONS_NAMESPACE}/{person_id}/face_id",
                    String(data=anonymous_faces[person_id]),
                ),
                self._publish_latched(
                    f"{PERSONS_NAMESPACE}/{person_id}/anonymous", Bool(data=True)
                ),
            ]
        for publisher in self._list_publishers if anonymous_faces or had_persons else ():
            publisher.publish(IdsList(header=header, ids=list(anonymous_faces)))

    def _has_manager(self) -> bool:
        publishers = self._node.get_publishers_info_by_topic(f"{PERSONS_NAMESPACE}/tracked")
        return any(publisher.node_name != self._node.get_name() for publisher in publishers)

    def _publish_latched(self, topic: str, message: Any) -> Any:
        publisher = self._node.create_publisher(type(message), topic, LATCHED_QOS)
        publisher.publish(message)
        return publisher

    def _on_tracked(self, tracked: IdsList) -> None:
        person_ids = (
            set(tracked.ids) - self._anonymous_publishers.keys() if self._has_manager() else set()
        )
        for person_id in self._face_subscriptions.keys() - person_ids:
            self._node.destroy_subscription(self._face_subscriptions.pop(person_id))
            self._face_ids.pop(person_id, None)
        for person_id in person_ids - self._face_subscriptions.keys():
            self._face_subscriptions[person_id] = self._node.create_subscription(
                String,
                f"{PERSONS_NAMESPACE}/{person_id}/face_id",
                partial(self._on_face, person_id),
                LATCHED_QOS,
            )

    def _on_face(self, person_id: str, message: String) -> None:
        self._face_ids[person_id] = message.data
