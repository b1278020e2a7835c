"""Selects the bag topic for each pipeline input."""

from collections.abc import Callable, Collection
from typing import NamedTuple

from gaze_perception.config.settings import NO_TOPIC, TopicSelection
from gaze_perception.errors import GazeError
from gaze_perception.io.rosbag.records import Topic
from gaze_perception.messages.sensor_streams import get_audio_info_topic
from gaze_perception.messages.to_ros import CLOUD_TYPE, INPUT_TYPES
from gaze_perception.messages.topic_names import (
    get_base_topic,
    get_camera_info_topic,
    is_infrared,
    list_words,
)

ANNOTATED_IMAGE_TOPICS = ("gaze/debug_image", "gaze/overlay")
DEPTH_ENCODINGS = ("16UC1", "32FC1", "64FC1")
GRAY_ENCODINGS = ("mono16", "mono8", "8UC1")  # depth if the topic name contains "depth"
CAMERA_WORDS = {"camera", "depth"}  # a lidar's cloud may be organized too
AUDIO_NAME_PREFIXES = ("audio", "sound", "mic", "pcm")  # identify std_msgs arrays of audio


class TopicMetadata(NamedTuple):
    """The frame id and image encoding of a topic's first valid message."""

    frame_id: str = ""
    encoding: str = ""
    is_usable: bool = True
    """False for an unorganized point cloud, and for an IMU topic without angular velocity."""


