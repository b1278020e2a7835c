"""Builds a MarkerArray from shapes in the optical frame."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from gaze_perception import geometry
from gaze_perception.messages.style import Color
from gaze_perception.messages.to_ros import Message, MessageFactory, make_point_message
from gaze_perception.types import Array

# The constants of visualization_msgs/Marker.
ARROW, CUBE, SPHERE, LINE_STRIP, LINE_LIST, TEXT = 0, 1, 2, 4, 5, 9
DELETE_ALL = 3

LIFETIME_SECONDS = 2  # so that markers expire if the node dies
# Meters at a depth of 1 m. In the optical frame they scale with depth, for a constant size in the
# camera's view.
LINE_WIDTH = 0.005
TEXT_HEIGHT = 0.04
TARGET_FRAME_SCALE = 2.0  # replaces the depth, since a target frame is viewed from anywhere
MIN_SCALE = 0.3  # for points beside or behind the camera


class MarkerBuilder:
    """The first marker deletes all earlier ones.

    Args:
        create_message: The message factory.
        header: The header of all markers.
        camera_pose: The optical frame's 4 x 4 pose in the header's frame, whose z is then up.
    """

    def __init__(
        self, create_message: MessageFactory, header: Message, camera_pose: Array | None = None
    ) -> None:
        self._create_message, self._header = create_message, header
        self._is_optical = camera_pose is None
        self._camera_pose = np.eye(4) if camera_pose is None else camera_pose
        self.up = np.array([0.0, -1, 0]) if camera_pose is None else camera_pose[2, :3]
        """The unit vector that points up, in the optical frame."""
        self._markers = [
            create_message("visualization_msgs/Marker", header=header, action=DELETE_ALL)
        ]

    def make_array(self) -> Message:
        return self._create_message("visualization_msgs/MarkerArray", markers=self._markers)

    def add_line(
        self, namespace: str, marker_type: int, vertices: Any, color: Color, weight: float = 1
    ) -> None:
        width = weight * LINE_WIDTH * self._get_scale(vertices[0])
        scale = (width, 4 * width, 6 * width) if marker_type == ARROW else (width, 0.0, 0.0)
        points = [self._make_point(vertex) for vertex in vertices]
        self._add_marker(namespace, marker_type, color, scale, {}, points=points)

    def add_text(
        self, namespace: str, anchor: Array, text: str, color: Color, line_offset: float = 0.7
    ) -> None:
        height = TEXT_HEIGHT * self._get_scale(anchor)
        text = text.replace(" ", "_")  # Humble's RViz draws a space far wider than small letters
        pose = {"position": self._make_point(anchor + line_offset * height * self.up)}
        self._add_marker(namespace, TEXT, color, (0.0, 0.0, height), pose, text=text)

    def add_dot(
        self, namespace: str, position: Array, color: Color, diameter: float, opacity: float = 1.0
    ) -> None:
        """Add a sphere whose `diameter` scales as a line's width does."""
        scale = [diameter * self._get_scale(position)] * 3
        pose = {"position": self._make_point(position)}
        self._add_marker(namespace, SPHERE, color, scale, pose, opacity)

    def add_shape(
        self,
        namespace: str,
        marker_type: int,
        pose: Array,
        size: Sequence[float],
        color: Color,
        opacity: float,
    ) -> None:
        """Add a sphere or a cube with a 4 x 4 `pose` and a `size` in meters."""
        fields = {"position": self._make_point(pose[:3, 3])}
        if marker_type != SPHERE:
            x, y, z, w = Rotation.from_matrix((self._camera_pose @ pose)[:3, :3]).as_quat().tolist()
            quaternion = self._create_message("geometry_msgs/Quaternion", x=x, y=y, z=z, w=w)
            fields["orientation"] = quaternion
        self._add_marker(namespace, marker_type, color, size, fields, opacity)

    def _get_scale(self, point: Array) -> float:
        return max(float(point[2]), MIN_SCALE) if self._is_optical else TARGET_FRAME_SCALE

    def _make_point(self, point: Array) -> Message:
        position = geometry.transform_points(self._camera_pose, point).tolist()
        return make_point_message(self._create_message, position)

    def _add_marker(
        self,
        namespace: str,
        marker_type: int,
        color: Color,
        scale: Sequence[float],
        pose: dict[str, Message],
        opacity: float = 1.0,
        **fields: Any,
    ) -> None:
        create_message = self._create_message
        red, green, blue = (channel / 255 for channel in color)
        marker = create_message(
            "visualization_msgs/Marker",
            header=self._header,
            ns=namespace,
            id=len(self._markers) - 1,
            type=marker_type,
            pose=create_message("geometry_msgs/Pose", **pose),
            scale=create_message("geometry_msgs/Vector3", x=scale[0], y=scale[1], z=scale[2]),
            color=create_message("std_msgs/ColorRGBA", r=red, g=green, b=blue, a=opacity),
            lifetime=create_message("builtin_interfaces/Duration", sec=LIFETIME_SECONDS),
            **fields,
        )
        self._markers.append(marker)
