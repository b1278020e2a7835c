"""Decodes any object detector's outputs, as its card describes them."""

from collections.abc import Mapping
from typing import Any

import cv2
import numpy as np
from scipy.special import expit, softmax

from gaze_perception import geometry
from gaze_perception.inference.engines import EngineSet
from gaze_perception.models.interfaces import ObjectDetector
from gaze_perception.models.object_card import ObjectOutputs, OutputField
from gaze_perception.sensors.resize import resize_image
from gaze_perception.types import Array, Region

NMS_IOU_THRESHOLD = 0.6  # across classes, so that one object does not get two names
MAX_OBJECTS = 100


class ObjectEstimator(ObjectDetector):
    """Runs the network `objects` of a card with `inputs`, `outputs` and `classes`."""

    def __init__(self, card: Any, engines: EngineSet) -> None:
        self._card, self._engine = card, engines["objects"]

    def detect_objects(self, rgb: Array, threshold: float) -> list[Region]:
        card, size = self._card, self._card.inputs.scene_size
        outputs = self._engine(image=resize_image(rgb, size)[None])
        boxes, scores, class_indices = read_detections(outputs, card.outputs, len(card.classes))
        is_named = np.array([bool(name) for name in card.classes])
        scores = np.where(is_named[class_indices], scores, 0)
        boxes = boxes / (size if card.outputs.box_unit == "pixels" else 1)
        boxes = boxes.clip(0, 1) * geometry.get_xyxy_scale(rgb)
        rectangles = np.hstack([boxes[:, :2], geometry.get_box_sizes(boxes)])
        kept = cv2.dnn.NMSBoxes(rectangles, scores, threshold, NMS_IOU_THRESHOLD)  # type: ignore[arg-type]
        return [
            Region(card.classes[class_indices[index]], tuple(boxes[index].tolist()))
            for index in kept[:MAX_OBJECTS]
        ]


def read_detections(
    outputs: Mapping[str, Array], layout: ObjectOutputs, class_count: int
) -> tuple[Array, Array, Array]:
    """Return each candidate's xyxy box in `layout.box_unit`, its score and its class index.

    Raises:
        ValueError: The outputs do not have the shapes or classes that the card describes.
    """

    def read_field(field: OutputField, column_count: int) -> Array:
        values = outputs[field.name]
        rows = values[0] if values.ndim > 1 and len(values) == 1 else values
        rows = rows.reshape(len(rows), -1)
        rows = (rows.T if layout.transposed else rows)[:, slice(*field.columns or (None,))]
        if rows.shape[1] != column_count:
            raise ValueError(
                f"'{field.name}' of shape {values.shape} gives {rows.shape[1]} columns; "
                f"expected {column_count}"
            )
        return rows.astype(float)

    boxes = read_field(layout.boxes, 4)
    if layout.box_format == "cxcywh":
        boxes = geometry.center_size_to_xyxy(boxes[:, :2], boxes[:, 2:])
    scores = read_field(layout.scores, 1 if layout.class_indices else class_count)
    if layout.activation != "none":
        scores = expit(scores) if layout.activation == "sigmoid" else softmax(scores, axis=1)
    if layout.objectness:
        scores = scores * read_field(layout.objectness, 1)
    if not layout.class_indices:
        return boxes, scores.max(1), scores.argmax(1)
    class_indices = read_field(layout.class_indices, 1)[:, 0].round().astype(int)
    if len(unknown := class_indices[(class_indices < 0) | (class_indices >= class_count)]):
        raise ValueError(f"class index {unknown[0]} is outside the {class_count} names of classes")
    return boxes, scores[:, 0], class_indices
