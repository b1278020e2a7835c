"""Converts three TFLite models in Google's MediaPipe wheel to models/mediapipe.safetensors.

Usage: scripts/env python scripts/convert_mediapipe.py WHEEL OUTPUT_FILE

docs/eyes.md has the command that downloads the wheel.
"""

import sys
import tempfile
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors.torch import save_file
from torch import nn

from gaze_perception.file_utils import compute_sha256
from gaze_perception.inference.backends.openvino_library import core, openvino
from gaze_perception.inference.example_inputs import make_example_images
from gaze_perception.models.mediapipe.network import MediaPipeNetwork
from gaze_perception.types import Array

WHEEL_SHA256 = "956eb1ebc275c629e61b085b2cab89c3a5b9e93bad1bb107348d98dafb5a4bb5"  # 0.10.21
# By network: its file in the wheel, and the input value of black. White is 1.
SOURCES = {
    "detector": ("face_detection/face_detection_full_range_sparse.tflite", -1),
    "mesh": ("face_landmark/face_landmark.tflite", 0),
    "iris": ("iris_landmark/iris_landmark.tflite", 0),
}
WEIGHTED_OPERATORS = ("Convolution", "GroupConvolution", "Add", "PRelu")
MAX_ERROR = 0.1  # pixels or logits; the iris model is rounded to float16


def list_weights(node: Any, is_constant: dict[str, bool]) -> Iterator[Any]:
    """Yield the weights that `node` depends on, in post-order: the order of our parameters.

    Args:
        node: An operator of an OpenVINO model.
        is_constant: Receives, for each visited node, whether it is independent of the input.
    """
    if node.name in is_constant:
        return
    sources = [value.get_node() for value in node.input_values()]
    for source in sources:
        yield from list_weights(source, is_constant)
    flags = [is_constant[source.name] for source in sources]
    is_constant[node.name] = all(flags) and node.get_type_name() != "Parameter"
    if node.get_type_name() in WEIGHTED_OPERATORS and flags == [False, True]:
        yield node.input_value(1)


def run_model(model: Any, *inputs: Array) -> tuple[Array, ...]:
    compiled = core.compile_model(model, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
    return compiled(list(inputs)).to_tuple()


def copy_weights(model: Any, module: nn.Module) -> None:
    is_constant: dict[str, bool] = {}
    weights = [value for node in model.get_results() for value in list_weights(node, is_constant)]
    arrays = run_model(openvino.Model(weights, []))
    for parameter, array in zip(module.parameters(), arrays, strict=True):
        parameter.data = torch.tensor(array).reshape(parameter.shape).half().float()


def measure_error(model: Any, module: nn.Module, black: float) -> float:
    """Return the largest difference between the outputs of `module` and of the TFLite `model`."""
    image = make_example_images(1, model.input().shape[1])
    expected = run_model(model, (black + (1 - black) / 255 * image).astype(np.float32))
    actual = [output.detach().numpy() for output in module(torch.tensor(image))]
    pairs = zip(sorted(actual, key=np.size), sorted(expected, key=np.size), strict=True)
    return max(float(np.abs(first.ravel() - second.ravel()).max()) for first, second in pairs)


def main(wheel_path: Path, output_path: Path) -> None:
    if (digest := compute_sha256(wheel_path)) != WHEEL_SHA256:
        sys.exit(f"{wheel_path} has SHA-256 {digest}; expected {WHEEL_SHA256}")
    network = MediaPipeNetwork()
    with zipfile.ZipFile(wheel_path) as wheel, tempfile.TemporaryDirectory() as directory:
        for name, (member, black) in SOURCES.items():
            path = wheel.extract(f"mediapipe/modules/{member}", directory)
            module = network.get_submodule(name)
            copy_weights(core.read_model(path), module)
            error = measure_error(core.read_model(path), module, black)
            print(f"{name}: the outputs differ by at most {error:.4f}")
            if not error <= MAX_ERROR:
                sys.exit(f"the tolerance is {MAX_ERROR}")
    save_file({name: tensor.half() for name, tensor in network.state_dict().items()}, output_path)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
