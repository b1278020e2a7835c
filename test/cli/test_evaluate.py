import json
import shutil
import subprocess
import sys

import cv2
import numpy as np
import pytest
from scripted_pipeline import BLANK, make_gaze_estimate

from gaze_perception.learning.datasets import read_dataset
from gaze_perception.learning.scoring.worst_cases import HEIGHT, MARGIN, WIDTH
from gaze_perception.models.interfaces import GazePredictions

HEAD = [0.3, 0.12, 0.7, 0.7]


@pytest.fixture
def two_image_dataset(labels, scripted_pipeline, monkeypatch):
    """Two images in different splits, for which the scripted model errs by 0.1 and 0.4."""
    for name in ("a.png", "b.png"):
        cv2.imwrite(labels.parent / name, BLANK)
    rows = [
        {"image": "a.png", "head": HEAD, "gaze": [[0.5, 0.85]], "split": "train"},
        {"image": "b.png", "head": HEAD, "gaze": [[0.9, 0.75]], "split": "val"},
    ]
    labels.write_text("\n".join(map(json.dumps, rows)))
    scripted_pipeline.predictions = GazePredictions([make_gaze_estimate((320, 360))])

    def load(**settings):
        scripted_pipeline.pipeline.adjust(smoothing=settings["smoothing"])
        return scripted_pipeline.pipeline

    monkeypatch.setattr("gaze_perception.pipeline.Pipeline", load)
    return labels.parent


@pytest.fixture
def labels(sample_media_directory, tmp_path):
    shutil.copy(sample_media_directory / "single_face.jpg", tmp_path / "photo.jpg")
    return tmp_path / "labels.jsonl"


def test_eval_scores_the_pipelines_own_target(run_cli, labels, pipeline, portrait_image):
    size = np.array(portrait_image.shape[1::-1])
    (person,) = pipeline.process(portrait_image, 0.0, heads=[HEAD * np.tile(size, 2)]).people
    points = person.target / size - np.array([[0, 0.1], [0, 0.3]])
    rows = [
        {"image": "photo.jpg", "head": HEAD, "gaze": points.tolist(), "inout": 1},
        {"Image": "photo.jpg", "HEAD": None, "gaze": [[0.1, 0.1]], "inout": None, "note": "mine"},
    ]
    labels.write_bytes(("\ufeff" + "\r\n\r\n".join(map(json.dumps, rows))).encode())
    status, output, _ = run_cli("eval", labels.parent, "--json")
    scores = json.loads(output)
    assert (status, scores["people"], scores["unscored_people"]) == (0, 1, 1)
    assert scores["average_distance"] == pytest.approx(0.2, abs=1e-3)
    assert scores["minimum_distance"] == pytest.approx(0.1, abs=1e-3)
    assert 0 < scores["auc"] < 1
    expected_runtime = pipeline.models.get_summary() | {"smoothing": False}
    del expected_runtime["eye_model"]
    assert scores["runtime"] == expected_runtime
    assert scores["intervals"] == {}
    assert sorted(path.name for path in labels.parent.iterdir()) == ["labels.jsonl", "photo.jpg"]


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ('{"image": "photo.jpg", "head": [1, 2], "gaze": []}', "line 2: head"),
        ('{"image": "photo.jpg", "head": null, "gaze": [], "in_out": 0}', "mean 'inout'"),
        ("{oops", "line 2"),
        ('{"image": "gone.jpg", "head": [0, 0, 1, 1], "gaze": [[0, 0]]}', "gone.jpg"),
        ('{"image": "photo.jpg", "head": [9, 9, 90, 90], "gaze": [[0, 0]]}', "fractions"),
        ('{"image": "photo.jpg", "head": [1.1, 0, 1.2, 1], "gaze": [[0, 0]]}', "photo.jpg: head"),
        ('{"image": "photo.jpg", "head": [0, 0, 1, 1], "gaze": []}', "no labelled person"),
    ],
)
def test_eval_names_a_bad_label(run_cli, labels, two_image_dataset, row, cause):
    labels.write_text(f"\n{row}\n")
    status, _, errors = run_cli("eval", labels.parent)
    assert status == 2
    assert cause in errors


