"""Rejects a head that depth shows to be part of a plane, or of an impossible size."""

import numpy as np

from gaze_perception import geometry
from gaze_perception.sensors.depth import sample_depth_meters
from gaze_perception.types import Array, CameraProjection, Liveness

WINDOW_SCALE = 1.8  # the side of the sampled window, in head sizes
OFFSETS = (geometry.make_grid_centers(9) - 0.5) * WINDOW_SCALE
IS_CORE = abs(OFFSETS).max(1) <= geometry.HEAD_CORE_FRACTION / 2
PLANE_TERMS = np.column_stack([OFFSETS, np.ones(len(OFFSETS))])
HEAD_SIZE_RANGE_METERS = (0.12, 0.45)  # of the box's longer side
MIN_VALID_FRACTION = 0.6
# A window is flat if this share of it is within the tolerance of a plane. A head in front of a
# wall covers about a quarter of it.
INLIER_FRACTION = 0.85
PLANE_TOLERANCE_METERS = 0.02
DEPTH_NOISE = 0.006  # meters at a distance of 1 m; it grows with the square of the distance


def find_shape_defect(
    depth: Array, camera: CameraProjection, box: Array, image_size: Array
) -> Liveness | None:
    """Return why the head `box` is a picture, "unconfirmed" if it is none, or None without depth.

    Args:
        depth: Aligned with the input image.
        camera: The input image's calibrated intrinsics.
        box: In pixels of the input image.
        image_size: The input image's width and height.
    """
    pixels = geometry.get_box_centers(box) + OFFSETS * geometry.get_box_sizes(box)
    samples = sample_depth_meters(depth, pixels / image_size)
    is_valid = ~np.isnan(samples)
    if not len(core := np.sort(samples[IS_CORE & is_valid])):
        return None
    distance = core[len(core) // 2]
    first, second = camera.rays(box.reshape(2, 2))
    size = distance * abs(second - first).max()
    if not HEAD_SIZE_RANGE_METERS[0] <= size <= HEAD_SIZE_RANGE_METERS[1]:
        return "wrong_size"
    if is_valid.mean() < MIN_VALID_FRACTION:
        return "unconfirmed"
    # The inverse depth of a plane is linear in the pixel coordinates.
    terms, inverse_depths = PLANE_TERMS[is_valid], 1 / samples[is_valid]
    plane = np.linalg.solve(terms.T @ terms, terms.T @ inverse_depths)
    errors = abs(terms @ plane - inverse_depths) * distance**2
    is_inlier = errors < PLANE_TOLERANCE_METERS + DEPTH_NOISE * distance**2
    return "flat" if is_inlier.mean() >= INLIER_FRACTION else "unconfirmed"
