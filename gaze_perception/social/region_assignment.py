"""Assigns gaze to 3D regions: by the heatmap where they are in view, and elsewhere by the ray."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from gaze_perception import geometry
from gaze_perception.frame_context import FrameContext
from gaze_perception.perception.smoothing import SCORE_TIME_CONSTANT_SECONDS, compute_ema_alpha
from gaze_perception.sensors.camera import get_camera
from gaze_perception.social.cuboids import compute_corners, intersect_rays, score_regions
from gaze_perception.social.head_geometry import HeadGeometry
from gaze_perception.social.target_assignment import HYSTERESIS_RATIO, TargetAssignment
from gaze_perception.types import Array, Frame, Person, Region, Region3d

MIN_BOX_PIXELS = 1
MAX_TARGET_OFFSET_METERS = 0.3  # a measured target further from a region is on something else
MEAN_ERROR_PER_DEVIATION = math.sqrt(math.pi / 2)  # of a two-dimensional normal distribution
# The lens competes with the regions, since a look near it does not always count as eye contact.
LENS = Region3d("", np.eye(4), (0.05, 0.05, 0.05))
Assignments = list[TargetAssignment | None]


def project_regions(regions: Sequence[Region3d], frame: Frame) -> list[Region]:
    """Return the bounding box of each region that is in view. Occlusion is not considered."""
    if not regions:
        return []
    corners = compute_corners(regions)
    pixels = get_camera(frame).project_points(corners.reshape(-1, 3), frame.rgb.shape[1::-1])
    pixels = pixels.reshape(-1, 8, 2)
    boxes = np.concatenate([pixels.min(1), pixels.max(1)], axis=1)
    is_visible = geometry.get_box_sizes(boxes).min(1) >= MIN_BOX_PIXELS
    is_visible &= corners[..., 2].max(1) > 0
    return [
        Region(region.name, tuple(box))
        for region, box, visible in zip(regions, boxes.tolist(), is_visible, strict=True)
        if visible
    ]


class RegionAssigner:
    """Holds one camera's smoothed ray scores and previous choices, by track id."""

    def __init__(self) -> None:
        self._scores: dict[tuple[int, str], float] = {}
        self._previous_choices: set[tuple[int, str]] = set()

    def update(
        self,
        context: FrameContext,
        people: Sequence[Person],
        assignments: Assignments,
        heads: HeadGeometry,
        regions: Sequence[Region3d],
        first_index: int,
    ) -> tuple[list[Person], Assignments]:
        """Return the people and their assignments, each still to at most one target.

        Args:
            context: The frame.
            people: At least one.
            assignments: From the image, in which `project_regions` were candidates.
            heads: The people's positions and gaze rays.
            regions: At least one.
            first_index: The `TargetAssignment.index` of the first of `project_regions`.
        """
        people = list(people)
        assignments = _locate_image_assignments(context, people, assignments, regions, first_index)
        scores = self._score_rays(context, heads, regions)
        previous_choices, self._previous_choices = self._previous_choices, set()
        if scores.max() < HYSTERESIS_RATIO * context.settings.relation_threshold:
            return people, assignments
        choices = scores.argmax(1).tolist()
        points = intersect_rays(heads.positions, heads.directions, [regions[i] for i in choices])
        in_view = _find_points_in_view(points, context.frame)

        for index, (person, choice) in enumerate(zip(people, choices, strict=True)):
            key, score = (person.id, regions[choice].name), float(scores[index, choice])
            adjusted_score = score / (HYSTERESIS_RATIO if key in previous_choices else 1)
            rival = assignments[index]
            min_score = max(context.settings.relation_threshold, rival.score if rival else 0)
            if adjusted_score < min_score or person.looks_at_robot or in_view[index]:
                continue
            self._previous_choices.add(key)
            point = tuple(points[index].tolist())
            assignments[index] = TargetAssignment(key[1], -1 - choice, score, person.target, point)
            direction = person.head_3d and tuple(heads.directions[index].tolist())
            people[index] = replace(
                person, target_valid=False, target_3d=None, direction_3d=direction
            )
        return people, assignments

    def _score_rays(
        self, context: FrameContext, heads: HeadGeometry, regions: Sequence[Region3d]
    ) -> Array:
        # An error in distance moves the ray's origin along the line to the camera.
        sines = np.sqrt(np.fmax(1 - heads.compute_camera_cosines() ** 2, 0))
        parallaxes = sines * heads.distance_errors / heads.distances
        deviations = np.hypot(heads.direction_errors / MEAN_ERROR_PER_DEVIATION, parallaxes)
        posteriors = score_regions(heads.positions, heads.directions, deviations, [*regions, LENS])
        scores = np.where(posteriors > posteriors[:, -1:], posteriors, 0)[:, :-1].tolist()
        previous_scores = self._scores if context.settings.smoothing else {}
        self._scores = {}
        for head, row in zip(context.tracked_heads, scores, strict=True):
            alpha = compute_ema_alpha(head.elapsed_seconds, SCORE_TIME_CONSTANT_SECONDS)
            for column, region in enumerate(regions):
                previous = previous_scores.get((head.id, region.name), row[column])
                row[column] = previous + alpha * (row[column] - previous)
                self._scores[head.id, region.name] = row[column]
        return np.array(scores)


def _locate_image_assignments(
    context: FrameContext,
    people: Sequence[Person],
    assignments: Assignments,
    regions: Sequence[Region3d],
    first_index: int,
) -> Assignments:
    """Give each assignment to a projected region its 3D point, or drop it if depth disagrees."""
    choices = {region.name: choice for choice, region in enumerate(regions)}
    pending = {
        index: (assignment, choices[str(assignment.target_id)])
        for index, assignment in enumerate(assignments)
        if assignment and assignment.index >= first_index
    }
    assignments = list(assignments)
    if not pending:
        return assignments
    pixels = np.array([people[index].target for index in pending])
    rays = geometry.normalize_vectors(get_camera(context.frame).rays(pixels))
    # With depth, the ray starts just in front of the surface that is looked at.
    depths = [math.hypot(*(people[index].target_3d or ())) for index in pending]
    origins = rays * (np.array(depths)[:, None] - MAX_TARGET_OFFSET_METERS).clip(min=0)
    points = intersect_rays(origins, rays, [regions[choice] for _, choice in pending.values()])
    for (index, (assignment, choice)), point in zip(pending.items(), points.tolist(), strict=True):
        measured = people[index].target_3d
        if measured and math.dist(measured, point) > MAX_TARGET_OFFSET_METERS + 1e-6:
            assignments[index] = None
        else:
            assignments[index] = replace(assignment, index=-1 - choice, point=measured or (*point,))
    return assignments


def _find_points_in_view(points: Array, frame: Frame) -> Array:
    size = frame.rgb.shape[1::-1]
    pixels = get_camera(frame).project_points(points, size)
    return ((pixels > 0) & (pixels < size)).all(1) & (points[:, 2] > 0)
