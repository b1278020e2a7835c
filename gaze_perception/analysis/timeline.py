"""A recording's results on a monotonic clock that starts at its first frame."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import pairwise
from pathlib import Path
from statistics import median

from gaze_perception.errors import GazeError
from gaze_perception.io.images import is_image_file
from gaze_perception.io.jsonl import FrameRecord, Head
from gaze_perception.io.run_info import RunInfo
from gaze_perception.perception.tracking.tracker import STALLED_CLOCK_STEP_SECONDS
from gaze_perception.types import Relation, RelationKind

MAX_NAMED_PEOPLE = 6  # in text that is repeated for each member of a group
MAX_FRAME_GAP_SECONDS = 3600.0  # a larger gap is treated as a clock jump
ENGAGEMENT_VERBS = {
    RelationKind.ENGAGED: "is engaged with",
    RelationKind.ADDRESSING_ROBOT: "speaks to",
}


@dataclass(frozen=True, slots=True)
class TimelineFrame:
    """One frame of a timeline.

    Attributes:
        time: Seconds since the first frame.
        stamp: The frame's original stamp, in seconds.
        size: The image's width and height, in pixels.
        people: The tracked heads.
    """

    time: float
    stamp: float
    size: tuple[int, int]
    people: list[Head]


@dataclass(frozen=True)
class Episode:
    """An event from its start to its end, in seconds since the first frame."""

    relation: Relation
    start: float
    end: float

    @property
    def kind(self) -> str:
        return self.relation.kind

    @property
    def duration(self) -> float:
        return self.end - self.start

    @property
    def subject(self) -> str:
        """The name of the gaze target, or "" if it is neither a person nor an object."""
        relation = self.relation
        if self.kind == RelationKind.EYE_CONTACT or self.kind in ENGAGEMENT_VERBS:
            return "the robot"
        if self.kind == RelationKind.MUTUAL_GAZE:
            return "each other"
        return relation.object or (f"person {relation.looked_at}" if relation.looked_at else "")

    @property
    def sentence(self) -> str:
        return self._format_sentence(list(map(str, self.relation.actors)))

    @property
    def short_sentence(self) -> str:
        """`sentence`, with a length that does not depend on the size of the group."""
        actors = self.relation.actors
        if len(actors) <= MAX_NAMED_PEOPLE:
            return self.sentence
        named_ids = actors[: MAX_NAMED_PEOPLE - 2]
        return self._format_sentence(
            [*map(str, named_ids), f"{len(actors) - len(named_ids)} others"]
        )

    def _format_sentence(self, names: list[str]) -> str:
        *first, last = names
        if verb := ENGAGEMENT_VERBS.get(self.kind):
            return f"person {last} {verb} the robot"
        clause = f"people {', '.join(first)} and {last} look" if first else f"person {last} looks"
        if self.kind == RelationKind.JOINT_ATTENTION:
            return f"{clause} at each other and at {self.subject or 'one spot'}"
        return f"{clause} at {self.subject or 'one spot'}"

    def __str__(self) -> str:
        return f"{self.kind} from {self.start:.2f} s to {self.end:.2f} s ({self.sentence})"


@dataclass(frozen=True)
class Timeline:
    """The frames and episodes of one run."""

    source: str
    frames: list[TimelineFrame]
    episodes: list[Episode]
    """Sorted by start time."""
    run: RunInfo = field(default_factory=RunInfo)
    privacy: bool = False
    """Whether any frame was processed with `privacy`."""
    object_names: frozenset[str] = frozenset()
    """The regions and objects that are known to have been in view."""
    has_object_list: bool = False
    """Whether `object_names` is complete. A JSONL without that key names only gaze targets."""
    is_image_set: bool = False

    @classmethod
    def from_records(cls, records: Iterable[FrameRecord], name: str) -> "Timeline":
        """Build a timeline. Events that never end are closed at the last frame.

        Args:
            records: The run's frames, in order.
            name: The name of their origin, for error messages.

        Raises:
            GazeError: `records` is empty.
        """
        source, frames, episodes = "", list[TimelineFrame](), list[Episode]()
        open_episodes: dict[int, Episode] = {}
        run, privacy = RunInfo(), False
        object_names, has_object_list = set[str](), True
        for record in records:
            object_names.update(record.object_names or ())
            object_names.update(event.object for event in record.events if event.object)
            has_object_list &= record.object_names is not None
            if not frames:
                run = RunInfo(record.source_id, record.topic, record.rotation)
            elif record.source_id != run.source_id:  # concatenated runs have no single recording
                run.source_id = None
            source, privacy = source or record.source, privacy or record.privacy
            run.partial |= record.partial
            time = (
                frames[-1].time + _compute_time_step(frames[-1].stamp, record.stamp)
                if frames
                else 0.0
            )
            frames.append(
                TimelineFrame(time, record.stamp, (record.width, record.height), record.people)
            )
            for event in record.events:
                if event.phase == "start":  # `duration` still advances if the stamps stall
                    start = max(0, time - max(record.stamp - event.start, event.duration))
                    open_episodes[event.id] = Episode(event, start, start)
                elif started := open_episodes.pop(event.id, None):
                    episodes.append(Episode(event, started.start, started.start + event.duration))
        if not frames:
            raise GazeError(f"{name} contains no frames")
        episodes += [replace(episode, end=frames[-1].time) for episode in open_episodes.values()]
        episodes.sort(key=lambda episode: episode.start)
        return cls(
            source,
            frames,
            episodes,
            run,
            privacy,
            object_names=frozenset(object_names),
            has_object_list=has_object_list,
            is_image_set=is_image_file(Path(source)),
        )

    @property
    def duration(self) -> float:
        """Seconds from the first frame to the last."""
        return self.frames[-1].time

    @property
    def frame_period(self) -> float:
        """The median interval between frames, in seconds."""
        return median(
            [later.time - earlier.time for earlier, later in pairwise(self.frames)] or [0.0]
        )


def split_into_lanes(episodes: Iterable[Episode]) -> Iterator[list[Episode]]:
    """Split episodes, sorted by start, into lanes in which none overlap."""
    lanes: list[list[Episode]] = []
    for episode in episodes:
        free_lane = next((lane for lane in lanes if lane[-1].end <= episode.start), None)
        if free_lane is None:
            lanes.append([episode])
        else:
            free_lane.append(episode)
    return iter(lanes)


def split_lanes_by_person(timeline: Timeline) -> Iterator[tuple[int, str, list[Episode]]]:
    """Yield (person id, kind, episodes) for each lane of each person and kind."""
    groups: dict[tuple[int, int], list[Episode]] = {}
    for episode in timeline.episodes:
        for person_id in episode.relation.actors:
            groups.setdefault((person_id, RelationKind.ALL.index(episode.kind)), []).append(episode)
    for (person_id, kind), episodes in sorted(groups.items()):
        yield from (
            (person_id, RelationKind.ALL[kind], lane) for lane in split_into_lanes(episodes)
        )


def _compute_time_step(previous_stamp: float, stamp: float) -> float:
    interval = stamp - previous_stamp
    return interval if 0 < interval <= MAX_FRAME_GAP_SECONDS else STALLED_CLOCK_STEP_SECONDS
