"""The registry of architectures, and the lookup of models by name or card path."""

import logging
from dataclasses import dataclass
from functools import cache, reduce
from importlib import import_module
from operator import or_
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

import yaml
from pydantic import Field, TypeAdapter

from gaze_perception.config.schema import read_yaml
from gaze_perception.config.settings import CAMERA_ONLY, NO_MODEL
from gaze_perception.errors import GazeError
from gaze_perception.file_utils import compute_sha256
from gaze_perception.inference.artifact import Artifact
from gaze_perception.inference.download import download_file, get_download_path
from gaze_perception.inference.engines import EngineSet
from gaze_perception.models.card import ModelCard, Role

if TYPE_CHECKING:
    from gaze_perception.inference.exportable_module import ExportableModule

logger = logging.getLogger(__name__)

BUILT_IN_CARD_DIRECTORY = Path(__file__).parent.parent / "model_cards"
DEFAULT_CPU_MODEL = "lite"
DEFAULT_GPU_MODEL = "gazelle"
DEFAULT_HELPER_MODEL = "lite"
"""Provides the roles "heads" and "head_gaze" for a gaze model that lacks them."""
DEFAULT_EYE_MODEL = "mediapipe"


class RoleSetting(NamedTuple):
    """The setting that selects a role's model, for summaries and error messages."""

    name: str
    task: str
    fallback: str = ""
    """A value of the setting that needs no further download."""
    weights_name: str = ""
    """The setting that overrides the model's weights."""


ROLE_SETTINGS: dict[Role, RoleSetting] = {
    "gaze": RoleSetting("model", "estimate gaze targets", DEFAULT_HELPER_MODEL, "weights"),
    "heads": RoleSetting("detector", "detect heads", DEFAULT_HELPER_MODEL),
    "head_gaze": RoleSetting("head_model", "estimate gaze from a head crop", NO_MODEL),
    "eyes": RoleSetting("eye_model", "read eyes", NO_MODEL),
    "ego": RoleSetting("ego_model", "estimate egocentric gaze", weights_name="ego_weights"),
    "depth": RoleSetting("depth_model", "estimate depth", CAMERA_ONLY),
    "pose": RoleSetting("pose_model", "estimate pose", NO_MODEL),
    "objects": RoleSetting("object_model", "detect objects", NO_MODEL),
    "cues": RoleSetting("cue_model", "score cues"),
}


@dataclass(frozen=True)
class Architecture:
    """The classes and modules that implement an architecture, in `models/<directory>/`.

    They are named rather than imported, because network modules import torch and a start from
    cached engines must not.
    """

    directory: str
    card_class: str
    """The `ModelCard` subclass in the directory's `config.py`."""
    estimator_class: str = ""
    """Constructed as `estimator_class(card, engines)`. Empty for cue models, which need prompts."""
    estimator_module: str = ".estimator"
    network_module: str = ".network"
    """Defines `build(state_dict, **card.get_build_arguments())`, which returns the networks.

    For third-party ONNX files, it is the module that adapts them.
    """

    @property
    def package(self) -> str:
        return f"gaze_perception.models.{self.directory}"

    def import_attribute(self, module: str, name: str) -> Any:
        """Import `name` from `module`, which is relative to the architecture's package."""
        return getattr(import_module(module, self.package), name)


