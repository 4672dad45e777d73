"""The real `os`, but with a seeded generator for the chip's, so that every run is the same."""

import random

import uos

random.seed(1)


def urandom(size):
    return bytes([random.getrandbits(8) for _ in range(size)])


def __getattr__(name):
    return getattr(uos, name)
