"""Builders of sensor messages and of bags."""

import struct

import cv2
import numpy as np
import pytest
from rosbags import rosbag1
from rosbags.rosbag2 import CompressionFormat, CompressionMode, StoragePlugin, Writer
from rosbags.typesys import Stores, get_typestore
from scipy.spatial.transform import Rotation

from gaze_perception.io.rosbag.typestore import TYPESTORE, create_message, serialize_message
from gaze_perception.messages.to_ros import make_time_message, time_to_seconds


def make_header(stamp, frame_id="eye"):
    return create_message(
        "std_msgs/Header", stamp=make_time_message(create_message, stamp), frame_id=frame_id
    )


def make_image_message(pixels, stamp, encoding="rgb8", frame_id="eye", padding=0, **overrides):
    rows = np.frombuffer(pixels.tobytes(), np.uint8).reshape(len(pixels), -1)
    rows = np.pad(rows, ((0, 0), (0, padding)), constant_values=255)
    fields = {
        "height": len(pixels) * 2 // 3 if encoding == "nv12" else len(pixels),
        "width": pixels.shape[1],
        "step": rows.shape[1],
        "is_bigendian": int(pixels.dtype.byteorder == ">"),
        "data": rows.ravel(),
    }
    return create_message(
        "sensor_msgs/Image",
        header=make_header(stamp, frame_id),
        encoding=encoding,
        **fields | overrides,
    )


def make_compressed_message(data, stamp, image_format="jpeg"):
    data = np.frombuffer(data, np.uint8)
    return create_message(
        "sensor_msgs/CompressedImage", header=make_header(stamp), format=image_format, data=data
    )


def encode_image(rgb, suffix=".jpg"):
    return cv2.imencode(suffix, rgb[..., ::-1])[1].tobytes()


def make_raw_encodings(rgb):
    """Return the image's pixel array for each raw ROS encoding."""
    height, width = rgb.shape[:2]
    gray, i420 = cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY), cv2.cvtColor(rgb, cv2.COLOR_RGB2YUV_I420)
    luma = i420[:height]
    chroma = np.dstack(i420[height:].reshape(2, height // 2, -1)).reshape(-1, width)
    y, x = np.mgrid[:height, :width]

    def make_bayer_mosaic(order):
        channel = np.array(["rgb".index(letter) for letter in order]).reshape(2, 2)
        return rgb[y, x, channel[y % 2, x % 2]]

    return {
        "rgb8": rgb,
        "bgr8": rgb[..., ::-1],
        "8UC3": rgb[..., ::-1],
        "rgba8": np.dstack([rgb, gray]),
        "bgra8": np.dstack([rgb[..., ::-1], gray]),
        "mono8": gray,
        "mono16": gray.astype("<u2") * 256,
        "yuv422": np.dstack([chroma.repeat(2, axis=0), luma]),
        "yuv422_yuy2": np.dstack([luma, chroma.repeat(2, axis=0)]),
        "nv12": np.vstack([luma, chroma]),
        **{
            f"bayer_{order}8": make_bayer_mosaic(order)
            for order in ("rggb", "bggr", "gbrg", "grbg")
        },
    }


def encode_rvl(values):
    """Encode depth as compressedDepth's RVL, independently of the decoder under test."""
    numbers, previous, pixels = [], 0, values.ravel().tolist()[::-1]
    while pixels:
        zero_count, deltas = 0, []
        while pixels and not pixels[-1]:
            zero_count += 1 + pixels.pop()
        while pixels and pixels[-1]:
            delta, previous = pixels[-1] - previous, pixels.pop()
            deltas.append(2 * delta if delta >= 0 else -2 * delta - 1)
        numbers += [zero_count, len(deltas), *deltas]
    digits = []
    for number in numbers:
        *lower, top = map(int, reversed(f"{number:o}"))
        digits += [8 + digit for digit in lower] + [top]
    text = "".join(f"{digit:x}" for digit in digits) + "0" * (-len(digits) % 8)
    words = np.frombuffer(bytes.fromhex(text), ">u4").astype("<u4")
    return struct.pack("<II", *values.shape[::-1]) + words.tobytes()


def make_camera_info(stamp, width=640, height=426, focal_length=500, frame_id="eye", **fields):
    k = [focal_length, 0, width / 2, 0, focal_length, height / 2, 0, 0, 1]
    fields = {"width": width, "height": height, "k": k} | fields
    return create_message("sensor_msgs/CameraInfo", header=make_header(stamp, frame_id), **fields)


def make_tf_message(stamp, parent, child, pose, create=create_message):
    """Return a TFMessage with the 4 x 4 `pose`. `create` may also be rclpy's message factory."""
    translation = dict(zip("xyz", pose[:3, 3].tolist(), strict=True))
    quaternion = dict(
        zip("xyzw", Rotation.from_matrix(pose[:3, :3]).as_quat().tolist(), strict=True)
    )
    transform = create(
        "geometry_msgs/Transform",
        translation=create("geometry_msgs/Vector3", **translation),
        rotation=create("geometry_msgs/Quaternion", **quaternion),
    )
    header = create("std_msgs/Header", stamp=make_time_message(create, stamp), frame_id=parent)
    stamped = create(
        "geometry_msgs/TransformStamped", header=header, child_frame_id=child, transform=transform
    )
    return create("tf2_msgs/TFMessage", transforms=[stamped])


def _add_log_times(entries):
    """Yield (topic, message, log time in ns). An entry's third item, if any, is in seconds."""
    for topic, message, *log_time in entries:
        yield (
            topic,
            message,
            round(1e9 * (log_time[0] if log_time else time_to_seconds(message.header.stamp))),
        )


def write_bag(path, entries, storage="mcap", compression="none"):
    bag = Writer(path, version=9, storage_plugin=StoragePlugin[storage.upper()])
    bag.set_compression(CompressionMode[compression.upper()], CompressionFormat.ZSTD)
    connections = {}
    with bag:
        for topic, message, log_time in _add_log_times(entries):
            if topic not in connections:
                connections[topic] = bag.add_connection(
                    topic, message.__msgtype__, typestore=TYPESTORE
                )
            bag.write(connections[topic], log_time, serialize_message(message))
    return path


def write_ros1_bag(path, entries, compression=None):
    bag, connections, store = rosbag1.Writer(path), {}, get_typestore(Stores.ROS1_NOETIC)
    if compression:
        bag.set_compression(bag.CompressionFormat[compression.upper()])
    with bag:
        for topic, message, log_time in _add_log_times(entries):
            message_type = message.__msgtype__
            if topic not in connections:
                connections[topic] = bag.add_connection(topic, message_type, typestore=store)
            bag.write(
                connections[topic],
                log_time,
                TYPESTORE.cdr_to_ros1(serialize_message(message), message_type),
            )
    return path


@pytest.fixture(scope="session")
def eye_contact_bag(tmp_path_factory, portrait_image, landscape_image):
    """Three seconds at 5 Hz. From 0.6 s to 2 s one person looks at the camera."""
    face, empty = (
        encode_image(cv2.resize(rgb, (320, 240))) for rgb in (portrait_image, landscape_image)
    )
    frames = (
        make_compressed_message(face if 3 <= index <= 10 else empty, 100 + index / 5)
        for index in range(15)
    )
    entries = [("/camera/image/compressed", frame) for frame in frames]
    return write_bag(tmp_path_factory.mktemp("visit") / "visit", entries)
