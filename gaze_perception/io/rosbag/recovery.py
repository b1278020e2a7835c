"""Recovers the complete messages of an unindexed or damaged bag file, which rosbags rejects."""

import struct
from collections.abc import Iterator
from io import BytesIO
from typing import BinaryIO

from rosbags.typesys.msg import normalize_msgtype

from gaze_perception.errors import BadFrameError
from gaze_perception.io.rosbag import foxglove
from gaze_perception.io.rosbag.compression import decompress_bytes
from gaze_perception.io.rosbag.formats import MCAP_MAGIC, ROS1_MAGIC
from gaze_perception.io.rosbag.records import ForeignSchema, Record, Topic

RecordIterator = Iterator[Record | BadFrameError]

MAX_RECORD_BYTES = 2**31  # a larger length field is treated as corrupt
PARSE_ERRORS = (struct.error, KeyError, ValueError)


class McapOp:
    SCHEMA, CHANNEL, MESSAGE, CHUNK, DATA_END = 3, 4, 5, 6, 15


class Ros1Op:
    MESSAGE, CHUNK, CONNECTION = b"\x02", b"\x05", b"\x07"


def recover_messages(file: BinaryIO) -> RecordIterator | None:
    """Scan `file` sequentially. Returns None if it is neither MCAP nor a ROS 1 bag."""
    for magic, scanner in ((MCAP_MAGIC, _McapScanner), (ROS1_MAGIC, _Ros1Scanner)):
        file.seek(0)
        if file.read(len(magic)) == magic:
            return _catch_parse_errors(scanner().scan(file))
    return None


def _catch_parse_errors(records: RecordIterator) -> RecordIterator:
    try:
        yield from records
    except PARSE_ERRORS:
        yield BadFrameError("skipped a corrupt range of records")


def _read_integer(stream: BinaryIO, format_code: str) -> int:
    return struct.unpack(f"<{format_code}", stream.read(struct.calcsize(f"<{format_code}")))[0]


def _read_prefixed_bytes(stream: BinaryIO, format_code: str = "I") -> tuple[bytes, bool]:
    """Read a length-prefixed field; return its bytes and whether it was complete."""
    if len(prefix := stream.read(struct.calcsize(format_code))) < struct.calcsize(format_code):
        return b"", False
    if (length := int.from_bytes(prefix, "little")) > MAX_RECORD_BYTES:
        raise ValueError(f"record length {length} exceeds {MAX_RECORD_BYTES} bytes")
    body = stream.read(length)
    return body, len(body) == length


def _read_string(stream: BinaryIO) -> str:
    return _read_prefixed_bytes(stream)[0].decode()


class _McapScanner:
    def __init__(self) -> None:
        self._schemas = {0: ("", "", b"")}
        self._topics: dict[int, Topic] = {}

    def scan(self, stream: BinaryIO) -> RecordIterator:
        while (opcode := int.from_bytes(stream.read(1), "little")) not in (0, McapOp.DATA_END):
            data, is_complete = _read_prefixed_bytes(stream, "Q")
            if opcode == McapOp.CHUNK:
                yield from _catch_parse_errors(self._scan_chunk(BytesIO(data)))
            elif is_complete:
                yield from self._parse_record(opcode, BytesIO(data))

    def _scan_chunk(self, body: BinaryIO) -> RecordIterator:
        body.seek(28)  # skips the start time, end time, uncompressed size and CRC
        compression = _read_string(body)
        yield from self.scan(
            BytesIO(decompress_bytes(_read_prefixed_bytes(body, "Q")[0], compression))
        )

    def _parse_record(self, opcode: int, body: BinaryIO) -> RecordIterator:
        if opcode == McapOp.SCHEMA:
            schema_id, name, encoding = (
                _read_integer(body, "H"),
                _read_string(body),
                _read_string(body),
            )
            self._schemas[schema_id] = name, encoding, _read_prefixed_bytes(body)[0]
        elif opcode == McapOp.CHANNEL:
            channel_id = _read_integer(body, "H")
            schema = self._schemas[_read_integer(body, "H")]
            self._topics[channel_id] = _make_topic(_read_string(body), _read_string(body), *schema)
        elif opcode == McapOp.MESSAGE:
            channel_id, _, log_time_ns, _ = struct.unpack("<HIQQ", body.read(22))
            yield Record(self._topics[channel_id], log_time_ns, body.read())


def _make_topic(
    name: str, message_encoding: str, type_name: str, schema_encoding: str, schema_data: bytes
) -> Topic:
    if message_encoding in ("cdr", "ros1"):
        definition = schema_data.decode() if schema_encoding == "ros2msg" else ""
        return Topic(name, normalize_msgtype(type_name), message_encoding == "ros1", definition)
    is_supported = (
        type_name in foxglove.ROS_TYPES and message_encoding in foxglove.MESSAGE_ENCODINGS
    )
    ros_type = (
        foxglove.ROS_TYPES[type_name] if is_supported else f"{type_name} in {message_encoding}"
    )
    return Topic(
        name, ros_type, foreign_schema=ForeignSchema(type_name, message_encoding, schema_data)
    )


class _Ros1Scanner:
    def __init__(self) -> None:
        self._topics: dict[bytes, Topic] = {}

    def scan(self, stream: BinaryIO) -> RecordIterator:
        while (header := _read_prefixed_bytes(stream))[1] and header[0]:
            fields, (data, is_complete) = (
                _parse_header_fields(header[0]),
                _read_prefixed_bytes(stream),
            )
            if fields["op"] == Ros1Op.CHUNK:
                yield from _catch_parse_errors(
                    self._scan_chunk(fields["compression"].decode(), data, stream)
                )
            elif is_complete and fields["op"] == Ros1Op.CONNECTION:
                type_name = normalize_msgtype(_parse_header_fields(data)["type"].decode())
                self._topics[fields["conn"]] = Topic(fields["topic"].decode(), type_name, True)
            elif is_complete and fields["op"] == Ros1Op.MESSAGE:
                sec, nanosec = struct.unpack("<II", fields["time"])
                yield Record(self._topics[fields["conn"]], sec * 10**9 + nanosec, data)

    def _scan_chunk(self, compression: str, data: bytes, stream: BinaryIO) -> RecordIterator:
        """Scan a chunk. An unfinished one has size 0 and extends to the end of the file."""
        yield from self.scan(BytesIO(decompress_bytes(data or stream.read(), compression)))


def _parse_header_fields(header: bytes) -> dict[str, bytes]:
    stream, fields = BytesIO(header), {}
    while field := _read_prefixed_bytes(stream)[0]:
        name, _, value = field.partition(b"=")
        fields[name.decode()] = value
    return fields