def select_topics(
    topics: Collection[Topic],
    get_metadata: Callable[[Topic], TopicMetadata],
    selection: TopicSelection,
) -> dict[str, Topic]:
    """Return the topic for each input role that the bag can supply.

    Args:
        topics: All topics of the bag.
        get_metadata: Returns the metadata of an image, point cloud, camera info or IMU topic.
        selection: The topics that the user specified or disabled.

    Raises:
        GazeError: There is no image topic, a specified topic is missing, or a role is ambiguous.
    """

    def is_depth(topic: Topic) -> bool:
        encoding = get_metadata(topic).encoding
        is_gray_depth = encoding in GRAY_ENCODINGS and "depth" in topic.name.lower()
        return (encoding in DEPTH_ENCODINGS or is_gray_depth) and not is_infrared(topic.name)

    def is_recorded(topic: Topic) -> bool:
        return not get_base_topic(topic.name).endswith(ANNOTATED_IMAGE_TOPICS)

    def is_camera(topic: Topic) -> bool:
        return is_recorded(topic) and not is_depth(topic)

    def is_visible_light(topic: Topic) -> bool:
        is_deep = get_metadata(topic).encoding in DEPTH_ENCODINGS
        return is_camera(topic) and not is_deep

    def may_be_camera(topic: Topic) -> bool:
        """For want of any other: all but what both its name and its encoding show to be depth."""
        is_8_bit = get_metadata(topic).encoding in ("mono8", "8UC1")
        return is_recorded(topic) and (is_8_bit or "depth" not in list_words(topic.name))

    def select_topic(role: str, *rules: Callable[[Topic], bool]) -> Topic | None:
        """Return the specified topic, or else the match of the first rule that has any."""
        candidates = sorted(
            (topic for topic in topics if topic.type in INPUT_TYPES[role]),
            key=lambda topic: topic.name,
        )
        if (name := selection.get_topic(role)) is not None:
            return (
                None if selection.is_disabled(role) else _find_named_topic(role, name, candidates)
            )
        matches = next(filter(None, (list(filter(rule, candidates)) for rule in rules)), [])
        return _get_unique_topic(role, matches)

    if not (image := select_topic("image", is_visible_light, is_camera, may_be_camera)):
        descriptions = sorted(f"{topic.name} ({topic.type.rsplit('/')[-1]})" for topic in topics)
        raise GazeError(
            f"no color or grayscale image topic; found {', '.join(descriptions) or 'none'}"
        )

    def is_aligned(topic: Topic) -> bool:
        return get_metadata(topic).frame_id == get_metadata(image).frame_id

    def is_in_image_namespace(topic: Topic) -> bool:
        return topic.name.rpartition("/")[0] == get_camera_info_topic(image.name).rpartition("/")[0]

    def is_other_depth(topic: Topic) -> bool:
        return get_base_topic(topic.name) != get_base_topic(image.name) and is_depth(topic)

    def is_camera_cloud(topic: Topic) -> bool:
        if topic.type != CLOUD_TYPE or not get_metadata(topic).is_usable:
            return False
        return is_aligned(topic) or not CAMERA_WORDS.isdisjoint(list_words(topic.name))

    def is_gyroscope(topic: Topic) -> bool:
        return get_metadata(topic).is_usable and "accel" not in list_words(topic.name)

    def is_combined_imu(topic: Topic) -> bool:
        return is_gyroscope(topic) and "gyro" not in list_words(topic.name)

    def is_audio(topic: Topic) -> bool:
        words = list_words(topic.name)
        return topic.type.startswith("audio") or any(
            word.startswith(AUDIO_NAME_PREFIXES) for word in words
        )

    audio = select_topic("audio", lambda topic: topic.type.endswith("Stamped"), is_audio)
    audio_info_topics = [topic for topic in topics if topic.type in INPUT_TYPES["audio_info"]]
    depth = select_topic(
        "depth",
        lambda topic: is_other_depth(topic) and is_aligned(topic),
        is_other_depth,
        is_camera_cloud,
    )
    depth_info_name = get_camera_info_topic(depth.name) if depth else ""

    def select_tf_topic(role: str) -> Topic | None:
        """Prefer the topic in the image's namespace, as for one of several robots."""

        def is_in_parent_namespace(topic: Topic) -> bool:
            namespace, _, name = topic.name.rpartition("/")
            return bool(namespace) and name == role and image.name.startswith(f"{namespace}/")

        return select_topic(
            role, is_in_parent_namespace, lambda topic: topic.name.strip("/") == role
        )

    selected = {
        "image": image,
        "camera_info": select_topic("camera_info", is_in_image_namespace, is_aligned),
        "depth": depth,
        "depth_info": select_topic("depth_info", lambda topic: topic.name == depth_info_name),
        # Any detector may have published a Detection2DArray, for any camera.
        "objects": select_topic("objects", lambda topic: topic.type.startswith("gaze_msgs/")),
        "audio": audio,
        "audio_info": next(
            (
                topic
                for topic in audio_info_topics
                if audio and topic.name == get_audio_info_topic(audio.name)
            ),
            None,
        ),
        "imu": select_topic("imu", is_combined_imu, is_gyroscope, bool),
        "tf": select_tf_topic("tf"),
        "tf_static": select_tf_topic("tf_static"),
    }
    if selected["depth_info"] == selected["camera_info"]:
        del selected["depth_info"]
    return {role: topic for role, topic in selected.items() if topic}


def _find_named_topic(role: str, name: str, candidates: list[Topic]) -> Topic:
    """Find the topic `name`. As in the node, a name also matches its transports."""
    for topic in candidates:
        if name.strip("/") in (topic.name.strip("/"), get_base_topic(topic.name).strip("/")):
            return topic
    candidate_names = ", ".join(topic.name for topic in candidates) or NO_TOPIC
    raise GazeError(
        f"{TopicSelection.get_flag(role)} '{name}' matches no {role} topic; "
        f"expected one of: {candidate_names}"
    )


def _get_unique_topic(role: str, topics: list[Topic]) -> Topic | None:
    if len({get_base_topic(topic.name) for topic in topics}) > 1:
        names = [topic.name for topic in topics] + ([] if role == "image" else [NO_TOPIC])
        raise GazeError(
            f"found several {role} topics; select one with "
            f"{TopicSelection.get_flag(role)}: {', '.join(names)}"
        )
    return next(iter(topics), None)
