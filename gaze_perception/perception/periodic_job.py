"""Runs a slow model beside the frames, on a thread of its own."""

import math
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Generic, TypeVar

from gaze_perception.perception.temporal_window import STAMP_TOLERANCE_SECONDS

Result = TypeVar("Result")


class PeriodicJob(Generic[Result]):
    """At most one run is pending at a time. Times are seconds on the tracker's clock."""

    def __init__(self, thread_name: str) -> None:
        self._executor = ThreadPoolExecutor(1, thread_name)
        self._future: Future[Result] | None = None
        self._start_time = -math.inf

    def is_due(self, time: float, period: float) -> bool:
        """Return whether no run is pending, and the last one started `period` or more ago."""
        return not self._future and time - self._start_time >= period - STAMP_TOLERANCE_SECONDS

    def start(self, time: float, run: Callable[[], Result]) -> None:
        self._future, self._start_time = self._executor.submit(run), time

    def take_result(self, *, wait: bool) -> Result | None:
        """Return a run's result once, when it is done. With `wait`, block until it is."""
        if not ((future := self._future) and (wait or future.done())):
            return None
        self._future = None
        return future.result()

    def reset(self) -> None:
        """Discard the pending run, so that repeated clock jumps do not queue up runs."""
        if self._future:
            self._future.cancel()
        self._future, self._start_time = None, -math.inf

    def close(self) -> None:
        """Wait for the current run, and stop the thread."""
        self._executor.shutdown(cancel_futures=True)
