import struct
import zlib
from contextlib import suppress

import cv2
import numpy as np
import pytest
from bag_builder import (
    encode_image,
    make_compressed_message,
    make_image_message,
    make_raw_encodings,
)
from hypothesis import given, settings
from hypothesis import strategies as st

from gaze_perception.errors import BadFrameError
from gaze_perception.sensors.image import decode_image

Y, X = np.mgrid[:48, :64]
RGB = np.dstack([40 + 3 * X, 200 - 3 * Y, 60 + X + Y]).astype(np.uint8)
ENCODED = make_raw_encodings(RGB)
GRAY = ENCODED["mono8"]


def make_raw_message(name, pixels, padding=0, **changes):
    return make_image_message(pixels, 0, name, padding=padding, **changes)


def make_encoded_message(suffix, kept_fraction=1.0):
    data = encode_image(RGB, suffix)
    return make_compressed_message(data[: int(kept_fraction * len(data))], 0)


def make_png_with_header_size(width, height):
    data, header = (
        encode_image(RGB, ".png"),
        b"IHDR" + struct.pack(">IIB", width, height, 8) + b"\2\0\0\0",
    )
    return make_compressed_message(
        data[:12] + header + struct.pack(">I", zlib.crc32(header)) + data[33:], 0
    )


@pytest.mark.parametrize("padding", [0, 5])
@pytest.mark.parametrize("encoding", ENCODED)
def test_every_encoding_gives_the_same_image(encoding, padding):
    decoded = decode_image(make_raw_message(encoding, ENCODED[encoding], padding))
    expected = np.dstack([GRAY] * 3) if "mono" in encoding else RGB
    assert decoded.dtype == np.uint8
    assert np.abs(decoded.astype(int) - expected).mean() < 2.5


def test_big_endian_data():
    big_endian = make_raw_message("mono16", ENCODED["mono16"].astype(">u2"), is_bigendian=1)
    assert np.array_equal(
        decode_image(big_endian), decode_image(make_raw_message("mono16", ENCODED["mono16"]))
    )


@pytest.mark.parametrize("suffix", [".jpg", ".png"])
def test_compressed_images(suffix):
    assert np.abs(decode_image(make_encoded_message(suffix)).astype(int) - RGB).mean() < 2


@pytest.mark.parametrize(
    ("message", "cause"),
    [
        (make_raw_message("rgb8", RGB, data=[0] * 100), "100 of its 9216 bytes"),
        (make_raw_message("rgb8", RGB, step=64), "step is 64"),
        (make_raw_message("rgb8", RGB, width=0), "0 x 48"),
        (make_raw_message("rgb8", RGB, height=10**6), "each side must be"),
        (make_raw_message("hsv8", RGB), "hsv8"),
        (make_raw_message("32FC2", np.dstack([GRAY, GRAY]).astype("f4")), "32FC2"),
        (make_encoded_message(".jpg", kept_fraction=0.8), "not a whole"),
        (make_encoded_message(".png", kept_fraction=0.8), "not a whole"),
        (make_encoded_message(".jpg", kept_fraction=0), "0 bytes"),
    ],
)
def test_a_bad_frame_names_its_cause(message, cause):
    with pytest.raises(BadFrameError, match=cause):
        decode_image(message)


@given(st.sampled_from(list(ENCODED)), st.integers(0, 9), st.integers(0, 9), st.integers(0, 40))
def test_any_header_gives_an_image_or_a_bad_frame(encoding, width, height, step):
    message = make_raw_message(encoding, GRAY[:3], width=width, height=height, step=step)
    try:
        assert decode_image(message).shape == (height, width, 3)
    except BadFrameError:
        return


@pytest.mark.parametrize("size", [(20000, 10), (9000, 9000), (10**5, 10**5)])
def test_an_oversized_image_is_rejected_before_decoding(monkeypatch, size):
    monkeypatch.delattr(cv2, "imdecode")
    with pytest.raises(BadFrameError, match="at most 80 megapixels"):
        decode_image(make_png_with_header_size(*size))


@given(
    st.integers(1, 20), st.integers(1, 20), st.integers(0, 9), st.sampled_from("<>"), st.randoms()
)
def test_no_padding_or_byte_order_changes_a_pixel(width, height, padding, order, rng):
    rgb = np.frombuffer(rng.randbytes(3 * width * height), np.uint8).reshape(height, width, 3)
    assert np.array_equal(decode_image(make_raw_message("bgr8", rgb[..., ::-1], padding)), rgb)
    rgb = rgb | 0x81  # so that the image uses all 16 bits
    rgb16 = (257 * rgb.astype(int)).astype(f"{order}u2")
    assert (
        np.abs(decode_image(make_raw_message("rgb16", rgb16, padding)).astype(int) - rgb).max() <= 1
    )


@pytest.mark.filterwarnings("ignore::UserWarning:PIL")
@settings(max_examples=200)
@given(
    st.sampled_from([".jpg", ".png", ".tiff"]),
    st.dictionaries(st.integers(0, 700), st.integers(0, 255)),
)
def test_any_corruption_gives_an_image_or_a_bad_frame(suffix, corruptions):
    data = bytearray(encode_image(RGB, suffix))
    for index, value in corruptions.items():
        data[index % len(data)] = value
    with suppress(BadFrameError):
        rgb = decode_image(make_compressed_message(bytes(data), 0))
        assert (rgb.dtype, rgb.shape[2]) == (np.uint8, 3)
