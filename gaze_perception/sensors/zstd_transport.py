"""Unpacks image_transport's zstd messages. Despite the name, most versions compress with zlib."""

import struct
import sys
import zlib
from collections.abc import Callable
from typing import Any, NamedTuple

from gaze_perception.errors import BadFrameError

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"
HEADER = struct.Struct("<II?II")  # height, width, is_bigendian, step, length of the encoding
MAX_BYTES_PER_PIXEL = 32
MAX_ROW_PADDING = 4096  # bytes
MAX_PLANE_COUNT = 3  # of `height` rows each, for nv24


class RawImage(NamedTuple):
    """The fields of a sensor_msgs/Image that decoding needs."""

    height: int
    width: int
    is_bigendian: bool
    step: int
    encoding: str
    data: bytes


def is_zstd(message: Any) -> bool:
    return getattr(message, "format", "") == "zstd"


def unpack_zstd_image(message: Any, check_size: Callable[[int, int], None]) -> RawImage:
    """Decompress a CompressedImage, after `check_size(width, height)` has accepted its header."""
    data = bytes(message.data)
    try:
        height, width, is_bigendian, step, length = HEADER.unpack_from(data)
        check_size(width, height)
        encoding, payload = data[HEADER.size :][:length].decode(), data[HEADER.size + length :]
        row_bytes = min(step, MAX_BYTES_PER_PIXEL * width + MAX_ROW_PADDING)
        max_length = max(1, row_bytes * height * (MAX_PLANE_COUNT if "nv" in encoding else 1))
        if payload.startswith(ZSTD_MAGIC):
            pixels = zstd.ZstdDecompressor().decompress(payload, max_length)
        else:
            pixels = zlib.decompressobj(zlib.MAX_WBITS | 32).decompress(payload, max_length)
    except (struct.error, UnicodeDecodeError, zlib.error, zstd.ZstdError) as error:
        raise BadFrameError(f"{len(data)} bytes of format 'zstd' are corrupt: {error}") from None
    return RawImage(height, width, is_bigendian, step, encoding, pixels)
