"""Box, vector and grid operations. A box is (x0, y0, x1, y1) along the last axis."""

import math
from collections.abc import Sequence
from functools import cache
from typing import Any

import cv2
import numpy as np

from gaze_perception.types import Array, Point, Point3

ArrayOrTensor = Any  # naming torch.Tensor here would import torch

PATCH_SIZE = 14  # of DINOv2, in pixels
CONFIDENCE_RADIUS = 0.1  # normalized to [0, 1]
TYPICAL_HEAD_SIZE = 0.1  # normalized to [0, 1]
HEAD_CORE_FRACTION = 0.5  # central fraction of a head box; the rest may be background
BODY_OFFSETS = np.array(
    [-1.7, -0.9, 1.7, 6.5]
)  # from the head's center, in units of its longer side
# REP-103: from x forward, y left and z up, to x right, y down and z forward.
BODY_TO_OPTICAL = np.array([[0.0, -1, 0], [0, 0, -1], [1, 0, 0]])
# The axes of an upright face that points against the optical axis: columns forward, left and up.
FRONTAL_HEAD_AXES = np.array([[0.0, 1, 0], [0, 0, -1], [-1, 0, 0]])


def get_box_centers(boxes: ArrayOrTensor) -> ArrayOrTensor:
    return (boxes[..., :2] + boxes[..., 2:]) / 2


def get_box_sizes(boxes: ArrayOrTensor) -> ArrayOrTensor:
    return boxes[..., 2:] - boxes[..., :2]


def compute_box_areas(boxes: ArrayOrTensor) -> ArrayOrTensor:
    return get_box_sizes(boxes).prod(-1)


def center_size_to_xyxy(center: Array, size: Array) -> Array:
    return np.concatenate([center - size / 2, center + size / 2], axis=-1)


def make_square_boxes(boxes: Array, scale: float) -> Array:
    """Return concentric squares of `scale` times each box's longer side."""
    return center_size_to_xyxy(
        get_box_centers(boxes), scale * get_box_sizes(boxes).max(-1, keepdims=True)
    )


def expand_boxes(boxes: Array, margin: float, limits: Array) -> Array:
    """Move each edge out by `margin` times the box size, and clip to [0, `limits`]."""
    return center_size_to_xyxy(
        get_box_centers(boxes), (1 + 2 * margin) * get_box_sizes(boxes)
    ).clip(0, limits)


def estimate_body_boxes(heads: Array, limits: Array) -> Array:
    """Return the boxes of upright bodies below `heads`, clipped to [0, `limits`]."""
    offsets = BODY_OFFSETS * get_box_sizes(heads).max(-1, keepdims=True)
    return (np.tile(get_box_centers(heads), 2) + offsets).clip(0, limits)


def compute_intersection_areas(first: Array, second: Array) -> Array:
    """Return the intersection area of each box of `first` (rows) with each of `second`."""
    starts = np.maximum(first[:, None, :2], second[:, :2])
    ends = np.minimum(first[:, None, 2:], second[:, 2:])
    return (ends - starts).clip(min=0).prod(-1)


def compute_iou(first: Array, second: Array) -> Array:
    """Return the IoU of each box of `first` (rows) with each of `second` (columns)."""
    intersections = compute_intersection_areas(first, second)
    return intersections / (
        compute_box_areas(first)[:, None] + compute_box_areas(second) - intersections
    )


def boxes_contain_points(boxes: Array, points: Array) -> Array:
    """Return whether each point is in its box, edges included. The arguments broadcast."""
    return np.all((boxes[..., :2] <= points) & (points <= boxes[..., 2:]), axis=-1)


def wrap_offsets(offsets: Array, period: float) -> Array:
    """Return the shortest (x, y) offsets in an image that repeats after `period`; 0 is never."""
    return offsets - (period, 0) * (offsets / period).round() if period else offsets


def make_unit_vector(x: float, y: float) -> Point:
    angle = math.atan2(y, x)
    return math.cos(angle), math.sin(angle)


def normalize_vectors(vectors: Array) -> Array:
    """Return unit vectors along the last axis; NaN for a zero vector."""
    lengths = np.sqrt((vectors * vectors).sum(-1, keepdims=True))
    return vectors / np.where(lengths > 0, lengths, np.nan)


def convert_to_optional_point(row: list[float]) -> Point3 | None:
    """Return (x, y, z), or None if it has a NaN."""
    x, y, z = row
    return None if math.isnan(x + y + z) else (x, y, z)


def make_rotation_from_degrees(angles: Point3) -> Array:
    """Return the 3 x 3 matrix of a roll, pitch and yaw about the fixed x, y and z axes."""
    roll, pitch, yaw = (cv2.Rodrigues(vector)[0] for vector in np.diag(np.radians(angles)))
    return yaw @ pitch @ roll


