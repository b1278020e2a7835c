"""Model card of the `lite` architecture."""

from typing import ClassVar, Literal

from gaze_perception.models.card import Artifact, CropCard


class LiteCard(CropCard):
    NETWORKS: ClassVar = {
        "gaze": ("scene", "pose", "targets"),
        "heads": ("scene",),
        "head_gaze": ("pose",),
    }
    architecture: Literal["lite"]
    encoder: Artifact
    weights: Artifact
