"""Carries updates out through the local node, which then serves them for up to a day."""

import time
from collections.abc import Callable, Collection, Iterable
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple

from roamcast.errors import Refused
from roamcast.services.notices import LONGEST
from roamcast_host.client import Client
from roamcast_host.keys import Keys, read_keys, write_keys
from roamcast_runtime.topics import UPDATE, UPDATES
from roamcast_runtime.updates.reports import ACCEPTS, DONE, REFUSED, SEALS
from roamcast_runtime.updates.warrants import KEY, Credentials, Order
from roamcast_tools.field.owner import Owner, Pending
from roamcast_tools.field.updates import package
from roamcast_tools.field.updates.package import Package
from roamcast_tools.field.updates.rollout import AWAY, CodeRollout, Rollout

_POLL_S = 0.25
_AWAY_S = 45  # of silence, after which a powered node is taken to be away
_ANSWER_S = 10  # that nodes take to answer, at most
_STRANGERS_S = 3  # in which nodes that nobody listed can object to a new key


class Patience(NamedTuple):
    seconds: float
    leaves: Collection[int] = ()
    """They answer only when they wake, so their silence means nothing."""
    give_up: bool = False


class Operator:
    """`on_news` is told of each node whose status changes, and with None that time has passed."""

    def __init__(
        self, client: Client, owner: Owner, on_news: Callable[[Rollout, int | None], None]
    ) -> None:
        self._client = client
        self._owner = owner
        self._on_news = on_news
        self._local: int = client.status()["id"]
        self._reports = client.subscribe("roamcast = 'update'")

    def send_code(
        self,
        kind: int,
        code: bytes,
        nodes: Collection[int],
        probation: int,
        at_once: bool,
        patience: Patience,
    ) -> CodeRollout:
        made, topic = self._prepare(kind, code, nodes, probation)
        rollout = CodeRollout(made.order, made.listing, made.tokens, self._listed(nodes))
        if at_once or len(nodes) == 1:
            rollout.release()
        began = time.monotonic()

        def over() -> bool:
            left = [node for node in nodes if not self._has_ended(rollout, node)]
            away = all(not (rollout.statuses[n].proven or n in patience.leaves) for n in left)
            # With no answer at all, it waits on for a node that could try it first.
            answered = any(status.state != AWAY for status in rollout.statuses.values())
            waited = (rollout.released or answered) and time.monotonic() - began > _AWAY_S
            return rollout.halted or not left or (away and waited)

        self._follow(rollout, topic, over, patience.seconds)
        if rollout.halted or all(self._has_ended(rollout, node) for node in nodes):
            self.withdraw(topic)
        return rollout

    def change_key(
        self, path: Path, nodes: Collection[int], awaited: Collection[int], patience: Patience
    ) -> tuple[Rollout, bool]:
        """Gives it to `nodes`, but waits for all `awaited`. Says whether the old key is retired.

        The key file shows how far an earlier change got, and this goes on from there.
        """
        keys = read_keys(path)
        if keys.old:
            key = keys.current
        else:
            exposed = keys.fingerprints().get("next") in self._owner.fleet.exposed
            keys = keys if keys.next and not exposed else Keys(keys.current).added()
            key = keys.next or keys.current
        self._use(path, keys, nodes)
        made, topic = self._prepare(KEY, key, nodes or [self._local], 0)
        rollout = Rollout(made.order, made.listing, made.tokens[0], self._listed(nodes))
        rollout.expect(awaited)
        rollout.ignore(self._bystanders(nodes))
        lost: set[int] = set()
        old = keys.old or keys.current
        steps = (ACCEPTS, keys), (SEALS, Keys(key, old=old)), (DONE, Keys(key))
        for token, (goal, own) in zip(made.tokens, steps, strict=True):
            if key not in read_keys(path):
                raise Refused(f"something else has changed {path} meanwhile: run this again")
            self._use(path, own, nodes)
            rollout.open(token, goal)
            behind = self._await(rollout, topic, lost, patience)
            if behind and goal != DONE and not patience.give_up:
                return rollout, False
            lost |= behind
        if not behind:
            self.withdraw(topic)
        return rollout, True

    def look(self, topic: int, pending: Pending, patience: Patience) -> Rollout:
        """Asks how a pending update stands, and opens no further step."""
        listed = self._listed(pending.nodes)
        order = Order(bytes.fromhex(pending.order))
        listing, token = bytes.fromhex(pending.listing), bytes.fromhex(pending.token)
        rollout = Rollout(order, listing, token, listed)
        rollout.first = pending.first
        if order.kind == KEY:
            rollout.ignore(self._bystanders(listed))
        rollout.ask_everybody()
        began = time.monotonic()

        def over() -> bool:
            silent = [node for node, each in rollout.statuses.items() if each.state == AWAY]
            asleep = any(node in patience.leaves for node in silent)
            return not silent or (not asleep and time.monotonic() - began > 2 * _ANSWER_S)

        self._follow(rollout, topic, over, patience.seconds)
        if order.kind != KEY and all(self._has_ended(rollout, node) for node in listed):
            self.withdraw(topic)
        return rollout

    def withdraw(self, topic: int) -> None:
        self._client.post(topic, b"", 0)
        with self._owner.changing() as fleet:
            fleet.pending.pop(topic, None)

    def _prepare(
        self, kind: int, content: bytes, nodes: Collection[int], probation: int
    ) -> tuple[Package, int]:
        topic = self._topic(kind, nodes)
        listed = self._listed(nodes)
        made = package.make(kind, self._owner.next_version(), content, listed, probation)
        for data in filter(None, (made.warrants, made.code)):
            self._client.stock(sha256(data).digest(), data)
        return made, topic

    def _listed(self, nodes: Iterable[int]) -> dict[int, Credentials]:
        return {node: self._owner.credentials(node) for node in nodes}

    def _topic(self, kind: int, nodes: Iterable[int]) -> int:
        """That of an update which this one makes needless, or else a free one."""
        pending = self._owner.pending()
        for topic, other in pending.items():
            if other.kind == kind and (kind == KEY or {*other.nodes} <= {*nodes}):
                return topic
        for topic in range(UPDATE, UPDATE + UPDATES):
            if topic not in pending:
                return topic
        raise Refused(
            f"{UPDATES} updates are pending, which is the limit: "
            "see `roamcast update status`, or withdraw them with `roamcast update cancel`"
        )

    def _follow(self, rollout: Rollout, topic: int, over: Callable[[], bool], wait: float) -> None:
        end = time.monotonic() + wait
        while True:
            if body := rollout.notice(time.monotonic()):
                self._remember(rollout, topic)
                self._client.post(topic, body, LONGEST)
            if over() or time.monotonic() >= end:
                return
            event = self._reports.get(_POLL_S)
            news = event and rollout.hear(event.source, event.attrs.get("report"), time.monotonic())
            self._on_news(rollout, event.source if event and news else None)

    def _remember(self, rollout: Rollout, topic: int) -> None:
        order = rollout.order
        public = (each.hex() for each in (order.packed, rollout.listing, rollout.token))
        with self._owner.changing() as fleet:
            until = int(time.time()) + LONGEST // 1000
            fleet.pending[topic] = Pending(
                order.kind, list(rollout.listed), until, rollout.first, *public
            )

    def _await(self, rollout: Rollout, topic: int, lost: set[int], patience: Patience) -> set[int]:
        """Those who are still short of the goal of a key's step, when there's no use in waiting."""
        began = time.monotonic()

        def behind() -> set[int]:
            return {*rollout.short_of(rollout.goal)} - lost

        def over() -> bool:
            early = rollout.goal == ACCEPTS and time.monotonic() - began < _STRANGERS_S
            # Whoever has the old key can make a node refuse, and must not hasten giving it up.
            members = self._owner.fleet.nodes.keys()
            hoped_for = patience.give_up and behind() & members & rollout.listed.keys()
            passed_over = members - rollout.listed.keys()  # with no warrant, they can prove nothing
            ended = all(self._has_ended(rollout, node) for node in behind() - passed_over)
            return ended and not (early or hoped_for)

        self._follow(rollout, topic, over, patience.seconds)
        return behind()

    def _has_ended(self, rollout: Rollout, node: int) -> bool:
        """A refusal needs no proof from a node that was never given a secret."""
        refused = rollout.statuses[node].state == REFUSED
        return rollout.has_ended(node) or (refused and node not in self._owner.fleet.nodes)

    def _bystanders(self, listed: Collection[int]) -> set[int]:
        """Those who were left out, and a local node that takes its keys from the file."""
        left_out = {node for node, each in self._owner.fleet.nodes.items() if not each.kind}
        return left_out | {self._local} - {*listed}

    def _use(self, path: Path, keys: Keys, listed: Collection[int]) -> None:
        """Were the local node left behind, the others would move to a key that it can't hear."""
        write_keys(path, keys)
        self._client.reload()
        if self._local not in listed and self._client.status()["keys"] != keys.fingerprints():
            raise Refused(f"the local node didn't take its keys from {path}: see its messages")
