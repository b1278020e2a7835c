"""Moves a gaze target to where the eyes point, which a gaze model that sees the head may miss."""

import math
from dataclasses import replace

import numpy as np

from gaze_perception import geometry
from gaze_perception.models.heatmaps import compute_geometric_medians
from gaze_perception.types import Array, GazeEstimate

# A glance is measured in standard deviations of the gaze angle's error. Its effect grows from
# nothing to full between these.
GLANCE_DEVIATIONS = (2.0, 4.0)
CONCENTRATION = 6.0  # of a von Mises distribution of the direction: about 23 degrees
UNIFORM_SHARE = 0.3  # of the heatmap, since the model may give the eyes' direction no mass at all


def follow_glance(
    gaze: GazeEstimate, head_center: Array, direction: Array, deviations: float, image_size: Array
) -> GazeEstimate:
    """Weight the heatmap by the eyes' direction, and move the target accordingly.

    Args:
        gaze: The gaze model's estimate.
        head_center: (x, y) in pixels.
        direction: The line of sight as a unit vector in the image plane.
        deviations: How far the eyes are turned, in standard deviations of their error.
        image_size: Width and height in pixels.
    """
    strength = float(np.interp(deviations, GLANCE_DEVIATIONS, (0, 1)))
    mass = gaze.heatmap.clip(min=0)
    total = float(mass.sum())
    if not (strength and total):
        return gaze
    cells = geometry.make_grid_centers(*gaze.heatmap.shape[::-1]) * image_size
    cosines = geometry.compute_gaze_cosines(cells.T, head_center, direction)
    weights = math.e ** (strength * CONCENTRATION * (cosines - 1))
    prior = mass / total + strength * UNIFORM_SHARE / gaze.heatmap.size
    heatmap = prior * weights.reshape(prior.shape)
    heatmap = (heatmap / heatmap.sum()).astype(np.float32)
    points, confidences = compute_geometric_medians(heatmap[None])
    return replace(
        gaze,
        target=tuple((points[0] * image_size).tolist()),
        confidence=float(confidences[0]),
        glance_heatmap=heatmap,
    )
