"""The job that processes one recording on any worker, and its completion marker."""

import json
import logging
import threading
from dataclasses import dataclass
from logging.handlers import BufferingHandler
from pathlib import Path
from typing import TYPE_CHECKING

from gaze_perception.config.settings import Settings, TopicSelection
from gaze_perception.errors import GazeError, summarize_exception
from gaze_perception.file_utils import atomic_write_text
from gaze_perception.io.fingerprint import compute_source_id
from gaze_perception.io.run_info import RunInfo
from gaze_perception.io.sources import list_recording_files, open_source
from gaze_perception.io.writers import open_result_writer

if TYPE_CHECKING:
    from gaze_perception.pipeline import Pipeline

MAX_BUFFERED_WARNINGS = 100
_thread_state = threading.local()  # a Dask worker runs jobs in several threads


@dataclass(frozen=True)
class Job:
    recording: Path
    output: Path
    settings: Settings
    topics: TopicSelection

    @property
    def done_marker_path(self) -> Path:
        return self.output.with_name(f".{self.output.name}.done")

    def compute_fingerprint(self) -> str:
        """Return a string that changes with the recording, the settings and their files."""
        files = [*list_recording_files(self.recording), *self.settings.list_files()]
        inputs = {
            "settings": self.settings.model_dump(exclude={"threads"}),
            "topics": self.topics.model_dump(),
            "files": [(path.name, path.stat().st_size, path.stat().st_mtime_ns) for path in files],
        }
        return json.dumps(inputs)

    def is_done(self) -> bool:
        """Return whether the output exists and is up to date."""
        try:
            return (
                self.output.exists()
                and self.done_marker_path.read_text() == self.compute_fingerprint()
            )
        except OSError:
            return False


@dataclass(frozen=True)
class JobResult:
    job: Job
    frame_count: int = 0
    bad_frame_count: int = 0
    warnings: tuple[str, ...] = ()
    error_message: str = ""


def run_job(job: Job) -> JobResult:
    """Process one recording, and write its output and completion marker.

    Returns:
        The frame counts and warnings, or an error message if the recording failed.

    Raises:
        GazeError: The model cannot be loaded, which would fail every other job too.
    """
    pipeline = _get_pipeline(job.settings)
    package_logger, warning_buffer = (
        logging.getLogger("gaze_perception"),
        BufferingHandler(MAX_BUFFERED_WARNINGS),
    )
    warning_buffer.setLevel(logging.WARNING)
    thread_id = threading.get_ident()
    warning_buffer.addFilter(lambda record: record.thread == thread_id)
    package_logger.addHandler(warning_buffer)
    try:
        fingerprint = job.compute_fingerprint()
        source = open_source(job.recording, job.topics, encoding=job.settings.encoding)
        frame_count = 0
        run = RunInfo(compute_source_id(job.recording), job.topics.topic, job.settings.rotation)
        with open_result_writer(job.output, run) as write:
            for frame, result in pipeline.answers(source, source.drop):
                write(frame, result)
                frame_count += 1
            # Until here, the marker is valid for the previous output.
            job.done_marker_path.unlink(missing_ok=True)
        with atomic_write_text(job.done_marker_path) as marker_file:
            marker_file.write(fingerprint)
    except Exception as error:  # no error in one recording may stop the other jobs
        error_message = (
            str(error)
            if isinstance(error, GazeError | OSError)
            else repr(summarize_exception(error))
        )
        return JobResult(job, error_message=error_message)
    finally:
        package_logger.removeHandler(warning_buffer)
    return JobResult(
        job,
        frame_count,
        source.bad_frames,
        tuple(record.getMessage() for record in warning_buffer.buffer),
    )


def _get_pipeline(settings: Settings) -> "Pipeline":
    """Return this thread's pipeline, reset. It is rebuilt if a setting or its file changed."""
    from gaze_perception.pipeline import Pipeline

    key = settings, [path.stat().st_mtime_ns for path in settings.list_files()]
    if getattr(_thread_state, "key", None) != key:
        _thread_state.pipeline, _thread_state.key = Pipeline(**settings.model_dump()), key
    _thread_state.pipeline.reset()
    return _thread_state.pipeline
