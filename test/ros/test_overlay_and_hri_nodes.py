"""overlay_node and hri_node, which need packages of a full ROS 2 installation."""

from array import array

import cv2
import numpy as np
import pytest
from gaze_msgs.msg import AttentionEvent, AttentionState, Box, Head, HeadArray
from scipy.spatial.transform import Rotation
from sensor_msgs.msg import CameraInfo, CompressedImage, Image
from std_msgs.msg import String

from gaze_perception.ros.session import LATCHED_QOS
from gaze_perception.sensors.image import decode_image

GAZING = "/humans/interactions/gazing"


def import_or_skip(*names):
    return [pytest.importorskip(name, reason=f"{name} is not installed") for name in names]


def test_the_overlay_is_the_debug_image_made_from_a_compressed_stream(harness, group_image):
    import_or_skip("message_filters", "cv_bridge")
    harness.start_node()
    harness.start_node(executable="overlay_node")
    camera = harness.create_input_publisher("image/compressed", message_type=CompressedImage)
    overlays, debug_images = (
        harness.collect_messages(Image, "gaze/overlay"),
        harness.collect_messages(Image, "gaze/debug_image"),
    )
    png = array("B", cv2.imencode(".png", group_image[..., ::-1])[1].tobytes())
    for stamp in (50, 1):  # a bag loops
        image = CompressedImage(
            header=harness.make_image_message(group_image, stamp).header, format="png", data=png
        )
        actual, expected = (
            decode_image(harness.publish_until_result(camera, image, received))
            for received in (overlays, debug_images)
        )
        assert (actual != group_image).any()
        assert (actual != expected).any(-1).mean() < 0.01


def test_a_face_that_looks_at_the_robot_in_the_terms_of_rep_155(harness, portrait_image):
    hri, tf = import_or_skip("hri_msgs.msg", "tf2_msgs.msg")
    node = harness.start_node()
    harness.start_node(executable="hri_node")
    faces, gazing = (
        harness.collect_messages(hri.IdsList, "/humans/faces/tracked"),
        harness.collect_messages(hri.Gaze, GAZING),
    )
    frames, (height, width) = (
        harness.collect_messages(tf.TFMessage, "/tf"),
        portrait_image.shape[:2],
    )
    depth_publisher, info_publisher = (
        harness.create_input_publisher("depth"),
        harness.create_input_publisher("camera_info", message_type=CameraInfo),
    )
    intrinsics = [500.0, 0.0, width / 2, 0.0, 500.0, height / 2, 0.0, 0.0, 1.0]
    depth_image = Image(height=height, width=width, step=4 * width, encoding="32FC1")
    depth_image.data = array("B", np.full((height, width), 1.5, np.float32).tobytes())

    def publish_depth(header):
        depth_image.header = header
        depth_publisher.publish(depth_image)
        info_publisher.publish(CameraInfo(width=width, height=height, k=intrinsics))

    harness.start_image_publisher(harness.create_input_publisher(), portrait_image, publish_depth)
    (face,) = harness.wait_until(lambda: faces and faces[-1].ids)
    rois = harness.collect_messages(hri.NormalizedRegionOfInterest2D, f"/humans/faces/{face}/roi")
    crops = harness.collect_messages(Image, f"/humans/faces/{face}/cropped")
    person = f"anonymous_{face}"
    levels = harness.collect_messages(
        hri.EngagementLevel, f"/humans/persons/{person}/engagement_status"
    )

    def find_transforms(child):
        return [item.transforms for item in frames if item.transforms[0].child_frame_id == child]

    harness.wait_until(lambda: rois and crops and find_transforms(f"face_{face}") and gazing)
    harness.wait_until(lambda: levels and levels[-1].level == hri.EngagementLevel.DISENGAGED)
    harness.wait_until(
        lambda: find_transforms(f"person_{person}")[-1][0].transform.translation.z == 1.5
    )
    assert 0 < rois[0].xmin < 0.5 < rois[0].xmax < 1
    assert decode_image(crops[0]).shape == (128, 128, 3)

    face_id_messages = []
    harness.create_subscription(
        String, f"/humans/persons/{gazing[0].sender}/face_id", face_id_messages.append, LATCHED_QOS
    )
    assert (harness.wait_until(lambda: face_id_messages)[0].data, gazing[0].receiver) == (face, "")
    face_transform, gaze_transform, focus = find_transforms(f"face_{face}")[-1]
    assert [
        (transform.header.frame_id, transform.child_frame_id)
        for transform in (face_transform, gaze_transform, focus)
    ] == [
        ("eye", f"face_{face}"),
        (f"face_{face}", f"gaze_{face}"),
        ("eye", f"focus_{face}"),
    ]
    z_values = face_transform.transform.translation.z, focus.transform.translation.z
    assert z_values == pytest.approx((1.5, 0), abs=1e-4)
    face_rotation, gaze_rotation = (
        Rotation.from_quat([getattr(transform.transform.rotation, axis) for axis in "xyzw"])
        for transform in (face_transform, gaze_transform)
    )
    position = np.array([getattr(face_transform.transform.translation, axis) for axis in "xyz"])
    to_camera = -position / np.linalg.norm(position)
    assert (face_rotation * gaze_rotation).apply([0, 0, 1]) == pytest.approx(to_camera, abs=1e-3)
    assert 0.05 < np.arccos(face_rotation.apply([1, 0, 0]) @ to_camera) < 0.3  # a turned head

    node.kill()
    harness.wait_until(lambda: not faces[-1].ids)


def test_a_person_managers_ids_are_used_and_an_unknown_receiver_is_never_the_robot(harness):
    hri, _ = import_or_skip("hri_msgs.msg", "tf2_msgs.msg")
    harness.start_node(executable="hri_node")
    faces, gazing = (
        harness.collect_messages(hri.IdsList, "/humans/faces/tracked"),
        harness.collect_messages(hri.Gaze, GAZING),
    )
    heads = [Head(id=track, box=Box(x1=9.0, y1=9.0)) for track in (1, 2, 3)]
    events = [AttentionEvent(kind="looking_at_head", people=pair) for pair in ([1, 2], [2, 3])]
    publications = [
        ("gaze/heads", HeadArray(image_width=99, image_height=99, heads=heads)),
        ("gaze/state", AttentionState(ongoing=events)),
        ("/humans/persons/tracked", hri.IdsList(ids=["ann", "bo"])),
    ]
    publications = [
        (harness.create_input_publisher(topic, message_type=type(message)), message)
        for topic, message in publications
    ]
    harness.create_timer(
        0.1, lambda: [publisher.publish(message) for publisher, message in publications]
    )
    for person, face in zip(("ann", "bo"), harness.wait_until(lambda: faces)[-1].ids, strict=False):
        harness.create_input_publisher(
            f"/humans/persons/{person}/face_id", LATCHED_QOS, String
        ).publish(String(data=face))

    harness.wait_until(lambda: any(message.sender == "ann" for message in gazing))
    gazing.clear()
    harness.wait_until(lambda: len(gazing) > 4)
    assert {(message.sender, message.receiver) for message in gazing} == {("ann", "bo")}
