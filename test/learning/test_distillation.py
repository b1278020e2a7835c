"""`nano`'s detector labels, its optional outputs, and distillation from a teacher."""

import cv2
import numpy as np
import pytest
import torch
from safetensors.torch import load_file
from torch.utils.data import default_collate
from training_fixtures import read_labels, write_labels, write_recipe

from gaze_perception import Pipeline, geometry
from gaze_perception.config.settings import Settings, TopicSelection
from gaze_perception.io.sources import open_source
from gaze_perception.learning.augmentation import CropFlipTransform
from gaze_perception.learning.detection_losses import (
    HEAD,
    IGNORED,
    PADDING,
    compute_giou_loss,
    make_detection_targets,
)
from gaze_perception.learning.distillation import label_footage
from gaze_perception.learning.head_labels import merge_detections
from gaze_perception.learning.pca import Whitening
from gaze_perception.learning.recipes import Augmentation, read_recipe
from gaze_perception.learning.samples import PersonAnnotation, Sample
from gaze_perception.learning.tasks import TRAINING_TASKS
from gaze_perception.learning.tasks.base import TaskConfig
from gaze_perception.learning.tasks.crop_examples import make_teacher_targets
from gaze_perception.models.network_loader import load_weights
from gaze_perception.models.registry import find_model, read_card
from gaze_perception.types import GazeEstimate

pytestmark = pytest.mark.usefixtures("temporary_cache")

TINY_INPUTS = {"scene_size": 96, "crop_size": 32}


@pytest.fixture
def train_nano(run_cli, temporary_model_directory):
    def train(name, *arguments, model="nano", recipe="nano-from-backbones", **overrides):
        path = write_recipe(
            temporary_model_directory / "recipe.yaml",
            recipe,
            **{"inputs": TINY_INPUTS, "augmentation": None, "schedule": {"epochs": 1}} | overrides,
        )
        output_directory = temporary_model_directory / name
        status, _, errors = run_cli(
            "train", model, "--recipe", path, "--out", output_directory, *arguments
        )
        return output_directory / "nano.yaml" if status == 0 else errors

    return train


@pytest.fixture
def footage(portrait_image, landscape_image, tmp_path_factory):
    """A face on the left, a face on the right, and no face."""
    directory, face = tmp_path_factory.mktemp("footage"), cv2.resize(portrait_image, (200, 200))
    for index, left in enumerate([10, 190, None]):
        rgb = cv2.resize(landscape_image, (400, 300))
        if left:
            rgb[60:260, left : left + 200] = face[:, :: -1 if index else 1]
        cv2.imwrite(str(directory / f"{index}.png"), rgb[..., ::-1])
    return directory


def predict_frames(model, footage, **settings):
    settings = Settings().with_overrides(model=model, **settings)
    return label_footage(open_source(str(footage), TopicSelection()), settings, 9).samples


def test_detection_targets_peak_on_heads_and_ignore_uncertain_boxes():
    boxes = torch.tensor([[[0.1, 0.1, 0.4, 0.4], [0.6, 0.6, 0.9, 0.9], [0.6, 0.1, 0.9, 0.4]]])
    cells = torch.tensor(geometry.make_grid_centers(10))
    targets = make_detection_targets(boxes, torch.tensor([[HEAD, IGNORED, PADDING]]), cells)
    indices = [22, 77, 27]  # the cell at the center of each box
    assert targets.scores[0, indices].tolist() == pytest.approx([1, 0, 0], abs=1e-6)
    assert targets.score_weights[0, indices].tolist() == [1, 0, 1]
    assert (targets.head_count, targets.boxes[0, 22].tolist()) == (1, boxes[0, 0].tolist())


def test_giou_loss_of_equal_overlapping_and_disjoint_boxes():
    boxes = torch.tensor([[0.0, 0, 2, 1], [1, 0, 3, 1], [3, 0, 5, 1]])
    assert compute_giou_loss(boxes, boxes[:1]).tolist() == pytest.approx([0, 2 / 3, 1.2], abs=1e-6)


def test_detections_add_only_the_heads_that_are_not_labelled():
    labelled = np.array([[0.1, 0.1, 0.3, 0.3]])
    detected = np.array([[0.15, 0.15, 0.22, 0.22], [0.4, 0.4, 0.5, 0.5], [0.7, 0.7, 0.8, 0.8]])
    rows = merge_detections(labelled, detected, np.array([0.9, 0.9, 0.3]))
    assert rows.tolist() == [[*labelled[0], HEAD], [*detected[1], HEAD], [*detected[2], IGNORED]]


