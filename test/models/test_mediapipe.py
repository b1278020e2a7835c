"""The eye model on real faces."""

import itertools
import math

import av
import cv2
import numpy as np
import pytest

from gaze_perception import Pipeline
from gaze_perception.inference.engines import Engine
from gaze_perception.sensors.resize import crop_and_resize, warp_window


def read_frames(path, step=1, stop=None):
    """Yield (stamp, rgb) for every `step`th frame."""
    with av.open(path) as container:
        for frame in itertools.islice(container.decode(video=0), 0, stop, step):
            yield frame.time, frame.to_ndarray(format="rgb24")


def find_people(models, rgb, **settings):
    people = Pipeline(models=models, **settings).process(np.ascontiguousarray(rgb)).people
    return sorted(people, key=lambda person: person.center[0])


def test_a_group_has_eye_contact_except_behind_sunglasses(face_models, group_image):
    wearer, *others = find_people(face_models, group_image)
    assert (wearer.eye_status, wearer.eyes) == ("covered", None)
    assert wearer.head_pose is not None
    assert [(person.eye_status, person.looks_at_robot) for person in others] == [("open", True)] * 4


def test_no_head_is_detected_in_a_landscape(face_models, landscape_image):
    assert find_people(face_models, landscape_image) == []
    (person,) = Pipeline(models=face_models).process(landscape_image, 0, [(9, 9, 99, 99)]).people
    assert (person.eye_status, person.eye_contact) == ("no_face", None)


def test_shut_and_averted_eyes_are_no_eye_contact(
    make_eye_pipeline, face_models, sample_media_directory
):
    detector, pipeline, people = Pipeline(models=face_models), make_eye_pipeline(), []
    for stamp, rgb in read_frames(sample_media_directory / "WolfgangLanger_Pexels.mp4", step=12):
        boxes = [person.box for person in detector.process(rgb, stamp).people]
        people += pipeline.process(rgb, stamp, boxes).people  # its head model says 0.95
    assert len(people) > 30
    assert np.mean([person.looks_at_robot for person in people]) <= 0.1
    assert {person.eye_status for person in people[2:6]} == {"closed"}


def test_eye_movements_have_the_right_side_and_order(face_models, research_data_directory):
    pipeline, sides = Pipeline(models=face_models), []
    path = research_data_directory / "video/openface_eye_movements.mp4"
    for stamp, rgb in read_frames(path, step=3, stop=200):
        (person,) = pipeline.process(rgb, stamp).people
        assert abs(person.head_pose.yaw) < math.radians(8)
        if abs(person.eyes.yaw) > math.radians(10):
            sides.append("right" if person.eyes.yaw > 0 else "left")  # of the image
    # Model-labelled from the frames.
    assert [side for side, _ in itertools.groupby(sides)] == ["right", "left"] * 3 + ["right"]


def test_a_mirror_image_mirrors_the_angles(face_models, portrait_image):
    (person,), (mirrored,) = (
        find_people(face_models, rgb) for rgb in (portrait_image, portrait_image[:, ::-1])
    )
    assert abs(person.head_pose.yaw) > 0.1
    for actual, expected in (
        (mirrored.head_pose.yaw, -person.head_pose.yaw),
        (mirrored.head_pose.pitch, person.head_pose.pitch),
        (mirrored.eyes.yaw, -person.eyes.yaw),
    ):
        assert actual == pytest.approx(expected, abs=0.07)


def test_a_camera_on_its_side_gives_the_same_eyes_in_its_own_frame(face_models, portrait_image):
    (upright,) = find_people(face_models, portrait_image)
    (rotated,) = find_people(face_models, np.rot90(portrait_image), rotation=90)
    assert rotated.eye_contact == pytest.approx(upright.eye_contact, abs=0.03)
    assert rotated.eyes.yaw == pytest.approx(upright.eyes.yaw, abs=0.02)
    assert rotated.head_pose.roll - upright.head_pose.roll == pytest.approx(math.pi / 2, abs=0.05)
    x, y, z = upright.eyes.direction
    assert rotated.eyes.direction == pytest.approx((y, -x, z), abs=0.03)


def test_a_followed_face_needs_no_detection(face_models, portrait_image, monkeypatch):
    (person,) = find_people(face_models, portrait_image)
    engines, calls = face_models.engines[face_models.roles["eyes"]].by_name, []
    run_engine = Engine.__call__

    def record_call(engine, **inputs):
        calls.extend(name for name in engines if engines[name] is engine)
        return run_engine(engine, **inputs)

    pipeline = Pipeline(models=face_models)
    pipeline.process(portrait_image, 0, [person.box])
    monkeypatch.setattr(Engine, "__call__", record_call)
    pipeline.process(portrait_image, 0.03, [person.box])
    assert calls == ["mesh", "iris"]


def test_chroma_subsampling_barely_changes_eye_contact(face_models, group_image):
    yuv = cv2.cvtColor(group_image, cv2.COLOR_RGB2YUV_I420)
    scores, subsampled_scores = (
        np.array([person.eye_contact for person in find_people(face_models, rgb)])
        for rgb in (group_image, cv2.cvtColor(yuv, cv2.COLOR_YUV2RGB_I420))
    )
    assert np.median(abs(scores - subsampled_scores)) < 0.03


def test_an_unrotated_window_is_the_plain_crop(portrait_image):
    box = np.array([40.0, 60, 240, 260])
    warped = warp_window(portrait_image, np.array([140, 160]), 200 * np.eye(2), 64)
    assert np.abs(warped.astype(int) - crop_and_resize(portrait_image, box, 64)).max() <= 1
