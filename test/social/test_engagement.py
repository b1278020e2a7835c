import numpy as np
import pytest
from robot_scenes import Visitor, make_base_pose, process_scene
from scripted_pipeline import BLANK, ScriptedPipeline, make_gaze_estimate, make_head_box

from gaze_perception import Frame
from gaze_perception.messages.hri import get_engagement_level
from gaze_perception.models.interfaces import GazePredictions

ASIDE = (1, 3, 1.6)


@pytest.fixture
def robot(loaded_pipeline):
    return ScriptedPipeline(loaded_pipeline.models, settings={"require_liveness": False})


def follow_path(robot, waypoints, rate=10, get_focus=lambda stamp: None, get_base=lambda _: None):
    """Walk through (stamp, x, y) waypoints, and return the results by stamp."""
    stamps, xs, ys = zip(*waypoints, strict=True)
    results = {}
    for stamp in np.arange(0, stamps[-1] + 1e-6, 1 / rate).round(6).tolist():
        head = np.interp(stamp, stamps, xs), np.interp(stamp, stamps, ys), 1.6
        visitors = [Visitor(head, get_focus(stamp))]
        results[stamp] = process_scene(robot, visitors, stamp, get_base(stamp))
    return results


def get_states(results):
    return [result.people[0].engagement.state for result in results.values()]


def list_ends(results):
    events = (event for result in results.values() for event in result.events)
    return [event for event in events if (event.kind, event.phase) == ("engaged", "end")]


@pytest.mark.parametrize("rate", [5, 12, 30])
def test_a_visit_has_the_same_states_and_times_at_any_rate(robot, rate):
    results = follow_path(robot, [(0, 4, 0), (3, 1.3, 0), (7, 1.3, 0), (10, 4, 0)], rate)
    states = [results[stamp].people[0].engagement.state for stamp in (2, 5, 9)]
    assert states == ["approaching", "engaged", "leaving"]
    (end,) = list_ends(results)
    assert (end.start, end.duration) == pytest.approx((3.35, 3.8), abs=0.15)


def test_a_passer_by_who_looks_at_the_robot_is_not_engaged(robot):
    results = follow_path(robot, [(0, 2, -1), (2.5, 2, 1)])
    assert set(get_states(results)[5:]) == {"passing"}
    assert results[2].people[0].engagement.velocity == pytest.approx((-0.8, 0, 0), abs=0.15)


def test_a_slow_approach_is_engaged(robot):
    assert get_states(follow_path(robot, [(0, 2, 0), (3, 1.3, 0)]))[-1] == "engaged"


@pytest.mark.parametrize(("x", "focus"), [(3.5, None), (1.5, ASIDE)])
def test_standing_far_away_or_looking_elsewhere_is_present(robot, x, focus):
    results = follow_path(robot, [(0, x, 0), (2, x, 0)], get_focus=lambda _: focus)
    assert set(get_states(results)) == {"present"}


@pytest.mark.parametrize(("seconds", "end_count"), [(1.5, 0), (3.5, 1)])
def test_only_a_long_look_away_ends_it(robot, seconds, end_count):
    results = follow_path(
        robot,
        [(0, 1.5, 0), (7, 1.5, 0)],
        get_focus=lambda stamp: ASIDE if 2 < stamp < 2 + seconds else None,
    )
    assert len(list_ends(results)) == end_count


def test_the_robots_own_motion_does_not_make_a_standing_person_approach(robot):
    results = follow_path(
        robot,
        [(0, 4, 0), (3, 4, 0)],
        get_base=lambda stamp: make_base_pose(0.8 * stamp, 0, 5 * stamp),
    )
    assert set(get_states(results)) == {"present", "engaged"}


def test_addressing_the_robot_is_engagement_while_speaking(robot):
    robot.predictions = GazePredictions([make_gaze_estimate((9, 9), eye_contact=0.95)] * 2)
    boxes, events = [make_head_box(200, side=100), make_head_box(500, side=30)], []
    for stamp in np.arange(0, 5, 0.1):
        speaking = [0.9 if 2 <= stamp < 3.5 else 0.1] * 2
        ((_, result),) = robot.pipeline.feed(Frame(BLANK, stamp), boxes, speaking)
        events += [event for event in result.events if event.kind == "addressing_robot"]
    assert [(event.phase, event.people) for event in events] == [("start", (1,)), ("end", (1,))]
    assert (events[1].start, events[1].duration) == pytest.approx((2, 1.5), abs=0.11)


@pytest.mark.parametrize(
    ("state", "attention", "has_velocity", "was_engaged", "expected"),
    [
        ("present", 1, False, False, "UNKNOWN"),
        ("approaching", 1, True, False, "ENGAGING"),
        ("passing", 1, True, False, "DISENGAGED"),
        ("engaged", 0.4, True, True, "ENGAGED"),
        ("leaving", 0, True, True, "DISENGAGING"),
    ],
)
def test_rep_155_levels(state, attention, has_velocity, was_engaged, expected):
    level = get_engagement_level(
        state, attention, has_velocity=has_velocity, was_engaged=was_engaged
    )
    assert level == expected
