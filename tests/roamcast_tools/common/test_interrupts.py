import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

from roamcast_tools.common.interrupts import deferred


@pytest.fixture
def handled():
    numbers = []
    before = signal.signal(signal.SIGTERM, lambda number, _: numbers.append(number))
    yield numbers
    signal.signal(signal.SIGTERM, before)


def test_a_signal_is_handled_once_the_block_ends(handled):
    with deferred():
        signal.raise_signal(signal.SIGTERM)
        assert handled == []
    assert handled == [signal.SIGTERM]


def test_one_that_another_thread_takes_waits_too(handled):
    with ThreadPoolExecutor(1) as other, deferred():
        other.submit(signal.raise_signal, signal.SIGTERM).result()
        assert handled == []
    assert handled == [signal.SIGTERM]


def test_a_handler_that_the_block_chooses_stays(handled):
    with deferred():
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
    assert signal.getsignal(signal.SIGTERM) == signal.SIG_IGN


def test_outside_the_main_thread_there_is_nothing_to_defer(handled):
    def handler_inside():
        with deferred():
            return signal.getsignal(signal.SIGTERM)

    with ThreadPoolExecutor(1) as other:
        assert other.submit(handler_inside).result() is signal.getsignal(signal.SIGTERM)
