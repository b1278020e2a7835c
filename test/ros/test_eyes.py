import math

import pytest
from gaze_msgs.msg import Eyes, EyesArray


def test_the_eyes_topic_has_the_pipelines_values(harness, pipeline, group_image):
    harness.start_node()
    messages, image = (
        harness.collect_messages(EyesArray, "gaze/eyes"),
        harness.make_image_message(group_image, 5),
    )
    message = harness.publish_until_result(harness.create_input_publisher(), image, messages)
    people = pipeline.process(group_image).people
    assert message.header == image.header
    assert sorted(eyes.status for eyes in message.people) == [Eyes.COVERED] + 4 * [Eyes.OPEN]
    for eyes, person in zip(message.people, people, strict=True):
        assert eyes.id == person.id
        assert eyes.head_yaw == pytest.approx(person.head_pose.yaw, abs=0.05)
        expected_yaw = person.eyes.yaw if person.eyes else math.nan
        assert eyes.yaw == pytest.approx(expected_yaw, abs=0.05, nan_ok=True)
        assert math.isnan(eyes.ray_uncertainty)
