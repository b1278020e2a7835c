"""3D head positions, targets and gaze directions from depth aligned with the color image."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from gaze_perception import geometry
from gaze_perception.sensors.depth import sample_depth_meters
from gaze_perception.social.heatmaps import normalize_maps
from gaze_perception.types import Array, CameraProjection, GazeEstimate

SAMPLE_OFFSETS = geometry.make_grid_centers(7) - 0.5
TARGET_WINDOW_SIZE = 0.04  # fraction of the image width
SURFACE_STEP_RATIO = 0.06  # a larger relative depth step separates two surfaces
MIN_VALID_SAMPLES = 5  # fewer valid depth samples give NaN
NEAR_SURFACE_QUANTILE = 0.25  # at an edge, a nearer surface with this fraction of the samples wins
PREVIOUS_SURFACE_QUANTILE = (
    0.05  # the same, for the surface that was the target in the previous frame
)

MIN_CLOUD_SIZE = 64  # samples per axis, so that a small object is not missed between two
MAX_FACING_COSINE = 0.85  # a camera-facing head without eye contact still has a lateral component
MIN_WEIGHT_RATIO = 0.5  # a target moves if its weight is below this fraction of the best cell's
HEAD_CROP_UNCERTAINTY = math.radians(30)  # of a direction from the head crop alone
# in_frame is reduced for a target that is further from the gaze direction than the sum of this
# margin and twice the direction's uncertainty, or than the maximum.
PLAUSIBLE_ANGLE_MARGIN = math.radians(20)
MAX_PLAUSIBLE_ANGLE = math.radians(63)


class DepthLocalizer:
    """Back-projects one frame's pixels.

    Points are rows of (x, y, z) in meters in the optical frame, and NaN if unknown.
    """

    def __init__(self, depth: Array, camera: CameraProjection, extent: Array) -> None:
        self._depth, self._camera, self._image_size = depth, camera, extent[:2]

    def locate_heads(self, boxes: Array) -> Array:
        """Return the center of each head's visible surface, for N x 4 `boxes` in pixels."""
        boxes = boxes.clip(0, np.tile(self._image_size, 2))
        core_sizes = geometry.HEAD_CORE_FRACTION * geometry.get_box_sizes(boxes)
        samples = self._sample_sorted_depths(geometry.get_box_centers(boxes), core_sizes)
        return self._back_project(
            geometry.get_box_centers(boxes),
            _compute_surface_depths(samples, np.full(len(boxes), 0.5)),
        )

    def locate_targets(self, pixels: Array, previous_depths: Array) -> Array:
        """Return the 3D point of each gaze target.

        Args:
            pixels: N x 2 target positions.
            previous_depths: The targets' depths in the previous frame, in meters or NaN. They keep
                a target on an object's edge from alternating between surfaces.
        """
        window = np.full((len(pixels), 2), TARGET_WINDOW_SIZE * self._image_size[0])
        samples = self._sample_sorted_depths(pixels, window)
        was_nearest = np.abs(samples[:, 2] - previous_depths) < SURFACE_STEP_RATIO * previous_depths
        return self._back_project(
            pixels,
            _compute_surface_depths(
                samples, np.where(was_nearest, PREVIOUS_SURFACE_QUANTILE, NEAR_SURFACE_QUANTILE)
            ),
        )

    def apply_field_of_view(
        self, gazes: Sequence[GazeEstimate], maps: Array, heads: Array, directions: Array
    ) -> tuple[list[GazeEstimate], Array]:
        """Weight each map by the 3D field of view, and move targets that lie outside it.

        Args:
            gazes: One estimate per person.
            maps: People x rows x columns probability maps.
            heads: People x 3 head positions.
            directions: People x 3 unit gaze vectors.

        Returns:
            The corrected gazes and the renormalized maps.
        """
        weights = self._compute_view_weights(heads, directions, maps.shape[1:])
        # Cells without depth get the mean weight, which neither favors nor penalizes them.
        valid_mass = maps * ~np.isnan(weights)
        mean_weights = np.nansum(maps * weights, axis=(1, 2)) + 1e-9
        mean_weights /= valid_mass.sum((1, 2)) + 1e-9
        weights = np.where(np.isnan(weights), mean_weights[:, None, None], weights)
        maps = normalize_maps(maps * weights)
        return [
            self._correct_gaze(*arguments) for arguments in zip(gazes, maps, weights, strict=True)
        ], maps

    def _correct_gaze(
        self, gaze: GazeEstimate, weighted_map: Array, weights: Array
    ) -> GazeEstimate:
        rows, columns = weights.shape
        x, y = gaze.target[0] / self._image_size[0], gaze.target[1] / self._image_size[1]
        target_weight = float(
            weights[min(int(y * rows), rows - 1), min(int(x * columns), columns - 1)]
        )
        row, column = divmod(int(weighted_map.argmax()), columns)
        if target_weight < MIN_WEIGHT_RATIO * weights[row, column]:
            target_weight, confidence = (
                float(weights[row, column]),
                geometry.compute_local_probability_mass(weighted_map, row, column),
            )
            target = np.array([(column + 0.5) / columns, (row + 0.5) / rows]) * self._image_size
            gaze = replace(gaze, target=tuple(target.tolist()), confidence=confidence)
        max_angle = PLAUSIBLE_ANGLE_MARGIN + 2 * get_direction_uncertainty(gaze)
        max_angle = min(max_angle, MAX_PLAUSIBLE_ANGLE)
        min_weight = float(geometry.compute_field_of_view_weights(np.cos(max_angle)))
        if target_weight < min_weight:  # the true target is occluded or outside the image
            gaze = replace(gaze, in_frame=gaze.in_frame_or_one * target_weight / min_weight)
        return gaze

    def _compute_view_weights(
        self, heads: Array, directions: Array, grid_shape: tuple[int, ...]
    ) -> Array:
        """Return people x rows x columns weights, each the maximum over a cell's points."""
        rows, columns = grid_shape
        oversampling = math.ceil(MIN_CLOUD_SIZE / min(grid_shape))
        points, rays = self._camera.grid(
            tuple(self._image_size), columns * oversampling, rows * oversampling
        )
        cloud = rays * sample_depth_meters(self._depth, points)
        cosines = geometry.compute_gaze_cosines(
            cloud, heads.astype(np.float32), directions.astype(np.float32)
        )
        cosines = cosines.reshape(-1, rows, oversampling, columns, oversampling)
        subcell_cosines = [
            cosines[:, :, y, :, x] for y in range(oversampling) for x in range(oversampling)
        ]
        return geometry.compute_field_of_view_weights(np.fmax.reduce(subcell_cosines))

    def _sample_sorted_depths(self, centers: Array, windows: Array) -> Array:
        pixels = centers[:, None] + SAMPLE_OFFSETS * windows[:, None]
        # NaN sorts last.
        return np.sort(sample_depth_meters(self._depth, pixels / self._image_size))

    def _back_project(self, pixels: Array, depths: Array) -> Array:
        return self._camera.rays(pixels) * depths[:, None]


