"""Frame loss, several publishers, slow cameras and a starved node."""

import os
import sys
import time
from array import array

import cv2
import numpy as np
import pytest
from diagnostic_msgs.msg import DiagnosticStatus
from gaze_msgs.msg import AttentionEvent, GazeArray
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import CompressedImage
from video_packets import encode_packets

from gaze_perception.messages.synchronizer import SerializedMessage
from gaze_perception.ros.dds_profile import get_profile_variable
from gaze_perception.ros.frame_loss import FrameLossMonitor
from gaze_perception.ros.idle_timer import IdleTimer
from gaze_perception.ros.publisher_filter import PublisherFilter

# The small frames fit the publisher's shared-memory segment and the large ones overflow it.
LOSSY_CAMERA = """
import sys, time, numpy, rclpy.node, rclpy.qos
from sensor_msgs.msg import Image
from std_msgs.msg import Header
from gaze_perception.ros.message_factory import make_image_message

rclpy.init()
node = rclpy.node.Node("camera")
publisher = node.create_publisher(Image, sys.argv[1], rclpy.qos.qos_profile_sensor_data)
images = [make_image_message(Header(), numpy.zeros((size, size, 3), "u1")) for size in (16, 1500)]
while True:
    for image in images:
        publisher.publish(image)
        time.sleep(0.05)
"""
STARVED_NODE = """
import time
from gaze_perception.pipeline import Pipeline
from gaze_perception.ros.main import run_gaze_node

feed = Pipeline.feed
Pipeline.feed = lambda *args, **kwargs: time.sleep(2.1) or feed(*args, **kwargs)
run_gaze_node()
"""


def wait_for_warning(harness, text):
    report = harness.wait_for_diagnostics(lambda report: text in report["message"])
    assert report["level"] == DiagnosticStatus.WARN
    return report


def publish_periodically(harness, rgb, frame_id):
    publisher = harness.create_input_publisher()

    def publish_image():
        image = harness.make_image_message(rgb, time.time())
        image.header.frame_id = frame_id
        publisher.publish(image)

    return publisher, harness.create_timer(0.1, publish_image)


def test_transport_loss_is_counted_and_reported_with_a_hint(harness, repository_root, tmp_path):
    profile = tmp_path / "default_segment.xml"
    text = (repository_root / "config/fastdds_loopback.xml").read_text()
    profile.write_text(text.replace("33554432", "524288"))
    harness.start_node()
    variable = f"{get_profile_variable()}={profile}"
    topic = f"{harness.get_namespace()}/image"
    harness.start("env", variable, sys.executable, "-c", LOSSY_CAMERA, topic)
    report = wait_for_warning(harness, f"frames of {topic} in transport")
    assert int(report["lost_frames"]) >= 5
    assert os.environ[get_profile_variable()] in report["message"]


def test_a_best_effort_camera_without_frames_gets_a_hint(harness):
    harness.start_node()
    harness.create_input_publisher(qos=qos_profile_sensor_data)
    assert "No image on" in wait_for_warning(harness, "fastdds_loopback.xml")["message"]


def test_occasional_and_past_loss_is_no_warning():
    monitor = FrameLossMonitor()
    monitor.record(0, received_count=90, lost_count=10)
    assert monitor.describe_loss(1) == ""
    monitor.record(1, lost_count=50)
    assert monitor.describe_loss(2) == "Lost 60 of the last 150 frames"
    assert monitor.describe_loss(10) == ""


def test_of_two_publishers_only_one_is_used(harness, portrait_image, landscape_image):
    harness.start_node()
    targets = harness.collect_messages(GazeArray, "gaze/targets")
    front_camera, front_timer = publish_periodically(harness, portrait_image, "front")
    harness.wait_until(lambda: targets)
    rear_camera, _ = publish_periodically(harness, landscape_image, "rear")
    assert "'front'" in wait_for_warning(harness, "has 2 publishers")["message"]
    harness.wait_until(rear_camera.get_subscription_count)
    result_count = len(targets)
    harness.wait_until(lambda: len(targets) > result_count + 5)
    assert {(result.header.frame_id, result.gazes[0].id) for result in targets} == {("front", 1)}

    front_timer.cancel()
    harness.wait_until(lambda: targets[-1].header.frame_id == "rear")
    harness.destroy_publisher(front_camera)
    harness.wait_for_diagnostics(lambda report: "publishers" not in report["message"])


