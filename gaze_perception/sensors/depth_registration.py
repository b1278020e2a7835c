"""Reprojects a depth camera's image into the color camera's view."""

import math
from collections.abc import Sequence

import numpy as np

from gaze_perception import geometry
from gaze_perception.errors import BadFrameError
from gaze_perception.sensors.camera import CameraModel
from gaze_perception.sensors.depth import MIN_DEPTH_METERS, convert_to_meters
from gaze_perception.types import Array

MAX_COLUMNS = 320  # of the sampled and of the registered image; the cost grows with their area
CELL_SIZE = 1.2  # of the z-buffer, in sample spacings, so that no cell falls between samples
MAX_RAY_SLOPE = 3.0  # 72 degrees from the optical axis; bounds the z-buffer of a fisheye


def register_depth(
    depth: Array,
    depth_camera: CameraModel,
    pose: Array,
    color_camera: CameraModel,
    color_size: Sequence[int],
) -> Array:
    """Return depth in meters that is aligned with the color image, with NaN in holes.

    Args:
        depth: The depth camera's image, as uint16 millimeters or float meters.
        depth_camera: Its intrinsics, in pixels of `depth`.
        pose: The 4 x 4 pose of its optical frame in the color camera's.
        color_camera: The color image's intrinsics.
        color_size: The color image's width and height.
    """
    stride = math.ceil(depth.shape[1] / MAX_COLUMNS)
    samples = convert_to_meters(depth[stride // 2 :: stride, stride // 2 :: stride])
    rows, columns = samples.shape
    _, rays = depth_camera.grid((stride * columns, stride * rows), columns, rows)
    spacing = stride / depth_camera.matrix.diagonal()[:2].min()
    return _render_points(rays * samples.ravel(), spacing, pose, color_camera, color_size)


def register_cloud(
    cloud: Array, pose: Array, color_camera: CameraModel, color_size: Sequence[int]
) -> Array:
    """Like `register_depth`, for the 3 x rows x columns points of an organized cloud.

    Raises:
        BadFrameError: It has no two neighboring valid points.
    """
    cloud = np.where(np.isfinite(cloud), cloud, np.float32("nan"))
    corners = [
        geometry.normalize_vectors(cloud[:, row::8, column::8].T)
        for row, column in ((0, 0), (0, 1), (1, 0))
    ]
    columns, rows = np.min([corner.shape[:2] for corner in corners], axis=0)
    origins, *neighbors = (corner[:columns, :rows] for corner in corners)
    angles = np.linalg.norm(np.array(neighbors) - origins, axis=-1).max(0)
    if not len(angles := angles[angles > 0]):
        raise BadFrameError("the point cloud holds no valid point")
    spacing = float(np.quantile(angles, 0.9))  # near the optical axis, where it equals the slope
    return _render_points(cloud.reshape(3, -1), spacing, pose, color_camera, color_size)


def _render_points(
    points: Array, spacing: float, pose: Array, color_camera: CameraModel, color_size: Sequence[int]
) -> Array:
    """Return the depth image of 3 x N `points`, whose rays are `spacing` apart in x / z."""
    pose = pose.astype(np.float32)
    points = pose[:3, :3] @ points + pose[:3, 3:]
    points = points.compress(points[2] > MIN_DEPTH_METERS, axis=1)

    width, height = color_size
    columns = min(width, MAX_COLUMNS)
    rows = round(columns * height / width)
    color_rays = color_camera.grid((width, height), columns, rows)[1][:2]
    # The z-buffer is an undistorted view, indexed by x / z and y / z.
    cell_size = np.float32(CELL_SIZE * spacing)
    origin = color_rays.min(1, keepdims=True).clip(min=-MAX_RAY_SLOPE) - cell_size
    limits = color_rays.max(1, keepdims=True).clip(max=MAX_RAY_SLOPE)
    cell_size = max(cell_size, (limits - origin).max() / (4 * MAX_COLUMNS))
    last_cell = ((limits - origin) / cell_size).astype(int) + 1

    def find_cells(slopes: Array) -> Array:
        x, y = ((slopes - origin) / cell_size).clip(0, last_cell.astype(np.float32)).astype(int)
        return y * (last_cell[0, 0] + 1) + x

    z_buffer = np.full(last_cell[::-1, 0] + 1, np.inf, np.float32)
    np.minimum.at(z_buffer.ravel(), find_cells(points[:2] / points[2]), points[2])
    z_buffer[[0, -1]] = z_buffer[:, [0, -1]] = np.inf  # the border collects all that is out of view
    z_buffer[np.isinf(z_buffer)] = np.nan
    return z_buffer.take(find_cells(color_rays)).reshape(rows, columns)
