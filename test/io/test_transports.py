"""Video streams, zstd, deep pixels and Foxglove's own channels, read from generated bags."""

import base64
import json
import struct
import zlib

import cv2
import numpy as np
import pytest
from bag_builder import (
    encode_image,
    make_compressed_message,
    make_image_message,
    make_raw_encodings,
    write_bag,
)
from google.protobuf import descriptor_pb2, message_factory, timestamp_pb2
from video_packets import encode_packets, make_packet_message

from gaze_perception import BadFrameError, GazeError
from gaze_perception.io.sources import open_source
from gaze_perception.sensors.image import decode_image
from gaze_perception.sensors.white_level import WhiteLevel
from gaze_perception.sensors.zstd_transport import zstd

RGB = cv2.resize(np.random.default_rng(0).integers(20, 236, (3, 4, 3), np.uint8), (96, 64))
GRAY = cv2.cvtColor(RGB, cv2.COLOR_RGB2GRAY)
IMAGES = [np.roll(RGB, 6 * index, axis=1) for index in range(15)]


def compute_error(rgb, expected):
    return np.abs(
        rgb.astype(int) - (expected if expected.ndim == 3 else expected[..., None])
    ).mean()


def write_stream(directory, packets, transport="compressed", format_name="h264", storage="mcap"):
    entries = [
        (
            "/video",
            make_packet_message(transport, data, 100 + index / 10, format_name),
            100 + order / 10,
        )
        for order, (index, data) in enumerate(packets)
    ]
    return write_bag(directory / "bag", entries, storage)


def list_intact_indices(frames):
    indices = [round(10 * (frame.stamp - 100)) for frame in frames]
    pairs = zip(indices, frames, strict=True)
    return [index for index, frame in pairs if compute_error(frame.rgb, IMAGES[index]) < 6]


@pytest.mark.parametrize(
    ("transport", "encoder", "format_name", "b_frames"),
    [
        ("compressed", "libx264", "h264", 0),
        ("compressed", "libx264", "h264", 2),
        ("foxglove", "libx264", "h264", 0),
        ("foxglove", "libx265", "h265", 0),
        ("ffmpeg", "libx264", "h264;yuv420p;bgr8", 0),
        ("ffmpeg", "libx265", "hevc_nvenc", 2),
    ],
)
def test_every_picture_of_a_stream_has_its_stamp(
    tmp_path, transport, encoder, format_name, b_frames
):
    packets = encode_packets(IMAGES, encoder, b_frames=b_frames)
    frames = list(open_source(write_stream(tmp_path, packets, transport, format_name, "sqlite3")))
    assert list_intact_indices(frames) == list(range(15))
    assert {frame.header.frame_id for frame in frames} == {"eye"}


