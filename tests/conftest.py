import gc
import os
import signal

import pytest

# Before NumPy loads. Its threads spin while they wait for a core, which the other tests have.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
# Under `sudo make test`, the commands under test would step down to the user who typed it.
os.environ.pop("SUDO_UID", None)

# A shell starts a background job with Ctrl-C ignored, which the programs under test would inherit.
signal.signal(signal.SIGINT, signal.default_int_handler)
# And nohup ignores hang-ups. A handler does that too, and is not inherited.
if signal.getsignal(signal.SIGHUP) == signal.SIG_IGN:
    signal.signal(signal.SIGHUP, lambda *_: None)


LONGEST = (
    *("test_on_the_air.py", "test_heap.py", "test_faults.py", "test_micropython.py"),
    *("walks/test_research.py", "walks/test_trial.py", "walks/test_sensors.py"),
)


@pytest.fixture
def machine(tmp_path):
    """Starts real daemons and commands, and stops them after the test."""
    from nodes import Machine

    with Machine(tmp_path) as started:
        yield started


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Deals the tests out to `make test`'s processes by file, and those of Spark as one group.

    Java then warms up once. The longest groups start first, so that the processes end together.
    """

    def group(item):
        return "spark" if "spark" in item.fixturenames else item.nodeid.partition("::")[0]

    for item in items:
        item.add_marker(pytest.mark.xdist_group(group(item)))
    items.sort(key=lambda item: (group(item) != "spark", not group(item).endswith(LONGEST)))


def pytest_collection_finish():
    """Every library is loaded by now, and each collection of garbage would walk them all."""
    gc.freeze()
    gc.set_threshold(20_000)
