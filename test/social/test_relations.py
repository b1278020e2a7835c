import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from scripted_pipeline import ScriptedPipeline, make_gaze_estimate, make_head_box

from gaze_perception import GazeError, geometry
from gaze_perception.models.interfaces import TargetAssignmentParameters
from gaze_perception.models.lite.estimator import LiteEstimator
from gaze_perception.types import SocialScores

A, B, C, D = (make_head_box(x) for x in (80, 240, 400, 560))
AT_A, AT_B, AT_C = (make_gaze_estimate((x, 100)) for x in (80, 240, 400))
CUP, FLOOR = (160, 350), (500, 400)


def list_relations(result):
    return sorted((relation.kind, relation.people) for relation in result.relations)


def test_the_viewer_comes_first_and_mutual_gaze_needs_both(scripted_pipeline):
    assert list_relations(
        scripted_pipeline.process_frame([(A, make_gaze_estimate(CUP)), (B, AT_A)])
    ) == [("looking_at_head", (2, 1))]
    assert list_relations(scripted_pipeline.process_frame([(A, AT_B), (B, AT_A)])) == [
        ("looking_at_head", (1, 2)),
        ("looking_at_head", (2, 1)),
        ("mutual_gaze", (1, 2)),
    ]


def test_eye_contact_and_out_of_frame_gaze_have_no_target_relation(scripted_pipeline):
    away, at_camera = (
        make_gaze_estimate((400, 100), in_frame=0.3),
        make_gaze_estimate((400, 100), eye_contact=0.9),
    )
    result = scripted_pipeline.process_frame(
        [(A, away), (B, at_camera), (C, make_gaze_estimate(CUP)), (D, away)]
    )
    assert list_relations(result) == [("eye_contact", (2,))]


def test_several_groups_each_have_their_common_target(scripted_pipeline):
    targets = [(150, 350), (490, 400), (170, 350), (510, 400)]
    result = scripted_pipeline.process_frame(
        [
            (box, make_gaze_estimate(target))
            for box, target in zip((A, B, C, D), targets, strict=True)
        ]
    )
    assert {relation.people: relation.target for relation in result.relations} == {
        (1, 3): CUP,
        (2, 4): FLOOR,
    }


def test_a_chain_of_near_targets_is_not_one_group(scripted_pipeline):
    estimates = [
        (box, make_gaze_estimate((x, 350)))
        for box, x in zip((A, B, C), (200, 225, 268), strict=True)
    ]
    assert list_relations(scripted_pipeline.process_frame(estimates)) == [
        ("shared_attention", (1, 2))
    ]


def test_those_who_look_at_one_head_share_it(scripted_pipeline):
    result = scripted_pipeline.process_frame([(A, AT_C), (B, AT_C), (C, AT_A)])
    (group,) = (relation for relation in result.relations if relation.kind == "shared_attention")
    assert (group.people, group.looked_at, group.object) == ((1, 2), 3, None)


def test_the_smallest_object_under_the_target_is_named(scripted_pipeline):
    objects = [("table", (0, 300, 640, 480)), ("cup", (140, 330, 180, 370))]
    result = scripted_pipeline.process_frame(
        [
            (A, make_gaze_estimate(CUP)),
            (B, make_gaze_estimate(CUP)),
            (C, make_gaze_estimate(FLOOR)),
        ],
        objects=objects,
    )
    assert [(relation.kind, relation.people, relation.object) for relation in result.relations] == [
        ("looking_at_object", (1,), "cup"),
        ("looking_at_object", (2,), "cup"),
        ("looking_at_object", (3,), "table"),
        ("shared_attention", (1, 2), "cup"),
    ]


def test_two_cups_are_not_shared_and_nobody_looks_at_their_own_detection(scripted_pipeline):
    objects = [
        ("cup", make_head_box(*CUP)),
        ("cup", make_head_box(*FLOOR)),
        ("person", (340, 50, 460, 300)),
    ]
    result = scripted_pipeline.process_frame(
        [
            (A, make_gaze_estimate(CUP)),
            (B, make_gaze_estimate(FLOOR)),
            (C, make_gaze_estimate((400, 250))),
        ],
        objects=objects,
    )
    assert list_relations(result) == [("looking_at_object", (1,)), ("looking_at_object", (2,))]