@pytest.mark.thorough
def test_the_detector_meets_its_metrics_on_held_out_images(run_cli, research_data_directory):
    _, output, errors = run_cli(
        "eval", research_data_directory / "heads", "--split", "val", "--json"
    )
    assert json.loads(output)["precision"] >= 0.87
    assert json.loads(output)["recall"] >= 0.90
    assert "trained on these labels" not in errors


@pytest.mark.parametrize(
    ("trained", "scored", "warns"),
    [("train", None, True), (None, "val", True), ("train", "Train", True), ("train", "val", False)],
)
def test_eval_warns_of_labels_that_were_trained_on(
    run_cli, two_image_dataset, pipeline, monkeypatch, trained, scored, warns
):
    arguments = "eval", two_image_dataset, *(["--split", scored] if scored else [])
    assert "trained on these labels" not in run_cli(*arguments)[2]
    model = pipeline.models.roles["gaze"]
    used = read_dataset(two_image_dataset, trained).origin
    monkeypatch.setitem(
        vars(model), "card", model.card.model_copy(update={"training_data": [used]})
    )
    assert ("trained on these labels" in run_cli(*arguments)[2]) == warns


def test_intervals_are_in_the_text_and_under_one_key(run_cli, two_image_dataset):
    assert "0.250  (95%: 0.100 to 0.400)" in run_cli("eval", two_image_dataset)[1]
    scores = json.loads(run_cli("eval", two_image_dataset, "--json")[1], parse_constant=pytest.fail)
    assert scores["intervals"]["average_distance"] == pytest.approx([0.1, 0.4])


def test_smoothing_is_off_unless_a_flag_or_the_nodes_file_asks(run_cli, two_image_dataset):
    params = two_image_dataset / "node.yaml"
    params.write_text("gaze_node:\n  ros__parameters:\n    max_people: 9\n")
    for flags, smoothing in (
        ([], False),
        (["--smoothing"], True),
        (["--params-file", params], True),
    ):
        scores = json.loads(run_cli("eval", two_image_dataset, "--json", *flags)[1])
        assert scores["runtime"]["smoothing"] is smoothing


def test_the_sheet_shows_the_worst_first_and_can_be_made_again(run_cli, two_image_dataset):
    sheet = two_image_dataset / "worst.png"
    for _ in range(2):
        assert run_cli("eval", two_image_dataset, "--sheet", sheet)[0] == 0
    worst, other = np.hsplit(cv2.imread(sheet), 2)
    label = round(MARGIN + 0.75 * HEIGHT), round(MARGIN + 0.9 * WIDTH)
    assert (worst[label].min(), other[label].max()) == (255, 0)
    assert worst[MARGIN + HEIGHT * 2 // 3, MARGIN + WIDTH // 2].any()  # the line to our target


@pytest.mark.parametrize("name", ["a.png", "b.png", "labels.jsonl", "link.png"])
def test_the_sheet_overwrites_no_input_of_any_split(run_cli, two_image_dataset, name):
    (two_image_dataset / "link.png").symlink_to("labels.jsonl")
    before = (two_image_dataset / name).read_bytes()
    status, output, errors = run_cli(
        "eval", two_image_dataset, "--split", "val", "--sheet", two_image_dataset / name
    )
    assert (status, output, name in errors) == (2, "", True)
    assert (two_image_dataset / name).read_bytes() == before


def test_scoring_needs_nothing_from_the_train_extra():
    code = (
        "import sys, gaze_perception.cli.evaluate, gaze_perception.learning.scoring.worst_cases;"
        "print(*{'sklearn', 'torch', 'lightning', 'pingouin', 'pandas'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == ""
