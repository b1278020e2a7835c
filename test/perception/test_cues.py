"""Language cues, on tiny instances of the real models' classes."""

import csv
import io
import json
import math
import threading

import cv2
import numpy as np
import pytest
import torch
from safetensors.torch import load_file
from stub_models import SCENE_SIZE, make_random_state_dict, save_stub_model

from gaze_perception import Frame, GazeError, Pipeline
from gaze_perception.config.settings import Settings
from gaze_perception.io.csv import make_frame_writer
from gaze_perception.io.jsonl import serialize_result
from gaze_perception.io.rosbag.typestore import create_message, serialize_message
from gaze_perception.messages.outputs import make_result_messages
from gaze_perception.models.layers.normalization import Normalize
from gaze_perception.models.loading import load_single_model
from gaze_perception.models.mtgs.network import Mtgs
from gaze_perception.models.registry import find_model
from gaze_perception.models.vlm.estimator import (
    BLUR_SIGMA_RATIO,
    create_cue_scorer,
    draw_ellipse_prompt,
)
from gaze_perception.perception.cue_standardization import RunningStandardizer

HEADS = np.array([(20, 30, 60, 80), (250, 60, 300, 110.0)])
CUES = "reaching, on the phone | texting"


def load_scorer(card, cues=("reaching", "on the phone | texting")):
    model = find_model(str(card))
    engines = load_single_model("cues", model, Settings(backend="torch")).engines[model]
    return create_cue_scorer(model, engines, cues)


@pytest.fixture(scope="module")
def fused_card(stub_cards, tmp_path_factory):
    """A small MTGS, as if it was trained with one cue."""
    network = Mtgs(SCENE_SIZE, 1, {"cues": 1}, width=192, depth=4, channels=16)
    cues = {"words": ["sitting"], "model": "clip", "means": [0.5], "deviations": [0.25]}
    inputs = {"scene_size": SCENE_SIZE, "crop_size": 32, "cues": cues}
    return save_stub_model(
        "mtgs", tmp_path_factory.mktemp("fused"), make_random_state_dict(network), inputs
    )


@pytest.fixture(scope="module")
def loaded_cue_pipeline(stub_cards, fused_card):
    cues = {"cues": CUES, "cue_model": stub_cards["clip"]}
    return Pipeline(model=fused_card, **cues, backend="torch", smoothing=False)


@pytest.fixture
def cue_pipeline(loaded_cue_pipeline):
    # Eye gaze takes most of a frame's time here, and does not affect cues.
    pipeline = Pipeline(
        models=loaded_cue_pipeline.models.with_estimators(head_gaze=None, eyes=None),
        smoothing=False,
    )
    yield pipeline
    pipeline.close()


@pytest.mark.parametrize("name", ["clip", "blip", "blip-vqa"])
def test_values_match_transformers_averaged_over_the_prompts(name, stub_cards, group_image):
    import hub_models

    card = stub_cards[name]
    scorer, inputs = load_scorer(card), find_model(name).card.inputs
    image, bodies = scorer.prepare_inputs(group_image, HEADS)
    values = scorer.compute_values(image, bodies)
    assert abs(values[0] - values[1]).max() > 1e-5

    reference = type(hub_models.MODELS[name]()).from_pretrained(card.with_suffix(""))
    blurred = (
        cv2.GaussianBlur(image, (0, 0), BLUR_SIGMA_RATIO * len(image))
        if name == "blip-vqa"
        else None
    )
    pixels = Normalize(inputs.mean, inputs.std)(
        torch.tensor(draw_ellipse_prompt(image, bodies[1], blurred)[None])
    )

    def score_prompt(prompt):
        words = torch.tensor([hub_models.make_tokenizer().encode(prompt).ids])
        if name == "clip":
            return (reference(words, pixels).logits_per_image / reference.logit_scale.exp()).item()
        if name == "blip":
            return reference(words, pixels, use_itm_head=False).itm_score.item()
        first = {"max_new_tokens": 1, "output_logits": True, "return_dict_in_generate": True}
        logits = reference.generate(words, pixels, **first).logits[0][0]
        return (logits[hub_models.VOCABULARY["yes"]] - logits[hub_models.VOCABULARY["no"]]).item()

    mean = np.mean(
        [
            score_prompt(template.format(variant))
            for template in scorer.TEMPLATES
            for variant in ("on the phone", "texting")
        ]
    )
    expected = 1 / (1 + math.exp(-mean)) if name == "blip-vqa" else mean
    assert values[1, 1] == pytest.approx(expected, abs=1e-5)


def test_the_ellipse_is_red_and_goes_around_the_box():
    image = draw_ellipse_prompt(np.zeros((200, 200, 3), np.uint8), np.array([0.1, 0.2, 0.5, 0.9]))
    rows, columns = np.nonzero(image[..., 0] > 128)
    assert [columns.min(), rows.min(), columns.max(), rows.max()] == pytest.approx(
        [20, 40, 100, 180], abs=2
    )
    assert not image[..., 1:].any()
    assert not image[60:160, 50:70].any()
    on_white = draw_ellipse_prompt(0 * image, np.array([0.1, 0.2, 0.5, 0.9]), 0 * image + 255)
    assert on_white[110, [60, 106, 120], 1].tolist() == [0, 0, 255]