ARCHITECTURES = {
    "answering": Architecture("vlm", "AnsweringCard", network_module=".vqa"),
    "detr": Architecture("detr", "DetrCard", "ObjectEstimator", "..object_detection"),
    "dpt": Architecture("dpt", "DptCard", "DepthEstimator"),
    "ego_naive": Architecture("ego_naive", "EgoNaiveCard", "EgoBaselineEstimator"),
    "ego_prior": Architecture("ego_prior", "EgoPriorCard", "EgoPriorEstimator"),
    "egogazevit": Architecture("egogazevit", "EgoGazeVitCard", "EgoGazeVitEstimator"),
    "fov3d": Architecture("fov3d", "Fov3dCard", "Fov3dEstimator"),
    "gazelle": Architecture("gazelle", "GazelleCard", "GazelleEstimator"),
    "large": Architecture("large", "LargeCard", "CropEstimator", "..crop_estimator"),
    "lite": Architecture("lite", "LiteCard", "LiteEstimator"),
    "matching": Architecture("vlm", "MatchingCard", network_module=".image_text_matching"),
    "mediapipe": Architecture("mediapipe", "MediaPipeCard", "MediaPipeEstimator"),
    "mtgs": Architecture("mtgs", "MtgsCard", "MtgsEstimator", network_module=".export"),
    "multimodal": Architecture("multimodal", "MultimodalCard", "MultimodalEstimator"),
    "nano": Architecture("nano", "NanoCard", "DetectingCropEstimator", "..crop_estimator"),
    "onnx_gaze": Architecture(
        "onnx", "OnnxGazeCard", "OnnxGazeEstimator", network_module=".adapter"
    ),
    "onnx_heads": Architecture(
        "onnx", "OnnxHeadsCard", "OnnxHeadDetector", network_module=".adapter"
    ),
    "onnx_objects": Architecture(
        "onnx", "OnnxObjectsCard", "ObjectEstimator", "..object_detection", ".adapter"
    ),
    "sharingan": Architecture("sharingan", "SharinganCard", "SharinganEstimator"),
    "tonini": Architecture("tonini", "ToniniCard", "ToniniEstimator"),
    "vitpose": Architecture("vitpose", "VitPoseCard", "PoseEstimator"),
    "zoedepth": Architecture("zoedepth", "ZoeDepthCard", "DepthEstimator", "..dpt.estimator"),
}
"""The registry, by the `architecture` key of a model card."""


@cache
def _create_card_adapter() -> TypeAdapter[ModelCard]:
    classes = (
        architecture.import_attribute(".config", architecture.card_class)
        for architecture in ARCHITECTURES.values()
    )
    union: Any = reduce(or_, classes)
    return TypeAdapter(Annotated[union, Field(discriminator="architecture")])


def read_card(path: Path) -> ModelCard:
    """Read a YAML model card as the card class of its `architecture`."""
    return read_yaml(path, _create_card_adapter(), "model card", yaml.SafeLoader)


@dataclass(frozen=True, eq=False)
class ModelSpec:
    """A model card with its location, against which the card's files are resolved."""

    card: ModelCard
    card_file: Path
    weights_override: str = ""
    """The path of a file that overrides `card.weights`. Its SHA-256 is not checked."""

    @property
    def name(self) -> str:
        return self.card.name

    @property
    def architecture(self) -> Architecture:
        return ARCHITECTURES[self.card.architecture]

    @property
    def is_onnx_file(self) -> bool:
        return self.card.IS_ONNX

    @property
    def files(self) -> list[Artifact]:
        """The weights, followed by the encoder and any other artifacts."""
        override = self.weights_override and Artifact(
            file=str(Path(self.weights_override).expanduser().absolute())
        )
        files = (
            override or self.card.weights,
            self.card.encoder,
            *self.card.extra_artifacts.values(),
        )
        return [file for file in files if file]

    @property
    def lacks_weights(self) -> bool:
        return any(self.card.NETWORKS.values()) and not (self.weights_override or self.card.weights)

    def create_estimator(self, engines: EngineSet) -> Any:
        """Create the architecture's estimator, which implements the protocols of its roles."""
        architecture = self.architecture
        estimator_class = architecture.import_attribute(
            architecture.estimator_module, architecture.estimator_class
        )
        return estimator_class(self.card, engines)

    def load_modules(self) -> "dict[str, ExportableModule]":
        """Build the torch modules with their weights, by network name. This imports torch."""
        from gaze_perception.models.network_loader import load_networks

        return load_networks(self)

    def require_weights(self) -> None:
        """Raise `GazeError` if the model has networks but no weights."""
        if not self.lacks_weights:
            return
        setting = "ego_weights" if "ego" in self.card.NETWORKS else "weights"
        source = "it has no published weights, so"
        if self.card.weights_page:
            source = f"download the authors' from {self.card.weights_page} or"
        name = self.name if self.card_file.parent == BUILT_IN_CARD_DIRECTORY else self.card_file
        raise GazeError(
            f"'{self.name}' needs the setting {setting} (a checkpoint path); {source} "
            f"train your own with `gaze train {name} --data DATA --out DIRECTORY`"
        )

    def get_path(self, file: Artifact) -> Path:
        """Return the local path of `file`, whether or not it exists."""
        return get_download_path(file) if file.url else self.card_file.parent / file.file

    def is_fetched(self) -> bool:
        return all(self.is_intact(file) for file in self.files)

    def fetch(self, file: Artifact) -> Path:
        """Return the local path of `file`, downloading it if necessary.

        Raises:
            GazeError: The file is missing, cannot be downloaded or has the wrong SHA-256.
        """
        path = self.get_path(file)
        if file.url:
            return download_file(file, self._list_download_hints(file))
        if not path.is_file():
            raise GazeError(f"the weights file {path} does not exist")
        if not self.is_intact(file):
            raise GazeError(
                f"{path} differs from the SHA-256 on its card; to use it, set weights to that path"
            )
        return path

    def is_intact(self, file: Artifact) -> bool:
        """Return whether `file` exists and matches its SHA-256, if it has one."""
        path = self.get_path(file)
        return path.is_file() and (not file.sha256 or file.sha256 == compute_sha256(path))

    def _list_download_hints(self, file: Artifact) -> list[str]:
        if self.card.architecture == find_model(DEFAULT_HELPER_MODEL).card.architecture:
            return []  # the hints would suggest a model that needs the same files
        setting = next(ROLE_SETTINGS[role] for role in ROLE_SETTINGS if role in self.card.NETWORKS)
        hints = []
        if setting.weights_name and file is self.card.weights:
            hints.append(f"set {setting.weights_name} to the path of a trusted copy")
        if setting.fallback:
            hints.append(f"set {setting.name} to '{setting.fallback}'")
        return hints


