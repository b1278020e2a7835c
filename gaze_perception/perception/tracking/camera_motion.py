"""Estimates the image motion that camera rotation causes between two frames."""

from collections.abc import Callable
from copy import copy

import cv2
import numpy as np

from gaze_perception import geometry
from gaze_perception.config.settings import Settings
from gaze_perception.perception.rotation import get_input_pixels
from gaze_perception.sensors.camera import get_camera
from gaze_perception.sensors.imu import ImuBuffer
from gaze_perception.sensors.resize import resize_image
from gaze_perception.sensors.rotation import ImageRotation
from gaze_perception.types import Array, Frame

THUMBNAIL_SIZE = 128
MAX_CORNERS = 40
MIN_INLIERS = 6
INLIER_DISTANCE = 1.5  # in thumbnail pixels
BODY_WIDTH = 3  # in head widths

Flow = Callable[[Array], Array]
"""Maps N x 2 pixels of the previous frame to their displacements in pixels."""


class ImuPredictor:
    """Predicts image motion from one camera's IMU. Samples may be absent at any time."""

    def __init__(self, settings: Settings) -> None:
        self._buffer, self._has_samples = ImuBuffer(settings.imu_rotation), False
        self._to_upright = ImageRotation(settings.rotation // 90)
        self._stamp = np.inf

    def predict_image_motion(self, frame: Frame) -> Flow | None:
        """Integrate `frame.imu` since the previous frame. It must be called once per frame.

        Returns:
            The optical flow in upright pixels, or None if the samples do not cover the interval.
        """
        previous_stamp, self._stamp = self._stamp, frame.stamp
        self._has_samples = self._has_samples or frame.imu is not None
        if not self._has_samples:
            return None
        self._buffer.add(frame.imu, frame.stamp, frame.imu_mounting)
        if (rotation := self._buffer.integrate_rotation(previous_stamp, frame.stamp)) is None:
            return None
        camera = get_camera(frame)

        def compute_flow(upright_pixels: Array) -> Array:
            pixels = get_input_pixels(upright_pixels, frame.rgb, self._to_upright)
            return self._to_upright.vectors(camera.rotate_pixels(pixels, rotation) - pixels)

        return compute_flow

    def copy_samples(self) -> ImuBuffer | None:
        """Return a snapshot that later frames do not change, or None before the first sample."""
        # A shallow copy suffices, because ImuBuffer replaces its array instead of writing to it.
        return copy(self._buffer) if self._has_samples else None


class CameraMotion:
    """Estimates global image motion from background corners and an optional IMU prediction."""

    def __init__(self) -> None:
        self._previous: tuple[Array, Array] | None = None

    def update(self, rgb: Array, heads: Array, imu_flow: Flow | None = None) -> Flow:
        """Return the flow since the previous frame, or zero flow if it cannot be estimated.

        A background consensus overrides the IMU, whose `imu_rotation` may be misconfigured.

        Args:
            rgb: The upright image.
            heads: N x 4 head boxes in pixels, which are excluded from the background.
            imu_flow: The IMU's prediction, if any.
        """
        scale = geometry.get_xyxy_scale(rgb) / THUMBNAIL_SIZE
        current_gray = cv2.cvtColor(resize_image(rgb, THUMBNAIL_SIZE), cv2.COLOR_RGB2GRAY)
        previous, self._previous = (
            self._previous,
            (current_gray, (heads / scale).clip(0, THUMBNAIL_SIZE)),
        )
        if previous is None:
            return np.zeros_like
        previous_gray, corners, scale = (
            previous[0],
            _detect_background_corners(*previous),
            scale[:2],
        )
        if len(corners) < MIN_INLIERS:
            return imu_flow or np.zeros_like
        if imu_flow:
            residual = _estimate_residual(
                previous_gray, current_gray, corners, imu_flow(corners * scale) / scale
            )
            if residual is not None:
                return _offset_flow(imu_flow, residual * scale)
        # Phase correlation handles large shifts but may lock onto a person; Lucas-Kanade on
        # background corners does neither, so it refines the result.
        coarse_shift, _ = cv2.phaseCorrelate(
            previous_gray.astype(np.float32), current_gray.astype(np.float32)
        )
        if (
            residual := _estimate_residual(
                previous_gray, current_gray, corners, np.array(coarse_shift)
            )
        ) is not None:
            return _offset_flow(np.zeros_like, (coarse_shift + residual) * scale)
        return imu_flow or np.zeros_like


def _offset_flow(flow: Flow, shift: Array) -> Flow:
    return lambda pixels: flow(pixels) + shift


def _detect_background_corners(gray: Array, heads: Array) -> Array:
    # People move independently of the camera, so mask each head and the body below it.
    background_mask = np.full_like(gray, 255)
    for (x, y), (width, height) in zip(
        geometry.get_box_centers(heads), geometry.get_box_sizes(heads), strict=True
    ):
        half_width = BODY_WIDTH * width / 2
        cv2.rectangle(
            background_mask,
            (int(x - half_width), int(y - height)),
            (int(x + half_width), THUMBNAIL_SIZE),
            0,
            -1,
        )
    corners = cv2.goodFeaturesToTrack(gray, MAX_CORNERS, 0.02, 5, mask=background_mask)
    return np.zeros((0, 2)) if corners is None else corners[:, 0]


def _estimate_residual(
    previous_gray: Array, current_gray: Array, corners: Array, expected: Array
) -> Array | None:
    """Return the corners' consensus displacement beyond `expected`, or None without consensus."""
    initial_points = (corners + expected).astype(np.float32)
    tracked_points, status, _ = cv2.calcOpticalFlowPyrLK(
        previous_gray,
        current_gray,
        corners,
        initial_points.copy(),
        winSize=(11, 11),
        flags=cv2.OPTFLOW_USE_INITIAL_FLOW,
    )
    residuals = (tracked_points - initial_points)[status[:, 0] == 1]
    if len(residuals) < MIN_INLIERS:
        return None
    is_inlier = np.linalg.norm(residuals[:, None] - residuals, axis=-1) < INLIER_DISTANCE
    inliers = residuals[is_inlier[is_inlier.sum(1).argmax()]]
    if len(inliers) < max(MIN_INLIERS, len(residuals) / 3):
        return None
    return np.median(inliers, axis=0)
