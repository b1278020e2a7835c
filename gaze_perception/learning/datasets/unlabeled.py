"""In-memory unlabelled camera frames for domain adaptation and distillation."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path

import cv2
import numpy as np

from gaze_perception import geometry
from gaze_perception.config.settings import NO_MODEL, Settings
from gaze_perception.errors import GazeError
from gaze_perception.io.progress import show_progress
from gaze_perception.io.sources import FrameSource
from gaze_perception.learning.samples import PersonAnnotation, Sample
from gaze_perception.pipeline import Pipeline
from gaze_perception.sensors.rotation import ImageRotation
from gaze_perception.types import Array, Frame

JPEG_OPTIONS = (cv2.IMWRITE_JPEG_QUALITY, 98)  # preserves sensor noise, part of the target domain
MAX_DEPTH_SIZE = 320


@dataclass(frozen=True)
class InMemorySample(Sample):
    """A sample whose image is stored in memory as a JPEG."""

    jpeg: Array = field(default_factory=lambda: np.empty(0), repr=False)
    depth_image: Array | None = field(default=None, repr=False)

    @classmethod
    def encode(
        cls, source: FrameSource, number: int, rgb: Array, subjects: list[PersonAnnotation]
    ) -> "InMemorySample":
        """Create the sample of frame `number` of `source`."""
        jpeg = cv2.imencode(".jpg", rgb, JPEG_OPTIONS)[1]
        return cls(Path(source.name).expanduser(), subjects, number=number, jpeg=jpeg)

    def read_image(self) -> Array:
        return np.asarray(cv2.imdecode(self.jpeg, cv2.IMREAD_COLOR))

    def read_depth(self) -> Array | None:
        return self.depth_image


def sample_frames(
    source: FrameSource, max_frames: int, description: str
) -> Iterator[tuple[int, Frame]]:
    """Yield up to `max_frames` evenly spaced frames with their numbers, under a progress bar."""
    step = math.ceil((source.length or 1) / max_frames)
    frames = islice(source, 0, step * max_frames, step)
    total = source.length and math.ceil(source.length / step)
    for index, frame in enumerate(show_progress(frames, description, total)):
        yield index * step, frame


def sample_unlabeled_frames(
    source: FrameSource, settings: Settings, max_frames: int
) -> list[Sample]:
    """Sample up to `max_frames` evenly spaced frames, and return those with heads, upright.

    Raises:
        GazeError: No sampled frame contains a head.
    """
    pipeline = Pipeline(model="lite", detector=settings.detector, eye_model=NO_MODEL)
    samples = list[Sample]()
    to_upright = ImageRotation(settings.rotation // 90)
    for number, frame in sample_frames(source, max_frames, "Finding heads"):
        rgb = to_upright.image(frame.rgb)
        pipeline.reset()
        if people := pipeline.process(rgb).people:
            depth = frame.depth
            if depth is not None:
                stride = math.ceil(max(depth.shape) / MAX_DEPTH_SIZE)
                depth = to_upright.image(depth[::stride, ::stride].copy())
            scale = geometry.get_xyxy_scale(rgb)
            subjects = [PersonAnnotation(person.box / scale) for person in people]
            sample = InMemorySample.encode(source, number, rgb, subjects)
            samples.append(replace(sample, depth_image=depth))
    if not samples:
        raise GazeError(f"{source.name} shows no head to adapt to")
    return samples
