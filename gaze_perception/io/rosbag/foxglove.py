"""Converts Foxglove's own JSON and Protobuf camera messages to the fields of ROS messages."""

import json
from base64 import b64decode
from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np

from gaze_perception.io.rosbag.records import Record
from gaze_perception.messages.to_ros import Message, MessageFactory

MESSAGE_ENCODINGS = ("json", "protobuf")
ROS_TYPES = {
    "foxglove.CompressedImage": "sensor_msgs/msg/CompressedImage",
    "foxglove.CompressedVideo": "sensor_msgs/msg/CompressedImage",
    "foxglove.RawImage": "sensor_msgs/msg/Image",
    "foxglove.CameraCalibration": "sensor_msgs/msg/CameraInfo",
}
COPIED_FIELDS = {
    "format": str,
    "encoding": str,
    "distortion_model": str,
    "width": int,
    "height": int,
    "step": int,
}
MATRIX_FIELDS = "DKRP"


def convert_record(record: Record, create_message: MessageFactory) -> Message:
    """Return the record as a message of `record.topic.type`.

    Raises:
        ValueError: The record is corrupt.
    """
    schema = record.topic.foreign_schema
    assert schema is not None
    try:
        if schema.message_encoding == "json":
            fields = json.loads(record.data)
            sec, nanosec = (fields.get("timestamp", {}).get(key, 0) for key in ("sec", "nsec"))
            data = b64decode(fields["data"]) if "data" in fields else None
        else:
            message = _get_parser(schema.name, schema.data)(record.data)
            fields = {field.name: value for field, value in message.ListFields()}
            sec, nanosec, data = (
                message.timestamp.seconds,
                message.timestamp.nanos,
                fields.get("data"),
            )
        values: dict[str, Any] = {
            name: convert(fields[name]) for name, convert in COPIED_FIELDS.items() if name in fields
        }
        values |= {name.lower(): list(fields[name]) for name in MATRIX_FIELDS if name in fields}
        if data is not None:
            values["data"] = np.frombuffer(data, np.uint8)
        stamp = create_message("builtin_interfaces/Time", sec=int(sec), nanosec=int(nanosec))
        header = create_message("std_msgs/Header", stamp=stamp, frame_id=fields.get("frame_id", ""))
        return create_message(record.topic.type, header=header, **values)
    except Exception as error:  # JSON may have any structure, and Protobuf has its own errors
        raise ValueError(f"not a valid {schema.name}: {error}") from None


@lru_cache(maxsize=8)
def _get_parser(name: str, descriptor_set: bytes) -> Callable[[bytes], Any]:
    from google.protobuf import descriptor_pb2, message_factory

    files = descriptor_pb2.FileDescriptorSet.FromString(descriptor_set).file
    return message_factory.GetMessages(files)[name].FromString
