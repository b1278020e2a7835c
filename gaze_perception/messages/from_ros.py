"""Decodes an image's messages into a frame, identically for the node and for replay."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

from gaze_perception.errors import BadFrameError
from gaze_perception.messages.depth_input import DepthCalibration, decode_aligned_depth
from gaze_perception.messages.parsing import parse_named_boxes
from gaze_perception.messages.sensor_streams import (
    decode_audio_messages,
    decode_imu_messages,
    find_imu_mounting,
)
from gaze_perception.messages.synchronizer import (
    MAX_STAMP_OFFSET_SECONDS,
    SerializedMessage,
    SynchronizedMessages,
)
from gaze_perception.messages.to_ros import Message
from gaze_perception.messages.topic_names import is_rectified
from gaze_perception.perception.validation import validate_objects
from gaze_perception.sensors.camera import CameraModel
from gaze_perception.types import Array, Frame, Region

# The maximum difference between a message's stamp and the image's.
STAMP_TOLERANCE_SECONDS = {
    "camera_info": float("inf"),
    "depth_info": float("inf"),
    "depth": 0.15,
    "objects": 1.0,  # detectors are slow, and most objects are static
    "audio_info": float("inf"),
    "audio": MAX_STAMP_OFFSET_SECONDS,
    "imu": MAX_STAMP_OFFSET_SECONDS,
}

Value = TypeVar("Value")


@dataclass(frozen=True, kw_only=True)
class CameraFrame(Frame):
    """A frame decoded from ROS messages, with its image's header."""

    header: Message
    arrival_time: float
    """When the image was received or recorded, in seconds."""
    input_errors: dict[str, str]
    """The error message for each optional input that was received but is unusable."""


def decode_frame(
    messages: SynchronizedMessages,
    source: str = "",
    depth_calibration: DepthCalibration | None = None,
) -> CameraFrame:
    """Decode the image and its optional inputs. An unusable optional input is left out.

    Args:
        messages: One image from an `ImageStream`, and the messages that belong to it.
        source: The value of `Frame.source`.
        depth_calibration: What the recording states about its depth camera.

    Raises:
        BadFrameError: The image is invalid.
    """
    image, stamp, errors = messages.image.deserialize(), messages.image.effective_stamp, {}
    rgb, frame_id = image.rgb, image.header.frame_id

    def try_convert(
        name: str, stamps: Sequence[float], convert: Callable[[], Value]
    ) -> Value | None:
        if not stamps:
            return None
        offset_seconds = min(abs(message_stamp - stamp) for message_stamp in stamps)
        try:
            if offset_seconds > STAMP_TOLERANCE_SECONDS[name]:
                raise BadFrameError(
                    f"the nearest stamp of {name} is {offset_seconds:.2f} s from the "
                    f"image's {stamp:.3f}; the tolerance is {STAMP_TOLERANCE_SECONDS[name]} s"
                )
            return convert()
        except BadFrameError as error:
            errors[name] = str(error)
            return None

    def decode_input(name: str, convert: Callable[[Message], Value]) -> Value | None:
        message: SerializedMessage | None = getattr(messages, name)
        return (
            try_convert(name, [message.effective_stamp], lambda: convert(message.deserialize()))
            if message
            else None
        )

    def decode_stream(
        name: str, convert: Callable[..., Value], *arguments: Message
    ) -> Value | None:
        stream_messages = getattr(messages, name)
        stamps = [message.get_effective_stamp(messages.image) for message in stream_messages]
        return try_convert(
            name, stamps, lambda: convert(stream_messages, messages.image, *arguments)
        )

    info = decode_input("camera_info", lambda info: info)
    camera = CameraModel.for_image(
        rgb.shape[1], rgb.shape[0], info, is_rectified(messages.image.topic)
    )
    frame = Frame(rgb, stamp, source, frame_id, camera=camera, transforms=messages.transforms)
    depth_info = decode_input("depth_info", lambda info: info)
    calibration, depth = depth_calibration or DepthCalibration(), None
    if depth_message := messages.depth:
        decode_depth = partial(decode_aligned_depth, depth_message, depth_info, frame, calibration)
        depth = try_convert("depth", [depth_message.effective_stamp], decode_depth)
    audio_info = decode_input("audio_info", lambda info: info)
    imu = decode_stream("imu", decode_imu_messages)
    return CameraFrame(
        rgb,
        stamp,
        source,
        frame_id,
        depth=depth,
        camera=camera,
        objects=decode_input("objects", lambda message: _decode_objects(message, rgb)) or (),
        sounds=decode_stream("audio", decode_audio_messages, audio_info) or (),
        imu=imu,
        transforms=messages.transforms,
        imu_mounting=find_imu_mounting(messages.imu[-1].frame_id, frame) if messages.imu else None,
        header=image.header,
        arrival_time=messages.image.time,
        input_errors=errors,
    )


def _decode_objects(message: Message, rgb: Array) -> list[Region]:
    return validate_objects(parse_named_boxes(message, rgb.shape[1], rgb.shape[0]), rgb)
