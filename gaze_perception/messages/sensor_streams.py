"""Decodes the audio and IMU messages that arrived since the previous frame."""

from collections.abc import Sequence

import numpy as np

from gaze_perception.errors import BadFrameError, TransformError
from gaze_perception.geometry import BODY_TO_OPTICAL
from gaze_perception.messages.synchronizer import SerializedMessage
from gaze_perception.messages.to_ros import Message
from gaze_perception.sensors.audio import make_audio_chunk
from gaze_perception.types import Array, AudioChunk, Frame

# PortAudio's sample formats, and the field of an AudioStamped that holds each.
SAMPLE_FIELDS = {
    1: "float32_data",
    2: "int32_data",
    8: "int16_data",
    16: "int8_data",
    32: "uint8_data",
}
OPTICAL_SUFFIXES = ("_optical", "_optical_frame")
NO_ESTIMATE = -1  # as the first element of a covariance
# These limit the deserialization time that a backlog or a high-rate IMU adds to a frame.
MAX_MESSAGE_AGE_SECONDS = 2.0
IMU_INTERVAL_SECONDS = 0.008  # only the last sample of each interval is used


def get_audio_info_topic(audio_topic: str) -> str:
    """Return the topic on which audio_capture publishes the format of `audio_topic`."""
    namespace, separator, _ = audio_topic.rpartition("/")
    return f"{namespace}{separator}audio_info"


def decode_audio_messages(
    messages: Sequence[SerializedMessage], image: SerializedMessage, info: Message
) -> list[AudioChunk]:
    """Return one chunk per recent message, stamped on the clock of `image`.

    Args:
        messages: Messages of any type in `INPUT_TYPES["audio"]`.
        image: The frame's image message.
        info: The AudioInfo for messages that carry no format, or None.

    Raises:
        BadFrameError: The sample format or the channel count is unsupported.
    """
    return [
        _decode_audio_chunk(
            message.deserialize(),
            message.get_effective_stamp(image),
            info,
            not (message.stamp and image.stamp),
        )
        for message in _select_recent(messages, image)
    ]


def decode_imu_messages(messages: Sequence[SerializedMessage], image: SerializedMessage) -> Array:
    """Return N x 7 samples as in `Frame.imu`, stamped on the clock of `image`.

    Raises:
        BadFrameError: A message declares that it has no angular velocity.
    """
    last_by_interval = {
        message.get_effective_stamp(image) // IMU_INTERVAL_SECONDS: message
        for message in _select_recent(messages, image)
    }
    return np.array(
        [
            (message.get_effective_stamp(image), *_decode_imu_sample(message.deserialize()))
            for message in last_by_interval.values()
        ]
    )


def find_imu_mounting(imu_frame: str, frame: Frame) -> Array | None:
    """Return the rotation from the axes of `decode_imu_messages` to the optical frame, from tf."""
    # Some drivers and simulators name the camera's body frame, whose axes are not the image's.
    is_body_frame = frame.frame_id.endswith("_link") and "optical" not in frame.frame_id
    if is_body_frame or imu_frame == frame.frame_id or not frame.transforms:
        return None
    try:
        rotation = frame.transforms.look_up_pose(imu_frame, frame.frame_id)[:3, :3]
    except TransformError:
        return None
    return rotation @ BODY_TO_OPTICAL if imu_frame.endswith(OPTICAL_SUFFIXES) else rotation


def _select_recent(
    messages: Sequence[SerializedMessage], image: SerializedMessage
) -> list[SerializedMessage]:
    return [
        message
        for message in messages
        if abs(message.get_effective_stamp(image) - image.effective_stamp) < MAX_MESSAGE_AGE_SECONDS
    ]


def _decode_audio_chunk(
    message: Message, stamp: float, info: Message, has_ended: bool
) -> AudioChunk:
    audio: Message = getattr(message, "audio", message)
    if embedded_info := getattr(audio, "info", None):
        if embedded_info.format not in SAMPLE_FIELDS:
            raise BadFrameError(
                f"unknown sample format {embedded_info.format}; "
                f"expected one of {list(SAMPLE_FIELDS)}"
            )
        samples = getattr(audio.audio_data, SAMPLE_FIELDS[embedded_info.format])
        return make_audio_chunk(
            samples, stamp, embedded_info.rate, channels=embedded_info.channels, has_ended=has_ended
        )
    rate, channels = (info.sample_rate, info.channels) if info else (None, None)
    if (data := np.asarray(audio.data)).dtype != np.uint8:
        return make_audio_chunk(data, stamp, rate, channels=channels, has_ended=has_ended)
    return AudioChunk(
        data.tobytes(), stamp, info and _get_encoding(info), rate, channels, has_ended
    )


def _get_encoding(info: Message) -> str:
    coding = info.coding_format.lower()
    return info.sample_format.lower() if coding in ("", "wave", "wav", "pcm", "raw") else coding


def _decode_imu_sample(message: Message) -> Array:
    if message.angular_velocity_covariance[0] == NO_ESTIMATE:
        raise BadFrameError("no angular velocity: angular_velocity_covariance[0] is -1")
    measurements = (message.angular_velocity, message.linear_acceleration)
    vectors = np.array([(vector.x, vector.y, vector.z) for vector in measurements])
    if message.linear_acceleration_covariance[0] == NO_ESTIMATE:
        vectors[1] = np.nan
    if message.header.frame_id.endswith(OPTICAL_SUFFIXES):
        vectors = vectors @ BODY_TO_OPTICAL
    return vectors.ravel()
