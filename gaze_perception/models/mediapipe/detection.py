"""Decodes the face detector's cells."""

import math

import numpy as np
from scipy.special import expit

from gaze_perception import geometry
from gaze_perception.models.detection import MIN_VOTE_RATIO
from gaze_perception.types import Array

CELL_SIZE = 4  # pixels
# A head box, with its hair, in units of the face box's width and height.
HEAD_SCALE = np.array([1.1, 1.4])
HEAD_OFFSET = np.array([0, -0.18])


def decode_cell_boxes(cell_boxes: Array, cells: Array) -> Array:
    """Return the center, size, right eye and left eye of `cells`: cells x 4 x 2, in pixels.

    Args:
        cell_boxes: The network's `boxes` output for one square image.
        cells: Indices into it.
    """
    side = math.isqrt(len(cell_boxes))
    anchors = geometry.make_grid_centers(side)[cells] * (CELL_SIZE * side)
    return cell_boxes[cells, :8].reshape(-1, 4, 2) + anchors[:, None] * [[1], [0], [1], [1]]


def decode_head_votes(logits: Array, cell_boxes: Array, threshold: float) -> tuple[Array, Array]:
    """Return each confident cell's head box, normalized to the input, and its score."""
    scores = expit(logits)
    cells = np.flatnonzero(scores > MIN_VOTE_RATIO * threshold)
    faces = decode_cell_boxes(cell_boxes, cells) / (CELL_SIZE * math.isqrt(len(logits)))
    centers, sizes = faces[:, 0], faces[:, 1]
    boxes = geometry.center_size_to_xyxy(centers + HEAD_OFFSET * sizes, HEAD_SCALE * sizes)
    return boxes, scores[cells]
