import re
import shutil
import sqlite3

import numpy as np
import pytest
import yaml
from bag_builder import (
    encode_image,
    make_camera_info,
    make_compressed_message,
    make_header,
    make_image_message,
    write_bag,
    write_ros1_bag,
)
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from gaze_perception import GazeError
from gaze_perception.config.settings import TopicSelection
from gaze_perception.io.rosbag.compression import ZSTD_MAGIC
from gaze_perception.io.rosbag.reading import BagReader
from gaze_perception.io.rosbag.typestore import create_message
from gaze_perception.io.sources import open_source

NOISE = np.random.default_rng(0).integers(256, size=(300, 400, 3), dtype=np.uint8)
SMALL_IMAGE = NOISE[:6, :8]
DEPTH = np.full((6, 8), 1000, np.uint16)
STAMPS = list(range(1, 11))


def generate_entries(stamps=STAMPS, rgb=NOISE):
    """Depth is recorded after its image, as it is on a robot."""
    for stamp in stamps:
        yield "/camera/camera_info", make_camera_info(stamp, 400, 300)
        yield "/camera/image", make_image_message(rgb, stamp)
        yield "/camera/depth", make_image_message(stamp * DEPTH, stamp, "16UC1"), stamp + 0.1


def read_stamps(path):
    frames = list(open_source(path))
    assert all(np.array_equal(frame.rgb, NOISE) for frame in frames)
    return [frame.stamp for frame in frames]


def write_split_bag(directory, storage="mcap"):
    """Write 11 parts without metadata.yaml; part 10 must sort after part 2."""
    directory.mkdir()
    for number in range(11):
        part = write_bag(
            directory.parent / f"part{number}", generate_entries([number + 1]), storage
        )
        (file,) = part.glob("part*")
        file.rename(directory / f"{directory.name}_{number}{file.suffix}")
    return directory


WRITERS = {
    "mcap": lambda path: write_bag(path, generate_entries()),
    "mcap with compressed chunks": lambda path: write_bag(
        path, generate_entries(), "mcap", "storage"
    ),
    "mcap with compressed messages": lambda path: write_bag(
        path, generate_entries(), "mcap", "message"
    ),
    "compressed mcap": lambda path: write_bag(path, generate_entries(), "mcap", "file"),
    "sqlite": lambda path: write_bag(path, generate_entries(), "sqlite3"),
    "sqlite with compressed messages": lambda path: write_bag(
        path, generate_entries(), "sqlite3", "message"
    ),
    "compressed sqlite": lambda path: write_bag(path, generate_entries(), "sqlite3", "file"),
    "written topic by topic": lambda path: write_bag(
        path, sorted(generate_entries(), key=lambda entry: entry[0])
    ),
    "ros 1": lambda path: write_ros1_bag(path.with_suffix(".bag"), generate_entries()),
    "ros 1 with lz4": lambda path: write_ros1_bag(
        path.with_suffix(".bag"), generate_entries(), "lz4"
    ),
}


@pytest.mark.parametrize("kind", WRITERS)
def test_all_bag_formats_yield_the_same_frames(tmp_path, kind):
    bag = WRITERS[kind](tmp_path / "bag")
    bag = bag.rename(bag.with_stem("é 100% #1?"))
    before = sorted(tmp_path.rglob("*"))
    source = open_source(bag)
    frames = list(source)
    assert [(frame.stamp, frame.depth.max(), frame.frame_id) for frame in frames] == [
        (stamp, 1000 * stamp, "eye") for stamp in STAMPS
    ]
    assert all(np.array_equal(frame.rgb, NOISE) and frame.camera.calibrated for frame in frames)
    assert source.length == len(STAMPS)
    assert sorted(tmp_path.rglob("*")) == before
    if bag.is_dir():
        (bag / "metadata.yaml").unlink()
        assert read_stamps(next(bag.iterdir())) == STAMPS


