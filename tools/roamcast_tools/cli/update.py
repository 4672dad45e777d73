"""Give nodes a new app, image or network key, over the mesh.

It needs a running node on this machine, and the owner's file that `roamcast flash` or `provision`
made beside the key. The exit status is 1 unless every node has the update, or was given up.

Examples:
    roamcast update app sensor.py --to all
    roamcast update image --to north,south
    roamcast update key --without 7
"""

import argparse
from collections import Counter
from pathlib import Path
from typing import Any

from roamcast.errors import Refused
from roamcast_host import roster
from roamcast_host.client import Client
from roamcast_host.keys import read_keys
from roamcast_host.protocol import state_folder
from roamcast_runtime.updates.warrants import APP, IMAGE, KEY
from roamcast_tools.cli import FAILED
from roamcast_tools.cli._parser import Parser
from roamcast_tools.cli._values import number, path, whole
from roamcast_tools.common.terminal import Progress, printable, say, show
from roamcast_tools.field.owner import Owner, beside
from roamcast_tools.field.updates import outcomes
from roamcast_tools.field.updates.control import Operator, Patience
from roamcast_tools.field.updates.rollout import CodeRollout, Rollout
from roamcast_tools.field.updates.targets import Census

_ACTIONS = {
    "app": """Install an app.

One node tries it first. A board rolls it back if it fails, hangs or loses the mesh during its
probation. With `all`, it goes to the boards or the leaves, whichever it is written for. A node that
is away gets it when it returns, within a day.

Examples:
    roamcast update app sensor.py --to all
    roamcast update app leaf.py --to orchard 12 --at-once
""",
    "image": """Install this Roamcast's own code on boards and leaves.

As with an app, one node tries it first, and a board rolls it back if it fails.

Examples:
    roamcast update image --to all
""",
    "key": """Change the network key, in this machine's key file and on every node.

Nodes first accept the new key, then send with it, and then refuse the old one. Each step waits for
all that are on the roster or have a secret. If some are away, nothing is lost: run it again later.

Examples:
    roamcast update key
    roamcast update key --without 7  # which was stolen
    roamcast update key --give-up --wait 60
""",
    "status": """Ask how the pending updates stand.

Examples:
    roamcast update status
""",
    "cancel": """Withdraw the pending updates from the nodes that have yet to install them.

Examples:
    roamcast update cancel
""",
}
_NODES = {"nargs": "+", "action": "extend"}


def configure(parser: Parser) -> None:
    actions = parser.add_actions(_ACTIONS)
    actions["app"].add("file", "the app", type=path, metavar="FILE")
    actions["image"].add("--stacks")
    for name in ("app", "image", "key"):
        actions[name].add("--to NODE", "all (the default), ids, names or groups", **_NODES)
    for name in ("app", "image"):
        add = actions[name].add
        add("--at-once", "let no node try it first", action="store_true")
        add("--probation SECONDS", "until a board keeps it", type=whole(1, 3600), default=180)
    add = actions["key"].add
    add("--without ID", "leave out a stolen or lost node, for good", **_NODES)
    add("--give-up", "after --wait, cut off those who lack the key", action="store_true")
    for name, action in actions.items():
        if name != "cancel":
            wait = 30 if name == "status" else 900
            action.add("--wait SECONDS", "for answers", type=number(0, 86_400), default=wait)
        action.add("--key", "the network's key file (default: the local node's)")
        action.add("--owner")
        action.add("--roster")
        action.add("--state")
        action.add("--json", "print each node's outcome as JSON")


def run(args: argparse.Namespace) -> int:
    names = roster.find(args.roster, Path(state_folder(args.state)))
    with Client(args.state) as client, Progress() as progress:
        command = _Command(args, client, names, progress)
        try:
            rows, complete = getattr(command, args.action)()
        except KeyboardInterrupt:
            if args.action in ("app", "image", "key"):
                say("what was sent stays pending: run this again, or `roamcast update cancel`")
            raise
    show(args.json, rows, map(printable, outcomes.summary(rows, names)))
    return 0 if complete else FAILED


Result = tuple[list[outcomes.Outcome], bool]


