"""`nano` and `large` at run time, with random weights unless they are built in."""

import re

import numpy as np
import onnx
import pytest
import torch
from safetensors.torch import load_file, save_file
from scipy.special import expit, logit

from gaze_perception import GazeError, Pipeline, geometry
from gaze_perception.models.export import convert_to_onnx
from gaze_perception.models.heatmaps import compute_geometric_medians
from gaze_perception.models.large import network as large
from gaze_perception.models.layers.dinov2 import DinoV2Features
from gaze_perception.models.model_set import ModelSet
from gaze_perception.models.nano.network import NanoNetwork
from gaze_perception.models.network_loader import load_encoder, load_networks, load_weights
from gaze_perception.models.registry import find_model
from gaze_perception.sensors.device_image import DeviceImage

pytestmark = pytest.mark.usefixtures("temporary_cache")

HEADS = np.array([(55 * index, 80, 55 * index + 50, 140) for index in range(11)], float)
POSE_LAYERS = {"nano": "crop.pose_head.pose", "large": "pose_head.pose"}


def run_training_network(model, image, crops):
    """Return the unfused network, and its cells, embedding and pose, as training computes them."""
    sizes = model.card.get_build_arguments()
    if model.name == "nano":
        network = NanoNetwork(**sizes).eval()
        network.load_state_dict(load_weights(model))
        return network, network.scene(image)[2], *network.crop(crops)
    encoder = load_encoder(model)
    network, depth = large.LargeNetwork(encoder, **sizes).eval(), len(encoder.blocks)
    network.load_state_dict(load_weights(model))
    tokens = DinoV2Features(encoder, sizes["scene_size"], large.get_scene_blocks(depth))(image)
    cells = network.scene(network.scene_pca(tokens[:, 1:]))
    network.attach_adapters(encoder)
    tokens = DinoV2Features(encoder, sizes["crop_size"], large.get_crop_blocks(depth))(crops)
    return network, cells, *network.pose_head(network.crop(tokens))


@pytest.mark.parametrize("backend", ["torch", "openvino"])
@pytest.mark.parametrize("name", ["nano", "large"])
@torch.no_grad()
@pytest.mark.thorough
def test_pipeline_matches_the_training_network(name, backend, stub_cards, group_image):
    model, image = find_model(str(stub_cards[name])), DeviceImage(group_image)
    inputs = model.card.inputs
    crops = image.crop_and_resize(geometry.make_square_boxes(HEADS, 1.5), inputs.crop_size)
    network, *features = run_training_network(
        model, torch.tensor(image.resize(inputs.scene_size)), torch.tensor(crops)
    )
    aspect = torch.tensor(geometry.compute_unit_area_size(640, 426)[None])
    logits, in_frame = network.decoder(
        *features, torch.tensor(HEADS / image.extent).float(), aspect
    )
    poses = features[2].numpy()

    settings = {"precision": "float32", "eye_model": "none", "eye_contact_threshold": 1}
    pipeline = Pipeline(model=stub_cards[name], backend=backend, max_people=11, **settings)
    for count in (11, 1):  # more than one pass, and fewer people than the traced example
        pipeline.reset()
        people = pipeline.process(group_image, heads=HEADS[:count]).people
        assert len(people) == count
        for index, person in enumerate(people):
            expected = expit(poses[index, 3]), expit(in_frame[index].item())
            assert (person.eye_contact, person.in_frame) == pytest.approx(expected, abs=1e-3)
            direction = geometry.normalize_vectors(poses[index, :2])
            assert person.direction == pytest.approx(direction, abs=1e-2)
            np.testing.assert_allclose(person.heatmap.ravel(), logits[index].softmax(0), rtol=1e-2)


def test_nano_needs_no_other_model_and_runs_each_network_once(stub_cards, group_image):
    pipeline, calls = Pipeline(model=stub_cards["nano"], eye_model="none", backend="torch"), []
    (engines,) = pipeline.models.engines.values()
    for name, engine in engines.by_name.items():
        engine.run.module.register_forward_hook(lambda *_, name=name: calls.append(name))
    pipeline.settings = pipeline.settings.with_overrides(max_people=8)
    assert pipeline.process(group_image).people
    assert calls == ["scene", "pose", "targets"]


@pytest.mark.parametrize(
    ("name", "output"),
    [("nano", "towards"), ("nano", "eye_contact"), ("nano", "in_frame"), ("large", "eye_contact")],
)
def test_an_untrained_output_is_unknown(name, output, stub_cards, group_image, tmp_path):
    state_dict = load_file(stub_cards[name].with_suffix(".safetensors"))
    rows = {"towards": 2, "eye_contact": 3, "in_frame": 0}
    layer = "decoder.in_frame" if output == "in_frame" else POSE_LAYERS[name]
    state_dict[f"{layer}.weight"][rows[output]] = 0
    save_file(state_dict, weights := tmp_path / "weights.safetensors")
    pipeline = Pipeline(model=stub_cards[name], weights=weights, backend="torch")
    pipeline.process(group_image, heads=HEADS[:1])
    (gaze,) = pipeline._filter.latest_gazes.values()
    assert [key for key in rows if getattr(gaze, key) is None] == [output]


def test_int8_selects_only_the_frozen_encoder(stub_cards):
    networks = load_networks(find_model(str(stub_cards["large"])))
    for name, block_count in ("scene", 6), ("pose", 5):
        nodes = onnx.load_from_string(convert_to_onnx(networks[name])).graph.node
        pattern = networks[name].io_spec.int8.layer_pattern
        projections = [node.name for node in nodes if node.name.endswith("attn/proj/MatMul")]
        selected = [node_name for node_name in projections if re.search(pattern, node_name)]
        assert len(selected) == block_count < len(projections)


def test_weights_for_another_size_are_rejected(stub_cards):
    weights = stub_cards["nano"].with_suffix(".safetensors")
    with pytest.raises(GazeError, match="does not fit model 'nano'"):
        Pipeline(model="nano", weights=weights, backend="torch")


@pytest.fixture(scope="module")
def built_in_nano():
    return ModelSet(model="nano", eye_model="none")


def test_built_in_nano_finds_a_group_and_nobody_in_empty_images(
    built_in_nano, group_image, landscape_image
):
    pipeline = Pipeline(models=built_in_nano, smoothing=False)
    people = pipeline.process(group_image).people
    assert len(people) == 5
    assert sum(person.looks_at_robot for person in people) >= 3
    noise = np.random.default_rng(0).integers(0, 4, group_image.shape, np.uint8)
    for rgb in landscape_image, noise, noise + 128:
        assert pipeline.process(rgb).people == []


def test_a_cards_calibration_maps_mass_to_confidence(built_in_nano, group_image):
    (person,) = Pipeline(models=built_in_nano).process(group_image, 0, [(9, 9, 99, 99)]).people
    weight, bias = find_model("nano").card.calibration.confidence
    (mass,) = compute_geometric_medians(person.heatmap[None])[1]
    assert person.confidence == pytest.approx(expit(weight * logit(mass) + bias))
    assert person.confidence != pytest.approx(mass, abs=0.01)
