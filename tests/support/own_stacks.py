"""A user's stack file, and a way to forget those that a test has loaded."""

import sys
from contextlib import contextmanager

from roamcast.stacks import CHECKSUMS, STACKS
from roamcast_host import stack_file

NEARBY = """\
from roamcast.routing import Router


class Nearby(Router):
    options = {"hops": (2, 0, 100)}

    def on_event(self, event, sender, first):
        if first and event.hops < self.stack.options["hops"] / event.attrs.get("n", 1):
            self.link.forward(event, but=sender)
"""


@contextmanager
def forgotten():
    """Other tests run every row of the table."""
    yield
    for name in list(filter(stack_file.is_file, STACKS)):
        del STACKS[name]
    CHECKSUMS.clear()
    while stack_file._loaded:
        del sys.modules[stack_file._loaded.popitem()[0]]
