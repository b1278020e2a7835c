"""Measures how a head and its torso move relative to their surroundings.

A picture moves with the surface that it is on, so one homography aligns two views of it, however
the camera moves. A person who stands still sways by millimeters, which it cannot explain.
"""

import math
from typing import NamedTuple

import cv2
import numpy as np

from gaze_perception import geometry
from gaze_perception.sensors.resize import crop_and_resize
from gaze_perception.types import Array

WINDOW_SCALE = 3.2  # the side of a patch, in head sizes
PATCH_SIZE = 40
MARGIN = 4  # pixels that are left out at each edge, so that the warp has room
SIZE = PATCH_SIZE - 2 * MARGIN
BLUR_SIGMA = 0.8  # pixels; keeps the image linear over a shift of one pixel
WINDOW_JITTER = 0.03  # of its side; a window that moves less is reused, which avoids resampling
MAX_ITERATIONS = 5
CONVERGED_STEP = 0.03  # pixels
NOISE_VARIANCE = 0.04  # squared gray levels; without it, rounding errors could look like motion
MIN_VISIBLE_FRACTION = 0.15
NOISE_SHARE = 0.03  # of white noise that the motion terms explain, if the whole patch is visible
# In head sizes from a head's center: the boxes of a neighbor's head and torso.
NEIGHBOR_OFFSETS = np.array([[-0.65, -0.7, 0.65, 0.7], [-1.1, 0.5, 1.1, 8]])
MAX_BEHIND_RATIO = 0.8  # a neighbor whose head is smaller than this cannot hide the person
GLOBAL_TERM_COUNT = 14  # the rows of `_make_basis` that a picture can have

X, Y = ((geometry.make_grid_centers(SIZE) - 0.5) * 2).T  # from -1 to 1
FROM_INTERIOR = np.array([[2 / SIZE, 0, 1 / SIZE - 1], [0, 2 / SIZE, 1 / SIZE - 1], [0, 0, 1]])
TO_PATCH = np.array([[1, 0, MARGIN], [0, 1, MARGIN], [0, 0, 1]]) @ np.linalg.inv(FROM_INTERIOR)
HEAD_X, HEAD_Y = (axis * WINDOW_SCALE * SIZE / PATCH_SIZE / 2 for axis in (X, Y))  # in head sizes
HEAD_MASK = (8 * (1 - np.hypot(HEAD_X / 0.55, HEAD_Y / 0.62)) + 0.5).clip(0, 1)
TORSO_HALF_WIDTH = 0.55 + 0.6 * (3 * (HEAD_Y - 0.5)).clip(0, 1)
TORSO_MASK = (
    (6 * (HEAD_Y - 0.5) + 0.5).clip(0, 1)
    * (6 * (TORSO_HALF_WIDTH - abs(HEAD_X)) + 0.5).clip(0, 1)
    * (1 - HEAD_MASK)
)
BODY_MASK = np.pad((HEAD_MASK + TORSO_MASK > 0.5).reshape(SIZE, SIZE), MARGIN)


class PatchChange(NamedTuple):
    """The difference between two patches that remains after their alignment."""

    motion_share: float
    """The share of it that head and torso motion explains. Noise and lighting give about 0.02."""
    magnitude: float
    """Its standard deviation over that of the image."""


class Patch(NamedTuple):
    """A head and its surroundings, as `PATCH_SIZE` x `PATCH_SIZE` float32 images."""

    window: Array
    gray: Array
    visibility: Array
    """0 outside the frame and on other people, who move independently; otherwise 1."""


