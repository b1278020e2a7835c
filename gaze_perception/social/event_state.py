"""The state of one relation from its first to its last observation."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace

from gaze_perception.types import Event, Phase, Relation, RelationKind

TIME_EPSILON_SECONDS = 1e-6  # absorbs rounding, so that ten steps of 0.1 s count as 1 s
MAX_FRAME_SECONDS = 0.2  # how long one frame can stand for: the interval at 5 fps
# The share of its interval that a last frame counts for. It is under 1 because the filters
# shorten a relation at high frame rates, which they cannot at low ones.
LAST_FRAME_SHARE = 0.75


@dataclass(eq=False)
class EventState:
    relation: Relation
    """The latest observation."""
    stamp: float
    """The stamp of the frame of the first observation, in seconds."""
    first_time: float
    last_time: float
    """The times of the first and last observation, in seconds on the tracker's clock."""
    first_observed_time: float
    last_observed_time: float
    """The same on the observed clock, which omits the unobserved part of long frame intervals."""
    id: int = 0
    """0 until the event starts."""
    ended: bool = False
    positive_evidence_seconds: float = 0.0
    negative_evidence_seconds: float = 0.0
    """Margin-weighted time for the relation, and against it since its last observation."""
    last_frame_seconds: float = 0.0
    """What the last observation adds to the duration. It is 0 until a frame lacks the relation."""
    members: "dict[int, EventState]" = field(default_factory=dict)
    """For shared attention, each person's latest unbroken part in it."""
    participants: set[int] = field(default_factory=set)
    """For shared attention, everybody whose part has been long enough to count."""

    def record_absence(self, elapsed: float) -> None:
        """Count the last observed frame too, so that a duration does not depend on the rate."""
        self.last_frame_seconds = self.last_frame_seconds or LAST_FRAME_SHARE * min(
            elapsed, MAX_FRAME_SECONDS
        )

    def record_observation(self, relation: Relation, time: float, observed_time: float) -> None:
        self.relation, self.last_time, self.last_observed_time = relation, time, observed_time
        self.last_frame_seconds = 0.0

    def record_members(self, stamp: float, min_seconds: float, max_gap_seconds: float) -> None:
        """Record who takes part in the latest observation, which has the given `stamp`."""
        if self.relation.kind != RelationKind.SHARED_ATTENTION:
            return
        time, observed_time = self.last_time, self.last_observed_time
        for person_id in self.relation.people:
            part = self.members.get(person_id)
            if not part or observed_time - part.last_observed_time > max_gap_seconds:
                part = EventState(self.relation, stamp, time, time, observed_time, observed_time)
            part.last_time, part.last_observed_time = time, observed_time
            self.members[person_id] = part
            if time - part.first_time >= min_seconds - TIME_EPSILON_SECONDS:
                self.participants.add(person_id)

    def restrict_to(self, people: Collection[int]) -> "EventState | None":
        """Return the part of this shared attention in which all of `people` took part, if any."""
        if not self.members.keys() >= set(people):
            return None
        parts = [self.members[person_id] for person_id in people]
        joined = max(parts, key=lambda part: part.first_time)
        left = min(parts, key=lambda part: part.last_time)
        if left.last_time < joined.first_time:
            return None
        return replace(
            joined,
            relation=self.relation,
            last_time=left.last_time,
            last_observed_time=left.last_observed_time,
        )

    def make_event(self, phase: Phase) -> Event:
        """Return a snapshot of this state with the given `phase`."""
        fields = vars(self.relation)
        if phase == "end" and len(self.participants) > 1:
            fields = fields | {"people": tuple(sorted(self.participants))}
        duration = self.last_time + self.last_frame_seconds - self.first_time
        return Event(**fields, id=self.id, phase=phase, start=self.stamp, duration=duration)
