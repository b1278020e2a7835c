"""A tf tree without ROS: buffered transforms, and poses interpolated at an image's stamp.

A pose is a 4 x 4 matrix that maps points of a child frame to its parent frame.
"""

import math
import reprlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import cv2
import numpy as np

from gaze_perception import geometry
from gaze_perception.errors import BadFrameError, TransformError
from gaze_perception.types import Array

HISTORY_SIZE = 1000  # samples per frame: 1 s at 1 kHz
MAX_STAMP_OFFSET_SECONDS = 1.0  # between an image and the nearest sample
MAX_EXTRAPOLATION_SECONDS = 0.1  # and at most one sample interval; beyond that, the pose is held
FRAME_TIMEOUT_SECONDS = 30.0  # without a sample, after which a moving frame is forgotten
ROTATION_TOLERANCE = 1e-2  # of a quaternion's norm, and of a matrix's orthonormality
IDENTITY = np.broadcast_to(np.eye(4), (4, 4))  # read-only
# REP-105, by preference: odom is continuous, while map jumps with each localization update.
WORLD_FRAMES = ("odom", "map", "world", "earth")


@dataclass
class TransformSample:
    """One transform, as published."""

    parent: str
    stamp: float
    translation: Sequence[float]
    quaternion: Sequence[float]
    """(x, y, z, w)."""

    @property
    def is_valid(self) -> bool:
        is_unit = abs(math.hypot(*self.quaternion) - 1) < ROTATION_TOLERANCE
        return is_unit and math.isfinite(sum(self.translation))

    @cached_property
    def pose(self) -> Array:
        *axis, cosine = self.quaternion
        sine = math.hypot(*axis)
        rotation_vector = np.multiply(axis, 2 * math.atan2(sine, cosine) / (sine or 1))
        return geometry.make_pose(cv2.Rodrigues(rotation_vector)[0], self.translation)


StaticLinks = Mapping[str, tuple[str, Array]]
"""The parent and the pose of each child frame."""
Histories = Mapping[str, tuple[Sequence[TransformSample], int]]
"""Each child frame's samples in order of arrival, and how many of them belong to a snapshot."""


class TransformBuffer:
    """Collects /tf and /tf_static. `add_static_sample` may be called from a second thread."""

    def __init__(self) -> None:
        self._static_links: dict[str, tuple[str, Array]] = {}
        self._histories: dict[str, list[TransformSample]] = {}
        self._arrival_times: dict[str, float] = {}

    def add_static_sample(self, child: str, sample: TransformSample) -> None:
        self._static_links[child] = sample.parent, sample.pose

    def add_sample(self, child: str, sample: TransformSample, arrival_time: float) -> None:
        history = self._histories.setdefault(child, [])
        history.append(sample)
        self._arrival_times[child] = arrival_time
        if len(history) > 2 * HISTORY_SIZE:  # a new list, because snapshots share the old one
            self._histories[child] = history[-HISTORY_SIZE:]

    def take_snapshot(self, stamp: float | None, now: float) -> "TransformTree":
        """Return the tree at `stamp`, or the latest for None. `now` is an arrival time."""
        for child, arrival_time in list(self._arrival_times.items()):
            if now - arrival_time > FRAME_TIMEOUT_SECONDS:
                del self._histories[child], self._arrival_times[child]
        histories = {child: (history, len(history)) for child, history in self._histories.items()}
        return TransformTree(self._static_links.copy(), histories, stamp)


