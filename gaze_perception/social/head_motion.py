"""Each person's velocity, with the camera's own motion taken out."""

from dataclasses import dataclass, field

import numpy as np

from gaze_perception import geometry
from gaze_perception.frame_context import FrameContext
from gaze_perception.perception.smoothing import compute_ema_alpha
from gaze_perception.sensors.camera import get_camera
from gaze_perception.social.head_geometry import HeadGeometry
from gaze_perception.social.scene import Scene
from gaze_perception.types import Array, Point3

TIME_CONSTANT_SECONDS = 0.17  # of each of two cascaded low-pass filters
MIN_OBSERVED_SECONDS = 0.4  # before that, a velocity is mostly the jitter of the box


@dataclass
class _MotionTrack:
    position: Array
    """In the fixed frame or, without one, in the optical frame."""
    has_been_measured: bool = False
    observed_seconds: float = 0.0
    stages: Array = field(default_factory=lambda: np.zeros((2, 4)))
    """Each filter's velocity, and the total weight of its samples."""


class VelocityEstimator:
    """Differentiates one camera's head positions.

    With tf, it works in a frame that does not move. Without, it removes the rotation that the
    tracker has estimated from the background and the IMU, but cannot remove a translation.
    """

    def __init__(self) -> None:
        self._tracks: dict[int, _MotionTrack] = {}
        self._fixed_frame = ""

    def update(
        self, context: FrameContext, heads: HeadGeometry, scene: Scene
    ) -> list[Point3 | None]:
        """Return the velocities in m/s along the optical frame's axes; None for a new track."""
        if scene.fixed_frame != self._fixed_frame:
            self._tracks, self._fixed_frame = {}, scene.fixed_frame
        for track_id in self._tracks.keys() - context.track_ids:
            del self._tracks[track_id]
        if (pose := scene.fixed_pose) is None:
            positions, compensated = heads.positions, _undo_rotation(context, heads)
        else:
            positions = compensated = geometry.transform_points(pose, heads.positions)

        tracks, intervals = [], []
        for index, head in enumerate(context.tracked_heads):
            is_measured = bool(heads.is_measured[index])
            track = self._tracks.get(head.id)
            # The first depth of a track corrects its distance, which is no motion.
            is_continuous = track is not None and (track.has_been_measured or not is_measured)
            track = self._tracks[head.id] = track or _MotionTrack(positions[index])
            track.has_been_measured |= is_measured
            tracks.append(track)
            intervals.append(head.elapsed_seconds if is_continuous else 0.0)
        steps = compensated - [track.position for track in tracks]
        stages = _filter_steps(np.array([track.stages for track in tracks]), steps, intervals)
        for index, track in enumerate(tracks):
            track.position, track.stages = positions[index], stages[index]
            track.observed_seconds += intervals[index]

        velocities = stages[:, 1, :3] / stages[:, 1, 3:].clip(min=1e-9)
        velocities = velocities if pose is None else velocities @ pose[:3, :3]
        return [
            tuple(velocity) if track.observed_seconds >= MIN_OBSERVED_SECONDS - 1e-6 else None
            for track, velocity in zip(tracks, velocities.tolist(), strict=True)
        ]


def _filter_steps(stages: Array, steps: Array, intervals: list[float]) -> Array:
    """Advance the N x 2 x 4 `stages` by N x 3 `steps` in meters. An interval of 0 is skipped."""
    rates = np.ones((len(steps), 4))
    rates[:, :3] = steps / np.maximum(intervals, 1e-9)[:, None]
    alphas = np.array([[compute_ema_alpha(time, TIME_CONSTANT_SECONDS)] for time in intervals])
    stages[:, 0] += alphas * (rates - stages[:, 0])
    stages[:, 1] += alphas * (stages[:, 0] - stages[:, 1])
    return stages


def _undo_rotation(context: FrameContext, heads: HeadGeometry) -> Array:
    """Return the positions as they would be if the camera had not turned since the last ones."""
    shifts = np.array([head.camera_shift for head in context.tracked_heads])
    extent = geometry.get_xyxy_scale(context.frame.rgb)
    centers = geometry.get_box_centers(context.boxes.clip(0, extent))
    rays = get_camera(context.frame).rays(centers - shifts)
    return geometry.normalize_vectors(rays) * heads.distances[:, None]
