import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation, Slerp

from gaze_perception import BadFrameError, geometry
from gaze_perception.errors import TransformError
from gaze_perception.sensors.transforms import (
    HISTORY_SIZE,
    TransformBuffer,
    TransformSample,
    TransformTree,
)

IDENTITY = (0, 0, 0, 1)
coordinates = st.floats(-3, 3)
rotations = st.tuples(coordinates, coordinates, coordinates).map(
    lambda vector: Rotation.from_rotvec(np.array(vector) / 4)
)


def make_buffer(stamps, parent="odom"):
    """Return a base that drives along x at 1 m/s, with x equal to the stamp."""
    buffer = TransformBuffer()
    for stamp in stamps:
        buffer.add_sample("base", TransformSample(parent, stamp, (stamp, 0, 0), IDENTITY), 0)
    return buffer


def look_up_x(buffer, stamp):
    return buffer.take_snapshot(stamp, 0).look_up_pose("base", "odom")[0, 3]


@given(rotations, rotations, st.floats(0, 1), st.sampled_from([1, -1]))
def test_interpolation_matches_scipy(first, second, fraction, sign):
    buffer = TransformBuffer()
    buffer.add_sample("base", TransformSample("odom", 0, (0, 0, 0), first.as_quat()), 0)
    buffer.add_sample("base", TransformSample("odom", 1, (2, 4, 6), sign * second.as_quat()), 0)
    pose = buffer.take_snapshot(fraction, 0).look_up_pose("base", "odom")
    expected = Slerp([0, 1], Rotation.concatenate([first, second]))(fraction).as_matrix()
    assert pose[:3, :3] == pytest.approx(expected, abs=1e-4)
    assert pose[:3, 3] == pytest.approx(fraction * np.array([2, 4, 6]))


def test_a_pose_passes_through_the_common_ancestor_only():
    buffer, quarter_turn = make_buffer([0]), Rotation.from_euler("z", 90, degrees=True).as_quat()
    buffer.add_static_sample("eye", TransformSample("base", 0, (1, 0, 0), IDENTITY))
    buffer.add_static_sample("arm", TransformSample("base", 0, (0, 2, 0), quarter_turn))
    tree = buffer.take_snapshot(100, 0)  # the odometry is stale, and not needed
    assert tree.look_up_pose("/eye", "arm")[:3, 3] == pytest.approx((-2, -1, 0))


@pytest.mark.parametrize(
    ("stamp", "expected"), [(10.03, 10.03), (10.12, 10.12), (10.9, 10.15), (9.5, 10)]
)
def test_extrapolation_is_limited_to_one_interval(stamp, expected):
    assert look_up_x(make_buffer([10, 10.05, 10.1]), stamp) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("reference", "cause"), [("odom", "'base' is 5.0 s older"), ("map", "roots 'odom' and 'map'")]
)
def test_an_error_names_both_frames_and_the_cause(reference, cause):
    with pytest.raises(TransformError, match=f"from 'base' to '{reference}': .*{cause}"):
        make_buffer([10]).take_snapshot(15, 0).look_up_pose("base", reference)


def test_frames_on_both_sides_of_a_clock_jump_get_their_own_transforms():
    buffer = make_buffer([*np.arange(10, 15, 0.1), 10, 10.1, 10.2])
    assert [look_up_x(buffer, stamp) for stamp in (14.85, 10.15)] == pytest.approx([14.85, 10.15])


def test_a_snapshot_does_not_change_and_the_history_is_bounded():
    buffer = make_buffer([0, 0.1])
    snapshot = buffer.take_snapshot(0.05, 0)
    for stamp in range(10, 5 * HISTORY_SIZE):
        buffer.add_sample("base", TransformSample("odom", stamp, (9, 0, 0), IDENTITY), 0)
    assert snapshot.look_up_pose("base", "odom")[0, 3] == pytest.approx(0.05)
    with pytest.raises(TransformError):
        look_up_x(buffer, 0.05)


def test_a_frame_that_is_no_longer_published_is_forgotten():
    assert make_buffer([0]).take_snapshot(0, now=60).list_ancestors("base") == ["base"]


def test_a_cycle_is_an_error_and_no_endless_loop():
    buffer = make_buffer([0])
    buffer.add_static_sample("odom", TransformSample("base", 0, (0, 0, 0), IDENTITY))
    with pytest.raises(TransformError):
        buffer.take_snapshot(0, 0).look_up_pose("base", "map")


def test_given_camera_poses_are_returned():
    poses = {
        name: geometry.make_pose(geometry.make_rotation_from_degrees((x, 20, 30)), (x, 0, 1))
        for x, name in enumerate(("base_link", "map", "table"))
    }
    tree = TransformTree.from_camera_poses("camera", poses)
    assert tree.list_ancestors("camera") == ["camera", "map"]
    for name, pose in poses.items():
        assert tree.look_up_pose("camera", name) == pytest.approx(pose)


@pytest.mark.parametrize(
    "pose", [np.eye(3), 2 * np.eye(4), np.diag([1, 1, -1, 1]), np.full((4, 4), np.nan), "map"]
)
def test_a_camera_pose_must_be_rigid(pose):
    with pytest.raises(BadFrameError, match="camera_pose must be a 4 x 4"):
        TransformTree.from_camera_poses("camera", {"map": pose})
