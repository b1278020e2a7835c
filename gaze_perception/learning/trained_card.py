"""Derives and writes the model card of a training run."""

from collections.abc import Sequence
from pathlib import Path

from pydantic import ValidationError
from safetensors.torch import save_file

from gaze_perception.errors import GazeError, format_validation_error
from gaze_perception.file_utils import atomic_write_path, compute_sha256
from gaze_perception.learning.backbones import find_backbone
from gaze_perception.learning.datasets import Dataset
from gaze_perception.learning.recipes import Recipe
from gaze_perception.learning.samples import Sample
from gaze_perception.learning.state_dicts import StateDict
from gaze_perception.models.card import Artifact, CropCard, ModelCard, TrainingSet
from gaze_perception.models.registry import ModelSpec

DATA_TERMS = "The terms of the data that it was trained on apply to its weights."
# These describe the original weights, so a trained card clears them.
STALE_FIELDS = ("weights_page", "published_in", "published_scores", "retrain", "scores_method")


def apply_recipe_to_card(model: ModelSpec, recipe: Recipe) -> ModelCard:
    """Return the model's card with the recipe's `inputs` and scene backbone.

    Raises:
        GazeError: The result is not a valid card.
    """
    card = model.card
    fields = card.model_dump() | {"inputs": card.inputs.model_dump() | recipe.inputs}
    if card.encoder and "scene" in recipe.backbones:
        fields["encoder"] = find_backbone(recipe.backbones["scene"]).model_dump()
    elif card.encoder and not card.encoder.url:  # the new card is in another directory
        fields["encoder"]["file"] = str(model.get_path(card.encoder).absolute())
    try:
        return type(card).model_validate(fields)
    except ValidationError as error:
        raise GazeError(
            f"the recipe does not fit '{card.name}': {format_validation_error(error)}"
        ) from None


def record_provenance(
    card: ModelCard,
    recipe: Recipe,
    datasets: Sequence[Dataset],
    unlabeled_samples: Sequence[Sample],
    label_sources: Sequence[ModelCard] = (),
    *,
    inherits_weights: bool,
) -> ModelCard:
    """Return `card` with the run's description, training data and terms, and without scores.

    With `inherits_weights`, the training data and terms of the initial weights are kept too.
    `label_sources` are the models whose predictions were trained on.
    """
    origins = [dataset.origin for dataset in datasets]
    if unlabeled_samples:
        name = unlabeled_samples[0].path.name
        origins.append(TrainingSet(name=f"{name}, unlabelled", folder=name, credit="", terms=""))
    inherited = card.training_data if inherits_weights else []
    terms = card.terms if inherits_weights and card.weights else ""
    source_terms = [f"It learned from '{model.name}': {model.terms}" for model in label_sources]
    for sentence in (DATA_TERMS, *(origin.terms for origin in origins), *source_terms):
        terms += "" if sentence in terms else f" {sentence}"
    origin_cards = [*label_sources, *([card] if inherits_weights else [])]
    is_non_commercial = any(origin.commercial_use is False for origin in origin_cards)
    update: dict[str, object] = {
        "commercial_use": False if is_non_commercial else None,  # the new data's terms are unknown
        "trained_on": card.trained_on if inherits_weights and card.weights else None,
        "description": recipe.description,
        "terms": terms.strip(),
        "training_data": inherited + [origin for origin in origins if origin not in inherited],
        "measured_scores": {},
    }
    if isinstance(card, CropCard) and not inherits_weights:
        update["calibration"] = None
    return card.model_copy(update=update | dict.fromkeys(STALE_FIELDS))


def write_model(card: ModelCard, state_dict: StateDict, card_file: Path) -> ModelCard:
    """Write the weights beside `card_file`, then write and return a card that refers to them."""
    weights_file = card_file.with_suffix(".safetensors")
    tensors = {name: tensor.contiguous() for name, tensor in state_dict.items()}
    with atomic_write_path(weights_file) as temporary_path:
        save_file(tensors, temporary_path)
        temporary_path.chmod(0o644)
    weights = Artifact(file=weights_file.name, sha256=compute_sha256(weights_file))
    card = card.model_copy(update={"weights": weights})
    card.save(card_file)
    return card
