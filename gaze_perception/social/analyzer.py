"""The social stages of a frame: targets, relations, engagement, events and the target frame."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from gaze_perception import geometry
from gaze_perception.frame_context import FrameContext
from gaze_perception.models.interfaces import GazePredictions, TargetAssignmentParameters
from gaze_perception.social.depth_stage import DepthGeometry, locate_people
from gaze_perception.social.engagement import (
    EngagementEstimator,
    EngagementResults,
    find_engagement_relations,
    mark_engaged,
    measure_attention,
)
from gaze_perception.social.events import EventDetector
from gaze_perception.social.head_geometry import HeadGeometry, HeadLocator
from gaze_perception.social.head_motion import VelocityEstimator
from gaze_perception.social.heatmaps import compute_bhattacharyya_coefficients
from gaze_perception.social.region_assignment import Assignments, RegionAssigner, project_regions
from gaze_perception.social.regions import Regions
from gaze_perception.social.relations import (
    cluster_by_target_point,
    find_direct_relations,
    group_by_target,
)
from gaze_perception.social.scene import Scene
from gaze_perception.social.target_assignment import assign_targets
from gaze_perception.social.world import make_world_gazes
from gaze_perception.types import (
    Array,
    Attention,
    Event,
    GazeEstimate,
    Liveness,
    Person,
    Region,
    Relation,
    SocialScores,
    WorldGaze,
)


class Observations(NamedTuple):
    """What the earlier stages know of one frame's people, in the order of its tracked heads."""

    people: list[Person]
    gazes: list[GazeEstimate]
    """Filtered, like `people` and `maps`."""
    maps: Array
    depth_geometry: DepthGeometry | None
    liveness: list[Liveness]


class _Interpretation(NamedTuple):
    people: Sequence[Person] = ()
    relations: Sequence[Relation] = ()
    engagement: EngagementResults = EngagementResults()
    world_gazes: Sequence[WorldGaze | None] = ()


