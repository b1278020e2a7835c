import struct
from fractions import Fraction

import av
import numpy as np
import pytest

from gaze_perception.io.sources import open_source
from gaze_perception.io.video_writing import open_video_writer

IMAGE = np.zeros((48, 64, 3), np.uint8)
IMAGE[:16, :16] = 255


def write_video(path, stamps, image=IMAGE):
    with open_video_writer(path) as write_frame:
        for stamp in stamps:
            write_frame(image, stamp)
    return path


def test_variable_frame_rate_preserves_timestamps(tmp_path):
    path = write_video(tmp_path / "à la: carte.mp4", [100.0, 100.04, 100.5, 100.6])
    assert [frame.stamp for frame in open_source(str(path))] == pytest.approx([0, 0.04, 0.5, 0.6])


def test_odd_sizes_and_stamps_that_do_not_advance_lose_no_frame(tmp_path):
    path = write_video(tmp_path / "odd.mp4", [5.0, 5.0, 1.0], IMAGE[:47, :63])
    assert len(list(open_source(str(path)))) == 3


def test_corrupt_range_loses_only_its_frames(tmp_path):
    noise = np.random.default_rng(0).integers(256, size=(30, 48, 64, 3), dtype=np.uint8)
    with open_video_writer(path := tmp_path / "damaged.mp4") as write_frame:
        for index, image in enumerate(noise):
            write_frame(image, index / 30)
    data = path.read_bytes()
    middle = len(data) // 2
    path.write_bytes(data[:middle] + bytes(5000) + data[middle + 5000 :])
    source = open_source(str(path))
    assert 20 <= len(list(source)) < 30
    assert source.bad_frames


@pytest.mark.parametrize(
    ("matrix", "display"),
    [
        ((-1, 0, 0, 1), np.fliplr),
        ((1, 0, 0, -1), np.flipud),
        ((0, 1, 1, 0), lambda rgb: rgb.swapaxes(0, 1)),
        ((0, -1, 1, 0), np.rot90),
    ],
)
def test_the_whole_display_matrix_is_applied(tmp_path, matrix, display):
    path = write_video(tmp_path / "phone.mp4", [0.0])
    (stored,) = open_source(path)
    identity, tag = (
        struct.pack(">9i", a << 16, b << 16, 0, c << 16, d << 16, 0, 0, 0, 1 << 30)
        for a, b, c, d in ((1, 0, 0, 1), matrix)
    )
    movie, track = path.read_bytes().rsplit(b"tkhd", 1)
    path.write_bytes(movie + b"tkhd" + track.replace(identity, tag, 1))
    (frame,) = open_source(path)
    assert np.array_equal(frame.rgb, display(stored.rgb))


def test_anamorphic_pixels_become_square(tmp_path):
    with av.open(tmp_path / "wide.mp4", "w") as container:
        stream = container.add_stream("libx264", 10)
        codec = stream.codec_context
        codec.width, codec.height, codec.sample_aspect_ratio = 48, 54, Fraction(2)
        container.mux(stream.encode(av.VideoFrame(48, 54, "yuv420p")) + stream.encode())
    (frame,) = open_source(tmp_path / "wide.mp4")
    assert frame.rgb.shape == (54, 96, 3)


def test_rotation_tag_is_applied(tmp_path):
    path = write_video(tmp_path / "phone.mp4", [0.0])
    one_16_16, one_2_30 = 0x10000, 0x40000000
    upright = struct.pack(">9i", one_16_16, 0, 0, 0, one_16_16, 0, 0, 0, one_2_30)
    clockwise = struct.pack(">9i", 0, one_16_16, 0, -one_16_16, 0, 0, 0, 0, one_2_30)
    movie, track = path.read_bytes().rsplit(b"tkhd", 1)  # the first is the fragmented header
    path.write_bytes(movie + b"tkhd" + track.replace(upright, clockwise, 1))
    (frame,) = open_source(str(path))
    assert frame.rgb.shape == (64, 48, 3)
    assert frame.rgb[8, -8].min() > 200
