"""Rule-based joint attention over recent events. It is not a trained model.

Two people have joint attention while they alternate between a shared target and each other: a
continuous run of at least `MIN_DURATION_SECONDS`, in which they shared attention and each looked
at the other.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from gaze_perception.social.event_state import TIME_EPSILON_SECONDS, EventState
from gaze_perception.types import RelationKind

MIN_DURATION_SECONDS = 2.0
MAX_GAP_SECONDS = 1.0  # a longer gap without shared attention or a look at the partner ends a run
HISTORY_SECONDS = 5.0  # shared attention and both looks must each recur within this time


def find_joint_attention(recent_states: Sequence[EventState], now: float) -> Iterator[EventState]:
    """Yield a state for each pair that satisfies the rule, except for its minimum duration.

    Args:
        recent_states: The started events that were observed within `HISTORY_SECONDS`.
        now: Seconds on the observed clock. `MAX_GAP_SECONDS` and `HISTORY_SECONDS` use that clock
            too, so a low frame rate does not count as a gap.
    """
    states_by_key, shared_states = defaultdict(list), []
    for state in recent_states:
        states_by_key[state.relation.kind, state.relation.people].append(state)
        if state.relation.kind == RelationKind.SHARED_ATTENTION:
            shared_states.append(state)

    for (kind, pair), forward_states in states_by_key.items():
        if kind != RelationKind.LOOKING_AT_HEAD or pair[0] > pair[1]:
            continue
        if not (reverse_states := states_by_key.get((kind, pair[::-1]))):
            continue
        parts = (shared.restrict_to(pair) for shared in shared_states)
        pair_shared_states = [
            part for part in parts if part and now - part.last_observed_time <= HISTORY_SECONDS
        ]
        run = _find_last_run([*forward_states, *reverse_states, *pair_shared_states])
        components = [
            [member for member in component if member in run]
            for component in (pair_shared_states, forward_states, reverse_states)
        ]
        last_time = max(member.last_time for member in run)
        last_observed_time = max(state.last_observed_time for state in run)
        if not all(components) or now - last_observed_time > MAX_GAP_SECONDS + TIME_EPSILON_SECONDS:
            continue
        # Exclude the time that an earlier event of this pair has already reported.
        end_times = (
            state.last_time
            for state in states_by_key.get((RelationKind.JOINT_ATTENTION, pair), [])
            if state.ended
        )
        first_time = max([run[0].first_time, *end_times])
        latest_relations = [
            max(component, key=lambda state: state.last_time).relation for component in components
        ]
        relation = replace(
            latest_relations[0],
            kind=RelationKind.JOINT_ATTENTION,
            people=pair,
            score=min(relation.score for relation in latest_relations),
        )
        stamp = run[0].stamp + first_time - run[0].first_time
        yield EventState(
            relation, stamp, first_time, last_time, run[0].first_observed_time, last_observed_time
        )


def has_min_duration(state: EventState) -> bool:
    return state.last_time - state.first_time >= MIN_DURATION_SECONDS - TIME_EPSILON_SECONDS


def _find_last_run(states: list[EventState]) -> list[EventState]:
    run: list[EventState] = []
    for state in sorted(states, key=lambda state: state.first_time):
        run_end = max(
            (member.last_observed_time for member in run), default=state.first_observed_time
        )
        if state.first_observed_time - run_end > MAX_GAP_SECONDS + TIME_EPSILON_SECONDS:
            run = []
        run.append(state)
    return run
