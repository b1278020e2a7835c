"""Decodes a depth image or a point cloud, and aligns it with the color image."""

from typing import NamedTuple

import numpy as np

from gaze_perception.errors import BadFrameError, TransformError
from gaze_perception.messages.synchronizer import SerializedMessage
from gaze_perception.messages.to_ros import Message
from gaze_perception.messages.topic_names import is_rectified
from gaze_perception.sensors.camera import CameraModel
from gaze_perception.sensors.depth import check_depth, check_depth_values, decode_depth
from gaze_perception.sensors.depth_registration import register_cloud, register_depth
from gaze_perception.sensors.organized_cloud import read_organized_cloud
from gaze_perception.types import Array, Frame

POSE_TOLERANCE = 1e-3  # meters and radians; a smaller offset between two cameras is none
INTRINSICS_TOLERANCE = 0.005  # as a fraction of the image size


class DepthCalibration(NamedTuple):
    """What a recording states about its depth camera outside tf and the camera info."""

    pose: Array | None = None
    """The 4 x 4 pose of its optical frame in the color camera's."""
    unit_meters: float | None = None
    """The value of one integer step, if it is not a millimeter."""


def decode_aligned_depth(
    serialized: SerializedMessage, info: Message, frame: Frame, calibration: DepthCalibration
) -> Array:
    """Return depth as the color camera sees it.

    Args:
        serialized: An Image, a CompressedImage or a PointCloud2.
        info: The depth camera's CameraInfo, or None.
        frame: The color image with its intrinsics and transforms.
        calibration: Takes precedence over tf.

    Raises:
        BadFrameError: The depth is invalid, or its alignment is unknown.
    """
    message = serialized.deserialize()
    depth_frame, camera, size = message.header.frame_id, frame.camera, frame.rgb.shape[1::-1]
    pose = _look_up_pose(depth_frame, frame) if calibration.pose is None else calibration.pose
    if not (isinstance(camera, CameraModel) and camera.calibrated):
        raise BadFrameError("3D needs camera_info with a valid calibration")
    if hasattr(message, "point_step"):
        return register_cloud(read_organized_cloud(message), pose, camera, size)

    depth = decode_depth(message)
    if calibration.unit_meters and depth.dtype == np.uint16:
        depth = depth * np.float32(calibration.unit_meters)
    check_depth_values(depth)
    rows, columns = depth.shape
    own_info = info if info and info.header.frame_id in (depth_frame, "") else None
    depth_camera = CameraModel.for_image(columns, rows, own_info, is_rectified(serialized.topic))
    is_collocated = abs(pose - np.eye(4)).max() < POSE_TOLERANCE
    if not (depth_camera.calibrated or is_collocated):
        raise BadFrameError(
            f"it is in frame '{depth_frame}' and the image in '{frame.frame_id}'; "
            "registering it needs the depth camera's own camera_info"
        )
    if is_collocated and (
        not depth_camera.calibrated or _have_same_view(depth_camera, depth, camera, frame.rgb)
    ):
        check_depth(depth, frame.rgb)
        return depth
    return register_depth(depth, depth_camera, pose, camera, size)


def _look_up_pose(depth_frame: str, frame: Frame) -> Array:
    assert frame.transforms is not None
    try:
        return frame.transforms.look_up_pose(depth_frame, frame.frame_id)
    except TransformError as error:
        raise BadFrameError(
            f"{error}; publish that transform, or use depth that is aligned with the colour image"
        ) from None


def _have_same_view(first: CameraModel, depth: Array, second: CameraModel, rgb: Array) -> bool:
    first_matrix, second_matrix = (
        camera.matrix[:2] / [[image.shape[1]], [image.shape[0]]]
        for camera, image in ((first, depth), (second, rgb))
    )
    return bool(abs(first_matrix - second_matrix).max() < INTRINSICS_TOLERANCE)
