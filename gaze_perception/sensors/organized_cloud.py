"""Reads an organized sensor_msgs/PointCloud2, as a depth camera publishes it."""

import math
from typing import Any

import numpy as np

from gaze_perception.errors import BadFrameError
from gaze_perception.sensors.depth_registration import MAX_COLUMNS
from gaze_perception.types import Array

FLOAT_TYPES = {7: "f4", 8: "f8"}  # by the constants of sensor_msgs/PointField


def read_organized_cloud(message: Any) -> Array:
    """Return 3 x rows x columns float32 meters, subsampled to at most `MAX_COLUMNS`.

    Raises:
        BadFrameError: The cloud is unorganized, lacks x, y or z, or is truncated.
    """
    if min(message.height, message.width) < 2:
        raise BadFrameError(
            f"the point cloud is {message.width} x {message.height}; expected an organized one"
        )
    fields = {field.name: field for field in message.fields if field.datatype in FLOAT_TYPES}
    if missing := [name for name in "xyz" if name not in fields]:
        raise BadFrameError(f"the point cloud has no floating-point field '{missing[0]}'")
    shape, strides = (message.height, message.width), (message.row_step, message.point_step)
    order, stride = ">" if message.is_bigendian else "<", math.ceil(message.width / MAX_COLUMNS)
    try:
        planes = [
            np.ndarray(
                shape, order + FLOAT_TYPES[field.datatype], message.data, field.offset, strides
            )
            for field in (fields[name] for name in "xyz")
        ]
    except (TypeError, ValueError):
        raise BadFrameError(
            f"{len(message.data)} bytes do not hold a point cloud of {shape[1]} x {shape[0]}"
        ) from None
    return np.array([plane[::stride, ::stride] for plane in planes], np.float32)
