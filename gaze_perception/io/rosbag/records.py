"""The topic and message types that all bag storage formats share."""

from dataclasses import dataclass, field
from typing import NamedTuple


class ForeignSchema(NamedTuple):
    """The schema of an MCAP channel that is not serialized as ROS messages are."""

    name: str
    message_encoding: str
    data: bytes


@dataclass(frozen=True)
class Topic:
    name: str
    type: str
    is_ros1: bool = field(default=False, compare=False)
    definition: str = field(default="", compare=False, repr=False)
    """The type's definition in .msg syntax; empty if the bag does not store it."""
    foreign_schema: ForeignSchema | None = field(default=None, compare=False, repr=False)
    """If it is set, the messages must be converted to `type`."""


class Record(NamedTuple):
    topic: Topic
    nanoseconds: int
    """The recording time."""
    data: bytes
