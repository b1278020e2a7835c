"""Tiles, crops and panoramas. A stub detects red squares down to a twentieth of its input."""

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scripted_pipeline import StubGazeEstimator, make_gaze_estimate

from gaze_perception import GazeError, Pipeline, geometry
from gaze_perception.models.detection import Detections
from gaze_perception.models.interfaces import GazePredictions
from gaze_perception.perception.search.tiles import DETECTOR_RANGE, plan_search
from gaze_perception.perception.search.views import Area
from gaze_perception.sensors.camera import CameraModel
from gaze_perception.types import GazeEstimate


class SquareDetector:
    def __init__(self):
        self.call_count = 0

    def detect_heads(self, context, threshold):
        self.call_count += 1
        mask = cv2.inRange(context.image.rgb, (200, 0, 0), (255, 255, 255))
        contours, _ = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
        boxes = np.reshape([cv2.boundingRect(contour) for contour in contours], (-1, 4)).astype(
            float
        )
        boxes = boxes[boxes[:, 2:].max(1) >= max(mask.shape) / DETECTOR_RANGE]
        boxes[:, 2:] += boxes[:, :2]
        return Detections(boxes, np.full(len(boxes), 0.9))


def look_to_the_right(context, _):
    """Each target is 100 pixels to the right of its head."""
    heatmap, targets = (
        make_gaze_estimate((320, 240)).heatmap,
        geometry.get_box_centers(context.boxes),
    )
    gazes = [GazeEstimate((x + 100, y), 0.8, (1, 0), 0.9, 0, heatmap) for x, y in targets.tolist()]
    return GazePredictions(gazes)


@pytest.fixture
def make_pipeline(loaded_pipeline):
    def make(**settings):
        gaze = StubGazeEstimator(look_to_the_right)
        estimators = {"heads": SquareDetector(), "gaze": gaze, "head_gaze": None, "eyes": None}
        return Pipeline(models=loaded_pipeline.models.with_estimators(**estimators), **settings)

    return make


def draw_heads(size, *squares):
    """Each square is (x, y, side), and may cross the right edge."""
    rgb = np.zeros((size[1], size[0], 3), np.uint8)
    for x, y, side in squares:
        rgb[y : y + side, (x + np.arange(side)) % size[0], 0] = 255
    return rgb


def list_boxes(result):
    return sorted(np.round(person.box).astype(int).tolist() for person in result.people)


@given(
    st.sampled_from([(1280, 720), (1920, 1080), (1080, 1920), (1920, 270), (3840, 1920)]),
    st.tuples(st.floats(0, 1), st.floats(0, 1)),
    st.integers(24, 110),
    st.booleans(),
)
def test_every_head_lies_whole_in_a_tile_that_resolves_it(size, position, side, wraps):
    plan = plan_search(Area((0, 0, *size), False, wraps, wraps), 24)
    start = (np.array(size) - (0 if wraps else side, side)) * position
    windows = [tile.window for tile in plan.tiles if side <= tile.max_head_size]
    windows += [(0, 0, *size)] * plan.has_overview
    windows = np.array(
        windows + [np.subtract(window, (-size[0], 0) * 2) for window in windows] * wraps
    )
    is_inside = ((windows[:, :2] <= start + 1) & (start + side - 1 <= windows[:, 2:])).all(1)
    assert (is_inside & (geometry.get_box_sizes(windows).max(1) <= DETECTOR_RANGE * side + 1)).any()


def test_vga_needs_no_tiles():
    assert plan_search(Area((0, 0, 640, 480), False, False, False), 0) == (True, ())


@pytest.mark.parametrize("rotation", [0, 90])
def test_the_first_frame_has_every_head_once(make_pipeline, rotation):
    squares = [(0, 0, 24), (400, 350, 24), (900, 500, 70), (1300, 300, 150), (1896, 1056, 24)]
    result = make_pipeline(rotation=rotation).process(draw_heads((1920, 1080), *squares))
    assert list_boxes(result) == [[x, y, x + side, y + side] for x, y, side in squares]


def test_min_head_size_trades_range_for_time(make_pipeline):
    pipeline = make_pipeline(min_head_size=100)
    assert not pipeline.process(draw_heads((1920, 1080), (400, 350, 24))).people
    assert pipeline.models.estimators["heads"].call_count == 1


