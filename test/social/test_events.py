import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from scripted_pipeline import make_gaze_estimate, make_head_box

A, B = make_head_box(120), make_head_box(480)
CUP = (300, 380)
CONTACT = [(A, make_gaze_estimate(CUP, eye_contact=0.95))]
AWAY = [(A, make_gaze_estimate(CUP))]
SHARING = [(A, make_gaze_estimate(CUP)), (B, make_gaze_estimate(CUP))]
MUTUAL = [(A, make_gaze_estimate((480, 100))), (B, make_gaze_estimate((120, 100)))]
ONE_WAY = [(A, make_gaze_estimate((480, 100))), (B, make_gaze_estimate(CUP))]
APART = [(A, make_gaze_estimate((60, 400))), (B, make_gaze_estimate((600, 400)))]


def get_event_spans(events, kind):
    ends = (event for _, event in events if (event.kind, event.phase) == (kind, "end"))
    return [(event.start, event.start + event.duration) for event in ends]


@pytest.mark.parametrize("rate", [5, 10, 30, 60])
def test_an_event_has_the_same_times_at_any_frame_rate(scripted_pipeline, rate):
    (started, start), (_, end) = scripted_pipeline.process_segments(
        [(1, AWAY), (2, CONTACT), (2, AWAY)], rate
    )
    assert (start.phase, end.phase, start.id) == ("start", "end", end.id)
    assert (start.kind, start.people) == ("eye_contact", (1,))
    assert (end.start, end.duration, started) == pytest.approx((1, 2, 1.4), abs=0.21)


@pytest.mark.parametrize("onset", [1.0, 1.01, 1.19])
@pytest.mark.parametrize("seconds", [1.58, 1.62, 1.7])
def test_start_and_duration_agree_from_5_to_30_fps(scripted_pipeline, onset, seconds):
    times = []
    for rate in (5, 30):
        scripted_pipeline.pipeline.reset()
        segments = [(onset, APART), (seconds, MUTUAL), (1.2, APART)]
        ((start, end),) = get_event_spans(
            scripted_pipeline.process_segments(segments, rate), "mutual_gaze"
        )
        times.append((start, end - start))
    assert times[0] == pytest.approx(times[1], abs=0.3)


def make_group(*viewers):
    """Return four people, of whom those with the ids `viewers` look at `CUP`."""
    return [
        (make_head_box(130 * id), make_gaze_estimate(CUP, in_frame=0.95 * (id in viewers)))
        for id in range(1, 5)
    ]


@pytest.mark.parametrize("objects", [{}, {"cup": (270, 350, 330, 410)}])
def test_shared_attention_continues_when_members_come_and_go(scripted_pipeline, objects):
    groups = [(1, 2)] * 10 + [(1, 2, 3)] * 10 + [(2, 3, 4)] * 2 + [(2, 3)] * 8 + [()] * 12
    results = [
        scripted_pipeline.process_frame(make_group(*viewers), index / 10, objects=objects)
        for index, viewers in enumerate(groups)
    ]
    events = [event for result in results for event in result.events]
    start, end = (event for event in events if event.kind == "shared_attention")
    assert (start.people, end.people) == ((1, 2), (1, 2, 3))
    assert end.duration == pytest.approx(3, abs=0.15)
    assert (2, 3) in [event.people for event in results[29].ongoing]


def test_another_group_is_another_episode(scripted_pipeline):
    segments = [(1, make_group(1, 2)), (1, make_group(3, 4)), (1.2, make_group())]
    assert (
        len(get_event_spans(scripted_pipeline.process_segments(segments), "shared_attention")) == 2
    )


def test_a_glance_starts_nothing_and_a_blink_ends_nothing(scripted_pipeline):
    segments = [
        (1, AWAY),
        (0.2, CONTACT),
        (1, AWAY),
        (1, CONTACT),
        (0.5, AWAY),
        (1, CONTACT),
        (2, AWAY),
    ]
    assert get_event_spans(scripted_pipeline.process_segments(segments, 30), "eye_contact") == [
        pytest.approx((2.2, 4.7), abs=0.15)
    ]


def test_a_score_near_the_threshold_delays_the_start(scripted_pipeline):
    ((started, event),) = scripted_pipeline.process_segments(
        [(3, [(A, make_gaze_estimate(CUP, eye_contact=0.55))])]
    )
    assert (event.start, started) == pytest.approx((0, 1.2))


def test_an_ongoing_event_reports_its_duration(scripted_pipeline):
    scripted_pipeline.process_segments([(1.5, CONTACT)])
    (ongoing,) = scripted_pipeline.process_frame(CONTACT, 1.5).ongoing
    assert (ongoing.phase, ongoing.duration) == ("ongoing", pytest.approx(1.5))


