"""The table of stacks, and the one check of a stack's options and pairing.

A row names a protocol for each layer and may set their options; a user's options can change both.
A plain name is a module of that layer's package, and `module:Class` is anything importable. Only
the chosen protocols are imported, so a board carries no others.
"""

import sys

from roamcast.errors import Refused
from roamcast.protocol import load
from roamcast.stack import DEFAULT

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

STACKS: "dict[str, dict[str, Any]]" = {
    "adaptive": DEFAULT,
    "flood": {"overlay": "none", "router": "flood", "recovery": "none"},
    "gossip": {"overlay": "none", "router": "gossip", "recovery": "none"},
    "mpr": {"overlay": "nhdp", "router": "mpr", "recovery": "none"},
    "smf": {"overlay": "nhdp", "router": "smf", "recovery": "none"},
    "mpl": {"overlay": "none", "router": "mpl", "recovery": "none"},
    "epidemic-dtn": {"overlay": "graph", "router": "epidemic-dtn", "recovery": "none"},
    "spray-and-wait": {"overlay": "graph", "router": "spray-and-wait", "recovery": "none"},
    "semiprobabilistic": {"overlay": "graph", "router": "semiprobabilistic", "recovery": "none"},
    "tree": {"overlay": "given-tree", "router": "tree", "recovery": "none"},
    "tree-path": {"overlay": "given-tree", "router": "tree.path", "recovery": "none"},
    "witree": {"overlay": "witree", "router": "tree.informed", "recovery": "none"},
    "lstree": {"overlay": "lstree", "router": "tree.timed", "recovery": "none"},
    "dhtree": {"overlay": "dhtree", "router": "tree.timed", "recovery": "none"},
    "filter-propagation": {"overlay": "graph", "router": "propagation", "recovery": "none"},
    "multipath": {"overlay": "multipath", "router": "tree", "recovery": "none"},
    "multipath-ip": {"overlay": "multipath.ip", "router": "tree", "recovery": "none"},
}
# Of the rows that came from a user's file, by name. A trial checks that all nodes have one version.
CHECKSUMS: "dict[str, int]" = {}

LAYERS = (("overlay", "overlay"), ("router", "routing"), ("recovery", "recovery"))
# A method that only that layer's protocols have. A board leaves this check to whoever flashes it.
_MARKS = {"overlay": "on_neighbour", "router": "on_subscriptions", "recovery": "on_recovered"}


def classes(row: "dict[str, Any]") -> "list[Any]":
    """The overlay, the router and the recovery of a resolved row."""
    return [load(package, row[layer]) for layer, package in LAYERS]


def resolve(name: str, options: "dict[str, Any] | None" = None) -> "dict[str, Any]":
    """A stack's row with every option filled in. Raises `Refused` if it can't run."""
    if name not in STACKS:
        raise Refused("unknown stack '%s': choose from %s" % (name, ", ".join(sorted(STACKS))))
    row = dict(STACKS[name])
    row.update(options or {})
    known = []
    given: tuple[str, ...] = ()
    for layer, package in LAYERS:
        protocol = load(package, str(row[layer]))
        if sys.implementation.name == "cpython" and not hasattr(protocol, _MARKS[layer]):
            raise Refused("'%s' is no %s" % (row[layer], layer))
        for need in protocol.needs:
            if need not in given:
                raise Refused(
                    "the %s '%s' needs %s, which the layers below it in stack '%s' don't give"
                    % (layer, row[layer], need, name)
                )
        given += protocol.gives
        known.append(layer)
        for option, rule in protocol.options.items():
            known.append(option)
            _check(option, row.setdefault(option, rule[0]), *rule)
    for option in options or ():
        if option not in known:
            raise Refused(
                "stack '%s' has no option '%s', only %s" % (name, option, ", ".join(known))
            )
    return row


def _check(option: str, value: "Any", default: "Any", low: "Any", high: "Any") -> None:
    """In place of bounds, an option that is text has a test and the words for what passes it."""
    if type(default) is str:
        if not (type(value) is str and low(value)):
            raise Refused("%s must be like %s: %s" % (option, default, high))
    elif type(default) is bool and value not in (False, True):
        raise Refused("%s must be true or false" % option)
    elif not (type(value) in (int, type(default)) and low <= value <= high):
        raise Refused("%s must be like %s, from %s to %s" % (option, default, low, high))
