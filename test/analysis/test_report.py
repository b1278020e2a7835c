import base64
import csv
import json
import re
import shutil
from html.parser import HTMLParser
from itertools import pairwise
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from bag_builder import make_image_message, write_bag

from gaze_perception.analysis.timeline import Episode, split_into_lanes
from gaze_perception.io.video_writing import open_video_writer
from gaze_perception.sensors.image import decode_file

OBJECT_NAME = "=<b>cup</b> & é"


class ParsedPage(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(path.read_text())

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += f" {data.strip()}"

    def get_attribute_values(self, name):
        return [attributes[name] for _, attributes in self.tags if name in attributes]


def test_html_report_lists_gaze_totals_and_escapes_names(run_cli, conversation_jsonl, tmp_path):
    status, _, errors = run_cli("report", conversation_jsonl, "--out", tmp_path / "r.html")
    assert (status, "No thumbnails" in errors) == (0, True)
    page = ParsedPage(tmp_path / "r.html")
    assert re.search(r"Person 1 +person 2 +1 +2\.0 s +20%", page.text)
    assert re.search(rf"Person 2 +{OBJECT_NAME} +1 +2\.5 s +31%", page.text)
    assert "Gaze in talk <i>.mcap" in page.text
    assert {link[1:] for link in page.get_attribute_values("href")} == set(
        page.get_attribute_values("id")
    )


@pytest.mark.thorough
def test_thumbnails_come_from_the_recording_unless_disabled(
    run_cli, eye_contact_bag, sample_media_directory, tmp_path
):
    results_path, report_path = tmp_path / "run.jsonl", tmp_path / "r.html"
    run_cli("run", eye_contact_bag, "--out", results_path)
    assert run_cli("report", eye_contact_bag, "--out", report_path)[0] == 0
    direct_report, sources = (
        report_path.read_text(),
        ParsedPage(report_path).get_attribute_values("src"),
    )
    face, scene = (
        base64.b64decode(source.removeprefix("data:image/jpeg;base64,")) for source in sources
    )
    assert decode_file(np.frombuffer(face, np.uint8)).shape == (96, 96, 3)
    assert decode_file(np.frombuffer(scene, np.uint8)).shape == (360, 480, 3)

    assert run_cli("report", results_path, "--out", report_path)[0] == 0
    assert report_path.read_text() == direct_report
    status, _, errors = run_cli(
        "report",
        results_path,
        "--out",
        report_path,
        "--recording",
        sample_media_directory / "no_face.mp4",
    )
    assert (status, "does not match the results" in errors) == (2, True)
    run_cli("report", results_path, "--out", report_path, "--no-thumbnails")
    assert ParsedPage(report_path).get_attribute_values("src") == []


def test_elan_gets_a_tier_for_each_person_and_kind(run_cli, conversation_jsonl, tmp_path):
    (video := tmp_path / "my talk.mp4").touch()
    assert (
        run_cli(
            "report", conversation_jsonl, "--out", tmp_path / "out/t.eaf", "--recording", video
        )[0]
        == 0
    )
    document = ElementTree.parse(tmp_path / "out/t.eaf")
    times = {
        slot.get("TIME_SLOT_ID"): int(slot.get("TIME_VALUE")) for slot in document.iter("TIME_SLOT")
    }
    tiers = {
        tier.get("TIER_ID"): [
            (
                times[annotation.get("TIME_SLOT_REF1")],
                times[annotation.get("TIME_SLOT_REF2")],
                annotation[0].text,
            )
            for annotation in tier.iter("ALIGNABLE_ANNOTATION")
        ]
        for tier in document.iter("TIER")
    }
    assert tiers["person 2 mutual_gaze"] == [(3500, 5475, "person 1")]
    assert tiers["person 1 shared_attention"] == [(5500, 7975, f"{OBJECT_NAME} with person 2")]
    assert document.find("*/MEDIA_DESCRIPTOR").get("RELATIVE_MEDIA_URL") == "../my talk.mp4"


def test_overlapping_episodes_get_separate_lanes():
    episodes = [
        Episode(None, start, start + length) for start, length in enumerate([3, 1, 3, 1, 1])
    ]
    rows = list(split_into_lanes(episodes))
    assert (len(rows), sum(map(len, rows))) == (2, 5)
    assert all(first.end <= second.start for row in rows for first, second in pairwise(row))


def test_episode_csv(run_cli, conversation_jsonl, tmp_path):
    run_cli("report", conversation_jsonl, "--out", tmp_path / "e.csv")
    rows = {row["kind"]: row for row in csv.DictReader((tmp_path / "e.csv").open())}
    assert [rows["mutual_gaze"][name] for name in ("start", "end", "people")] == [
        "3.5",
        "5.475",
        "1 2",
    ]
    assert rows["shared_attention"]["object"] == f"'{OBJECT_NAME}"


def test_error_names_the_corrupt_line(run_cli, conversation_jsonl, tmp_path):
    conversation_jsonl.write_text(conversation_jsonl.read_text()[:-20])
    status, _, errors = run_cli("report", conversation_jsonl, "--out", tmp_path / "r.html")
    assert (status, "talk.jsonl, line 100" in errors) == (2, True)


def write_video(path, rgb):
    with open_video_writer(path) as write:
        for index in range(2):
            write(rgb, index / 10)


def make_reports(run_cli, results, *options):
    """Return the page's thumbnails and the ELAN file's media URLs."""
    assert run_cli("report", results, "--out", "r.html", "--out", "r.eaf", *options)[0] == 0
    links = ElementTree.parse("r.eaf").iter("MEDIA_DESCRIPTOR")
    return ParsedPage(Path("r.html")).get_attribute_values("src"), [
        link.get("MEDIA_URL") for link in links
    ]


def test_recording_is_identified_by_content(run_cli, group_image, tmp_path, monkeypatch):
    recording, other_recording = tmp_path / "own/cam.mp4", tmp_path / "other/cam.mp4"
    write_video(recording, group_image)
    # The same name, frame size and stamps.
    write_video(other_recording, group_image[:, ::-1].copy())
    results = recording.with_suffix(".jsonl")
    monkeypatch.chdir(recording.parent)
    run_cli("run", "cam.mp4", "--out", results)
    thumbnails, links = make_reports(run_cli, results)
    assert (len(thumbnails), links) == (5, [recording.as_uri()])

    monkeypatch.chdir(other_recording.parent)
    assert make_reports(run_cli, results) == (thumbnails, links)
    moved = recording.rename(tmp_path / "moved.mp4")
    assert make_reports(run_cli, results) == ([], [])
    assert make_reports(run_cli, results, "--recording", moved) == (thumbnails, [moved.as_uri()])
    status, _, errors = run_cli(
        "report", results, "--out", "r.html", "--recording", other_recording
    )
    assert (status, "does not match the results" in errors) == (2, True)

    # A file without these keys may be a private run's, so only --recording gives it thumbnails.
    new_keys = {"privacy", "partial", "source_id", "topic", "rotation"}
    rows = [json.loads(line) for line in results.read_text().splitlines()]
    lines = (json.dumps({key: row[key] for key in row.keys() - new_keys}) for row in rows)
    results.write_text("\n".join(lines))
    shutil.copy(moved, recording)
    assert make_reports(run_cli, results) == ([], [])
    assert make_reports(run_cli, results, "--recording", recording) == (thumbnails, links)


def test_report_uses_the_topic_and_rotation_of_the_run(run_cli, group_image, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rotated = np.rot90(group_image)
    write_bag(
        Path("bag"),
        [("/left", make_image_message(0 * rotated, 1)), ("/right", make_image_message(rotated, 1))],
    )
    options = "--topic", "/right", "--rotation", 90
    run_cli("run", "bag", "--out", "r.jsonl", *options)
    thumbnails, _ = make_reports(run_cli, "r.jsonl")
    assert thumbnails
    assert thumbnails == make_reports(run_cli, "r.jsonl", *options)[0]


@pytest.mark.parametrize("suffix", [".html", ".eaf"])
def test_report_size_is_linear_in_the_person_count(run_cli, tmp_path, suffix):
    def measure_report(person_count):
        ids = list(range(1000, 1000 + person_count))
        head = {"box": [0, 0, 9, 9], "target": [5, 5], "target_valid": 1, "looks_at_robot": 0}
        event = {"kind": "shared_attention", "people": ids, "score": 1, "id": 1, "start": 0}
        frame = {"format": 1, "source": "crowd.mp4", "width": 640, "height": 480}
        frame["people"] = [head | {"id": id} for id in ids]
        rows = (
            frame | {"stamp": stamp, "events": [event | {"phase": phase, "duration": stamp}]}
            for stamp, phase in enumerate(("start", "end"))
        )
        (results := tmp_path / "crowd.jsonl").write_text("\n".join(map(json.dumps, rows)))
        report = tmp_path / f"r{suffix}"
        assert run_cli("report", results, "--out", report)[0] == 0
        assert all(str(id) in report.read_text() for id in ids)
        return report.stat().st_size

    assert measure_report(500) < 10.5 * measure_report(50)