def make_pose(rotation: Array, translation: Array | Sequence[float]) -> Array:
    """Return the 4 x 4 matrix that applies the 3 x 3 `rotation` and then `translation`."""
    pose = np.zeros((4, 4))
    pose[:3, :3], pose[:3, 3], pose[3, 3] = rotation, translation, 1
    return pose


def invert_pose(pose: Array) -> Array:
    return make_pose(pose[:3, :3].T, -pose[:3, 3] @ pose[:3, :3])


def transform_points(pose: Array, points: Array) -> Array:
    return points @ pose[:3, :3].T + pose[:3, 3]


def compute_gaze_cosines(
    points: ArrayOrTensor, eyes: ArrayOrTensor, directions: ArrayOrTensor
) -> ArrayOrTensor:
    """Return the people x points cosines between each gaze and the ray to each point.

    Args:
        points: Axes x points, in 2D or 3D.
        eyes: People x axes.
        directions: People x axes unit vectors.
    """
    offsets = points - eyes[..., None]
    return (offsets * directions[..., None]).sum(-2) / ((offsets**2).sum(-2) + 1e-4) ** 0.5


def compute_eye_axes(eyes: Array) -> Array:
    """Return a basis for each point in the optical frame: rows right, down, and along its ray.

    In this basis, gaze depends on a head's appearance and not on its position (equation 5.7 of the
    reference in docs/models.md).
    """
    forward = normalize_vectors(eyes)
    right = normalize_vectors(np.cross([0, 1, 0], forward))
    return np.stack([right, np.cross(forward, right), forward], axis=-2).astype(np.float32)


def compute_yaw_and_pitch(direction: Array) -> tuple[float, float]:
    """Return the REP-103 angles, in radians, of a unit vector with x forward, y left and z up."""
    x, y, z = direction.tolist()
    return math.atan2(y, x), math.atan2(-z, math.hypot(x, y))


def compute_field_of_view_weights(cosines: ArrayOrTensor) -> ArrayOrTensor:
    """Map the cosine of a point's angle to the gaze to a weight (Tafasca et al. 2023).

    The weight equals the cosine down to 0.9, and decays exponentially below that.
    """
    return cosines.clip(min=0.9) * math.e ** (5 * (cosines.clip(max=0.9) - 0.9))


def get_xyxy_scale(image: Array) -> Array:
    """Return (width, height, width, height), which scales a normalized box to pixels."""
    return np.array(image.shape[1::-1] * 2, float)


def compute_unit_area_size(width: float, height: float) -> Array:
    """Return the width and height of the rectangle with this aspect ratio and an area of 1."""
    return np.array([width, height], np.float32) / np.float32(math.sqrt(width * height))


@cache
def make_grid_centers(columns: int, rows: int | None = None) -> Array:
    """Return a grid's (x, y) cell centers in row-major order, normalized to [0, 1].

    `rows` defaults to `columns`. The array is cached, so callers must not modify it.
    """
    sizes = columns, rows or columns
    steps = ((np.arange(size, dtype=np.float32) + 0.5) / size for size in sizes)
    return np.stack(np.meshgrid(*steps), axis=-1).reshape(-1, 2)


def compute_local_probability_mass(heatmap: Array, row: int, column: int) -> float:
    """Return the fraction of a heatmap's positive mass within `CONFIDENCE_RADIUS` of a cell."""
    rows, columns = heatmap.shape
    offsets_y, offsets_x = (np.arange(rows) - row) / rows, (np.arange(columns) - column) / columns
    mass = heatmap.clip(min=0)
    local_mass = mass[offsets_y[:, None] ** 2 + offsets_x**2 <= CONFIDENCE_RADIUS**2].sum()
    return min(float(local_mass / mass.sum()), 1.0) if local_mass else 0.0


def boxes_to_masks(boxes: Array, size: int) -> Array:
    """Return an N x `size` x `size` binary mask for boxes normalized to [0, 1].

    A box that rounds to no cell gets the cell under its center, because with an empty mask a model
    predicts the gaze of an arbitrary person.
    """
    boxes = size * boxes.astype(float).clip(0, 1)
    starts, ends = np.round(boxes[:, :2]), np.round(boxes[:, 2:])
    starts = np.where(starts < ends, starts, np.floor(get_box_centers(boxes)).clip(max=size - 1))
    ends = np.maximum(ends, starts + 1)
    inside = (starts[..., None] <= np.arange(size)) & (np.arange(size) < ends[..., None])
    return (inside[:, 1, :, None] & inside[:, 0, None, :]).astype(np.float32)


def decode_box_deltas(
    cells: ArrayOrTensor, deltas: ArrayOrTensor
) -> tuple[ArrayOrTensor, ArrayOrTensor]:
    """Return normalized box centers and sizes from the detector's regression output.

    Args:
        cells: Cell centers, normalized to [0, 1].
        deltas: Center offsets in box sizes, then log sizes relative to a typical head.
    """
    size = TYPICAL_HEAD_SIZE * math.e ** deltas[..., 2:].clip(-4, 4)
    return cells + deltas[..., :2] * size, size
