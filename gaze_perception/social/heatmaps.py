"""Converts heatmaps to probability maps, and measures their mass and overlap."""

from collections.abc import Sequence

import numpy as np

from gaze_perception.types import Array, GazeEstimate

NOISE_FLOOR = 0.05  # fraction of the peak to subtract; thousands of faint cells would outweigh it


def compute_attention_maps(gazes: Sequence[GazeEstimate]) -> Array:
    """Return people x rows x columns probability maps, with the noise floor removed."""
    heatmaps = np.array(
        [gaze.heatmap if gaze.glance_heatmap is None else gaze.glance_heatmap for gaze in gazes],
        np.float32,
    )
    floors = NOISE_FLOOR * heatmaps.max((1, 2), keepdims=True).clip(min=0)
    return normalize_maps((heatmaps - floors).clip(min=0))


def normalize_maps(maps: Array) -> Array:
    """Scale each map to a sum of 1. An all-zero map stays zero."""
    return maps / maps.sum((1, 2), keepdims=True).clip(min=1e-20)


def compute_mass_in_boxes(maps: Array, boxes: Array) -> Array:
    """Return the maps x boxes probability mass, for boxes normalized to [0, 1].

    A cell on a box's edge counts in proportion to its covered area.
    """
    row_coverage, column_coverage = (
        _compute_cell_coverage(boxes[:, axis], boxes[:, axis + 2], cell_count)
        for axis, cell_count in ((1, maps.shape[1]), (0, maps.shape[2]))
    )
    return ((row_coverage.astype(np.float32) @ maps) * column_coverage).sum(-1)


def _compute_cell_coverage(starts: Array, ends: Array, cell_count: int) -> Array:
    edges = np.arange(cell_count)
    return (ends[:, None] * cell_count - edges).clip(0, 1) - (
        starts[:, None] * cell_count - edges
    ).clip(0, 1)


def compute_bhattacharyya_coefficients(maps: Array) -> Array:
    """Return the coefficient of each pair of maps: 1 if they are equal, 0 if disjoint."""
    roots = np.sqrt(maps.reshape(len(maps), -1))
    return (roots @ roots.T).clip(max=1)
