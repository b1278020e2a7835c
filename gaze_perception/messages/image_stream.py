"""Turns the messages of one camera topic, of any transport, into images that decode on demand."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import cache, partial
from typing import Any, NamedTuple

from gaze_perception.errors import BadFrameError
from gaze_perception.messages.synchronizer import SerializedMessage
from gaze_perception.messages.to_ros import Message, MessageFactory
from gaze_perception.sensors.image import check_size, decode_image
from gaze_perception.sensors.video_stream import VideoStreamDecoder, find_codec
from gaze_perception.sensors.white_level import WhiteLevel
from gaze_perception.types import Array

YUV420_BYTES_PER_PIXEL = 1.5


class DecodedImage(NamedTuple):
    header: Message
    rgb: Array


class ImageStream:
    """The state of one topic. The messages that it returns deserialize to a `DecodedImage`.

    Args:
        create_message: Builds a header for a message that has none.
        encoding: Replaces the encoding that raw images declare.
    """

    def __init__(self, create_message: MessageFactory, encoding: str = "") -> None:
        self._create_message, self._encoding = create_message, encoding
        self._white_level = WhiteLevel()
        self._video_decoder: VideoStreamDecoder[tuple[SerializedMessage, Message]] | None = None

    def add_message(self, message: SerializedMessage) -> list[SerializedMessage]:
        """Return the images that `message` completes. Call it for every message, in order.

        A video packet is decoded at once, since later ones depend on it. All other work is left
        to `deserialize`, which raises any `BadFrameError`, so a skipped frame costs nothing.
        """
        if not (message.is_video_type or find_codec(message.image_format)):
            return [_defer(message, partial(self._decode_still_image, message))]
        try:
            return list(self._wrap_pictures(self._decode_packet(message)))
        except BadFrameError as error:
            return [_defer(message, partial(_convert_picture, None, error))]

    def flush(self) -> list[SerializedMessage]:
        """Return the images that the video decoder still holds, at the end of a recording."""
        return list(self._wrap_pictures(self._video_decoder.flush())) if self._video_decoder else []

    def _decode_still_image(self, serialized: SerializedMessage) -> DecodedImage:
        message = serialized.deserialize()
        return DecodedImage(
            message.header, decode_image(message, self._encoding, self._white_level)
        )

    def _decode_packet(self, serialized: SerializedMessage) -> Iterator[Any]:
        message = serialized.deserialize()
        format_name = getattr(message, "format", None) or getattr(message, "encoding", "")
        if not (codec := find_codec(format_name)):
            raise BadFrameError(
                f"video of format '{format_name}' is not supported; expected H.264, H.265 or VP9"
            )
        if not (self._video_decoder and self._video_decoder.codec == codec):
            self._video_decoder = VideoStreamDecoder(codec)
        header = getattr(message, "header", None) or self._create_message(
            "std_msgs/Header", stamp=message.timestamp, frame_id=message.frame_id
        )
        return self._video_decoder.decode_packet(bytes(message.data), (serialized, header))

    def _wrap_pictures(self, pictures: Iterable[Any]) -> Iterator[SerializedMessage]:
        for (message, header), picture in pictures:
            is_error = isinstance(picture, BadFrameError)
            size = 0 if is_error else int(YUV420_BYTES_PER_PIXEL * picture.width * picture.height)
            yield _defer(message, partial(_convert_picture, header, picture), size)


def _convert_picture(header: Message, picture: Any) -> DecodedImage:
    if isinstance(picture, BadFrameError):
        raise picture
    check_size(picture.width, picture.height)
    return DecodedImage(header, picture.to_ndarray(format="rgb24"))


def _defer(
    message: SerializedMessage, decode: Callable[[], DecodedImage], decoded_bytes: int = 0
) -> SerializedMessage:
    decode_once = cache(decode)
    return replace(message, deserializer=lambda _: decode_once(), decoded_bytes=decoded_bytes)
