"""The `fleet` load, while the owner sends one update after another: an app, an image and a key.

A neighbour announces each, and answers the board's requests for its files.
"""

import itertools
from hashlib import sha256

from roamcast.services.notices import LONGEST
from roamcast.wire import files, kinds
from roamcast.wire.notice import pack_notice
from roamcast.wire.origin import handle_of
from roamcast_host.keys import Cipher
from roamcast_runtime.topics import UPDATE
from roamcast_runtime.updates.warrants import APP, IMAGE, KEY, Credentials
from roamcast_tools.field.updates import package
from roamcast_tools.field.updates.rollout import Rollout

from . import process
from .fleet import Fleet

_CELLS = 3  # in a block
_ANSWERS = 12  # in a round


class Updating(Fleet):
    base_wants = f"{Fleet.base_wants} OR roamcast = 'update'"

    def __init__(self, board, name):
        self.wanted = None
        self.rollout = None
        super().__init__(board, name)
        self.listed = {n: Credentials(n, process.SECRET, Cipher) for n in range(1, 64)}
        image = {f"lib/roamcast/{n}.mpy": self.dice.randbytes(3000) for n in range(3)}
        contents = (APP, self.dice.randbytes(8192)), (IMAGE, package.archive(image))
        self.updates = enumerate(itertools.cycle((*contents, (KEY, process.KEY))), 1)
        self.serials = itertools.count(1)

    def traffic(self):
        super().traffic()
        if not self.rollout or self._taken():
            self._begin()
        self.rollout.ask_everybody()
        body = self.rollout.notice(0)
        notice = pack_notice(UPDATE, (b"", 0), next(self.serials), 0, LONGEST, body)
        self.say(self.peers[0], [(kinds.NOTICE, notice)])
        for _ in range(_ANSWERS):
            self.board.hear(b"", 100)
            self._listen()
            self._answer()

    def overhear(self, kind, payload):
        if kind == kinds.FETCH:
            self.wanted = files.read_fetch(payload)

    def _taken(self):
        """Going by its flash: as nobody acknowledges it, it is mostly too busy to report."""
        order = self.rollout.order
        path = self.board.folder / (
            "node/updated" if order.kind == KEY else "node/switch/ready/order"
        )
        taken = path.exists() and order.anchor in path.read_bytes()
        if taken:
            self.relayed.add(("app", "image", "key")[order.kind])
        return taken

    def _begin(self):
        version, (kind, content) = next(self.updates)
        made = package.make(kind, version, content, self.listed, 180)
        self.files = {sha256(data).digest()[:4]: data for data in (made.warrants, made.code)}
        listing = sha256(made.warrants).digest()
        self.rollout = Rollout(made.order, listing, made.tokens[-1], self.listed)

    def _answer(self):
        if not self.wanted or self.wanted[2] not in self.files:
            return
        (to, verb, key, _, _, rest), self.wanted = self.wanted, None
        data = self.files[key]
        if verb == files.SEEK:
            pages = -(-len(data) // files.PAGE)
            have = files.pack_fetch(files.NOBODY, files.HAVE, key, pages, b"", b"")
            self.say(self.peers[0], [(kinds.FETCH, have)])
        elif verb == files.WANT and to == handle_of(self.peers[0]):
            cells = range(0, files.CELLS, _CELLS)
            blocks = [(page, cell) for page, _ in files.read_cells(rest) for cell in cells]
            for page, cell in blocks:
                at = page * files.PAGE + cell * files.CELL
                piece = data[at : at + _CELLS * files.CELL].ljust(_CELLS * files.CELL, b"\0")
                pause = 0 if (page, cell) == blocks[-1] else 10
                block = files.pack_block(key, page, cell, files.STORED, pause, piece)
                self.say(self.peers[0], [(kinds.BLOCK, block)])