@pytest.mark.parametrize("cause", ["leaves", "clock jumps back", "long pause", "stop", "reset"])
def test_every_start_gets_its_end(scripted_pipeline, cause):
    scripted_pipeline.pipeline.adjust(track_timeout=5)
    ((_, start),) = scripted_pipeline.process_segments([(1.1, CONTACT)])
    (end,) = {
        "leaves": lambda: scripted_pipeline.process_frame([], 2).events,
        "clock jumps back": lambda: scripted_pipeline.process_frame(CONTACT, 0.5).events,
        "long pause": lambda: scripted_pipeline.process_frame(CONTACT, 100).events,
        "stop": scripted_pipeline.pipeline.end_events,
        "reset": scripted_pipeline.pipeline.reset,
    }[cause]()
    assert (end.id, end.phase, end.duration) == (
        start.id,
        "end",
        pytest.approx(1.15 if cause == "leaves" else 1),
    )
    assert scripted_pipeline.pipeline.end_events() == []


@pytest.mark.parametrize("interval", [2.5, 10, 30])
def test_ids_and_events_persist_at_a_low_frame_rate(scripted_pipeline, interval):
    results = [scripted_pipeline.process_frame(CONTACT, index * interval) for index in range(4)]
    assert [result.people[0].id for result in results] == [1] * 4
    assert [event.phase for result in results for event in result.events] == ["start"]
    assert results[-1].ongoing[0].duration == pytest.approx(3 * interval)


@pytest.mark.parametrize(("gap", "expected_id", "phases"), [(5, 1, []), (20, 2, ["end"])])
def test_a_stall_keeps_ids_and_events_and_a_pause_ends_them(
    scripted_pipeline, gap, expected_id, phases
):
    scripted_pipeline.process_segments([(1.1, CONTACT)])
    result = scripted_pipeline.process_frame(CONTACT, 1 + gap)
    assert (result.people[0].id, [event.phase for event in result.events]) == (expected_id, phases)


def test_joint_attention_is_found_at_a_low_frame_rate(scripted_pipeline):
    events = scripted_pipeline.process_segments(
        [(7.5, SHARING), (5, MUTUAL), (5, SHARING), (10, APART)], rate=0.4
    )
    assert get_event_spans(events, "joint_attention") == [pytest.approx((0, 15.15))]


def test_joint_attention_is_sharing_and_looking_at_each_other_for_two_seconds(scripted_pipeline):
    events = scripted_pipeline.process_segments(
        [(1, APART), (1.5, SHARING), (1, MUTUAL), (1.5, SHARING), (3, APART)]
    )
    assert get_event_spans(events, "joint_attention") == [pytest.approx((1, 5), abs=0.25)]
    (start,) = (
        event for _, event in events if (event.kind, event.phase) == ("joint_attention", "start")
    )
    assert start.people == (1, 2)
    assert start.duration >= 2 - 1e-6
    assert start.target == pytest.approx(CUP, abs=20)


@pytest.mark.parametrize(
    "segments",
    [
        [(6, SHARING)],
        [(6, MUTUAL)],
        [(2, SHARING), (2, ONE_WAY), (2, SHARING)],
        [(0.8, SHARING), (0.8, MUTUAL)],
        [(2, SHARING), (2, APART), (3, MUTUAL)],
    ],
)
def test_joint_attention_requires_every_condition(scripted_pipeline, segments):
    kinds = {event.kind for _, event in scripted_pipeline.process_segments([*segments, (2, APART)])}
    assert kinds
    assert "joint_attention" not in kinds


def test_joint_attention_ends_without_further_mutual_gaze(scripted_pipeline):
    events = scripted_pipeline.process_segments([(1, MUTUAL), (12, SHARING)])
    assert get_event_spans(events, "joint_attention") == [pytest.approx((0, 6), abs=0.25)]


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=20)
@given(
    st.lists(
        st.tuples(
            st.sampled_from([0, 0.2, 0.4, 0.9, 5, -3]),
            st.sampled_from([[], CONTACT, SHARING, MUTUAL, APART]),
        ),
        max_size=20,
    )
)
def test_starts_and_ends_pair_up_whatever_the_clock_does(scripted_pipeline, steps):
    scripted_pipeline.pipeline.reset()
    stamp, ongoing_ids = 100.0, set()
    for step, estimates in steps:
        for stamp in (stamp + step, stamp + step + 0.4):  # noqa: B020
            result = scripted_pipeline.process_frame(estimates, stamp)
            for event in result.events:
                assert (event.id in ongoing_ids) == (event.phase == "end")
                assert event.duration >= 0
                ongoing_ids ^= {event.id}
            assert {event.id for event in result.ongoing} == ongoing_ids
    assert {event.id for event in scripted_pipeline.pipeline.end_events()} == ongoing_ids


@pytest.mark.thorough
def test_two_men_in_conversation_have_mutual_gaze_at_half_the_rate_too(
    pipeline, research_data_directory
):
    from gaze_perception.io.sources import open_source

    frames, durations = (
        list(open_source(str(research_data_directory / "video/9Y_l9NsnYE0_01323.mp4"))),
        [],
    )
    for step in (1, 2):
        pipeline.reset()
        events = [
            event for _, result in pipeline.answers(frames[::step]) for event in result.events
        ]
        durations.append(
            {(event.kind, event.people): event.duration for event in events if event.phase == "end"}
        )
    assert ("mutual_gaze", (1, 2)) in durations[0]
    assert durations[0].keys() == durations[1].keys()
