"""Fuzz targets for everything that reads bytes from outside.

A target is a module of `targets` with `check(data)`, which raises only if the product is at fault,
and `examples()`, the sound inputs that mutation starts from.
"""

TARGETS = ("frame", "trees", "files", "name", "leaves", "update", "cbor", "filter", "socket")
TARGETS += ("store", "saved", "records", "log", "plain")
