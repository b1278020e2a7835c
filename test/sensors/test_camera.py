import cv2
import numpy as np
import pytest

from gaze_perception.io.rosbag.typestore import create_message
from gaze_perception.sensors.camera import CameraModel

MATRIX = np.array([[500.0, 0, 320], [0, 500, 240], [0, 0, 1]])
RAY = np.array([[0.4, -0.2, 1.0]])


def make_camera_info(model="plumb_bob", d=(), k=MATRIX):
    return create_message(
        "sensor_msgs/CameraInfo", width=640, height=480, k=k.ravel(), d=d, distortion_model=model
    )


def test_calibration_is_rescaled_to_the_image():
    assert CameraModel.for_image(320, 240, make_camera_info()).rays(
        np.array([260, 70])
    ) == pytest.approx(RAY)


@pytest.mark.parametrize(
    ("model", "project"),
    [("plumb_bob", cv2.projectPoints), ("equidistant", cv2.fisheye.projectPoints)],
)
def test_undistortion_follows_the_distortion_model(model, project):
    distortion = np.array([-0.2, 0.05, 0.001, 0.002])
    pixel, _ = project(RAY[None], np.zeros(3), np.zeros(3), MATRIX, distortion)
    rays = CameraModel.for_image(640, 480, make_camera_info(model, distortion)).rays(pixel)
    assert rays == pytest.approx(RAY, abs=1e-3)


def test_all_zeros_is_no_calibration():
    camera = CameraModel.for_image(640, 480, make_camera_info(k=np.zeros(9)))
    assert not camera.calibrated
    assert camera.rays(np.array([320, 240])).tolist() == [[0, 0, 1]]
