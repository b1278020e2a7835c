"""Embeds preprocessing in a third-party ONNX graph, so that its input images stay on the GPU."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnx
from google.protobuf.message import DecodeError
from onnx import TensorProto, helper, numpy_helper

from gaze_perception.errors import GazeError, summarize_exception
from gaze_perception.inference.backends.openvino import OpenVino
from gaze_perception.inference.example_inputs import EXAMPLE_BOXES, make_example_images
from gaze_perception.inference.exported_network import write_network
from gaze_perception.inference.io_spec import IOSpec
from gaze_perception.models.object_detection import read_detections
from gaze_perception.models.onnx.config import (
    OnnxCard,
    OnnxGazeCard,
    OnnxHeadsCard,
    OnnxObjectsCard,
)
from gaze_perception.types import Array

ONNX_PREFIX = "file/"  # prepended to every name in the ONNX file, to avoid collisions


def read_onnx(path: Path, *, with_weights: bool = True) -> onnx.ModelProto:
    try:
        model = onnx.load(path, "protobuf", load_external_data=with_weights)
    except (DecodeError, onnx.checker.ValidationError) as error:
        raise GazeError(f"{path} is not a whole ONNX file: {summarize_exception(error)}") from None
    if not model.graph.node:
        raise GazeError(f"{path} is not a whole ONNX file: its graph has no nodes")
    return model


def list_external_data_files(path: Path) -> list[Path]:
    """Return the external data files that contain the weights of the ONNX file at `path`."""
    tensors = read_onnx(path, with_weights=False).graph.initializer
    entries = (entry for tensor in tensors for entry in tensor.external_data)
    return sorted({path.parent / entry.value for entry in entries if entry.key == "location"})


class Adapter:
    """Adds preprocessing nodes to an ONNX graph, and renames its inputs and outputs."""

    def __init__(self, card: OnnxCard, path: Path) -> None:
        self._card, self._path = card, path
        self._model = onnx.compose.add_prefix(read_onnx(path), ONNX_PREFIX, inplace=True)
        graph = self._graph = self._model.graph
        weights = {tensor.name for tensor in graph.initializer}
        self._inputs = {port.name: port for port in graph.input if port.name not in weights}
        self._outputs = {port.name: port for port in graph.output}
        self._preprocessing_nodes: list[onnx.NodeProto] = []
        self.example: dict[str, Array] = {}
        graph.ClearField("input")
        graph.ClearField("output")

    def add_image_input(
        self, internal_name: str, onnx_name: str, example: Array, *, per_person: bool
    ) -> None:
        inputs = self._card.inputs
        order = [2, 1, 0] if inputs.channels == "bgr" else [0, 1, 2]
        mean, std = np.array([inputs.mean, inputs.std], np.float32).reshape(2, 3, 1, 1)
        pixels = self._add_node(
            "Cast", self._declare_input(internal_name, example, per_person), to=TensorProto.FLOAT
        )
        pixels = self._add_node("Transpose", pixels, perm=[0, 3, 1, 2])
        pixels = self._add_node("Gather", pixels, np.array(order), axis=1)
        self._connect_input(
            self._add_node("Div", self._add_node("Sub", pixels, mean), std), onnx_name
        )

    def add_box_input(self, onnx_name: str, example: Array, *, per_person: bool) -> None:
        leading = [1] * (len(self.get_input_shape(onnx_name)) - 2)
        boxes = self._declare_input("boxes", example, per_person)
        self._connect_input(
            self._add_node("Reshape", boxes, np.array([*leading, -1, 4])), onnx_name
        )

    def add_constant_input(self, onnx_name: str, values: Array) -> None:
        self._graph.initializer.append(numpy_helper.from_array(values, f"constant/{onnx_name}"))
        self._connect_input(f"constant/{onnx_name}", onnx_name)

    def get_input_shape(self, onnx_name: str) -> list[int]:
        """Return the shape of an input, with 0 for dynamic axes."""
        port = self._find_port(self._inputs, onnx_name, "input")
        return [axis.dim_value for axis in port.type.tensor_type.shape.dim]

    def add_output(self, internal_name: str, onnx_name: str) -> None:
        source = self._find_port(self._outputs, onnx_name, "output").name
        self._graph.node.append(
            helper.make_node("Cast", [source], [internal_name], to=TensorProto.FLOAT)
        )
        self._graph.output.append(
            helper.make_tensor_value_info(internal_name, TensorProto.FLOAT, None)
        )

    def finalize(self) -> tuple[bytes, dict[str, Array]]:
        """Return the serialized graph and its float32 reference outputs on `example`."""
        if unconnected := [name.removeprefix(ONNX_PREFIX) for name in self._inputs]:
            raise GazeError(
                f"{self._path} has inputs that its card leaves out: {', '.join(unconnected)}"
            )
        for node in reversed(self._preprocessing_nodes):
            self._graph.node.insert(0, node)
        self._graph.ClearField("value_info")  # shapes from the file's own export may be stale
        content = self._model.SerializeToString()
        try:
            outputs = [output.name for output in self._graph.output]
            return content, OpenVino().compile_onnx(content, outputs)(**self.example)
        except RuntimeError as error:
            raise GazeError(
                f"{self._path} does not fit its card: {summarize_exception(error, 600)}"
            ) from None

    def _declare_input(self, name: str, example: Array, per_person: bool) -> str:
        shape = ["people" if per_person else 1, *example.shape[1:]]
        element_type = helper.np_dtype_to_tensor_dtype(example.dtype)
        self._graph.input.append(helper.make_tensor_value_info(name, element_type, shape))
        self.example[name] = example
        return name

    def _add_node(self, operator: str, source: str, *constants: Array, **attributes: object) -> str:
        result = f"{source}/{operator}"
        tensors = [numpy_helper.from_array(array, f"{result}/constant") for array in constants]
        self._graph.initializer.extend(tensors)
        sources = [source, *(tensor.name for tensor in tensors)]
        node = helper.make_node(operator, sources, [result], **attributes)  # type: ignore[arg-type]
        self._preprocessing_nodes.append(node)
        return result

    def _connect_input(self, source: str, onnx_name: str) -> None:
        port = self._inputs.pop(self._find_port(self._inputs, onnx_name, "input").name)
        element_type = port.type.tensor_type.elem_type
        self._preprocessing_nodes.append(
            helper.make_node("Cast", [source], [port.name], to=element_type)
        )

    def _find_port(
        self, io_spec: dict[str, onnx.ValueInfoProto], name: str, direction: str
    ) -> onnx.ValueInfoProto:
        if ONNX_PREFIX + name not in io_spec:
            known = ", ".join(key.removeprefix(ONNX_PREFIX) for key in io_spec)
            raise GazeError(f"{self._path} has no {direction} '{name}', but {known or 'no other'}")
        return io_spec[ONNX_PREFIX + name]


def write_adapted(card: OnnxCard, path: Path, output_directory: Path) -> None:
    """Adapt the ONNX file at `path`, and write it to `output_directory` as an exported network.

    Raises:
        GazeError: The file is corrupt, or its inputs or outputs do not match `card`.
    """
    adapter = Adapter(card, path)
    image = make_example_images(1, card.inputs.scene_size)
    adapter.add_image_input("image", card.inputs.image, image, per_person=False)
    io_spec, shapes = ADAPTERS[card.architecture](adapter, card)
    content, expected = adapter.finalize()
    for name, expected_shape in shapes.items():
        shape = expected[name].shape
        matches = (
            expected_size in (size, "any")
            for size, expected_size in zip(shape, expected_shape, strict=False)
        )
        if len(shape) != len(expected_shape) or not all(matches):
            raise GazeError(f"{path} outputs {name} of shape {shape}; expected {expected_shape}")
    if isinstance(card, OnnxObjectsCard):
        try:
            read_detections(expected, card.outputs, len(card.classes))
        except ValueError as error:
            raise GazeError(f"{path} does not fit its card: {error}") from None
    ((name,),) = card.NETWORKS.values()
    write_network(output_directory / name, content, io_spec, adapter.example, expected)


Shapes = dict[str, tuple[int | str, ...]]


def _adapt_gaze(adapter: Adapter, card: OnnxGazeCard) -> tuple[IOSpec, Shapes]:
    inputs, outputs = card.inputs, card.outputs
    is_dynamic = adapter.get_input_shape(inputs.boxes)[-2:-1] != [1]
    person_count = len(EXAMPLE_BOXES) if is_dynamic else 1
    adapter.add_box_input(inputs.boxes, EXAMPLE_BOXES[:person_count], per_person=is_dynamic)
    if inputs.crops:
        crops = make_example_images(person_count, inputs.crop_size)
        adapter.add_image_input("crops", inputs.crops, crops, per_person=is_dynamic)
    adapter.add_output("heatmap", outputs.heatmap)
    shapes: Shapes = {"heatmap": (person_count, "any", "any")}
    if outputs.in_frame:
        adapter.add_output("in_frame", outputs.in_frame)
        shapes["in_frame"] = (person_count,)
    per_person = {name: 0 for name in adapter.example if name != "image"}
    # Each pass encodes the scene again, so a large batch is faster.
    return IOSpec(tuple(shapes), per_person, batch=16 if is_dynamic else 1), shapes


def _adapt_heads(adapter: Adapter, card: OnnxHeadsCard) -> tuple[IOSpec, Shapes]:
    adapter.add_output("detections", card.outputs.detections)
    return IOSpec(("detections",), unordered=("detections",)), {"detections": (1, "any", 6)}


def _adapt_objects(adapter: Adapter, card: OnnxObjectsCard) -> tuple[IOSpec, Shapes]:
    if name := card.inputs.image_size:
        adapter.add_constant_input(name, np.full((1, 2), card.inputs.scene_size))
    names = tuple(dict.fromkeys(field.name for field in card.outputs.list_fields()))
    for name in names:
        adapter.add_output(name, name)
    return IOSpec(names, unordered=names), {}


ADAPTERS: dict[str, Callable[..., tuple[IOSpec, Shapes]]] = {
    "onnx_gaze": _adapt_gaze,
    "onnx_heads": _adapt_heads,
    "onnx_objects": _adapt_objects,
}
