"""The JSONL format: one JSON object per frame.

The `*_KEYS` constants and `serialize_result` are the schema, in the stored order. A field of a
result class is stored only if it is listed here. Keys may be added, but never renamed or removed.
"""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, PositiveInt, field_validator

from gaze_perception.config.schema import format_unknown_name_error, read_json_lines
from gaze_perception.io.output_kinds import OutputKind
from gaze_perception.io.run_info import RunInfo
from gaze_perception.types import (
    Attention,
    Box,
    Cues,
    Engagement,
    Event,
    Eyes,
    HeadPose,
    Point,
    RelationKind,
    SocialScores,
    WorldGaze,
)

FORMAT = 1
DECIMALS = 4
PERSON_KEYS = (
    *("id", "box", "head_score", "target", "confidence", "target_valid", "looks_at_robot"),
    *("in_frame", "eye_contact", "direction", "speaking", "head_3d", "target_3d", "direction_3d"),
    *("modality_weights", "cues", "eye_status", "head_pose", "eyes", "direction_3d_uncertainty"),
    *("world", "engagement"),
)
NESTED_KEYS: dict[type, tuple[str, ...]] = {
    Cues: ("stamp", "values", "scores"),
    HeadPose: ("yaw", "pitch", "roll"),
    Eyes: ("openness", "yaw", "pitch", "direction", "uncertainty"),
    WorldGaze: (
        *("frame", "head", "target", "direction", "velocity", "is_estimate"),
        *("head_uncertainty", "direction_uncertainty"),
    ),
    Engagement: (
        *("state", "score", "attention", "distance", "distance_uncertainty", "is_estimate"),
        *("position", "velocity", "liveness"),
    ),
}
RELATION_KEYS = ("kind", "people", "score", "target", "target_3d", "object", "looked_at")
EVENT_KEYS = (*RELATION_KEYS, "id", "phase", "start", "duration")
SOCIAL_KEYS = ("looking_at_head", "mutual_gaze", "shared_attention")
VOICE_KEYS = ("probability", "bearing")
EGO_KEYS = ("target", "confidence", "looked_at")
JSONL_KIND = OutputKind.from_header(
    "JSONL result", rb'\{"format": 1, "source": "[^\n]*", "stamp": [^,]+, "width": '
)


@dataclass(frozen=True, slots=True)
class StoredEngagement:
    state: str


@dataclass(frozen=True, slots=True)
class Head:
    """The fields of a stored person that checks and reports read."""

    id: int
    box: Box
    target: Point
    target_valid: bool
    looks_at_robot: bool
    eye_contact: float | None = None
    speaking: float | None = None
    engagement: StoredEngagement | None = None


class FrameRecord(BaseModel, allow_inf_nan=False):
    """One validated line of a JSONL result. Keys added after format 1 are optional."""

    format: Literal[1]
    source: str
    stamp: float
    width: PositiveInt
    height: PositiveInt
    people: list[Head]
    events: list[Event]
    privacy: bool = False
    partial: bool = False
    source_id: str | None = None
    topic: str | None = None
    rotation: Literal[0, 90, 180, 270] = 0
    object_names: list[str] | None = None

    @field_validator("events")
    @classmethod
    def _validate_events(cls, events: list[Event]) -> list[Event]:
        for event in events:
            if event.kind not in RelationKind.ALL:
                raise ValueError(format_unknown_name_error("kind", event.kind, RelationKind.ALL))
            if not event.people:
                raise ValueError(f"event {event.id}: people must list at least one id; got []")
        return events


def is_jsonl(path: Path) -> bool:
    return path.suffix.lower() in (".jsonl", ".json")


def read_frame_records(path: Path) -> Iterator[FrameRecord]:
    """Yield the records of a JSONL result. Raises `GazeError` at the first invalid line."""
    return read_json_lines(path, FrameRecord)


def serialize_result(
    result: Attention, source: str, run: RunInfo | None = None, *, privacy: bool = False
) -> str:
    """Return one frame's result as a line of JSON, without the line terminator.

    Args:
        result: The pipeline's result for the frame.
        source: The name of the frame's recording or image file.
        run: The run metadata; by default, that of a complete run of an unidentified source.
        privacy: Whether the frame's pixels were withheld.

    Raises:
        ValueError: `result` contains NaN or infinity.
    """
    run = run or RunInfo()
    record = {
        "format": FORMAT,
        "source": source,
        "stamp": result.stamp,
        "width": result.width,
        "height": result.height,
        "people": [_serialize_fields(person, PERSON_KEYS) for person in result.people],
        "relations": [_serialize_fields(relation, RELATION_KEYS) for relation in result.relations],
        "events": [_serialize_fields(event, EVENT_KEYS) for event in result.events],
        "social": result.social and _serialize_social_scores(result.social),
        "voice": result.voice and _serialize_fields(result.voice, VOICE_KEYS),
        "ego": result.ego and _serialize_fields(result.ego, EGO_KEYS),
        "privacy": privacy,
        "partial": run.partial,
        "source_id": run.source_id,
        "topic": run.topic,
        "rotation": run.rotation,
        "object_names": sorted(
            {region.name for region in result.objects}
            | {cuboid.name for cuboid in result.regions_3d}
        ),
    }
    return json.dumps(record, allow_nan=False)


def serialize_value(value: Any) -> Any:
    """Convert a field's value to JSON types, with floats rounded to `DECIMALS`."""
    if isinstance(value, float):
        return round(value, DECIMALS)
    if isinstance(value, tuple):
        return [serialize_value(item) for item in value]
    if isinstance(value, dict):
        return {name: serialize_value(item) for name, item in value.items()}
    for nested_class, keys in NESTED_KEYS.items():
        if isinstance(value, nested_class):
            return _serialize_fields(value, keys)
    return value


def _serialize_fields(instance: object, keys: tuple[str, ...]) -> dict[str, Any]:
    return {key: serialize_value(getattr(instance, key)) for key in keys}


def _serialize_social_scores(scores: SocialScores) -> dict[str, list | None]:
    matrices = ((key, getattr(scores, key)) for key in SOCIAL_KEYS)
    return {
        key: None if matrix is None else matrix.round(DECIMALS).tolist() for key, matrix in matrices
    }