def extract_patch(rgb: Array, box: Array, other_boxes: Array, previous: Patch | None) -> Patch:
    """Return the patch of the head `box` in the upright image `rgb`."""
    window = geometry.make_square_boxes(box, WINDOW_SCALE)
    side = window[2] - window[0]
    if previous and abs(window - previous.window).max() < WINDOW_JITTER * side:
        window, side = previous.window, previous.window[2] - previous.window[0]
    gray = cv2.cvtColor(crop_and_resize(rgb, window, PATCH_SIZE), cv2.COLOR_RGB2GRAY)

    def convert_to_patch(boxes: Array, padding: int) -> list[list[int]]:
        corners = (boxes.reshape(-1, 2, 2) - window[:2]) * (PATCH_SIZE / side)
        corners += [[-padding], [padding]]
        return corners.clip(0, PATCH_SIZE).round().astype(int).reshape(-1, 4).tolist()

    visibility = np.zeros((PATCH_SIZE, PATCH_SIZE), np.float32)
    ((x0, y0, x1, y1),) = convert_to_patch(np.array([0, 0, *rgb.shape[1::-1]], float), -3)
    visibility[y0:y1, x0:x1] = 1
    centers = np.tile(geometry.get_box_centers(other_boxes), 2)[:, None]
    sizes = geometry.get_box_sizes(other_boxes).max(-1)
    neighbors = convert_to_patch(centers + sizes[:, None, None] * NEIGHBOR_OFFSETS, 1)
    is_behind = (sizes * WINDOW_SCALE < MAX_BEHIND_RATIO * side).repeat(len(NEIGHBOR_OFFSETS))
    for (x0, y0, x1, y1), behind in zip(neighbors, is_behind.tolist(), strict=True):
        visibility[y0:y1, x0:x1] *= BODY_MASK[y0:y1, x0:x1] if behind else 0
    return Patch(window, cv2.GaussianBlur(gray.astype(np.float32), (0, 0), BLUR_SIGMA), visibility)


def measure_change(reference: Patch, current: Patch) -> PatchChange | None:
    """Align and compare two patches of one head. Return None if too little of them is visible."""
    weights = _get_interior(reference.visibility * current.visibility)
    if (visible_fraction := float(weights.mean())) < MIN_VISIBLE_FRACTION:
        return None
    template = _get_interior(reference.gray)
    basis = _make_basis(reference.gray) * weights
    normal_matrix = (basis @ basis.T) + 1e-3 * np.eye(len(basis))
    global_basis = basis[:GLOBAL_TERM_COUNT]
    global_inverse = np.linalg.inv(normal_matrix[:GLOBAL_TERM_COUNT, :GLOBAL_TERM_COUNT])

    # Gauss-Newton on the homography, in the coordinates of X and Y.
    warp = np.eye(3)
    for _ in range(MAX_ITERATIONS):
        warped = cv2.warpPerspective(
            current.gray,
            TO_PATCH @ warp @ FROM_INTERIOR,
            (SIZE, SIZE),
            flags=cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP,
            borderMode=cv2.BORDER_REPLICATE,
        )
        difference = (warped.ravel() - template) * weights
        step = global_inverse @ (global_basis @ difference)
        warp = warp @ (np.eye(3) - np.append(step[:8], 0).reshape(3, 3) * (2 / SIZE))
        if abs(step[:8]).max() < CONVERGED_STEP:
            break
    residual = difference - step @ global_basis
    projections = basis @ residual
    explained = np.linalg.solve(normal_matrix, projections) @ projections
    energy = residual @ residual + NOISE_VARIANCE * weights.sum()
    return PatchChange(
        float(explained / energy) - NOISE_SHARE * (1 / visible_fraction - 1),
        math.sqrt(energy / (weights.sum() * (template[weights > 0].var() + 1))),
    )


def _get_interior(image: Array) -> Array:
    return image[MARGIN:-MARGIN, MARGIN:-MARGIN].ravel()


def _make_basis(gray: Array) -> Array:
    """Return the image's derivative by each parameter: warp, lighting, head and torso motion."""
    dx, dy = (_get_interior(cv2.Sobel(gray, -1, *order, scale=1 / 8)) for order in ((1, 0), (0, 1)))
    contrast = _get_interior(gray) - gray.mean()
    warp = dx * X, dx * Y, dx, dy * X, dy * Y, dy
    radial = dx * X + dy * Y
    perspective = -radial * X, -radial * Y
    lighting = contrast * X, contrast * Y, contrast, X, Y, np.ones_like(X)
    head = (term * HEAD_MASK for term in (dx, dy, dx * Y - dy * X, radial))
    return np.array(
        [*warp, *perspective, *lighting, *head, dx * TORSO_MASK, dy * TORSO_MASK], float
    )
