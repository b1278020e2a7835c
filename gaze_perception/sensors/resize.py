"""Cropping and resizing to a network's input size, shared by training and inference."""

import cv2
import numpy as np
from PIL import Image
from scipy.sparse import csr_array

from gaze_perception.geometry import get_box_sizes
from gaze_perception.types import Array

MAX_ALIASING_STEP = 1.4  # source pixels per output pixel that bilinear sampling still covers


def crop_and_resize(image: Array, window: Array, size: int) -> Array:
    """Return the box `window` stretched to `size` x `size`, padded with black.

    Sampling at twice the size and averaging limits aliasing at a cost that, unlike INTER_AREA's,
    does not grow with the camera's resolution.
    """
    step = get_box_sizes(window) / (2 * size)
    origin = window[:2] + step / 2 - 0.5
    return _downsample_by_two(_sample_grid(image, origin, np.diag(step), 2 * size))


def crop_and_resize_all(image: Array, windows: Array, size: int) -> Array:
    """Return `crop_and_resize` of N x 4 `windows` in one pass, which suits many tiny crops."""
    steps = (np.arange(2 * size, dtype=np.float32) + 0.5) / (2 * size)
    origins, sizes = windows[:, :2] - 0.5, get_box_sizes(windows)
    x, y = (origins[..., None] + sizes[..., None] * steps).astype(np.float32).swapaxes(0, 1)
    maps = x.repeat(2 * size, 0), y.repeat(2 * size).reshape(-1, 2 * size)
    crops = _downsample_by_two(cv2.remap(image, *maps, cv2.INTER_LINEAR))
    return crops.reshape(len(windows), size, size, -1)


def warp_window(image: Array, center: Array, axes: Array, size: int) -> Array:
    """Return a parallelogram of `image` as `size` x `size` pixels, padded with black.

    Args:
        image: H x W x channels.
        center: The parallelogram's center (x, y) in pixels.
        axes: Its horizontal and vertical side, as rows (x, y) in pixels.
        size: The output width and height.
    """
    is_supersampled = np.abs(axes).max() > MAX_ALIASING_STEP * size
    sample_count = 2 * size if is_supersampled else size
    steps = axes / sample_count
    origin = center - 0.5 - (sample_count - 1) / 2 * steps.sum(0)
    warped = _sample_grid(image, origin, steps, sample_count)
    return _downsample_by_two(warped) if is_supersampled else warped


def resize_image(image: Array, size: int) -> Array:
    """Return `crop_and_resize` of the full image, computed faster."""
    return _downsample_by_two(cv2.resize(image, (2 * size, 2 * size)))


def resize_antialiased_uint8(rgb: Array, size: int) -> Array:
    """Resize with Pillow's triangle filter, which rounds to uint8 after each axis."""
    bilinear = Image.Resampling.BILINEAR
    # Resize the width first, as in training. Pillow 13 may reorder, which changes the rounding.
    resized_width = Image.fromarray(rgb).resize((size, len(rgb)), bilinear)
    return np.asarray(resized_width.resize((size, size), bilinear))


def resize_antialiased_float(rgb: Array, size: int) -> Array:
    """Resize with an unrounded triangle filter, four times faster than Pillow on large frames."""
    for _ in range(2):
        resized_height = _make_filter_matrix(len(rgb), size) @ rgb.reshape(len(rgb), -1)
        rgb = cv2.transpose(resized_height.reshape(size, -1, 3))
    return rgb


def _make_filter_matrix(length: int, size: int) -> csr_array:
    """Return the `size` x `length` matrix of triangle filter weights."""
    step = length / size
    radius, centers = max(step, 1), (np.arange(size)[:, None] + 0.5) * step - 0.5
    taps = np.ceil(centers - radius).astype(int) + np.arange(2 * radius, dtype=int)
    clipped_taps = taps.clip(0, length - 1)
    weights = (1 - abs(taps - centers) / radius).clip(0) * (taps == clipped_taps)
    weights = (weights / weights.sum(1, keepdims=True)).astype(np.float32)
    row_starts = np.arange(0, taps.size + 1, taps.shape[1])
    return csr_array((weights.ravel(), clipped_taps.ravel(), row_starts), (size, length))


def _sample_grid(image: Array, origin: Array, steps: Array, size: int) -> Array:
    """Sample `size` x `size` points from `origin`. The rows of `steps` lead right and down."""
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(image, np.column_stack([steps.T, origin]), (size, size), flags=flags)


def _downsample_by_two(image: Array) -> Array:
    return cv2.resize(image, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