def list_built_in_models() -> list[str]:
    return sorted(path.stem for path in BUILT_IN_CARD_DIRECTORY.glob("*.yaml"))


def find_model(name: str, weights: str = "") -> ModelSpec:
    """Read a model's card. Nothing is downloaded.

    Args:
        name: A built-in model name or the path of a card.
        weights: The path of a file that overrides the card's weights, or "".

    Raises:
        GazeError: `name` is unknown, or its card is invalid.
    """
    path = (
        BUILT_IN_CARD_DIRECTORY / f"{name}.yaml"
        if name in list_built_in_models()
        else Path(name).expanduser()
    )
    if not path.is_file():
        known = ", ".join(list_built_in_models())
        raise GazeError(f"model '{name}' is neither built in ({known}) nor the path of a card")
    if path.suffix.lower() in (".onnx", ".pt", ".ckpt", ".safetensors"):
        raise GazeError(f"{path} is a weights file; expected the path of a YAML model card")
    return ModelSpec(read_card(path), path, weights)


def find_model_for_role(role: Role, name: str) -> ModelSpec:
    """Like `find_model`, but raise `GazeError` if the model does not support `role`."""
    model, setting = find_model(name), ROLE_SETTINGS[role]
    if role not in model.card.NETWORKS:
        raise GazeError(f"{setting.name} '{model.name}' does not {setting.task}")
    if model.lacks_weights:
        raise GazeError(
            f"{setting.name} '{model.name}' has no weights; give the path of a trained card"
        )
    return model


def find_ego_model(name: str, weights: str) -> ModelSpec:
    """Like `find_model`, for the settings `ego_model` and `ego_weights`."""
    model = find_model(name, weights)
    card = model.card
    if "ego" not in card.NETWORKS:
        raise GazeError(f"ego_model '{card.name}' is not an egocentric model")
    model.require_weights()
    if weights and not card.NETWORKS["ego"]:
        raise GazeError(
            f"'{card.name}' takes no ego_weights; set ego_model to the model that {weights} is for"
        )
    return model


def select_model(name: str, weights: str, *, on_gpu: bool) -> ModelSpec:
    """Like `find_model`, but resolve "auto", to the GPU default only if that is downloaded."""
    if name != "auto":
        return find_model(name, weights)
    name = DEFAULT_CPU_MODEL
    if weights:
        reason = "weights is set without a model"
    elif not on_gpu:
        reason = "no GPU is in use"
    elif find_model(DEFAULT_GPU_MODEL).is_fetched():
        name, reason = DEFAULT_GPU_MODEL, "a GPU is in use"
    else:
        reason = (
            f"the more accurate model is not downloaded; run: gaze models fetch {DEFAULT_GPU_MODEL}"
        )
    logger.info("model 'auto' selects '%s', since %s", name, reason)
    return find_model(name, weights)
