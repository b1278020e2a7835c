"""Camera info, depth and topic layouts of real drivers, in generated bags."""

import cv2
import numpy as np
import pytest
from bag_builder import (
    make_camera_info,
    make_header,
    make_image_message,
    make_tf_message,
    write_bag,
)
from rendering import project_point, render_depth

from gaze_perception import geometry
from gaze_perception.config.settings import TopicSelection
from gaze_perception.io.rosbag.reading import BagReader
from gaze_perception.io.rosbag.typestore import create_message
from gaze_perception.io.sources import open_source
from gaze_perception.sensors.camera import CameraModel
from gaze_perception.sensors.depth import sample_depth_meters

IMAGE = np.zeros((480, 640, 3), np.uint8)
SPHERE = np.array([0.4, -0.2, 1.1]), 0.06
WIDE_CAMERA = CameraModel.from_matrix([[330, 0, 320], [0, 330, 240], [0, 0, 1]])
DEPTH_POSE = geometry.make_pose(np.eye(3), (0.09, 0, 0))
K, D = [400, 0, 480, 0, 400, 270, 0, 0, 1], [-0.3, 0.1, 0, 0, 0]
P = [330, 0, 470, 0, 0, 360, 275, 0, 0, 0, 1, 0]


def read_frame(directory, entries):
    (frame,) = open_source(write_bag(directory / "bag", [(*entry, 100) for entry in entries]))
    return frame


def assert_sphere_is_located(frame):
    assert frame.input_errors == {}
    depth = sample_depth_meters(frame.depth, project_point(SPHERE[0])[None] / (640, 480))
    assert depth[0] == pytest.approx(1.05, abs=0.02)


def render_unaligned_depth():
    return render_depth((SPHERE[0] - DEPTH_POSE[:3, 3], SPHERE[1]), camera=WIDE_CAMERA, holes=0)