@pytest.mark.skipif(os.environ.get("ROS_DISTRO") == "humble", reason="needs sequence numbers")
def test_two_publishers_with_one_frame_id_are_rejected(harness, landscape_image):
    harness.start_node()
    targets = harness.collect_messages(GazeArray, "gaze/targets")
    publish_periodically(harness, landscape_image, "camera")
    second_camera, second_timer = publish_periodically(harness, landscape_image, "camera")
    wait_for_warning(harness, "dropping all images")
    second_timer.cancel()
    harness.destroy_publisher(second_camera)
    targets.clear()
    harness.wait_until(lambda: targets)


@pytest.mark.parametrize(
    ("sequence_numbers", "expected"),
    [([7, 8, 1, 2, 3, 4], [True] * 6), ([7, 1, 8, 2, 9, 3], [True] * 3 + [False] * 3)],
    ids=["restart", "interleaved"],
)
def test_a_restart_is_not_classified_as_interleaving(sequence_numbers, expected):
    publisher_filter = PublisherFilter()
    accepted = [
        publisher_filter.accept_image(
            SerializedMessage(b"", bytes, index / 10), number, publisher_count=2
        )
        for index, number in enumerate(sequence_numbers)
    ]
    assert accepted == expected


def test_a_starved_node_warns_and_keeps_ids_and_events(harness, portrait_image):
    namespace = f"__ns:={harness.get_namespace()}"
    harness.start(sys.executable, "-c", STARVED_NODE, "--ros-args", "-r", namespace)
    targets = harness.collect_messages(GazeArray, "gaze/targets")
    events = harness.collect_messages(AttentionEvent, "gaze/events")
    harness.start_image_publisher(harness.create_input_publisher(), portrait_image)
    harness.wait_until(lambda: events and len(targets) >= 3)
    assert {gaze.id for result in targets for gaze in result.gazes} == {1}
    assert [event.phase for event in events] == ["start"]
    assert float(wait_for_warning(harness, "Starved")["rate_hz"]) > 0


def test_events_persist_between_the_frames_of_a_slow_camera(harness, portrait_image):
    harness.start_node()
    camera, events = (
        harness.create_input_publisher(),
        harness.collect_messages(AttentionEvent, "gaze/events"),
    )
    targets = harness.collect_messages(GazeArray, "gaze/targets")
    harness.wait_until(camera.get_subscription_count)
    harness.create_timer(
        3, lambda: camera.publish(harness.make_image_message(portrait_image, time.time()))
    )
    harness.wait_until(lambda: events and len(targets) >= 3)
    assert [event.phase for event in events] == ["start"]


def test_a_stall_of_the_node_is_no_camera_timeout():
    timer = IdleTimer()
    for now in (0.0, 0.1):
        timer.restart(now, now)
    assert timer.advance(30.0) < timer.timeout_seconds
    assert max(timer.advance(30 + step / 4) for step in range(9)) >= timer.timeout_seconds


def test_a_video_stream_is_decoded_although_frames_are_skipped(harness, portrait_image):
    portrait = cv2.resize(portrait_image, (320, 240))
    packets = encode_packets(
        [np.roll(portrait, index, 1) for index in range(40)], keyframe_interval=99
    )
    harness.start_node()
    targets = harness.collect_messages(GazeArray, "gaze/targets")
    camera = harness.create_input_publisher("image/compressed", 50, CompressedImage)
    harness.wait_until(camera.get_subscription_count)
    harness.wait_for_diagnostics(bool)
    for index, data in packets:
        header = harness.make_image_message(portrait, 100 + index / 30).header
        camera.publish(CompressedImage(header=header, format="h264", data=array("B", data)))
    harness.wait_until(lambda: targets and targets[-1].header == header)
    assert len(targets) < 30
    assert len(targets[-1].gazes) == 1
