"""Model card of the `large` architecture."""

from typing import Annotated, ClassVar, Literal

from pydantic import Field

from gaze_perception.geometry import PATCH_SIZE
from gaze_perception.models.card import Artifact, CropCard, CropInputs, ImageSize


class LargeInputs(CropInputs):
    scene_size: Annotated[ImageSize, Field(multiple_of=PATCH_SIZE)]
    crop_size: Annotated[ImageSize, Field(multiple_of=PATCH_SIZE)]


class LargeCard(CropCard):
    NETWORKS: ClassVar = {"gaze": ("scene", "pose", "targets"), "head_gaze": ("pose",)}
    architecture: Literal["large"]
    encoder: Artifact
    inputs: LargeInputs
