"""Colors, labels and lines, shared by the RViz markers and the annotated images."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from gaze_perception import geometry
from gaze_perception.types import (
    SPEAKING_THRESHOLD,
    Array,
    Attention,
    Engagement,
    Person,
    Point,
    Point3,
    RelationKind,
)

Color = tuple[int, int, int]

WHITE = (255, 255, 255)
GRAY = (160, 160, 160)
ENGAGED_COLOR = (120, 255, 120)
EGO_COLOR = (255, 40, 80)
# Okabe and Ito's palette, which stays distinct to colour-blind eyes.
PALETTE = (
    (86, 180, 233),
    (230, 159, 0),
    (0, 158, 115),
    (240, 228, 66),
    (204, 121, 167),
    (213, 94, 0),
    (0, 114, 178),
)


def get_person_color(person: Person) -> Color:
    return get_id_color(person.id)


def get_id_color(person_id: int) -> Color:
    return PALETTE[(person_id - 1) % len(PALETTE)]


def format_person_label(person: Person) -> str:
    name = (
        f"{person.id} speaks," if (person.speaking or 0) >= SPEAKING_THRESHOLD else str(person.id)
    )
    if person.looks_at_robot:
        return f"{name} eye contact"
    return name.rstrip(",") if person.target_valid else f"{name} looks out"


def format_engagement_label(engagement: Engagement) -> str:
    """Return the state and the distance, which has a tilde if it is an estimate."""
    is_picture = engagement.liveness in ("flat", "wrong_size")
    state = "picture" if is_picture and engagement.state != "engaged" else engagement.state
    return f"{state} {'~' if engagement.is_estimate else ''}{engagement.distance:.1f}m"


def get_gaze_segment(person: Person) -> Array | None:
    """Return the gaze line's start and end in pixels, or None if there is none to draw.

    It ends at a valid target. Otherwise it is a short segment along the gaze direction.
    """
    center, size = np.array(person.center), geometry.get_box_sizes(np.array(person.box))
    if person.target_valid:
        return np.array([center, person.target])
    if person.looks_at_robot or person.direction is None:
        return None
    return center + np.outer([0.3, 0.9], person.direction) * size.min()


class Link(NamedTuple):
    """A polyline through the heads of `people`. `weight` scales the line width."""

    people: list[Person]
    color: Color
    weight: float


class Caption(NamedTuple):
    """The label of a relation, with its anchor in pixels and in meters."""

    text: str
    anchor: Point | None
    """None for a 3D region outside the image."""
    anchor_3d: Point3 | None
    row: int
    """The number of earlier captions at the same point, which are drawn above this one."""


def make_links(result: Attention) -> Iterator[Link]:
    """Yield the lines between related people. A look at a head has only its gaze line."""
    people = {person.id: person for person in result.people}
    for relation in result.relations:
        members = [people[person_id] for person_id in relation.people]
        if relation.kind == RelationKind.MUTUAL_GAZE:
            yield Link(members, WHITE, 2)
        elif relation.kind in (RelationKind.SHARED_ATTENTION, RelationKind.JOINT_ATTENTION):
            yield Link(sorted(members, key=lambda person: person.center), GRAY, 0.5)


def make_captions(result: Attention) -> Iterator[Caption]:
    """Yield the labels of mutual gaze, joint and shared attention, and looks at objects."""
    people = {person.id: person for person in result.people}
    groups = [
        relation for relation in result.relations if relation.kind == RelationKind.SHARED_ATTENTION
    ]
    grouped_ids = {member for group in groups for member in group.people}
    row_counts: Counter[object] = Counter()
    for relation in result.relations:
        ids, at, at_3d = "+".join(map(str, relation.people)), relation.target, relation.target_3d
        if relation.kind in (RelationKind.MUTUAL_GAZE, RelationKind.JOINT_ATTENTION):
            text, pair = (
                relation.kind.replace("_", " "),
                [people[person_id] for person_id in relation.people],
            )
            heads = [head for person in pair if (head := _get_drawn_head(person))]
            at = tuple(np.mean([person.center for person in pair], axis=0).tolist())
            at_3d = tuple(np.mean(heads, axis=0).tolist()) if len(heads) == 2 else None
        elif relation.kind == RelationKind.SHARED_ATTENTION:
            text = f"{ids} share {relation.object or relation.looked_at or ''}".strip()
        elif (
            relation.kind == RelationKind.LOOKING_AT_OBJECT
            and relation.people[0] not in grouped_ids
        ):
            text = str(relation.object)
        else:
            continue
        if key := at or at_3d:
            yield Caption(text, at, at_3d, row_counts[key])
            row_counts[key] += 1


def _get_drawn_head(person: Person) -> Point3 | None:
    """Return the head's position in the optical frame, if the markers show it in space."""
    return person.engagement.position if person.world and person.engagement else person.head_3d
