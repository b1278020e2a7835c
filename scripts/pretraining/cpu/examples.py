"""Draws training examples from the packed photos, decoding each when it is needed."""

from collections.abc import Iterator
from typing import NamedTuple

import cv2
import numpy as np
from numpy.random import Generator

from gaze_perception import geometry
from gaze_perception.models.card import CropInputs
from gaze_perception.sensors.resize import warp_window
from gaze_perception.types import Array

from ..photos import Record, decode_photo
from .views import View, degrade_image, draw_view

SOURCE_WEIGHTS = {
    "gazefollow": 0.27,
    "gazefollow_coco256": 0.36,
    "heads": 0.1,
    "model_labels": 0.1,
    "voc_empty": 0.13,
    "nitec": 0.04,
}
MAX_PEOPLE = 3
DETECTOR_STRIDE = 8  # pixels


class PersonExample(NamedTuple):
    crop: Array
    box: Array
    aspect: Array
    point: Array
    has_point: bool
    in_frame: float
    in_frame_weight: float


class SceneExample(NamedTuple):
    image: Array
    heads: Array
    may_hold_head: Array
    """For each detector cell, whether it may show a head that has no label."""
    people: list[PersonExample]


def read_photo(record: Record) -> Array:
    """Return the record's photo as RGB, at its original aspect ratio."""
    rgb = cv2.cvtColor(decode_photo(record["jpeg"]), cv2.COLOR_BGR2RGB)
    return cv2.resize(rgb, [round(side) for side in record["size"]]) if "size" in record else rgb


def iterate_examples(
    records: list[Record], inputs: CropInputs, rng: Generator
) -> Iterator[SceneExample]:
    """Yield examples of the `train` split without end, mixing sources by `SOURCE_WEIGHTS`."""
    pools: dict[str, list[Record]] = {}
    for record in records:
        if record["split"] == "train" and record["source"] in SOURCE_WEIGHTS:
            pools.setdefault(record["source"], []).append(record)
    weights = np.array([SOURCE_WEIGHTS[source] for source in pools])
    queues: dict[str, list[int]] = {source: [] for source in pools}
    while True:
        source = str(rng.choice(list(pools), p=weights / weights.sum()))
        queues[source] = queues[source] or rng.permutation(len(pools[source])).tolist()
        yield make_example(pools[source][queues[source].pop()], inputs, rng)


def make_example(record: Record, inputs: CropInputs, rng: Generator) -> SceneExample:
    rgb, is_portrait = read_photo(record), record["source"] == "nitec"
    extent = geometry.get_xyxy_scale(rgb)[:2]
    boxes = np.array([person["box"] for person in record["people"]]).reshape(-1, 4)
    if is_portrait:  # its boxes are of the face
        sizes = geometry.get_box_sizes(boxes)
        centers = geometry.get_box_centers(boxes) - sizes * [0, 0.08]
        boxes = geometry.center_size_to_xyxy(centers, sizes * [1.15, 1.2])
    if record.get("heads") is None:  # some people are labelled twice
        heads = boxes[~np.triu(geometry.compute_iou(boxes, boxes) > 0.3, 1).any(0)]
    else:
        heads = np.reshape(record["heads"], (-1, 4))

    indices = rng.permutation(len(boxes))[:MAX_PEOPLE]
    anchor = boxes[indices[0]] if len(boxes) else rng.choice(heads) if len(heads) else None
    view = draw_view(rng, anchor, extent[0] / extent[1], is_crowd=record["source"] == "heads")
    image = warp_window(rgb, view.center * extent, np.diag(view.size * extent), inputs.scene_size)
    people = [
        _make_person(rgb, record, index, boxes[index], view, inputs, rng) for index in indices
    ]
    cells = geometry.make_grid_centers(inputs.scene_size // DETECTOR_STRIDE)
    return SceneExample(
        degrade_image(rng, image),
        view.project_boxes(heads),
        _find_unlabelled_cells(record, heads, view, cells),
        [person for person in people if person],
    )


def _find_unlabelled_cells(record: Record, heads: Array, view: View, cells: Array) -> Array:
    """With body boxes, only a body without a labelled head can hold an unlabelled one."""
    if record.get("heads") is not None or "bodies" not in record:
        return np.full(len(cells), record.get("heads") is None)
    bodies = np.reshape(record["bodies"], (-1, 4))
    for head in heads:
        center = geometry.get_box_centers(head)
        offsets = (
            abs(bodies[:, 1] - head[1]) + abs(geometry.get_box_centers(bodies) - center)[:, 0] / 2
        )
        if (contains := geometry.boxes_contain_points(bodies, center)).any():
            bodies = np.delete(bodies, np.where(contains, offsets, np.inf).argmin(), axis=0)
    contains_cells = geometry.boxes_contain_points(view.project_boxes(bodies)[:, None], cells)
    return np.asarray(contains_cells.any(0))


def _make_person(
    rgb: Array,
    record: Record,
    index: int,
    box: Array,
    view: View,
    inputs: CropInputs,
    rng: Generator,
) -> PersonExample | None:
    """Return None for a person who is outside `view`, or has no label of their target."""
    labels, extent = record["people"][index], geometry.get_xyxy_scale(rgb)[:2]
    size = geometry.get_box_sizes(box)
    center = geometry.get_box_centers(box) + 0.06 * size * rng.normal(size=2)
    size = size * np.exp(0.06 * rng.normal(size=2) + 0.08 * rng.normal())
    if abs(view.project_points(center) - 0.5).max() >= 0.5:
        return None
    point, has_point, in_frame = np.zeros(2), False, labels.get("in_frame")
    weight = 0.4 if record["source"] == "nitec" else 2.0
    if labels.get("point"):
        point = view.project_points(np.array(labels["point"]))
        has_point = bool(abs(point - 0.5).max() <= 0.5)
        in_frame, weight = float(has_point), 1.0
    elif in_frame is None and labels.get("eye_contact") == 1:
        in_frame = 0.0
    if in_frame is None:
        return None
    axes = np.diag(np.sign(view.size)) * inputs.crop_scale * (size * extent).max()
    crop = degrade_image(rng, warp_window(rgb, center * extent, axes, inputs.crop_size))
    view_box = view.project_boxes(geometry.center_size_to_xyxy(center, size))[0].clip(0, 1)
    aspect = geometry.compute_unit_area_size(*abs(view.size * extent))
    return PersonExample(crop, view_box, aspect, point, has_point, in_frame, weight)
