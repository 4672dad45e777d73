"""Sums the processor time and the allocation that frames cost. It takes the census's place."""

import air
import ffi
from micropython import mem_total

_us = ffi.open("libc.so.6").func("l", "clock", "")


def start(node):
    received, sent = _metered(node, "receive"), _metered(node, "transmit")
    began, before = _us(), mem_total()

    def report():
        whole = received[0] + sent[0], _us() - began, mem_total() - before
        print("costs", *received, *sent, *whole)

    air.census = report


def _metered(node, name):
    call = getattr(node, name)
    sums = [0, 0, 0]  # calls, microseconds, bytes

    def metered(*arguments):
        began, before = _us(), mem_total()
        result = call(*arguments)
        sums[2] += mem_total() - before
        sums[1] += _us() - began
        sums[0] += 1
        return result

    setattr(node, name, metered)
    return sums
