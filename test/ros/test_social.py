import signal
import sys
from array import array

import numpy as np
import pytest
from gaze_msgs.msg import (
    AttentionEvent,
    AttentionState,
    Box,
    GazeArray,
    Head,
    HeadArray,
    Object,
    ObjectArray,
    RayArray,
    SocialRelation,
    SocialRelationArray,
    Vector2,
)
from geometry_msgs.msg import PointStamped, Twist
from lifecycle_msgs.msg import Transition
from lifecycle_msgs.srv import ChangeState
from sensor_msgs.msg import CameraInfo, Image
from std_msgs.msg import Header, String

from gaze_perception.messages.to_ros import time_to_seconds
from gaze_perception.ros.session import LATCHED_QOS


def start_example(harness, root, name):
    namespace = f"__ns:={harness.get_namespace()}"
    return harness.start(
        sys.executable, root / f"examples/{name}.py", "--ros-args", "-r", namespace
    )


def test_events_end_when_the_camera_stops_or_fails_and_when_the_node_does(harness, portrait_image):
    node, camera = harness.start_node(), harness.create_input_publisher()
    events = harness.collect_messages(AttentionEvent, "gaze/events")
    harness.wait_until(lambda: harness.count_publishers(f"{harness.get_namespace()}/gaze/events"))

    def assert_event_ends(stop):
        events.clear()
        image_timer = harness.start_image_publisher(camera, portrait_image)
        harness.wait_until(lambda: events)
        stop(image_timer)
        start, end = harness.wait_until(lambda: len(events) == 2 and events)
        harness.destroy_timer(image_timer)
        assert (start.kind, start.phase, end.phase) == ("eye_contact", "start", "end")
        assert (start.id, start.start, start.people) == (end.id, end.start, end.people)
        assert time_to_seconds(end.start) + end.duration == pytest.approx(
            time_to_seconds(end.header.stamp), abs=0.01
        )

    def publish_invalid_images(image_timer):
        image_timer.callback = lambda: camera.publish(Image(encoding="broken"))

    def change_state(transition):
        assert harness.call(
            ChangeState, "change_state", transition=Transition(id=transition)
        ).success

    assert_event_ends(lambda image_timer: image_timer.cancel())
    assert_event_ends(publish_invalid_images)
    assert_event_ends(lambda _: change_state(Transition.TRANSITION_DEACTIVATE))
    change_state(Transition.TRANSITION_ACTIVATE)
    assert_event_ends(lambda _: node.send_signal(signal.SIGINT))


def test_the_greeter_greets_once_and_a_late_subscriber_learns_the_state(
    harness, repository_root, portrait_image
):
    harness.start_node("-p", "require_liveness:=false")
    start_example(harness, repository_root, "greeter")
    speech, targets = (
        harness.collect_messages(String, "speech"),
        harness.collect_messages(GazeArray, "gaze/targets"),
    )
    harness.wait_until(lambda: harness.count_publishers(f"{harness.get_namespace()}/speech"))
    image_timer = harness.start_image_publisher(harness.create_input_publisher(), portrait_image)
    harness.wait_until(lambda: speech)
    targets.clear()
    harness.wait_until(lambda: len(targets) > 5)
    image_timer.cancel()
    assert len(speech) == 1

    states = []
    harness.create_subscription(AttentionState, "gaze/state", states.append, LATCHED_QOS)
    ongoing = harness.wait_until(lambda: states)[0].ongoing
    assert {(event.kind, event.phase) for event in ongoing} == {
        ("eye_contact", "ongoing"),
        ("engaged", "ongoing"),
    }
    harness.wait_until(lambda: not states[-1].ongoing)


def test_the_follower_turns_to_the_largest_group_and_stops_on_timeout(harness, repository_root):
    start_example(harness, repository_root, "turn_to_shared_attention")
    commands = harness.collect_messages(Twist, "cmd_vel")
    publisher = harness.create_input_publisher("gaze/relations", message_type=SocialRelationArray)
    groups = [
        SocialRelation(kind="shared_attention", people=people, target=Vector2(x=x))
        for people, x in (([1, 2], 600.0), ([3, 4, 5], 160.0))
    ]
    message = SocialRelationArray(image_width=640, relations=groups)
    timer = harness.create_timer(0.1, lambda: publisher.publish(message))
    assert harness.wait_until(lambda: commands)[0].angular.z == 0.25
    timer.cancel()
    harness.wait_until(lambda: commands[-1].angular.z == 0)


