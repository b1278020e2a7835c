"""Stage 2: trains `nano` on the labels and on the predictions that train_large.py wrote.

scripts/env python -m scripts.pretraining.train_nano PHOTOS_FILE OUTPUT_DIRECTORY SECONDS
"""

import logging
from pathlib import Path
from typing import Annotated

import torch
import typer

from gaze_perception.learning.backbones import read_backbone
from gaze_perception.models.nano.config import NanoCard
from gaze_perception.models.registry import find_model

from .device import DEVICE, ON_GPU, compile_function, configure_process
from .optimization import OptimizerConfig, ScheduledOptimizer, iterate_steps
from .output_files import TEACHER_FILE, save_model
from .photos import load_photos
from .student import Student
from .student_batches import BatchSampler
from .student_metrics import evaluate_student

logger = logging.getLogger(__name__)

OPTIMIZER = OptimizerConfig(
    learning_rate=3e-3,
    weight_decay=0.06,
    max_gradient_norm=3.0,
    pretrained_key="backbone",
    pretrained_rate_factor=0.6,
)
SCENE_SIZE = 384  # pixels
EVALUATION_PROGRESS = (0.1, 0.3, 0.5, 0.7, 0.9)  # and at the end


def create_student(card: NanoCard) -> Student:
    student, state_dict = Student(card.inputs), read_backbone("mobilenetv4_conv_small")
    for backbone in student.network.scene.backbone, student.network.crop.backbone:
        backbone.load_timm_state(state_dict)
    return student.to(DEVICE, memory_format=torch.channels_last)  # type: ignore[call-overload]


def main(
    photos_file: Annotated[Path, typer.Argument(help="The same file as for train_large.")],
    output_directory: Annotated[Path, typer.Argument(help="That of train_large.")],
    seconds: Annotated[float, typer.Argument(min=1, help="Of training, after compilation.")],
    compiles: Annotated[bool, typer.Option("--compile/--no-compile")] = ON_GPU,
) -> None:
    """Write nano.yaml and its weights, at each evaluation and at the end."""
    configure_process()
    card = find_model("nano").card
    assert isinstance(card, NanoCard)
    card = card.model_copy(
        update={"inputs": card.inputs.model_copy(update={"scene_size": SCENE_SIZE})}
    )
    tables = torch.load(output_directory / TEACHER_FILE, DEVICE, weights_only=True)
    student, photos, people = create_student(card), load_photos(photos_file), tables["people"]
    if len(photos.records) != len(tables["teacher"]["head_boxes"]):
        raise typer.BadParameter(f"{TEACHER_FILE} is for other photos than {photos_file}")
    sampler = BatchSampler(card.inputs, photos, people, tables["teacher"], compiles)
    compute_losses = compile_function(student, compiles)
    optimizer, pending = ScheduledOptimizer(student, OPTIMIZER), list(EVALUATION_PROGRESS)

    def save_and_evaluate() -> None:
        save_model(card, student.network, output_directory)
        logger.info("Held out: %s", evaluate_student(student.network, card.inputs, photos, people))

    for step, progress in iterate_steps(seconds):
        losses = compute_losses(sampler.draw_batch())
        torch.stack(list(losses.values())).sum().backward()
        optimizer.apply_gradients(step, progress)
        if pending and progress >= pending[0]:
            del pending[0]
            logger.info("Step %d: %s", step, {name: loss.item() for name, loss in losses.items()})
            save_and_evaluate()
    save_and_evaluate()


if __name__ == "__main__":
    typer.run(main)