@pytest.mark.parametrize("storage", ["mcap", "sqlite3"])
def test_split_bag_with_and_without_metadata(tmp_path, storage):
    bag = write_split_bag(tmp_path / "walk", storage).rename(tmp_path / "renamed")
    assert read_stamps(bag) == [*STAMPS, 11]
    (bag / "metadata.yaml").touch()
    assert read_stamps(bag) == [*STAMPS, 11]
    names = [path.name for path in sorted(bag.glob("walk_[01].*"))]
    listing = {"rosbag2_bagfile_information": {"relative_file_paths": names}}
    (bag / "metadata.yaml").write_text(yaml.safe_dump(listing))
    assert read_stamps(bag) == [1, 2]
    (bag / names[1]).unlink()
    with pytest.raises(GazeError, match=f"is missing {names[1]}"):
        open_source(bag)


def test_empty_last_part_is_ignored(tmp_path):
    bag = write_split_bag(tmp_path / "walk")
    (bag / "walk_10.mcap").write_bytes(b"")
    assert read_stamps(bag) == STAMPS


@pytest.fixture(scope="module", params=["mcap", "ros 1"])
def intact_file(request, tmp_path_factory):
    bag = WRITERS[request.param](tmp_path_factory.mktemp("intact") / "bag")
    return bag / "bag.mcap" if bag.is_dir() else bag


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=25)
@given(st.floats(0.11, 1))
def test_truncated_file_yields_every_complete_image(tmp_path, intact_file, fraction):
    data = intact_file.read_bytes()
    data = data[: int(fraction * len(data))]
    (truncated_file := tmp_path / intact_file.name).write_bytes(data)
    assert read_stamps(truncated_file) == STAMPS[: data.count(NOISE.tobytes())]


def test_corrupt_compressed_chunk_loses_only_its_images(tmp_path):
    file = write_bag(tmp_path / "bag", generate_entries(), "mcap", "storage") / "bag.mcap"
    data = file.read_bytes()
    second_chunk = [match.start() for match in re.finditer(re.escape(ZSTD_MAGIC), data)][1]
    file.write_bytes(data[:second_chunk] + bytes(4) + data[second_chunk + 4 :])
    source = open_source(file)
    assert [frame.stamp for frame in source] == [1, 2, 3, 7, 8, 9, 10]
    assert source.bad_frames == 1
    file.write_bytes(data[:second_chunk])
    assert read_stamps(file) == [1, 2, 3]


def test_ros1_bag_truncated_in_its_first_chunk(tmp_path):
    data = write_ros1_bag(tmp_path / "intact.bag", generate_entries([1, 2])).read_bytes()
    length = data.index(b"size=") + 5  # both size fields of an unfinished chunk are zero
    data = data[:length] + bytes(8) + data[length + 8 : data.rindex(NOISE.tobytes()) + 99]
    (tmp_path / "walk.bag.active").write_bytes(data)
    assert read_stamps(tmp_path / "walk.bag.active") == [1]


