"""Small, randomly initialized stubs of the models that tests cannot download."""

import shutil
import warnings

import pytest
import torch
import yaml
from safetensors.torch import save_file
from torch import nn

from gaze_perception.config.settings import Settings
from gaze_perception.models.auxiliary_models import find_input_models
from gaze_perception.models.dpt.network import KEY_REPLACEMENTS, Dpt
from gaze_perception.models.egogazevit.network import EgoGazeVit
from gaze_perception.models.fov3d.network import Fov3d
from gaze_perception.models.gazelle.network import Decoder
from gaze_perception.models.large.network import LargeNetwork
from gaze_perception.models.layers.dinov2 import DinoV2
from gaze_perception.models.mtgs.network import Mtgs
from gaze_perception.models.multimodal.network import Multimodal
from gaze_perception.models.nano.network import NanoNetwork
from gaze_perception.models.registry import find_model
from gaze_perception.models.sharingan.network import Sharingan
from gaze_perception.models.sharingan.social_predictor import TASKS, SocialPredictor
from gaze_perception.models.tonini.network import Tonini

SCENE_SIZE = 56
SMALL_INPUTS = {"scene_size": 64, "crop_size": 32}
SHALLOW_REPEATS = (1,) * 7  # blocks per EfficientNet stage


def write_card(name, directory, weights=None, inputs=(), **changes):
    """Save a built-in card with `changes` in `directory`, and return its path."""
    card = find_model(name).card.model_dump(mode="json", exclude_none=True) | changes
    card["inputs"] |= dict(inputs)
    if weights:
        card["weights"] = {"file": str(weights)}
    path = directory / f"{name}.yaml"
    path.write_text(yaml.safe_dump(card))
    return path


def make_random_state_dict(module):
    """Reinitialize `module` so that outputs depend on inputs and no norm is the identity."""
    torch.manual_seed(0)
    for layer in module.modules():
        if isinstance(layer, nn.Linear | nn.Conv2d):
            nn.init.kaiming_uniform_(layer.weight, nonlinearity="linear")
    state = module.state_dict()
    for name, tensor in state.items():
        if name.endswith(("gamma", "running_var")):
            tensor.uniform_(0.1, 0.3) if "gamma" in name else tensor.uniform_(0.5, 1.5)
    return state


def make_small_dpt_state():
    """Return the weights of a small DPT, with transformers' keys."""
    state = make_random_state_dict(Dpt(64, 4, (8, 16, 32, 32), 16, grid_size=6))
    state["head.4.bias"].fill_(10)  # otherwise the last ReLU may output only zeros
    state_dict = {}
    for name, tensor in state.items():
        for transformers_key, internal_key in reversed(KEY_REPLACEMENTS.items()):
            name = name.replace(internal_key, transformers_key)
        parts = ("query", "key", "value") if "query" in name else ("",)
        for part, chunk in zip(parts, tensor.chunk(len(parts)), strict=True):
            state_dict[name.replace("query", part)] = chunk.clone()
    return state_dict


class BrightSpot(nn.Module):
    """The heatmap is the first channel. In-frame is the box width, or the crops' first channel."""

    def forward(self, image, boxes, crops=None):
        spots = nn.functional.avg_pool2d(image[:, :1], 10)[:, 0] / 255
        widths = boxes[0, :, 2] - boxes[0, :, 0]
        in_frame = widths if crops is None else crops[:, 0].mean((1, 2)) / 255
        return spots + 0 * widths[:, None, None], in_frame


class FixedDetections(nn.Module):
    def forward(self, image):
        head, body, low_confidence, out_of_bounds = torch.tensor(
            [
                [7, 0.25, 0.25, 0.5, 0.5, 0.9],
                [0, 0.2, 0.2, 0.6, 1.0, 0.9],
                [7, 0.0, 0.0, 0.1, 0.1, 0.2],
                [7, 0.75, -0.1, 1.2, 0.25, 0.8],
            ]
        )
        rows = torch.stack([head, body, low_confidence, out_of_bounds])
        return rows + 0 * image.mean((1, 2, 3))[:, None, None]


def write_onnx(module, path, inputs, outputs, dynamic_axes):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        torch.onnx.export(
            module,
            tuple(torch.rand(shape) for shape in inputs.values()),
            path,
            input_names=list(inputs),
            output_names=outputs,
            dynamic_axes=dynamic_axes,
            dynamo=False,
        )
    return path


def save_stub_model(name, directory, state_dict, inputs=(), **changes):
    save_file(state_dict, directory / f"{name}.safetensors")
    return write_card(name, directory, f"{name}.safetensors", inputs, **changes)


def make_mtgs_stub(name, directory):
    state_dict = {
        f"model.{key}": tensor
        for key, tensor in make_random_state_dict(Mtgs(SCENE_SIZE, 5)).items()
    }
    if name == "mtgs":
        del state_dict["model.temp_emb"]
    return save_stub_model(name, directory, state_dict, {"scene_size": SCENE_SIZE, "crop_size": 32})


def make_gazelle_stub(name, directory):
    encoder = find_model("lite").card.encoder.model_dump()
    torch.save(
        make_random_state_dict(Decoder(384, 16, scores_in_frame=True)), directory / f"{name}.pt"
    )
    return write_card(name, directory, f"{name}.pt", {"scene_size": 224}, encoder=encoder)


def make_tonini_stub(name, directory):
    state_dict = make_random_state_dict(Tonini(64, layer_count=18))
    state_dict["decoder.bn3.bias"].fill_(1)
    return save_stub_model(name, directory, state_dict, {"scene_size": 64})


