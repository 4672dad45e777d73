"""Settings that can be changed over the mesh, and the orders that change them.

An order is a notice with the CBOR body `[ids, {name: value}]`, where `true` stands for all ids. A
node has only settings that can't cut it off: none for its key, channel, id or stack.
"""

from roamcast.services.saved_keys import SETTINGS
from roamcast.wire import cbor

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

SLOTS = range(3, 12)  # the topics of notices that carry orders
REPLY_MS = 600_000  # for which a reply is kept
_VERSION = 1
# Serials are dates in seconds, and an order lasts a day. One further behind is from a wrong clock.
_STALE = 86_400


def read_order(body: bytes, node_id: int) -> "dict[str, Any] | None":
    """The settings that an order wants of a node; None if it isn't meant, or this is no order."""
    try:
        nodes, wanted = cbor.decode(body)
        return wanted if (nodes is True or node_id in nodes) and type(wanted) is dict else None
    except (ValueError, TypeError):
        return None


class Settings:
    """Changes `values` in place. A setting is one of them that has `limits`.

    These are a number's lowest and highest value, `str` for any text, or else the choices.
    """

    def __init__(self, values: "dict[str, Any]", limits: "dict[str, Any]", saved: bytes) -> None:
        self.values = values
        self.limits = limits
        self.saves: dict[bytes, bytes | None] = {}
        self.chosen: "dict[str, Any]" = {}
        self.obeyed: dict[int, int] = {}  # topic: serial
        try:
            version, chosen, obeyed = cbor.decode(saved)
            if version == _VERSION:
                self.chosen, self.obeyed = dict(chosen), dict(obeyed)
        except (ValueError, TypeError):
            pass  # nothing is saved, or it is damaged: the defaults serve
        for name, value in self.chosen.items():
            if not self._fault(name, value):  # the limits may have changed since
                values[name] = value

    def obey(self, topic: int, serial: int, wanted: "Any") -> "dict[str, Any] | None":
        """Applies all of an order or none of it. Gives the reply, unless it has done so before."""
        behind = self.obeyed.get(topic, -1) - serial
        if not behind or topic not in SLOTS or type(wanted) is not dict:
            return None
        reply: "dict[str, Any]" = {"roamcast": "set", "order": serial}
        if 0 < behind <= _STALE:  # from a node that was cut off when this one was replaced
            reply["refused"] = "superseded"
        else:
            self.obeyed[topic] = serial
        for name, value in wanted.items():
            fault = self._fault(name, value)
            if fault:
                reply["refused"] = fault
        if "refused" not in reply:
            self.chosen.update(wanted)
            self.values.update(wanted)
        obeyed = list(self.obeyed.items())
        self.saves[SETTINGS] = cbor.encode([_VERSION, self.chosen, obeyed])
        return reply

    def _fault(self, name: str, value: "Any") -> str:
        names = sorted([each for each in self.limits if each in self.values])
        if name not in names:
            return "no setting '%s', only %s" % (name, ", ".join(names))
        limits = self.limits[name]
        if limits is str:
            return "" if type(value) is str else "%s must be text: put it in double quotes" % name
        kind = type(limits[0])
        if kind not in (int, float):
            if not (type(value) is kind and value in limits):
                return "%s must be %s" % (name, " or ".join([str(c).lower() for c in limits]))
        elif not (type(value) in (int, kind) and limits[0] <= value <= limits[1]):
            whole = "whole " if kind is int else ""
            return "%s must be a %snumber from %s to %s" % (name, whole, limits[0], limits[1])
        return ""
