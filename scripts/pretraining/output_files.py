"""The files in the output directory, which both stages share."""

from pathlib import Path

from torch import nn

from gaze_perception.learning.state_dicts import convert_to_half
from gaze_perception.learning.trained_card import DATA_TERMS, write_model
from gaze_perception.models.card import ModelCard

TEACHER_FILE = "teacher.pt"
HELD_OUT_FILE = "large_held_out.npz"
TERMS = f"{DATA_TERMS} It learned from 'lite', so they are for non-commercial research only."


def save_model(card: ModelCard, network: nn.Module, output_directory: Path) -> None:
    """Write NAME.safetensors in float16, and NAME.yaml, a card that runs it."""
    description = f"{card.name}, trained by scripts/pretraining."
    update = {
        "description": description,
        "terms": TERMS,
        "commercial_use": False,
        "measured_scores": {},
        "scores_method": None,
        "calibration": None,
    }
    card_file = output_directory / f"{card.name}.yaml"
    write_model(card.model_copy(update=update), convert_to_half(network.state_dict()), card_file)
