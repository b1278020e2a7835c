"""Model cards of third-party ONNX files."""

from typing import Any, ClassVar, Literal

from pydantic import Field

from gaze_perception.config.schema import ConfigModel
from gaze_perception.models.card import Color, ImageSize, SceneInputs, TrainedCard
from gaze_perception.models.object_card import ClassNames, ObjectOutputs


class OnnxInputs(SceneInputs):
    """`image`, `boxes` and `crops` are the names of the file's inputs."""

    image: str
    channels: Literal["rgb", "bgr"]
    mean: Color = (0, 0, 0)
    std: Color = (1, 1, 1)
    """`mean` and `std` apply to values from 0 to 255, in the order of `channels`."""


class OnnxGazeInputs(OnnxInputs):
    boxes: str
    smallest_head: float = Field(default=0.032, ge=0, le=0.5)
    """Minimum box size as a fraction of the image, so that no head prompt is empty."""
    crops: str | None = None
    crop_size: ImageSize = 224
    crop_scale: float = Field(default=1, gt=0, le=8)


class OnnxObjectsInputs(OnnxInputs):
    image_size: str | None = None
    """The name of an input that takes the image's size, to which the file scales its boxes."""


class OnnxGazeOutputs(ConfigModel):
    heatmap: str
    in_frame: str | None = None
    logits: bool = False


class OnnxHeadsOutputs(ConfigModel):
    detections: str
    head_class: int


class OnnxCard(TrainedCard):
    IS_ONNX: ClassVar = True
    encoder: None = None
    inputs: OnnxInputs
    outputs: ConfigModel

    def get_build_arguments(self) -> dict[str, Any]:
        return self.model_dump(include={"inputs", "outputs"})


class OnnxGazeCard(OnnxCard):
    NETWORKS: ClassVar = {"gaze": ("gaze",)}
    architecture: Literal["onnx_gaze"]
    inputs: OnnxGazeInputs
    outputs: OnnxGazeOutputs


class OnnxHeadsCard(OnnxCard):
    NETWORKS: ClassVar = {"heads": ("heads",)}
    architecture: Literal["onnx_heads"]
    outputs: OnnxHeadsOutputs


class OnnxObjectsCard(OnnxCard):
    NETWORKS: ClassVar = {"objects": ("objects",)}
    architecture: Literal["onnx_objects"]
    inputs: OnnxObjectsInputs
    outputs: ObjectOutputs
    classes: ClassNames

    def get_build_arguments(self) -> dict[str, Any]:
        return self.model_dump(include={"inputs", "outputs", "classes"})
