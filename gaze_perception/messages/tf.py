"""Reads a serialized tf2_msgs/TFMessage.

A robot publishes thousands of transforms a second, and rclpy takes 80 µs to deserialize each.
"""

import struct
from collections.abc import Iterator
from typing import Any

from gaze_perception.sensors.transforms import TransformSample

CDR_HEADER_SIZE = 4  # fields are aligned relative to its end


def read_transforms(data: bytes) -> list[tuple[str, TransformSample]]:
    """Return (child frame, sample) for each transform that tf2 accepts; none if it is corrupt."""
    try:
        return [
            (child, sample)
            for child, sample in _unpack_transforms(bytes(data))
            if child and sample.parent and child != sample.parent and sample.is_valid
        ]
    except (struct.error, IndexError, UnicodeDecodeError):
        return []


def make_sample(transform: Any) -> TransformSample:
    """Convert a deserialized geometry_msgs/Transform, which has neither parent nor stamp."""
    vector, rotation = transform.translation, transform.rotation
    quaternion = rotation.x, rotation.y, rotation.z, rotation.w
    return TransformSample("", 0.0, (vector.x, vector.y, vector.z), quaternion)


def _unpack_transforms(data: bytes) -> Iterator[tuple[str, TransformSample]]:
    order, body = "<" if data[1] else ">", data[CDR_HEADER_SIZE:]
    unpack_length, unpack_header, unpack_pose = (
        struct.Struct(order + layout).unpack_from for layout in ("I", "iII", "7d")
    )
    offset = 4
    for _ in range(unpack_length(body)[0]):
        sec, nanosec, length = unpack_header(body, offset)
        parent = body[offset + 12 : offset + 11 + length].lstrip(b"/").decode()
        offset += 12 + length + -length % 4
        (length,) = unpack_length(body, offset)
        child = body[offset + 4 : offset + 3 + length].lstrip(b"/").decode()
        offset += 4 + length
        offset += -offset % 8
        values = unpack_pose(body, offset)
        offset += 56
        yield child, TransformSample(parent, sec + nanosec / 1e9, values[:3], values[3:])
