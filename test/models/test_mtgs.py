import json

import numpy as np
import pytest
from safetensors.torch import load_file, save_file
from stub_models import SCENE_SIZE, write_card
from torch import nn

from gaze_perception import Frame, GazeError, Pipeline
from gaze_perception.io.jsonl import serialize_result

HEADS = [(20, 30, 90, 120), (250, 60, 330, 160), (500, 200, 560, 270)]


@pytest.fixture(scope="module")
def static(stub_cards):
    return Pipeline(model=stub_cards["mtgs"], backend="torch", smoothing=False)


@pytest.fixture(scope="module")
def loaded_temporal(stub_cards):
    return Pipeline(model=stub_cards["mtgs-temporal"], backend="torch", smoothing=False)


@pytest.fixture
def temporal(loaded_temporal):
    loaded_temporal.reset()
    return loaded_temporal


@pytest.mark.thorough
def test_rows_are_lookers_and_columns_the_looked_at(stub_cards, group_image, tmp_path):
    """The checkpoint's decoder takes the target first. The looker's weights are zeroed."""
    state_dict = load_file(stub_cards["mtgs"].with_suffix(".safetensors"))
    for layer in ("fc1", "res_fc"):
        state_dict[f"model.decoder_lah.block1.{layer}.weight"][:, 512:] = 0
    weights = tmp_path / "blind.safetensors"
    save_file(state_dict, weights)
    pipeline = Pipeline(model=stub_cards["mtgs"], weights=weights, backend="torch")
    result = pipeline.process(group_image, heads=HEADS)
    weights.unlink()

    looking_scores = np.array(json.loads(serialize_result(result, ""))["social"]["looking_at_head"])
    assert looking_scores[1, 0] == looking_scores[2, 0]
    assert abs(looking_scores[0, 1] - looking_scores[0, 2]) > 0.001
    assert not looking_scores.diagonal().any()


@pytest.mark.thorough
def test_speaking_reaches_only_a_model_whose_card_takes_it(
    stub_cards, static, group_image, tmp_path
):
    state_dict = load_file(stub_cards["mtgs"].with_suffix(".safetensors"))
    projection = nn.Linear(1, 768).state_dict(prefix="model.speaking_proj.")
    save_file(state_dict | projection, weights := tmp_path / "speaking.safetensors")
    inputs = {"scene_size": SCENE_SIZE, "crop_size": 32, "speaking": True}
    card = write_card("mtgs", tmp_path, weights, inputs)

    def measure_speaking_effect(pipeline):
        heatmaps = []
        for speaking in (None, 1.0):
            pipeline.reset()
            ((_, result),) = pipeline.feed(Frame(group_image, 0), HEADS, [speaking] * len(HEADS))
            heatmaps.append(result.people[0].heatmap)
        return abs(heatmaps[1] - heatmaps[0]).max()

    assert measure_speaking_effect(Pipeline(model=card, backend="torch")) > 0.01
    assert measure_speaking_effect(static) == 0
    weights.unlink()


def test_the_order_of_the_heads_changes_only_the_order_of_the_results(static, group_image):
    forward, backward = (static.process(group_image, heads=heads) for heads in (HEADS, HEADS[::-1]))
    assert [person.box for person in forward.people] == HEADS
    for one, other in zip(forward.people, backward.people[::-1], strict=True):
        np.testing.assert_allclose(one.heatmap, other.heatmap, atol=1e-4)
    for name, matrix in vars(forward.social).items():
        np.testing.assert_allclose(matrix, getattr(backward.social, name)[::-1, ::-1], atol=1e-5)


def test_only_detected_boxes_are_widened(static, portrait_image):
    static.reset()
    (detected,) = static.process(portrait_image).people
    box = np.array(detected.box)
    wide = box + 0.1 * np.concatenate([box[:2] - box[2:], box[2:] - box[:2]])
    wide = wide.clip(0, portrait_image.shape[1::-1] * 2)
    expanded, unexpanded = (
        static.process(portrait_image, heads=[head]).people[0] for head in (wide, box)
    )
    assert np.allclose(expanded.heatmap, detected.heatmap, atol=1e-6)
    assert not np.allclose(unexpanded.heatmap, detected.heatmap, atol=1e-6)


def test_no_people_give_empty_matrices(static, landscape_image):
    assert static.process(landscape_image).social.mutual_gaze.shape == (0, 0)


def test_degenerate_boxes_are_processed_and_too_many_rejected(static, group_image):
    degenerate = [(100, 100, 102, 100.2), (-1e3, -1e3, 1e3, 1e3), (630, -50, 700, 3)]
    assert all(
        np.isfinite(p.heatmap).all() for p in static.process(group_image, heads=degenerate).people
    )
    with pytest.raises(GazeError, match="at most 64 heads"):
        static.process(group_image, heads=[HEADS[0]] * 65)


@pytest.mark.thorough
def test_a_delayed_result_has_the_stamp_and_the_heads_of_its_own_frame(temporal, group_image):
    assert temporal.delay == 0.2
    results = [
        temporal.process(group_image, step / 10, [(20 + step, 30, 90 + step, 120)])
        for step in range(5)
    ]
    assert [result.stamp for result in results] == [0, 0, 0, 0.1, 0.2]
    assert [result.people[0].box[0] for result in results] == [20, 20, 20, 21, 22]


@pytest.mark.thorough
def test_every_frame_has_one_result_across_a_clock_jump(temporal, group_image):
    stamps = [5, 5.1, 5.2, 1, 1.1]
    outputs = list(temporal.answers(Frame(group_image, stamp) for stamp in stamps))
    assert [result.stamp for _, result in outputs] == stamps
    assert all(len(result.people) == 5 for _, result in outputs)


def test_a_waiting_frame_survives_the_reuse_of_its_buffer(temporal, group_image):
    buffer = group_image.copy()
    for stamp in (0, 0.1):
        temporal.feed(Frame(buffer, stamp), HEADS)
    buffer[:] = 0
    ((frame, _),) = temporal.flush()
    assert np.array_equal(frame.rgb, group_image)


@pytest.mark.parametrize(("card", "file"), [("mtgs", "mtgs-temporal"), ("mtgs-temporal", "mtgs")])
def test_a_checkpoint_of_the_other_kind_is_rejected(stub_cards, card, file):
    weights = stub_cards[file].with_suffix(".safetensors")
    with pytest.raises(GazeError, match=f"does not fit model '{card}': it is a (static|temporal)"):
        Pipeline(model=stub_cards[card], weights=weights, backend="torch")
