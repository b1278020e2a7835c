"""Trains on from a `nano` card's weights. The same command resumes an interrupted run.

scripts/env python -m scripts.pretraining.cpu.train PHOTOS_FILE OUTPUT_DIRECTORY STEPS
"""

import logging
import math
import pickle
from itertools import islice
from pathlib import Path
from typing import Annotated

import numpy as np
import torch
import typer
from torch import Tensor
from torch.nn import functional

from gaze_perception.file_utils import atomic_write_path
from gaze_perception.models.nano.config import NanoCard
from gaze_perception.models.nano.network import NanoNetwork
from gaze_perception.models.network_loader import load_weights
from gaze_perception.models.registry import find_model

from ..device import configure_process
from ..output_files import save_model
from .examples import iterate_examples
from .losses import Objective
from .muon import MuonOptimizer

logger = logging.getLogger(__name__)

BATCH_SIZE = 32
WARM_UP_STEPS = 25  # also after resuming, since the optimizer's state is not saved
CHECKPOINT_STEPS = 50
POSITIONS_KEY = "scene.context.positions"


def resize_positions(state_dict: dict[str, Tensor], scene_size: int) -> dict[str, Tensor]:
    """Return `state_dict` with the one tensor that depends on `scene_size` interpolated."""
    positions = state_dict[POSITIONS_KEY]
    grid = positions.T.unflatten(1, (math.isqrt(len(positions)), -1))[None]
    resized = functional.interpolate(grid, scene_size // 32, mode="bilinear")
    return state_dict | {POSITIONS_KEY: resized[0].flatten(1).T}


def main(
    photos_file: Annotated[Path, typer.Argument(help="The output of pack_photos.")],
    output_directory: Path,
    steps: Annotated[int, typer.Argument(min=1, help="Of 32 photos each.")],
    model: Annotated[str, typer.Option(help="The card to start from.")] = "nano",
    scene_size: Annotated[int, typer.Option(help="In pixels; 0 keeps the card's.")] = 0,
    rate: Annotated[float, typer.Option(help="Falls linearly to zero.")] = 1.3e-3,
) -> None:
    """Write nano.yaml and its weights."""
    configure_process()
    initial = find_model(model)
    card = NanoCard.model_validate(initial.card.model_dump())
    inputs = card.inputs.model_copy(update={"scene_size": scene_size or card.inputs.scene_size})
    output_directory.mkdir(parents=True, exist_ok=True)
    checkpoint_file = output_directory / "checkpoint.pt"
    first_step, state_dict = (
        torch.load(checkpoint_file) if checkpoint_file.exists() else (0, load_weights(initial))
    )
    network = NanoNetwork(inputs.scene_size, inputs.crop_size)
    network.load_state_dict(resize_positions(state_dict, inputs.scene_size))
    network.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    objective, optimizer = Objective(network, inputs), MuonOptimizer(network)
    records = pickle.loads(photos_file.read_bytes())
    examples = iterate_examples(records, inputs, np.random.default_rng(first_step))

    for step in range(first_step, steps):
        losses = objective.compute_losses(list(islice(examples, BATCH_SIZE)))
        torch.stack(list(losses.values())).sum().backward()
        warm_up = min(1, (step + 1 - first_step) / WARM_UP_STEPS)
        optimizer.apply_gradients(rate * warm_up * (1 - step / steps))
        if (step + 1) % CHECKPOINT_STEPS == 0:
            logger.info("Step %d: %s", step, {name: loss.item() for name, loss in losses.items()})
            with atomic_write_path(checkpoint_file) as temporary_path:
                torch.save((step + 1, network.state_dict()), temporary_path)
    save_model(card.model_copy(update={"inputs": inputs}), network, output_directory)


if __name__ == "__main__":
    typer.run(main)
