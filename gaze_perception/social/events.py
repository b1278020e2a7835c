"""Converts per-frame relations to start and end events, with hysteresis in time."""

from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Iterator, Sequence
from itertools import count

from gaze_perception.config.settings import Settings
from gaze_perception.social.engagement import ENGAGEMENT_THRESHOLD
from gaze_perception.social.event_state import TIME_EPSILON_SECONDS, EventState
from gaze_perception.social.joint_attention import (
    HISTORY_SECONDS,
    MAX_GAP_SECONDS,
    find_joint_attention,
    has_min_duration,
)
from gaze_perception.types import Event, Person, Relation, RelationKind

FULL_WEIGHT_MARGIN = 0.2  # distance of a score from its threshold at which time has weight 1
MIN_EVIDENCE_WEIGHT = 0.2


class EventDetector:
    """Tracks one camera's relations over time. Every start event gets exactly one end event."""

    def __init__(self) -> None:
        self._ids = count(1)
        self._active_states: dict[Hashable, EventState] = {}
        self._joint_states: dict[Hashable, EventState] = {}
        self._ended_states: list[EventState] = []
        self._time = self._observed_time = 0.0

    def update(
        self,
        relations: Sequence[Relation],
        people: Sequence[Person],
        time: float,
        stamp: float,
        settings: Settings,
        unconfirmed_ids: Collection[int] = (),
    ) -> list[Event]:
        """Process one frame's relations.

        Args:
            relations: The relations that hold in this frame.
            people: The frame's people, whose `eye_contact` weights the evidence against an event.
            time: Seconds on the tracker's clock. It must not decrease.
            stamp: The frame's stamp in seconds, which becomes the `start` of new events.
            settings: Supplies the thresholds, `event_start_delay` and `event_end_delay`.
            unconfirmed_ids: People who may be pictures, so that `engaged` must not start yet.

        Returns:
            The events that end in this frame, followed by those that start.
        """
        elapsed, self._time = time - self._time, time
        observed_time = self._observed_time = self._observed_time + min(
            max(elapsed, 0), MAX_GAP_SECONDS
        )
        relations_by_key = self._match_relations(relations)
        eye_contact_scores = {person.id: person.eye_contact for person in people}
        events = []
        for key in [key for key in self._active_states if key not in relations_by_key]:
            state = self._active_states[key]
            state.record_absence(elapsed)
            is_eye_contact = state.relation.kind == RelationKind.EYE_CONTACT
            score = eye_contact_scores.get(state.relation.people[0]) if is_eye_contact else None
            weight = (
                1 if score is None else -_compute_threshold_margin(state.relation, score, settings)
            )
            state.negative_evidence_seconds += elapsed * max(weight, MIN_EVIDENCE_WEIGHT)
            if not state.id and state.negative_evidence_seconds > state.positive_evidence_seconds:
                del self._active_states[key]
            elif (
                state.id
                and state.negative_evidence_seconds
                >= settings.event_end_delay - TIME_EPSILON_SECONDS
            ):
                events.append(self._end_event(self._active_states.pop(key)))

        max_gap_seconds = max(settings.event_end_delay, MAX_GAP_SECONDS) + TIME_EPSILON_SECONDS
        for key, relation in relations_by_key.items():
            if key in self._active_states:
                state = self._active_states[key]
                state.record_observation(relation, time, observed_time)
                weight = max(
                    _compute_threshold_margin(relation, relation.score, settings),
                    MIN_EVIDENCE_WEIGHT,
                )
                state.positive_evidence_seconds += (
                    elapsed * weight - state.negative_evidence_seconds
                )
                state.negative_evidence_seconds = 0.0
            else:
                state = EventState(relation, stamp, time, time, observed_time, observed_time)
                self._active_states[key] = state
            state.record_members(stamp, settings.event_start_delay, max_gap_seconds)
            is_held = (
                relation.kind == RelationKind.ENGAGED and relation.people[0] in unconfirmed_ids
            )
            if is_held:  # so that an absence cancels it as soon as it would end a started event
                state.positive_evidence_seconds = min(
                    state.positive_evidence_seconds, settings.event_end_delay
                )
            elif (
                not state.id
                and state.positive_evidence_seconds
                >= settings.event_start_delay - TIME_EPSILON_SECONDS
            ):
                events.append(self._start_event(state))
        self._ended_states = [
            state
            for state in self._ended_states
            if observed_time - state.last_observed_time <= HISTORY_SECONDS
        ]
        events += self._update_joint_attention(elapsed)
        return sorted(events, key=lambda event: event.phase != "end")

    def get_ongoing_events(self) -> list[Event]:
        """Return the events that have started and not ended."""
        return [state.make_event("ongoing") for state in self._get_started_states()]

    def get_engaged_ids(self) -> set[int]:
        """Return the people with an ongoing `engaged` event."""
        relations = (state.relation for state in self._active_states.values() if state.id)
        return {
            relation.people[0] for relation in relations if relation.kind == RelationKind.ENGAGED
        }

    def get_joint_attention(self) -> list[Relation]:
        """Return the relation of each ongoing joint attention event."""
        return [state.relation for state in self._joint_states.values()]

    def end_all(self) -> list[Event]:
        """End all ongoing events, clear the history, and return the end events."""
        events = [state.make_event("end") for state in self._get_started_states()]
        self._active_states, self._joint_states, self._ended_states = {}, {}, []
        return events

    def _match_relations(self, relations: Sequence[Relation]) -> dict[Hashable, Relation]:
        """Return the relations by the key of the state that each one continues or begins."""
        keys_by_member = defaultdict(list)
        for key, state in self._active_states.items():
            if state.relation.kind == RelationKind.SHARED_ATTENTION:
                for person_id in state.relation.people:
                    keys_by_member[
                        person_id, state.relation.object, state.relation.looked_at
                    ].append(key)

        relations_by_key: dict[Hashable, Relation] = {}
        for relation in relations:
            target = relation.object, relation.looked_at
            key = relation.kind, relation.people, *target
            if relation.kind == RelationKind.SHARED_ATTENTION:
                # A group continues an episode with its target. An unnamed target is identified
                # only by the people who look at it, so one common member is not enough.
                overlaps = Counter(
                    candidate
                    for person_id in relation.people
                    for candidate in keys_by_member[(person_id, *target)]
                    if candidate not in relations_by_key
                )
                min_overlap = 1 if any(target) else 2
                matches = (match for match, size in overlaps.most_common(1) if size >= min_overlap)
                key = next(matches, object())
            relations_by_key[key] = relation
        return relations_by_key

    def _get_started_states(self) -> list[EventState]:
        return [
            state
            for state in (*self._active_states.values(), *self._joint_states.values())
            if state.id
        ]

    def _update_joint_attention(self, elapsed: float) -> Iterator[Event]:
        candidates = find_joint_attention(
            [*self._ended_states, *self._get_started_states()], self._observed_time
        )
        candidates_by_pair = {state.relation.people: state for state in candidates}
        for pair in [pair for pair in self._joint_states if pair not in candidates_by_pair]:
            yield self._end_event(self._joint_states.pop(pair))
        for pair, latest in candidates_by_pair.items():
            if state := self._joint_states.get(pair):
                if latest.last_time > state.last_time:
                    state.record_observation(
                        latest.relation, latest.last_time, latest.last_observed_time
                    )
                else:
                    state.record_absence(elapsed)
            elif has_min_duration(latest):
                self._joint_states[pair] = latest
                yield self._start_event(latest)

    def _start_event(self, state: EventState) -> Event:
        state.id = next(self._ids)
        return state.make_event("start")

    def _end_event(self, state: EventState) -> Event:
        state.ended = True
        self._ended_states.append(state)
        return state.make_event("end")


def _compute_threshold_margin(relation: Relation, score: float, settings: Settings) -> float:
    """Return the signed distance of `score` from its threshold, scaled and clipped to [-1, 1].

    It weights the evidence, so that noise around the threshold cannot start or end an event.
    """
    if relation.kind == RelationKind.EYE_CONTACT:
        threshold = settings.eye_contact_threshold
    elif relation.kind in (RelationKind.ENGAGED, RelationKind.ADDRESSING_ROBOT):
        threshold = ENGAGEMENT_THRESHOLD
    elif relation.kind == RelationKind.SHARED_ATTENTION and not (
        relation.object or relation.looked_at
    ):
        threshold = settings.shared_attention_threshold
    else:
        threshold = settings.relation_threshold
    margin = min(FULL_WEIGHT_MARGIN, (1 - threshold) / 2) or FULL_WEIGHT_MARGIN
    return min(max((score - threshold) / margin, -1), 1)
