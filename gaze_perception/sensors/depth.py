"""REP-118 depth images: uint16 millimeters or floating-point meters."""

import struct
from typing import Any

import cv2
import numpy as np

from gaze_perception.errors import BadFrameError
from gaze_perception.geometry import make_grid_centers
from gaze_perception.sensors.image import check_size, read_encoded, read_pixels
from gaze_perception.sensors.rvl import decode_rvl
from gaze_perception.sensors.zstd_transport import is_zstd, unpack_zstd_image
from gaze_perception.types import Array

ENCODINGS = ("16UC1", "mono16", "32FC1")
COMPRESSED_HEADER = struct.Struct("<iff")  # format enum, then inverse depth scale and offset
MIN_DEPTH_METERS, MAX_DEPTH_METERS = 0.05, 60.0  # drivers mark a hole with 0 or the maximum
ASPECT_RATIO_TOLERANCE = 0.02
CHECKED_ROWS = 64
INVERSE_DEPTH_SIZE = 256
OUTLIER_PERCENT = 1  # clipped at each end of the range
MIN_VALID_FRACTION = 0.1  # inpainting from fewer valid pixels is unreliable


def get_encoding(message: Any) -> str:
    """Return the encoding of an Image, or of the source image of a CompressedImage."""
    if is_zstd(message):
        return unpack_zstd_image(message, check_size).encoding
    return message.format.split(";")[0].strip() if hasattr(message, "format") else message.encoding


def decode_depth(message: Any) -> Array:
    """Decode an Image or a compressedDepth CompressedImage to an H x W array.

    Raises:
        BadFrameError: The encoding is unsupported or the data is corrupt.
    """
    if is_zstd(message):
        message = unpack_zstd_image(message, check_size)
    data = np.frombuffer(message.data, np.uint8)
    if (encoding := get_encoding(message)) not in ENCODINGS:
        raise BadFrameError(f"depth is '{encoding}', not one of {', '.join(ENCODINGS)}")
    if not hasattr(message, "format"):
        check_size(message.width, message.height)
        return read_pixels(message, data, encoding)[..., 0]

    is_plain_png = "png compressed" in message.format  # written by the color image transport
    payload = data if is_plain_png else data[COMPRESSED_HEADER.size :]
    is_rvl = message.format.endswith("rvl")
    values = decode_rvl(payload) if is_rvl else read_encoded(payload, cv2.IMREAD_UNCHANGED)
    if values is None or values.dtype != np.uint16:
        raise BadFrameError(f"depth of format '{message.format}' is not a complete 16-bit PNG")
    if encoding != "32FC1":
        return values
    _, scale, offset = COMPRESSED_HEADER.unpack_from(data.data)
    return np.where(values > 0, scale / (values - np.float32(offset)), np.nan)


def check_depth(depth: Array, rgb: Array) -> None:
    """Raise BadFrameError unless `depth` has a valid type and the aspect ratio of `rgb`."""
    if not (isinstance(depth, np.ndarray) and depth.ndim == 2 and depth.size):
        raise BadFrameError(
            f"depth must be an H x W NumPy array; got {getattr(depth, 'shape', type(depth))}"
        )
    if depth.dtype != np.uint16 and depth.dtype.kind != "f":
        raise BadFrameError(f"depth must be uint16 millimetres or float metres, not {depth.dtype}")
    (rows, columns), (height, width) = depth.shape, rgb.shape[:2]
    if abs(columns * height / (rows * width) - 1) > ASPECT_RATIO_TOLERANCE:
        raise BadFrameError(
            f"depth of {columns} x {rows} cannot be aligned with an image of {width} x {height}"
        )


def check_depth_values(depth: Array) -> None:
    """Raise BadFrameError if a grid of samples of `depth` has no valid value."""
    samples = depth[:: max(1, len(depth) // CHECKED_ROWS), :: max(1, len(depth) // CHECKED_ROWS)]
    if not np.isnan(convert_to_meters(samples)).all():
        return
    if not len(values := samples[np.isfinite(samples) & (samples != 0)]):
        raise BadFrameError("depth holds no valid value: it is all zeros or NaN")
    unit = "uint16 millimetres" if depth.dtype == np.uint16 else "float metres"
    raise BadFrameError(
        f"every depth value is out of range: {values.min():g} to {values.max():g} as {unit}; "
        f"expected {MIN_DEPTH_METERS:g} to {MAX_DEPTH_METERS:g} m"
    )


def sample_depth_meters(depth: Array, points: Array) -> Array:
    """Return the depth at (x, y) `points` normalized to [0, 1]; NaN in holes and outside."""
    rows, columns = depth.shape
    x, y = points[..., 0] * columns, points[..., 1] * rows
    values = depth[y.astype(int).clip(0, rows - 1), x.astype(int).clip(0, columns - 1)]
    inside = (x >= 0) & (x <= columns) & (y >= 0) & (y <= rows)
    return np.where(inside, convert_to_meters(values), np.float32("nan"))


def convert_to_meters(depth: Array) -> Array:
    """Return float32 meters, with NaN in holes."""
    meters = depth.astype(np.float32) / (1000 if depth.dtype == np.uint16 else 1)
    is_valid = (meters >= MIN_DEPTH_METERS) & (meters <= MAX_DEPTH_METERS)
    return np.where(is_valid, meters, np.float32("nan"))


def compute_inverse_depth(depth: Array) -> Array | None:
    """Convert measured depth to a depth estimator's format: inverse depth without holes.

    Returns:
        A square array for any aspect ratio, or None if less than `MIN_VALID_FRACTION` of the
        image is valid.
    """
    inverse_depth = 1 / sample_depth_meters(depth, make_grid_centers(INVERSE_DEPTH_SIZE)).reshape(
        INVERSE_DEPTH_SIZE, INVERSE_DEPTH_SIZE
    )
    holes = np.isnan(inverse_depth)
    if 1 - holes.mean() < MIN_VALID_FRACTION:
        return None
    far, near = np.percentile(
        inverse_depth[~holes], [OUTLIER_PERCENT, 100 - OUTLIER_PERCENT]
    ).tolist()
    # Label each hole with the 1-based, row-major index of its nearest valid pixel.
    _, nearest_labels = cv2.distanceTransformWithLabels(
        holes.astype(np.uint8), cv2.DIST_L2, 5, labelType=cv2.DIST_LABEL_PIXEL
    )
    return cv2.medianBlur(inverse_depth[~holes][nearest_labels.astype(int) - 1].clip(far, near), 3)


def normalize_to_uint8(inverse_depth: Array) -> Array:
    """Min-max normalize to [0, 255], which removes the scale and the offset."""
    shifted = inverse_depth.astype(np.float32) - inverse_depth.min()
    return (255 * shifted / (shifted.max() or 1)).astype(np.uint8)
