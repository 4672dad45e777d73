"""Updates on the network in memory. The operator is at node 0, and the others are boards."""

from functools import partial
from hashlib import sha256

from benchmarks.updates import Flash, credentials

from agents import Field
from roamcast.services.notices import LONGEST
from roamcast_host.keys import Cipher
from roamcast_host.updates import HostUpdates
from roamcast_runtime.topics import UPDATE
from roamcast_runtime.updates.board import BoardUpdates
from roamcast_runtime.updates.warrants import APP
from roamcast_tools.field.updates import package
from roamcast_tools.field.updates.rollout import CodeRollout

OLD_KEY = b"0123456789abcdef"


class Estate(Field):
    """A line of nodes."""

    def __init__(self, boards):
        super().__init__(mtu=250, log="off")
        self.flashes = [Flash(credentials(node), [OLD_KEY]) for node in range(boards + 1)]
        self.restarts = []
        self._due = []
        self.join(*range(boards + 1))
        self.subscribe(0, "roamcast = 'update'")
        self.run(4000)

    def boot(self, name):
        flash = self.flashes[name]
        flash.boot()
        ciphers = [Cipher(key) for key in flash.held_keys()]
        node = super().boot(name, profile="board" if name else "host", ciphers=ciphers)
        flash.on_keys = partial(setattr, node.shared, "ciphers")
        flash.roomy = not name
        if name:
            BoardUpdates(node, flash, partial(self._due.append, name))
        else:
            HostUpdates(node, flash)

    def make(self, kind, version, content, nodes, secrets=credentials):
        """The package, whose files node 0 then has, and the rollout of code."""
        listed = {node: secrets(node) for node in nodes}
        made = package.make(kind, version, content, listed, 5)
        for data in (made.warrants, made.code):
            self.flashes[0].store(sha256(data).digest())[:] = data
        return made, CodeRollout(made.order, sha256(made.warrants).digest(), made.tokens, listed)

    def send_app(self, version, code, nodes, seconds=30, **how):
        _, rollout = self.make(APP, version, code, nodes, **how)
        return self.follow(rollout, seconds)

    def follow(self, rollout, seconds):
        for _ in range(4 * seconds):
            if body := rollout.notice(self.now / 1000):
                self[0].advance(self.now)
                self[0].notices.post(UPDATE, body, LONGEST)
            for report in self.run(250).got(0):
                rollout.hear(report.source, report.attrs["report"], self.now / 1000)
            self.delivered[0].clear()
            for name in sorted(set(self._due)):
                self.restarts.append(name)
                self.boot(name)
            self._due.clear()
        return rollout

    def running(self, code):
        digest = sha256(code).digest()
        return [node for node, flash in enumerate(self.flashes) if flash.running == digest]
