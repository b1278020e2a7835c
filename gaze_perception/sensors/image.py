"""Decodes Image and CompressedImage messages, from rclpy or a bag, to RGB arrays."""

import re
from contextlib import suppress
from io import BytesIO
from typing import Any

import cv2
import numpy as np
from PIL import Image
from rosbags.image.image import ImageError, convert_color, to_cvtype

from gaze_perception.errors import BadFrameError
from gaze_perception.sensors.white_level import WhiteLevel
from gaze_perception.sensors.zstd_transport import is_zstd, unpack_zstd_image
from gaze_perception.types import Array

MAX_SIDE = 16384
MAX_PIXELS = 80_000_000
SIZE_LIMITS_MESSAGE = (
    f"each side must be 1 to {MAX_SIDE}, and the whole at most {MAX_PIXELS // 10**6} megapixels"
)
# Rows of `step` bytes per row of the image: the chroma plane follows the luma plane.
SEMI_PLANAR_ROWS = {"nv12": 1.5, "nv21": 1.5, "nv24": 3}
# An OpenCV matrix type has no channel order. Integers come from OpenCV, floats from renderers.
OPENCV_TYPE = re.compile(r"\d+([USF])(?:C([134]))?")
CHANNEL_ORDERS = {1: "mono8", 3: "bgr8", 4: "bgra8"}
FLOAT_CHANNEL_ORDERS = {1: "mono8", 3: "rgb8", 4: "rgba8"}
UNCHANGED_PIXELS = cv2.IMREAD_ANYDEPTH | cv2.IMREAD_ANYCOLOR | cv2.IMREAD_IGNORE_ORIENTATION


def check_size(width: int, height: int) -> None:
    """Raise BadFrameError if the size is empty or exceeds `MAX_SIDE` or `MAX_PIXELS`."""
    if not (0 < width <= MAX_SIDE and 0 < height <= MAX_SIDE and width * height <= MAX_PIXELS):
        raise BadFrameError(f"the image is {width} x {height}; {SIZE_LIMITS_MESSAGE}")


def decode_image(message: Any, encoding: str = "", white_level: WhiteLevel | None = None) -> Array:
    """Return an Image or CompressedImage message as H x W x 3 uint8 RGB.

    Args:
        message: From rclpy or a bag.
        encoding: Replaces the encoding that a raw or a Bayer image declares.
        white_level: The stream's state for scaling pixels of more than 8 bits.

    Raises:
        BadFrameError: The size or encoding is unsupported, or the data is corrupt.
    """
    white_level = white_level or WhiteLevel()
    if is_zstd(message):
        message = unpack_zstd_image(message, check_size)
    data = np.frombuffer(message.data, np.uint8)
    if hasattr(message, "format"):
        return _decode_compressed(data, message.format, encoding, white_level)
    check_size(message.width, message.height)
    encoding = encoding or message.encoding
    with suppress(ImageError, cv2.error):
        return _convert_to_rgb(read_pixels(message, data, encoding), encoding, white_level)
    raise BadFrameError(
        f"cannot read a {message.width} x {message.height} image of encoding '{encoding}'"
    )


def _decode_compressed(
    data: Array, image_format: str, encoding: str, white_level: WhiteLevel
) -> Array:
    """Ignore the EXIF orientation, so that the image matches the camera info."""
    if (pixels := read_encoded(data, UNCHANGED_PIXELS)) is None:
        raise BadFrameError(
            f"{len(data)} bytes of format '{image_format}' are not a whole JPEG, PNG or other "
            "known image"
        )
    if pixels.ndim == 3 and pixels.dtype == np.uint8:  # in place, since a 4K copy takes 25 ms
        return cv2.cvtColor(pixels, cv2.COLOR_BGR2RGB, pixels)
    mosaic = re.match(r"bayer_[rgb]{4}", encoding or image_format)
    stored_encoding = "bgr8" if pixels.ndim == 3 else f"{mosaic[0]}8" if mosaic else "mono8"
    try:
        return _convert_to_rgb(pixels, stored_encoding, white_level)
    except (ImageError, cv2.error):
        raise BadFrameError(f"cannot read an image of format '{image_format}'") from None


def _convert_to_rgb(pixels: Array, encoding: str, white_level: WhiteLevel) -> Array:
    if encoding == "nv24":
        return _convert_nv24(pixels)
    if pixels.dtype != np.uint8:
        pixels = white_level.scale_to_uint8(pixels)
    if match := OPENCV_TYPE.fullmatch(encoding):
        orders = FLOAT_CHANNEL_ORDERS if match[1] == "F" else CHANNEL_ORDERS
        encoding = orders[int(match[2] or 1)]
    return convert_color(pixels, re.sub("16$", "8", encoding), "rgb8")


def _convert_nv24(planes: Array) -> Array:
    """Convert limited-range BT.601, as OpenCV does for NV12."""
    height = len(planes) // 3
    ycbcr = np.dstack([planes[:height], planes[height:].reshape(height, -1, 2)])
    gains = np.array([[1.164, 0, 1.596], [1.164, -0.391, -0.813], [1.164, 2.018, 0]])
    return cv2.transform(ycbcr, np.column_stack([gains, -gains @ (16, 128, 128)]))


def decode_file(data: Array, flags: int = cv2.IMREAD_COLOR) -> Array:
    """Decode an image file's bytes to RGB. The default `flags` apply the EXIF orientation."""
    if (bgr := read_encoded(data, flags)) is None:
        raise BadFrameError(f"{len(data)} bytes are not a whole JPEG, PNG or other known image")
    return cv2.cvtColor(bgr, cv2.COLOR_BGR2RGB)


def read_encoded(data: Array, flags: int) -> Array | None:
    """Return `cv2.imdecode`'s result, or None if `data` is corrupt.

    The size in the header is checked first, because a few bytes can decompress to gigabytes.
    """
    try:
        check_size(*Image.open(BytesIO(data.data)).size)
        return cv2.imdecode(data, flags)
    except BadFrameError:
        raise
    except Image.DecompressionBombError:
        raise BadFrameError(f"the image is too large; {SIZE_LIMITS_MESSAGE}") from None
    except (OSError, ValueError, cv2.error):
        return None


def read_pixels(message: Any, data: Array, encoding: str) -> Array:
    """Return rows x columns x channels. Unlike rosbags-image's reader, this honors `step`."""
    _, _, type_name, channels = to_cvtype("mono8" if encoding == "nv24" else encoding)
    stored_dtype = np.dtype(type_name).newbyteorder(">" if message.is_bigendian else "<")
    rows = int(message.height * SEMI_PLANAR_ROWS.get(encoding, 1))
    row_bytes = message.width * channels * stored_dtype.itemsize
    if message.step < row_bytes:
        raise BadFrameError(f"step is {message.step}, but a row of {encoding} takes {row_bytes}")
    if len(data) < rows * message.step:
        raise BadFrameError(f"the image holds {len(data)} of its {rows * message.step} bytes")
    unpadded = data[: rows * message.step].reshape(rows, message.step)[:, :row_bytes]
    pixels = np.ascontiguousarray(unpadded).view(stored_dtype).astype(type_name, copy=False)
    return pixels.reshape(rows, message.width, channels)
