"""Labels unlabelled footage with a teacher model's predictions. The frames stay in memory."""

from dataclasses import dataclass, replace

import numpy as np

from gaze_perception.config.settings import NO_MODEL, Settings
from gaze_perception.errors import GazeError
from gaze_perception.file_utils import compute_sha256
from gaze_perception.frame_context import FrameContext, TrackedHead
from gaze_perception.io.sources import FrameSource
from gaze_perception.learning.datasets.unlabeled import InMemorySample, sample_frames
from gaze_perception.learning.hashing import compute_digest
from gaze_perception.learning.samples import PersonAnnotation, Sample
from gaze_perception.models.card import ModelCard
from gaze_perception.models.model_set import MODEL_SETTINGS, ModelSet
from gaze_perception.perception.rotation import rotate_to_upright
from gaze_perception.social.heatmaps import compute_attention_maps
from gaze_perception.types import GazeEstimate


@dataclass(frozen=True, slots=True)
class TeacherAnnotation(PersonAnnotation):
    """A person as a teacher predicted them. `points` is its target, which `crop` keeps."""

    prediction: GazeEstimate | None = None
    """For the whole upright image. Its heatmap sums to 1."""


@dataclass(frozen=True)
class Distillation:
    """Frames with a teacher's predictions, including the frames in which it found no head."""

    samples: list[Sample]
    teacher_cards: list[ModelCard]
    """Every model that contributed to the predictions."""
    digest: str
    """Of those models' weights and of the settings that affect the predictions."""


def label_footage(source: FrameSource, settings: Settings, max_frames: int) -> Distillation:
    """Run `settings.model` on up to `max_frames` evenly spaced frames, each as a still image.

    Raises:
        GazeError: The teacher cannot be loaded, or finds no head.
    """
    settings = settings.with_overrides(eye_model=NO_MODEL)  # the student cannot see the eyes
    models, samples = ModelSet(**settings.model_dump(include=MODEL_SETTINGS)), list[Sample]()
    for number, frame in sample_frames(source, max_frames, "Running the teacher"):
        rgb, _ = rotate_to_upright(frame.rgb, None, settings.rotation)
        context = FrameContext(frame, models.backend.upload_image(rgb), settings)
        sample = InMemorySample.encode(source, number, rgb, _predict_people(models, context))
        samples.append(replace(sample, has_all_heads=True))
    models.close()
    if not any(sample.subjects for sample in samples):
        raise GazeError(f"the teacher finds no head in {source.name}")
    teachers = list(dict.fromkeys(models.roles.values()))
    cards = [teacher.card for teacher in teachers]
    hashes = [compute_sha256(teacher.fetch(teacher.files[0])) for teacher in teachers]
    return Distillation(samples, cards, compute_digest(cards, hashes, settings.rotation))


def _predict_people(models: ModelSet, context: FrameContext) -> list[PersonAnnotation]:
    """Heads beyond the teacher's `max_people` get only a box."""
    extent, threshold = context.image.extent, context.settings.head_threshold
    boxes = models.detect_heads(context, threshold).boxes
    context.tracked_heads = [
        TrackedHead(index + 1, box, None, 0.0, np.zeros(2))
        for index, box in enumerate(boxes[: models.max_people])
    ]
    window = [None if offset else context for offset in models.offsets]
    gazes = models.estimate_gaze(context, window).gazes
    people = [PersonAnnotation(box / extent) for box in boxes]
    for index, gaze in enumerate(gazes):
        people[index] = TeacherAnnotation(
            people[index].box,
            points=np.array([gaze.target]) / extent[:2],
            prediction=replace(gaze, heatmap=compute_attention_maps([gaze])[0]),
        )
    return people
