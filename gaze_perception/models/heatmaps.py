"""Decodes heatmaps to target points and their confidences."""

from dataclasses import replace

import numpy as np
from scipy.special import expit

from gaze_perception.geometry import (
    CONFIDENCE_RADIUS,
    compute_local_probability_mass,
    make_grid_centers,
)
from gaze_perception.types import Array, GazeEstimate

MEDIAN_ITERATIONS = 12


def compute_geometric_medians(heatmaps: Array) -> tuple[Array, Array]:
    """Return each heatmap's median, normalized to [0, 1], and the mass near it.

    Each of `heatmaps` sums to one. The geometric median has a lower error than the argmax
    and moves smoothly. It is taken of the squared heatmap, which keeps it on the stronger of two
    modes instead of between them.
    """
    cells = make_grid_centers(heatmaps.shape[2], heatmaps.shape[1])
    mass = heatmaps.reshape(len(heatmaps), -1)
    weights = squared = mass**2
    for _ in range(MEDIAN_ITERATIONS):
        points = weights @ cells / weights.sum(-1, keepdims=True)
        distances = np.hypot(cells[:, 0] - points[:, :1], cells[:, 1] - points[:, 1:])
        weights = squared / (distances + 0.01)
    return points, (mass * (distances <= CONFIDENCE_RADIUS)).sum(-1).clip(0, 1)


def decode_gaze_outputs(
    outputs: dict[str, Array], extent: Array, target: str = "peak"
) -> list[GazeEstimate]:
    """Decode a network's `heatmap` output and, if it has one, its `in_frame_logit`.

    Args:
        outputs: The network's outputs by name.
        extent: The image's (width, height, width, height) in pixels.
        target: "peak" for the argmax, or "median" for the geometric median.
    """
    in_frame = expit(outputs["in_frame_logit"]) if "in_frame_logit" in outputs else None
    gazes = decode_heatmap_argmax(heatmaps := outputs["heatmap"], in_frame, extent)
    if target == "peak":
        return gazes
    mass = heatmaps.clip(min=1e-6)
    points, confidences = compute_geometric_medians(mass / mass.sum((1, 2), keepdims=True))
    # As in `decode_heatmap_argmax`, a cell represents its top left corner.
    pixels = ((points - 0.5 / heatmaps.shape[-1]) * extent[:2]).tolist()
    pairs = zip(gazes, pixels, confidences.tolist(), strict=True)
    return [
        replace(gaze, target=tuple(point), confidence=confidence)
        for gaze, point, confidence in pairs
    ]


def decode_heatmap_argmax(
    heatmaps: Array, in_frame: Array | None, extent: Array
) -> list[GazeEstimate]:
    """Take the top left corner of the highest cell, as published models are trained and scored."""
    rows, columns = heatmaps.shape[1:]
    gazes = []
    for index, heatmap in enumerate(heatmaps):
        row, column = divmod(int(heatmap.argmax()), columns)
        gazes.append(
            GazeEstimate(
                target=(float(column / columns * extent[0]), float(row / rows * extent[1])),
                confidence=compute_local_probability_mass(heatmap, row, column),
                direction=None,
                in_frame=None if in_frame is None else float(in_frame[index]),
                eye_contact=None,
                heatmap=heatmap,
            )
        )
    return gazes
