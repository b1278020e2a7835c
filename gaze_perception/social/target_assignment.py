"""Assigns each person's gaze to at most one head or object."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit

from gaze_perception import geometry
from gaze_perception.models.interfaces import TargetAssignmentParameters
from gaze_perception.social.heatmaps import compute_mass_in_boxes
from gaze_perception.types import Array, Person, Point, Point3, Region

BOX_MARGIN = 0.04  # normalized to [0, 1]: how far a heatmap extends beyond its target
HYSTERESIS_RATIO = 0.8  # fraction of the threshold that an ongoing assignment needs
MASS_RANGE = (0.001, 0.999)  # keeps its logit finite
INNER_BOX_FRACTION = 0.7  # a target that is moved into a box lands in this central fraction of it


@dataclass(frozen=True)
class TargetAssignment:
    """The head or object that one person looks at."""

    target_id: int | str
    """A person's id, or an object's name."""
    index: int
    """The index into the people followed by the objects. It distinguishes objects of one name.
    It is negative for a 3D region."""
    score: float
    target: Point
    """The gaze target in pixels, moved into the assigned box if it was outside."""
    point: Point3 | None = None
    """The point of a 3D region that is looked at, in the optical frame."""


def assign_targets(
    people: Sequence[Person],
    maps: Array,
    objects: Sequence[Region],
    extent: Array,
    *,
    threshold: float,
    parameters: TargetAssignmentParameters,
    previous_assignments: Collection[tuple[int, int | str]] = (),
) -> list[TargetAssignment | None]:
    """Return one assignment, or None, per person.

    A candidate's score is the probability mass on its box times the person's in-frame score.

    Args:
        people: The frame's people; at least one.
        maps: People x rows x columns probability maps.
        objects: Named boxes in pixels.
        extent: The image's (width, height, width, height).
        threshold: The minimum score.
        parameters: The gaze model's rules for how closely a target must match a box.
        previous_assignments: The previous frame's (person id, target id) pairs. They need only
            `HYSTERESIS_RATIO` times the threshold.
    """
    person_count = len(people)
    target_ids: list[int | str] = [
        *(person.id for person in people),
        *(region.name for region in objects),
    ]
    pixel_boxes = np.array(
        [*(person.box for person in people), *(region.box for region in objects)]
    )
    pixel_boxes = pixel_boxes.clip(0, extent)
    boxes, targets = (
        pixel_boxes / extent,
        np.array([[person.target] for person in people]) / extent[:2],
    )
    distances = np.maximum(boxes[:, :2] - targets, targets - boxes[:, 2:]).max(-1)
    is_near = distances <= parameters.target_margin

    scores = compute_mass_in_boxes(maps, boxes + BOX_MARGIN * np.array([-1, -1, 1, 1])).clip(0, 1)
    head_centers = geometry.get_box_centers(pixel_boxes[:person_count])
    scores[:, :person_count] = _score_heads(
        scores[:, :person_count], people, head_centers, parameters
    )
    scores *= [[person.in_frame_or_one] for person in people]
    is_candidate = is_near.copy()
    if not parameters.requires_target_on_head:
        is_candidate[:, :person_count] = True
    is_candidate &= (scores >= HYSTERESIS_RATIO * threshold) & [
        [person.target_valid] for person in people
    ]
    np.fill_diagonal(is_candidate, False)

    assignments: list[TargetAssignment | None] = []
    areas = geometry.compute_box_areas(boxes)
    for viewer, person in enumerate(people):
        adjusted_scores = {}
        for index in np.flatnonzero(is_candidate[viewer]).tolist():
            adjusted_score = scores[viewer, index] / (
                HYSTERESIS_RATIO if (person.id, target_ids[index]) in previous_assignments else 1
            )
            if adjusted_score >= threshold and not _is_own_body(
                person, target_ids[index], pixel_boxes[index]
            ):
                adjusted_scores[index] = adjusted_score
        best_head = max(
            (index for index in adjusted_scores if index < person_count),
            key=adjusted_scores.__getitem__,
            default=None,
        )
        # Prefer the smallest object: a cup rather than the table under it.
        best_index = min(
            (index for index in adjusted_scores if index >= person_count),
            key=areas.__getitem__,
            default=None,
        )
        if best_head is not None and (
            best_index is None
            or is_near[viewer, best_head]
            or adjusted_scores[best_head] > adjusted_scores[best_index]
        ):
            best_index = best_head
        if best_index is None:
            assignments.append(None)
            continue
        target = _move_into_box(pixel_boxes[best_index], person.target)
        assignments.append(
            TargetAssignment(
                target_ids[best_index], best_index, float(scores[viewer, best_index]), target
            )
        )
    return assignments


def _score_heads(
    masses: Array, people: Sequence[Person], centers: Array, parameters: TargetAssignmentParameters
) -> Array:
    """Adjust viewers x heads `masses` by how directly each head faces each viewer."""
    min_weight, regression = parameters.min_facing_weight, parameters.head_regression
    if min_weight == 1 and not regression:
        return masses
    directions = np.array([person.direction or (np.nan, np.nan) for person in people])
    cosines = (geometry.normalize_vectors(centers[:, None] - centers) * directions).sum(-1)
    if regression:
        mass_weight, facing_weight, bias = regression
        mass_logits = logit(masses.clip(*MASS_RANGE))
        return expit(mass_weight * mass_logits + facing_weight * np.nan_to_num(cosines) + bias)
    return masses * (min_weight + (1 - min_weight) * (1 + np.nan_to_num(cosines, nan=1)) / 2)


def _is_own_body(person: Person, target_id: int | str, box: Array) -> bool:
    """Return whether `box` is an object detector's detection of the viewer."""
    return target_id == "person" and bool(
        geometry.boxes_contain_points(box, np.array(person.center))
    )


def _move_into_box(box: Array, target: Point) -> Point:
    x0, y0, x1, y1 = box.tolist()
    x, y = target
    if x0 <= x <= x1 and y0 <= y <= y1:
        return target
    margin_x, margin_y = (
        (1 - INNER_BOX_FRACTION) / 2 * (x1 - x0),
        (1 - INNER_BOX_FRACTION) / 2 * (y1 - y0),
    )
    return min(max(x, x0 + margin_x), x1 - margin_x), min(max(y, y0 + margin_y), y1 - margin_y)
