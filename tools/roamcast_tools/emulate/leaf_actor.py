"""The actor of a leaf, which runs in the emulator's own process."""

from collections.abc import Sequence

from roamcast_radio import open_radio
from roamcast_tools.emulate.actor import Actor
from roamcast_tools.emulate.leaf import EmulatedLeaf
from roamcast_tools.emulate.stage import Stage
from roamcast_tools.scenario.plan import Action, NodeSpec, Publish


class LeafActor(Actor):
    leaf: EmulatedLeaf
    """That of the last boot."""

    def __init__(self, spec: NodeSpec, actions: Sequence[Action], stage: Stage) -> None:
        super().__init__(spec, actions, stage)
        self._flash: dict[bytes, bytes] = {}
        with stage.medium.inside(spec.id):
            self._radio = open_radio(stage.medium.link(spec.id, spec.links[0]))

    def announce(self, at: float) -> None:
        """It boots in no time, so that happens here."""
        self.leaf = EmulatedLeaf(self.spec, self._stage, self._radio, self._flash, at)
        self.boot = self.leaf.boot

    def check(self) -> None:
        if self.leaf.failure:
            raise self.leaf.failure

    async def _publish(self, action: Publish, expires: int, at: float) -> None:
        self.leaf.publish(action, int(at))

    async def _subscribe(self, text: str) -> None:
        self.leaf.subscribe(text)

    async def _end(self, crashed: bool) -> None:
        self.check()
        self.boot = None
        self.leaf.stop()
        if crashed:
            self._observer.halt(self._stage.now_or_end(), self.spec.id)

    async def _start_again(self, keep_state: bool) -> None:
        if not keep_state:
            self._flash.clear()