class _Command:
    def __init__(
        self, args: argparse.Namespace, client: Client, names: roster.Roster, progress: Progress
    ) -> None:
        self._args = args
        self._names = names
        self._progress = progress
        self._local: dict[str, Any] = client.status()
        own_key = self._local.get("key_file")
        self._key: Path | None = args.key or (own_key and Path(own_key))
        self._owner = Owner(self._owner_file())
        self._operator = Operator(client, self._owner, self._tell)
        self._to = roster.select(getattr(args, "to", None) or [roster.ALL], names)
        self._first: int | None = None
        for node in self._to or ():
            if node not in self._owner.fleet.nodes:  # most likely a slip of the finger
                say(f"node {roster.label(node, names)}: {outcomes.NO_SECRET}")

    def app(self) -> Result:
        return self._send(APP, *self._census().app(self._args.file, self._to))

    def image(self) -> Result:
        return self._send(IMAGE, *self._census().image(self._to, self._args.stacks))

    def key(self) -> Result:
        key = self._key_file()
        near = [each["id"] for each in self._local["neighbours"] + self._local["leaves"]]
        if self._args.without:
            self._owner.leave_out(self._stolen(near), read_keys(key).fingerprints().values())
        census = self._census()
        nodes = census.all if self._to is None else census.chosen(self._to)
        if self._local["id"] in {*census.all} - {*nodes}:  # or it might not follow the others
            nodes = [*nodes, self._local["id"]]
        patience = Patience(self._args.wait, census.leaves, self._args.give_up)
        while True:
            rollout, retired = self._operator.change_key(key, nodes, census.all + near, patience)
            current = read_keys(key).fingerprints()["current"]
            if not (retired and current in self._owner.fleet.exposed):
                break
            say("that ended an earlier change, whose key a stolen node may know: changing again")
        if retired:
            say(f"the old key is retired, and {key} has the new one, {current}")
        else:
            say("the old key still works: run this again later, or with --give-up or --without")
        rows = outcomes.of(rollout, self._owner.fleet, retired)
        return rows, retired and not any(row["state"] == "sends" for row in rows)

    def status(self) -> Result:
        patience = Patience(self._args.wait, self._census().leaves)
        rows = []
        for topic, pending in self._owner.pending().items():
            rows += outcomes.of(self._operator.look(topic, pending, patience), self._owner.fleet)
        if not rows:
            say("no update is pending")
        return rows, all(row["state"] in outcomes.GOOD for row in rows)

    def cancel(self) -> Result:
        pending = self._owner.pending()
        for topic in pending:
            self._operator.withdraw(topic)
        say(f"updates withdrawn: {len(pending)}")
        if any(each.kind == KEY for each in pending.values()):
            say("nodes may still accept the old key, until `roamcast update key` is run again")
        return [], True

    def _send(self, kind: int, code: bytes, nodes: list[int]) -> Result:
        args = self._args
        say(f"sending {len(code):,} bytes to {outcomes.listed(nodes, self._names)}")
        patience = Patience(args.wait, self._census().leaves)
        sent = self._operator.send_code(kind, code, nodes, args.probation, args.at_once, patience)
        rows = outcomes.of(sent, self._owner.fleet)
        if sent.halted:
            say("the node that tried it first failed, so the update is withdrawn")
        elif any(each.order == sent.order.packed.hex() for each in self._owner.pending().values()):
            say(
                "it stays pending for a day, while this machine's node runs: "
                "see `roamcast update status`"
                if sent.released
                else "no node has tried it yet, so the others won't: run this again"
            )
        return rows, all(row["state"] in outcomes.GOOD for row in rows)

    def _tell(self, rollout: Rollout, node: int | None) -> None:
        fleet = self._owner.fleet
        if node is not None:
            outcome = outcomes.one(rollout, node, fleet)
            say(f"node {roster.label(node, self._names)}: {outcomes.phrase(outcome)}")
        if isinstance(rollout, CodeRollout) and rollout.first not in (None, self._first):
            self._first = rollout.first
            say(f"node {roster.label(rollout.first or 0, self._names)} tries it first")
        counts = Counter(row["state"] for row in outcomes.of(rollout, fleet))
        self._progress.show(", ".join(f"{count} {state}" for state, count in counts.items()))

    def _stolen(self, near: list[int]) -> list[int]:
        stolen = roster.select(self._args.without, self._names)
        if stolen is None or self._local["id"] in stolen:
            raise Refused("--without can't leave out all nodes, or this machine's own")
        # After a slip of the finger, the node that was meant would be given the new key.
        for node in {*stolen} - {*self._census().kinds, *near}:
            raise Refused(
                f"node {node} has no secret and isn't on the roster: check the id. "
                "Such a node never gets a new key, and --give-up goes on without it"
            )
        return stolen

    def _census(self) -> Census:
        return Census(self._owner.fleet, self._names, self._local["id"])

    def _owner_file(self) -> Path:
        owner: Path | None = self._args.owner or (self._key and beside(self._key))
        if not owner:
            raise Refused("the network is open, so give the owner's file with --owner")
        if not owner.exists():
            raise Refused(
                f"there is no owner's file {owner}: give --owner, or if the nodes have no secrets "
                "yet, flash or provision each again, which makes one"
            )
        return owner

    def _key_file(self) -> Path:
        """The local node must follow the change, by its secret or by reading the same file."""
        own = self._local.get("key_file")
        if not (own and self._key):
            raise Refused("the network is open, so it has no key to change")
        member = self._owner.fleet.nodes.get(self._local["id"])
        if not (member and member.kind) and self._key.resolve() != Path(own).resolve():
            raise Refused(f"the local node has no secret, and reads {own}: give that as --key")
        if read_keys(self._key).fingerprints()["current"] not in self._local["keys"].values():
            raise Refused(f"{self._key} isn't the key that the local node runs with")
        return self._key
