"""Parity with the authors' outputs for seeded random weights, loaded as users load them."""

import runpy
import shutil

import numpy as np
import pytest
import torch
from scipy.special import logit
from scripted_pipeline import StubGazeEstimator, make_gaze_estimate
from stub_models import write_card

from gaze_perception import Frame, Pipeline, geometry
from gaze_perception.models.interfaces import GazePredictions
from gaze_perception.models.layers.dinov2 import DinoV2Features
from gaze_perception.models.network_loader import load_encoder
from gaze_perception.models.registry import find_model
from gaze_perception.models.tonini.estimator import MAGMA
from gaze_perception.sensors.device_image import DeviceImage

REFERENCE_DIRECTORIES = {
    "gazelle": "gazelle-vitb14-inout",
    "mtgs": "mtgs-static",
    "mtgs-temporal": "mtgs-temporal",
    "tonini": "tonini2022",
    "dinov2": "dinov2-vitb14",
}
EXTENT = np.array([640, 360, 640, 360])
SCORE_TOLERANCE, HEATMAP_TOLERANCE = 1e-4, 3e-4


class ParityReference:
    def __init__(self, source, directory):
        self.source, self.directory = source, directory
        self.tools = runpy.run_path(str(source / "seeded_weights.py"))
        self._cached = None

    def load_case(self, model, name):
        vectors = np.load(self.source / REFERENCE_DIRECTORIES[model] / "vectors.npz")
        arrays = {
            key.removeprefix(f"{name}/"): vectors[key] for key in vectors if f"{name}/" in key
        }
        return arrays | {"frames": vectors["frames"]}

    def get_pipeline(self, model, backend="torch", **inputs):
        key = model, backend, inputs
        if not self._cached or self._cached[0] != key:
            card, weights = (
                write_card(model, self.directory, inputs=inputs),
                self._write_checkpoint(model),
            )
            settings = {"backend": backend, "depth_model": "camera", "smoothing": False}
            self._cached = key, Pipeline(model=card, weights=weights, eye_model="none", **settings)
        self._cached[1].reset()
        return self._cached[1]

    def _write_checkpoint(self, model):
        """Save the weights in the authors' checkpoint format, including training-only entries."""
        path = self.directory / f"{model}.ckpt"
        if not path.exists():
            gazelle = find_model("gazelle")
            manifest = self.source / REFERENCE_DIRECTORIES[model] / "manifest.json"
            arrays = self.tools["build"](manifest, gazelle.fetch(gazelle.card.encoder))
            state = {name: torch.from_numpy(array) for name, array in arrays.items()}
            averaging = torch.optim.swa_utils.SWALR._cosine_anneal
            adapted = state | {"adv_da.weight": torch.ones(1), "multimodal_da.bias": torch.ones(1)}
            saved = {"gazelle": state, "tonini": {"model": adapted, "loss": torch.nn.MSELoss()}}
            torch.save(saved.get(model, {"state_dict": state, "swa": averaging}), path)
        return path


@pytest.fixture(scope="module")
def parity(reference_directory, temporary_cache, tmp_path_factory):
    directory = tmp_path_factory.mktemp("parity")
    yield ParityReference(reference_directory / "parity", directory)
    shutil.rmtree(directory)


def stack_heatmaps(result):
    return np.array([person.heatmap for person in result.people])


def assert_close(actual, expected, tolerance=SCORE_TOLERANCE):
    np.testing.assert_allclose(actual, expected, rtol=0, atol=tolerance)


def assert_targets_are_peaks(result, expected):
    for person, heatmap in zip(result.people, expected, strict=True):
        column, row = 64 * np.array(person.target) / EXTENT[:2]
        assert (column, row) == pytest.approx((round(column), round(row)))
        assert heatmap[round(row), round(column)] >= heatmap.max() - HEATMAP_TOLERANCE


@pytest.mark.parametrize("size", [448, 224])
def test_dinov2(parity, size):
    case, encoder = parity.load_case("dinov2", f"s{size}"), load_encoder(find_model("gazelle"))
    device_image = DeviceImage(case["frames"][0])
    image = torch.tensor(
        device_image.crop_and_resize_antialiased(
            device_image.get_full_window(), size, rounded=False
        )
    )
    normed = DinoV2Features(encoder, size, [12])(image) * encoder.norm.weight + encoder.norm.bias
    expected = case["probe/normed"]
    assert_close(
        parity.tools["probe"](normed.numpy()), expected, SCORE_TOLERANCE * abs(expected).max()
    )


@pytest.mark.parametrize("name", ["p1", "p3"])
@pytest.mark.thorough
def test_gazelle(parity, name):
    case = parity.load_case("gazelle", name)
    result = parity.get_pipeline("gazelle").process(
        case["frames"][0], heads=case["in/boxes"] * EXTENT
    )
    assert_close(stack_heatmaps(result), case["out/heatmap"], HEATMAP_TOLERANCE)
    assert_close([person.in_frame for person in result.people], case["out/inout"])
    assert_targets_are_peaks(result, case["out/heatmap"])


def test_gazelle_on_boxes_whose_reference_masks_are_empty(parity):
    case, models = parity.load_case("gazelle", "edge"), parity.get_pipeline("gazelle").models
    engines, device_image = models.engines[models.roles["gaze"]], DeviceImage(case["frames"][0])
    scene = engines["scene"](
        image=device_image.crop_and_resize_antialiased(
            device_image.get_full_window(), 448, rounded=False
        )
    )
    outputs = engines["people"](**scene, masks=case["out/head_mask"].astype(np.float32))
    assert_close(
        1 / (1 + np.exp(-outputs["heatmap_logits"])), case["out/heatmap"], HEATMAP_TOLERANCE
    )
    assert_close(outputs["in_frame_logit"], case["out/inout_logit"])

    tiny, past_left_edge, past_right_edge = geometry.boxes_to_masks(case["in/boxes"][1:], 32)
    assert tiny.any()
    assert past_left_edge.any()
    assert np.array_equal(past_right_edge, case["out/head_mask"][3])