class TransformTree:
    """The frames at one stamp. It implements `types.Transforms`, and interpolates on demand."""

    def __init__(
        self, static_links: StaticLinks, histories: Histories, stamp: float | None = None
    ) -> None:
        self._static_links, self._histories, self._stamp = static_links, histories, stamp
        self._interpolated_poses: dict[str, Array] = {}

    @classmethod
    def from_camera_poses(cls, camera_frame: str, poses: Mapping[str, Any]) -> "TransformTree":
        """Build a tree from the pose of `camera_frame` in each of the frames named by `poses`.

        Raises:
            BadFrameError: A pose is not a rigid 4 x 4 transform.
        """
        poses = {name.lstrip("/"): _validate_pose(pose) for name, pose in poses.items()}
        root = find_world_frame(list(poses)) or next(iter(poses), camera_frame)
        camera_pose = poses.pop(root, IDENTITY)
        links = {
            name: (root, camera_pose @ geometry.invert_pose(pose)) for name, pose in poses.items()
        }
        if root != camera_frame:
            links[camera_frame] = root, camera_pose
        return cls(links, {})

    def list_ancestors(self, frame: str) -> list[str]:
        """Return `frame`, its parent and so on, up to the root."""
        frames = [frame.lstrip("/")]
        while (parent := self._get_parent(frames[-1])) and parent not in frames:
            frames.append(parent)
        return frames

    def look_up_pose(self, frame: str, reference: str) -> Array:
        """Return the pose of `frame` in `reference`.

        Raises:
            TransformError: They are not connected at this stamp. The message names both.
        """
        chains = self.list_ancestors(frame), self.list_ancestors(reference)
        try:
            if (common := next((name for name in chains[0] if name in chains[1]), None)) is None:
                raise TransformError(
                    f"their tf trees have the roots '{chains[0][-1]}' and '{chains[1][-1]}'"
                )
            pose, reference_pose = (
                self._compose_poses(chain[: chain.index(common)]) for chain in chains
            )
        except TransformError as error:
            raise TransformError(f"no transform from '{frame}' to '{reference}': {error}") from None
        return pose if common == chains[1][0] else geometry.invert_pose(reference_pose) @ pose

    def _get_parent(self, child: str) -> str:
        if child in self._histories:
            samples, count = self._histories[child]
            return samples[count - 1].parent
        return self._static_links[child][0] if child in self._static_links else ""

    def _compose_poses(self, children: Sequence[str]) -> Array:
        pose = IDENTITY
        for child in children:
            if child not in self._histories:
                pose = self._static_links[child][1] @ pose
                continue
            if child not in self._interpolated_poses:
                self._interpolated_poses[child] = self._interpolate_pose(child)
            pose = self._interpolated_poses[child] @ pose
        return pose

    def _interpolate_pose(self, child: str) -> Array:
        """Search from the newest sample, so that one from before a clock jump is a last resort."""
        (samples, count), stamp = self._histories[child], self._stamp
        latest = samples[count - 1]
        if stamp is None:
            return latest.pose
        for index in reversed(range(count)):
            sample = samples[index]
            if abs(stamp - sample.stamp) > MAX_STAMP_OFFSET_SECONDS:
                continue
            previous = samples[index - 1] if index else None
            if not (previous and _is_successor(sample, previous)):
                return sample.pose
            if previous.stamp <= stamp:
                interval = sample.stamp - previous.stamp
                offset = min(stamp - sample.stamp, interval, MAX_EXTRAPOLATION_SECONDS)
                return _blend_poses(previous.pose, sample.pose, 1 + offset / (interval or 1))
        raise TransformError(
            f"the latest transform of '{child}' is {stamp - latest.stamp:.1f} s older than the "
            f"image; the tolerance is {MAX_STAMP_OFFSET_SECONDS:g} s"
        )


def find_world_frame(frames: Sequence[str]) -> str | None:
    """Return the one of `frames` that is best suited as a frame that does not move, if any."""
    return next((frame for name in WORLD_FRAMES for frame in frames if frame.endswith(name)), None)


def _is_successor(sample: TransformSample, previous: TransformSample) -> bool:
    interval = sample.stamp - previous.stamp
    return sample.parent == previous.parent and 0 <= interval <= 2 * MAX_STAMP_OFFSET_SECONDS


def _blend_poses(start: Array, end: Array, fraction: float) -> Array:
    """Interpolate as tf2 does: linearly for the translation, and by slerp for the rotation."""
    rotation_vector = cv2.Rodrigues(start[:3, :3].T @ end[:3, :3])[0]
    rotation = start[:3, :3] @ cv2.Rodrigues(fraction * rotation_vector)[0]
    return geometry.make_pose(rotation, start[:3, 3] + fraction * (end[:3, 3] - start[:3, 3]))


def _validate_pose(values: Any) -> Array:
    try:
        pose = np.array(values, float)
    except (TypeError, ValueError):
        pose = np.zeros(0)
    if pose.shape == (4, 4) and np.isfinite(pose).all():
        error = abs(geometry.invert_pose(pose) @ pose - IDENTITY).max()
        if error < ROTATION_TOLERANCE and cv2.determinant(pose) > 0:
            return pose
    raise BadFrameError(
        f"camera_pose must be a 4 x 4 matrix of a rotation and a translation, with the last row "
        f"(0, 0, 0, 1); got {reprlib.repr(pose.tolist() if pose.size else values)}"
    )
