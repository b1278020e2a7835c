"""Assembles a bag's messages into frames, with the same synchronization as the node."""

import logging
import math
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from gaze_perception.config.settings import TopicSelection
from gaze_perception.errors import BadFrameError, GazeError
from gaze_perception.io.rosbag.metadata import list_storage_files
from gaze_perception.io.rosbag.realsense_sdk import read_depth_calibration
from gaze_perception.io.rosbag.records import Record, Topic
from gaze_perception.io.rosbag.storage import Storage, open_storage
from gaze_perception.io.rosbag.topic_selection import TopicMetadata, select_topics
from gaze_perception.io.rosbag.typestore import create_message, make_serialized_message
from gaze_perception.messages.from_ros import decode_frame
from gaze_perception.messages.image_stream import ImageStream
from gaze_perception.messages.sensor_streams import NO_ESTIMATE
from gaze_perception.messages.synchronizer import (
    DelayQueue,
    MessageCache,
    SerializedMessage,
    SynchronizedMessages,
)
from gaze_perception.messages.to_ros import CLOUD_TYPE, IMAGE_TYPES, INPUT_TYPES, Message
from gaze_perception.sensors.depth import get_encoding
from gaze_perception.types import Frame

logger = logging.getLogger(__name__)

SAMPLED_TYPES = (
    *INPUT_TYPES["image"],
    CLOUD_TYPE,
    *INPUT_TYPES["camera_info"],
    *INPUT_TYPES["imu"],
)
MAX_SAMPLED_MESSAGES = 10  # per topic, to find one that can be deserialized


class BagReader:
    """Selects a bag's input topics and reads its frames.

    Args:
        path: A bag directory or one bag file.
        selection: The topics that the user specified; the others are selected automatically.
        encoding: Replaces the encoding that raw images declare.

    Attributes:
        topics: The selected topic for each input role, such as "image" or "depth".
        frame_count: The number of messages on the image topic.

    Raises:
        GazeError: The bag is unreadable, has no image topic or has ambiguous topics.
    """

    def __init__(self, path: Path, selection: TopicSelection, encoding: str = "") -> None:
        self._encoding = encoding
        self._path, self._parts = path, list_storage_files(path)
        counts: Counter[Topic] = Counter()
        topic_metadata: dict[Topic, TopicMetadata] = {}
        for part in self._parts:
            with open_storage(part) as storage:
                counts += (part_counts := storage.count_messages())
                unsampled_topics = (
                    topic
                    for topic in part_counts
                    if topic.type in SAMPLED_TYPES
                    and topic_metadata.get(topic, TopicMetadata()) == TopicMetadata()
                )
                topic_metadata |= {
                    topic: _read_topic_metadata(storage, topic) for topic in unsampled_topics
                }
        try:
            self.topics = select_topics(counts, topic_metadata.__getitem__, selection)
        except GazeError as error:
            raise GazeError(f"the bag {path}: {error}") from None
        self._all_topics = {topic.name: topic for topic in counts}
        self.frame_count = counts[self.topics["image"]]

    def read_frames(self) -> Iterator[Frame | BadFrameError]:
        """Yield the frames in recording order, and an error in place of each invalid one."""
        topic_summary = ", ".join(f"{role} {topic.name}" for role, topic in self.topics.items())
        logger.info("Topics of %s: %s", self._path, topic_summary)
        ignored_counts, error_messages = Counter[str](), dict[str, str]()
        depth_topic = self.topics["depth"].name if "depth" in self.topics else ""
        calibration = read_depth_calibration(
            self.topics["image"].name, depth_topic, self._read_first_value
        )
        for synchronized in self._synchronize_messages():
            if isinstance(synchronized, BadFrameError):
                yield synchronized
                continue
            try:
                frame = decode_frame(synchronized, str(self._path), calibration)
            except BadFrameError as error:
                yield BadFrameError(
                    f"{self._path} at {synchronized.image.effective_stamp:.3f} s: {error}"
                )
                continue
            ignored_counts.update(frame.input_errors.keys())
            error_messages = frame.input_errors | error_messages
            yield frame
        for role, frame_count in ignored_counts.items():
            name = self.topics[role].name
            logger.warning(
                "%d frames of %s were processed without %s: %s",
                frame_count,
                self._path,
                name,
                error_messages[role],
            )

    def _synchronize_messages(self) -> Iterator[SynchronizedMessages | BadFrameError]:
        cache = MessageCache()
        delay_queue, images = DelayQueue(cache), ImageStream(create_message, self._encoding)
        roles = {
            self.topics[role]: role
            for role in (*MessageCache.INPUT_NAMES, "image")
            if role in self.topics
        }
        for role in ("audio_info", "tf_static"):  # they may be recorded after the first image
            if first_message := self._read_first_message(self.topics.get(role)):
                cache.add_message(role, first_message)
        for part in self._parts:
            with open_storage(part) as storage:
                for record in storage.read_records(roles):
                    if isinstance(record, BadFrameError):
                        yield BadFrameError(f"{part}: {record}")
                        continue
                    message = make_serialized_message(record)
                    yield from delay_queue.pop_due_frames(message.time)
                    if (role := roles[record.topic]) == "image":
                        for image in images.add_message(message):
                            delay_queue.add(SynchronizedMessages(image))
                    else:
                        cache.add_message(role, message)
        for image in images.flush():
            delay_queue.add(SynchronizedMessages(image))
        yield from delay_queue.pop_due_frames(math.inf)

    def _read_first_value(self, topic_name: str) -> Message:
        message = self._read_first_message(self._all_topics.get(topic_name))
        with suppress(BadFrameError):
            return message and message.deserialize()
        return None

    def _read_first_message(self, topic: Topic | None) -> SerializedMessage | None:
        if topic is None:
            return None
        for part in self._parts:
            with open_storage(part) as storage:
                for record in storage.read_records([topic]):
                    if isinstance(record, Record):
                        return make_serialized_message(record)
        return None


def _read_topic_metadata(storage: Storage, topic: Topic) -> TopicMetadata:
    records = (record for record in storage.read_records([topic]) if isinstance(record, Record))
    for record in islice(records, MAX_SAMPLED_MESSAGES):
        with suppress(BadFrameError):
            serialized = make_serialized_message(record)
            message, frame_id = serialized.deserialize(), serialized.frame_id
            if topic.type == CLOUD_TYPE:
                return TopicMetadata(frame_id, is_usable=message.height > 1)
            if topic.type in INPUT_TYPES["imu"]:
                has_rate = message.angular_velocity_covariance[0] != NO_ESTIMATE
                return TopicMetadata(frame_id, is_usable=has_rate)
            if topic.type not in IMAGE_TYPES:
                return TopicMetadata(frame_id)
            if len(message.data):
                return TopicMetadata(frame_id, get_encoding(message))
    return TopicMetadata()
