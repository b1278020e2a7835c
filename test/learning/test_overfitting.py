"""Every recipe, at a reduced size, overfits four real samples through the command line."""

import json
from pathlib import Path

import pytest
from training_fixtures import read_labels, write_labels, write_recipe

from gaze_perception import Pipeline
from gaze_perception.learning.datasets import read_dataset
from gaze_perception.learning.recipes import list_built_in_recipes
from gaze_perception.learning.scoring import score

pytestmark = pytest.mark.usefixtures("temporary_cache")

# Step count and learning rate. A recipe that fine-tunes starts from one step of another.
RUNS = {
    "lite": (30, 1e-2),
    "lite-fine-tune": (30, 1e-2),
    "lite-small": (30, 1e-2),
    "nano-from-backbones": (40, 2e-3),
    "nano": (40, 2e-3),
    "large": (30, 1e-3),
    "large-fine-tune": (30, 1e-3),
    "gazelle": (40, 1e-3),
    "gazelle-small": (40, 1e-3),
    "gazelle-fine-tune": (40, 1e-3),
    "mtgs": (40, 2e-3),
    "mtgs-small": (40, 2e-3),
    "mtgs-temporal": (40, 2e-3),
    "mtgs-speaking": (40, 2e-3),
    "mtgs-fine-tune": (40, 2e-3),
    "tonini": (40, 3e-3),
    "tonini-small": (40, 3e-3),
    "tonini-adapt": (40, 3e-3),
    "mtgs-cues": (40, 2e-3),
    "multimodal": (60, 4e-3),
    "multimodal-late": (60, 4e-3),
    "multimodal-small": (60, 4e-3),
    "privacy": (60, 4e-3),
    "fov3d": (60, 4e-3),
    "sharingan": (60, 2e-3),
    "egogazevit": (80, 5e-3),
    "egogazevit-synchronised": (80, 5e-3),
    "egogazevit-implicit": (80, 5e-3),
    "egogazevit-explicit": (80, 5e-3),
}
TESTED_ELSEWHERE = {"lite-adapt", "egogazevit-sensors", "egogazevit-probe"}
TESTED_ELSEWHERE |= {"sharingan-graph", "sharingan-mlp", "sharingan-speaking"}
RARE_CUT_OFF = dict.fromkeys(("crop", "mirror", "colour", "box_jitter")) | {"cut_off": 0.1}
QUICK = {"gazelle", "egogazevit-synchronised"}
FINE_TUNE = (
    "nano",
    "large-fine-tune",
    "gazelle-fine-tune",
    "mtgs-temporal",
    "mtgs-speaking",
    "mtgs-fine-tune",
    "tonini-adapt",
)


def get_reduced_overrides(architecture, encoder):
    saliency = {
        "inputs": {"scene_size": 64, "crop_size": 32},
        "backbones": {"scene": "efficientnet_b0"},
        "sizes": {"channels": 16},
    }
    return {
        **dict.fromkeys(("multimodal", "privacy", "fov3d"), saliency),
        "sharingan": {
            "inputs": {"scene_size": 48, "crop_size": 32},
            "backbones": {"scene": None},
            "sizes": {"width": 64, "depth": 1},
        },
        "lite": {"inputs": {"scene_size": 112}, "augmentation": RARE_CUT_OFF},
        "nano": {"inputs": {"scene_size": 96, "crop_size": 32}},
        "large": {"inputs": {"scene_size": 84, "crop_size": 28}, "backbones": {"scene": encoder}},
        "gazelle": {"inputs": {"scene_size": 112}, "backbones": {"scene": encoder}},
        "mtgs": {
            "inputs": {"scene_size": 56, "crop_size": 32},
            "backbones": {"scene": encoder},
            "sizes": {"channels": 16},
            "most_people": 1,
        },
        "tonini": {
            "inputs": {"scene_size": 64},
            "backbones": dict.fromkeys(("scene", "depth", "head"), "resnet18"),
            "sizes": {"layers": 18},
        },
        "egogazevit": {
            "inputs": {"scene_size": 48},
            "backbones": None,
            "sizes": {"width": 64, "depth": 1},
        },
    }[architecture]


def test_every_recipe_is_covered():
    assert set(list_built_in_recipes()) == RUNS.keys() | TESTED_ELSEWHERE


@pytest.mark.parametrize(
    "name",
    [pytest.param(name, marks=() if name in QUICK else pytest.mark.thorough) for name in RUNS],
)
def test_recipe_overfits_four_samples(
    name,
    run_cli,
    tiny_gaze_dataset,
    tiny_ego_dataset,
    shallow_encoder,
    temporary_model_directory,
    sample_media_directory,
    stub_cards,
):
    model = architecture = name.split("-")[0]
    is_ego = architecture == "egogazevit"
    data = tiny_ego_dataset if is_ego else tiny_gaze_dataset
    cue_model = stub_cards["clip"] if name == "mtgs-cues" else "auto"

    def run_training(command, model, name, step_count, learning_rate, *arguments):
        schedule = {"epochs": 2, "batch_size": 2 if is_ego else 4, "learning_rate": learning_rate}
        if name == "mtgs-fine-tune":
            schedule["averaging"] = {"from_epoch": 2, "learning_rate": learning_rate / 4}
        overrides = get_reduced_overrides(architecture, shallow_encoder) | {"schedule": schedule}
        recipe = write_recipe(
            temporary_model_directory / f"{name}.yaml", name, **{"augmentation": None} | overrides
        )
        arguments += ("--data", data) * (step_count // 2)
        status, output, errors = run_cli(
            command,
            model,
            "--recipe",
            recipe,
            "--out",
            temporary_model_directory / name,
            "--json",
            *arguments,
        )
        assert status == 0, errors
        return Path(json.loads(output)["card"])

    if architecture == "lite":  # it was trained on these images, so mirror their targets
        rows = read_labels(data)
        rows = [row | {"gaze": [[1 - x, y] for x, y in row["gaze"]], "depth": None} for row in rows]
        data = write_labels(temporary_model_directory / "mirrored", rows)
    if name in FINE_TUNE:
        initial_recipe = "nano-from-backbones" if architecture == "nano" else architecture
        model = run_training("train", model, initial_recipe, 2, 1e-5)
    if name == "tonini-adapt":
        depth_model = "--depth-model", stub_cards["midas"]
        card = run_training(
            "adapt",
            model,
            name,
            *RUNS[name],
            "--to",
            sample_media_directory / "multi_face.jpg",
            *depth_model,
        )
    else:
        card = run_training("train", model, name, *RUNS[name], "--cue-model", cue_model)

    settings = {"ego": True, "ego_model": card} if is_ego else {"model": card}
    settings |= {"depth_model": "camera", "pose_model": "none", "cue_model": cue_model}
    pipeline = Pipeline(**settings, eye_model="none", backend="torch", smoothing=False)
    metrics = score(pipeline, read_dataset(data), resamples=0).figures
    distance = "mean_distance" if is_ego else "average_distance"
    assert metrics[distance] < 0.07 < 0.25 < metrics[f"centre_{distance}"]
