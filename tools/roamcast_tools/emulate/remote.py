"""Carries out what is asked of a run through its control socket."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass

from roamcast.errors import Refused
from roamcast_host.protocol import Message
from roamcast_tools.emulate.actor import Actor
from roamcast_tools.emulate.clock import Clock
from roamcast_tools.emulate.daemon_actor import DaemonActor
from roamcast_tools.emulate.leaf_actor import LeafActor
from roamcast_tools.emulate.medium import Medium
from roamcast_tools.emulate.program import environment
from roamcast_tools.emulate.world import World
from roamcast_tools.scenario.limits import MAX_METRES
from roamcast_tools.scenario.plan import Plan
from roamcast_tools.scenario.schema import number
from roamcast_tools.scenario.values import Selector, selection

_coordinate = number(-MAX_METRES, MAX_METRES)


@dataclass
class Remote:
    plan: Plan
    world: World
    medium: Medium
    actors: Mapping[int, Actor]
    clock: Clock
    put_in_force: Callable[[], Awaitable[None]]

    async def answer(self, request: Message) -> Message:
        match request["op"]:
            case "describe":
                return self._describe()
            case "enter":
                return self._enter(self._nodes(request["node"])[0])
            case "kill":
                for node in self._nodes(request["nodes"]):
                    await self.actors[node].kill()
            case "restart":
                for node in self._nodes(request["nodes"]):
                    await self.actors[node].restart(request["keep_state"])
            case _:
                self._change_world(request, int(self.clock.now()))
                await self.put_in_force()
        return {}

    def _change_world(self, request: Message, now: int) -> None:
        match request["op"]:
            case "move":
                places = {}
                for node, x, y in request["places"]:
                    (node,) = self._nodes([node])
                    try:
                        places[node] = _coordinate(x), _coordinate(y)
                    except Refused as error:
                        raise Refused(f"each coordinate of node {node} {error}") from None
                self.world.move(places, now)
            case "cut":
                self.world.cut(self._nodes(request["nodes"]), now)
            case "heal":
                self.world.heal(now)
            case unknown:
                raise Refused(f"an emulation can't {unknown}")

    def _describe(self) -> Message:
        now = int(self.clock.now())
        leaves = {node: each for node, each in self.actors.items() if isinstance(each, LeafActor)}
        return {
            "medium": self.medium.name,
            "boots": [(node, actor.boot) for node, actor in self.actors.items()],
            "leaves": [(node, actor.leaf.has_slept) for node, actor in leaves.items()],
            "links": sorted({(edge.a, edge.b) for edge in self.world.edges(now)}),
            "positions": list(self.world.positions(now).items()),
        }

    def _enter(self, node: int) -> Message:
        actor = self.actors[node]
        if not isinstance(actor, DaemonActor):
            raise Refused(f"node {node} is a leaf, which runs no programs: use a powered node")
        return {
            "environment": environment(node, actor.daemon.state),
            "namespaces": self.medium.namespaces(node),
        }

    def _nodes(self, given: object) -> Sequence[int]:
        try:
            chosen = selection(given)
        except Refused:
            raise Refused(f"expected node ids or a group's name, not {given!r}") from None
        return Selector({node.id: node for node in self.plan.nodes}).select(chosen)
