"""Sharing, closing and replacing the estimators of a ModelSet."""

import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scripted_pipeline import BLANK, StubGazeEstimator, make_gaze_estimate, make_head_box

from gaze_perception import GazeError, ModelSet, Pipeline
from gaze_perception.models.detection import Detections
from gaze_perception.models.interfaces import GazePredictions, HeadGaze

HEAD = make_head_box(100)


def test_two_threads_give_the_results_of_one(pipeline, group_image):
    def process_clip(rgb):
        camera = Pipeline(models=pipeline.models)
        return [camera.process(np.roll(rgb, 3 * index, 1), index / 10) for index in range(3)]

    images = [group_image, group_image[:, ::-1]]
    expected = list(map(process_clip, images))
    assert expected[0] != expected[1]
    with ThreadPoolExecutor(2) as executor:
        assert list(executor.map(process_clip, images)) == expected


def test_each_network_runs_once_per_frame_when_cameras_alternate(
    pipeline, group_image, monkeypatch
):
    calls = []
    for name, engine in pipeline.models.engines[pipeline.models.roles["gaze"]].by_name.items():

        def run_counted(name=name, run=engine.run, **inputs):
            calls.append(name)
            return run(**inputs)

        monkeypatch.setattr(engine, "run", run_counted)
    for camera in (pipeline, Pipeline(models=pipeline.models)):
        camera.process(group_image)
    assert sorted(calls) == sorted(2 * [*set(calls)])
    assert {"detect", "track", "gaze", "filter", "social"} <= pipeline.stage_seconds.keys()


def test_cameras_have_their_own_settings_and_tracks(pipeline):
    other = Pipeline(models=pipeline.models, rotation=90)
    pipeline.process(BLANK, heads=[make_head_box(400), HEAD])
    assert [person.id for person in other.process(BLANK, heads=[HEAD]).people] == [1]
    assert (pipeline.settings.rotation, other.settings.rotation) == (0, 90)


@pytest.mark.parametrize(
    ("name", "value"), [("model", "mtgs"), ("backend", "torch"), ("ego", True), ("cues", "eating")]
)
def test_a_setting_that_contradicts_the_shared_models_is_rejected(pipeline, name, value):
    with pytest.raises(GazeError, match=f"{name}={value!r} contradicts models"):
        Pipeline(models=pipeline.models, **{name: value})


def test_the_name_that_auto_resolved_to_is_no_contradiction(pipeline):
    other = Pipeline(models=pipeline.models, model=pipeline.models.get_summary()["model"])
    assert other.settings == pipeline.settings


def test_a_per_camera_setting_is_rejected():
    with pytest.raises(GazeError, match="privacy: pass per-camera settings to Pipeline"):
        ModelSet(privacy=True)


def test_a_pipeline_closes_only_the_models_that_it_loaded():
    owner = Pipeline()
    first, second = Pipeline(models=owner.models), Pipeline(models=owner.models)
    engines = weakref.ref(owner.models.engines[owner.models.roles["gaze"]])
    first.close()
    assert second.process(BLANK, heads=[HEAD]).people
    owner.close()
    assert engines() is None
    with pytest.raises(GazeError, match="ModelSet is closed"):
        second.process(BLANK, heads=[HEAD])


def test_three_estimators_are_merged_through_their_protocols(pipeline):
    class StubDetector:
        def detect_heads(self, context, threshold):
            return Detections(np.array([HEAD]), np.array([0.9]))

    class StubHeadGazeEstimator:
        def estimate_head_gaze(self, context):
            return [HeadGaze(direction=(0.0, 1.0), eye_contact=0.25, towards=0.5)]

    gaze = make_gaze_estimate((300, 200), direction=None, eye_contact=None)
    models = pipeline.models.with_estimators(
        heads=StubDetector(),
        gaze=StubGazeEstimator(lambda *_: GazePredictions([gaze])),
        head_gaze=StubHeadGazeEstimator(),
    )
    (person,) = Pipeline(models=models).process(BLANK).people
    assert (person.box, person.target) == (HEAD, (300, 200))
    assert (person.direction, person.eye_contact) == ((0, 1), 0.25)
    assert not pipeline.process(BLANK).people
    with pytest.raises(GazeError, match=r"unknown roles \['detector'\]"):
        pipeline.models.with_estimators(detector=StubDetector())