def test_scores_are_standardized_over_all_people_so_far():
    values, standardize = (
        np.random.default_rng(0).normal([0.2, 0.3], [0.01, 0.05], (9, 2)),
        RunningStandardizer(),
    )
    assert np.isnan(standardize(values[:1])).all()
    np.testing.assert_allclose(
        standardize(values[1:]), ((values - values.mean(0)) / values.std(0))[1:]
    )


def test_a_recording_is_scored_once_a_period_with_the_text_encoded_once(
    cue_pipeline, group_image, monkeypatch
):
    engines = cue_pipeline.models.engines[cue_pipeline.models.roles["cues"]]
    monkeypatch.delitem(engines.by_name, "text")
    results = [
        cue_pipeline.process(group_image, index * 0.4, HEADS, wait_for_cues=True)
        for index in range(5)
    ]
    assert [result.has_new_cues for result in results] == [True, False, False, True, False]
    assert [result.people[1].cues.stamp for result in results] == pytest.approx([0, 0, 0, 1.2, 1.2])


def test_gaze_does_not_wait_for_cues(cue_pipeline, group_image, monkeypatch):
    scorer, may_finish = cue_pipeline.models.estimators["cues"], threading.Event()
    values = scorer.compute_values
    monkeypatch.setattr(
        scorer, "compute_values", lambda *inputs: may_finish.wait(30) and values(*inputs)
    )
    early = [cue_pipeline.process(group_image, stamp, HEADS) for stamp in (0, 1.5)]
    assert [person.cues for result in early for person in result.people] == [None] * 4
    may_finish.set()
    first, newcomer = cue_pipeline.process(
        group_image, 1.6, [HEADS[0], (500, 300, 550, 350)], wait_for_cues=True
    ).people
    assert (first.cues.stamp, newcomer.cues) == (0, None)


def test_standalone_images_share_their_statistics_until_a_reset(cue_pipeline, group_image):
    def score(head):
        ((_, result),) = cue_pipeline.feed(Frame(group_image, 0, standalone=True), [head])
        return result.people[0].cues.scores["reaching"]

    assert score(HEADS[0]) is None
    assert abs(score(HEADS[1])) == pytest.approx(1, abs=1e-3)
    cue_pipeline.reset()
    assert score(HEADS[1]) is None


def test_mtgs_reads_its_own_cues_on_the_scale_of_its_training(
    cue_pipeline, group_image, monkeypatch
):
    def predict_heatmap(*values):
        monkeypatch.setattr(
            cue_pipeline.models.estimators["cues"], "compute_values", lambda *_: np.array([values])
        )
        cue_pipeline.reset()
        (person,) = cue_pipeline.process(group_image, 0, HEADS[:1], wait_for_cues=True).people
        assert person.cues.scores["sitting"] == (values[0] - 0.5) / 0.25
        return person.heatmap

    mean_heatmap = predict_heatmap(0.5, 0, 0)
    assert np.array_equal(predict_heatmap(0.5, 9, 9), mean_heatmap)
    assert abs(predict_heatmap(1, 0, 0) - mean_heatmap).max() > 1e-3


def test_cues_reach_the_topic_and_the_files(cue_pipeline, group_image):
    new, old = (
        cue_pipeline.process(group_image, stamp, HEADS[:1], wait_for_cues=True)
        for stamp in (5, 5.1)
    )
    cues, table = new.people[0].cues, io.StringIO()
    sent, later = (
        dict(make_result_messages(create_message, create_message("std_msgs/Header"), result))
        for result in (new, old)
    )
    assert "gaze/cues" not in later
    assert serialize_message(message := sent["gaze/cues"])
    assert message.names == ["sitting", "reaching", "on the phone"]
    assert list(message.people[0].values) == pytest.approx(list(cues.values.values()))
    assert np.isnan(message.people[0].scores).tolist() == [False, True, True]
    make_frame_writer(table)(Frame(group_image, 0), old)
    (row,), (person,) = (
        csv.DictReader(table.getvalue().splitlines()),
        json.loads(serialize_result(old, ""))["people"],
    )
    assert (
        json.loads(row["cue_values"])
        == person["cues"]["values"]
        == pytest.approx(cues.values, abs=1e-4)
    )


@pytest.mark.parametrize("given", [["a b", "c|d"], " a  b ,, c | d,", "a b\r\nc | d\n"])
def test_cues_may_be_a_list_or_loosely_typed(given):
    assert Settings(cues=given).cues == "a b, c | d"


def test_errors_name_their_cause(stub_cards, fused_card, tmp_path):
    with pytest.raises(GazeError, match="duplicate cue 'a'"):
        Pipeline(cues="a, a | b")
    with pytest.raises(GazeError, match="over 24 tokens; shorten its cue"):
        load_scorer(stub_cards["clip"], ["reading " * 30])
    with pytest.raises(GazeError, match="reads the cues of 'clip'"):
        Pipeline(model=fused_card, cue_model="blip", backend="torch")


def test_a_missing_tensor_is_an_error_and_not_randomly_initialized(stub_cards, tmp_path):
    directory = stub_cards["clip"].with_suffix("")
    state_dict = load_file(directory / "model.safetensors")
    del state_dict["text_projection.weight"]
    files = {part: {"file": str(directory / f"{part}.json")} for part in ("config", "tokenizer")}
    with pytest.raises(GazeError, match="lacks the tensor text_projection"):
        load_scorer(save_stub_model("clip", tmp_path, state_dict, {"scene_size": 64}, **files))
