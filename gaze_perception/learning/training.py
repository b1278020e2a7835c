"""One training run: from a card, a recipe and datasets to trained weights and their card."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import torch
from torch import Tensor, nn

from gaze_perception.config.schema import format_unknown_name_error
from gaze_perception.config.settings import NO_MODEL, Settings
from gaze_perception.errors import GazeError
from gaze_perception.file_utils import compute_sha256
from gaze_perception.learning.datasets import Dataset
from gaze_perception.learning.distillation import Distillation
from gaze_perception.learning.hashing import compute_digest
from gaze_perception.learning.losses import WeightedSum
from gaze_perception.learning.recipes import Augmentation, Recipe
from gaze_perception.learning.samples import Sample
from gaze_perception.learning.scoring import score
from gaze_perception.learning.tasks import TRAINING_TASKS
from gaze_perception.learning.tasks.base import TaskConfig, TrainingTask
from gaze_perception.learning.trained_card import (
    apply_recipe_to_card,
    record_provenance,
    write_model,
)
from gaze_perception.learning.trainer import Batch, DistributedConfig, Trainer
from gaze_perception.learning.training_data import (
    check_splits_disjoint,
    concatenate_datasets,
    detect_missing_heads,
    read_splits,
)
from gaze_perception.models.auxiliary_models import find_input_models
from gaze_perception.models.card import ModelCard
from gaze_perception.models.network_loader import load_weights
from gaze_perception.models.registry import ModelSpec
from gaze_perception.pipeline import Pipeline

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class TrainingConfig:
    """The arguments of `gaze train`."""

    model: ModelSpec
    recipe: Recipe
    data_directories: Sequence[Path]
    output_directory: Path
    split: str | None = None
    validation_split: str | None = None
    """Its loss is logged each epoch, and its metrics are written to the card."""
    distributed: DistributedConfig = field(default_factory=DistributedConfig)
    settings: Settings = field(default_factory=Settings)
    """Selects the models that estimate the depth, pose and cues that the data lacks."""

    @property
    def card_file(self) -> Path:
        return self.output_directory / f"{Path(self.model.card.name).name}.yaml"

    @property
    def fine_tunes(self) -> bool:
        return self.recipe.fine_tune or bool(self.model.weights_override)


class Objective(nn.Module):
    """A task and the weighted sum of the losses that its recipe selects."""

    def __init__(self, task: TrainingTask) -> None:
        super().__init__()
        self.task = task
        self.total = WeightedSum(task.recipe.losses, learnable=task.recipe.learnt_weights)

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        losses = self.task(batch)
        selected = {name: losses[name] for name in self.total.weights if name in losses}
        return selected | {"loss": self.total(losses)}


def resolve_task_type(
    config: TrainingConfig, *, adapts: bool = False, distills: bool = False
) -> type[TrainingTask]:
    """Return the recipe's task class, after all checks that need no data.

    Raises:
        GazeError: The recipe does not fit the model, the task or the command.
    """
    recipe, card = config.recipe, config.model.card
    if not (task_type := TRAINING_TASKS.get(recipe.trains)):
        message = format_unknown_name_error("task", recipe.trains, TRAINING_TASKS)
        raise GazeError(f"trains: {message}")
    if card.architecture != task_type.ARCHITECTURE:
        raise GazeError(
            f"the recipe trains {task_type.ARCHITECTURE}, but the architecture of "
            f"'{card.name}' is {card.architecture}"
        )
    if adapts != task_type.ADAPTS:
        raise GazeError(f"this recipe is for gaze {'adapt' if task_type.ADAPTS else 'train'}")
    if distills and not task_type.DISTILLS:
        raise GazeError(f"--teacher is not supported for the task '{recipe.trains}'")
    if not config.data_directories and (config.validation_split or not distills):
        alternative = ", or --teacher and --footage" if task_type.DISTILLS and not distills else ""
        raise GazeError(f"{'--validate' if distills else 'training'} needs --data{alternative}")
    for kind, names, supported_names in (
        ("loss", recipe.losses, task_type.LOSSES),
        ("size", recipe.sizes, task_type.SIZES),
    ):
        if unknown_names := [name for name in names if name not in supported_names]:
            message = format_unknown_name_error(kind, unknown_names[0], supported_names or ["none"])
            raise GazeError(f"the recipe has an {message}")
    if config.fine_tunes and config.model.lacks_weights:
        raise GazeError(
            f"'{card.name}' has no weights to start from; give a trained card or --weights"
        )
    return task_type


def train(
    config: TrainingConfig,
    unlabeled_samples: Sequence[Sample] = (),
    distillation: Distillation | None = None,
) -> ModelCard | None:
    """Train, and write the weights and the card. An interrupted run with equal arguments resumes.

    Args:
        config: The model, recipe, data and output directory.
        unlabeled_samples: Target domain frames, for an adaptation recipe.
        distillation: A teacher's predictions, which are trained on like labels.

    Returns:
        The trained card, or None in a distributed process whose rank is not 0.

    Raises:
        GazeError: The configuration or the data is unusable, or the output would be overwritten.
    """
    task_type = resolve_task_type(
        config, adapts=bool(unlabeled_samples), distills=bool(distillation)
    )
    recipe, roles = config.recipe, (task_type.ROLE, *task_type.EXTRA_ROLES)
    model = replace(config.model, card=apply_recipe_to_card(config.model, recipe))
    datasets = read_splits(config.data_directories, config.split, roles)
    samples, validation_set = concatenate_datasets(datasets).samples if datasets else [], None
    inherits_weights = config.fine_tunes or task_type.ALWAYS_INHERITS_WEIGHTS
    if split := config.validation_split:
        validation_sets = read_splits(config.data_directories, split, roles)
        validation_set = concatenate_datasets(validation_sets)
        check_splits_disjoint(samples, validation_set)
        if inherits_weights and any(
            dataset.overlaps_training_data(model.card) for dataset in validation_sets
        ):
            raise GazeError(
                f"--validate: '{model.card.name}' was trained on '{split}' of these labels"
            )
    footage = distillation.samples if distillation else unlabeled_samples
    run_directory = _get_run_directory(config, model.card, datasets, footage, distillation)

    if recipe.find_heads:
        samples = detect_missing_heads(samples)
    if distillation:
        samples = samples + distillation.samples
    torch.manual_seed(recipe.seed)
    task = task_type(
        TaskConfig(
            model=model,
            original_card=config.model.card,
            recipe=recipe,
            initial_weights=load_weights(model) if config.fine_tunes else {},
            samples=samples,
            output_directory=config.output_directory,
            unlabeled_samples=unlabeled_samples,
            settings=config.settings,
        )
    )
    examples, validation_examples = task.make_dataset(samples, recipe.augmentation), None
    if validation_set:
        validation_examples = task.make_dataset(validation_set.samples, Augmentation())
    if not examples or (validation_set and not validation_examples):
        raise GazeError("no example has both a head box and a gaze label")
    logger.info("Training on %d examples. For TensorBoard: %s", len(examples), run_directory)
    trainer = Trainer(recipe.schedule, run_directory, recipe.seed, config.distributed)
    if not trainer.fit(Objective(task), examples, Objective.__call__, validation_examples):
        return None

    card = model.card.model_copy(update={"inputs": task.inputs})
    sources = task.label_sources + (distillation.teacher_cards if distillation else [])
    card = record_provenance(
        card, recipe, datasets, footage, sources, inherits_weights=inherits_weights
    )
    card = write_model(card, task.export_state_dict(), config.card_file)
    if validation_set and validation_examples:
        metrics = task.compute_metrics(validation_examples) or _evaluate(config, validation_sets)
        update = {
            "scores_method": f"On the split '{split}', which this run did not train on.",
            "measured_scores": {name: round(value, 4) for name, value in metrics.items()},
        }
        card = card.model_copy(update=update)
        card.save(config.card_file)
    return card


def _get_run_directory(
    config: TrainingConfig,
    card: ModelCard,
    datasets: list[Dataset],
    unlabeled_samples: Sequence[Sample],
    distillation: Distillation | None,
) -> Path:
    """Name it by a digest of all that affects the result, so that only the same run resumes."""
    model = config.model
    digest = compute_digest(
        model.card,
        config.recipe,
        config.fine_tunes and compute_sha256(model.fetch(model.files[0])),
        [(dataset.origin.labels_sha256, dataset.origin.split) for dataset in datasets],
        [(sample.path.name, sample.number) for sample in unlabeled_samples],
        config.distributed.world_size,
        [estimator.card for estimator in find_input_models(card, config.settings).values()],
        config.settings.cue_model,
        *([distillation.digest] if distillation else []),
    )
    run_directory = config.output_directory / f"run-{digest[:8]}"
    for path in config.card_file, config.card_file.with_suffix(".safetensors"):
        if path.exists() and not run_directory.exists():
            raise GazeError(f"{path} is another run's output; choose another --out")
    return run_directory


def _evaluate(config: TrainingConfig, datasets: list[Dataset]) -> dict[str, float]:
    """Compute the metrics of `gaze eval` for the written model, on gaze labels if there are any."""
    dataset = concatenate_datasets([part for part in datasets if part.role != "heads"] or datasets)
    is_ego = dataset.role == "ego"
    model = {"ego": True, "ego_model": config.card_file} if is_ego else {"model": config.card_file}
    settings = config.settings.with_overrides(**model, smoothing=False, eye_model=NO_MODEL)
    return score(Pipeline(**settings.model_dump()), dataset).figures
