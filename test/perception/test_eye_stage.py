"""The eye stage's rules, with scripted faces."""

import math
from dataclasses import replace

import numpy as np
import pytest
from eye_fixtures import StubEyeEstimator, make_eye_gaze
from rendering import INTRINSICS
from scipy.spatial.transform import Rotation
from scripted_pipeline import BLANK, make_gaze_estimate, make_head_box

from gaze_perception import geometry
from gaze_perception.perception.eyes.face import compute_head_pose

CENTER_HEAD = make_head_box(320, 240, side=100)
WIDE_INTRINSICS = np.array([[220.0, 0, 320], [0, 220, 240], [0, 0, 1]])


@pytest.fixture
def eyes():
    return StubEyeEstimator()


def process_person(pipeline, stamp=0.0, box=CENTER_HEAD, **inputs):
    (person,) = pipeline.process(BLANK, stamp, [box], **inputs).people
    return person


@pytest.mark.parametrize(
    ("face", "head_score", "expected"),
    [
        (make_eye_gaze(), 0.1, True),
        (make_eye_gaze(right=16), 0.999, False),
        (make_eye_gaze(down=-25), 0.999, False),
        (make_eye_gaze(status="closed"), 0.999, False),
        (make_eye_gaze(eye_span=24), 0.02, False),
        (make_eye_gaze(), None, True),
    ],
)
def test_the_eyes_of_a_near_face_outweigh_the_head(
    make_eye_pipeline, eyes, face, head_score, expected
):
    eyes.face = face
    pipeline = make_eye_pipeline(make_gaze_estimate((9, 9), eye_contact=head_score), eyes)
    assert process_person(pipeline).looks_at_robot == expected


@pytest.mark.parametrize(
    ("face", "side", "towards", "status", "is_read"),
    [
        (make_eye_gaze(status="covered"), 100, 1.0, "covered", True),
        (None, 100, 1.0, "no_face", True),
        (make_eye_gaze(), 30, 1.0, "too_small", False),
        (make_eye_gaze(), 100, -0.6, "turned_away", False),
    ],
)
def test_unreadable_eyes_leave_the_head_score_and_state_why(
    make_eye_pipeline, eyes, face, side, towards, status, is_read
):
    eyes.face = face
    gaze = make_gaze_estimate((9, 9), eye_contact=0.8, towards=towards)
    person = process_person(make_eye_pipeline(gaze, eyes), box=make_head_box(320, side=side))
    assert (person.eye_status, person.eye_contact, person.eyes) == (status, 0.8, None)
    assert (person.head_pose is not None) == (status == "covered")
    assert bool(eyes.views) == is_read


@pytest.mark.parametrize(("closed_seconds", "phases"), [(0.3, ["start"]), (2, ["start", "end"])])
def test_a_blink_ends_no_event_but_shut_eyes_do(make_eye_pipeline, eyes, closed_seconds, phases):
    pipeline, events, statuses = make_eye_pipeline(eyes=eyes, event_end_delay=0), [], set()
    for stamp in np.arange(0, 3, 1 / 30):
        eyes.face = make_eye_gaze(status="closed" if 0 < stamp - 1 < closed_seconds else "open")
        result = pipeline.process(BLANK, stamp, [CENTER_HEAD])
        events += result.events
        statuses.add(result.people[0].eye_status)
    assert [event.phase for event in events if event.kind == "eye_contact"] == phases
    assert statuses == {"open", "closed"}


def test_a_head_without_a_face_is_searched_five_times_a_second(make_eye_pipeline, eyes):
    eyes.face, pipeline = None, make_eye_pipeline(eyes=eyes)
    statuses = {process_person(pipeline, index / 32).eye_status for index in range(32)}
    assert (len(eyes.views), statuses) == (5, {"no_face"})


