"""Per-frame relations. All derive from one assignment per person, so they are consistent."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from statistics import fmean
from typing import Any

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage

from gaze_perception.social.target_assignment import TargetAssignment
from gaze_perception.types import Array, Person, Point, Point3, Relation, RelationKind

MAX_TARGET_DISTANCE = 0.1  # normalized to [0, 1]; between two targets without an assignment
MAX_TARGET_DISTANCE_METERS = 0.5


def find_direct_relations(
    people: Sequence[Person], assignments: Sequence[TargetAssignment | None]
) -> Iterator[Relation]:
    """Yield eye contact, looking-at-head, looking-at-object and mutual gaze relations."""
    assignments_by_id = {
        person.id: assignment for person, assignment in zip(people, assignments, strict=True)
    }
    for person, assignment in zip(people, assignments, strict=True):
        if person.looks_at_robot and person.eye_contact is not None:
            yield Relation(RelationKind.EYE_CONTACT, (person.id,), person.eye_contact)
        if assignment is None:
            continue
        target_fields = _get_target(person), person.target_3d or assignment.point
        if isinstance(assignment.target_id, str):
            yield Relation(
                RelationKind.LOOKING_AT_OBJECT,
                (person.id,),
                assignment.score,
                *target_fields,
                assignment.target_id,
            )
            continue
        pair = person.id, assignment.target_id
        yield Relation(
            RelationKind.LOOKING_AT_HEAD,
            pair,
            assignment.score,
            *target_fields,
            looked_at=assignment.target_id,
        )
        if (
            person.id < assignment.target_id
            and (reverse := assignments_by_id[assignment.target_id])
            and reverse.target_id == person.id
        ):
            yield Relation(RelationKind.MUTUAL_GAZE, pair, min(assignment.score, reverse.score))


def group_by_target(
    people: Sequence[Person], assignments: Sequence[TargetAssignment | None]
) -> Iterator[Relation]:
    """Yield shared attention for each head or object that several people look at."""
    groups = defaultdict(list)
    for person, assignment in zip(people, assignments, strict=True):
        if assignment:
            groups[assignment.target_id, assignment.index].append((person, assignment))
    for (target_id, _), members in groups.items():
        if len(members) > 1:
            viewers = [person for person, _ in members]
            points = [person.target_3d or assignment.point for person, assignment in members]
            score = min(assignment.score for _, assignment in members)
            yield _make_shared_attention(viewers, points, score, target_id)


def cluster_by_target_point(
    people: Sequence[Person],
    assignments: Sequence[TargetAssignment | None],
    scores: Array,
    image_size: Array,
    threshold: float,
) -> Iterator[Relation]:
    """Yield shared attention among people whose valid target has no assignment.

    Complete linkage requires every pair in a group to pass the score and distance tests.

    Args:
        people: The frame's people.
        assignments: One per person, or None.
        scores: Symmetric people x people shared attention scores.
        image_size: Width and height in pixels.
        threshold: The minimum score of a pair.
    """
    unassigned = [
        index
        for index, assignment in enumerate(assignments)
        if not assignment and people[index].target_valid
    ]
    if len(unassigned) < 2:
        return
    scores = scores[np.ix_(unassigned, unassigned)]
    targets = np.array([people[index].target for index in unassigned]) / image_size
    points = np.array([people[index].target_3d or (np.nan,) * 3 for index in unassigned])
    is_compatible = (scores >= threshold) & (
        _compute_pairwise_distances(targets) <= MAX_TARGET_DISTANCE
    )
    # NaN compares false, so pairs without a 3D target pass the distance test.
    is_compatible &= ~(_compute_pairwise_distances(points) > MAX_TARGET_DISTANCE_METERS)
    np.fill_diagonal(is_compatible, False)
    if not is_compatible.any():
        return
    dissimilarities = np.where(is_compatible, 1 - scores, 2)[np.triu_indices(len(unassigned), 1)]
    labels = fcluster(linkage(dissimilarities, "complete"), 1.5, "distance")
    for label in np.flatnonzero(np.bincount(labels) > 1):
        group = np.flatnonzero(labels == label)
        min_score = scores[np.ix_(group, group)][~np.eye(len(group), dtype=bool)].min()
        viewers = [people[unassigned[member]] for member in group]
        yield _make_shared_attention(
            viewers, [person.target_3d for person in viewers], float(min_score)
        )


def _compute_pairwise_distances(points: Array) -> Array:
    return np.linalg.norm(points[:, None] - points, axis=-1)


def _get_target(person: Person) -> Point | None:
    """Return None for a person whose target is a 3D region outside the image."""
    return person.target if person.target_valid else None


def _compute_mean(points: Iterable[Sequence[float] | None]) -> Any:
    known = [point for point in points if point]
    return tuple(map(fmean, zip(*known, strict=True))) or None


def _make_shared_attention(
    viewers: Sequence[Person],
    points: Sequence[Point3 | None],
    score: float,
    target_id: int | str | None = None,
) -> Relation:
    return Relation(
        RelationKind.SHARED_ATTENTION,
        tuple(sorted(person.id for person in viewers)),
        score,
        target=_compute_mean(map(_get_target, viewers)),
        target_3d=_compute_mean(points),
        object=target_id if isinstance(target_id, str) else None,
        looked_at=target_id if isinstance(target_id, int) else None,
    )
