"""Runs inference off the executor's thread, behind a bounded queue."""

import threading
from collections import deque
from collections.abc import Callable

from gaze_perception.messages.synchronizer import SerializedMessage, SynchronizedMessages

IDLE_POLL_SECONDS = 0.25


class InferenceWorker:
    """Processes queued frames on one thread, which also runs all callbacks.

    Args:
        process_frame: Called for each frame that is not skipped.
        on_idle: Called after each `IDLE_POLL_SECONDS` without a frame.
        on_stop: Called once, before the thread ends.
        max_queue_bytes: Above this, the oldest frames are skipped. The newest is always kept.
    """

    def __init__(
        self,
        process_frame: Callable[[SynchronizedMessages], None],
        on_idle: Callable[[], None],
        on_stop: Callable[[], None],
        max_queue_bytes: int,
    ) -> None:
        self.skipped_count = 0
        self._process_frame, self._on_idle, self._on_stop, self._free_bytes = (
            process_frame,
            on_idle,
            on_stop,
            max_queue_bytes,
        )
        self._queue: deque[SynchronizedMessages] = deque()
        self._stopping = False
        self._condition = threading.Condition()
        self._thread = threading.Thread(target=self._run_loop, name="gaze", daemon=True)
        self._thread.start()

    @property
    def queue_length(self) -> int:
        return len(self._queue)

    def submit(self, messages: SynchronizedMessages) -> None:
        """Queue one frame's messages without waiting for inference."""
        with self._condition:
            self._free_bytes -= _count_bytes(messages)
            while self._free_bytes < 0 and self._pop_oldest():
                self.skipped_count += 1
            self._queue.append(messages)
            self._condition.notify()

    def stop(self) -> None:
        """Finish the current frame, call `on_stop` and join the thread. Queued frames are lost."""
        with self._condition:
            self._stopping = True
            self._condition.notify()
        self._thread.join()

    def _pop_oldest(self) -> SynchronizedMessages | None:
        if not self._queue:
            return None
        self._free_bytes += _count_bytes(self._queue[0])
        return self._queue.popleft()

    def _run_loop(self) -> None:
        stopping = False
        while not stopping:
            with self._condition:
                self._condition.wait_for(lambda: self._stopping or self._queue, IDLE_POLL_SECONDS)
                messages, stopping = self._pop_oldest(), self._stopping
            if stopping:
                self._on_stop()
            elif messages is None:
                self._on_idle()
            else:
                self._process_frame(messages)


def _count_bytes(messages: SynchronizedMessages) -> int:
    return sum(
        len(message.data) + message.decoded_bytes
        for message in messages
        if isinstance(message, SerializedMessage)
    )
