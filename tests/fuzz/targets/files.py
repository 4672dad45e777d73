"""Messages about files, to a node that serves one, fetches another and may relay any.

An input is a byte of settings, then steps as in `frame`, each of which is a message.
"""

from hashlib import sha256

from files import Memory, content
from roamcast.wire import files
from roamcast.wire.kinds import BLOCK, FETCH
from roamcast.wire.origin import handle_of

from .frame import MESSAGE, SEAM, VARIANTS, Victim

_UNTOUCHED = 16  # among the settings: the node has had nothing to do with files yet
_SERVED, _FETCHED = content(5000, 1), content(2 * files.PAGE, 2)
_KEYS = [sha256(data).digest()[: files.FILE_KEY_BYTES] for data in (_SERVED, _FETCHED, b"")]


def check(data):
    if not data:
        return
    victim = Victim(VARIANTS[0], data[0])
    steps = [step for step in data[1:].split(SEAM) if len(step) > 1]
    if data[0] & _UNTOUCHED:
        _play(victim, steps)
        return
    service = victim.node.files()
    service.serve(sha256(_SERVED).digest(), len(_SERVED), Memory(_SERVED))
    copy = service.fetch(sha256(_FETCHED).digest(), len(_FETCHED), Memory(), lambda _: None)
    _play(victim, steps)
    assert copy.store.size() <= len(_FETCHED)
    assert not copy.whole or copy.store.data == _FETCHED


def _play(victim, steps):
    for step in steps:
        victim.wait((0, 1, 40, 400)[step[0] >> 1 & 3])
        victim.obey(MESSAGE, step[0] & 1, step[1:])
    for wait in (1, 1, 1, 1, 50, 300, 1100, 16_000, 31_000):
        victim.wait(wait)


def examples():
    victim = Victim(VARIANTS[0], 0)
    here, right = victim.node.context.handle, handle_of(victim.origins[1])
    cells = files.pack_cells([(0, files.ALL_CELLS), (1, 5)])
    found = []
    for key in _KEYS:
        fetches = [
            files.pack_fetch(files.EVERYBODY, files.SEEK, key, 0, b"ab", b"\0\1\x9f"),
            files.pack_fetch(here, files.FOUND, key, 2, right + b"cd", b""),
            files.pack_fetch(files.NOBODY, files.HAVE, key, 2, b"", b""),
            files.pack_fetch(here, files.WANT, key, files.RELAYING, right, cells),
            files.pack_fetch(right, files.WANT, key, 1, b"", cells),
            files.pack_fetch(here, files.WAIT, key, 0, b"", b""),
            files.pack_fetch(here, files.GONE, key, 0, b"", b""),
        ]
        steps = [bytes((4 | (n > 4), FETCH)) + fetch for n, fetch in enumerate(fetches)]
        for page in (0, 1):
            data = _FETCHED[page * files.PAGE :][: files.PAGE]
            block = files.pack_block(key, page, 0, files.STORED, 8 * (1 - page), data)
            steps.insert(6 + page, bytes((3, BLOCK)) + block)
        found += [bytes((settings,)) + SEAM.join(steps) for settings in (0, 5, 2, _UNTOUCHED)]
        found += [b"\0" + step for step in steps[:6]]
    return found
