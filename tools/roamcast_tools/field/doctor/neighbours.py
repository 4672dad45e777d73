"""Checks of who is heard: by a running node, and by listening beside it."""

from collections.abc import Iterable, Iterator
from typing import Any

from roamcast.wire.frame import VERSION
from roamcast_tools.common.words import count, named
from roamcast_tools.field.doctor.finding import Finding

# A reason for dropping frames: what their sender has, and the fix.
_STRANGERS = {
    "other_key": ("another key", "give all nodes one key file; compare `keys` in their status"),
    "other_version": (
        f"another version than {VERSION}",
        "install one release on all nodes; on ESP-NOW, this may be another product",
    ),
    "other_stack": ("another stack", "give all nodes on a link the same --stack"),
}
_NAMED = 10


def of_node(status: dict[str, Any]) -> Iterator[Finding]:
    ids = sorted({neighbour["id"] for neighbour in status["neighbours"]})
    if ids:
        yield Finding("ok", "neighbours", f"it hears {named('node', ids, _NAMED)}")
    else:
        fix = "bring another node into range, with the same link options and key"
        yield Finding("warning", "neighbours", "it has no neighbour", fix)
    for reason, (what, fix) in _STRANGERS.items():
        if dropped := status["drops"].get(reason):
            text = f"since its start it has dropped {count(dropped, 'frame')} with {what}"
            # Among neighbours of its own, strangers may just be another network.
            yield Finding("warning" if ids else "problem", "neighbours", text, fix)
    for twin in status["twins"]:
        yield Finding("problem", "id", f"two nodes use the id {twin}", "give each its own --id")


def overheard(records: Iterable[dict[str, Any]], sealed: bool | None) -> Iterator[Finding]:
    """`sealed` says whether the records were read with this network's key, or it has none.

    With None the key isn't known, so nothing can be said of others'.
    """
    others: dict[str, set[Any]] = {"other_key": set(), "other_version": set()}
    for record in records:
        if record.get("unread") == "other_version":
            others["other_version"].add(record["from"])
        elif sealed is not None and (
            record.get("unread") == "other_key" or record["sealed"] != sealed
        ):
            others["other_key"].add(record["node"])
    for reason, senders in others.items():
        if senders:
            what, fix = _STRANGERS[reason]
            names = named("node" if reason == "other_key" else "station", sorted(senders), _NAMED)
            text = f"heard {count(len(senders), 'neighbour')} with {what}: {names}"
            yield Finding("warning", "neighbours", text, fix)
