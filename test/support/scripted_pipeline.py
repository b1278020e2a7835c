"""The real pipeline, with scripted predictions in place of the gaze model."""

import numpy as np
import pytest

from gaze_perception import Pipeline, geometry
from gaze_perception.models.interfaces import GazePredictions, GazeTargetEstimator
from gaze_perception.types import GazeEstimate

SIZE = np.array([640, 480])
BLANK = np.zeros((480, 640, 3), np.uint8)


def make_head_box(x, y=100, side=60):
    return (x - side / 2, y - side / 2, x + side / 2, y + side / 2)


def make_gaze_estimate(*peaks, in_frame=0.95, eye_contact=0.0, direction=(1.0, 0.0), towards=0.0):
    """Each heatmap peak is (x, y) or (x, y, height). The target is the first."""
    cells = geometry.make_grid_centers(64)
    heatmap = sum(
        height[0] * np.exp(-((cells - np.array([x, y]) / SIZE) ** 2).sum(1) / (2 * 0.03**2))
        for x, y, *height in ((*peak, 1) for peak in peaks)
    )
    target = float(peaks[0][0]), float(peaks[0][1])
    return GazeEstimate(
        target, 0.8, direction, in_frame, eye_contact, heatmap.reshape(64, 64), towards
    )


class StubGazeEstimator(GazeTargetEstimator):
    """Calls `estimate_targets(context, window)`. `attributes` override the protocol's defaults."""

    def __init__(self, estimate_targets, **attributes):
        vars(self).update(attributes, estimate_targets=estimate_targets)


def make_stub_pipeline(models, estimate_targets, settings=(), **attributes):
    """Return a pipeline on `models` with a `StubGazeEstimator` and no eye gaze estimator."""
    estimator = StubGazeEstimator(estimate_targets, **attributes)
    models = models.with_estimators(gaze=estimator, head_gaze=None, eyes=None)
    return Pipeline(models=models, **dict(settings))


class ScriptedPipeline:
    def __init__(self, models, **attributes):
        self.predictions = None
        self.pipeline = make_stub_pipeline(models, lambda *_: self.predictions, **attributes)

    def process_frame(self, people, stamp=0.0, social=None, **inputs):
        """Process one frame. `people` are pairs of a head box and its gaze estimate."""
        self.predictions = GazePredictions([gaze for _, gaze in people], social)
        return self.pipeline.process(BLANK, stamp, [box for box, _ in people], **inputs)

    def process_segments(self, segments, rate=10):
        """Process (seconds, people) segments at `rate` Hz, and return (stamp, event) pairs."""
        events, frame_index, end_time = [], 0, 0
        for seconds, people in segments:
            end_time += seconds
            while (stamp := frame_index / rate) < end_time - 1e-9:
                events += [(stamp, event) for event in self.process_frame(people, stamp).events]
                frame_index += 1
        return events


@pytest.fixture
def scripted_pipeline(loaded_pipeline):
    return ScriptedPipeline(loaded_pipeline.models)