@pytest.mark.parametrize("fraction", [0.55, 0.7, 0.85, 0.99])
def test_truncated_database_yields_its_complete_rows(tmp_path, fraction):
    file = write_bag(tmp_path / "bag", generate_entries(), "sqlite3") / "bag.db3"
    file.write_bytes(file.read_bytes()[: int(fraction * file.stat().st_size) // 4096 * 4096])
    stamps = read_stamps(file)
    assert stamps == STAMPS[: len(stamps)]
    assert len(stamps) >= int(10 * fraction) - 1


def test_write_ahead_log_is_read(tmp_path):
    file = write_bag(tmp_path / "bag", generate_entries([1]), "sqlite3") / "bag.db3"
    database = sqlite3.connect(file, isolation_level=None)
    database.execute("PRAGMA journal_mode=WAL")
    columns = "topic_id, timestamp, data"
    database.execute(f"INSERT INTO messages ({columns}) SELECT {columns} FROM messages")
    crashed_copy = shutil.copytree(file.parent, tmp_path / "killed")
    database.close()
    assert read_stamps(crashed_copy) == [1, 1]


@pytest.mark.parametrize("name", ["a.mcap", "a.db3", "a.bag", "a.mcap.zstd"])
def test_error_names_a_file_that_is_not_a_bag(tmp_path, name):
    (tmp_path / name).write_text("notes " * 100)
    with pytest.raises(GazeError, match=name):
        open_source(tmp_path / name)


def select_bag_topics(directory, messages, **selection):
    if not (directory / "bag").exists():
        write_bag(directory / "bag", [(topic, message, 1) for topic, message in messages.items()])
    return {
        role: topic.name
        for role, topic in BagReader(directory / "bag", TopicSelection(**selection)).topics.items()
    }


def make_imu_message():
    return create_message("sensor_msgs/Imu", header=make_header(1))


def test_depth_camera_topics_are_selected_automatically(tmp_path):
    messages = {
        "/cam/color/image_raw": make_image_message(SMALL_IMAGE, 1),
        "/cam/color/image_raw/compressed": make_compressed_message(encode_image(SMALL_IMAGE), 1),
        "/cam/color/camera_info": make_camera_info(1),
        "/cam/aligned/image_raw": make_image_message(DEPTH, 1, "16UC1"),
        "/cam/aligned/camera_info": make_camera_info(1),
        "/cam/depth/image_rect_raw": make_image_message(DEPTH, 1, "mono16", "depth_eye"),
        "/cam/depth/camera_info": make_camera_info(1, frame_id="depth_eye"),
        "/cam/imu": make_imu_message(),
        "/gaze/debug_image": make_image_message(SMALL_IMAGE, 1),
        "/objects": create_message("gaze_msgs/ObjectArray", header=make_header(1)),
    }
    assert select_bag_topics(tmp_path, messages) == {
        "image": "/cam/color/image_raw",
        "camera_info": "/cam/color/camera_info",
        "depth": "/cam/aligned/image_raw",
        "depth_info": "/cam/aligned/camera_info",
        "objects": "/objects",
        "imu": "/cam/imu",
    }
    assert "depth" not in select_bag_topics(tmp_path, messages, depth_topic="None")


def test_ambiguous_topics_are_listed_with_their_flag(tmp_path):
    messages = {
        "/left/image": make_image_message(SMALL_IMAGE, 1),
        "/right/image/compressed": make_compressed_message(encode_image(SMALL_IMAGE), 1),
        "/left/camera_info": make_camera_info(1, frame_id="left_eye"),
        "/a/imu": make_imu_message(),
        "/b/imu": make_imu_message(),
    }
    for selection, expected_error in [
        ({}, "--topic: /left/image, /right/image/compressed$"),
        (
            {"topic": "middle"},
            "--topic 'middle' matches no image topic; expected one of: /left/image",
        ),
        ({"topic": "right/image"}, "--imu-topic: /a/imu, /b/imu, none$"),
    ]:
        with pytest.raises(GazeError, match=expected_error):
            select_bag_topics(tmp_path, messages, **selection)
    selected = select_bag_topics(tmp_path, messages, topic="right/image", imu_topic="/b/imu")
    assert selected == {"image": "/right/image/compressed", "imu": "/b/imu"}


def test_error_lists_the_topics_of_a_bag_without_images(tmp_path):
    with pytest.raises(GazeError, match=r"found /depth \(Image\), /imu \(Imu\)"):
        select_bag_topics(
            tmp_path, {"/imu": make_imu_message(), "/depth": make_image_message(DEPTH, 1, "16UC1")}
        )


def test_unaligned_depth_is_logged_once(tmp_path, caplog):
    unaligned = [("/depth", make_image_message(DEPTH, stamp, "16UC1", "other")) for stamp in (1, 2)]
    bag = write_bag(
        tmp_path / "bag",
        unaligned + [("/image", make_image_message(SMALL_IMAGE, stamp)) for stamp in (1, 2)],
    )
    assert [frame.depth for frame in open_source(bag)] == [None, None]
    assert re.findall(r"(\d) frames .* without /depth: no transform from 'other'", caplog.text) == [
        "2"
    ]
