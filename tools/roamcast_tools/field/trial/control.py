"""Starts, watches, marks and stops a trial through the node on the coordinator's machine."""

import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from roamcast.errors import Refused
from roamcast.wire import cbor
from roamcast.wire.notice import BODY_BYTES, HEADER_BYTES
from roamcast_host.client import Client
from roamcast_host.roster import Roster
from roamcast_runtime.agent import LINGER
from roamcast_runtime.topics import MARK, PLAN
from roamcast_tools.field.trial import record, rollcall, stacks
from roamcast_tools.field.trial.plan import Plan
from roamcast_tools.field.trial.rollcall import Answer
from roamcast_tools.observe import trial_record

Outcome = dict[str, Any]
Names = dict[int, str | None]

_MARK_MS = 600_000
_SHOWN = ("phase", "stack", "battery", "log_room")


class Coordinator:
    """An outcome has the `trial` as this node sees it, a row for each of the `nodes`, and `ok`."""

    def __init__(
        self, client: Client, roster: Roster, wait: float, say: Callable[[str], None]
    ) -> None:
        self._client = client
        self._roster = roster
        self._leaves = {node for node, entry in roster.items() if entry.leaf}
        self._wait = wait
        self._say = say
        self._store = record.RecordStore(Path(client.state))

    def start(self, plan: Plan, force: bool) -> Outcome:
        if running := self._progress():
            raise Refused(f"trial {running['name']!r} is running: `roamcast trial stop` ends it")
        if asleep := self._leaves.intersection(plan.subscribers):
            raise Refused(f"node {min(asleep)} is a leaf, so it can't be a --subscriber")
        self._store.prepare()
        self._say("checking the nodes")
        expected = dict.fromkeys(plan.subscribers) | self._expected(None)
        answers = rollcall.take(self._client, expected, self._wait, plan.stacks)
        nodes = dict.fromkeys(answers) | expected
        plan.check_rate(len(nodes))
        sums = stacks.checksums(plan.stacks, answers.values())
        checked = self._outcome(nodes, answers, lambda each: obstacle(plan, each, sums), "ready")
        if not (checked["ok"] or force):
            self._say("nothing was started: mend the nodes that aren't ready, or give --force")
            if any(".py" in row["state"] for row in checked["nodes"]):
                self._say(stacks.REMEDY)
            if self._expected(None).keys() - answers.keys():
                self._say("if a silent node is a leaf, give it `leaf = true` in the roster")
            return checked
        over = time.monotonic() + plan.seconds
        outcome = self._spread(plan, nodes)
        # An old order overrides ours if its coordinator's clock was ahead. Now this node has it,
        # and numbers the next one higher.
        if not outcome["trial"] and time.monotonic() < over:
            outcome = self._spread(plan, nodes)
        if not outcome["ok"]:
            self._say("the trial is running, and the other nodes join when they hear of it")
        return outcome | {"ok": outcome["ok"] or force}

    def status(self) -> Outcome:
        trial = self._progress().get("id")
        stored = self._store.get(trial) if trial else None
        mark = stored["marks"][-1]["id"] if stored and stored["marks"] else None

        def trouble(answer: Answer) -> str | None:
            if answer.get("trial") != trial:
                return "in another trial" if "trial" in answer else "not following"
            return None if mark in (None, *answer["marks"]) else "lacks the last mark"

        nodes = self._expected(stored)
        answers = rollcall.take(self._client, nodes, self._wait)
        return self._outcome(nodes, answers, trouble, "following" if trial else "idle")

    def mark(self, text: str) -> Outcome:
        if not text.strip() or not text.isprintable() or len(text.encode()) > BODY_BYTES - 2:
            raise Refused(f"a mark is one line of text, of at most {BODY_BYTES - 2} bytes")
        if not (running := self._progress()):
            raise Refused("no trial is running on this node")
        serial = self._client.post(MARK, cbor.encode(text), _MARK_MS)
        mark = {"id": serial, "elapsed": running["elapsed_ms"], "text": text}
        if stored := self._store.get(running["id"]):
            self._store.put(stored | {"marks": [*stored["marks"], mark]})
        return mark

    def stop(self) -> Outcome:
        """Also when this node knows of no trial, for others may."""
        running = self._progress()
        try:
            stored = self._store.get(running["id"]) if running else None
        except Refused as error:
            stored = None
            self._say(str(error))
        stopped = record.now_ms()
        self._client.post(PLAN, b"", 0)
        try:
            self._say("waiting for the nodes to confirm")
            outcome = self._confirm_stop(self._expected(stored))
            if outcome["trial"]:  # overridden, as in `start`
                self._client.post(PLAN, b"", 0)
                outcome = self._confirm_stop(self._expected(stored))
        finally:  # also after Ctrl-C; and last, so that a full disk can't keep a trial running
            if stored:
                self._store.put(stored | {"stopped": stopped})
        if not outcome["ok"]:
            self._say("the other nodes stop when they meet one that has, or when the plan ends")
        return outcome

    def _spread(self, plan: Plan, nodes: Names) -> Outcome:
        trial = self._client.post(PLAN, plan.encode(nodes), plan.seconds * 1000)
        self._store.put(record.new(plan, trial, nodes, self._roster))
        self._say(f"started {plan.name}; waiting for the nodes to confirm")
        return self._confirm(
            nodes,
            lambda answer: None if answer.get("trial") == trial else "not following",
            "confirmed",
        )

    def _confirm_stop(self, nodes: Names) -> Outcome:
        time.sleep(LINGER / 1000)
        return self._confirm(nodes, _still_running, "stopped")

    def _progress(self) -> dict[str, Any]:
        return dict(self._client.status()["trial"])

    def _expected(self, stored: trial_record.Record | None) -> Names:
        """Those of the roster and of the trial's record, which remembers their names."""
        names = (
            {int(node): each.get("name") for node, each in stored["nodes"].items()}
            if stored
            else {}
        )
        names |= {node: entry.name or names.get(node) for node, entry in self._roster.items()}
        return {node: name for node, name in names.items() if node not in self._leaves}

    def _confirm(self, nodes: Names, trouble: Callable[[Answer], str | None], good: str) -> Outcome:
        answers = rollcall.take(self._client, nodes, self._wait, settled=lambda a: not trouble(a))
        return self._outcome(nodes, answers, trouble, good)

    def _outcome(
        self,
        nodes: Names,
        answers: dict[int, Answer],
        trouble: Callable[[Answer], str | None],
        good: str,
    ) -> Outcome:
        heard = {peer for answer in answers.values() for peer in answer["peers"]}
        if strangers := sorted(heard - {*nodes, *answers}):  # asleep, or just switched off
            self._say(f"no answer from these neighbours: {', '.join(map(str, strangers))}")
        rows = []
        for node in sorted({*nodes, *answers}):
            answer = answers.get(node, {})
            rows.append(
                {
                    "id": node,
                    "name": nodes.get(node),
                    "state": trouble(answer) or good if answer else "silent",
                    "peers": len(answer["peers"]) if answer else None,
                }
                | {key: answer.get(key) for key in _SHOWN}
            )
        ok = all(row["state"] == good for row in rows)
        return {"trial": self._progress(), "nodes": rows, "ok": ok}


def _still_running(answer: Answer) -> str | None:
    return "still running" if "trial" in answer else None


def obstacle(plan: Plan, answer: Answer, checksums: Mapping[str, int] | None = None) -> str | None:
    """Why a node couldn't do its part."""
    if cause := stacks.obstacle(plan.stacks, answer, checksums or {}):
        return cause
    if "trial" in answer:
        return "in another trial"
    room = answer.get("log_room")
    if not isinstance(room, int) or room <= 0:
        return "keeps no log"
    if room < (needed := plan.records(len(answer["peers"]), answer.get("log_full") is True)):
        return f"needs log room for {needed} records"
    if answer["room"] < HEADER_BYTES + len(plan.encode([0])):
        return "its mtu is too small for the plan"
    return None