class SocialAnalyzer:
    """Derives relations, engagement and events from one camera's filtered gazes."""

    def __init__(self, regions: Regions, parameters: TargetAssignmentParameters) -> None:
        self._regions, self._parameters = regions, parameters
        self._head_locator, self._velocity_estimator = HeadLocator(), VelocityEstimator()
        self._engagement_estimator = EngagementEstimator()
        self._event_detector = EventDetector()
        self._reset_previous_frame()

    def analyze(
        self,
        context: FrameContext,
        scene: Scene,
        predictions: GazePredictions,
        observations: Observations,
    ) -> Attention:
        """Return a frame's result. Call it once per frame, in order.

        Args:
            context: The frame, with its heads in pixels of the input image.
            scene: The frame's transforms and 3D regions.
            predictions: Supplies the model's social scores and the wearer's gaze.
            observations: The frame's people.
        """
        frame, settings, detector = context.frame, context.settings, self._event_detector
        if not settings.smoothing:
            self._reset_previous_frame()
        boxes = self._regions.scale_to(geometry.get_xyxy_scale(frame.rgb))
        objects = [*boxes, *frame.objects, *context.detected_objects]
        projections = project_regions(scene.regions, frame)
        people, relations, results, world_gazes = (
            self._interpret(context, scene, predictions, observations, objects, projections)
            if observations.people
            else _Interpretation()
        )

        events = []
        if not frame.standalone:
            engaging = find_engagement_relations(people, results, detector.get_engaged_ids())
            evidence = [*relations, *engaging]
            events = detector.update(
                evidence, people, context.time, float(frame.stamp), settings, results.pending_scores
            )
        engaged_ids, visible_ids = detector.get_engaged_ids(), {person.id for person in people}
        joint_attention = [
            relation
            for relation in detector.get_joint_attention()
            if visible_ids.issuperset(relation.people)
        ]
        return Attention(
            stamp=float(frame.stamp),
            width=frame.rgb.shape[1],
            height=frame.rgb.shape[0],
            people=[
                replace(
                    person,
                    world=world,
                    engagement=mark_engaged(engagement, is_engaged=person.id in engaged_ids),
                )
                for person, engagement, world in zip(
                    people, results.engagements, world_gazes, strict=True
                )
            ],
            relations=[*relations, *joint_attention],
            events=events,
            ongoing=detector.get_ongoing_events(),
            objects=objects + projections,
            social=predictions.social,
            voice=context.voice,
            ego=predictions.ego,
            has_new_cues=context.has_new_cues,
            regions_3d=scene.regions,
            target_frame=settings.target_frame,
            camera_pose=scene.target_pose,
            transform_errors=scene.errors,
        )

    def end_events(self) -> list[Event]:
        """End all ongoing events and return their ends."""
        self._reset_previous_frame()
        return self._event_detector.end_all()

    def _reset_previous_frame(self) -> None:
        self._previous_assignments: set[tuple[int, int | str]] = set()
        self._previous_target_depths: dict[int, float] = {}
        self._region_assigner = RegionAssigner()

    def _interpret(
        self,
        context: FrameContext,
        scene: Scene,
        predictions: GazePredictions,
        observations: Observations,
        objects: list[Region],
        projections: list[Region],
    ) -> _Interpretation:
        depth_geometry = observations.depth_geometry
        measured_positions = depth_geometry.head_positions if depth_geometry else None
        heads = self._head_locator.locate_heads(context, observations.gazes, measured_positions)
        people, assignments = self._assign_targets(context, observations, objects + projections)
        if scene.regions:
            people, assignments = self._region_assigner.update(
                context, people, assignments, heads, scene.regions, len(people) + len(objects)
            )
        relations = _find_relations(
            context, people, assignments, observations.maps, predictions.social
        )
        results = self._estimate_engagement(
            context, scene, people, assignments, heads, observations.liveness
        )
        if scene.target_pose is None:
            return _Interpretation(people, relations, results, [None] * len(people))
        velocities = [engagement.velocity for engagement in results.engagements]
        world_gazes = make_world_gazes(
            people, assignments, heads, velocities, context.settings.target_frame, scene.target_pose
        )
        return _Interpretation(people, relations, results, world_gazes)

    def _assign_targets(
        self, context: FrameContext, observations: Observations, objects: Sequence[Region]
    ) -> tuple[list[Person], Assignments]:
        """Return the people, with each target moved into its assigned box, and the assignments."""
        assignments = assign_targets(
            observations.people,
            observations.maps,
            objects,
            geometry.get_xyxy_scale(context.frame.rgb),
            threshold=context.settings.relation_threshold,
            parameters=self._parameters,
            previous_assignments=self._previous_assignments,
        )
        pairs = list(zip(observations.people, assignments, strict=True))
        self._previous_assignments = {
            (person.id, assignment.target_id) for person, assignment in pairs if assignment
        }
        people = [
            replace(person, target=assignment.target) if assignment else person
            for person, assignment in pairs
        ]
        if depth_geometry := observations.depth_geometry:
            people = locate_people(
                people, assignments, depth_geometry, self._previous_target_depths
            )
            self._previous_target_depths = {
                person.id: person.target_3d[2] for person in people if person.target_3d
            }
        return people, assignments

    def _estimate_engagement(
        self,
        context: FrameContext,
        scene: Scene,
        people: Sequence[Person],
        assignments: Assignments,
        heads: HeadGeometry,
        liveness: Sequence[Liveness],
    ) -> EngagementResults:
        attentions = measure_attention(people, assignments, heads, scene.robot_region_names)
        velocities = self._velocity_estimator.update(context, heads, scene)
        engaged_ids = self._event_detector.get_engaged_ids()
        return self._engagement_estimator.update(
            context, attentions, heads, velocities, liveness, engaged_ids
        )


def _find_relations(
    context: FrameContext,
    people: list[Person],
    assignments: Assignments,
    maps: Array,
    social: SocialScores | None,
) -> list[Relation]:
    scores = _compute_shared_attention_scores(people, maps, social)
    image_size = geometry.get_xyxy_scale(context.frame.rgb)[:2]
    threshold = context.settings.shared_attention_threshold
    return [
        *find_direct_relations(people, assignments),
        *group_by_target(people, assignments),
        *cluster_by_target_point(people, assignments, scores, image_size, threshold),
    ]


def _compute_shared_attention_scores(
    people: list[Person], maps: Array, social: SocialScores | None
) -> Array:
    """Return a symmetric people x people matrix."""
    # MTGS's authors found its own score better for shared attention, and the heatmap for the rest.
    if social and social.shared_attention is not None:
        return (social.shared_attention + social.shared_attention.T) / 2
    in_frame = np.array([person.in_frame_or_one for person in people])
    return compute_bhattacharyya_coefficients(maps) * np.outer(in_frame, in_frame)
