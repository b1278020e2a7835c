"""The parts of REP-155 that need no ROS: face ids, frame axes and engagement levels."""

import zlib
from collections import deque

import numpy as np
from scipy.spatial.transform import Rotation

from gaze_perception import geometry
from gaze_perception.social.engagement import ENGAGEMENT_THRESHOLD
from gaze_perception.types import Array, HeadPose

FACE_ID_COUNT = 256  # bounded, because TF listeners never release a frame name
FACE_TIMEOUT_SECONDS = 2.0
UP = np.array([0.0, -1.0, 0.0])  # in an optical frame
FACE_TO_GAZE = Rotation.from_quat([-0.5, 0.5, -0.5, 0.5])  # from x forward to an optical frame


class FaceIds:
    """Assigns each track a face id from a bounded pool, least recently used first."""

    def __init__(self, namespace: str) -> None:
        prefix = f"g{zlib.crc32(namespace.encode()) % 16**3:03x}"  # two cameras share /humans
        self._free_ids = deque(f"{prefix}{index:02x}" for index in range(FACE_ID_COUNT))
        self._last_seen_times: dict[int, float] = {}
        self.by_track_id: dict[int, str] = {}

    def update(self, track_ids: list[int], now: float) -> None:
        """Assign ids to new tracks and release expired ones. `now` is in seconds."""
        self._last_seen_times |= dict.fromkeys(track_ids, now)
        for track_id in [
            track_id
            for track_id, seen_time in self._last_seen_times.items()
            if now - seen_time > FACE_TIMEOUT_SECONDS
        ]:
            del self._last_seen_times[track_id]
            if track_id in self.by_track_id:
                self._free_ids.append(self.by_track_id.pop(track_id))
        for track_id in track_ids:
            if track_id not in self.by_track_id and self._free_ids:
                self.by_track_id[track_id] = self._free_ids.popleft()


def compute_face_and_gaze_quaternions(
    direction: Array, head_pose: HeadPose | None
) -> tuple[list[float], list[float]]:
    """Return the (x, y, z, w) of a face in the optical frame, and of its gaze in the face's frame.

    Args:
        direction: The gaze as a unit vector in the optical frame.
        head_pose: Without one, the face is level and points along `direction`.
    """
    if head_pose is None:
        return _make_level_rotation(direction).as_quat().tolist(), FACE_TO_GAZE.as_quat().tolist()
    angles = Rotation.from_euler("ZYX", [head_pose.yaw, head_pose.pitch, head_pose.roll])
    face = Rotation.from_matrix(geometry.FRONTAL_HEAD_AXES) * angles
    eye_angles = geometry.compute_yaw_and_pitch(face.inv().apply(direction))
    gaze = Rotation.from_euler("ZY", eye_angles) * FACE_TO_GAZE
    return face.as_quat().tolist(), gaze.as_quat().tolist()


def get_engagement_level(
    state: str, attention: float, *, has_velocity: bool, was_engaged: bool
) -> str:
    """Return the name of the hri_msgs/EngagementLevel constant for an `Engagement`."""
    if state == "engaged":
        return "ENGAGED"
    if not has_velocity:
        return "UNKNOWN"
    if state in ("approaching", "present") and attention >= ENGAGEMENT_THRESHOLD:
        return "ENGAGING"
    return "DISENGAGING" if was_engaged and state != "present" else "DISENGAGED"


def _make_level_rotation(forward: Array) -> Rotation:
    """Return the frame with x along `forward` and z nearest to the image's up."""
    up = UP if abs(forward @ UP) < 0.999 else np.array([0.0, 0.0, 1.0])
    left = geometry.normalize_vectors(np.cross(up, forward))
    axes = np.column_stack([forward, left, np.cross(forward, left)])
    return Rotation.from_matrix(axes)