def test_pca_layer_half_whitens_and_pads():
    tokens = 3 + torch.randn(20_000, 2, generator=torch.manual_seed(0)) * torch.tensor([1, 9])
    Whitening.fit(tokens, 3).copy_to(layer := torch.nn.Linear(2, 3))
    assert layer(tokens).var(0).tolist() == pytest.approx([1.8, 0.2, 0], abs=0.01)
    assert layer(tokens).mean(0).abs().max() < 1e-3


def test_teacher_targets_follow_a_mirrored_crop():
    heatmap = np.zeros((8, 8), np.float32)
    heatmap[2, 1], heatmap[6, 6] = 0.75, 0.25
    gaze = GazeEstimate((0, 0), 1, (0.6, 0.8), 0.8, None, heatmap, towards=-0.5)
    targets = make_teacher_targets(gaze, CropFlipTransform(np.array([0, 0, 0.5, 0.5]), True), 4)
    assert divmod(targets["heatmap"].argmax(), 4) == (2, 2)
    assert [targets["in_frame"], targets["heatmap"].sum()] == pytest.approx([0.6, 0.6])
    assert (targets["direction"].tolist(), targets["towards"]) == ([-0.6, 0.8], -0.5)
    assert np.isnan(targets["eye_contact"])


def test_rotated_footage_gets_the_predictions_of_upright_footage(footage, stub_cards, tmp_path):
    cv2.imwrite(str(tmp_path / "0.png"), np.rot90(cv2.imread(str(footage / "0.png"))))
    settings = {"model": stub_cards["nano"], "backend": "torch"}
    (expected,) = predict_frames(footage=footage / "0.png", **settings)
    (actual,) = predict_frames(footage=tmp_path / "0.png", rotation=90, **settings)
    np.testing.assert_array_equal(actual.read_image(), expected.read_image())
    np.testing.assert_allclose(actual.boxes, expected.boxes)
    assert actual.subjects[0].prediction == expected.subjects[0].prediction


def test_a_teacher_without_a_detector_labels_a_bag(stub_cards, eye_contact_bag):
    settings = Settings().with_overrides(model=stub_cards["gazelle"], backend="torch")
    distillation = label_footage(open_source(str(eye_contact_bag), TopicSelection()), settings, 2)
    empty, (person,) = (sample.subjects for sample in distillation.samples)
    assert (empty, [card.name for card in distillation.teacher_cards]) == ([], ["gazelle", "lite"])
    heatmap = person.prediction.heatmap
    assert (heatmap.min(), heatmap.sum()) == (pytest.approx(0, abs=1e-3), pytest.approx(1))
    assert person.prediction.eye_contact > 0.5


@pytest.mark.parametrize("name", ["nano", "large"])
def test_fine_tuning_penalizes_drift_of_outputs_without_labels(name, stub_cards, footage, tmp_path):
    model = find_model(str(stub_cards[name]))
    recipe = read_recipe({"nano": "nano", "large": "large-fine-tune"}[name])
    person = PersonAnnotation(np.array([0.1, 0.2, 0.4, 0.7]), points=np.array([[0.8, 0.5]]))
    samples = [Sample(footage / "0.png", [person], has_all_heads=True)]
    config = TaskConfig(model, model.card, recipe, load_weights(model), samples, tmp_path)
    task = TRAINING_TASKS[name](config).eval()
    batch = default_collate(list(task.make_dataset(samples, Augmentation())))
    before = task(batch)
    pose_head = task.network.crop.pose_head if name == "nano" else task.network.pose_head
    pose_head.pose.bias.data += 1
    after = task(batch)
    assert [before["towards"].item(), after["towards"].item()] == pytest.approx([0, 1], abs=1e-4)
    assert after["eye_contact"] > before["eye_contact"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("nano", "needs --data, or --teacher and --footage"),
        ("gazelle", "training needs --data\n"),
        ("nano --teacher lite", "must be given together"),
        ("nano --footage x", "must be given together"),
        ("gazelle --teacher lite --footage x", "not supported for the task 'gazelle'"),
        ("nano --teacher lite --footage x --validate val", "--validate needs --data"),
        ("large --recipe large-fine-tune --data x", "no weights to start from"),
    ],
)
def test_invalid_arguments_fail_before_any_output(run_cli, tmp_path, arguments, message):
    status, _, errors = run_cli("train", *arguments.split(), "--out", tmp_path / "out")
    assert (status, (tmp_path / "out").exists()) == (2, False)
    assert message in errors


