"""Assigns persistent ids to heads. Time is measured by stamps, never by frame counts."""

from itertools import count

import numpy as np
from scipy.optimize import linear_sum_assignment

from gaze_perception import geometry
from gaze_perception.config.settings import Settings
from gaze_perception.perception.smoothing import compute_ema_alpha
from gaze_perception.perception.tracking.appearance import compute_color_histograms
from gaze_perception.perception.tracking.camera_motion import CameraMotion, Flow
from gaze_perception.perception.tracking.track import Track
from gaze_perception.types import Array

LOW_CONFIDENCE_RATIO = 0.7  # a score above this fraction of head_threshold continues a track
STALLED_CLOCK_STEP_SECONDS = 0.1  # the interval assumed when a stamp repeats
DRIFT_TIME_CONSTANT = 0.1  # seconds
MOTION_HORIZON_SECONDS = 2.0  # or track_timeout if longer: the limit of motion extrapolation

# A detection can match a track only if the sum of these costs is below 1.
GATING_RADIUS = 1.5  # distance from the predicted center that costs 1, in head sizes
GATING_RADIUS_GROWTH = 4.0  # additional head sizes per second since the last update
STOPPING_COST = 0.15
FALSE_PAN_COST = 0.3  # a large passing object can be mistaken for camera rotation
RESIZING_COST = 0.6  # for a size change by a factor of e
COLOR_COST = 0.8  # for disjoint color histograms
ABSENCE_COST = 0.1  # per second since the last update, up to 1 s: prefers recent tracks
LOW_CONFIDENCE_COST = 0.4  # for a score below head_threshold