def process_middle_frame(pipeline, case):
    """The other frames' predictions would take ten seconds each, so they are stubbed."""
    middle, results = len(case["in/frame_ok"]) // 2, []
    estimator = pipeline.models.estimators["gaze"]

    def estimate_targets(context, window):
        if context.frame.stamp == middle / 10:
            return estimator.estimate_targets(context, window)
        return GazePredictions([make_gaze_estimate((0, 0))] * len(context.tracked_heads))

    models = pipeline.models.with_estimators(
        gaze=StubGazeEstimator(estimate_targets, offsets=estimator.offsets)
    )
    pipeline = Pipeline(models=models, **pipeline.settings.model_dump())
    for index in np.flatnonzero(case["in/frame_ok"]):
        present = [box for box in case["in/boxes"][index] if box.any()]
        results += pipeline.feed(Frame(case["frames"][index], index / 10), present)
    (result,) = (result for frame, result in results if frame.stamp == middle / 10)
    return result, middle


@pytest.mark.parametrize(
    ("model", "name"),
    [
        ("mtgs", "eval_3p"),
        ("mtgs", "demo_1p"),
        ("mtgs", "demo_3p"),
        ("mtgs", "demo_3p_224"),
        ("mtgs", "demo_3p_2null"),
        ("mtgs-temporal", "eval_1p"),
        ("mtgs-temporal", "eval_3p"),
        ("mtgs-temporal", "eval_2p_gaps"),
    ],
)
@pytest.mark.thorough
def test_mtgs(parity, model, name):
    case = parity.load_case(model, name)
    inputs = {key: case[f"in/{key}"].item() for key in ("route", "scene_size", "null_slots")}
    result, middle = process_middle_frame(parity.get_pipeline(model, **inputs), case)
    expected = {key[4:]: value[middle] for key, value in case.items() if key.startswith("out/")}
    person_slots = slice(inputs["null_slots"], None)

    assert_close(stack_heatmaps(result), expected["heatmap"][person_slots], HEATMAP_TOLERANCE)
    assert_targets_are_peaks(result, expected["heatmap"][person_slots])
    assert_close(
        logit([person.in_frame for person in result.people]), expected["inout"][person_slots]
    )
    directions = np.array([person.direction for person in result.people]) / EXTENT[:2]
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    assert_close(directions, expected["gaze_vec"][person_slots])

    pairs = ~np.eye(len(expected["inout"]), dtype=bool)
    for key, table in zip(("lah", "laeo", "sa"), vars(result.social).values(), strict=True):
        target_first = np.zeros(pairs.shape)
        target_first[pairs] = expected[key]
        pair_mask = pairs[person_slots, person_slots]
        assert_close(logit(table[pair_mask]), target_first.T[person_slots, person_slots][pair_mask])


def test_mtgs_expands_detected_boxes_like_the_reference(parity):
    case = parity.load_case("mtgs", "expand")
    margin = find_model("mtgs").card.inputs.detected_margin
    assert_close(geometry.expand_boxes(case["in/boxes"], margin, EXTENT), case["out/boxes"])


@pytest.mark.parametrize("backend", ["torch", "openvino"])
@pytest.mark.thorough
def test_tonini(parity, backend):
    """The vectors include a depth map, which replaces the depth estimator's output."""
    case, pipeline = parity.load_case("tonini", "p3"), parity.get_pipeline("tonini", backend)
    vectors = np.load(parity.source / REFERENCE_DIRECTORIES["tonini"] / "vectors.npz")
    assert np.array_equal(MAGMA, vectors["depth_palette"])
    models = pipeline.models.with_estimators(depth=lambda _: vectors["depth"])
    pipeline = Pipeline(models=models, **pipeline.settings.model_dump())
    result = pipeline.process(case["frames"][0], heads=case["in/boxes"])
    if pipeline.models.get_summary()["precision"] != "float32":
        assert (
            np.corrcoef(stack_heatmaps(result).ravel(), case["out/heatmap"].ravel())[0, 1] >= 0.99
        )
        return
    assert_close(stack_heatmaps(result), case["out/heatmap"], HEATMAP_TOLERANCE)
    assert_close(logit([person.in_frame for person in result.people]), case["out/inout_logit"])
    assert_targets_are_peaks(result, case["out/heatmap"])


@pytest.mark.parametrize(("model", "name"), [("gazelle", "p3"), ("mtgs", "eval_3p")])
@pytest.mark.thorough
def test_default_backend_heatmaps_correlate_with_the_reference(parity, model, name):
    case, pipeline = parity.load_case(model, name), parity.get_pipeline(model, "auto")
    if model == "gazelle":
        boxes, expected = case["in/boxes"] * EXTENT, case["out/heatmap"]
    else:
        boxes, expected = case["in/boxes"][0], case["out/heatmap"][0, 1:]
    result = pipeline.process(case["frames"][0], heads=boxes)
    for actual_heatmap, expected_heatmap in zip(stack_heatmaps(result), expected, strict=True):
        assert np.corrcoef(actual_heatmap.ravel(), expected_heatmap.ravel())[0, 1] >= 0.99
    assert pipeline.models.get_summary()["precision"] == pipeline.models.backend.precisions[0]
