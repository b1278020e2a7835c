"""A real portrait as a poster, and as a person who sways in front of a background."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
from rendering import INTRINSICS, render_depth
from scripted_pipeline import make_gaze_estimate, make_stub_pipeline

from gaze_perception import geometry
from gaze_perception.models.interfaces import GazePredictions
from gaze_perception.perception.liveness.depth_shape import find_shape_defect
from gaze_perception.sensors.camera import CameraModel
from gaze_perception.types import Eyes, Face

SIZE = np.array([640, 480])
HEAD_BOX = np.array([280.0, 150, 360, 250])
HEAD_DISTANCE = 1.3  # meters, at which INTRINSICS give HEAD_BOX the size of a head
HEAD_CENTER = np.array([0, -40 / 525, 1]) * (HEAD_DISTANCE + 0.1)
CONTACT = make_gaze_estimate((9, 9), eye_contact=0.95)
NOISE = np.random.default_rng(0).normal(0, 5, (560, 640, 3)).astype(np.int16)


@pytest.fixture(scope="module")
def layers(loaded_pipeline, portrait_image, landscape_image):
    """The portrait with its head in `HEAD_BOX`, the mask of its head and torso, and a backdrop."""
    loaded_pipeline.reset()
    box = np.array(loaded_pipeline.process(portrait_image).people[0].box)
    scale = 100 / (box[3] - box[1])
    shift = geometry.get_box_centers(HEAD_BOX) - scale * geometry.get_box_centers(box)
    blurred = cv2.GaussianBlur(portrait_image, (0, 0), 0.4 / scale)
    warp = np.column_stack([scale * np.eye(2), shift])
    portrait = cv2.warpAffine(blurred, warp, SIZE, borderMode=cv2.BORDER_REPLICATE)
    mask = cv2.ellipse(np.zeros((480, 640), np.float32), (320, 200), (45, 55), 0, 0, 360, 1, -1)
    mask[250:, 225:415] = 1
    return portrait, mask, cv2.resize(landscape_image, SIZE)


def render_scene(layers, sway_pixels=0.0):
    portrait, mask, backdrop = layers
    shift = np.array([[1, 0, sway_pixels], [0, 1, 0]], float)
    portrait, mask = (cv2.warpAffine(layer, shift, SIZE) for layer in (portrait, mask))
    return cv2.blendLinear(portrait, backdrop, mask, 1 - mask)


def observe(models, seconds, get_view, get_gaze=lambda stamp: CONTACT, **inputs):
    """Return the results at 5 Hz. `get_view(stamp)` gives an image and the head's box in it."""
    pipeline = make_stub_pipeline(
        models, lambda context, _: GazePredictions([get_gaze(context.frame.stamp)])
    )
    results = []
    for index in range(round(5 * seconds)):
        rgb, box = get_view(index / 5)
        noisy = cv2.add(rgb, NOISE[37 * index % 80 :][:480], dtype=cv2.CV_8U)
        results.append(pipeline.process(noisy, index / 5, [box], **inputs))
    return results


def list_engagements(results):
    return [result.people[0].engagement for result in results]


@pytest.mark.parametrize("condition", ["still", "lighting", "driving", "occlusion"])
def test_a_poster_is_never_engaged_in_a_minute(loaded_pipeline, layers, condition):
    poster = render_scene(layers)

    def get_view(stamp):
        if condition == "lighting":
            return cv2.convertScaleAbs(poster, alpha=0.8 + 0.2 * np.sin(stamp)), HEAD_BOX
        if condition == "occlusion":
            x = round(stamp % 6 * 300)
            return cv2.rectangle(
                poster.copy(), (x, 170), (x + 120, 480), (60, 40, 90), -1
            ), HEAD_BOX
        phase = np.sin(stamp / 4) if condition == "driving" else 0
        view = np.array(
            [[1 + 0.3 * phase, 0, -30 * phase], [0, 1 + 0.3 * phase, 0], [2e-4 * phase, 0, 1]]
        )
        box = cv2.perspectiveTransform(HEAD_BOX.reshape(1, 2, 2), view).ravel()
        return cv2.warpPerspective(poster, view, SIZE, borderMode=cv2.BORDER_REFLECT), box

    results = observe(loaded_pipeline.models, 60, get_view)
    assert {engagement.liveness for engagement in list_engagements(results)} == {"unconfirmed"}
    assert {event.kind for result in results for event in result.events} == {"eye_contact"}


