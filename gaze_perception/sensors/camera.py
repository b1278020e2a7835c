"""Pinhole and fisheye camera models, which map pixels to rays in the optical frame."""

import math
import reprlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import cv2
import numpy as np

from gaze_perception import geometry
from gaze_perception.errors import BadFrameError
from gaze_perception.types import Array, CameraProjection, Frame

ASSUMED_FIELD_OF_VIEW = math.radians(60)  # horizontal, for a camera without calibration
FISHEYE_MODELS = ("equidistant", "fisheye")
PINHOLE_COEFFICIENT_COUNT = 14
BOUNDS_GRID_SIZE = 16
MIN_RAY_Z = 0.05  # lower bound on z for unit rays that rotate behind the camera


@dataclass(frozen=True)
class CameraModel:
    """Intrinsics in pixels of one image size, with OpenCV's distortion coefficients."""

    matrix: Array
    distortion: Array
    fisheye: bool = False
    calibrated: bool = True

    @classmethod
    def for_image(
        cls, width: int, height: int, info: Any = None, is_rectified: bool = False
    ) -> "CameraModel":
        """Scale the CameraInfo message `info`, of any resolution, to `width` x `height`.

        If `info` is None or invalid (all zeros, for example), the result is uncalibrated and has
        `ASSUMED_FIELD_OF_VIEW`. As REP-104 has it, the image shows `info.roi`, at any binning, and
        if it `is_rectified`, it has the matrix P and no distortion.
        """
        if info is None or not _has_valid_intrinsics(info):
            focal_length = width / 2 / math.tan(ASSUMED_FIELD_OF_VIEW / 2)
            matrix = np.array(
                [[focal_length, 0, width / 2], [0, focal_length, height / 2], [0, 0, 1]]
            )
            return cls(matrix, np.zeros(PINHOLE_COEFFICIENT_COUNT), calibrated=False)
        distortion = np.pad(np.array(info.d, float), (0, PINHOLE_COEFFICIENT_COUNT))
        fisheye = info.distortion_model in FISHEYE_MODELS
        distortion = distortion[: 4 if fisheye else PINHOLE_COEFFICIENT_COUNT]
        camera, window = cls(np.reshape(info.k, (3, 3)), distortion, fisheye), _get_roi(info)
        if is_rectified:
            projection = np.reshape(info.p, (3, 4))[:, :3]
            is_valid = np.isfinite(projection).all() and projection.diagonal().min() > 0
            matrix = projection if is_valid else camera.matrix
            if info.roi.do_rectify and (window != (0, 0, info.width, info.height)).any():
                window = _rectify_window(window, camera, np.reshape(info.r, (3, 3)), matrix)
            camera = cls(matrix, np.zeros(PINHOLE_COEFFICIENT_COUNT))
        x0, y0, x1, y1 = window.tolist()
        matrix = camera.matrix - np.array([[0, 0, x0], [0, 0, y0], [0, 0, 0]])
        return replace(camera, matrix=matrix * [[width / (x1 - x0)], [height / (y1 - y0)], [1]])

    @classmethod
    def from_matrix(cls, matrix: Any) -> "CameraModel":
        """Create a distortion-free model from a 3 x 3 intrinsic matrix in pixels.

        Raises:
            BadFrameError: `matrix` has another shape, is not finite, or has a focal length <= 0.
        """
        try:
            matrix = np.array(matrix, float).reshape(3, 3)
        except (TypeError, ValueError):
            raise BadFrameError(
                f"camera must be a 3 x 3 matrix; got {reprlib.repr(matrix)}"
            ) from None
        if not (np.isfinite(matrix).all() and matrix[0, 0] > 0 and matrix[1, 1] > 0):
            raise BadFrameError(
                f"camera must be finite, with positive focal lengths; got {matrix.tolist()}"
            )
        return cls(matrix, np.zeros(PINHOLE_COEFFICIENT_COUNT))

    def grid(self, size: tuple[float, float], columns: int, rows: int) -> tuple[Array, Array]:
        """Return a grid's cell centers, N x 2 and normalized to [0, 1], and their 3 x N rays."""
        intrinsics = tuple(self.matrix.flat), tuple(self.distortion), self.fisheye
        return _compute_ray_grid(intrinsics, size, columns, rows)

    def rays(self, pixels: Array) -> Array:
        """Return the point at z = 1 on the ray of each of the N x 2 `pixels`."""
        undistort: Any = cv2.fisheye.undistortPoints if self.fisheye else cv2.undistortPoints
        points = undistort(np.array(pixels, float).reshape(-1, 1, 2), self.matrix, self.distortion)
        return np.column_stack([points[:, 0], np.ones(len(points))])

    def rotate_pixels(self, pixels: Array, rotation: Array) -> Array:
        """Return where `pixels` move when their rays are multiplied by the 3 x 3 `rotation`.

        Distortion is ignored, because its polynomial diverges far outside the image.
        """
        undistorted = replace(self, distortion=np.zeros(4))
        rays = geometry.normalize_vectors(undistorted.rays(pixels) @ rotation.T)
        projected = rays[:, None, :2] / rays[:, None, 2:].clip(min=MIN_RAY_Z)
        if self.fisheye:
            return cv2.fisheye.distortPoints(projected, self.matrix, undistorted.distortion)[:, 0]
        return projected[:, 0] @ self.matrix[:2, :2].T + self.matrix[:2, 2]

    def project_points(self, points: Array, size: Sequence[int]) -> Array:
        """Return the pixel of each of the N x 3 `points`, clipped to an image of `size`."""
        slopes = points[:, :2] / np.maximum(points[:, 2:], 1e-6)
        if not (self.fisheye or self.distortion.any()):
            return (slopes @ self.matrix[:2, :2].T + self.matrix[:2, 2]).clip(0, size)
        # The distortion polynomial diverges outside the image, so the rays are limited first.
        rays = self.grid((size[0], size[1]), BOUNDS_GRID_SIZE, BOUNDS_GRID_SIZE)[1][:2]
        low, high = rays.min(1), rays.max(1)
        margin = (high - low) / BOUNDS_GRID_SIZE
        slopes = slopes.clip(low - margin, high + margin)
        if self.fisheye:
            pixels = cv2.fisheye.distortPoints(slopes[:, None], self.matrix, self.distortion)[:, 0]
        else:
            zero, homogeneous = np.zeros(3), np.column_stack([slopes, np.ones(len(slopes))])
            pixels = cv2.projectPoints(homogeneous, zero, zero, self.matrix, self.distortion)[0]
        return pixels.reshape(-1, 2).clip(0, size)


