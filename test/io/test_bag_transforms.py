"""tf in replay: the target frame, the IMU's mounting and the registration of depth."""

import json

import numpy as np
import pytest
from bag_builder import (
    make_camera_info,
    make_header,
    make_image_message,
    make_tf_message,
    write_bag,
)
from hypothesis import given
from hypothesis import strategies as st
from rendering import render_depth
from robot_scenes import MOUNTING, make_base_pose

from gaze_perception import geometry
from gaze_perception.config.settings import TopicSelection
from gaze_perception.io.rosbag.typestore import TYPESTORE, create_message
from gaze_perception.io.sources import open_source
from gaze_perception.messages.tf import read_transforms
from gaze_perception.sensors.camera import CameraModel
from gaze_perception.sensors.depth import sample_depth_meters
from gaze_perception.sensors.imu import ImuBuffer

SMALL_IMAGE = np.zeros((48, 64, 3), np.uint8)


def make_drive(stamps, image=SMALL_IMAGE, time_offset=0, prefix=""):
    """Return the entries of a base with x = stamp - 100, whose odometry has a rate of 7 Hz."""
    entries = [(f"{prefix}/tf_static", make_tf_message(0, "base_link", "eye", MOUNTING), stamps[0])]
    for stamp in np.arange(stamps[0] - 0.1, stamps[-1] + 0.2, 1 / 7):
        message = make_tf_message(stamp, "odom", "base_link", make_base_pose(stamp - 100))
        entries.append((f"{prefix}/tf", message, stamp))
    entries += [(f"{prefix}/image", make_image_message(image, stamp), stamp) for stamp in stamps]
    return [(topic, message, time + time_offset) for topic, message, time in entries]


def write_sorted_bag(path, entries):
    return write_bag(path, sorted(entries, key=lambda entry: entry[2]))


def read_positions(path, **topics):
    frames = open_source(path, TopicSelection(**topics))
    return [frame.transforms.look_up_pose("eye", "odom")[0, 3] for frame in frames]


@given(
    st.lists(st.tuples(*[st.text("abé_", min_size=1, max_size=9)] * 2), max_size=4), st.booleans()
)
def test_the_reader_matches_the_serializer_at_any_alignment(pairs, is_little_endian):
    message = create_message("tf2_msgs/TFMessage", transforms=[])
    for parent, child in pairs:
        message.transforms += make_tf_message(1.5, f"/{parent}", child, MOUNTING).transforms
    data = bytes(
        TYPESTORE.serialize_cdr(message, message.__msgtype__, little_endian=is_little_endian)
    )
    samples = read_transforms(data)
    assert [(sample.parent, child) for child, sample in samples] == [
        pair for pair in pairs if pair[0] != pair[1]
    ]
    assert all(sample.stamp == 1.5 and np.allclose(sample.pose, MOUNTING) for _, sample in samples)
    assert read_transforms(data[:-3]) == []


def test_poses_are_interpolated_in_every_loop_of_a_bag(tmp_path):
    stamps = np.arange(100, 103, 0.25)
    entries = make_drive(stamps) + make_drive(stamps, time_offset=3.05)
    positions = read_positions(write_sorted_bag(tmp_path / "bag", entries))
    assert positions == pytest.approx(np.tile(stamps - 100, 2), abs=1e-4)


def test_each_robot_of_a_bag_gets_the_tf_of_its_namespace(tmp_path):
    entries = make_drive([100], prefix="/a") + make_drive([105], prefix="/b", time_offset=-5)
    bag = write_sorted_bag(tmp_path / "bag", entries)
    assert read_positions(bag, topic="/b/image") == pytest.approx([5])


def test_gaze_run_writes_the_world_and_names_a_missing_frame(
    run_cli, tmp_path, portrait_image, caplog
):
    bag = write_sorted_bag(tmp_path / "bag", make_drive([101], portrait_image))
    (person,) = json.loads(run_cli("run", bag, "--target-frame", "/odom")[1])["people"]
    assert person["world"]["frame"] == "odom"
    assert person["world"]["head"][0] == pytest.approx(
        1 + person["engagement"]["position"][2], abs=1e-3
    )
    status, output, log = run_cli("run", bag, "--target-frame", "map")
    assert (status, json.loads(output)["people"][0]["world"]) == (0, None)
    assert "from 'eye' to 'map'" in log + caplog.text


@pytest.mark.parametrize("imu_frame", ["imu", "imu_optical_frame"])
@pytest.mark.parametrize(("setting", "expected"), [((0, 0, 0), (0, 1, 0)), ((0, 90, 0), None)])
def test_the_imu_mounting_comes_from_tf_unless_it_is_set(tmp_path, imu_frame, setting, expected):
    upside_down = geometry.make_pose(geometry.make_rotation_from_degrees((180, 0, 0)), (0, 0, 0))
    rate = create_message("geometry_msgs/Vector3", z=1.0)
    imu = create_message(
        "sensor_msgs/Imu", header=make_header(100, imu_frame), angular_velocity=rate
    )
    mounting = make_tf_message(0, "base_link", imu_frame, upside_down)
    entries = [*make_drive([100]), ("/imu", imu, 99.99), ("/tf_static", mounting, 100)]
    (frame,) = open_source(write_sorted_bag(tmp_path / "bag", entries))
    with_tf, without_tf = ImuBuffer(setting), ImuBuffer(setting)
    with_tf.add(frame.imu, 100, frame.imu_mounting)
    without_tf.add(frame.imu, 100)
    actual, fallback = (
        buffer.interpolate(np.array([100]))[0, :3] for buffer in (with_tf, without_tf)
    )
    assert actual == pytest.approx(expected or fallback, abs=1e-9)


@pytest.mark.parametrize(
    ("omitted", "cause"),
    [
        ("", None),
        ("/tf_static", "from 'depth_eye' to 'eye'"),
        ("/depth/camera_info", "own camera_info"),
    ],
)
def test_depth_is_registered_with_its_own_intrinsics_and_tf(tmp_path, omitted, cause):
    sphere = np.array([0.35, -0.2, 1.2]), 0.1
    pose = geometry.make_pose(geometry.make_rotation_from_degrees((2, -3, 1)), (0.06, 0.01, 0))
    depth_camera = CameraModel.from_matrix([[330, 0, 320], [0, 330, 240], [0, 0, 1]])
    center = geometry.transform_points(geometry.invert_pose(pose), sphere[0])
    depth = render_depth((center, sphere[1]), camera=depth_camera, holes=0)
    entries = [
        ("/tf_static", make_tf_message(0, "eye", "depth_eye", pose), 100),
        ("/color/camera_info", make_camera_info(100, 640, 480, 525)),
        ("/depth/camera_info", make_camera_info(100, 640, 480, 330, "depth_eye")),
        ("/depth/image", make_image_message(depth, 100, "32FC1", "depth_eye")),
        ("/color/image", make_image_message(np.zeros((480, 640, 3), np.uint8), 100)),
    ]
    (frame,) = open_source(
        write_bag(tmp_path / "bag", [entry for entry in entries if entry[0] != omitted])
    )
    if cause:
        assert frame.depth is None
        assert cause in frame.input_errors["depth"]
        return
    points = geometry.make_grid_centers(160, 120)
    actual, expected = (
        sample_depth_meters(image, points) for image in (frame.depth, render_depth(sphere, holes=0))
    )
    assert np.isnan(actual).mean() < 0.02
    assert ((actual < 2) & (expected < 2)).sum() > 0.85 * ((actual < 2) | (expected < 2)).sum()
    assert np.nanmedian(abs(actual - expected)[expected < 2]) < 0.02
