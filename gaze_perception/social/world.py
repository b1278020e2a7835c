"""Expresses each person's head, gaze ray and target in the target frame."""

import math
from collections.abc import Sequence

import numpy as np

from gaze_perception import geometry
from gaze_perception.social.depth_stage import aim_directions
from gaze_perception.social.head_geometry import HeadGeometry
from gaze_perception.social.target_assignment import TargetAssignment
from gaze_perception.types import Array, Person, Point3, WorldGaze

UNKNOWN = (math.nan,) * 3


def make_world_gazes(
    people: Sequence[Person],
    assignments: Sequence[TargetAssignment | None],
    heads: HeadGeometry,
    velocities: Sequence[Point3 | None],
    frame: str,
    camera_pose: Array,
) -> list[WorldGaze]:
    """Return one result per person. `camera_pose` is the optical frame's 4 x 4 pose in `frame`."""
    positions, is_measured = heads.positions.tolist(), heads.is_measured.tolist()
    targets, is_estimate = [], [not measured for measured in is_measured]
    for index, (person, assignment) in enumerate(zip(people, assignments, strict=True)):
        target = person.target_3d or (assignment and assignment.point)
        if not target and assignment and isinstance(assignment.target_id, int):
            target = positions[assignment.index]
            is_estimate[index] |= not is_measured[assignment.index]
        targets.append(target or UNKNOWN)

    directions = aim_directions(people, heads.positions, np.array(targets), heads.directions)
    motion = [velocity or UNKNOWN for velocity in velocities]
    vectors = np.stack([heads.positions, targets, directions, motion], axis=1)
    vectors = vectors @ camera_pose[:3, :3].T
    vectors[:, :2] += camera_pose[:3, 3]
    rows = zip(
        vectors.tolist(),
        is_estimate,
        heads.distance_errors.tolist(),
        heads.direction_errors.tolist(),
        strict=True,
    )
    return [
        WorldGaze(
            frame,
            tuple(head),
            geometry.convert_to_optional_point(target),
            geometry.convert_to_optional_point(direction),
            geometry.convert_to_optional_point(velocity),
            is_estimate=estimated,
            head_uncertainty=distance_error,
            direction_uncertainty=direction_error,
        )
        for (head, target, direction, velocity), estimated, distance_error, direction_error in rows
    ]
