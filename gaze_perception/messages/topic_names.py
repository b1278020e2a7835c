"""The conventions by which camera topics are named."""

import re

# image_transport's subtopics.
IMAGE_TRANSPORTS = ("compressed", "zstd", "ffmpeg", "foxglove", "h264", "h265")
DEPTH_TRANSPORTS = ("compressedDepth", "zstd")
REALSENSE_SDK_SUFFIX = "/image/data"
INFRARED_WORDS = {"ir", "infra", "infrared", "thermal", "amplitude", "intensity"}


def get_base_topic(topic: str) -> str:
    """Return `topic` without the name of its transport."""
    base, _, name = topic.rpartition("/")
    return base if base and name in (*IMAGE_TRANSPORTS, *DEPTH_TRANSPORTS) else topic


def get_camera_info_topic(image_topic: str) -> str:
    """Return the topic of the camera info of `image_topic`."""
    if image_topic.endswith(REALSENSE_SDK_SUFFIX):
        return image_topic.removesuffix(REALSENSE_SDK_SUFFIX) + "/info/camera_info"
    namespace, separator, _ = get_base_topic(image_topic).rpartition("/")
    return f"{namespace}{separator}camera_info"


def list_words(topic: str) -> list[str]:
    return re.findall("[a-z]+", topic.lower())


def is_rectified(topic: str) -> bool:
    """Return whether `topic` is named as image_proc's `image_rect` and `image_rect_color` are."""
    return not {"rect", "rectified"}.isdisjoint(list_words(topic))


def is_infrared(topic: str) -> bool:
    return not INFRARED_WORDS.isdisjoint(list_words(topic))
