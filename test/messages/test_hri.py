import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from gaze_perception.messages.hri import FACE_ID_COUNT, FaceIds, compute_face_and_gaze_quaternions
from gaze_perception.types import HeadPose


def compute_rotations(direction, head_pose):
    """Return the face and the gaze frame, both relative to the optical frame."""
    face, gaze = map(
        Rotation.from_quat, compute_face_and_gaze_quaternions(np.array(direction, float), head_pose)
    )
    return face, face * gaze


def test_thousands_of_people_get_a_bounded_set_of_valid_names():
    ids, names = FaceIds("/front"), []
    for track_id in range(3000):
        ids.update([track_id, 9999], now=track_id)
        names.append(ids.by_track_id[track_id])
        assert len(set(ids.by_track_id.values())) == len(ids.by_track_id) <= 4
    assert len(set(names)) == FACE_ID_COUNT - 1
    assert all(name.isalnum() and name[0].isalpha() for name in names)

    other_camera = FaceIds("/rear")
    other_camera.update([0], now=0)
    assert other_camera.by_track_id[0] not in names


@pytest.mark.parametrize("forward", [(0, 0, -1), (0.6, 0, 0.8), (0, 1, 0)])
def test_the_face_x_axis_and_gaze_z_axis_follow_the_gaze_direction(forward):
    face, gaze = compute_rotations(forward, None)
    assert face.apply([1, 0, 0]) == pytest.approx(forward)
    assert gaze.apply([0, 0, 1]) == pytest.approx(forward)
    if not forward[1]:
        assert face.apply([0, 0, 1]) == pytest.approx((0, -1, 0))
        assert gaze.apply([0, 1, 0]) == pytest.approx((0, 1, 0))


def test_with_a_head_pose_the_face_follows_the_head_and_the_gaze_the_eyes():
    direction = (-0.48, 0.6, -0.64)
    face, gaze = compute_rotations(direction, HeadPose(yaw=0.5, pitch=0, roll=0))
    assert face.apply([1, 0, 0]) == pytest.approx((np.sin(0.5), 0, -np.cos(0.5)))
    assert face.apply([0, 0, 1]) == pytest.approx((0, -1, 0))
    assert gaze.apply([0, 0, 1]) == pytest.approx(direction)
