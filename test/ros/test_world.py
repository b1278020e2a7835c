import numpy as np
import pytest
from bag_builder import make_tf_message
from gaze_msgs.msg import EngagementArray, WorldGazeArray
from robot_scenes import CAMERA_HEIGHT, MOUNTING, make_base_pose
from visualization_msgs.msg import MarkerArray

from gaze_perception.messages.to_ros import time_to_seconds
from gaze_perception.ros.message_factory import create_message
from gaze_perception.ros.session import LATCHED_QOS


def test_a_missing_transform_is_reported_and_delays_no_frame(harness, portrait_image):
    harness.start_node("-p", "target_frame:=map")
    engagements = harness.collect_messages(EngagementArray, "gaze/engagement")
    worlds = harness.collect_messages(WorldGazeArray, "gaze/world")
    harness.start_image_publisher(harness.create_input_publisher(), portrait_image)
    harness.wait_for_diagnostics(lambda report: "from 'eye' to 'map'" in report["message"])
    (person,) = harness.wait_until(lambda: engagements)[-1].people
    assert (person.state, person.liveness, person.is_estimate) == ("present", "unconfirmed", True)
    assert not worlds


def test_the_images_own_frame_needs_no_tf(harness, portrait_image):
    harness.start_node("-p", "target_frame:=eye")
    worlds = harness.collect_messages(WorldGazeArray, "gaze/world")
    harness.start_image_publisher(harness.create_input_publisher(), portrait_image)
    (person,) = harness.wait_until(lambda: worlds)[0].people
    assert person.is_estimate
    assert 0.2 < person.head.z < 2


def test_live_transforms_are_taken_at_the_images_stamp(harness, portrait_image):
    tf = pytest.importorskip("tf2_msgs.msg", reason="tf2_msgs is not installed")
    static = harness.create_input_publisher("tf_static", LATCHED_QOS, tf.TFMessage)
    static.publish(make_tf_message(0, "base_link", "eye", MOUNTING, create_message))
    odometry = harness.create_input_publisher("tf", 100, tf.TFMessage)
    harness.start_node("-p", "target_frame:=odom", "-r", "/tf:=tf", "-r", "/tf_static:=tf_static")
    worlds = harness.collect_messages(WorldGazeArray, "gaze/world")
    engagements = harness.collect_messages(EngagementArray, "gaze/engagement")
    markers = harness.collect_messages(MarkerArray, "gaze/markers")

    def publish_odometry(header):
        for stamp in time_to_seconds(header.stamp) + np.array([-0.03, 0.02]):
            pose = make_base_pose(stamp % 1e5)
            odometry.publish(make_tf_message(stamp, "odom", "base_link", pose, create_message))

    harness.start_image_publisher(
        harness.create_input_publisher(), portrait_image, publish_odometry
    )
    world = harness.wait_until(lambda: len(worlds) > 2 and worlds)[-1]
    (engagement,) = harness.wait_until(
        lambda: [item for item in engagements if item.header.stamp == world.header.stamp]
    )
    head, position = world.people[0].head, engagement.people[0].position
    expected = time_to_seconds(world.header.stamp) % 1e5 + position.z, CAMERA_HEIGHT - position.y
    assert (head.x, head.z) == pytest.approx(expected, abs=1e-3)
    harness.wait_until(lambda: markers and markers[-1].markers[0].header.frame_id == "odom")
