import os
import signal
from functools import partial

import psutil
import pytest

from roamcast.errors import Refused
from roamcast_tools.study.reproduce.workers import run_all


def refuse():
    raise Refused("no such scenario")


def be_killed():
    signal.raise_signal(signal.SIGKILL)


def test_results_come_in_the_jobs_order_whatever_their_size():
    sizes = [1_000_000, 0, 1, 200_000, 2]
    told = []
    results = run_all([partial(bytes, size) for size in sizes], lambda *step: told.append(step))
    assert list(map(len, results)) == sizes
    assert told == [(done, 5) for done in range(6)]


@pytest.mark.parametrize(
    ("job", "kind", "message"),
    [(refuse, Refused, "no such scenario"), (be_killed, OSError, "killed from outside")],
)
def test_a_job_that_fails_ends_the_others(job, kind, message, monkeypatch):
    monkeypatch.setattr(os, "cpu_count", lambda: 2)
    before = set(psutil.Process().children())
    with pytest.raises(kind, match=message):
        run_all([signal.pause, job], lambda *_: None)
    assert set(psutil.Process().children()) <= before
