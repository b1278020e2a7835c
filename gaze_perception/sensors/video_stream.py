"""Decodes a video stream that arrives one packet per message."""

import re
from collections.abc import Iterator
from itertools import count
from typing import Any, Generic, TypeVar

import av

from gaze_perception.errors import BadFrameError
from gaze_perception.sensors.image import MAX_PIXELS

# By FFmpeg decoder, the names of formats and of their encoders.
CODEC_PATTERNS = {"h264": r"[hx]\.?264|avc", "hevc": r"[hx]\.?265|hevc", "vp9": "vp9"}
MAX_PENDING_PACKETS = 32  # more than any codec reorders

Tag = TypeVar("Tag")


def find_codec(format_name: str) -> str | None:
    """Return the decoder for a name such as "h264", "libx265" or "hevc_nvenc"."""
    patterns = CODEC_PATTERNS.items()
    return next((codec for codec, regex in patterns if re.search(regex, format_name.lower())), None)


class VideoStreamDecoder(Generic[Tag]):
    """Needs every packet, in order. Each carries a tag, which is returned with its picture."""

    def __init__(self, codec: str) -> None:
        self.codec = codec
        self._context: Any = av.CodecContext.create(codec, "r")
        self._context.options = {"max_pixels": str(MAX_PIXELS)}
        self._context.thread_type = "SLICE"  # each frame thread would add a frame of latency
        self._indices = count()
        self._tags: dict[int, Tag] = {}
        self._has_keyframe = False

    def decode_packet(self, data: bytes, tag: Tag) -> Iterator[tuple[Tag, Any]]:
        """Yield (tag, av.VideoFrame), or a BadFrameError for a picture that is unusable."""
        if not data:  # an empty packet would end the stream
            return
        packet = av.Packet(data)
        packet.pts = index = next(self._indices)
        self._tags[index] = tag
        self._tags.pop(index - MAX_PENDING_PACKETS, None)
        try:
            yield from self._match_pictures(self._context.decode(packet))
        except av.FFmpegError as error:
            self._has_keyframe = False
            yield self._tags.pop(index, tag), self._make_error(error.strerror)

    def flush(self) -> Iterator[tuple[Tag, Any]]:
        """Yield the pictures that reordering holds back, at the end of the stream."""
        try:
            yield from self._match_pictures(self._context.decode(None))
        except av.FFmpegError:
            return

    def _match_pictures(self, pictures: list[Any]) -> Iterator[tuple[Tag, Any]]:
        for picture in pictures:
            self._has_keyframe = (
                self._has_keyframe or picture.key_frame
            ) and not picture.is_corrupt
            if picture.pts in self._tags:
                tag = self._tags.pop(picture.pts)
                yield tag, picture if self._has_keyframe else self._make_error("a packet was lost")

    def _make_error(self, cause: str | None) -> BadFrameError:
        return BadFrameError(f"waiting for a keyframe of the {self.codec} stream: {cause}")
