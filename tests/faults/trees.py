"""What only tree stacks are put through, and what only they are held to."""

import random

from pairings import repairs
from roamcast.filters.cover import covers
from roamcast.overlay.discovery import FORMS
from roamcast.routing.patterns import alternatives
from roamcast.wire import cbor
from roamcast_tools.sim.rewiring import Wiring

from .case import FILTERS, Step, builds_forest, builds_tree, needs_tree
from .referee import require

_SEARCH = 100  # ms from a link's breaking until its replacement is in use
_APART = 8000  # ms between repairs that must not overlap


def with_tree_changes(case):
    """Any route repair that suits; links that move on a given tree, and a lasting partition."""
    dice = random.Random(f"{case.seed} trees")
    if routers := repairs(case.stack):
        if case.stack != "tree-path" and dice.random() < 0.8:
            case.options = case.options | {"router": dice.choice(routers)}
        if needs_tree(case.stack) and len(set(case.ids)) == len(case.ids) > 2:
            case.steps += _moves(dice, case)
        if builds_tree(case.stack) and dice.random() < 0.3:
            case.steps += _split(dice, case)
        if builds_forest(case.stack):
            case.options = case.options | {"trees": dice.choice((1, 2, 2, 3))}
        if case.stack == "multipath-ip":
            case.options = case.options | {"discovery": dice.choice(FORMS)}
        case.steps.sort(key=lambda step: step.at)
    return case


def _moves(dice, case):
    wiring = Wiring(edge for edge in case.edges if edge[::-1] in case.edges)
    sequential = case.stack == "tree-path" or case.options.get("router") == "tree.path"
    at = dice.randrange(1000, 6000)
    while at < case.healed - 1000 and dice.random() < 0.9:
        move = wiring.move(dice, len(case.ids))
        repair = dice.randbytes(4)
        old, new = [move.old, move.old[::-1]], [move.new, move.new[::-1]]
        if not all(edge in case.edges for edge in new):
            case.edges.update(dict.fromkeys(new, "radio"))
            yield Step(0, "cut", (new,))
        yield Step(at, "cut", (old,))
        yield Step(at, "mend", (new,))
        for edge in old + new:
            yield Step(at, "tell_overlay", (edge[0], "remove_link", edge[1], repair))
        for edge in new:
            yield Step(at + _SEARCH, "tell_overlay", (edge[0], "add_link", edge[1], repair))
        yield Step(at + _SEARCH, "tell_path", (repair, *move))
        yield from _concurrent_subscriptions(dice, case, at)
        at += _APART if sequential else dice.choice((_SEARCH + 1, 500, _APART))


def _concurrent_subscriptions(dice, case, at):
    for name in range(dice.randrange(4)):
        who = (dice.randrange(len(case.ids)), (at, name))
        times = sorted(at + dice.choice((-900, dice.randrange(4 * _SEARCH))) for _ in "on")
        yield Step(times[0], "subscribe", (*who, dice.choice(list(FILTERS)), False))
        if dice.random() < 0.6:
            yield Step(times[1], "unsubscribe", who)


def _split(dice, case):
    places = range(len(case.ids))
    case.apart = frozenset(dice.sample(places, dice.randrange(1, len(places))))
    if case.bootstrap is not None:  # each side needs an address that it can still reach
        for side in (case.apart, set(places) - case.apart):
            case.bootstrap |= {(place, min(side)) for place in side}
    edges = [(a, b) for a, b in case.edges if (a in case.apart) != (b in case.apart)]
    yield Step(dice.randrange(case.healed), "cut", (edges,))


