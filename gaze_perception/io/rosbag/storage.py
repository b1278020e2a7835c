"""Opens one file of a bag: MCAP, sqlite3 or ROS 1."""

import logging
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Protocol

from rosbags import rosbag1
from rosbags.interfaces import MessageDefinitionFormat
from rosbags.rosbag2.storage_mcap import McapReader

from gaze_perception.errors import GazeError
from gaze_perception.io.rosbag.compression import decompress_file
from gaze_perception.io.rosbag.formats import detect_storage_format
from gaze_perception.io.rosbag.records import Record, Topic
from gaze_perception.io.rosbag.recovery import RecordIterator, recover_messages
from gaze_perception.io.rosbag.sqlite import SqliteStorage

logger = logging.getLogger(__name__)


class Storage(Protocol):
    def count_messages(self) -> Counter[Topic]: ...

    def read_records(self, topics: Collection[Topic]) -> RecordIterator:
        """Yield the messages of `topics` in time order, and an error for each corrupt range."""


@contextmanager
def open_storage(part: Path) -> Iterator[Storage]:
    """Open `part` through its index, or by a sequential scan if the index is unusable."""
    with decompress_file(part) as path, ExitStack() as stack:
        storage_format = detect_storage_format(path)
        if storage_format == "sqlite3":
            yield stack.enter_context(closing(SqliteStorage(path)))
            return
        storage: Storage
        try:
            reader = McapReader(path) if storage_format == "mcap" else rosbag1.Reader(path)
            reader.open()
            storage = _IndexedStorage(stack.enter_context(closing(reader)), path)
        except Exception:  # rosbags raises arbitrary exception types on corrupt files
            storage = _UnindexedStorage(path)
        yield storage


class _UnindexedStorage:
    def __init__(self, path: Path) -> None:
        self._path = path

    def count_messages(self) -> Counter[Topic]:
        counts = Counter(record.topic for record in self._scan() if isinstance(record, Record))
        if not any(topic.foreign_schema for topic in counts):  # rosbags opens only ROS's files
            logger.warning(
                "%s has no usable index; scanning for complete messages", self._path.name
            )
        return counts

    def read_records(self, topics: Collection[Topic]) -> RecordIterator:
        return (
            record
            for record in self._scan()
            if not isinstance(record, Record) or record.topic in topics
        )

    def _scan(self) -> RecordIterator:
        with self._path.open("rb") as file:
            records = recover_messages(file)
            if records is None and file.tell():  # a new part may still be empty
                raise GazeError(f"{self._path} is not an MCAP, sqlite3 or ROS 1 bag")
            yield from records or ()


class _IndexedStorage:
    def __init__(self, reader: rosbag1.Reader | McapReader, path: Path) -> None:
        self._reader, self._path = reader, path
        is_ros1 = isinstance(reader, rosbag1.Reader)
        self._topics = {}
        for connection in reader.connections:
            has_msg_definition = (
                not is_ros1 and connection.msgdef.format == MessageDefinitionFormat.MSG
            )
            definition = connection.msgdef.data if has_msg_definition else ""
            self._topics[connection.id] = Topic(
                connection.topic, connection.msgtype, is_ros1, definition
            )

    def count_messages(self) -> Counter[Topic]:
        connections = self._reader.connections
        return sum(
            (
                Counter({self._topics[connection.id]: connection.msgcount})
                for connection in connections
            ),
            Counter(),
        )

    def read_records(self, topics: Collection[Topic]) -> RecordIterator:
        connections = [
            connection
            for connection in self._reader.connections
            if self._topics[connection.id] in topics
        ]
        yielded_counts: Counter[Topic] = Counter()
        try:
            for connection, log_time_ns, data in (
                self._reader.messages(connections) if connections else ()
            ):
                yielded_counts[topic := self._topics[connection.id]] += 1
                yield Record(topic, log_time_ns, data)
        except Exception:  # as in open_storage; the scan skips the corrupt range and reports it
            for record in _UnindexedStorage(self._path).read_records(topics):
                if isinstance(record, Record) and yielded_counts[record.topic]:
                    yielded_counts[record.topic] -= 1
                else:
                    yield record
