"""The scripts in scripts/pretraining, on the CPU with a few synthetic photos."""

import gzip
import json
import pickle
import subprocess
from importlib import import_module

import cv2
import numpy as np
import pytest
import torch
from safetensors.torch import load_file
from stub_models import save_tiny_encoder

from gaze_perception import Pipeline
from gaze_perception.inference.example_inputs import make_example_images

BOX = [0.2, 0.2, 0.5, 0.5]
LOOKER = {"box": BOX, "eye": [0.35, 0.35], "point": [0.8, 0.7]}
RECORDS = [
    {"source": "gazefollow", "split": "train", "people": [LOOKER]},
    {"source": "gazefollow", "split": "train", "people": [LOOKER]},
    {"source": "gazefollow", "split": "dev", "people": [LOOKER]},
    {"source": "nitec", "split": "train", "people": [{"box": BOX, "eye_contact": 1}]},
    {"source": "heads", "split": "dev", "people": [], "heads": [BOX]},
    {"source": "voc_empty", "split": "dev", "people": [], "heads": []},
]


def write_repository(directory):
    """Commit a photo for each of `RECORDS`, and one more without people."""
    (directory / "JPEGImages").mkdir(parents=True)
    for index, image in enumerate(make_example_images(len(RECORDS) + 1, 500)):
        cv2.imwrite(str(directory / f"JPEGImages/{index}.jpg"), image[:400])
    (directory / "ImageSets/Main").mkdir(parents=True)
    (directory / "ImageSets/Main/person_trainval.txt").write_text("0 1\n5 -1\n6 -1\n")
    git = ["git", "-C", directory, "-c", "user.name=test", "-c", "user.email=test@example.com"]
    for command in ["init"], ["add", "."], ["commit", "-m", "Add photos"]:
        subprocess.run([*git, *command], check=True, capture_output=True)


def write_manifest(path):
    records = [
        record | {"name": str(index), "location": f"owner/photos:JPEGImages/{index}.jpg"}
        for index, record in enumerate(RECORDS)
    ]
    records[3]["crop"] = [-20, 0, 280, 300]
    path.write_bytes(gzip.compress("\n".join(map(json.dumps, records)).encode()))


@pytest.fixture
def run_script(repository_root, monkeypatch):
    """Call a script's `main`, and then restore the global torch settings that it changes."""
    monkeypatch.syspath_prepend(repository_root / "scripts")
    monkeypatch.setattr(torch.backends.cudnn, "benchmark", torch.backends.cudnn.benchmark)
    precision = torch.get_float32_matmul_precision()
    yield lambda name, *args, **kwargs: import_module(f"pretraining.{name}").main(*args, **kwargs)
    torch.set_float32_matmul_precision(precision)


@pytest.mark.thorough
def test_packed_photos_train_both_models(run_script, temporary_model_directory, group_image):
    directory = temporary_model_directory
    manifest, commits, held_out, photos, encoder = (
        directory / name for name in ("a.jsonl.gz", "a.tsv", "a.jsonl", "a.pkl", "a.safetensors")
    )
    write_repository(directory / "owner+photos")
    write_manifest(manifest)
    commits.write_text("owner/photos\tHEAD\n")
    held_out.write_text('{"image": "images/COCO_val2014_1.jpg"}\n')
    run_script("pack_photos", manifest, commits, directory, photos, held_out=held_out)
    records = {record["name"]: record for record in pickle.loads(photos.read_bytes())}
    assert [records[name]["split"] for name in "016"] == ["train", "calibration", "train"]
    images = (cv2.imdecode(np.frombuffer(records[name]["jpeg"], np.uint8), 1) for name in "03")
    assert [image.shape[:2] for image in images] == [(358, 448), (224, 224)]

    save_tiny_encoder(encoder)
    run_script("train_large", photos, directory, 1, str(encoder), compiles=False)
    run_script("train_nano", photos, directory, 1, compiles=False)

    initial_card, continued = directory / "nano.yaml", directory / "continued"
    run_script("cpu.train", photos, continued, 1, str(initial_card), scene_size=64)
    before, after = (load_file(path / "nano.safetensors") for path in (directory, continued))
    unchanged = {key for key in before if torch.equal(before[key], after[key])}
    assert {key for key in before if key.startswith("crop.")} <= unchanged
    assert not unchanged & {"decoder.heatmap.weight", "scene.detector.2.weight"}
    assert after["scene.context.positions"].shape[0] == (64 // 32) ** 2

    for name in "large", "nano":
        weights = load_file(directory / f"{name}.safetensors")
        assert {tensor.dtype for tensor in weights.values()} == {torch.float16}
        # Adapters and the biases of layer norms start at zero, so they show that gradients arrive.
        keys = [key for key in weights if key.endswith(("up.weight", "norm.bias"))]
        assert [key for key in keys if not weights[key].any()] == [] != keys
        pipeline = Pipeline(model=directory / f"{name}.yaml", backend="torch")
        (person,) = pipeline.process(group_image, heads=[(50, 80, 110, 150)]).people
        assert person.heatmap.sum() == pytest.approx(1, abs=1e-3)
        assert 0 < person.eye_contact < 1
