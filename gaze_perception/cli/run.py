"""`gaze run`: runs the pipeline on a recording, a directory of them or a webcam, without ROS."""

import logging
import signal
from pathlib import Path
from typing import Annotated

import typer

from gaze_perception.cli.options import FAILURE_STATUS, Input, with_settings, with_topics
from gaze_perception.config.settings import Settings, TopicSelection
from gaze_perception.errors import GazeError
from gaze_perception.io.interruption import StopRequest
from gaze_perception.io.output_set import OutputSet
from gaze_perception.io.progress import show_progress
from gaze_perception.io.run_info import RunInfo
from gaze_perception.io.writers import Format, check_outputs, get_output_format, make_result_spec

logger = logging.getLogger(__name__)


@with_settings
@with_topics
def run_pipeline(
    settings: Settings,
    topics: TopicSelection,
    input_name: Input,
    output_paths: Annotated[
        list[Path] | None,
        typer.Option(
            "--out",
            help="A .jsonl, .csv, .mcap or .db3 file; repeatable. For a directory of recordings, "
            "the output directory. Default: standard output.",
        ),
    ] = None,
    video: Annotated[Path | None, typer.Option(help="Also write an annotated video.")] = None,
    default_format: Annotated[
        Format,
        typer.Option(
            "--format",
            case_sensitive=False,
            help="The format for standard output, a directory, or an unknown --out suffix.",
        ),
    ] = "jsonl",
    jobs: Annotated[
        int,
        typer.Option(
            min=0,
            help="Worker processes for a directory of recordings; 0 is one per core, up to 8.",
        ),
    ] = 0,
    scheduler: Annotated[
        str | None, typer.Option(help="Process a directory on the Dask cluster at this address.")
    ] = None,
) -> None:
    """Estimate gaze in every frame. Ctrl-C stops early and keeps a partial result."""
    from gaze_perception.batch.runner import is_corpus, run_directory

    path, output_paths = Path(input_name).expanduser(), output_paths or []
    if not is_corpus(path, output_paths):
        if scheduler:
            raise GazeError(f"--scheduler needs a directory of videos or bags; got {input_name}")
        return _run_single_source(settings, topics, input_name, output_paths, video, default_format)
    if video or len(output_paths) != 1 or get_output_format(output_paths[0]):
        raise GazeError(
            f"{input_name} is a directory of recordings; "
            "expected one --out directory and no --video"
        )
    status_counts = run_directory(
        path,
        output_paths[0],
        default_format,
        settings,
        topics,
        process_count=jobs,
        scheduler=scheduler,
    )
    logger.info(
        "Recordings: %s", ", ".join(f"{count} {status}" for status, count in status_counts.items())
    )
    if status_counts["failed"]:
        raise typer.Exit(FAILURE_STATUS)
    return None


def _run_single_source(
    settings: Settings,
    topics: TopicSelection,
    input_name: str,
    output_paths: list[Path],
    video: Path | None,
    default_format: Format,
) -> None:
    from gaze_perception.io.fingerprint import compute_source_id
    from gaze_perception.io.sources import open_source
    from gaze_perception.io.video_writing import make_video_spec
    from gaze_perception.pipeline import Pipeline

    source = open_source(input_name, topics, encoding=settings.encoding)
    check_outputs([*output_paths, *filter(None, [video])], [*source.files, *settings.list_files()])
    specs = [make_result_spec(path, default_format) for path in output_paths or (None,)]
    specs += [make_video_spec(video)] if video else []
    run_info = RunInfo(
        compute_source_id(Path(input_name).expanduser()), topics.topic, settings.rotation
    )
    stop_request, frame_count = StopRequest(), 0

    def mark_partial() -> None:
        run_info.partial = bool(source.files)  # a signal is the normal end of a webcam run

    with OutputSet(specs, run_info) as outputs:
        pipeline = Pipeline(**settings.model_dump())
        with stop_request.listen():
            frames = show_progress(source, input_name, source.length) if output_paths else source
            frames = stop_request.iterate_until_stopped(frames, mark_partial)
            for frame, result in pipeline.answers(frames, source.drop):
                outputs.write(frame, result)
                frame_count += 1
            # SIGTERM implies an unattended run, where a script would treat NAME as complete.
            if not run_info.partial or stop_request.signal_number == signal.SIGINT:
                outputs.commit(overwrite=not run_info.partial)

    logger.info("%d frames done, %d bad frames dropped", frame_count, source.bad_frames)
    if run_info.partial:
        logger.warning("Stopped before the end of %s; the results are partial", input_name)
        raise typer.Exit(stop_request.exit_status)
