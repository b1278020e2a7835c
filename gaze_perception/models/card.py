"""The schema of model cards, and base classes that architectures share."""

from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal

import yaml
from pydantic import Field, field_validator

from gaze_perception.config.schema import ConfigModel
from gaze_perception.config.settings import parse_cues
from gaze_perception.file_utils import atomic_write_text
from gaze_perception.inference.artifact import Artifact
from gaze_perception.types import Modality

Role = Literal["gaze", "heads", "head_gaze", "eyes", "ego", "depth", "pose", "cues", "objects"]
Color = tuple[float, float, float]
ImageSize = Annotated[int, Field(ge=28, le=4096)]
UnitInterval = Annotated[float, Field(ge=0, le=1)]


class TrainingSet(ConfigModel):
    """A dataset that a model was trained on."""

    name: str
    folder: str
    split: str | None = None
    credit: str
    terms: str
    labels_sha256: str | None = None
    """Lets `gaze eval` detect labels that the model was trained on."""


class FusedCues(ConfigModel):
    """The cues that are inputs of a gaze model. Training sets every field except `words`."""

    words: tuple[str, ...] = ()
    model: str = "auto"
    """The name of the cue model that scored the training data."""
    means: tuple[float, ...] = ()
    deviations: tuple[float, ...] = ()
    """The mean and standard deviation of each cue's score over the training samples."""

    @field_validator("words")
    @classmethod
    def _normalize_words(cls, words: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(parse_cues(",".join(words)))


class ModelCard(ConfigModel):
    """The contents of a model's YAML file. Each architecture defines a subclass."""

    NETWORKS: ClassVar[dict[Role, tuple[str, ...]]]
    """The roles that the architecture supports, and the networks that each role runs."""
    IS_ONNX: ClassVar[bool] = False
    BUILDS_POINT_CLOUD: ClassVar[bool] = False
    """Whether the model builds a point cloud, and so needs depth without an unknown offset."""

    format: Literal[1]
    name: str
    description: str = ""
    architecture: str
    encoder: Artifact | None = None
    weights: Artifact | None = None
    weights_page: str | None = None
    """A web page for weights that must be downloaded manually."""
    inputs: ConfigModel
    terms: str = ""
    commercial_use: bool | None = None
    """Whether the licence of the weights allows it; None if that is not stated."""
    trained_on: str | None = None
    """The training data of third-party weights, as their makers describe it."""
    published_in: str | None = None
    published_scores: dict[str, float] | None = None
    """The metrics that the authors report."""
    training_data: list[TrainingSet] = Field(default_factory=list)
    retrain: str | None = None
    scores_method: str | None = None
    measured_scores: dict[str, float | int] = Field(default_factory=dict)

    @property
    def input_modalities(self) -> set[Modality]:
        """The input modalities."""
        return {"image"}

    @property
    def required_modalities(self) -> set[Modality]:
        """The input modalities that are required rather than optional."""
        return self.input_modalities

    @property
    def fused_cues(self) -> FusedCues:
        return getattr(self.inputs, "cues", None) or FusedCues()

    @property
    def extra_artifacts(self) -> dict[str, Artifact]:
        """The artifacts other than `weights` and `encoder`, by field name."""
        fields = ((name, value) for name, value in self if name not in ("weights", "encoder"))
        return {name: value for name, value in fields if isinstance(value, Artifact)}

    def get_build_arguments(self) -> dict[str, Any]:
        """Return the keyword arguments of the architecture's `build`, which also key its export."""
        return self.inputs.model_dump(include={"scene_size", "crop_size", "mean", "std"})

    def save(self, path: Path) -> None:
        fields = self.model_dump(mode="json", exclude_none=True)
        with atomic_write_text(path) as file:
            yaml.safe_dump(fields, file, sort_keys=False, width=100)


class TrainedCard(ModelCard):
    """A card that must specify weights."""

    weights: Artifact


class SceneInputs(ConfigModel):
    scene_size: ImageSize


class CropInputs(SceneInputs):
    crop_size: ImageSize
    crop_scale: float = Field(gt=0, le=8)
    """The size of a head crop divided by the longer side of the head box."""


class Calibration(ConfigModel):
    """Logistic regressions, fitted on held-out people, that turn heatmap mass into probability."""

    confidence: tuple[float, float]
    """The weight of the logit of the mass near the target, and the bias."""
    looking_at_head: tuple[float, float, float]
    """See `TargetAssignmentParameters.head_regression`."""


class CropCard(ModelCard):
    """A model that `CropEstimator` runs."""

    inputs: CropInputs
    calibration: Calibration | None = None


class PyramidInputs(ConfigModel):
    """Inputs of a network with a total stride of 32."""

    scene_size: Annotated[ImageSize, Field(multiple_of=32)]


class SaliencyInputs(PyramidInputs):
    crop_size: ImageSize
    crop_scale: float = Field(default=1, gt=0, le=8)
    """The size of a head crop divided by the longer side of the head box."""
    target: Literal["peak", "median"] = "peak"
    """How the heatmap is decoded: `peak` as published, or `median`, for diffuse heatmaps."""


class HeuristicCard(ModelCard):
    """An egocentric model with no network."""

    NETWORKS: ClassVar = {"ego": ()}
    encoder: None = None
    weights: None = None


class PointInputs(ConfigModel):
    point: tuple[UnitInterval, UnitInterval] = (0.5, 0.5)
    """(x, y) in the upright image, normalized to [0, 1]."""


class DepthCard(TrainedCard):
    NETWORKS: ClassVar = {"depth": ("depth",)}
    HAS_KNOWN_OFFSET: ClassVar[bool] = False
    """Whether depth is correct up to scale. An unknown offset would distort a point cloud."""

    encoder: None = None
    inputs: PyramidInputs
