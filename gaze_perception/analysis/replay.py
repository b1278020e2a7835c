"""Builds a recording's timeline by running the pipeline, or from a JSONL result."""

import logging
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from gaze_perception.analysis.timeline import Timeline
from gaze_perception.config.settings import Settings, TopicSelection
from gaze_perception.errors import GazeError
from gaze_perception.io.jsonl import FrameRecord, is_jsonl, read_frame_records, serialize_result
from gaze_perception.io.output_set import has_partial_name
from gaze_perception.io.progress import show_progress
from gaze_perception.io.run_info import RunInfo
from gaze_perception.io.sources import open_source
from gaze_perception.social.regions import read_regions

logger = logging.getLogger(__name__)


def load_timeline(
    path: Path, settings: Settings, topics: TopicSelection, *, allow_partial: bool = False
) -> Timeline:
    """Return the timeline of a recording or of a JSONL result.

    Args:
        path: A recording, which is replayed, or a JSONL result.
        settings: The pipeline settings. For a JSONL result, only `regions` is used.
        topics: The bag topics to read.
        allow_partial: Whether to accept the JSONL result of an interrupted run.

    Raises:
        GazeError: `path` is missing or invalid, or is a partial result that is not allowed.
    """
    if not (path.is_file() or path.is_dir()):  # also rejects a webcam, which never ends
        raise GazeError(f"{path} does not exist")
    if is_jsonl(path):
        timeline = Timeline.from_records(read_frame_records(path), str(path))
        timeline.run.partial |= has_partial_name(path)
        if timeline.run.partial and not allow_partial:
            raise GazeError(
                f"{path} is a partial result: its run stopped after {len(timeline.frames)} frames; "
                "repeat the run, or check the recording itself"
            )
        if timeline.has_object_list:
            return timeline
        region_names = read_regions(settings.regions).regions
        return replace(timeline, object_names=timeline.object_names.union(region_names))
    from gaze_perception.pipeline import Pipeline

    source = open_source(path, topics, encoding=settings.encoding)
    frames = show_progress(source, str(path), source.length)
    outputs = Pipeline(**settings.model_dump()).answers(frames, source.drop)
    # Results pass through JSON, so that a replay is rounded like a stored result.
    run = RunInfo(topic=topics.topic, rotation=settings.rotation)
    is_image_set = True

    def generate_records() -> Iterator[FrameRecord]:
        nonlocal is_image_set
        for frame, result in outputs:
            is_image_set &= frame.standalone
            yield FrameRecord.model_validate_json(
                serialize_result(result, str(path), run, privacy=frame.withheld)
            )

    timeline = Timeline.from_records(generate_records(), str(path))
    if source.bad_frames:
        logger.warning("%d bad frames dropped", source.bad_frames)
    return replace(timeline, is_image_set=is_image_set)