def test_a_small_head_is_found_followed_and_lost_within_the_budget(make_pipeline):
    pipeline, ids = make_pipeline(), []
    for index in range(100):
        x = 300 + 4 * index
        result = pipeline.process(
            draw_heads((1920, 1080), *[(x, 500, 26)] * (5 <= index < 90)), index / 30
        )
        ids.append([person.id for person in result.people])
        assert all(abs(person.box[0] - x) < 8 for person in result.people)
        if index == 0:
            pipeline.models.estimators["heads"].call_count = 0
    assert ids[45:90] == [[1]] * 45
    assert ids[90:] == [[]] * 10
    assert pipeline.models.estimators["heads"].call_count <= 1.5 * 99


def test_a_panorama_has_gaze_in_a_view_around_each_person(make_pipeline):
    result = make_pipeline().process(draw_heads((2400, 300), (200, 60, 60), (1900, 90, 60)))
    targets = sorted(person.target for person in result.people)
    assert targets == [pytest.approx((330, 90)), pytest.approx((2030, 120))]
    for person in result.people:
        column = person.heatmap.sum(0).argmax() / person.heatmap.shape[1]
        assert 2400 * column == pytest.approx(person.center[0], abs=120)


def test_a_person_crosses_the_seam_of_a_360_degree_camera(make_pipeline):
    pipeline = make_pipeline(panorama="360")
    for index, x in enumerate(range(1090, 1260, 10)):
        (person,) = pipeline.process(draw_heads((1200, 600), (x, 280, 40)), index / 10).people
        assert person.id == 1
        assert person.center[0] == pytest.approx((x + 20) % 1200, abs=8) or x == 1180
        assert 0 <= person.target[0] <= 1200
    assert person.engagement.position[2] == pytest.approx(-1.1, abs=0.15)  # behind the camera


@pytest.mark.parametrize("has_info", [False, True])
def test_crop_selects_one_lens_of_a_stereo_pair(make_pipeline, has_info):
    rgb = draw_heads((1280, 480), (300, 220, 40), (940, 220, 40))
    stretched = CameraModel.from_matrix([[1000, 0, 640], [0, 500, 240], [0, 0, 1]])
    pipeline = make_pipeline(crop=(0.5, 0, 1, 1))
    (person,) = pipeline.process(rgb, camera=stretched if has_info else None).people
    assert (person.box, person.target) == ((940, 220, 980, 260), (1060, 240))
    assert person.engagement.position[:2] == pytest.approx((0, 0), abs=1e-6)


@pytest.mark.parametrize(
    "settings", [{"crop": (0, 0, 640, 480)}, {"crop": (0.5, 0, 0.5, 1)}, {"min_head_size": 3}]
)
def test_an_impossible_search_is_refused(settings):
    with pytest.raises(GazeError, match=next(iter(settings))):
        Pipeline(**settings)


def test_the_real_detector_finds_a_small_head_at_720p(pipeline, portrait_image):
    box = pipeline.process(portrait_image).people[0].box
    scale = 26 / (box[3] - box[1])
    small = cv2.resize(portrait_image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    rgb = np.full((720, 1280, 3), 150, np.uint8)
    rgb[500 : 500 + len(small), 900 : 900 + small.shape[1]] = small
    (person,) = pipeline.process(rgb, 1).people
    expected = scale * geometry.get_box_centers(np.array(box)) + (900, 500)
    assert person.center == pytest.approx(expected.tolist(), abs=5)


@pytest.mark.parametrize(
    ("turns", "rotation", "expected"), [(1, 0, "to 90"), (1, 90, ""), (0, 0, "")]
)
def test_heads_on_their_side_give_a_hint(
    loaded_pipeline, portrait_image, turns, rotation, expected
):
    pipeline = Pipeline(models=loaded_pipeline.models, rotation=rotation)
    rgb = np.ascontiguousarray(np.rot90(cv2.resize(portrait_image, None, fx=0.5, fy=0.5), turns))
    for stamp in range(4):
        assert not pipeline.rotation_hint
        pipeline.process(rgb, stamp)
    assert pipeline.rotation_hint[-5:] == expected
