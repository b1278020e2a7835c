"""The geometry of 3D regions. Points and directions are in the optical frame."""

import math
from collections.abc import Sequence
from itertools import product

import numpy as np
from scipy.special import erf

from gaze_perception import geometry
from gaze_perception.types import Array, Region3d

UNIT_CORNERS = np.array(list(product((-0.5, 0.5), repeat=3)))
# A prior for what people look at: each region with this probability, and otherwise any direction
# of a field of view of BACKGROUND_SOLID_ANGLE, in steradians.
REGION_PRIOR = 0.2
BACKGROUND_SOLID_ANGLE = 2.0
MIN_ANGULAR_SIZE = 1e-3  # radians, for a flat region that is seen edge-on
SIDE_AXIS = np.array([1e-3, 0, 1])  # nearly a region's z, so that a look from above has a basis


def compute_corners(regions: Sequence[Region3d]) -> Array:
    """Return regions x 8 x 3 points."""
    rotations, centers, sizes = _stack_regions(regions)
    return (UNIT_CORNERS * sizes[:, None]) @ rotations.swapaxes(1, 2) + centers[:, None]


def score_regions(
    origins: Array, directions: Array, deviations: Array, regions: Sequence[Region3d]
) -> Array:
    """Return the rays x regions posterior probabilities of being the gaze target.

    Args:
        origins: N x 3 head positions.
        directions: N x 3 unit vectors; NaN gives scores of zero.
        deviations: The standard deviation of each direction about each axis, in radians.
        regions: At least one.
    """
    rotations, centers, sizes = _stack_regions(regions)
    # In each region's own axes: regions x rays x 3.
    to_centers = (centers[:, None] - origins) @ rotations
    to_corners = to_centers[:, :, None] + (UNIT_CORNERS * sizes[:, None])[:, None]
    vectors = np.concatenate([to_corners, (directions @ rotations)[:, :, None]], axis=2)

    forward = geometry.normalize_vectors(to_centers)
    up = geometry.normalize_vectors(SIDE_AXIS - (forward @ SIDE_AXIS)[..., None] * forward)
    side = (
        forward[..., [1, 2, 0]] * up[..., [2, 0, 1]] - forward[..., [2, 0, 1]] * up[..., [1, 2, 0]]
    )
    components = vectors @ np.stack([forward, side, up], axis=-1)
    angles = np.arctan2(components[..., 1:], components[..., :1])
    offsets = angles[:, :, :8] - angles[:, :, 8:]
    starts = offsets.min(2)
    spans = np.maximum(offsets.max(2) - starts, MIN_ANGULAR_SIZE)

    scales = math.sqrt(2) * deviations[:, None]
    masses = np.fmax((erf((starts + spans) / scales) - erf(starts / scales)).prod(-1) / 4, 0)
    likelihoods = np.fmax(REGION_PRIOR * masses / spans.prod(-1), 0)
    background = (1 - REGION_PRIOR) / BACKGROUND_SOLID_ANGLE
    return ((likelihoods + background * masses) / (likelihoods.sum(0) + background)).T


def intersect_rays(origins: Array, directions: Array, regions: Sequence[Region3d]) -> Array:
    """Return where each ray enters its region or, if it misses, a point of it near the ray."""
    rotations, centers, sizes = _stack_regions(regions)
    starts = ((origins - centers)[:, None] @ rotations)[:, 0]
    steps = (directions[:, None] @ rotations)[:, 0]
    steps = np.where(steps == 0, 1e-12, steps)
    entries, exits = ((sign * np.sign(steps) * sizes / 2 - starts) / steps for sign in (-1, 1))
    entry, closest = entries.max(1), -(starts * steps).sum(1)
    lengths = np.where(entry <= exits.min(1) + 1e-9, entry, closest).clip(min=0)
    points = (starts + lengths[:, None] * steps).clip(-sizes / 2, sizes / 2)
    return (rotations @ points[..., None])[..., 0] + centers


def _stack_regions(regions: Sequence[Region3d]) -> tuple[Array, Array, Array]:
    poses = np.array([region.pose for region in regions])
    return poses[:, :3, :3], poses[:, :3, 3], np.array([region.size for region in regions])