def test_objects_outside_the_image_are_dropped_and_malformed_ones_rejected(scripted_pipeline):
    assert (
        scripted_pipeline.process_frame(
            [], objects={"gone": (-90, 0, -9, 9), "odd": (np.nan,) * 4}
        ).objects
        == []
    )
    with pytest.raises(GazeError, match="objects must be"):
        scripted_pipeline.process_frame([], objects=[(1, 2, 3, 4)])


@pytest.mark.parametrize(
    ("score", "other_target", "shared"), [(0.9, CUP, True), (0.1, CUP, False), (0.9, FLOOR, False)]
)
def test_the_model_score_decides_shared_attention_for_close_targets(
    scripted_pipeline, score, other_target, shared
):
    model_scores = SocialScores(np.ones((2, 2)), np.ones((2, 2)), np.full((2, 2), score))
    result = scripted_pipeline.process_frame(
        [(A, make_gaze_estimate(CUP)), (B, make_gaze_estimate(other_target))], social=model_scores
    )
    assert [relation.score for relation in result.relations] == [score] * shared


def test_a_diffuse_heatmaps_target_moves_to_the_head_facing_the_viewer(pipeline):
    parameters = LiteEstimator.target_assignment
    scripted_pipeline = ScriptedPipeline(pipeline.models, target_assignment=parameters)
    bimodal = make_gaze_estimate((400, 100, 1), (240, 100, 0.8))
    result = scripted_pipeline.process_frame(
        [
            (A, bimodal),
            (B, make_gaze_estimate(CUP, direction=(-1.0, 0.0))),
            (C, make_gaze_estimate(FLOOR)),
        ]
    )
    assert list_relations(result) == [("looking_at_head", (1, 2))]
    assert geometry.boxes_contain_points(np.array(B), result.people[0].target)


@pytest.mark.parametrize(("direction_x", "expected_score"), [(-1.0, 0.8808), (1.0, 0.5)])
def test_a_regression_scores_a_head_by_where_it_faces(pipeline, direction_x, expected_score):
    parameters = TargetAssignmentParameters(head_regression=(0.0, 1.0, 1.0))
    viewer = make_gaze_estimate((240, 100), in_frame=1.0)
    other = make_gaze_estimate(FLOOR, direction=(direction_x, 0.0))
    scripted_pipeline = ScriptedPipeline(pipeline.models, target_assignment=parameters)
    (relation,) = scripted_pipeline.process_frame([(A, viewer), (B, other)]).relations
    assert (relation.people, relation.score) == ((1, 2), pytest.approx(expected_score, abs=1e-4))


TARGETS = st.tuples(
    st.sampled_from([80, 105, 240, 290, 400, 560]), st.sampled_from([100, 140, 350])
)
GAZES = st.builds(
    make_gaze_estimate, TARGETS, TARGETS, in_frame=st.floats(0, 1), eye_contact=st.floats(0, 0.7)
)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(gazes=st.lists(GAZES, min_size=4, max_size=4), has_diffuse_heatmap=st.booleans())
def test_relations_agree_with_each_other_and_with_the_targets(pipeline, gazes, has_diffuse_heatmap):
    parameters = (
        LiteEstimator.target_assignment if has_diffuse_heatmap else TargetAssignmentParameters()
    )
    scripted_pipeline = ScriptedPipeline(pipeline.models, target_assignment=parameters)
    result = scripted_pipeline.process_frame(
        list(zip((A, B, C, D), gazes, strict=True)), objects={"mat": make_head_box(240, 350)}
    )
    people = {person.id: person for person in result.people}
    by_kind = {
        kind: [relation.people for relation in result.relations if relation.kind == kind]
        for kind in ("looking_at_head", "looking_at_object", "mutual_gaze", "shared_attention")
    }
    heads = by_kind["looking_at_head"]
    viewers = [ids[0] for ids in heads + by_kind["looking_at_object"]]
    group_members = [member for group in by_kind["shared_attention"] for member in group]
    assert len(set(viewers)) == len(viewers)
    assert len(set(group_members)) == len(group_members)
    assert all(people[person_id].target_valid for person_id in viewers + group_members)
    assert all(
        geometry.boxes_contain_points(np.array(people[b].box), people[a].target) for a, b in heads
    )
    assert set(by_kind["mutual_gaze"]) == {(a, b) for a, b in heads if a < b and (b, a) in heads}
    assert not any({*pair} <= {*group} for pair in heads for group in by_kind["shared_attention"])
    assert all(0 <= relation.score <= 1 for relation in result.relations)