def _compute_surface_depths(samples: Array, quantiles: Array) -> Array:
    """Return the median depth of the surface that contains each row's quantile.

    A mean would lie between two surfaces.
    """
    row_indices, is_valid = np.arange(len(samples)), ~np.isnan(samples)
    is_step = np.diff(samples, prepend=samples[:, :1]) > SURFACE_STEP_RATIO * samples
    surfaces = is_step.cumsum(1)
    selected_surfaces = surfaces[row_indices, (quantiles * is_valid.sum(1)).astype(int)]
    is_member = is_valid & (surfaces == selected_surfaces[:, None])
    medians = samples[row_indices, is_member.argmax(1) + is_member.sum(1) // 2]
    return np.where(is_valid.sum(1) >= MIN_VALID_SAMPLES, medians, np.nan)


def get_direction_uncertainty(gaze: GazeEstimate) -> float:
    """Return the expected angular error of `compute_gaze_directions_3d`, in radians."""
    return gaze.face.uncertainty or HEAD_CROP_UNCERTAINTY


def compute_gaze_directions_3d(gazes: Sequence[GazeEstimate], heads: Array) -> Array:
    """Return unit gaze vectors: the face's, or else from the 2D `direction` and `towards`.

    Args:
        gazes: One estimate per person.
        heads: People x 3 head positions in the optical frame.
    """
    lateral = np.array([(*(gaze.direction or (np.nan,) * 2), 0) for gaze in gazes])
    facing_cosines = np.array([[gaze.towards] for gaze in gazes], float).clip(
        -MAX_FACING_COSINE, MAX_FACING_COSINE
    )
    view_axes = geometry.normalize_vectors(heads)
    lateral = geometry.normalize_vectors(
        lateral - (lateral * view_axes).sum(1, keepdims=True) * view_axes
    )
    coarse = np.sqrt(1 - facing_cosines**2) * lateral - facing_cosines * view_axes
    return np.array([gaze.face.direction or row for gaze, row in zip(gazes, coarse, strict=True)])
