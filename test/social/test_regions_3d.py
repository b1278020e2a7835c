import numpy as np
import pytest
from rendering import CUP, HEAD, INTRINSICS, project_point, project_sphere_box, render_depth
from robot_scenes import MOUNTING, Visitor, make_base_pose, process_scene
from scripted_pipeline import ScriptedPipeline, make_gaze_estimate, make_head_box

from gaze_perception import geometry
from gaze_perception.io.jsonl import serialize_result

TABLET, SHELF = (0.1, 0, 0.9), (1, 2, 1.5)
REGIONS = f"""
  tablet: {{frame: base_link, center: {[*TABLET]}, size: [0, 0.3, 0.2]}}
  shelf: {{frame: odom, center: {[*SHELF]}, size: [1, 0.4, 2], rotation: [0, 0, 10]}}
"""
VISITOR = (1.2, 0, 1.6)


@pytest.fixture
def make_robot(loaded_pipeline, tmp_path):
    def make(regions=REGIONS, **settings):
        (tmp_path / "regions.yaml").write_text(f"regions:\n{regions}")
        settings |= {"regions": tmp_path / "regions.yaml", "target_frame": "odom"}
        return ScriptedPipeline(loaded_pipeline.models, settings=settings)

    return make


def list_objects(result):
    return [relation.object for relation in result.relations if relation.object]


@pytest.mark.parametrize("with_depth", [False, True])
@pytest.mark.parametrize(
    ("focus", "expected"),
    [(TABLET, ["tablet"]), (SHELF, ["shelf"]), ((1, -2, 1.5), []), ((2.3, 0, 2.3), []), (None, [])],
)
def test_a_gaze_ray_selects_a_region_outside_the_image(make_robot, focus, expected, with_depth):
    result = process_scene(make_robot(), [Visitor(VISITOR, focus)], with_depth=with_depth)
    assert list_objects(result) == expected
    if expected:
        assert result.relations[0].target is None
        assert result.people[0].world.target == pytest.approx(focus, abs=0.25)


def test_a_region_in_odom_stays_behind_while_one_on_the_robot_moves(make_robot):
    base = make_base_pose(-1, 0.3, -10)
    tablet = tuple(geometry.transform_points(base, np.array(TABLET)))
    visitors = [Visitor((0.3, 0, 1.6), tablet), Visitor((0.8, 0.6, 1.6), SHELF)]
    assert list_objects(process_scene(make_robot(), visitors, base=base)) == ["tablet", "shelf"]


def test_an_uncertain_ray_has_a_lower_score(make_robot):
    scores = [
        process_scene(make_robot(), [Visitor(VISITOR, TABLET, degrees)]).relations[0].score
        for degrees in (5, 12, 25)
    ]
    assert scores[0] > 0.8
    assert scores == sorted(scores, reverse=True)


def test_two_viewers_share_attention_and_get_events(make_robot):
    robot, visitors = make_robot(), [Visitor((1.2, y, 1.6), TABLET) for y in (-0.3, 0.3)]
    for stamp in np.arange(0, 1, 0.1):
        result = process_scene(robot, visitors, stamp)
    assert sorted((event.kind, event.people, event.object) for event in result.ongoing) == [
        ("looking_at_object", (1,), "tablet"),
        ("looking_at_object", (2,), "tablet"),
        ("shared_attention", (1, 2), "tablet"),
    ]
    assert '"object_names": ["shelf", "tablet"]' in serialize_result(result, "")


@pytest.mark.parametrize(("center", "expected"), [(CUP[0], ["cup"]), (2 * CUP[0], [])])
def test_in_view_the_heatmap_decides_and_depth_can_overrule_it(make_robot, center, expected):
    robot = make_robot(
        f"  cup: {{frame: camera, center: {center.tolist()}, size: [0.2, 0.2, 0.2]}}"
    )
    people = [(project_sphere_box(HEAD), make_gaze_estimate(project_point(CUP[0])))]
    result = robot.process_frame(people, camera=INTRINSICS)
    assert list_objects(result) == ["cup"]
    assert geometry.boxes_contain_points(np.array(result.objects[0].box), result.people[0].target)
    result = robot.process_frame(people, 0.1, camera=INTRINSICS, depth=render_depth(HEAD, CUP))
    assert list_objects(result) == expected


def test_a_missing_transform_omits_only_its_region(make_robot):
    visitors = [Visitor(VISITOR, TABLET)]
    result = process_scene(make_robot(), visitors, camera_pose={"base_link": MOUNTING})
    assert list_objects(result) == ["tablet"]
    assert [error.split(":")[0] for error in result.transform_errors] == [
        "no transform from 'camera' to 'odom'"
    ]


@pytest.mark.parametrize(
    ("regions", "focus", "is_engaged"),
    [
        (REGIONS, (0.1, 0, 0.4), False),
        (
            "  tray: {frame: base_link, center: [0.5, 0, 0.4], size: [0.3, 0.3, 0]}",
            (0.5, 0, 0.4),
            True,
        ),
        ("  tray: {frame: odom, center: [0.5, 0, 0.4], size: [0.3, 0.3, 0]}", (0.5, 0, 0.4), False),
        (REGIONS.replace("10]", "10], robot: true"), SHELF, True),
    ],
)
def test_only_the_robots_own_regions_engage(make_robot, regions, focus, is_engaged):
    robot = make_robot(regions, require_liveness=False)
    for stamp in np.arange(0, 1.2, 0.1):
        (person,) = process_scene(robot, [Visitor(VISITOR, focus, 4)], stamp).people
    assert (person.engagement.state == "engaged") == is_engaged


def test_heads_in_an_ignored_box_are_dropped(make_robot):
    robot = make_robot("  television: {box: [0.5, 0, 1, 0.5], ignore_people: true}")
    robot.pipeline.models.estimators["gaze"].estimate_targets = lambda *_: (
        robot.predictions._replace(gazes=robot.predictions.gazes[:1])
    )
    people = [(make_head_box(x), make_gaze_estimate((480, 100))) for x in (120, 480)]
    result = robot.process_frame(people)
    assert [person.box for person in result.people] == [make_head_box(120)]
    assert list_objects(result) == ["television"]


@pytest.mark.parametrize(("x", "expected_count"), [(1.5, 1), (3.1, 0)])
def test_depth_keeps_a_person_in_front_of_an_ignored_cuboid(make_robot, x, expected_count):
    robot = make_robot(
        "  tv: {frame: odom, center: [3, 0, 1.5], size: [0.1, 1.3, 0.8], ignore_people: true}"
    )
    result = process_scene(robot, [Visitor((x, 0, 1.5))], with_depth=True)
    assert len(result.people) == expected_count
