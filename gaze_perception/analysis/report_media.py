"""Selects the recording that a report may show or link, by fingerprint and privacy."""

import logging
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from gaze_perception.analysis.thumbnails import Thumbnails, make_blank_frames, make_thumbnails
from gaze_perception.analysis.timeline import Timeline
from gaze_perception.config.settings import Settings, TopicSelection
from gaze_perception.errors import GazeError
from gaze_perception.io.fingerprint import compute_source_id
from gaze_perception.io.images import is_image_file
from gaze_perception.io.jsonl import is_jsonl
from gaze_perception.io.progress import show_progress
from gaze_perception.io.sources import open_source
from gaze_perception.io.video import is_video

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class ReportMedia:
    timeline: Timeline
    input_path: Path
    """The recording itself, or the JSONL of its run."""
    explicit_recording: Path | None
    """The value of --recording."""
    settings: Settings
    topics: TopicSelection

    @property
    def is_private(self) -> bool:
        return self.settings.privacy or self.timeline.privacy

    def make_thumbnails(self) -> Thumbnails:
        """Return the report's thumbnails; with privacy, they are drawn on blank frames.

        Raises:
            GazeError: The recording is unreadable or does not match the results.
        """
        timeline = self.timeline
        rotation = self.settings.rotation or timeline.run.rotation
        if self.is_private:
            return make_thumbnails(timeline, make_blank_frames(timeline), rotation)
        if not (recording := self.explicit_recording or self._find_recording("thumbnails")):
            return {}
        try:
            if self._has_other_source_id(recording):
                raise GazeError("the recording's source_id does not match the results")
            topics = TopicSelection(topic=timeline.run.topic or self.topics.topic).images_only()
            source = open_source(recording, topics, encoding=self.settings.encoding)
            return make_thumbnails(
                timeline, show_progress(source, "Thumbnails", source.length), rotation
            )
        except GazeError as error:
            raise GazeError(f"{recording}: {error}; give --recording or --no-thumbnails") from None

    def find_video(self) -> Path | None:
        """Return the video for ELAN to link. --recording may name any, such as an annotated one."""
        recording = self.explicit_recording
        if recording and self._has_other_source_id(recording):
            logger.warning("Linking %s, which is not the recording of these results", recording)
        if not (recording or self.is_private):
            recording = self._find_recording("ELAN video link")
        return recording if recording and is_video(recording) else None

    def _find_recording(self, purpose: str) -> Path | None:
        if not is_jsonl(self.input_path):
            return self.input_path
        reason = f"{self.input_path} has no source_id that identifies its recording"
        if source_id := self.timeline.run.source_id:
            for candidate in self._list_candidates():
                with suppress(GazeError, OSError):  # an unreadable candidate is no match
                    if compute_source_id(candidate) == source_id:
                        return candidate
            reason = f"{self.timeline.source} is missing or is not the recording of these results"
        logger.warning("No %s, as %s; give --recording", purpose, reason)
        return None

    def _list_candidates(self) -> list[Path]:
        source, directory = Path(self.timeline.source), self.input_path.parent
        # The results of an image directory name each image as their source.
        paths = [source, source.parent] if is_image_file(source) else [source]
        return [
            candidate
            for path in paths
            for candidate in (path, directory / path, directory / path.name)
        ]

    def _has_other_source_id(self, recording: Path) -> bool:
        source_id = self.timeline.run.source_id
        return source_id is not None and compute_source_id(recording) != source_id
