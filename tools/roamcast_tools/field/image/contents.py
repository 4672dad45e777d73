"""What goes into an image."""

from collections.abc import Iterable

from roamcast.errors import Refused
from roamcast.protocol import load, locate
from roamcast.stacks import LAYERS, STACKS
from roamcast_host.versions import PORTABLE

PACKAGES = PORTABLE
DEFAULT_STACKS = ("adaptive", "flood")

# What every node loads. These, the default stack and all that they use make up one file.
CORE = (
    "roamcast.node",
    "roamcast_runtime.agent",
    "roamcast_runtime.ccm",
    "roamcast_runtime.clock",
    "roamcast_runtime.driver",
)

# Modules with several users, none of which is loaded before this file. They needn't have their own.
BESIDE = dict.fromkeys(
    ("roamcast.services.holder", "roamcast.services.kept_store"), "roamcast.services.kept"
)

# All that these use is built in. What a function imports goes into a file of its own, which a
# board loads only if it gets there: that is how to add an optional part.
PUBLIC = {
    "roamcast.errors": ["Busy", "NoReply", "NoSubscriber", "Refused"],
    "roamcast.link": ["Link"],
    "roamcast.node": ["Node"],
    "roamcast_runtime.ccm": ["Cipher"],
    "roamcast_runtime.clock": ["Clock"],
    "roamcast_runtime.driver": ["Driver"],
    "roamcast_firmware.start": ["main"],
}
LEAF = {"roamcast_firmware.leaf": ["run"]}  # only in the image of a leaf
SELFTEST = {  # only in the one that `roamcast selftest` brings along
    "roamcast_firmware.radio": ["Radio"],
    "roamcast_firmware.selftest": ["heap", "in_memory", "on_air"],
}


def protocols(stacks: Iterable[str]) -> dict[str, list[str]]:
    """The classes that `stacks.load` will look for, by module.

    Each word is a stack, or one protocol as a stack's option names it: `recovery=push`.
    """
    packages = dict(LAYERS)
    found: dict[str, list[str]] = {}
    for word in stacks:
        layer, equals, name = word.partition("=")
        if not (layer in packages and name if equals else word in STACKS):
            raise Refused(
                f"unknown stack {word!r}: choose from {', '.join(sorted(STACKS))}, "
                "or name one protocol, as in recovery=push or router=my_module:MyRouter"
            )
        row = {layer: name} if equals else {layer: STACKS[word][layer] for layer in packages}
        for layer, name in row.items():
            module, attribute = locate(packages[layer], name)
            if attribute == "PROTOCOL" and module.startswith("roamcast."):
                load(packages[layer], name)  # refuses one that doesn't exist
            found.setdefault(module, []).append(attribute)
    return found
