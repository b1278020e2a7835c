import json
import shutil
import signal
import subprocess
import sys
from collections import Counter

import pytest

from gaze_perception.io.sources import open_source


def parse_jsonl(text):
    return [json.loads(line) for line in text.splitlines()]


@pytest.mark.thorough
def test_video_produces_one_record_per_frame_and_an_annotated_video(
    run_cli, sample_media_directory, tmp_path
):
    clip, output_path, video = (
        sample_media_directory / "single_face.mp4",
        tmp_path / "o.jsonl",
        tmp_path / "new/o.mp4",
    )
    assert run_cli("run", clip, "--out", output_path, "--video", video)[0] == 0
    rows = parse_jsonl(output_path.read_text())
    assert [row["stamp"] for row in rows] == pytest.approx(
        [index / 30 for index in range(72)], abs=1e-3
    )
    assert {person["id"] for row in rows for person in row["people"]} == {1}
    assert rows[0]["source"] == str(clip)
    assert max(row["people"][0]["speaking"] for row in rows[2:]) < 0.1  # its audio is room noise
    events = [event for row in rows for event in row["events"]]
    assert set(Counter(event["id"] for event in events).values()) == {2}
    final_phases = {event["kind"]: event["phase"] for event in rows[-1]["events"]}
    assert final_phases == {"eye_contact": "end", "engaged": "end"}
    assert "heatmap" not in rows[0]["people"][0]
    assert len(list(open_source(str(video)))) == 72


def test_directory_run_continues_after_a_corrupt_image(run_cli, sample_media_directory, tmp_path):
    shutil.copy(sample_media_directory / "multi_face.jpg", tmp_path / "a é.JPG")
    (tmp_path / "b.jpg").write_text("not an image")
    shutil.copy(sample_media_directory / "single_face.jpg", tmp_path / "c.jpg")
    status, stdout, errors = run_cli(
        "run", tmp_path, "--max-people", 3, "--video", tmp_path / "v.mp4"
    )
    assert status == 0
    assert [[person["id"] for person in row["people"]] for row in parse_jsonl(stdout)] == [
        [1, 2, 3],
        [1],
    ]
    assert "1 bad frames dropped" in errors


@pytest.mark.parametrize(
    ("arguments", "expected_error"),
    [
        (["missing.mp4"], "missing.mp4 does not exist"),
        (["notes.txt"], "not a readable video"),
        (["broken.jpg", "--out", "out.jsonl"], "broken.jpg"),
        (["image.jpg", "--out", "image.jpg"], "already an input"),
        (["image.jpg", "--video", "out.txt"], "must end in"),
        (["image.jpg", "--head-threshold", "7"], "head_threshold"),
        (["image.jpg", "--weights", "gone"], "gone does not exist"),
        (["63"], "cannot open webcam 63"),
    ],
)
def test_invalid_argument_is_reported_and_modifies_no_file(
    run_cli, sample_media_directory, tmp_path, monkeypatch, arguments, expected_error
):
    monkeypatch.chdir(tmp_path)
    shutil.copy(sample_media_directory / "single_face.jpg", "image.jpg")
    for name in ("notes.txt", "broken.jpg"):
        (tmp_path / name).write_text("keep")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    status, _, errors = run_cli("run", *arguments)
    assert status == 2
    assert expected_error in errors.splitlines()[-1]
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_ctrl_c_keeps_the_processed_frames(sample_media_directory, tmp_path, loaded_pipeline):
    program = [sys.executable, "-c", "from gaze_perception.cli.main import main; main()"]
    arguments = [
        "run",
        sample_media_directory / "WolfgangLanger_Pexels.mp4",
        "--video",
        tmp_path / "part.mp4",
    ]
    with subprocess.Popen(program + arguments, stdout=subprocess.PIPE) as process:
        for _ in range(3):
            process.stdout.readline()
        process.send_signal(signal.SIGINT)
        process.communicate()
    assert process.returncode == 130
    assert 2 <= len(list(open_source(str(tmp_path / "part.mp4")))) < 472
