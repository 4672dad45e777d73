"""The public Python names. `make docs` lists them in docs/reference/formats.md."""

import inspect
import re
from pkgutil import resolve_name

_SUBSCRIPTION = "name ack close"
_CLIENT = "publish request request_all subscribe unsubscribe send_file receive_files status close"
_PROTOCOL = "options needs gives start beacon tick stack node link clock"

# By module: what a program imports, each with its public members. `__init__` means that the
# program may call the class.
IMPORTED = {
    "roamcast.errors": {
        "Busy": "",
        "Malformed": "",
        "NoReply": "",
        "NoSubscriber": "",
        "Refused": "",
    },
    "roamcast.filters": {"matches": "", "parse": ""},
    "roamcast_host.client": {
        "Client": f"__init__ {_CLIENT} publish_all",
        "AsyncClient": f"__init__ {_CLIENT}",
        "Subscription": f"{_SUBSCRIPTION} get",
        "AsyncSubscription": _SUBSCRIPTION,
        "Event": "id source age_ms attrs missed redelivered age_bound "
        "late urgent expires_in_ms asks kept latest reply",
        "Receiver": "get close",
        "AsyncReceiver": "close",
        "NoNode": "",
        "NotStored": "",
    },
    "roamcast.routing": {"Router": f"{_PROTOCOL} on_event on_subscriptions on_peer on_peer_lost"},
    "roamcast.overlay": {
        "Overlay": f"{_PROTOCOL} peers add discard on_neighbour on_neighbour_lost"
    },
    "roamcast.recovery": {
        "Recovery": "options needs start on_event on_recovered stack node link clock"
    },
    "roamcast.wire.kinds": dict.fromkeys(
        ("RECOVERED", "ACK", "ROUTES", "FILTERS", "QUERY", "DIGEST", "REQUEST", "OVERLAY"), ""
    ),
    "roamcast_tools.scenario": {
        "load": "",
        "build": "",
        "Plan": "",
        "Scenario": "",
        "Publish": "__init__",
    },
    "roamcast_tools.sim": {
        "simulate": "",
        "Simulation": "__init__ now run_until perform on_delivery stations finish",
    },
    "roamcast_tools.emulate": {
        "Emulation": "__init__ start close client state move move_all positions cut heal kill "
        "restart wait_until_ready nodes medium out result",
        **dict.fromkeys(("Missed", "NodeFailed", "ProgramFailed", "Unavailable"), ""),
    },
    "roamcast_host.keys": {"read_keys": ""},
    "roamcast_radio.layers": {"Roamcast": "messages", "Message": ""},
}

# What a program is handed and never imports. The class may move; its members stay.
HANDED = {
    "A board app's node": (
        "roamcast_runtime.driver:Driver",
        "publish request request_all subscribe unsubscribe send_file receive_files status",
    ),
    "Its subscription": ("roamcast_runtime.driver:Subscription", "close"),
    "Its events": (
        "roamcast_runtime.event:Event",
        "id source age_ms attrs missed age_bound late asks reply",
    ),
    "A client's files": ("roamcast_host.destination:File", "path name size sha256 source attrs"),
    "A protocol's stack": ("roamcast.stack:Stack", "options"),
    "A protocol's or a station's node": ("roamcast.node:Node", "id drop interest status"),
    "A protocol's link": ("roamcast.link.layer:LinkLayer", "forward send handlers"),
    "A protocol's clock": ("roamcast.clock:Clock", "now after every between"),
    "A protocol's events": ("roamcast.wire.event:Event", "key name hops attrs slots"),
    "A protocol's neighbours": ("roamcast.link.neighbours:Neighbour", "id signal tag handle"),
    "A simulation's stations": ("roamcast_tools.sim.station:Station", "node"),
    "A simulation's and a leaf's deliveries": (
        "roamcast.services.subscriptions:Delivery",
        "id source age_ms attrs",
    ),
    "Keys from a file": ("roamcast_host.keys:Keys", "ciphers"),
}
_INTERNAL_PARAMETERS = {"Simulation.__init__": ("medium", "port")}


def describe():
    """Each name with its parameters if it is called, its base classes, or its value."""
    owners = {label: (resolve_name(place), members) for label, (place, members) in HANDED.items()}
    for module, names in IMPORTED.items():
        owners |= {f"{module}.{n}": (resolve_name(f"{module}:{n}"), names[n]) for n in names}
    found = {}
    for label, (owner, members) in owners.items():
        if label not in HANDED:
            found[label] = _describe(owner)
        for member in members.split():
            found[f"{label}: {member}"] = _member(owner, member)
    return found


def _describe(thing):
    if inspect.isclass(thing):
        errors = [base.__name__ for base in thing.__mro__[1:] if issubclass(base, Exception)]
        return " ".join(["class", *errors[:1]])
    if not inspect.isfunction(thing):
        return repr(thing)
    internal = _INTERNAL_PARAMETERS.get(thing.__qualname__, ())
    parameters = [p for p in inspect.signature(thing).parameters.values() if p.name not in internal]
    bare = inspect.Signature([each.replace(annotation=each.empty) for each in parameters])
    return f"{'async ' * inspect.iscoroutinefunction(thing)}def{bare}"


def _member(owner, name):
    if name in dir(owner):
        found = inspect.getattr_static(owner, name)
        return _describe(found) if inspect.isfunction(found) else "attribute"
    ours = [base for base in owner.__mro__ if base.__module__.startswith("roamcast")]
    assigned = re.search(rf"self\.{name}(: [^=]+)? = ", "".join(map(inspect.getsource, ours)))
    assert assigned, f"{owner.__name__} has no {name}"
    return "attribute"


def serves(old, new):
    """Whether every use of a thing as it was described still works: parameters are only added."""
    if "def(" not in old or old == new:
        return old == new
    return new.startswith(old[:-1] + ", ") and all(
        "=" in added or added.startswith("*") for added in new[len(old) + 1 : -1].split(", ")
    )
