"""`gaze train`: trains a model, and writes its weights and its card."""

from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from gaze_perception.cli.options import AsJson, print_result, with_topics
from gaze_perception.config.settings import Settings, TopicSelection
from gaze_perception.errors import GazeError

if TYPE_CHECKING:
    from gaze_perception.learning.recipes import Recipe
    from gaze_perception.models.card import ModelCard
    from gaze_perception.models.registry import ModelSpec


def _make_option(help_text: str | None, **limits: Any) -> Any:
    return typer.Option(help=help_text, **limits)


ModelName = Annotated[str, typer.Argument(help="A built-in model's name, or a card's path.")]
DATA_HELP = "A dataset directory, as for gaze eval. Repeatable."
Data = Annotated[list[Path], _make_option(DATA_HELP)]
OptionalData = Annotated[list[Path] | None, _make_option(f"{DATA_HELP} Optional with --teacher.")]
Out = Annotated[Path, _make_option("Output directory for the card, weights, logs and checkpoint.")]
RecipeName = Annotated[str | None, _make_option("A built-in recipe's name, or a recipe's path.")]
Weights = Annotated[str, _make_option("A checkpoint to fine-tune, instead of the card's weights.")]
Split = Annotated[str | None, _make_option("The training split. Default: train, if it has splits.")]
Validate = Annotated[str | None, _make_option("The validation split, which is scored on the card.")]
Epochs = Annotated[int | None, _make_option("Overrides the recipe's epochs.", min=1)]
BatchSize = Annotated[int | None, _make_option("Overrides the recipe's; per device.", min=1)]
Seed = Annotated[int | None, _make_option("Overrides the recipe's seed.", min=0)]
Devices = Annotated[int, _make_option("GPUs per node, or CPU processes without a GPU.", min=1)]
Nodes = Annotated[int, _make_option("Number of machines; see docs/training.md.", min=1)]
Workers = Annotated[int | None, _make_option("Data loader processes per device.", min=0)]
DepthModel = Annotated[str, _make_option(Settings.model_fields["depth_model"].description)]
PoseModel = Annotated[str, _make_option(Settings.model_fields["pose_model"].description)]
CueModel = Annotated[str, _make_option("The model that scores a recipe's cues: a name or a card.")]
Teacher = Annotated[str | None, _make_option("A gaze model to distill: a name or a card's path.")]
Footage = Annotated[str | None, _make_option("A bag, a video or images for --teacher to label.")]
Frames = Annotated[int, _make_option("Maximum unlabelled frame count, evenly spaced.", min=1)]
Detector = Annotated[str, _make_option("The head detector for those frames.")]
Rotation = Annotated[int, _make_option("Camera rotation of those frames, as for gaze run.")]
DEFAULTS = Settings()
DEFAULT_FRAME_COUNT = 1000


@with_topics
def train(
    topics: TopicSelection,
    model: ModelName,
    out: Out,
    data: OptionalData = None,
    recipe: RecipeName = None,
    weights: Weights = "",
    split: Split = None,
    validate: Validate = None,
    teacher: Teacher = None,
    footage: Footage = None,
    frames: Frames = DEFAULT_FRAME_COUNT,
    detector: Detector = DEFAULTS.detector,
    rotation: Rotation = DEFAULTS.rotation,
    epochs: Epochs = None,
    batch_size: BatchSize = None,
    seed: Seed = None,
    devices: Devices = 1,
    nodes: Nodes = 1,
    workers: Workers = None,
    depth_model: DepthModel = DEFAULTS.depth_model,
    pose_model: PoseModel = DEFAULTS.pose_model,
    cue_model: CueModel = DEFAULTS.cue_model,
    as_json: AsJson = False,
) -> None:
    """Train a model with a recipe. Repeat the command to resume an interrupted run."""
    if bool(teacher) != bool(footage):
        raise GazeError("--teacher and --footage must be given together")
    model_spec, resolved_recipe = resolve_model_and_recipe(
        model, weights, recipe, "", epochs, batch_size, seed
    )
    from gaze_perception.io.sources import open_source
    from gaze_perception.learning import training
    from gaze_perception.learning.distillation import label_footage
    from gaze_perception.learning.trainer import DistributedConfig

    distributed = DistributedConfig(devices, nodes, workers)
    settings = DEFAULTS.with_overrides(
        depth_model=depth_model, pose_model=pose_model, cue_model=cue_model
    )
    config = training.TrainingConfig(
        model_spec, resolved_recipe, data or [], out, split, validate, distributed, settings
    )
    distillation = None
    if footage:
        training.resolve_task_type(config, distills=True)  # fails before the teacher is run
        teacher_settings = settings.with_overrides(
            model=teacher, detector=detector, rotation=rotation
        )
        distillation = label_footage(
            open_source(footage, topics, encoding=teacher_settings.encoding),
            teacher_settings,
            frames,
        )
    print_trained_card(training.train(config, distillation=distillation), config.card_file, as_json)


def resolve_model_and_recipe(
    model_name: str,
    weights: str,
    recipe_name: str | None,
    suffix: str,
    epochs: int | None,
    batch_size: int | None,
    seed: int | None,
) -> "tuple[ModelSpec, Recipe]":
    """Find the model, and read its recipe with the command line's overrides.

    The default recipe is the card's name, or else its architecture, followed by `suffix`.

    Raises:
        GazeError: The training libraries, the model or the recipe are missing.
    """
    if missing := [name for name in ("lightning", "sklearn", "tensorboard") if not find_spec(name)]:
        raise GazeError(
            f"training needs the libraries in requirements/train.txt; missing: {', '.join(missing)}"
        )
    from gaze_perception.learning.recipes import list_built_in_recipes, read_recipe
    from gaze_perception.models.registry import find_model

    model = find_model(model_name, weights)
    candidates = (model.card.name + suffix, model.card.architecture + suffix)
    default_name = next((name for name in candidates if name in list_built_in_recipes()), None)
    if not (recipe_name := recipe_name or default_name):
        raise GazeError(
            f"'{model.card.name}' cannot be {'adapted' if suffix else 'trained'}: "
            f"there is no built-in recipe '{candidates[-1]}'"
        )
    schedule = _drop_none_values(epochs=epochs, batch_size=batch_size)
    return model, read_recipe(recipe_name, _drop_none_values(schedule=schedule or None, seed=seed))


def print_trained_card(card: "ModelCard | None", card_file: Path, as_json: bool) -> None:
    """Print the path and the scores of `card`, which is None in all processes but rank 0."""
    if card:
        print_result({"card": str(card_file), **card.measured_scores}, as_json)


def _drop_none_values(**flags: Any) -> dict[str, Any]:
    return {name: value for name, value in flags.items() if value is not None}
