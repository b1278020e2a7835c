"""Model card of the `nano` architecture."""

from typing import Annotated, ClassVar, Literal

from pydantic import Field

from gaze_perception.models.card import CropCard, CropInputs, ImageSize


class NanoInputs(CropInputs):
    scene_size: Annotated[ImageSize, Field(multiple_of=32)]
    crop_size: Annotated[ImageSize, Field(multiple_of=32)]


class NanoCard(CropCard):
    NETWORKS: ClassVar = {
        "gaze": ("scene", "pose", "targets"),
        "heads": ("scene",),
        "head_gaze": ("pose",),
    }
    architecture: Literal["nano"]
    encoder: None = None
    inputs: NanoInputs
