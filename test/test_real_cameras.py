"""Replays the camera scenarios. test/ros/test_played_bags.py checks the node against them."""

import gc

import cv2
import numpy as np
import pytest
from bag_builder import make_header, make_image_message, make_raw_encodings, write_bag
from PIL import ExifTags, Image
from scripted_pipeline import make_gaze_estimate, make_head_box

from gaze_perception import Pipeline, geometry
from gaze_perception.io.rosbag.typestore import create_message
from gaze_perception.io.sources import open_source
from gaze_perception.messages.markers import make_marker_array
from gaze_perception.sensors.camera import CameraModel

EXACT = ("bgr8", "8UC3", "rgba8", "bgra8", "padded", "bad frames")
LOSSY = sorted(make_raw_encodings(np.zeros((2, 2, 3), "u1")).keys() - {"rgb8", *EXACT})


def get_field(people, name):
    return np.array([person[name] for person in people], float)


def strip_ids(people):
    return [person | {"id": 0} for person in people]


def assert_similar(people, reference):
    assert (
        geometry.compute_iou(get_field(people, "box"), get_field(reference, "box")).diagonal().min()
        > 0.8
    )
    assert (
        np.abs(get_field(people, "eye_contact") - get_field(reference, "eye_contact")).mean() < 0.15
    )
    distances = np.linalg.norm(get_field(people, "target") - get_field(reference, "target"), axis=1)
    assert np.median(distances) < 0.05 * 640


@pytest.mark.parametrize("scene", EXACT)
def test_a_lossless_encoding_gives_the_same_result(raw_scenario, scene):
    assert strip_ids(raw_scenario.people(scene)) == strip_ids(raw_scenario.people("rgb8"))


@pytest.mark.parametrize("scene", LOSSY)
def test_a_lossy_encoding_gives_the_same_people(raw_scenario, scene):
    assert_similar(raw_scenario.people(scene), raw_scenario.people("rgb8"))


def test_a_covered_or_unfocused_lens_shows_nobody(pipeline, group_image):
    noise = np.random.default_rng(0).integers(0, 4, group_image.shape, np.uint8)
    for degraded in (noise, cv2.add(cv2.GaussianBlur(group_image, (0, 0), 50), noise)):
        assert not pipeline.process(degraded).people


