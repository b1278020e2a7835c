"""Shared by the ROS executables: signals, child processes, a steady clock and logging."""

import logging
import math
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import rclpy
from rclpy.clock import Clock, ClockType
from rclpy.logging import get_logger
from rclpy.qos import DurabilityPolicy, QoSProfile
from rclpy.signals import SignalHandlerOptions

from gaze_perception.errors import USER_ERROR_STATUS, summarize_exception
from gaze_perception.ros.dds_profile import apply_default_profile

CLEANUP_TIMEOUT_SECONDS = 3.0
INTERRUPT_RETRY_SECONDS = 0.05
LOG_THROTTLE_SECONDS = 5.0  # between log messages of one kind
LATCHED_QOS = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)


@contextmanager
def ros_session(arguments: list[str] | None = None) -> Iterator[None]:
    """Initialize ROS for the block. SIGINT and SIGTERM end the block without a traceback.

    rclpy's signal handler is disabled, because it would race with shutdown.

    Args:
        arguments: ROS command-line arguments; None reads `sys.argv`.

    Raises:
        SystemExit: rcl rejects an argument or a params file.
    """
    last_signal_time = -math.inf

    def raise_interrupt(*_: Any) -> None:
        nonlocal last_signal_time
        # One Ctrl-C under `ros2 launch` can arrive twice, and must not interrupt the cleanup.
        if time.monotonic() - last_signal_time > CLEANUP_TIMEOUT_SECONDS:
            last_signal_time = time.monotonic()
            raise KeyboardInterrupt

    def retry_interrupt(unraisable: Any) -> None:
        nonlocal last_signal_time
        # Python discards an exception in `__del__` and in weakref callbacks.
        if unraisable.exc_type is KeyboardInterrupt:
            last_signal_time = -math.inf
            threading.Timer(INTERRUPT_RETRY_SECONDS, signal.raise_signal, [signal.SIGINT]).start()
        else:
            previous_hook(unraisable)

    previous_hook, sys.unraisablehook = sys.unraisablehook, retry_interrupt
    _set_stop_handler(raise_interrupt)
    try:
        with suppress(KeyboardInterrupt):
            apply_default_profile()
            _initialize_ros(arguments)
            yield
    finally:
        _set_stop_handler(signal.SIG_IGN)
        sys.unraisablehook = previous_hook
        rclpy.try_shutdown()


def _initialize_ros(arguments: list[str] | None) -> None:
    try:
        rclpy.init(args=arguments, signal_handler_options=SignalHandlerOptions.NO)
    except RuntimeError as error:  # rcl rejects an argument or a params file
        get_logger("gaze_perception").error(summarize_exception(error, limit=1000))
        raise SystemExit(USER_ERROR_STATUS) from None


def _set_stop_handler(handler: Any) -> None:
    for signal_number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(signal_number, handler)


@contextmanager
def run_child_process(*command: str) -> Iterator[subprocess.Popen]:
    """Run `command` during the block, then send it SIGINT and wait for it."""
    with subprocess.Popen(command) as process:
        try:
            yield process
        finally:
            process.send_signal(signal.SIGINT)


def create_steady_clock() -> Clock:
    """Return a clock for housekeeping timers, which must fire while simulated time is paused."""
    return Clock(clock_type=ClockType.STEADY_TIME)


class RosLogHandler(logging.Handler):
    """Forwards Python log records to a node's logger."""

    def __init__(self, ros_logger: Any) -> None:
        super().__init__()
        self._ros_logger = ros_logger

    def emit(self, record: logging.LogRecord) -> None:
        # rclpy fixes the severity of each calling line.
        if record.levelno >= logging.WARNING:
            self._ros_logger.warning(record.getMessage())
        else:
            self._ros_logger.info(record.getMessage())


def get_middleware_name() -> str:
    """Return the RMW identifier, such as "rmw_fastrtps_cpp"."""
    return rclpy.get_rmw_implementation_identifier()
