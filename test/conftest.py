import os
import shutil
import subprocess
import sys
from pathlib import Path

import cv2
import pytest
from hypothesis import settings

from gaze_perception import Pipeline
from gaze_perception.inference.download import get_cache_directory
from gaze_perception.io.images import read_image
from gaze_perception.models.export_cache import get_export_directory

# Pin each worker to its own cores, because idle threads spin. torch counts the cores on import.
if worker := os.environ.get("PYTEST_XDIST_WORKER"):
    cores, workers = sorted(os.sched_getaffinity(0)), int(os.environ["PYTEST_XDIST_WORKER_COUNT"])
    os.sched_setaffinity(0, cores[int(worker[2:]) :: workers] or cores)

pytest_plugins = [
    "bag_builder",
    "audio_fixtures",
    "camera_scenarios",
    "skip_policy",
    "scripted_pipeline",
    "eye_fixtures",
    "stub_models",
    "training_fixtures",
]

ROOT = Path(__file__).resolve().parent.parent

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def repository_root():
    return ROOT


@pytest.fixture(scope="session")
def sample_media_directory():
    return Path(subprocess.check_output([ROOT / "scripts/footage"], text=True).strip())


@pytest.fixture(scope="session")
def reference_directory():
    directory = ROOT.parent / "shared"
    if not directory.is_dir():
        pytest.skip("the research data and parity vectors are not beside the repository")
    return directory


@pytest.fixture(scope="session")
def research_data_directory(reference_directory):
    return reference_directory / "data"


@pytest.fixture(scope="session")
def group_image(sample_media_directory):
    """Five people who face the camera, 640 x 426."""
    rgb = read_image(sample_media_directory / "multi_face.jpg")
    return cv2.resize(rgb, (640, 426), interpolation=cv2.INTER_AREA)


@pytest.fixture(scope="session")
def portrait_image(sample_media_directory):
    return read_image(sample_media_directory / "single_face.jpg")


@pytest.fixture(scope="session")
def landscape_image(sample_media_directory):
    return cv2.resize(
        read_image(sample_media_directory / "free-mountain-vector-01.jpg"), (640, 426)
    )


@pytest.fixture(scope="session")
def loaded_pipeline():
    return Pipeline()


@pytest.fixture(scope="module")
def temporary_cache(loaded_pipeline, tmp_path_factory):
    """Keep exports of test weights out of the user's cache, but share its downloads."""
    directory = tmp_path_factory.mktemp("cache")
    export = get_export_directory(loaded_pipeline.models.roles["gaze"])
    (directory / "downloads").symlink_to(get_cache_directory() / "downloads")
    (directory / "exports").mkdir()
    (directory / "exports" / export.name).symlink_to(export)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("GAZE_CACHE", str(directory))
        yield directory
    shutil.rmtree(directory)


@pytest.fixture
def pipeline(loaded_pipeline):
    defaults = loaded_pipeline.settings
    loaded_pipeline.reset()
    yield loaded_pipeline
    loaded_pipeline.settings = defaults


@pytest.fixture
def run_cli(monkeypatch, capsys):
    """Run the command line in this process, and return its exit status, stdout and stderr."""
    from gaze_perception.cli.main import main

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["gaze", *map(str, arguments)])
        with pytest.raises(SystemExit) as exit_info:
            main()
        return exit_info.value.code, *capsys.readouterr()

    return run