def make_multimodal_stub(name, directory, **changes):
    inputs = find_model(name).card.inputs.model_dump(mode="json") | SMALL_INPUTS | changes
    repeats = dict.fromkeys(inputs["modalities"], SHALLOW_REPEATS)
    network = Multimodal(repeats, 64, inputs["fusion"] == "late", channels=16)
    return save_stub_model(name, directory, make_random_state_dict(network), inputs)


def make_sharingan_stub(name, directory, graph=True):
    social = SocialPredictor(64, TASKS, graph=graph, speaking=True)
    network = Sharingan(64, width=64, depth=2, social=social)
    return save_stub_model(
        name, directory, make_random_state_dict(network), SMALL_INPUTS | {"speaking": True}
    )


def save_half_stub_model(name, directory, state_dict, inputs, **changes):
    """Save `state_dict` as training does: in float16, without `num_batches_tracked`."""
    halves = {key: value.half() for key, value in state_dict.items() if value.is_floating_point()}
    return save_stub_model(name, directory, halves, inputs, **changes)


def make_nano_stub(name, directory):
    state_dict = make_random_state_dict(NanoNetwork(**SMALL_INPUTS))
    state_dict["scene.detector.2.bias"][:] = torch.tensor([6, 0, 0, 1.5, 1.5])  # a few large heads
    return save_half_stub_model(name, directory, state_dict, SMALL_INPUTS, calibration=None)


def save_tiny_encoder(path, width=64, depth=6):
    """Save a random DINOv2, and return it. From a depth of 6, `large` truncates it for crops."""
    encoder = DinoV2(width, depth)
    save_file(make_random_state_dict(encoder), path)
    return encoder


def make_large_stub(name, directory):
    encoder = save_tiny_encoder(directory / "tiny_encoder.safetensors")
    inputs = {"scene_size": SCENE_SIZE, "crop_size": 28}
    state_dict = make_random_state_dict(LargeNetwork(encoder, **inputs))
    return save_half_stub_model(
        name, directory, state_dict, inputs, encoder={"file": "tiny_encoder.safetensors"}
    )


def make_onnx_gaze_stub(name, directory):
    inputs = {"image_bgr": (1, 3, 640, 640), "bboxes_x1y1x2y2": (1, 2, 4)}
    dynamic_axes = {"bboxes_x1y1x2y2": {1: "heads"}}
    write_onnx(BrightSpot(), directory / "gaze.onnx", inputs, ["heatmap", "inout"], dynamic_axes)
    return write_card(name, directory, "gaze.onnx")


def make_onnx_heads_stub(name, directory):
    inputs, dynamic_axes = {"input_bgr": (1, 3, 64, 64)}, {"input_bgr": {0: "N", 2: "H", 3: "W"}}
    write_onnx(
        FixedDetections(), directory / "heads.onnx", inputs, ["label_xyxy_score"], dynamic_axes
    )
    return write_card(name, directory, "heads.onnx")


def make_transformers_stub(name, directory):
    """Save a tiny model of the real model's class with `save_pretrained`."""
    import hub_models  # transformers takes seconds to import

    hub_models.MODELS[name]().save_pretrained(directory / name)
    hub_models.make_tokenizer().save(str(directory / name / "tokenizer.json"))
    files = {
        part: {"file": f"{name}/{part}.json"} for part in find_model(name).card.extra_artifacts
    }
    inputs = {"height": 64, "width": 48} if name == "vitpose" else {"scene_size": 64}
    return write_card(name, directory, f"{name}/model.safetensors", inputs, **files)


STUB_FACTORIES = {
    **dict.fromkeys(("mtgs", "mtgs-temporal"), make_mtgs_stub),
    **dict.fromkeys(("gazelle", "gazelle-large"), make_gazelle_stub),
    **dict.fromkeys(("gazelle-pico", "gazelle-dinov3"), make_onnx_gaze_stub),
    **dict.fromkeys(("multimodal", "privacy"), make_multimodal_stub),
    **dict.fromkeys(("vitpose", "zoedepth", "clip", "blip", "blip-vqa"), make_transformers_stub),
    "nano": make_nano_stub,
    "large": make_large_stub,
    "tonini": make_tonini_stub,
    "sharingan": make_sharingan_stub,
    "deimv2": make_onnx_heads_stub,
    "fov3d": lambda *args: save_stub_model(
        *args, make_random_state_dict(Fov3d(SHALLOW_REPEATS, 64, channels=16)), SMALL_INPUTS
    ),
    "midas": lambda *args: save_stub_model(*args, make_small_dpt_state(), {"scene_size": 64}),
    "egogazevit": lambda *args: save_stub_model(
        *args, make_random_state_dict(EgoGazeVit(width=64, depth=1))
    ),
}


class StubCards(dict):
    """Maps a model name to its stub card, created on first access, or to itself if it has none."""

    def __init__(self, directory):
        self.directory = directory

    def __missing__(self, name):
        torch.manual_seed(0)
        return self.setdefault(
            name, STUB_FACTORIES[name](name, self.directory) if name in STUB_FACTORIES else name
        )

    def get_settings(self, name):
        """Return the settings that select the stubs of a gaze model and its auxiliary models."""
        estimators = find_input_models(find_model(name).card, Settings()).items()
        return {"model": self[name]} | {
            f"{role}_model": self[spec.card.name] for role, spec in estimators
        }


@pytest.fixture(scope="session")
def stub_cards(tmp_path_factory):
    """The path of a runnable card for each downloadable model's name."""
    cards = StubCards(tmp_path_factory.mktemp("stub_cards"))
    yield cards
    shutil.rmtree(cards.directory)