def test_a_required_output_cannot_stay_untrained(train_nano, footage, tmp_path):
    row = {"image": str(footage / "0.png"), "heads": [[0.1, 0.2, 0.4, 0.7]]}
    data = write_labels(tmp_path / "data", [row])
    assert "a gaze point" in train_nano("a", "--data", data)
    assert "needs losses.head_box" in train_nano("a", "--data", data, losses={"head_box": None})
    errors = train_nano("a", "--teacher", "lite", "--footage", footage / "2.png")
    assert "the teacher finds no head" in errors


@pytest.mark.thorough
def test_only_outputs_with_labels_are_published(train_nano, tiny_gaze_dataset, footage, tmp_path):
    def list_known_outputs(card):
        gaze = predict_frames(card, footage, backend="torch", detector="lite")[0].subjects[0]
        names = "in_frame", "eye_contact", "towards"
        return [name for name in names if getattr(gaze.prediction, name) is not None]

    heads = write_labels(tmp_path / "heads", [{"image": str(footage / "2.png"), "heads": []}])
    card = train_nano("gaze", "--data", tiny_gaze_dataset, "--data", heads)
    assert list_known_outputs(card) == []
    assert "It learned from 'lite': Its weights are for non-commercial" in read_card(card).terms
    weights = load_file(card.with_suffix(".safetensors"))
    assert {tensor.dtype for tensor in weights.values()} == {torch.float16}

    rows = [row | {"depth": None} for row in read_labels(tiny_gaze_dataset)]
    data = write_labels(tmp_path / "data", [rows[0] | {"gaze": None, "eye_contact": True}, rows[1]])
    card = train_nano("contact", "--data", data, model=card, recipe="nano")
    assert list_known_outputs(card) == ["in_frame", "eye_contact"]


@pytest.mark.thorough
def test_student_approaches_its_teacher(train_nano, footage, tiny_gaze_dataset):
    for index, row in enumerate(read_labels(tiny_gaze_dataset)[:2]):  # these look away
        cv2.imwrite(str(footage / f"{index}.png"), cv2.imread(row["image"]))
    expected = [sample for sample in predict_frames("lite", footage) if sample.subjects]
    assert len(expected) == 2

    def measure_errors(card):
        pipeline, errors = (
            Pipeline(model=card, backend="torch", smoothing=False),
            [],
        )
        for sample in expected:
            rgb, teacher = sample.read_image(), sample.subjects[0].prediction
            boxes = sample.boxes * geometry.get_xyxy_scale(rgb)
            detected = [person.box for person in pipeline.process(rgb).people]
            person = pipeline.process(rgb, heads=boxes).people[0]
            pipeline.reset()
            heatmap = cv2.resize(teacher.heatmap, (12, 12), interpolation=cv2.INTER_AREA)
            errors.append(
                [
                    1
                    - geometry.compute_iou(boxes[:1], np.reshape(detected, (-1, 4))).max(initial=0),
                    1 - np.sqrt(person.heatmap * heatmap / heatmap.sum()).sum(),
                    1 - np.dot(person.direction, teacher.direction),
                    abs(person.in_frame - teacher.in_frame),
                    abs(person.eye_contact - teacher.eye_contact),
                ]
            )
        return np.mean(errors, 0)

    arguments = "--teacher", "lite", "--footage", footage
    before = measure_errors(train_nano("initial", *arguments))
    schedule = {"epochs": 60, "learning_rate": 3e-3}
    card = train_nano("student", *arguments, schedule=schedule)
    after = measure_errors(card)
    assert (after < 0.2).all()
    assert (after < before / 2).all()
    written = {path.suffix for path in card.parent.rglob("*.*") if "tfevents" not in path.name}
    assert written == {".yaml", ".safetensors", ".ckpt"}
    assert read_card(card).training_data[0].name == f"{footage.name}, unlabelled"

    weights = read_card(card).weights
    assert read_card(train_nano("student", *arguments, schedule=schedule)).weights == weights
