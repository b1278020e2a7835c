"""Measures the pipeline's latency. Machines differ, so it is also given relative to a baseline."""

import subprocess
import sys
import time
from collections.abc import Iterator, Mapping
from functools import partial
from itertools import islice
from pathlib import Path
from statistics import mean, median
from typing import Any, NamedTuple

import numpy as np

from gaze_perception.benchmark.workload import Workload
from gaze_perception.config.settings import Settings
from gaze_perception.inference.engines import Run
from gaze_perception.io.progress import show_progress
from gaze_perception.models.model_set import ModelSet
from gaze_perception.pipeline import Pipeline

WARM_UP_RUNS = 3
BASELINE_RUNS = 7
SOCIAL_STAGES = ("depth", "filter", "social")
FIRST_RESULT_SCRIPT = """
import json, sys, numpy
from gaze_perception import Pipeline
frame = numpy.zeros((480, 640, 3), "uint8")
Pipeline(**json.loads(sys.argv[1])).process(frame, heads=[(0, 0, 99, 99)])
"""


class FrameTiming(NamedTuple):
    seconds: float
    seconds_outside_networks: float
    stage_seconds: Mapping[str, float]
    person_count: int
    has_audio: bool


class EngineTimer:
    """Wraps the engines of `models`, and accumulates the time spent inside them."""

    def __init__(self, models: ModelSet) -> None:
        self.seconds = 0.0
        for model, engines in models.engines.items():
            if model is not models.roles.get("cues"):  # which runs on another thread
                for engine in engines.by_name.values():
                    engine.run = partial(self._run_timed, engine.run)

    def _run_timed(self, run: Run, /, **inputs: Any) -> dict[str, Any]:
        start = time.perf_counter()
        outputs = run(**inputs)
        self.seconds += time.perf_counter() - start
        return outputs


def measure_latency(
    settings: Settings, workload: Workload, *, with_baseline: bool
) -> dict[str, object]:
    """Run `workload` through a new pipeline, and return the metrics that `gaze bench` prints."""
    pipeline = Pipeline(**settings.model_dump())
    remaining_timings = _time_frames(pipeline, workload)
    chunk_size = workload.length // BASELINE_RUNS
    timings = list(islice(remaining_timings, 1 + chunk_size))
    peak_memory_mb = _read_peak_memory_mb()  # before the baseline imports torch
    baseline_seconds = []
    if with_baseline:
        from gaze_perception.benchmark.baseline import create_baseline_timer

        time_baseline = create_baseline_timer(pipeline.models.backend.on_gpu, settings.threads)
        for _ in range(BASELINE_RUNS):  # interleaved, because a machine's speed drifts
            baseline_seconds.append(time_baseline())
            timings += islice(remaining_timings, chunk_size)
    timings += remaining_timings

    seconds = [timing.seconds for timing in timings]
    social_seconds = [
        sum(timing.stage_seconds[name] for name in SOCIAL_STAGES) for timing in timings
    ]
    metrics: dict[str, object] = {
        **pipeline.models.get_summary(),
        "frames": len(timings),
        "people": median(timing.person_count for timing in timings),
        "median_ms": 1000 * median(seconds),
        "p95_ms": 1000 * float(np.percentile(seconds, 95)),
        "outside_networks_ms": 1000 * median(timing.seconds_outside_networks for timing in timings),
        "eyes_ms": 1000 * median(timing.stage_seconds["eyes"] for timing in timings),
        "social_ms": 1000 * median(social_seconds),
        "frames_per_second": 1 / median(seconds),
        "peak_memory_mb": peak_memory_mb,
        "warm_start_s": _time_warm_start(settings),
    }
    if audio_seconds := [timing.stage_seconds["audio"] for timing in timings if timing.has_audio]:
        metrics["sound_ms"] = 1000 * mean(audio_seconds)
    if baseline_seconds:
        baseline = median(baseline_seconds)
        metrics |= {"yardstick_ms": 1000 * baseline, "speedup": baseline / median(seconds)}
    return metrics


def _time_frames(pipeline: Pipeline, workload: Workload) -> Iterator[FrameTiming]:
    """Yield one timing per result. A temporal model may return none or several for a frame."""
    engine_timer = EngineTimer(pipeline.models)
    for index, frame in enumerate(show_progress(workload.frames, "Timing", workload.length)):
        for _ in range(WARM_UP_RUNS if index == 0 else 0):
            pipeline.process(frame.rgb, frame.stamp, workload.heads)
            pipeline.reset()
        engine_timer.seconds, start = 0.0, time.perf_counter()
        outputs = pipeline.feed(frame, workload.heads)
        seconds = time.perf_counter() - start
        for _, result in outputs:
            yield FrameTiming(
                seconds / len(outputs),
                (seconds - engine_timer.seconds) / len(outputs),
                pipeline.stage_seconds,
                len(result.people),
                result.voice is not None,
            )


def _read_peak_memory_mb() -> float:
    # getrusage would include the memory of the parent process.
    kibibytes = Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]
    return int(kibibytes) * 1024 / 1e6


def _time_warm_start(settings: Settings) -> float:
    """Return the seconds from launching Python to the first result, with cached engines."""
    start = time.perf_counter()
    command = [sys.executable, "-c", FIRST_RESULT_SCRIPT, settings.model_dump_json()]
    subprocess.run(command, check=True)
    return time.perf_counter() - start
