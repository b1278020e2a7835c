"""Pipelines around the eye stage, with a scripted gaze model so that a frame takes milliseconds."""

import numpy as np
import pytest
from scripted_pipeline import StubGazeEstimator, make_gaze_estimate

from gaze_perception import Pipeline, geometry
from gaze_perception.models.interfaces import EyeGaze, GazePredictions
from gaze_perception.models.model_set import ModelSet


def make_eye_gaze(right=0.0, down=0.0, status="open", eye_span=100.0):
    """Return a face that points at the lens, with eyes turned by these degrees in the image."""
    face = EyeGaze(status, geometry.FRONTAL_HEAD_AXES, eye_span)
    if status != "open":
        return face._replace(openness=0.0 if status == "closed" else None)
    lateral = np.sin(np.radians([right, down]))
    direction = np.append(lateral, -np.sqrt(1 - lateral @ lateral))
    return face._replace(openness=0.7, direction=direction, errors=tuple(np.radians([3, 4.5])))


def make_constant_estimator(gaze):
    """Return a gaze estimator that predicts `gaze` for every head."""
    return StubGazeEstimator(
        lambda context, _: GazePredictions([gaze] * len(context.tracked_heads))
    )


class StubEyeEstimator:
    """Returns `face` for every head, and records the views."""

    def __init__(self):
        self.face, self.views = make_eye_gaze(), []

    def estimate_eye_gaze(self, context, views):
        self.views += views
        return [self.face] * len(views)


@pytest.fixture
def make_eye_pipeline(loaded_pipeline):
    """Return make(gaze, eyes, **settings). Without `eyes`, the real eye model runs."""

    def make(gaze=None, eyes=None, **settings):
        gaze = gaze or make_gaze_estimate((320, 400), eye_contact=0.95, towards=1.0)
        estimator = make_constant_estimator(gaze)
        overrides = {"eyes": eyes} if eyes else {}
        models = loaded_pipeline.models.with_estimators(gaze=estimator, head_gaze=None, **overrides)
        return Pipeline(models=models, **settings)

    return make


@pytest.fixture(scope="session")
def face_models():
    """The default models with `mediapipe` as the detector, and neither gaze nor head model."""
    gaze = make_gaze_estimate((320, 400), eye_contact=None, towards=None)
    estimator = make_constant_estimator(gaze)
    return ModelSet(detector="mediapipe", head_model="none").with_estimators(gaze=estimator)
