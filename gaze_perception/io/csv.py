"""The CSV format: one row per person per frame, and one row for a frame without people.

`COLUMNS` is the schema. New columns are only ever appended, so no part of it is derived from a
runtime class or enumeration.
"""

import csv
import json
import re
import unicodedata
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, TextIO

from gaze_perception.io.jsonl import serialize_value
from gaze_perception.io.output_kinds import OutputKind, read_header
from gaze_perception.io.run_info import RunInfo
from gaze_perception.types import Attention, Frame, Person

# Spreadsheets skip leading whitespace and invisible characters before they look for an operator.
FORMULA_PREFIX = re.compile(r" *[\0\t\n\r]|[\s\0-\x1f\u200b-\u200f\u2060\ufeff]*[-=+@]")
VECTOR_COLUMNS = {
    "box": ("box_x0", "box_y0", "box_x1", "box_y1"),
    "target": ("target_x", "target_y"),
    "direction": ("direction_x", "direction_y"),
    "head_3d": ("head_3d_x", "head_3d_y", "head_3d_z"),
    "target_3d": ("target_3d_x", "target_3d_y", "target_3d_z"),
    "direction_3d": ("direction_3d_x", "direction_3d_y", "direction_3d_z"),
}
SCALAR_COLUMNS = (
    *("head_score", "confidence", "target_valid", "looks_at_robot", "in_frame", "eye_contact"),
    "speaking",
)
# Each is a relation kind, and lists the ids of the other people in those relations.
RELATION_COLUMNS = ("looking_at_head", "mutual_gaze", "shared_attention", "joint_attention")
WEIGHT_COLUMNS = {"image": "image_weight", "depth": "depth_weight", "pose": "pose_weight"}
# By the field of `Person` that holds them, the column of each nested field, or those of a vector.
NESTED_COLUMNS: dict[str, dict[str, str | tuple[str, ...]]] = {
    "head_pose": {"yaw": "head_yaw", "pitch": "head_pitch", "roll": "head_roll"},
    "eyes": {"openness": "eye_openness", "yaw": "eye_yaw", "pitch": "eye_pitch"},
    "world": {
        "frame": "world_frame",
        "is_estimate": "world_is_estimate",
        **{
            key: (f"world_{key}_x", f"world_{key}_y", f"world_{key}_z")
            for key in ("head", "target", "direction")
        },
    },
    "engagement": {
        "state": "engagement",
        "score": "engagement_score",
        "liveness": "liveness",
        "distance": "distance",
        "distance_uncertainty": "distance_uncertainty",
        "is_estimate": "distance_is_estimate",
        "velocity": ("velocity_x", "velocity_y", "velocity_z"),
    },
}
APPENDED_SCALAR_COLUMNS = ("eye_status", "direction_3d_uncertainty")
COLUMNS = (
    *("source", "stamp", "width", "height", "id"),
    *(column for columns in VECTOR_COLUMNS.values() for column in columns),
    *SCALAR_COLUMNS,
    *RELATION_COLUMNS,
    "looking_at_object",
    *("voice_probability", "voice_bearing"),
    *("ego_target_x", "ego_target_y", "ego_confidence", "ego_looked_at"),
    *WEIGHT_COLUMNS.values(),
    *("cue_values", "cue_scores"),
    "partial",
    *APPENDED_SCALAR_COLUMNS,
    *(
        column
        for nested_columns in NESTED_COLUMNS.values()
        for columns in nested_columns.values()
        for column in ((columns,) if isinstance(columns, str) else columns)
    ),
)


def make_table_kind(name: str, columns: Sequence[str], last_required_column: str) -> OutputKind:
    """Match a header that is a prefix of `columns`, since each version only appends columns."""

    def has_matching_header(path: Path) -> bool:
        header = read_header(path).splitlines()[0].decode(errors="replace").split(",")
        return last_required_column in header and header == list(columns[: len(header)])

    return OutputKind(name, has_matching_header)


CSV_KIND = make_table_kind("CSV result", COLUMNS, "cue_scores")


def make_row_writer(file: TextIO, columns: Sequence[str]) -> Callable[[Mapping[str, Any]], None]:
    """Write the header and return write(row). Columns that a row omits are left empty."""
    writer = csv.DictWriter(file, columns)
    writer.writeheader()
    return lambda row: writer.writerow({name: _format_cell(value) for name, value in row.items()})


def make_frame_writer(
    file: TextIO, run: RunInfo | None = None
) -> Callable[[Frame, Attention], None]:
    """Write the header and return write(frame, result)."""
    write_row = make_row_writer(file, COLUMNS)

    def write(frame: Frame, result: Attention) -> None:
        frame_cells = _make_frame_cells(frame, result) | {"partial": bool(run and run.partial)}
        for cells in [_make_person_cells(person, result) for person in result.people] or [{}]:
            write_row(frame_cells | cells)

    return write


def _format_cell(value: Any) -> Any:
    """Prefix text that a spreadsheet could evaluate. NFKC maps full-width operators to ASCII."""
    if isinstance(value, str) and FORMULA_PREFIX.match(unicodedata.normalize("NFKC", value)):
        return f"'{value}"
    return int(value) if isinstance(value, bool) else value


def _make_frame_cells(frame: Frame, result: Attention) -> dict[str, Any]:
    cells: dict[str, Any] = {
        "source": frame.source,
        "stamp": result.stamp,
        "width": result.width,
        "height": result.height,
    }
    if voice := result.voice:
        cells["voice_probability"] = serialize_value(voice.probability)
        cells["voice_bearing"] = serialize_value(voice.bearing)
    if ego := result.ego:
        cells["ego_target_x"], cells["ego_target_y"] = serialize_value(ego.target)
        cells["ego_confidence"] = serialize_value(ego.confidence)
        cells["ego_looked_at"] = ego.looked_at
    return cells


def _make_person_cells(person: Person, result: Attention) -> dict[str, Any]:
    scalar_columns = "id", *SCALAR_COLUMNS, *APPENDED_SCALAR_COLUMNS
    cells = {column: serialize_value(getattr(person, column)) for column in scalar_columns}
    for field, nested_columns in NESTED_COLUMNS.items():
        values = serialize_value(getattr(person, field))
        for key, columns in nested_columns.items() if values else ():
            if isinstance(columns, str):
                cells[columns] = values[key]
            else:
                cells.update(zip(columns, values[key] or (), strict=False))
    for field, columns in VECTOR_COLUMNS.items():
        cells.update(zip(columns, serialize_value(getattr(person, field)) or (), strict=False))
    if weights := person.modality_weights:
        for modality, column in WEIGHT_COLUMNS.items():
            cells[column] = serialize_value(weights.get(modality))
    if cues := person.cues:
        cells["cue_values"] = json.dumps(serialize_value(cues.values), ensure_ascii=False)
        cells["cue_scores"] = json.dumps(serialize_value(cues.scores), ensure_ascii=False)
    relations = [relation for relation in result.relations if person.id in relation.actors]
    for kind in RELATION_COLUMNS:
        ids = {id for relation in relations if relation.kind == kind for id in relation.people}
        cells[kind] = " ".join(map(str, sorted(ids - {person.id})))
    for relation in relations:
        if relation.kind == "looking_at_object":
            cells["looking_at_object"] = relation.object
    return cells
