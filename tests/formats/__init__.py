"""Holds every release to what earlier ones stored, sent and offered: docs/reference/formats.md.

`samples/` has a folder for each release, and the tests read every one with today's code. The keys
in it protect nothing. Its parts are:

    surface   versions, signatures, commands, flags, routes and keys, which must still be there
    air       what a relay heard under each stack and recovery; orders, kinds of delivery, a file,
              carrying, a leaf and captures. A node must act as the recorded one did
    linux     state, logs, a socket's lines, a collected trial, a gateway's database and exports
    boards    the flash of a node and of a leaf, on which today's image must boot; a modem's lines
    lab       a run, its report and replay, and a sweep, which must give the same metrics again
    updates   an owner's files, a node's secret, and an order that must still open
    written   what people write: a config, a roster, a scenario, a router, board apps and a client

The recordings are of three nodes in a line that lose a few frames. They hold every kind of message,
but not those that only the repair of a tree brings about.

After raising the version in pyproject.toml, run `python -m tests.formats`. It copies `written` from
the last release and has Roamcast write the rest, in about two minutes. Until the release, remove a
part to have it written anew. Add to `written` any form that is new, and commit the folder.

A new format also needs its rows in `versions.py`, a writer and a test. A new public name goes in
`public.py`. Then run `make docs`.
"""

import sys
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1] / "support"))  # as pytest does, for `python -m`
