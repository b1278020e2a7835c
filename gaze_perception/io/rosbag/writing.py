"""Writes results as a single-file ROS 2 bag, with the node's topics and message types."""

import re
import shutil
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Final

from rosbags.interfaces import (
    Qos,
    QosDurability,
    QosHistory,
    QosLiveliness,
    QosReliability,
    QosTime,
)
from rosbags.rosbag2 import Reader, ReaderError, StoragePlugin, Writer
from rosbags.rosbag2.storage_sqlite3 import Sqlite3Writer

from gaze_perception.io.output_kinds import OutputKind, read_header
from gaze_perception.io.rosbag.typestore import (
    TYPESTORE,
    create_message,
    get_full_type_name,
    serialize_message,
)
from gaze_perception.io.run_info import RunInfo
from gaze_perception.messages import outputs
from gaze_perception.messages.from_ros import CameraFrame
from gaze_perception.messages.markers import make_marker_array
from gaze_perception.messages.to_ros import make_time_message
from gaze_perception.sensors.camera import get_camera
from gaze_perception.types import Attention, Frame

STORAGE_PLUGINS = {"mcap": StoragePlugin.MCAP, "db3": StoragePlugin.SQLITE3}
BAG_VERSION: Final = 8  # the last metadata version whose QoS Humble can read
FRAMES_PER_COMMIT = 30  # a failed sqlite3 write rolls back everything since the last commit
ROSBAGS_MCAP_HEADER = re.compile(rb"\x89MCAP0\r\n\x01.{12}ros2.{4}rosbags-", re.DOTALL)
UNSET_DURATION = QosTime(0, 0)
LATCHED_QOS = Qos(
    history=QosHistory.KEEP_LAST,
    depth=1,
    reliability=QosReliability.RELIABLE,
    durability=QosDurability.TRANSIENT_LOCAL,
    deadline=UNSET_DURATION,
    lifespan=UNSET_DURATION,
    liveliness=QosLiveliness.AUTOMATIC,
    liveliness_lease_duration=UNSET_DURATION,
    avoid_ros_namespace_conventions=False,
)


@contextmanager
def open_bag_writer(
    storage: str, path: Path | None, run: RunInfo
) -> Iterator[Callable[[Frame, Attention], None]]:
    """Yield write(frame, result). After a write error, `path` gets the messages stored so far."""
    assert path is not None
    with TemporaryDirectory() as temporary_directory, _convert_sqlite_errors(temporary_directory):
        # rosbags writes this name into the file, and misreads a path that has # or ? in it.
        directory = Path(temporary_directory) / "gaze"
        bag_file = directory / f"gaze.{storage}"
        try:
            with Writer(
                directory, version=BAG_VERSION, storage_plugin=STORAGE_PLUGINS[storage]
            ) as bag:
                yield _make_frame_writer(bag)
                if run.partial:
                    bag.set_custom_data("partial", "true")
        finally:
            if bag_file.exists():
                shutil.copyfile(bag_file, path)


def _make_frame_writer(bag: Writer) -> Callable[[Frame, Attention], None]:
    """Return a writer that logs results at their image's recording time, to align both bags."""
    connections = {
        topic: bag.add_connection(
            f"/{topic}",
            get_full_type_name(name),
            typestore=TYPESTORE,
            offered_qos_profiles=[LATCHED_QOS] if topic == outputs.STATE_TOPIC else [],
        )
        for topic, name in outputs.TOPIC_TYPES.items()
    }
    frame_indices = count()

    def write(frame: Frame, result: Attention) -> None:
        if isinstance(frame, CameraFrame):
            header, log_time = frame.header, frame.arrival_time
        else:
            stamp, log_time = make_time_message(create_message, frame.stamp), frame.stamp
            header = create_message("std_msgs/Header", stamp=stamp, frame_id=frame.frame_id)
        camera = get_camera(frame)
        markers = outputs.MARKERS_TOPIC, make_marker_array(create_message, header, result, camera)
        messages = *outputs.make_result_messages(create_message, header, result), markers
        is_commit_due = next(frame_indices) % FRAMES_PER_COMMIT == 0
        with _convert_sqlite_errors(bag.path):
            for topic, message in messages:
                bag.write(
                    connections[topic], max(0, round(1e9 * log_time)), serialize_message(message)
                )
            if is_commit_due and isinstance(bag.storage, Sqlite3Writer):
                bag.storage.conn.commit()

    return write


@contextmanager
def _convert_sqlite_errors(directory: Path | str) -> Iterator[None]:
    try:
        yield
    except sqlite3.Error as error:
        raise OSError(f"{error} in {directory}") from None


def _has_only_result_topics(topics: set[str]) -> bool:
    return f"/{outputs.STATE_TOPIC}" in topics and topics <= {
        f"/{topic}" for topic in outputs.TOPIC_TYPES
    }


def _is_result_mcap(path: Path) -> bool:
    if not ROSBAGS_MCAP_HEADER.match(read_header(path)):
        return False
    try:
        with Reader(path) as bag:
            return _has_only_result_topics(set(bag.topics))
    except ReaderError:
        return False


def _is_result_database(path: Path) -> bool:
    try:
        uri = f"{path.absolute().as_uri()}?immutable=1"
        with closing(sqlite3.connect(uri, uri=True)) as database:
            writers = database.execute("SELECT ros_distro FROM schema").fetchall()
            topics = {name for (name,) in database.execute("SELECT name FROM topics")}
    except sqlite3.Error:
        return False
    return writers == [("rosbags",)] and _has_only_result_topics(topics)


# The writing library is checked too: `ros2 bag record` of the node's topics is not reproducible.
BAG_KINDS = {
    "mcap": OutputKind("MCAP result bag", _is_result_mcap),
    "db3": OutputKind("sqlite3 result bag", _is_result_database),
}
