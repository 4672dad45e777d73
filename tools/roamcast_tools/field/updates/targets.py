"""Which nodes an update is for, and the code that suits them."""

from collections.abc import Collection
from pathlib import Path

from roamcast.errors import Refused
from roamcast.wire.files import LARGEST
from roamcast_host.files import refusing
from roamcast_host.roster import Roster, label
from roamcast_tools.field.owner import Fleet, Kind
from roamcast_tools.field.updates import package

APP_BYTES = 128 * 1024  # a board compiles its app, in its heap


class Census:
    """The nodes that the owner has set up, and the roster's, which may have no secret."""

    def __init__(self, fleet: Fleet, roster: Roster, local: int) -> None:
        self._fleet = fleet
        self._roster = roster
        self.kinds: dict[int, Kind | None] = {
            node: "leaf" if entry.leaf else None for node, entry in roster.items() if node != local
        } | {node: member.kind for node, member in fleet.nodes.items()}
        self.left_out = {node for node, member in fleet.nodes.items() if not member.kind}
        self.all = sorted(self.kinds.keys() - self.left_out)
        self.leaves = {node for node in self.all if self.kinds[node] == "leaf"}

    def chosen(self, nodes: list[int] | None) -> list[int]:
        """All, for None. A group may still list a node that was left out."""
        chosen = self.all if nodes is None else [n for n in nodes if n not in self.left_out]
        if nodes and not chosen:
            raise Refused(f"{self._name(nodes)} was left out: flash or provision it again")
        if not chosen:
            raise Refused("no node has a secret yet: `roamcast flash` or `provision` gives one")
        return chosen

    def app(self, path: Path, nodes: list[int] | None) -> tuple[bytes, list[int]]:
        """Checked as `flash` does. For Linux nodes alone, an app may be any file."""
        chosen = self.chosen(nodes)
        linux = self._of("linux", chosen)
        if linux and not (self._of("board", chosen) or self._of("leaf", chosen)):
            return _any_file(path), chosen
        from roamcast_tools.field.boards import bundle

        source, suits = bundle.checked(path)
        if len(source) > APP_BYTES:
            raise Refused(f"{path} has {len(source)} bytes, and a board's app at most {APP_BYTES}")
        if not suits:
            raise Refused(f"{path} has neither `async def main(node)` nor a leaf's `def read()`")
        unsuited = [n for kind in {"board", "leaf"} - suits for n in self._of(kind, chosen)]
        others = linux + unsuited if nodes is None else unsuited
        if unsuited and (nodes is not None or len(others) == len(chosen)):
            lacks = "`def read()`" if "board" in suits else "`async def main(node)`"
            raise Refused(f"{path} has no {lacks}, which {self._name(unsuited)} needs")
        return source, [node for node in chosen if node not in others]

    def image(self, nodes: list[int] | None, stacks: list[str]) -> tuple[bytes, list[int]]:
        """One image, with all that any of these boards was flashed with."""
        from roamcast_tools.field.boards import bundle

        chosen = self.chosen(nodes)
        linux = self._of("linux", chosen)
        if linux and (nodes is not None or linux == chosen):
            raise Refused(
                f"{self._name(linux)} runs Linux, and an image is for boards: "
                "send it a wheel with `roamcast update app`"
            )
        boards = [node for node in chosen if node not in linux]
        members = [self._fleet.nodes[node] for node in boards if node in self._fleet.nodes]
        needed = sorted({*stacks, *(stack for member in members for stack in member.stacks)})
        return package.archive(bundle.code(needed, bool(self._of("leaf", boards)))), boards

    def _of(self, kind: str, nodes: Collection[int]) -> list[int]:
        return [node for node in nodes if self.kinds.get(node) == kind]

    def _name(self, nodes: list[int]) -> str:
        return f"node {label(nodes[0], self._roster)}"


def _any_file(path: Path) -> bytes:
    with refusing(f"can't read {path}"), path.open("rb") as file:
        data = file.read(LARGEST + 1)
    if not 0 < len(data) <= LARGEST:
        raise Refused(f"{path} must have from 1 byte to {LARGEST >> 20} MiB")
    if path.suffix == ".py":
        try:
            compile(data, path, "exec")
        except (SyntaxError, ValueError) as error:
            raise Refused(f"{path}: {error}") from None
    return data