def test_a_dark_blurred_close_up_is_detected(pipeline, group_image):
    face = cv2.resize(group_image[110:260, 150:320], (640, 480))
    people = pipeline.process(cv2.GaussianBlur(face, (0, 0), 4) // 5).people
    assert any(
        geometry.boxes_contain_points(np.array(person.box), np.array([320, 240]))
        for person in people
    )


def test_big_endian_and_compressed_images(raw_scenario, compressed_scenario):
    assert strip_ids(raw_scenario.people("big-endian")) == strip_ids(raw_scenario.people("mono16"))
    assert strip_ids(compressed_scenario.people("png")) == strip_ids(raw_scenario.people("rgb8"))
    assert_similar(compressed_scenario.people("jpeg"), raw_scenario.people("rgb8"))


def test_bad_frames_are_dropped_and_counted(raw_scenario, compressed_scenario):
    assert (raw_scenario.bad_frames, compressed_scenario.bad_frames) == (4, 2)
    assert len(raw_scenario.rows["bad frames"]) == len(compressed_scenario.rows["bad frames"]) == 1


def test_every_form_of_depth_and_of_camera_info_gives_the_same_points(
    raw_scenario, compressed_scenario
):
    reference = raw_scenario.people("depth 16UC1")
    offsets = (geometry.get_box_centers(get_field(reference, "box")) - [320, 213]) * 2 / 500
    assert get_field(reference, "head_3d") == pytest.approx(np.c_[offsets, [2] * 5], abs=0.01)
    for scene in ("depth mono16", "depth 32FC1", "small depth", "small info"):
        assert strip_ids(raw_scenario.people(scene)) == strip_ids(reference)
    for scene in ("depth png", "depth rvl"):
        assert strip_ids(compressed_scenario.people(scene)) == strip_ids(reference)

    angles = np.linalg.norm(offsets, axis=1) / 2
    fisheye = get_field(raw_scenario.people("fisheye"), "head_3d")
    assert np.linalg.norm(fisheye[:, :2], axis=1) == pytest.approx(2 * np.tan(angles), abs=0.01)


@pytest.mark.parametrize(
    ("scene", "reason"),
    [
        ("holes", ""),
        ("NaN", ""),
        ("infinity", ""),
        ("8-bit depth", "'mono8'"),
        ("other frame", "'depth_eye'"),
        ("zero info", "needs camera_info"),
        ("depth stopped", "nearest stamp"),
    ],
)
def test_unusable_depth_gives_no_3d_points(raw_scenario, scene, reason):
    people, reference = raw_scenario.people(scene), raw_scenario.people("rgb8")
    for name in "box", "head_3d", "target_3d", "direction_3d", "target_valid", "looks_at_robot":
        assert [person[name] for person in people] == [person[name] for person in reference]
    assert reason in raw_scenario.input_errors[scene].get("depth", "")


@pytest.mark.parametrize("scene", ["loop", "pause"])
def test_a_jump_of_the_clock_ends_events_and_tracks(raw_scenario, scene):
    rows = raw_scenario.rows[scene]
    assert [[event["phase"] for event in row["events"]] for row in rows[1:]] == [
        ["start"],
        ["end"],
        ["start"],
    ]
    first, second, third, fourth = (row["people"][0]["id"] for row in rows)
    assert first == second != third == fourth


def test_repeated_stamps_still_make_events(raw_scenario):
    events = [event for row in raw_scenario.rows["repeated"][1:] for event in row["events"]]
    assert [(event["kind"], event["phase"]) for event in events] == [("eye_contact", "start")]


def test_without_stamps_the_time_of_recording_counts(tmp_path, group_image):
    bag = write_bag(
        tmp_path / "bag", [("/image", make_image_message(group_image, 0), time) for time in (7, 8)]
    )
    assert [frame.stamp for frame in open_source(bag)] == [7, 8]


def test_ids_are_kept_through_a_pan_a_blind_second_and_a_crossing(raw_scenario):
    orders = [[person["id"] for person in raw_scenario.people("pan", index)] for index in range(6)]
    assert orders[:4] + orders[5:] == [orders[0]] * 5
    before, after = (
        [person["id"] for person in raw_scenario.people("crossing", index)] for index in (0, -1)
    )
    assert len(before) == 2
    assert after == before[::-1]


def test_eye_contact_and_out_of_frame_gaze(raw_scenario):
    (facing,), (rotated,) = raw_scenario.people("loop"), raw_scenario.people("looking out")
    assert (facing["looks_at_robot"], facing["target_valid"]) == (True, False)
    assert rotated["in_frame"] < 0.5
    assert rotated["direction"][0] < -0.7
    assert raw_scenario.rows["looking out"][0]["relations"] == []


def test_a_head_cut_by_the_border_has_its_own_prediction(raw_scenario):
    cut, *others = raw_scenario.people("at the border")
    assert cut["box"][0] < 5
    assert len(others) == 4
    assert cut["direction"] not in [other["direction"] for other in others]


@pytest.mark.parametrize("rotation", [90, 180, 270])
def test_a_rotated_camera_gets_results_in_its_own_pixels(pipeline, group_image, rotation):
    def rotate_array(array):
        return np.rot90(array, rotation // 90)

    def rotate_point(point):
        """Return a point's position after np.rot90, computed independently of the package."""
        (x, y), width, height = point, 640, 426
        return {90: (y, width - x), 180: (width - x, height - y), 270: (height - y, x)}[rotation]

    rotated, rgb = Pipeline(rotation=rotation), np.ascontiguousarray(rotate_array(group_image))
    for stamp in (0.0, 0.1):
        reference, result = pipeline.process(group_image, stamp), rotated.process(rgb, stamp)
    assert (result.height, result.width, len(result.people)) == (*rgb.shape[:2], 5)
    for person, upright in zip(result.people, reference.people, strict=True):
        assert person.center == pytest.approx(rotate_point(upright.center), abs=1e-3)
        assert person.target == pytest.approx(rotate_point(upright.target), abs=1e-3)
        assert person.direction == pytest.approx(
            np.subtract(rotate_point(upright.direction), rotate_point((0, 0)))
        )
        assert np.array_equal(person.heatmap, rotate_array(upright.heatmap))

    box, size = result.people[0].box, geometry.get_xyxy_scale(rgb)
    intrinsics = [[500, 0, size[0] / 2], [0, 500, size[1] / 2], [0, 0, 1]]
    depth = np.full(rgb.shape[:2], 2.0)
    (given,) = rotated.process(rgb, 9, [box], depth=depth, camera=intrinsics).people
    assert given.box == pytest.approx(box)
    assert given.head_3d[:2] == pytest.approx((given.center - size[:2] / 2) / 250, abs=0.01)


def test_thousands_of_tracks_leak_no_objects(scripted_pipeline):
    def process_crowd(number):
        heads = [make_head_box(60 + 65 * index, 100 + 280 * (number % 2), 30) for index in range(9)]
        estimates = [(box, make_gaze_estimate(heads[0][:2])) for box in heads]
        return [scripted_pipeline.process_frame(estimates, number + time) for time in (0, 0.5)][-1]

    def count_objects_after(crowds):
        result = [process_crowd(number) for number in crowds][-1]
        markers = make_marker_array(
            create_message, make_header(0), result, CameraModel.for_image(640, 480)
        ).markers
        assert result.ongoing
        assert max(marker.id for marker in markers) < 100
        gc.collect()
        return len(gc.get_objects()), result.people[-1].id

    scripted_pipeline.pipeline.adjust(track_timeout=0.6)
    (before, _), (after, last_id) = (
        count_objects_after(range(30)),
        count_objects_after(range(30, 230)),
    )
    assert last_id > 2000
    assert after - before < 200


def test_the_exif_orientation_is_applied(tmp_path, group_image):
    tags = Image.Exif()
    tags[ExifTags.Base.Orientation] = 6
    Image.fromarray(np.rot90(group_image)).save(tmp_path / "é 1.jpg", exif=tags, quality=95)
    (frame,) = open_source(tmp_path / "é 1.jpg")
    assert np.abs(frame.rgb.astype(int) - group_image).mean() < 5