def get_camera(frame: Frame) -> CameraProjection:
    """Return the frame's intrinsics, or those of an assumed lens."""
    return frame.camera or _make_assumed_camera(*frame.rgb.shape[1::-1])


@lru_cache(maxsize=4)
def _make_assumed_camera(width: int, height: int) -> CameraModel:
    return CameraModel.for_image(width, height)


def _get_roi(info: Any) -> Array:
    """Return the image's box in the calibrated resolution. An impossible one counts as unset."""
    roi = info.roi
    x1, y1 = roi.x_offset + roi.width, roi.y_offset + roi.height
    if roi.width and roi.height and x1 <= info.width and y1 <= info.height:
        return np.array([roi.x_offset, roi.y_offset, x1, y1], float)
    return np.array([0, 0, info.width, info.height], float)


def _rectify_window(window: Array, camera: CameraModel, rotation: Array, matrix: Array) -> Array:
    """Return the bounding box of the corners of `window` in the rectified image."""
    rays = camera.rays(window[[[0, 1], [2, 1], [2, 3], [0, 3]]])
    pixels = (rays @ rotation.T if rotation.any() else rays) @ matrix.T
    pixels = pixels[:, :2] / pixels[:, 2:]
    return np.concatenate([pixels.min(0), pixels.max(0)])


def _has_valid_intrinsics(info: Any) -> bool:
    is_finite = np.isfinite(info.k).all() and np.isfinite(info.d).all()
    return bool(is_finite and info.k[0] > 0 and info.k[4] > 0 and info.width and info.height)


@lru_cache(maxsize=16)
def _compute_ray_grid(
    intrinsics: tuple, size: tuple[float, float], columns: int, rows: int
) -> tuple[Array, Array]:
    matrix, distortion, fisheye = intrinsics
    centers = geometry.make_grid_centers(columns, rows)
    rays = CameraModel(np.reshape(matrix, (3, 3)), np.array(distortion), fisheye).rays(
        centers * size
    )
    return centers, rays.T.astype(np.float32, order="C")
