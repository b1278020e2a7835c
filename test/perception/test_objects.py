import threading
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from scripted_pipeline import ScriptedPipeline, make_gaze_estimate, make_head_box
from stub_models import write_card, write_onnx

from gaze_perception import GazeError, Pipeline
from gaze_perception.config.settings import Settings
from gaze_perception.io.images import read_image
from gaze_perception.models.loading import load_single_model
from gaze_perception.models.registry import find_model
from gaze_perception.types import Region

VIEWER = [(make_head_box(120), make_gaze_estimate((300, 380)))]
OBJECTS = [Region("cup", (270, 350, 330, 410)), Region("person", (0, 0, 640, 480))]


def make_scripted_pipeline(models, detect_objects, **settings):
    detector = SimpleNamespace(detect_objects=detect_objects)
    return ScriptedPipeline(models.with_estimators(objects=detector), settings=settings)


def test_gaze_never_waits_for_the_detector(loaded_pipeline):
    may_finish = threading.Event()
    scripted = make_scripted_pipeline(
        loaded_pipeline.models, lambda *_: may_finish.wait(60) and OBJECTS
    )
    assert [scripted.process_frame(VIEWER, stamp).objects for stamp in (0, 0.5)] == [[], []]
    may_finish.set()
    result = scripted.process_frame(VIEWER, 0.6, wait_for_cues=True)
    assert result.objects == OBJECTS[:1]
    assert [relation.object for relation in result.relations] == ["cup"]


def test_the_detector_runs_once_per_period_and_only_with_people(loaded_pipeline):
    calls = []
    scripted = make_scripted_pipeline(
        loaded_pipeline.models,
        lambda _, threshold: calls.append(threshold) or OBJECTS,
        object_threshold=0.7,
    )
    for index in range(80):
        result = scripted.process_frame(VIEWER * (10 <= index < 35), index / 10, wait_for_cues=True)
    assert calls == [0.7] * 3
    assert result.objects == []


def test_boxes_are_in_the_input_image_and_move_with_the_camera(loaded_pipeline, group_image):
    box = (100, 200, 150, 300)
    scripted = make_scripted_pipeline(
        loaded_pipeline.models, lambda *_: [Region("cup", box)], rotation=180
    )
    scripted.process_frame(VIEWER, -20)
    for index, offset in enumerate((0, 20)):
        rgb = np.ascontiguousarray(group_image[:400, offset:][:, :600])
        result = scripted.pipeline.process(rgb, index / 10, [VIEWER[0][0]], wait_for_cues=True)
        assert result.objects[0].box == pytest.approx((450 - offset, 100, 500 - offset, 200), abs=3)


class ConstantOutputs(torch.nn.Module):
    def __init__(self, outputs):
        super().__init__()
        self.outputs = [torch.tensor([values], dtype=torch.float32) for values in outputs]

    def forward(self, image, size=None):
        outputs = [output + 0 * image.mean() for output in self.outputs]
        return (*outputs[:-1], outputs[-1] if size is None else outputs[-1] * size[0, 0])


def select(start, end):
    return {"name": "rows", "columns": [start, end]}


# Each describes a cup in the upper left quarter. The second candidate is a duplicate or too weak.
LAYOUTS = {
    "queries": (
        {"logits": [[-9, 3], [-2, -3]], "boxes": [[0.25, 0.25, 0.5, 0.5], [0.7, 0.7, 0.1, 0.1]]},
        {"boxes": "boxes", "scores": "logits", "activation": "sigmoid"},
        ("cxcywh", "fraction"),
    ),
    "anchors": (
        {"rows": np.transpose([[16, 16, 32, 32, 0.1, 0.9], [17, 16, 32, 32, 0.8, 0.1]]).tolist()},
        {"boxes": select(0, 4), "scores": select(4, 6), "transposed": True},
        ("cxcywh", "pixels"),
    ),
    "objectness": (
        {"rows": [[16, 16, 32, 32, 0.9, 0.1, 0.9], [50, 50, 9, 9, 0.1, 0.9, 0.1]]},
        {"boxes": select(0, 4), "objectness": select(4, 5), "scores": select(5, 7)},
        ("cxcywh", "pixels"),
    ),
    "scaled": (
        {"labels": [1, 0], "scores": [0.9, 0.1], "boxes": [[0, 0, 0.5, 0.5], [0.6, 0.6, 1, 1]]},
        {"boxes": "boxes", "scores": "scores", "class_indices": "labels"},
        ("xyxy", "pixels"),
    ),
}


def load_onnx_detector(directory, layout, classes=("book", "cup")):
    outputs, fields, (box_format, box_unit) = LAYOUTS[layout]
    shapes = {"pixel_values": (1, 3, 64, 64)} | ({"size": (1, 2)} if layout == "scaled" else {})
    write_onnx(
        ConstantOutputs(outputs.values()), directory / "objects.onnx", shapes, [*outputs], {}
    )
    card = write_card(
        "dfine",
        directory,
        "objects.onnx",
        {"scene_size": 64, "image_size": "size" if layout == "scaled" else None},
        outputs=fields | {"box_format": box_format, "box_unit": box_unit},
        classes=[*classes],
    )
    model = find_model(str(card))
    return model.create_estimator(load_single_model("objects", model, Settings()).engines[model])


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_card_describes_the_common_onnx_layouts(temporary_cache, tmp_path, layout):
    detector = load_onnx_detector(tmp_path, layout)
    objects = detector.detect_objects(np.zeros((100, 200, 3), np.uint8), 0.5)
    assert objects == [Region("cup", (0, 0, 100, 50))]


@pytest.mark.parametrize(
    ("layout", "cause"), [("queries", "gives 2 columns; expected 1"), ("scaled", "class index 1")]
)
def test_too_few_classes_are_an_error(temporary_cache, tmp_path, layout, cause):
    with pytest.raises(GazeError, match=cause):
        load_onnx_detector(tmp_path, layout, ["book"])


def test_a_gaze_model_is_no_object_model():
    with pytest.raises(GazeError, match="object_model 'lite' does not detect objects"):
        Pipeline(object_model="lite", eye_model="none")


@pytest.mark.thorough
def test_detr_names_what_a_person_looks_at(research_data_directory):
    pipeline = Pipeline(object_model="detr")
    result = pipeline.process(
        read_image(research_data_directory / "gaze/images/watching_TV_053.jpg"), wait_for_cues=True
    )
    pipeline.close()
    assert "tv" in [relation.object for relation in result.relations]
