"""Detects that a run cannot produce an event, which makes a test for its absence vacuous."""

from gaze_perception.analysis.timeline import Timeline
from gaze_perception.config.schema import format_unknown_name_error, normalize_key
from gaze_perception.types import RelationKind


def find_unobservable_cause(timeline: Timeline, kind: str, object_name: str | None) -> str:
    """Return why no event of `kind` on `object_name` was possible, or "" if one was."""
    if timeline.is_image_set:
        return "still images have no events"
    if kind == RelationKind.EYE_CONTACT:
        scores = {head.eye_contact for frame in timeline.frames for head in frame.people}
        return "the model does not estimate eye contact" if scores == {None} else ""
    if kind in (RelationKind.ENGAGED, RelationKind.ADDRESSING_ROBOT):
        heads = [head for frame in timeline.frames for head in frame.people]
        if heads and not any(head.engagement for head in heads):
            return "this JSONL has no engagement; run its recording again"
        has_no_audio = {head.speaking for head in heads} == {None}
        is_unobservable = kind == RelationKind.ADDRESSING_ROBOT and has_no_audio
        return "the run has no audio" if is_unobservable else ""
    names = sorted(timeline.object_names)
    if not object_name:
        has_no_objects = timeline.has_object_list and not names
        is_unobservable = kind == RelationKind.LOOKING_AT_OBJECT and has_no_objects
        return "the run has no regions or objects" if is_unobservable else ""
    if normalize_key(object_name) in map(normalize_key, names):
        return ""
    cause = (
        format_unknown_name_error("object", object_name, names)
        if names
        else f"unknown object {object_name!r}"
    )
    if not timeline.has_object_list:
        return f"{cause} (this JSONL lists no objects, so only its events and --regions count)"
    return cause if names else f"{cause}; the run has no regions or objects"
