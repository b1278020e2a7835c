"""The part of a model card that describes an object detector's outputs."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, NonNegativeInt, model_validator

from gaze_perception.config.schema import ConfigModel

ClassNames = Annotated[tuple[str | None, ...], Field(min_length=1)]
"""The name of each class index; None for an index that is no object, such as the background."""


class OutputField(ConfigModel):
    """An output with one row per candidate, or some of its columns."""

    name: str
    columns: tuple[NonNegativeInt, NonNegativeInt] | None = None
    """The first column and the one after the last."""


def _expand_name(value: Any) -> Any:
    return {"name": value} if isinstance(value, str) else value


NameOrField = Annotated[OutputField, BeforeValidator(_expand_name)]


class ObjectOutputs(ConfigModel):
    boxes: NameOrField
    scores: NameOrField
    """One column per class or, with `class_indices`, a single one."""
    class_indices: NameOrField | None = None
    objectness: NameOrField | None = None
    """A factor on all of a candidate's scores."""
    transposed: bool = False
    """Whether the outputs have one column per candidate instead."""
    box_format: Literal["xyxy", "cxcywh"]
    box_unit: Literal["fraction", "pixels"]
    activation: Literal["none", "sigmoid", "softmax"] = "none"

    @model_validator(mode="after")
    def _check_activation(self) -> "ObjectOutputs":
        if self.class_indices and self.activation == "softmax":
            raise ValueError("softmax needs one score per class, so it excludes class_indices")
        return self

    def list_fields(self) -> list[OutputField]:
        fields = self.boxes, self.scores, self.class_indices, self.objectness
        return [field for field in fields if field]