@pytest.mark.parametrize(("encoder", "format_name"), [("libx264", "h264"), ("libx265", "h265")])
@pytest.mark.parametrize("lost_index", [0, 2, 5])
def test_a_lost_packet_recovers_at_the_next_keyframe(tmp_path, encoder, format_name, lost_index):
    packets = [packet for packet in encode_packets(IMAGES, encoder) if packet[0] != lost_index]
    frames = list(open_source(write_stream(tmp_path, packets, format_name=format_name)))
    next_keyframe = 5 * (lost_index // 5 + 1)
    assert set(list_intact_indices(frames)) >= {*range(lost_index), *range(next_keyframe, 15)}


@pytest.mark.parametrize("transport", ["compressed", "foxglove"])
def test_an_unsupported_format_is_named(tmp_path, caplog, transport):
    with pytest.raises(GazeError, match="no readable frame"):
        list(open_source(write_stream(tmp_path, [(0, b"1234")], transport, "prores")))
    assert "format 'prores'" in caplog.text


def make_zstd_message(pixels, encoding, compress, stamp=1):
    header = struct.pack("<II?II", *pixels.shape[:2], False, pixels[0].nbytes, len(encoding))
    data = header + encoding.encode() + compress(pixels.tobytes())
    return make_compressed_message(data, stamp, "zstd")


@pytest.mark.parametrize("compress", [zlib.compress, zstd.compress])
def test_zstd_is_lossless_and_bounded_by_its_header(compress):
    assert np.array_equal(decode_image(make_zstd_message(RGB, "rgb8", compress)), RGB)
    oversized = make_zstd_message(GRAY, "mono8", lambda _: compress(bytes(10**7)))
    assert decode_image(oversized).shape == RGB.shape
    with pytest.raises(BadFrameError, match="'zstd' are corrupt"):
        decode_image(make_zstd_message(RGB, "rgb8", lambda _: b"garbage"))


def test_a_topic_and_its_transports_count_as_one(tmp_path):
    entries = [
        ("/image/zstd", make_zstd_message(0 * RGB, "rgb8", zlib.compress)),
        ("/image/ffmpeg", make_packet_message("ffmpeg", b"1", 1, "libx264")),
        ("/image", make_image_message(RGB, 1)),
    ]
    (frame,) = open_source(write_bag(tmp_path / "bag", entries))
    assert np.array_equal(frame.rgb, RGB)


@pytest.mark.parametrize(("suffix", "depth"), [(".png", 8), (".png", 16), (".tiff", 8)])
def test_compressed_bayer_is_demosaiced(suffix, depth):
    mosaic = make_raw_encodings(RGB)["bayer_grbg8"].astype(f"u{depth // 8}") << (depth - 8)
    image_format = f"bayer_grbg{depth}; {suffix[1:]} compressed "
    message = make_compressed_message(cv2.imencode(suffix, mosaic)[1].tobytes(), 1, image_format)
    assert compute_error(decode_image(message), RGB) < 2


def test_nv24_has_full_resolution_chroma():
    luma, red, blue = cv2.split(cv2.cvtColor(RGB, cv2.COLOR_RGB2YCrCb).astype(np.float32))
    chroma = 128 + (np.dstack([blue, red]) - 128) * 224 / 255
    planes = np.vstack([16 + luma * 219 / 255, chroma.reshape(-1, 96)]).round().astype(np.uint8)
    assert compute_error(decode_image(make_image_message(planes, 1, "nv24", height=64)), RGB) < 1.5


@pytest.mark.parametrize(
    ("encoding", "pixels"),
    [
        *(("mono16", GRAY.astype("u2") << (bits - 8)) for bits in (9, 10, 12, 14, 16)),
        ("16UC1", GRAY.astype("u2") << 2),
        ("32FC1", GRAY.astype("f4") / 255),
        ("32FC1", GRAY.astype("f4")),
        ("32FC3", RGB.astype("f4") / 255),
        ("64FC4", np.dstack([RGB / 255, np.ones_like(GRAY)])),
    ],
)
def test_deep_pixels_are_scaled_to_their_range(encoding, pixels):
    pixels = pixels.copy()
    pixels[0, 0] = np.nan if pixels.dtype.kind == "f" else 65535  # a hot pixel
    expected = RGB if pixels.ndim == 3 else GRAY
    assert compute_error(decode_image(make_image_message(pixels, 1, encoding)), expected) < 1


def test_the_scale_ignores_a_brief_dimming_and_follows_a_lasting_one():
    white_level, bright = WhiteLevel(), GRAY.astype("u2") << 4
    means = [white_level.scale_to_uint8(pixels).mean() for pixels in [bright] + [bright >> 3] * 20]
    assert means[1:10] == pytest.approx([GRAY.mean() / 8] * 9, abs=1)
    assert means[-1] == pytest.approx(GRAY.mean(), abs=1)


def test_the_encoding_setting_overrides_the_driver(tmp_path, run_cli, portrait_image):
    portrait = cv2.resize(portrait_image, (320, 240))
    message = make_image_message(make_raw_encodings(portrait)["yuv422_yuy2"], 1, "yuv422")
    bag = write_bag(tmp_path / "bag", [("/image", message)])
    assert compute_error(next(iter(open_source(bag))).rgb, portrait) > 20
    assert len(json.loads(run_cli("run", bag, "--encoding", "yuv422_yuy2")[1])["people"]) == 1


def write_foxglove_mcap(path, schema_name, schema, message_encoding, data):
    def prefix_length(value):
        return struct.pack("<I", len(value)) + value

    def make_record(opcode, body):
        return struct.pack("<BQ", opcode, len(body)) + body

    texts = schema_name.encode(), message_encoding.encode(), schema
    channel = prefix_length(b"/image") + prefix_length(message_encoding.encode()) + bytes(4)
    records = [
        make_record(1, bytes(8)),
        make_record(3, b"\1\0" + b"".join(map(prefix_length, texts))),
        make_record(4, b"\1\0\1\0" + channel),
        make_record(5, struct.pack("<HIQQ", 1, 0, 10**9, 10**9) + data),
    ]
    path.write_bytes(b"\x89MCAP0\r\n" + b"".join(records))
    return path


def serialize_protobuf(name, fields):
    """Return the descriptor set and the message. The field numbers are the file's own choice."""
    timestamp_file = descriptor_pb2.FileDescriptorProto.FromString(
        timestamp_pb2.DESCRIPTOR.serialized_pb
    )
    file = descriptor_pb2.FileDescriptorProto(
        name="image.proto", package="foxglove", syntax="proto3", dependency=[timestamp_file.name]
    )
    message_type = file.message_type.add(name=name)
    message_type.field.add(name="timestamp", number=1, type_name=".google.protobuf.Timestamp")
    types = {str: "TYPE_STRING", bytes: "TYPE_BYTES", int: "TYPE_FIXED32"}
    for number, (key, value) in enumerate(fields.items(), start=2):
        message_type.field.add(name=key, number=number, type=types[type(value)])
    files = [timestamp_file, file]
    message = message_factory.GetMessages(files)[f"foxglove.{name}"](
        timestamp={"seconds": 7, "nanos": 5 * 10**8}, **fields
    )
    return descriptor_pb2.FileDescriptorSet(
        file=files
    ).SerializeToString(), message.SerializeToString()


@pytest.mark.parametrize("message_encoding", ["json", "protobuf"])
@pytest.mark.parametrize("name", ["CompressedImage", "RawImage", "CompressedVideo"])
def test_foxglove_channels_are_read(tmp_path, name, message_encoding):
    fields = {
        "CompressedImage": {"format": "png", "data": encode_image(RGB, ".png")},
        "RawImage": {
            "width": 96,
            "height": 64,
            "step": 288,
            "encoding": "rgb8",
            "data": RGB.tobytes(),
        },
        "CompressedVideo": {"format": "h264", "data": encode_packets([RGB])[0][1]},
    }[name] | {"frame_id": "eye"}
    schema, data = serialize_protobuf(name, fields)
    if message_encoding == "json":
        fields |= {"data": base64.b64encode(fields["data"]).decode()}
        data = json.dumps(fields | {"timestamp": {"sec": 7, "nsec": 5 * 10**8}}).encode()
    path = write_foxglove_mcap(
        tmp_path / "a.mcap", f"foxglove.{name}", schema, message_encoding, data
    )
    (frame,) = open_source(path)
    assert (frame.stamp, frame.frame_id) == (7.5, "eye")
    assert compute_error(frame.rgb, RGB) < 6


def test_an_unsupported_channel_is_named(tmp_path):
    path = write_foxglove_mcap(tmp_path / "a.mcap", "foxglove.RawImage", b"", "flatbuffer", b"1")
    with pytest.raises(GazeError, match=r"foxglove\.RawImage in flatbuffer"):
        open_source(path)
