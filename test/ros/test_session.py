"""Signal handling of the ROS executables."""

import subprocess
import sys

PROGRAM = """
import signal, time
from gaze_perception.ros.session import ros_session

class InterruptedFinalizer:
    def __del__(self):
        signal.raise_signal(signal.SIGINT)

with ros_session([]):
    InterruptedFinalizer()
    for _ in range(100):
        time.sleep(0.1)
    print("not interrupted")
"""


def test_a_signal_during_a_finalizer_still_ends_the_session():
    result = subprocess.run([sys.executable, "-c", PROGRAM], capture_output=True, text=True)
    assert (result.returncode, result.stdout) == (0, "")
    assert "KeyboardInterrupt" not in result.stderr
