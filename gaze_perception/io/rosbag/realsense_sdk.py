"""The depth calibration in a bag of the RealSense SDK, whose frame ids mean nothing."""

from collections.abc import Callable

from gaze_perception import geometry
from gaze_perception.messages.depth_input import DepthCalibration
from gaze_perception.messages.tf import make_sample
from gaze_perception.messages.to_ros import Message
from gaze_perception.messages.topic_names import REALSENSE_SDK_SUFFIX


def read_depth_calibration(
    image_topic: str, depth_topic: str, read_first_message: Callable[[str], Message]
) -> DepthCalibration:
    """Return what the bag states. `read_first_message(topic)` gives None for a missing topic."""
    if not depth_topic.endswith(REALSENSE_SDK_SUFFIX):
        return DepthCalibration()
    streams = [topic.removesuffix(REALSENSE_SDK_SUFFIX) for topic in (image_topic, depth_topic)]
    units = read_first_message(f"{streams[1].rpartition('/')[0]}/option/Depth Units/value")
    unit_meters = units.data if units and abs(units.data - 0.001) > 1e-6 else None
    # Each maps points from the device's reference stream to its own stream.
    color, depth = (read_first_message(f"{stream}/tf/0") for stream in streams)
    if not (color and depth):
        return DepthCalibration(None, unit_meters)
    pose = make_sample(color).pose @ geometry.invert_pose(make_sample(depth).pose)
    return DepthCalibration(pose, unit_meters)