class TreeReferee:
    def __init__(self, world):
        self.world = world
        self.case = world.case
        self.applies = bool(repairs(self.case.stack))
        self._seen = {}  # place: its peers and parent, when last looked at

    def component(self, place):
        """The places that it is connected to once the faults have stopped."""
        if not self.case.apart:
            return range(len(self.case.ids))
        edges = self.case.edges
        wiring = Wiring(e for e in edges if e[::-1] in edges and not self.world.cuts[e])
        return sorted(wiring.paths(place))

    def watch(self, station):
        """After every step of a node: LSTree must have no cycle, and the others' are counted."""
        if not builds_tree(self.case.stack) or builds_forest(self.case.stack):
            return
        overlay = _overlay(station)
        state = (list(overlay.peers), getattr(overlay, "parent", None))
        if self._seen.get(station.place) != state:
            self._seen[station.place] = state
            peers = self._peers()
            links = [(a, b) for a in peers for b in peers[a] if a < b and a in peers.get(b, ())]
            if self.case.stack == "lstree":
                require(not _has_cycle(links), "no cycle", links)
                require(not _has_cycle(self._parents()), "no cycle", self._parents())
            self.world.referee.tally["passing cycles"] += _has_cycle(links)

    def _places(self):
        return {each.node.context.tag: each.place for each in self.world.stations if each.node}

    def _peers(self, tree=0):
        """By place. A peer that has since crashed or rebooted stands at -1."""
        places = self._places()
        trees = {at: _overlay(self.world.stations[at]).trees[tree] for at in places.values()}
        return {at: [places.get(peer.tag, -1) for peer in trees[at].peers] for at in trees}

    def _parents(self):
        places = self._places()
        parents = {place: _overlay(self.world.stations[place]).parent for place in places.values()}
        return [(at, places[up.tag]) for at, up in parents.items() if up and up.tag in places]

    def demand_convergence(self, after_reboot=False):
        # A given overlay may keep a peer's former self for longer than the run goes on.
        waited = builds_tree(self.case.stack) or not after_reboot
        if not (self.applies and waited and self.case.must_deliver):
            return
        for tree in range(self.case.options.get("trees", 1)):
            self._demand_tree(tree)

    def _demand_tree(self, tree):
        peers = self._peers(tree)
        links = [(a, b) for a in peers for b in peers[a]]
        mutual = all(a in peers.get(b, ()) for a, b in links)
        require(mutual and not _has_cycle([(a, b) for a, b in links if a < b]), "one tree", peers)
        wiring = Wiring(links)
        for place in peers:
            require(sorted(wiring.paths(place)) == list(self.component(place)), "one tree", peers)
        for place, peer in links:
            beyond = [at for at, path in wiring.paths(place).items() if path[1:2] == [peer]]
            self._demand_routes(self.world.stations[place], tree, peer, beyond)
        self.world.referee.tally["trees"] += 1

    def _demand_routes(self, station, tree, peer, beyond):
        nodes = [self.world.stations[place].node for place in beyond]
        wanted = {encoded for node in nodes for encoded in alternatives(node.interest())}
        router = station.node.stacks[0].router
        tag = self.world.stations[peer].node.context.tag
        patterns = router.dispatchers[tree].patterns.all()
        held = {p.encoded for p in patterns if any(via.tag == tag for via in p.via)}
        what = f"node {station.place} toward {peer}: {held} for {wanted}"
        if any(_has_widened(node, tree) for node in [station.node, *nodes]):
            require(all(_is_covered(each, held) for each in wanted), "exact tables", what)
            return
        if router.covering:
            wanted = {each for each in wanted if not _is_covered(each, wanted - {each})}
        require(held == wanted, "exact tables", what)
        self.world.referee.tally["exact tables"] += 1


def _overlay(station):
    return station.node.stacks[0].overlay


def _has_cycle(links):
    wiring = Wiring(())
    for a, b in links:
        if b in wiring.paths(a):
            return True
        wiring.join(a, b)
    return False


def _is_covered(encoded, others):
    return any(covers(cbor.decode(other), cbor.decode(encoded)) for other in others)


def _has_widened(node, tree):
    dispatcher = node.stacks[0].router.dispatchers[tree]
    own = {pattern.encoded for pattern in dispatcher.patterns.all() if pattern.local}
    full = "patterns_full" in node.journal.drops
    return full and (bool(dispatcher.widened) or own != set(alternatives(node.interest())))
