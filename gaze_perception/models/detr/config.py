"""Model card of the `detr` architecture."""

from typing import ClassVar, Literal

from gaze_perception.models.card import PyramidInputs, TrainedCard
from gaze_perception.models.object_card import ClassNames, ObjectOutputs

OUTPUTS = ObjectOutputs.model_validate(
    {
        "boxes": "boxes",
        "scores": "logits",
        "box_format": "cxcywh",
        "box_unit": "fraction",
        "activation": "softmax",
    }
)


class DetrCard(TrainedCard):
    NETWORKS: ClassVar = {"objects": ("objects",)}
    architecture: Literal["detr"]
    encoder: None = None
    inputs: PyramidInputs
    classes: ClassNames
    """The last entry is null, for "no object"."""

    @property
    def outputs(self) -> ObjectOutputs:
        return OUTPUTS
