"""Reads, validates and merges the datasets of a training run."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from gaze_perception import geometry
from gaze_perception.config.settings import NO_MODEL
from gaze_perception.errors import GazeError
from gaze_perception.io.progress import show_progress
from gaze_perception.learning.datasets import Dataset, jsonl, read_dataset
from gaze_perception.learning.samples import Sample
from gaze_perception.models.card import Role
from gaze_perception.models.registry import DEFAULT_HELPER_MODEL
from gaze_perception.pipeline import Pipeline

MIN_HEAD_SCORE = 0.3  # low, because a detection is used only if it contains a labelled eye


def read_splits(
    directories: Sequence[Path], split: str | None, roles: Sequence[Role]
) -> list[Dataset]:
    """Read `split` of each dataset: by default `train`, or all rows if there are no splits.

    Raises:
        GazeError: A dataset is for none of `roles`, or a labelled image does not exist.
    """
    datasets = []
    for directory in directories:
        dataset = read_dataset(directory, split or ("train" if _has_splits(directory) else None))
        if dataset.role not in roles:
            raise GazeError(
                f"{directory} has labels for {dataset.role}, not for {' or '.join(roles)}"
            )
        for sample in dataset.samples:
            if not sample.path.exists():
                raise GazeError(f"{sample.path} is labelled, but does not exist")
        datasets.append(dataset)
    return datasets


def concatenate_datasets(datasets: Sequence[Dataset]) -> Dataset:
    """Concatenate, prefixing clip and session names so that equal names stay distinct."""

    def add_prefix(sample: Sample, index: int) -> Sample:
        if (wearer := sample.wearer) and wearer.session is not None:
            wearer = replace(wearer, session=f"{index}/{wearer.session}")
        clip = None if sample.clip is None else f"{index}/{sample.clip}"
        return replace(sample, clip=clip, wearer=wearer)

    samples = [
        add_prefix(sample, index)
        for index, dataset in enumerate(datasets)
        for sample in dataset.samples
    ]
    return replace(datasets[0], samples=samples)


def detect_missing_heads(samples: list[Sample]) -> list[Sample]:
    """Add boxes from the built-in detector to people who are labelled with only an eye point."""
    pipeline = Pipeline(
        model=DEFAULT_HELPER_MODEL, eye_model=NO_MODEL, head_threshold=MIN_HEAD_SCORE
    )

    def add_boxes(sample: Sample) -> Sample:
        if all(subject.box is not None or subject.eye is None for subject in sample.subjects):
            return sample
        pipeline.reset()
        rgb = sample.read_image()
        pixel_boxes = np.reshape([person.box for person in pipeline.process(rgb).people], (-1, 4))
        boxes = pixel_boxes / geometry.get_xyxy_scale(rgb)
        subjects = [subject.with_detected_box(boxes) for subject in sample.subjects]
        return replace(sample, subjects=subjects)

    return [add_boxes(sample) for sample in show_progress(samples, "Detecting heads")]


def check_splits_disjoint(training_samples: list[Sample], validation_set: Dataset) -> None:
    """Raise `GazeError` if an image is in both sets."""
    training_frames = {(sample.path, sample.number) for sample in training_samples}
    for sample in validation_set.samples:
        if (sample.path, sample.number) in training_frames:
            raise GazeError(f"{sample.path} is in both the training split and the --validate split")


def _has_splits(directory: Path) -> bool:
    labels = directory / jsonl.LABELS
    return not labels.is_file() or any(row.split for row in jsonl.read_rows(labels, jsonl.Row))