def test_the_object_namer_speaks_once_per_dwell(harness, repository_root):
    start_example(harness, repository_root, "name_attended_object")
    speech = harness.collect_messages(String, "speech")
    points = harness.collect_messages(PointStamped, "attended_point")
    harness.wait_until(lambda: harness.count_publishers(f"{harness.get_namespace()}/speech"))
    publisher = harness.create_input_publisher("gaze/state", message_type=AttentionState)
    events = [
        AttentionEvent(id=id, kind="looking_at_object", object=name, duration=seconds)
        for id, name, seconds in ((1, "cup", 2.0), (2, "book", 0.5))
    ]
    harness.create_timer(0.1, lambda: publisher.publish(AttentionState(ongoing=events)))
    harness.wait_until(lambda: len(points) > 3 and speech)
    assert [message.data for message in speech] == ["Do you need the cup?"]


def test_depth_gives_meters_and_its_errors_are_reported_while_gaze_continues(harness, group_image):
    harness.start_node()
    targets, rays = (
        harness.collect_messages(GazeArray, "gaze/targets"),
        harness.collect_messages(RayArray, "gaze/rays"),
    )
    depth_publisher, info_publisher = (
        harness.create_input_publisher("depth"),
        harness.create_input_publisher("camera_info", message_type=CameraInfo),
    )
    depth_image = Image(height=213, width=320, step=640, encoding="16UC1")
    depth_image.data = array("B", np.full((213, 320), 2000, np.uint16).tobytes())
    depth_frame = "depth_eye"

    def publish_depth(header):
        depth_image.header.stamp, depth_image.header.frame_id = header.stamp, depth_frame
        if depth_frame:
            depth_publisher.publish(depth_image)

    harness.start_image_publisher(harness.create_input_publisher(), group_image, publish_depth)
    harness.wait_for_diagnostics(lambda report: "'depth_eye'" in report["message"])
    depth_frame = "eye"
    harness.wait_for_diagnostics(lambda report: "camera_info" in report["message"])
    assert np.isnan([gaze.head_3d.z for result in targets for gaze in result.gazes]).all()

    info = CameraInfo(
        width=640, height=426, k=[500.0, 0.0, 320.0, 0.0, 500.0, 213.0, 0.0, 0.0, 1.0]
    )
    harness.create_timer(0.1, lambda: info_publisher.publish(info))
    harness.wait_until(lambda: rays[-1].rays and targets[-1].gazes[0].head_3d.z == 2)
    for gaze, ray in zip(targets[-1].gazes, rays[-1].rays, strict=True):
        assert ray.origin.x == pytest.approx((gaze.box.x0 + gaze.box.x1 - 640) / 500, abs=0.01)

    depth_frame = ""
    report = harness.wait_for_diagnostics(lambda report: "Nothing on" in report["depth"])
    assert depth_publisher.topic_name in report["message"]
    harness.wait_until(lambda: not rays[-1].rays)  # a frame with depth may still be in flight
    assert len(targets[-1].gazes) == 5


def make_object_array(header):
    full_image_object = Object(name="all", box=Box(x1=32.0, y1=24.0))
    return ObjectArray(header=header, image_width=32, image_height=24, objects=[full_image_object])


def make_detection_array(header):
    messages = pytest.importorskip("vision_msgs.msg", reason="vision_msgs is not installed")
    detection = messages.Detection2D()
    detection.bbox.size_x = detection.bbox.size_y = 2000.0
    for name, score in (("other", 0.1), ("all", 0.9)):
        hypothesis = messages.ObjectHypothesis(class_id=name, score=score)
        detection.results.append(messages.ObjectHypothesisWithPose(hypothesis=hypothesis))
    return messages.Detection2DArray(header=header, detections=[detection])


@pytest.mark.parametrize("objects", [make_object_array, make_detection_array])
def test_a_detectors_objects_are_looked_at(harness, landscape_image, objects):
    detector = harness.create_input_publisher("objects", message_type=type(objects(Header())))
    heads = harness.create_input_publisher("heads", message_type=HeadArray)
    harness.start_node()
    events = harness.collect_messages(AttentionEvent, "gaze/events")
    harness.wait_until(lambda: harness.count_publishers(f"{harness.get_namespace()}/gaze/events"))

    def detect(header):
        box = Box(x0=290.0, y0=100.0, x1=350.0, y1=170.0)
        heads.publish(HeadArray(header=header, heads=[Head(box=box)]))
        detector.publish(objects(header))

    harness.start_image_publisher(harness.create_input_publisher(), landscape_image, detect)
    event = harness.wait_until(lambda: events)[0]
    assert (event.kind, event.object) == ("looking_at_object", "all")