def test_a_sway_of_a_centimeter_engages_and_a_frozen_image_ends_it(loaded_pipeline, layers):
    results = observe(
        loaded_pipeline.models,
        30,
        lambda stamp: (render_scene(layers, 4 * np.sin(1.5 * min(stamp, 5))), HEAD_BOX),
    )
    states = [engagement.state for engagement in list_engagements(results)]
    assert set(states[20:40]) == {"engaged"}
    assert states[-1] == "present"
    start = next(event for result in results for event in result.events if event.kind == "engaged")
    assert start.start == pytest.approx(0.4)  # dated back to before the confirmation


@pytest.mark.parametrize(("open_value", "expected"), [(0.8, "live"), (0.3, "unconfirmed")])
def test_a_blink_confirms_but_noise_around_half_closed_eyes_does_not(
    loaded_pipeline, layers, open_value, expected
):
    def get_gaze(stamp):
        status, openness = ("closed", 0.15) if stamp == 1 else ("open", open_value)
        return replace(CONTACT, face=Face(status, eyes=Eyes(openness)))

    poster = render_scene(layers)
    results = observe(loaded_pipeline.models, 1.6, lambda _: (poster, HEAD_BOX), get_gaze)
    assert list_engagements(results)[-1].liveness == expected


def test_with_depth_a_playing_screen_is_not_engaged(loaded_pipeline, layers):
    results = observe(
        loaded_pipeline.models,
        4,
        lambda stamp: (render_scene(layers, 3 * np.sin(2 * stamp)), HEAD_BOX),
        camera=INTRINSICS,
        depth=np.full((48, 64), HEAD_DISTANCE),
    )
    assert {(item.state, item.liveness) for item in list_engagements(results)[1:]} == {
        ("present", "flat")
    }


@pytest.mark.parametrize(
    ("scene", "expected"),
    [
        ("head", "unconfirmed"),
        ("head against a wall", "unconfirmed"),
        ("oblique wall", "flat"),
        ("billboard", "wrong_size"),
        ("phone", "wrong_size"),
        ("holes", None),
    ],
)
def test_the_shape_in_depth(scene, expected):
    head = render_depth((HEAD_CENTER, 0.11))
    slope = 1 + 0.8 * (np.arange(640) - 320) / 525
    depth = {
        "head": head,
        "head against a wall": np.minimum(head, HEAD_DISTANCE + 0.2),
        "oblique wall": HEAD_DISTANCE / slope + NOISE[:480, :, 0] / 500,
        "billboard": 3 * head,
        "phone": head / 3,
        "holes": 0 * head,
    }[scene]
    assert find_shape_defect(depth, CameraModel.from_matrix(INTRINSICS), HEAD_BOX, SIZE) == expected


def test_the_real_models_never_engage_a_noisy_portrait(pipeline, layers):
    poster = render_scene(layers)
    for index in range(10):
        noisy = cv2.add(poster, NOISE[7 * index :][:480], dtype=cv2.CV_8U)
        (person,) = pipeline.process(noisy, index / 2).people
        assert (person.engagement.state, person.engagement.score) == ("present", 0)
    assert person.engagement.attention > 0.5


@pytest.mark.thorough
def test_two_people_who_stand_still_are_engaged(pipeline, research_data_directory):
    from itertools import islice

    from gaze_perception.io.sources import open_source

    frames = islice(open_source(research_data_directory / "video/two_turning_heads.mp4"), 0, 130, 4)
    events = [event for _, result in pipeline.answers(frames) for event in result.events]
    assert {event.people for event in events if event.kind == "engaged"} == {(1,), (2,)}
