"""The JSONL and CSV schemas are independent of the result classes."""

import csv
import json
from dataclasses import field, fields, is_dataclass, make_dataclass
from io import StringIO

import numpy as np
import pytest

from gaze_perception import types
from gaze_perception.io.csv import make_frame_writer
from gaze_perception.io.jsonl import serialize_result


def make_full_result():
    """Return a result in which every stored field has a value."""
    heatmap, matrix = np.zeros((2, 2)), np.array([[0.123456]])
    person = types.Person(
        id=1,
        box=(1.0, 2.0, 3.0, 4.0),
        head_score=0.123456,
        target=(5.0, 6.0),
        confidence=0.2,
        target_valid=True,
        looks_at_robot=False,
        in_frame=0.3,
        eye_contact=0.4,
        direction=(0.6, 0.8),
        heatmap=heatmap,
        speaking=0.5,
        head_3d=(7.0, 8.0, 9.0),
        target_3d=(10.0, 11.0, 12.0),
        direction_3d=(0.0, 0.0, 1.0),
        modality_weights={"image": 0.5, "depth": 0.3, "pose": 0.2},
        cues=types.Cues(1.0, {"é": 0.123456}, {"é": None}),
        eye_status="open",
        head_pose=types.HeadPose(0.1, 0.2, 0.3),
        eyes=types.Eyes(0.4, 0.5, 0.6, (0.0, 0.0, -1.0), 0.07),
        direction_3d_uncertainty=0.08,
        world=types.WorldGaze("map", (1, 2, 3), (4, 5, 6), (0, 1, 0), (7, 8, 9), True, 0.2, 0.08),
        engagement=types.Engagement(
            "engaged", 0.6, 0.7, 2.0, 0.2, True, (0, 0, 2), (3, 2, 1), "live"
        ),
    )
    relations = [
        types.Relation(kind, (1, id), 0.7, (5.0, 6.0), (10.0, 11.0, 12.0), "cup", id)
        for id, kind in enumerate(types.RelationKind.ALL, start=2)
    ]
    event = types.Event("eye_contact", (1,), 0.9, id=1, phase="start", start=0.5, duration=0.5)
    return types.Attention(
        stamp=1.0,
        width=640,
        height=480,
        people=[person],
        relations=relations,
        events=[event],
        objects=[types.Region("cup", (0, 0, 9, 9))],
        social=types.SocialScores(matrix, None, matrix),
        voice=types.VoiceActivity(0.8, -0.1),
        ego=types.EgoGaze((13.0, 14.0), 0.6, heatmap, 1),
    )


def add_field(value):
    """Return a deep copy in which every dataclass has one more field."""
    if isinstance(value, list):
        return list(map(add_field, value))
    if not is_dataclass(value):
        return value
    new_field = "new_field", str, field(default="unstored", kw_only=True)
    subclass = make_dataclass("Extended", [new_field], bases=(type(value),), frozen=True)
    return subclass(**{spec.name: add_field(getattr(value, spec.name)) for spec in fields(value)})


def serialize_jsonl(result):
    return serialize_result(result, "a.mp4")


def serialize_csv(result):
    file = StringIO()
    make_frame_writer(file)(types.Frame(np.zeros((1, 1, 3)), 1.0, "a.mp4"), result)
    return file.getvalue()


@pytest.mark.parametrize("serialize", [serialize_jsonl, serialize_csv])
def test_new_field_of_a_result_class_is_not_stored(serialize):
    result = make_full_result()
    extended = add_field(result)
    assert extended.people[0].cues.new_field == "unstored"
    assert serialize(extended) == serialize(result)


def test_jsonl_keys_keep_their_order():
    record = json.loads(serialize_jsonl(make_full_result()))
    assert " ".join(record) == (
        "format source stamp width height people relations events social voice ego privacy partial "
        "source_id topic rotation object_names"
    )
    assert " ".join(record["people"][0]) == (
        "id box head_score target confidence target_valid looks_at_robot in_frame eye_contact "
        "direction speaking head_3d target_3d direction_3d modality_weights cues eye_status "
        "head_pose eyes direction_3d_uncertainty world engagement"
    )
    assert " ".join(record["people"][0]["world"]) == (
        "frame head target direction velocity is_estimate head_uncertainty direction_uncertainty"
    )
    assert " ".join(record["people"][0]["engagement"]) == (
        "state score attention distance distance_uncertainty is_estimate position velocity liveness"
    )
    assert " ".join(record["people"][0]["head_pose"]) == "yaw pitch roll"
    assert " ".join(record["people"][0]["eyes"]) == "openness yaw pitch direction uncertainty"
    assert " ".join(record["events"][0]) == (
        "kind people score target target_3d object looked_at id phase start duration"
    )


def test_csv_columns_keep_their_order_and_all_get_a_value():
    _, row = csv.reader(serialize_csv(make_full_result()).splitlines())
    assert " ".join(row) == (
        "a.mp4 1.0 640 480 1 1.0 2.0 3.0 4.0 5.0 6.0 0.6 0.8 7.0 8.0 9.0 10.0 11.0 12.0 "
        "0.0 0.0 1.0 0.1235 0.2 1 0 0.3 0.4 0.5 3 4 6 7 cup 0.8 -0.1 13.0 14.0 0.6 1 "
        '0.5 0.3 0.2 {"é": 0.1235} {"é": null} 0 open 0.08 0.1 0.2 0.3 0.4 0.5 0.6 '
        "map 1 1 2 3 4 5 6 0 1 0 engaged 0.6 live 2.0 0.2 1 3 2 1"
    )
