"""What measured depth adds to a frame: corrected gazes, and 3D heads, targets and directions."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from gaze_perception import geometry
from gaze_perception.frame_context import FrameContext
from gaze_perception.social.heatmaps import compute_attention_maps
from gaze_perception.social.localization_3d import (
    DepthLocalizer,
    compute_gaze_directions_3d,
    get_direction_uncertainty,
)
from gaze_perception.social.target_assignment import TargetAssignment
from gaze_perception.types import Array, GazeEstimate, Person


class DepthGeometry(NamedTuple):
    """One frame's people in the optical frame: N x 3 arrays, NaN where unknown."""

    localizer: DepthLocalizer
    head_positions: Array
    """In meters."""
    gaze_directions: Array
    """Unit vectors."""
    uncertainties: list[float]
    """Of `gaze_directions`, in radians."""


def apply_depth(
    context: FrameContext, gazes: list[GazeEstimate]
) -> tuple[list[GazeEstimate], Array, DepthGeometry | None]:
    """Convert heatmaps to attention maps, weighted by each person's 3D field of view.

    Returns:
        The gazes, with targets outside the field of view corrected; their attention maps, people
        x rows x columns; and the geometry. Without depth and calibrated intrinsics, the gazes
        are unchanged, the maps are unweighted and the geometry is None.
    """
    if not gazes:
        return gazes, np.zeros((0, 0, 0)), None
    frame, maps = context.frame, compute_attention_maps(gazes)
    if frame.depth is None or not (frame.camera and frame.camera.calibrated):
        return gazes, maps, None
    localizer = DepthLocalizer(frame.depth, frame.camera, geometry.get_xyxy_scale(frame.rgb))
    positions = localizer.locate_heads(context.boxes)
    directions = compute_gaze_directions_3d(gazes, positions)
    gazes, maps = localizer.apply_field_of_view(gazes, maps, positions, directions)
    uncertainties = list(map(get_direction_uncertainty, gazes))
    return gazes, maps, DepthGeometry(localizer, positions, directions, uncertainties)


def locate_people(
    people: Sequence[Person],
    assignments: Sequence[TargetAssignment | None],
    depth_geometry: DepthGeometry,
    previous_depths: Mapping[int, float],
) -> list[Person]:
    """Fill in `head_3d`, `target_3d`, and `direction_3d` with its uncertainty.

    `previous_depths` has the depth of each person's target in the previous frame, by id.
    """
    localizer, heads, estimated_directions, uncertainties = depth_geometry
    targets = localizer.locate_targets(
        np.array([person.target for person in people]),
        np.array([previous_depths.get(person.id, np.nan) for person in people]),
    )
    for index, (person, assignment) in enumerate(zip(people, assignments, strict=True)):
        if not person.target_valid:
            targets[index] = np.nan
        elif assignment and assignment.index < len(people):
            targets[index] = heads[assignment.index]
    directions = aim_directions(people, heads, targets, estimated_directions)
    columns = (
        map(geometry.convert_to_optional_point, points.tolist())
        for points in (heads, targets, directions)
    )
    return [
        replace(
            person,
            head_3d=head,
            target_3d=target,
            direction_3d=direction if head else None,
            direction_3d_uncertainty=error if head and direction else None,
        )
        for person, head, target, direction, error in zip(
            people, *columns, uncertainties, strict=True
        )
    ]


def aim_directions(
    people: Sequence[Person], heads: Array, targets: Array, fallbacks: Array
) -> Array:
    """Return unit vectors from `heads` to the camera or `targets`, or else `fallbacks`."""
    looks_at_robot = np.array([[person.looks_at_robot] for person in people])
    directions = geometry.normalize_vectors(np.where(looks_at_robot, 0, targets) - heads)
    return np.where(np.isnan(directions), fallbacks, directions)
