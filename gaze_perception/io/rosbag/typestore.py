"""Message types without ROS: the standard ones from rosbags, and gaze_msgs from its .msg files."""

from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
from rosbags.interfaces import Nodetype
from rosbags.serde import SerdeError
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from gaze_perception import messages
from gaze_perception.errors import BadFrameError, GazeError
from gaze_perception.io.rosbag.compression import decompress_message
from gaze_perception.io.rosbag.foxglove import convert_record
from gaze_perception.io.rosbag.records import Record
from gaze_perception.messages.synchronizer import SerializedMessage
from gaze_perception.messages.to_ros import HEADER_FIELDS, Message

TYPESTORE = get_typestore(Stores.ROS2_JAZZY)
TYPESTORE.register(
    {
        name: fields
        for path in sorted((Path(messages.__file__).parent / "definitions").glob("*.msg"))
        for name, fields in get_types_from_msg(
            path.read_text("utf-8"), f"gaze_msgs/msg/{path.stem}"
        ).items()
    }
)
# Older bags store no definitions. Two packages are named audio_common_msgs and have conflicting
# types, so the nested types of AudioStamped are registered under "portaudio".
AUDIO_TYPES = {
    "audio_common_msgs/msg/AudioData": "uint8[] data",
    "audio_common_msgs/msg/AudioDataStamped": "std_msgs/Header header, AudioData audio",
    "audio_common_msgs/msg/AudioInfo": "uint8 channels, uint32 sample_rate, string sample_format, "
    "uint32 bitrate, string coding_format",
    "audio_common_msgs/msg/AudioStamped": "std_msgs/Header header, portaudio/Audio audio",
    "portaudio/msg/Audio": "AudioData audio_data, AudioInfo info",
    "portaudio/msg/AudioData": "float32[] float32_data, int32[] int32_data, int16[] int16_data, "
    "int8[] int8_data, uint8[] uint8_data",
    "portaudio/msg/AudioInfo": "int32 format, int32 channels, int32 rate, int32 chunk",
}
for type_name, fields in AUDIO_TYPES.items():
    TYPESTORE.register(get_types_from_msg(fields.replace(", ", "\n"), type_name))
# Registered only for a bag that lacks them, since its own may be of another version.
VIDEO_DEFINITIONS = {
    "foxglove_msgs/msg/CompressedVideo": "builtin_interfaces/Time timestamp\nstring frame_id\n"
    "uint8[] data\nstring format",
    "ffmpeg_image_transport_msgs/msg/FFMPEGPacket": "std_msgs/Header header\nint32 width\n"
    "int32 height\nstring encoding\nuint64 pts\nuint8 flags\nbool is_bigendian\nuint8[] data",
}
DECLARED_DEFAULTS = {"geometry_msgs/msg/Quaternion": {"w": 1.0}}  # rosbags drops them


def get_full_type_name(name: str) -> str:
    return name if "/msg/" in name else name.replace("/", "/msg/")


def create_message(name: str, /, **fields: Any) -> Message:
    """Create a message of type `name`. As in rclpy, omitted fields get their default values."""
    name = get_full_type_name(name)
    for field, dtype in _get_numeric_array_types(name).items():
        if field in fields:
            fields[field] = np.asarray(fields[field], dtype)
    return TYPESTORE.types[name](**_get_field_defaults(name) | fields)


def serialize_message(message: Message) -> memoryview:
    return TYPESTORE.serialize_cdr(message, message.__msgtype__)


def make_serialized_message(record: Record) -> SerializedMessage:
    """Wrap a bag record as a CDR message that is deserialized on demand.

    Raises:
        GazeError: The record's type is unknown and the bag does not define it.
    """
    topic = record.topic
    if topic.type not in TYPESTORE.types:
        if not (definition := topic.definition or VIDEO_DEFINITIONS.get(topic.type)):
            raise GazeError(f"the bag does not define {topic.type}, the type of {topic.name}")
        types = get_types_from_msg(definition, topic.type)
        TYPESTORE.register({name: types[name] for name in types.keys() - TYPESTORE.types.keys()})
    try:
        if topic.foreign_schema:
            data = bytes(serialize_message(convert_record(record, create_message)))
        elif topic.is_ros1:
            data = bytes(TYPESTORE.ros1_to_cdr(record.data, topic.type))
        else:
            data = decompress_message(record.data)
    except (SerdeError, ValueError):
        data = b""  # fails in deserialization, like any other corrupt message
    has_header = TYPESTORE.fielddefs[topic.type][1][0][0] in HEADER_FIELDS
    return SerializedMessage(
        data,
        partial(_deserialize_message, topic.type),
        record.nanoseconds / 1e9,
        has_header,
        topic.name,
        topic.type,
    )


def _deserialize_message(type_name: str, data: bytes) -> Message:
    try:
        return TYPESTORE.deserialize_cdr(memoryview(data), type_name)
    except SerdeError:
        raise BadFrameError(f"cannot deserialize {len(data)} bytes as {type_name}") from None


@cache
def _get_numeric_array_types(name: str) -> dict[str, str]:
    """Return the element type of each numeric array field of the message type `name`."""
    fields: Any = TYPESTORE.fielddefs[name][1]
    element_types = {
        field: type_details[0] for field, (kind, type_details) in fields if kind >= Nodetype.ARRAY
    }
    primitive_types = {
        field: type_details[0]
        for field, (kind, type_details) in element_types.items()
        if kind == Nodetype.BASE
    }
    return {
        field: type_name for field, type_name in primitive_types.items() if type_name != "string"
    }


@cache
def _get_field_defaults(name: str) -> dict[str, Any]:
    fields: Any = TYPESTORE.fielddefs[name][1]
    array_types, defaults = _get_numeric_array_types(name), dict[str, Any]()
    for field, (kind, type_details) in fields:
        if field in array_types:
            defaults[field] = np.zeros(
                type_details[1] if kind == Nodetype.ARRAY else 0, array_types[field]
            )
        elif kind == Nodetype.NAME:
            defaults[field] = create_message(type_details)
        elif kind == Nodetype.BASE:
            defaults[field] = "" if type_details[0] == "string" else 0
        else:
            defaults[field] = []
    return defaults | DECLARED_DEFAULTS.get(name, {})