class Tracker:
    """Matches detections to tracks by position, size and color, with the Hungarian algorithm."""

    def __init__(self) -> None:
        self._ids = count(1)
        self._tracks: list[Track] = []
        self._camera_motion = CameraMotion()
        self._stamp = -np.inf
        self.clock = 0.0
        """Seconds since the tracks were last reset."""
        self.image_velocity = np.zeros(2)
        """The velocity of the image center due to camera rotation, in pixels per second."""
        self.image_shift = np.zeros(2)
        """Its displacement since the previous frame, in pixels."""

    def update(
        self,
        rgb: Array,
        stamp: float,
        boxes: Array,
        scores: Array | None,
        settings: Settings,
        imu_flow: Flow | None = None,
        *,
        wraps: bool = False,
    ) -> list[Track]:
        """Match one frame's detections to the tracks.

        Args:
            rgb: The upright image.
            stamp: In seconds. A decreasing stamp drops all tracks.
            boxes: N x 4 head boxes in pixels.
            scores: N detection scores, or None for caller-supplied boxes, which always get a track
                and are never smoothed.
            settings: Supplies `head_threshold`, `track_timeout` and `smoothing`.
            imu_flow: The image motion since the previous frame that an IMU predicts.
            wraps: Whether the image's left and right edge meet, so that heads cross between them.

        Returns:
            The tracks visible in this frame, in the order of `boxes`. An unmatched box below
            `head_threshold` has none.
        """
        self._advance_tracks(rgb, stamp, boxes, settings.track_timeout, imu_flow)
        appearances = compute_color_histograms(rgb, boxes)
        is_confident = (
            np.full(len(boxes), True) if scores is None else scores >= settings.head_threshold
        )
        horizon_seconds = max(settings.track_timeout, MOTION_HORIZON_SECONDS)
        period = rgb.shape[1] if wraps else 0
        matches = self._match_detections(boxes, appearances, is_confident, horizon_seconds, period)

        visible_tracks, extent = [], geometry.get_xyxy_scale(rgb)
        for index, (box, appearance) in enumerate(zip(boxes, appearances, strict=True)):
            score = None if scores is None else float(scores[index])
            if track := matches.get(index):
                smooth = settings.smoothing and scores is not None
                if wraps:
                    track.cross_seam(box, period)
                track.update(box, score, appearance, smooth=smooth)
                if smooth and not wraps:
                    track.box = track.box.clip(0, extent)
                visible_tracks.append(track)
            elif is_confident[index]:
                self._tracks.append(Track(next(self._ids), box, score, appearance))
                visible_tracks.append(self._tracks[-1])
        return visible_tracks

    @property
    def track_ids(self) -> set[int]:
        """The ids of all live tracks, including those that the last frame did not show."""
        return {track.id for track in self._tracks}

    def is_stalled(self, stamp: float) -> bool:
        """Return whether `stamp` repeats the previous frame's."""
        return stamp == self._stamp

    def drop_tracks(self) -> None:
        """Treat the next frame as the first of a stream. Ids are not reused."""
        self._stamp = -np.inf

    def _advance_tracks(
        self, rgb: Array, stamp: float, boxes: Array, timeout: float, imu_flow: Flow | None
    ) -> None:
        elapsed = STALLED_CLOCK_STEP_SECONDS if self.is_stalled(stamp) else stamp - self._stamp
        self.clock += elapsed
        if not 0 < elapsed < np.inf:
            elapsed = np.inf
            self._tracks, self._camera_motion, self.clock = [], CameraMotion(), 0.0
        self._stamp = stamp
        flow = self._camera_motion.update(rgb, boxes, imu_flow)
        image_center = geometry.get_xyxy_scale(rgb)[:2] / 2
        self.image_shift, *shifts = flow(
            np.array([image_center, *(track.compensated_center for track in self._tracks)])
        )
        self.image_velocity = self.image_velocity + compute_ema_alpha(
            elapsed, DRIFT_TIME_CONSTANT
        ) * (self.image_shift / elapsed - self.image_velocity)
        for track, shift in zip(self._tracks, shifts, strict=True):
            track.advance(elapsed, shift)
        self._tracks = [track for track in self._tracks if track.absent_seconds <= timeout]

    def _match_detections(
        self,
        boxes: Array,
        appearances: Array,
        is_confident: Array,
        horizon_seconds: float,
        period: float,
    ) -> dict[int, Track]:
        if not self._tracks:
            return {}
        costs = _compute_match_costs(self._tracks, boxes, appearances, horizon_seconds, period)
        costs[~is_confident] += LOW_CONFIDENCE_COST
        heads, tracks = linear_sum_assignment(np.minimum(costs, 1))
        pairs = zip(heads.tolist(), tracks.tolist(), strict=True)
        return {head: self._tracks[track] for head, track in pairs if costs[head, track] < 1}


def _compute_match_costs(
    tracks: list[Track], boxes: Array, appearances: Array, horizon_seconds: float, period: float
) -> Array:
    """Return detections x tracks costs."""
    track_sizes, sizes = (
        np.sqrt(geometry.compute_box_areas(rows)).clip(min=1)
        for rows in (np.array([track.box for track in tracks]), boxes)
    )
    ages = np.array([track.seconds_since_update for track in tracks])
    motion_seconds = np.minimum(ages, horizon_seconds)
    gating_radii = track_sizes * (GATING_RADIUS + GATING_RADIUS_GROWTH * motion_seconds)

    # Three hypotheses: at constant velocity, stopped, and stopped without camera motion.
    stopped = np.array([track.compensated_center for track in tracks])
    moved = stopped + motion_seconds[:, None] * [track.velocity for track in tracks]
    predictions = np.array([moved, stopped, [track.measured_center for track in tracks]])
    offsets = geometry.get_box_centers(boxes)[:, None] - predictions[:, None]
    offsets = geometry.wrap_offsets(offsets, period)
    distances = np.hypot(offsets[..., 0], offsets[..., 1]) / gating_radii
    penalties = np.array([0, STOPPING_COST, FALSE_PAN_COST])[:, None, None]
    return (
        (distances + penalties).min(0)
        + RESIZING_COST * np.abs(np.log(sizes[:, None] / track_sizes))
        + COLOR_COST * (1 - appearances @ np.array([track.appearance for track in tracks]).T)
        + ABSENCE_COST * np.minimum(ages, 1)
    )
