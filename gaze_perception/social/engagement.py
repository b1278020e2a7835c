"""Engagement with the robot, from attention, nearness, motion and liveness.

Attention and nearness follow Webb and Lemaignan (2022). Motion separates those who stop from those
who look at the robot while they walk past it.
"""

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from gaze_perception.frame_context import FrameContext
from gaze_perception.perception.smoothing import compute_ema_alpha
from gaze_perception.social.head_geometry import HeadGeometry
from gaze_perception.social.target_assignment import TargetAssignment
from gaze_perception.types import (
    SPEAKING_THRESHOLD,
    Engagement,
    EngagementState,
    Liveness,
    Person,
    Point3,
    Relation,
    RelationKind,
)

ENGAGEMENT_THRESHOLD = 0.5
# Each factor of the score falls linearly from 1 to 0 over its range.
GAZE_ANGLE_RANGE = (math.radians(15), math.radians(35))  # from the line to the camera
DISTANCE_RANGE = (0.8, 1.2)  # as fractions of engagement_distance
SPEED_RANGE = (0.1, 0.4)  # m/s
CLOSING_SPEED_WEIGHT = 0.75  # a step towards the robot counts for less than one aside or back

ATTENTION_TIME_CONSTANT_SECONDS = 0.15
RELEASE_TIME_CONSTANT_SECONDS = 2.0  # while engaged, since people glance away in conversation
MIN_WALKING_SPEED = 0.3  # m/s
MAX_HEADING_ANGLE = math.radians(35)  # between a velocity and the line to or from the camera


class EngagementResults(NamedTuple):
    engagements: Sequence[Engagement] = ()
    """One per tracked head. None has the state `engaged` yet."""
    pending_scores: Mapping[int, float] = {}
    """By id, the score that an unconfirmed head would have if it were live. Its event cannot
    start, but a later start is dated back, so that it does not depend on the liveness checks."""


class EngagementEstimator:
    """Holds each track's smoothed attention. The `engaged` event decides the state `engaged`."""

    def __init__(self) -> None:
        self._attention: dict[int, float] = {}

    def update(
        self,
        context: FrameContext,
        attentions: Sequence[float],
        heads: HeadGeometry,
        velocities: Sequence[Point3 | None],
        liveness: Sequence[Liveness],
        engaged_ids: Collection[int],
    ) -> EngagementResults:
        """Score one frame. Call it once per frame that has people, in order.

        Args:
            context: The frame.
            attentions: The output of `measure_attention`.
            heads: Where the people are.
            velocities: In the optical frame.
            liveness: The status of each head.
            engaged_ids: The people with an ongoing `engaged` event.
        """
        settings, results, pending_scores = context.settings, [], {}
        for track_id in self._attention.keys() - context.track_ids:
            del self._attention[track_id]
        positions, errors = heads.positions.tolist(), heads.distance_errors.tolist()
        for index, head in enumerate(context.tracked_heads):
            attention = attentions[index]
            previous = self._attention.get(head.id, attention)
            is_released = attention < previous and head.id in engaged_ids
            time_constant = (
                RELEASE_TIME_CONSTANT_SECONDS if is_released else ATTENTION_TIME_CONSTANT_SECONDS
            )
            alpha = compute_ema_alpha(head.elapsed_seconds, time_constant)
            attention = self._attention[head.id] = previous + alpha * (attention - previous)

            position, velocity = tuple(positions[index]), velocities[index]
            distance = math.hypot(*position)
            state, stillness = _classify_motion(position, velocity)
            nearness = _ramp_down(distance / settings.engagement_distance, DISTANCE_RANGE)
            is_person = liveness[index] == "live" or not settings.require_liveness
            score = min(attention, nearness, stillness)
            if not is_person and liveness[index] == "unconfirmed" and head.id not in engaged_ids:
                pending_scores[head.id] = score
            results.append(
                Engagement(
                    state=state,
                    score=score if is_person else 0.0,
                    attention=attention,
                    distance=distance,
                    distance_uncertainty=errors[index],
                    is_estimate=not heads.is_measured[index],
                    position=position,
                    velocity=velocity,
                    liveness=liveness[index],
                )
            )
        return EngagementResults(results, pending_scores)


def measure_attention(
    people: Sequence[Person],
    assignments: Sequence[TargetAssignment | None],
    heads: HeadGeometry,
    robot_region_names: Collection[str],
) -> list[float]:
    """Return each person's attention on the robot, which is larger than its lens, from 0 to 1."""
    attentions = []
    cosines = heads.compute_camera_cosines().clip(-1, 1).tolist()
    for person, assignment, cosine in zip(people, assignments, cosines, strict=True):
        attention = _ramp_down(math.acos(cosine), GAZE_ANGLE_RANGE) if person.head_pose else 0.0
        if assignment and assignment.target_id in robot_region_names:
            attention = 1.0
        elif assignment:
            attention *= 1 - assignment.score
        attentions.append(max(attention, person.eye_contact or 0.0))
    return attentions


def find_engagement_relations(
    people: Sequence[Person], results: EngagementResults, engaged_ids: Collection[int]
) -> Iterator[Relation]:
    """Yield this frame's evidence for `engaged` and `addressing_robot` events."""
    for person, engagement in zip(people, results.engagements, strict=True):
        if (
            score := results.pending_scores.get(person.id, engagement.score)
        ) < ENGAGEMENT_THRESHOLD:
            continue
        yield Relation(RelationKind.ENGAGED, (person.id,), score)
        if person.id in engaged_ids and (speaking := person.speaking or 0) >= SPEAKING_THRESHOLD:
            yield Relation(RelationKind.ADDRESSING_ROBOT, (person.id,), min(score, speaking))


def mark_engaged(engagement: Engagement, *, is_engaged: bool) -> Engagement:
    return replace(engagement, state="engaged") if is_engaged else engagement


def _classify_motion(position: Point3, velocity: Point3 | None) -> tuple[EngagementState, float]:
    """Return the state of a person who is not engaged, and the motion factor of the score."""
    if velocity is None:
        return "present", 0.0
    speed = math.hypot(*velocity)
    closing = -sum(p * v for p, v in zip(position, velocity, strict=True)) / math.hypot(*position)
    discount = (1 - CLOSING_SPEED_WEIGHT**2) * max(closing, 0) ** 2
    stillness = _ramp_down(math.sqrt(speed**2 - discount), SPEED_RANGE)
    if speed < MIN_WALKING_SPEED:
        return "present", stillness
    if abs(closing) < speed * math.cos(MAX_HEADING_ANGLE):
        return "passing", stillness
    return ("approaching" if closing > 0 else "leaving"), stillness


def _ramp_down(value: float, limits: tuple[float, float]) -> float:
    return min(max((limits[1] - value) / (limits[1] - limits[0]), 0.0), 1.0)