@pytest.mark.parametrize(("smoothing", "expected"), [(True, "window"), (False, None)])
def test_landmarks_are_followed_only_with_smoothing(make_eye_pipeline, eyes, smoothing, expected):
    eyes.face = make_eye_gaze()._replace(landmarks="window")
    pipeline = make_eye_pipeline(eyes=eyes, smoothing=smoothing)
    for stamp in (0, 0.1):
        process_person(pipeline, stamp)
    assert [view.previous_landmarks for view in eyes.views] == [None, expected]


def test_a_doubtful_eye_contact_score_keeps_a_valid_target(make_eye_pipeline, eyes):
    eyes.face = None
    gaze = make_gaze_estimate((300, 400), in_frame=0.9, eye_contact=0.48)
    gaze = replace(gaze, is_in_frame_conditional=True)
    pipeline = make_eye_pipeline(gaze, eyes, eye_contact_threshold=0.4)
    person = process_person(pipeline)
    assert (person.target_valid, person.in_frame) == (False, pytest.approx(0.52))
    pipeline.adjust(eye_contact_threshold=0.7)
    person = process_person(pipeline, 0.1)
    assert (person.target_valid, person.in_frame) == (True, pytest.approx(0.9))


@pytest.mark.parametrize(("right", "expected_x"), [(-25, 60), (25, 580), (4, 320)])
def test_a_glance_from_a_still_head_moves_the_target(make_eye_pipeline, eyes, right, expected_x):
    eyes.face = make_eye_gaze(right)
    gaze = make_gaze_estimate((320, 420), (60, 240, 0.3), (580, 240, 0.3), direction=(0.0, 1.0))
    gaze = replace(gaze, heatmap=gaze.heatmap[::2])  # an ONNX model's need not be square
    person = process_person(make_eye_pipeline(gaze, eyes))
    assert person.target[0] == pytest.approx(expected_x, abs=25)
    assert person.direction[0] == pytest.approx((expected_x - 320) / 260)
    assert np.array_equal(person.heatmap, gaze.heatmap)
    assert math.degrees(person.eyes.yaw) == pytest.approx(right)


def test_eye_contact_at_the_edge_of_a_wide_image_is_along_the_ray(make_eye_pipeline, eyes):
    box = make_head_box(580, 240, side=100)
    person = process_person(make_eye_pipeline(eyes=eyes), box=box, camera=WIDE_INTRINSICS)
    ray_angle = math.atan(260 / 220)
    assert person.looks_at_robot
    assert person.eyes.direction == pytest.approx((-math.sin(ray_angle), 0, -math.cos(ray_angle)))
    assert person.head_pose.yaw == pytest.approx(-ray_angle)
    (stretch_x, _), (_, stretch_y) = eyes.views[0].to_pixels
    assert stretch_x / stretch_y == pytest.approx(1 / math.cos(ray_angle), rel=0.02)


def test_the_3d_direction_is_the_eyes_and_rules_out_a_target_far_from_it(make_eye_pipeline, eyes):
    eyes.face = make_eye_gaze(right=20, down=10)
    inputs = {"depth": np.full((480, 640), 1.5, np.float32), "camera": INTRINSICS}
    person = process_person(make_eye_pipeline(eyes=eyes), **inputs)
    assert not person.target_valid
    assert person.direction_3d == pytest.approx(eyes.face.direction)
    assert 3 < math.degrees(person.direction_3d_uncertainty) < 10

    eyes.face = None
    coarse = process_person(make_eye_pipeline(eyes=eyes), **inputs)
    assert coarse.direction_3d_uncertainty > 3 * person.direction_3d_uncertainty
    assert process_person(make_eye_pipeline(eyes=eyes)).direction_3d_uncertainty is None


def test_head_angles_have_the_signs_of_rep_103():
    angles = 0.5, 0.3, -0.2
    axes = geometry.FRONTAL_HEAD_AXES @ Rotation.from_euler("ZYX", angles).as_matrix()
    pose = compute_head_pose(axes)
    assert (pose.yaw, pose.pitch, pose.roll) == pytest.approx(angles)
    assert (axes[:2, 0] > 0).all()  # the face points to the image's right and bottom