@pytest.mark.parametrize("binning", [1, 2])
@pytest.mark.parametrize(
    "topic", ["/image_raw", "/image_rect_color", "/left/image_rect/compressed"]
)
def test_rays_follow_roi_binning_and_rectification(tmp_path, topic, binning):
    roi = create_message(
        "sensor_msgs/RegionOfInterest", x_offset=300, y_offset=60, width=400, height=300
    )
    info = make_camera_info(
        100, 960, 540, k=K, d=D, p=P, roi=roi, binning_x=binning, binning_y=binning
    )
    image = make_image_message(IMAGE[: 300 // binning, : 400 // binning], 100)
    frame = read_frame(tmp_path, [(topic, image), ("/camera_info", info)])
    point = np.array([0.4, -0.3, 1])
    if "rect" in topic:
        pixel = np.reshape(P, (3, 4))[:2, :3] @ point
    else:
        matrix, zero = np.reshape(K, (3, 3)).astype(float), np.zeros(3)
        pixel = cv2.projectPoints(point[None], zero, zero, matrix, np.array(D))[0].ravel()
    assert frame.camera.rays((pixel - (300, 60)) / binning)[0] == pytest.approx(point, abs=2e-3)


def test_a_rectified_roi_is_the_image_of_the_raw_one():
    fields = {"x_offset": 280, "y_offset": 170, "width": 400, "height": 200, "do_rectify": True}
    roi = create_message("sensor_msgs/RegionOfInterest", **fields)
    info = make_camera_info(1, 960, 540, k=K, p=P, roi=roi)
    camera = CameraModel.for_image(330, 180, info, is_rectified=True)
    assert camera.rays(np.zeros(2))[0] == pytest.approx((-0.5, -0.25, 1))


@pytest.mark.parametrize("unit", [0.001, 0.00025])
def test_the_realsense_sdk_layout(tmp_path, unit):
    color, depth = "/device_0/sensor_1/Color_0", "/device_0/sensor_0/Depth_0"
    values = (render_unaligned_depth() / unit).astype(np.uint16)
    transforms = [
        make_tf_message(0, "", "", pose).transforms[0].transform for pose in (DEPTH_POSE, np.eye(4))
    ]
    entries = [
        (f"{color}/info/camera_info", make_camera_info(0, 640, 480, 525, "")),
        (f"{depth}/info/camera_info", make_camera_info(0, 640, 480, 330, "")),
        (f"{color}/tf/0", transforms[0]),
        (f"{depth}/tf/0", transforms[1]),
        (
            "/device_0/sensor_0/option/Depth Units/value",
            create_message("std_msgs/Float32", data=unit),
        ),
        (f"{depth}/image/data", make_image_message(values, 100, "mono16", "0")),
        (f"{color}/image/data", make_image_message(IMAGE, 100, frame_id="0")),
    ]
    assert_sphere_is_located(read_frame(tmp_path, entries))


def make_cloud(points, frame_id):
    """Return a cloud of rows x columns x 3 `points`, with a fourth field as padding."""
    fields = [
        create_message("sensor_msgs/PointField", name=name, offset=4 * index, datatype=7, count=1)
        for index, name in enumerate("xyz")
    ]
    data = np.pad(points, ((0, 0), (0, 0), (0, 1))).astype("<f4")
    return create_message(
        "sensor_msgs/PointCloud2",
        header=make_header(100, frame_id),
        height=data.shape[0],
        width=data.shape[1],
        fields=fields,
        point_step=16,
        row_step=16 * data.shape[1],
        data=data.view(np.uint8).ravel(),
    )


def test_an_organized_cloud_in_a_body_frame_gives_depth(tmp_path):
    rays = WIDE_CAMERA.grid((640, 480), 640, 480)[1].T.reshape(480, 640, 3)
    points = (rays * render_unaligned_depth()[..., None]) @ geometry.BODY_TO_OPTICAL
    points[:50] = np.nan
    pose = geometry.make_pose(geometry.BODY_TO_OPTICAL, DEPTH_POSE[:3, 3])
    entries = [
        ("/tf_static", make_tf_message(0, "eye", "depth_link", pose)),
        ("/camera_info", make_camera_info(100, 640, 480, 525)),
        ("/lidar/points", make_cloud(np.ones((16, 90, 3)), "lidar")),
        ("/camera/points", make_cloud(points, "depth_link")),
        ("/image", make_image_message(IMAGE, 100)),
    ]
    assert_sphere_is_located(read_frame(tmp_path, entries))


@pytest.mark.parametrize(
    ("value", "cause"),
    [(0, "no valid value"), (np.nan, "no valid value"), (2000, "out of range: 2000 to 2000")],
)
def test_unusable_depth_values_are_reported(tmp_path, caplog, value, cause):
    entries = [
        ("/camera_info", make_camera_info(100, 640, 480)),
        ("/depth", make_image_message(np.full((48, 64), value, np.float32), 100, "32FC1")),
        ("/image", make_image_message(IMAGE, 100)),
    ]
    assert read_frame(tmp_path, entries).depth is None
    assert cause in caplog.text


def make_imu_message(has_rate):
    covariance = [0 if has_rate else -1] + [0] * 8
    return create_message(
        "sensor_msgs/Imu", header=make_header(1), angular_velocity_covariance=covariance
    )


@pytest.mark.parametrize(
    ("contents", "expected"),
    [
        (
            {"/ir/image_raw": "16UC1", "/depth/image": "16UC1"},
            {"image": "/ir/image_raw", "depth": "/depth/image"},
        ),
        ({"/ir/image_raw": "16UC1", "/color": "rgb8"}, {"image": "/color"}),
        ({"/depth_camera/image_raw": "mono8"}, {"image": "/depth_camera/image_raw"}),
        ({"/camera/image_raw": "16UC1"}, {"image": "/camera/image_raw"}),
        (
            {"/color": "rgb8", "/a/sample": False, "/b/sample": True},
            {"image": "/color", "imu": "/b/sample"},
        ),
        (
            {"/color": "rgb8", "/Accel_0": True, "/Gyro_0": True},
            {"image": "/color", "imu": "/Gyro_0"},
        ),
    ],
)
def test_topics_are_selected_without_flags(tmp_path, contents, expected):
    entries = [
        (
            topic,
            make_imu_message(kind)
            if isinstance(kind, bool)
            else make_image_message(IMAGE[:9], 1, kind),
        )
        for topic, kind in contents.items()
    ]
    topics = BagReader(write_bag(tmp_path / "bag", entries), TopicSelection()).topics
    assert {role: topic.name for role, topic in topics.items()} == expected
