import json
import unicodedata
from xml.etree import ElementTree

import pytest


@pytest.fixture
def run_check(run_cli, conversation_jsonl):
    def run(*items, options=()):
        (path := conversation_jsonl.with_name("expect.yaml")).write_text(
            f"expect: [{', '.join(items)}]"
        )
        return run_cli("check", conversation_jsonl, path, *options)

    return run


def test_satisfied_expectations_pass(run_check):
    status, stdout, _ = run_check(
        "{people: 2, from: 2, to: 10}",
        "{people: [1, 2]}",
        "{people: 2, share: 0.8}",
        "{ids: 2}",
        "{event: mutual_gaze, starts: [3, 4], ends: [5, 6], lasts: [1.8, 2], count: 1}",
        "{event: looking_at_object, object: '=<B>Cup</b> & é', count: 2}",
        "{event: looking_at_head, count: 0, from: 6}",
        "{never: eye_contact}",
        "{never: looking_at_object, object: plate}",
        "{same_as: talk.jsonl}",
    )
    assert (status, stdout.splitlines()[-1]) == (0, "10 passed, 0 failed")


@pytest.mark.parametrize(
    ("item", "expected_message"),
    [
        ("{people: 2, from: 1}", "80 of 90 frames; counted 1 from 1.00 s to 1.90 s"),
        ("{people: 2, from: 2, to: 12}", "the recording ends at 9.90 s"),
        ("{never: eye_contact, from: 60}", "the recording ends at 9.90 s"),
        ("{people: 2, from: 3.01, to: 3.02}", "the time window contains no frames"),
        ("{ids: 1}", "found 2 ids: id 1 from 0.00 s; id 2 from 2.00 s"),
        ("{event: mutual_gaze, starts: [1, 3]}", "has mutual_gaze from 3.50 s to 5.47 s"),
        ("{event: mutual_gaze, count: 2}", "1 matched"),
        ("{never: looking_at_object, object: '=<b>cup</b> & e\u0301'}", "found looking_at"),
        ("{event: eye_contact}", "the recording has no eye_contact"),
        ("{never: looking_at_head, to: 4}", "(person 2 looks at person 1)"),
    ],
)
def test_a_failure_is_explained(run_check, item, expected_message):
    status, stdout, _ = run_check(item)
    assert status == 1
    assert expected_message in stdout


@pytest.mark.parametrize(
    ("item", "expected_error"),
    [
        ("{peeple: 2}", "expectation 1: unknown key 'peeple'; did you mean 'people'?"),
        ("{people: 2, form: 1}", "did you mean 'from'?"),
        ("{never: mutual_gase}", "did you mean 'mutual_gaze'?"),
        ("{never: looking_at_head, object: cup}", "'object' cannot apply to looking_at_head"),
        ("{event: eye_contact, object: cup, count: 0}", "'object' cannot apply to eye_contact"),
        ("{same_as: talk.jsonl, box_tolerance: 5}", "fraction of the image, not pixels; got 5"),
        ("{people: 2, never: eye_contact}", "exactly one of"),
        ("{people: [3, 1]}", "expected [min, max] with 0 <= min <= max; got [3, 1]"),
        ("{people: 2, from: 5, to: 1}", "'to' must be at least 'from' (5); got 1"),
        ("{people: 2, People: 3}", "exactly one of"),
        ("{people: 2, min_fraction: 0.5}", "unknown key 'min_fraction'"),
        ("{same_as: gone.jsonl}", "gone.jsonl"),
        ("", "at least 1 item"),
    ],
)
def test_invalid_expectation_is_reported(run_check, item, expected_error):
    status, _, errors = run_check(item)
    assert status == 2
    assert expected_error in errors


def test_bom_crlf_and_mixed_case_keys_are_accepted(run_cli, conversation_jsonl, tmp_path):
    text = "Expect:\n\n  - Event: Mutual Gaze\n    STARTS: [3 s, 4s]\n\n  - Never: mutual_gaze\n"
    (tmp_path / "e.yaml").write_text(text, "utf-8-sig", newline="\r\n")
    conversation_jsonl.write_text(
        conversation_jsonl.read_text().replace("\n", "\n\n"), "utf-8-sig", newline="\r\n"
    )
    results = json.loads(run_cli("check", conversation_jsonl, tmp_path / "e.yaml", "--json")[1])
    assert [result["passed"] for result in results] == [True, False]


