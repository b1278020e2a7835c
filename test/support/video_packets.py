"""Encodes images as a video stream, and wraps its packets in each transport's messages."""

from fractions import Fraction

import av
import numpy as np
from bag_builder import make_compressed_message, make_header
from rosbags.typesys import get_types_from_msg

from gaze_perception.io.rosbag.typestore import TYPESTORE, VIDEO_DEFINITIONS, create_message


def encode_packets(images, encoder="libx264", keyframe_interval=5, b_frames=0):
    """Return (image index, bytes) for each packet, in decoding order."""
    context = av.CodecContext.create(encoder, "w")
    context.height, context.width = images[0].shape[:2]
    context.pix_fmt, context.framerate, context.time_base = "yuv420p", 10, Fraction(1, 10)
    parameters = f"keyint={keyframe_interval}:scenecut=0:bframes={b_frames}:b-adapt=0:open-gop=0"
    if encoder == "libx265":
        parameters += ":log-level=none:repeat-headers=1"
    context.options = {"preset": "ultrafast", f"{encoder[3:]}-params": parameters}
    packets = []
    for index, rgb in enumerate(images):
        picture = av.VideoFrame.from_ndarray(rgb, "rgb24").reformat(format="yuv420p")
        picture.pts = index
        packets += context.encode(picture)
    return [(packet.pts, bytes(packet)) for packet in [*packets, *context.encode(None)]]


def make_packet_message(transport, data, stamp, format_name):
    if transport == "compressed":
        return make_compressed_message(data, stamp, format_name)
    for name in VIDEO_DEFINITIONS.keys() - TYPESTORE.types.keys():
        TYPESTORE.register(get_types_from_msg(VIDEO_DEFINITIONS[name], name))
    header, data = make_header(stamp), np.frombuffer(data, np.uint8)
    if transport == "ffmpeg":
        name = "ffmpeg_image_transport_msgs/FFMPEGPacket"
        return create_message(name, header=header, encoding=format_name, data=data)
    fields = {"timestamp": header.stamp, "frame_id": "eye", "format": format_name, "data": data}
    return create_message("foxglove_msgs/CompressedVideo", **fields)
