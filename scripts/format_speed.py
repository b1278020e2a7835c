"""Times each image format at three sizes, through replay and through the node.

    scripts/env python scripts/format_speed.py CLIP [MODEL]

Prints the mean milliseconds per frame over one second of a 30 fps stream, after its first frames.
"""

import struct
import sys
import time
import zlib
from collections.abc import Iterator
from fractions import Fraction
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

import av
import cv2
import numpy as np
import rclpy
from rclpy.node import Node
from rosbags.rosbag2 import Writer

from gaze_perception import Pipeline
from gaze_perception.io.rosbag.typestore import TYPESTORE, create_message, serialize_message
from gaze_perception.io.sources import open_source
from gaze_perception.messages.to_ros import Message, make_time_message
from gaze_perception.ros.loopback import confine_to_loopback
from gaze_perception.ros.message_factory import get_message_class
from gaze_perception.ros.session import ros_session, run_child_process
from gaze_perception.types import Array

SIZES = (640, 480), (1920, 1080), (3840, 2160)
FORMATS = "rgb8", "nv12", "mono16", "jpeg", "zstd", "h264"
RATE, WARM_UP_COUNT = 30, 3
FRAME_COUNT = WARM_UP_COUNT + RATE


def encode_images(images: list[Array], name: str) -> Iterator[Message]:
    """Yield one Image or CompressedImage per image."""
    height, width = images[0].shape[:2]
    codec = av.CodecContext.create("libx264", "w")
    codec.width, codec.height, codec.pix_fmt = width, height, "yuv420p"
    codec.time_base, codec.options = (
        Fraction(1, RATE),
        {"preset": "ultrafast", "tune": "zerolatency"},
    )
    for index, rgb in enumerate(images):
        stamp = make_time_message(create_message, 100 + index / RATE)
        header = create_message("std_msgs/Header", stamp=stamp, frame_id="camera")
        picture = av.VideoFrame.from_ndarray(rgb, "rgb24")
        if name == "jpeg":
            data = cv2.imencode(".jpg", rgb[..., ::-1])[1].tobytes()
        elif name == "zstd":
            layout = struct.pack("<II?II", height, width, False, 3 * width, 4)
            data = layout + b"rgb8" + zlib.compress(rgb.data, 1)
        elif name == "h264":
            data = b"".join(map(bytes, codec.encode(picture.reformat(format="yuv420p"))))
        else:
            pixels = picture.to_ndarray(
                format={"rgb8": "rgb24", "mono16": "gray10le"}.get(name, name)
            )
            fields = {"height": height, "width": width, "step": pixels[0].nbytes, "encoding": name}
            values = np.frombuffer(pixels.tobytes(), np.uint8)
            yield create_message("sensor_msgs/Image", header=header, data=values, **fields)
            continue
        values = np.frombuffer(data, np.uint8)
        yield create_message("sensor_msgs/CompressedImage", header=header, format=name, data=values)


def compute_frame_ms(times: list[float]) -> float:
    return 1000 * (times[-1] - times[WARM_UP_COUNT - 1]) / RATE


def time_replay(messages: list[Message], pipeline: Pipeline) -> float:
    with TemporaryDirectory() as directory:
        with Writer(Path(directory) / "bag", version=9) as bag:
            connection = bag.add_connection("/image", messages[0].__msgtype__, typestore=TYPESTORE)
            for index, message in enumerate(messages):
                bag.write(connection, 10**9 * index // RATE, serialize_message(message))
        pipeline.reset()
        frames = open_source(Path(directory) / "bag")
        return compute_frame_ms([time.perf_counter() for frame in frames if pipeline.feed(frame)])


def time_node(messages: list[Message], node: Node, results: list[Message]) -> float:
    """Publish each frame when the previous one has its result, so this is the mean latency."""
    message_type = get_message_class(messages[0].__msgtype__.replace("/msg/", "/"))
    topic = "image/compressed" if hasattr(messages[0], "format") else "image"
    publisher, times = node.create_publisher(message_type, topic, 5), []
    while not publisher.get_subscription_count():
        time.sleep(0.1)
    time.sleep(1)  # discovery completes later on the subscriber's side
    for data in [bytes(serialize_message(message)) for message in messages]:
        results.clear()
        publisher.publish(data)
        while not results:
            rclpy.spin_once(node)
        times.append(time.perf_counter())
    node.destroy_publisher(publisher)
    return compute_frame_ms(times)


def main(clip: str, model: str) -> None:
    images = [frame.rgb for frame in islice(open_source(clip), FRAME_COUNT)]
    pipeline, results = Pipeline(model=model), list[Message]()
    confine_to_loopback()
    with ros_session([]), run_child_process("gaze_node", "--ros-args", "-p", f"model:={model}"):
        node = Node("format_speed")
        message_type = get_message_class("gaze_msgs/GazeArray")
        node.create_subscription(message_type, "gaze/targets", results.append, 5)
        for size in SIZES:
            resized = [cv2.resize(rgb, size) for rgb in images]
            for name in FORMATS:
                messages = list(encode_images(resized, name))
                times = time_replay(messages, pipeline), time_node(messages, node, results)
                print(f"{size[1]}p {name}: replay {times[0]:.0f}, node {times[1]:.0f}", flush=True)


if __name__ == "__main__":
    main(sys.argv[1], (*sys.argv, "auto")[2])