def test_junit_xml(run_check, conversation_jsonl, tmp_path):
    run_check(
        '{name: "<a> & \\x01", people: 9}', "{ids: 2}", options=["--junit", tmp_path / "j.xml"]
    )
    (suite,) = ElementTree.parse(tmp_path / "j.xml").getroot()
    assert (suite.get("tests"), suite.get("failures")) == ("2", "1")
    assert [(case.get("name")[:5], len(case)) for case in suite] == [("<a> &", 1), ("2 dif", 0)]
    assert "0 of 100 frames" in suite[0][0].text
    assert "already an input" in run_check("{ids: 2}", options=["--junit", conversation_jsonl])[2]


def make_id_change(new_ids, first_index=0):
    def change(index, row):
        if index >= first_index:
            for person in row["people"]:
                person["id"] = new_ids[person["id"]]
            for event in row["events"]:
                event["people"] = [new_ids[id] for id in event["people"]]
                event["looked_at"] = new_ids.get(event["looked_at"])

    return change


def make_shift_change(field, pixels):
    def change(index, row):
        row["people"][0][field] = [value + pixels for value in row["people"][0][field]]

    return change


def remove_mutual_gaze(index, row):
    row["events"] = [event for event in row["events"] if event["kind"] != "mutual_gaze"]


def decompose_object_names(index, row):
    for event in row["events"]:
        event["object"] = event["object"] and unicodedata.normalize("NFD", event["object"])


def extend_events(index, row):
    for event in row["events"]:
        event["duration"] += event["phase"] == "end"


@pytest.mark.parametrize(
    ("change", "expected_message"),
    [
        (make_id_change({1: 7, 2: 1}), ""),
        (decompose_object_names, ""),
        (make_shift_change("box", 5), ""),
        (make_shift_change("target", 15), ""),
        (
            make_shift_change("box", 15),
            "person 1's head box exceeds box_tolerance from 0.00 s to 9.90 s",
        ),
        (make_shift_change("target", 30), "person 1's target exceeds target_tolerance"),
        (make_id_change({1: 2, 2: 1}, first_index=80), "80 of 100 frames match"),
        (make_id_change({1: 1, 2: 3}, first_index=99), "3 distinct ids; the baseline has 2"),
        (remove_mutual_gaze, "only in the baseline: mutual_gaze from 3.50 s"),
        (extend_events, "only in this run: looking_at_head from 3.50 s to 6.47 s"),
        (lambda index, row: row.update(stamp=2 * row["stamp"]), "is it the same recording?"),
    ],
)
def test_comparison_with_a_baseline(
    run_cli, conversation_jsonl, edit_results, change, expected_message
):
    status, stdout, _ = run_cli("check", edit_results(change), conversation_jsonl)
    assert status == bool(expected_message)
    assert expected_message in stdout


def test_time_is_monotonic_when_the_bag_loops(run_cli, edit_results, tmp_path):
    looped = edit_results(lambda index, row: index >= 20 or row.update(stamp=row["stamp"] + 50))
    (tmp_path / "e.yaml").write_text("- {event: mutual_gaze, starts: [3.4, 3.6]}")
    assert run_cli("check", looped, tmp_path / "e.yaml")[0] == 0


def test_the_fixture_replays_a_bag(gaze_check, eye_contact_bag):
    expectations = [{"people": 1, "from": 0.6, "to": 2}, {"event": "eye_contact", "count": 1}]
    (episode,) = gaze_check(eye_contact_bag, expectations).episodes
    assert (episode.start, episode.end) == pytest.approx((0.6, 2.15))
    with pytest.raises(pytest.fail.Exception, match="the recording has no eye_contact"):
        gaze_check(eye_contact_bag, expectations, eye_contact_threshold=1, topic="/camera/image")
