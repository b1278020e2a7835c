"""Checks of the float16 graphs that need no GPU."""

import re
import shutil

import numpy as np
import onnx
import pytest
import torch
from onnx.reference import ReferenceEvaluator
from onnx.reference.op_run import OpRun
from scipy.special import erf

from gaze_perception.inference.backends.cuda import move_to_device
from gaze_perception.inference.engines import Engine, verify_engines
from gaze_perception.inference.exportable_module import ExportableModule
from gaze_perception.inference.exported_network import ExportedNetwork
from gaze_perception.inference.fp16 import convert_to_fp16
from gaze_perception.inference.io_spec import IOSpec
from gaze_perception.models.export import convert_to_onnx, export_network
from gaze_perception.models.network_loader import load_networks
from gaze_perception.models.registry import find_model

pytestmark = pytest.mark.usefixtures("temporary_cache")

# Each was looked up in the operator table of onnx-tensorrt, for 8.6 and for 10.
# ReduceLogSumExp is excluded because of OpenVINO: see models/layers/onnx_ops.py.
TENSORRT_OPERATORS = """
    Add And ArgMax AveragePool Cast Clip Concat Constant ConstantOfShape Conv ConvTranspose
    DepthToSpace Div Elu Equal Erf Exp Expand Flatten Gather Gemm GlobalAveragePool GreaterOrEqual
    Identity LayerNormalization LeakyRelu LessOrEqual Log MatMul MaxPool Mod Mul Pad Pow PRelu Range
    Reciprocal ReduceL2 ReduceMax ReduceMean ReduceSum Relu Reshape Resize
    ScatterND Shape Sigmoid Slice Softmax Softplus Split Sqrt Squeeze Sub Tanh Transpose Unsqueeze
    Where
"""
SLOW_MODELS = (
    "mediapipe mtgs-temporal tonini midas multimodal fov3d sharingan vitpose zoedepth clip blip "
    "blip-vqa"
)
THOROUGH_PARAMS = [pytest.param(name, marks=pytest.mark.thorough) for name in SLOW_MODELS.split()]


class MatMul(OpRun):
    """Sums in float32, as a tensor core does. NumPy's own float16 product takes minutes."""

    def _run(self, left, right):
        return ((left.astype(np.float32) @ right.astype(np.float32)).astype(left.dtype),)


class Erf(OpRun):
    def _run(self, values):
        return (erf(values).astype(values.dtype),)


def create_reference_runner(content):
    """Unlike the CPU runtimes, ONNX's own evaluator rounds every float16 value."""
    evaluator = ReferenceEvaluator(content, new_ops=[MatMul, Erf])
    return lambda **inputs: dict(
        zip(evaluator.output_names, evaluator.run(None, inputs), strict=True)
    )


@pytest.fixture(
    scope="module", params=["lite", "nano", "large", "gazelle", "egogazevit", *THOROUGH_PARAMS]
)
def exported(request, stub_cards, tmp_path_factory):
    model = find_model(str(stub_cards[request.param]))
    graphs, directory = load_networks(model), tmp_path_factory.mktemp("export")
    for name, graph in graphs.items():
        export_network(graph, directory / name)
    networks = [ExportedNetwork.read(model, directory / name) for name in graphs]
    yield (
        graphs,
        networks,
        {network.name: convert_to_fp16(network.read_onnx()) for network in networks},
    )
    shutil.rmtree(directory)


def test_fp16_graph_uses_tensorrt_operators_and_float32_norms(exported):
    for content in exported[2].values():
        model = onnx.shape_inference.infer_shapes(content, check_type=True, strict_mode=True)
        graph = model.graph
        types = {port.name: port.type.tensor_type.elem_type for port in graph.value_info}
        types |= {port.name: port.type.tensor_type.elem_type for port in graph.input}
        assert [opset.version for opset in model.opset_import] == [17]
        assert sorted({node.op_type for node in graph.node} - set(TENSORRT_OPERATORS.split())) == []
        assert {port.type.tensor_type.elem_type for port in graph.output} == {
            onnx.TensorProto.FLOAT
        }
        for node in graph.node:
            input_types = {types.get(name) for name in node.input}
            assert onnx.TensorProto.UINT8 not in input_types or node.op_type == "Cast"
            if node.op_type.startswith(("LayerNorm", "Reduce")):
                assert onnx.TensorProto.FLOAT16 not in input_types
            if node.op_type in ("MatMul", "Conv"):
                assert onnx.TensorProto.FLOAT not in input_types


def test_fp16_graph_passes_verification(exported):
    _, networks, fp16_graphs = exported
    engines = {
        network.name: Engine(create_reference_runner(fp16_graphs[network.name]), network.io_spec)
        for network in networks
    }
    assert 1e-4 < verify_engines(networks, engines) < 0.05


def test_every_int8_selection_matches_a_layer(exported):
    """Unlike an int8 build, this also runs on a CPU without VNNI."""
    for network in exported[1]:
        if selection := network.io_spec.int8:
            nodes = onnx.load_from_string(network.read_onnx()).graph.node
            names = [node.name for node in nodes if node.op_type == "MatMul"]
            assert any(re.search(selection.layer_pattern, name) for name in names)
            assert selection.calibration_input in network.example


def test_a_square_that_would_overflow_stays_in_float32():
    class Energy(torch.nn.Linear):
        def forward(self, values):
            return super().forward(values).square().sum(-1).sqrt()

    layer = Energy(4, 4, bias=False)
    layer.weight.data = torch.eye(4)
    example = {"values": np.full((1, 4), 400, np.float32)}
    half = convert_to_fp16(convert_to_onnx(ExportableModule(layer, example, IOSpec(("energy",)))))
    assert create_reference_runner(half)(**example)["energy"] == 800


def test_torch_half_precision_passes_verification(exported):
    """Run the cuda backend's conversion on the CPU. It modifies the fixture's modules."""
    graphs, networks, _ = exported

    def create_engine(graph):
        compute = move_to_device(graph, "cpu", half=True)

        def run(**inputs):
            outputs = compute({name: torch.as_tensor(array) for name, array in inputs.items()})
            return {name: tensor.numpy() for name, tensor in outputs.items()}

        return Engine(run, graph.io_spec)

    assert (
        1e-4
        < verify_engines(networks, {name: create_engine(graph) for name, graph in graphs.items()})
        < 0.05
    )
