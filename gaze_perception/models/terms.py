"""Finds the strictest terms among the weights in use."""

from collections.abc import Iterable
from typing import Literal, NamedTuple

from gaze_perception.models.registry import ModelSpec

CommercialUse = Literal["forbidden", "unknown", "allowed"]
# Strictest first. The placeholder is a list of model names.
DESCRIPTIONS: dict[CommercialUse, str] = {
    "forbidden": "Non-commercial use only, because of the weights of {}.",
    "unknown": "Check the terms before commercial use: it is not known to be allowed for {}.",
    "allowed": "The licences of all weights in use allow commercial use: {}.",
}


class Terms(NamedTuple):
    commercial_use: CommercialUse
    description: str
    """A sentence that names the models to which `commercial_use` applies."""


def get_commercial_use(model: ModelSpec) -> CommercialUse:
    """Return what the card states. A weights override is presumed to derive from its weights."""
    if model.card.commercial_use is False:
        return "forbidden"
    return "allowed" if model.card.commercial_use and not model.weights_override else "unknown"


def find_strictest_terms(models: Iterable[ModelSpec]) -> Terms:
    """Return the terms that bind a user of all `models`, of which there is at least one."""
    labels: dict[CommercialUse, list[str]] = {}
    for model in models:
        weights = None if model.weights_override else model.card.weights
        licence = f" ({weights.licence})" if weights and weights.licence else ""
        labels.setdefault(get_commercial_use(model), []).append(f"'{model.name}'{licence}")
    strictest = next(use for use in DESCRIPTIONS if use in labels)
    return Terms(strictest, DESCRIPTIONS[strictest].format(", ".join(labels[strictest])))
