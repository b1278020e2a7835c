import numpy as np
import pytest
from rendering import INTRINSICS
from robot_scenes import HEAD_RADIUS, MOUNTING, Visitor, make_base_pose, process_scene
from scripted_pipeline import BLANK, ScriptedPipeline, make_gaze_estimate, make_head_box

from gaze_perception import GazeError, geometry

HEAD = (2.0, 0.2, 1.6)


@pytest.fixture
def robot(loaded_pipeline):
    return ScriptedPipeline(loaded_pipeline.models, settings={"target_frame": "odom"})


def test_a_head_is_within_five_centimeters_from_a_moving_base(robot):
    for stamp in np.arange(0, 1.1, 0.2):
        base = make_base_pose(0.4 * stamp - 0.2, 0.1 * stamp, 20 * stamp - 5)
        (person,) = process_scene(robot, [Visitor(HEAD)], stamp, base, with_depth=True).people
        to_camera = geometry.normalize_vectors((base @ MOUNTING)[:3, 3] - HEAD)
        assert np.linalg.norm(person.world.head - (HEAD + HEAD_RADIUS * to_camera)) < 0.03
        assert person.world.direction == pytest.approx(to_camera, abs=0.02)
    assert (person.world.frame, person.world.is_estimate) == ("odom", False)
    assert np.linalg.norm(person.world.velocity) < 0.08


@pytest.mark.parametrize("distance", [0.7, 2, 5])
def test_without_depth_a_distance_is_a_marked_estimate(robot, distance):
    (person,) = process_scene(robot, [Visitor((distance, 0.1, 1.5))]).people
    assert (person.head_3d, person.target_3d, person.direction_3d) == (None, None, None)
    assert person.world.is_estimate
    assert person.engagement.is_estimate
    assert abs(person.world.head[0] - distance) < person.world.head_uncertainty < 0.15 * distance


def test_an_assumed_lens_raises_the_uncertainty(scripted_pipeline):
    people = [(make_head_box(320), make_gaze_estimate((9, 9)))]
    assumed, calibrated = (
        scripted_pipeline.process_frame(people, camera=camera).people[0].engagement
        for camera in (None, INTRINSICS)
    )
    assert assumed.distance_uncertainty > 2 * calibrated.distance_uncertainty


def test_a_head_cut_by_the_edge_does_not_seem_further_away(scripted_pipeline):
    boxes = (200, 20, 280, 120), (360, 0, 440, 50)
    people = [(box, make_gaze_estimate((9, 9))) for box in boxes]
    whole, cut = (person.engagement for person in scripted_pipeline.process_frame(people).people)
    assert cut.position[2] == pytest.approx(whole.position[2], rel=0.1)


def test_a_hole_in_depth_continues_with_the_measured_head_size(robot):
    measured, estimated = (
        process_scene(robot, [Visitor(HEAD)], stamp, with_depth=not stamp).people[0].world
        for stamp in (0, 0.1)
    )
    assert estimated.is_estimate
    assert estimated.head == pytest.approx(measured.head, abs=0.01)


def test_a_target_frame_on_the_robot_has_velocities_without_its_motion(loaded_pipeline):
    robot = ScriptedPipeline(loaded_pipeline.models, settings={"target_frame": "base_link"})
    for stamp in np.arange(0, 1.5, 0.1):
        visitors = [Visitor((4, 0.7, 1.6)), Visitor((4, -0.3 * stamp, 1.6))]
        people = process_scene(robot, visitors, stamp, make_base_pose(stamp)).people
    assert people[0].world.head[0] == pytest.approx(4 - stamp, rel=0.1)
    assert people[0].world.velocity == pytest.approx((0, 0, 0), abs=0.1)
    assert people[1].world.velocity == pytest.approx((0, -0.3, 0), abs=0.1)


def test_a_look_at_a_head_ends_at_its_estimated_position(robot):
    people = [
        (make_head_box(120), make_gaze_estimate((480, 100))),
        (make_head_box(480), make_gaze_estimate((300, 380))),
    ]
    viewer, other = robot.process_frame(people, camera_pose=MOUNTING).people
    assert viewer.world.target == pytest.approx(other.world.head)
    assert other.world.target is None


def test_a_missing_transform_leaves_world_unknown_and_is_logged_once(robot, caplog):
    for stamp in (0, 0.1):
        result = process_scene(robot, [Visitor(HEAD)], stamp, camera_pose=None)
    assert result.people[0].world is None
    assert result.people[0].engagement
    assert "from 'camera' to 'odom'" in result.transform_errors[0]
    assert caplog.text.count("from 'camera' to 'odom'") == 1


def test_a_camera_pose_needs_a_frame_name(pipeline):
    with pytest.raises(GazeError, match="set target_frame"):
        pipeline.process(BLANK, camera_pose=np.eye(4))
