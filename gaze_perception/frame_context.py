"""One frame in flight: what the pipeline's stages and the estimators know about it."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from time import perf_counter
from typing import Any, TypeVar

import numpy as np

from gaze_perception.config.settings import Settings
from gaze_perception.sensors.audio_spectra import AudioFrame
from gaze_perception.sensors.device_image import DeviceImage
from gaze_perception.sensors.imu import ImuBuffer
from gaze_perception.types import Array, Cues, Frame, Region, VoiceActivity

Features = TypeVar("Features")


@dataclass(frozen=True)
class TrackedHead:
    """One person's head in one frame."""

    id: int
    box: Array
    """(x0, y0, x1, y1) in pixels."""
    score: float | None
    """The detector's score; None for a box that the caller supplied."""
    elapsed_seconds: float
    """Time since the previous frame that showed this person."""
    camera_shift: Array
    """Image motion over `elapsed_seconds` that camera rotation caused, in pixels."""
    speaking: float | None = None
    cues: Cues | None = None


@dataclass(eq=False)
class FrameContext:
    """The state of one frame, which the stages fill in from top to bottom.

    Coordinates are pixels of `image`, which is upright however the camera is mounted.
    """

    frame: Frame
    image: DeviceImage
    settings: Settings
    """The settings in force when the frame arrived."""

    time: float = 0.0
    """The tracker's clock in seconds, which also advances when stamps repeat."""
    tracked_heads: list[TrackedHead] = field(default_factory=list)
    track_ids: Collection[int] = ()
    """The ids of all live tracks, including those that this frame does not show."""
    image_velocity: Array = field(default_factory=lambda: np.zeros(2))
    """Image motion that camera rotation causes, in pixels per second."""
    image_shift: Array = field(default_factory=lambda: np.zeros(2))
    """The same since the previous frame, in pixels."""
    imu: ImuBuffer | None = None
    """The IMU samples up to this frame."""
    audio_frames: Sequence[AudioFrame] = ()
    """The audio up to this frame, oldest first."""
    voice: VoiceActivity | None = None
    has_new_cues: bool = False
    detected_objects: Sequence[Region] = ()
    """The latest output of `object_model`, in pixels of the input image."""
    inverse_depth: Array | None = None
    """Set, like `skeletons`, only for a gaze model whose card lists it as an input."""
    skeletons: Array | None = None

    views: "dict[tuple[int, int, int, int], FrameContext]" = field(default_factory=dict, repr=False)
    """The contexts of windows of `image`, which keep their own features."""

    stage_seconds: dict[str, float] = field(default_factory=dict)
    """Wall-clock duration of each completed stage, by name."""
    _stage_start: float = field(default_factory=perf_counter, repr=False)
    _features: dict[tuple[int, object], Any] = field(default_factory=dict, repr=False)

    @property
    def boxes(self) -> Array:
        """The boxes of `tracked_heads`, N x 4."""
        return np.array([head.box for head in self.tracked_heads]).reshape(-1, 4)

    def compute_once(self, compute: "Callable[[FrameContext], Features]") -> Features:
        """Return `compute(self)`, which is evaluated at most once for this frame.

        Estimators use it to share a network's outputs between their roles and between
        overlapping temporal windows. `compute` identifies the result, so pass a function or a
        bound method rather than a new lambda.
        """
        # By id, so that a buffered frame does not keep a closed model's engines in memory.
        key = id(getattr(compute, "__self__", None)), getattr(compute, "__func__", compute)
        if key not in self._features:
            self._features[key] = compute(self)
        return self._features[key]

    def restart_timer(self) -> None:
        """Exclude the time since the last stage, which the frame spent waiting."""
        self._stage_start = perf_counter()

    def record_stage(self, name: str) -> None:
        """Record the time since the previous stage as `stage_seconds[name]`."""
        now = perf_counter()
        self.stage_seconds[name], self._stage_start = now - self._stage_start, now


TemporalWindow = Sequence[FrameContext | None]
"""One frame per entry of a model's `offsets`; None before a clip's start or after its end."""
