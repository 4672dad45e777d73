"""What overlays, routers and recoveries have in common, and what they are handed."""

import sys

from roamcast.errors import Refused

TYPE_CHECKING = False
if TYPE_CHECKING:
    import typing
    from collections.abc import Callable
    from typing import Any, ClassVar

    from roamcast.clock import Clock, Trickle
    from roamcast.context import Context
    from roamcast.filters import Filter
    from roamcast.link.layer import LinkLayer
    from roamcast.link.neighbours import Neighbour

    class Wants(typing.Protocol):
        """What a stack may know of the node's subscriptions, beside `Context.interest`."""

        matcher: Any
        bridging: bool  # the node has other stacks, so it wants every event for those beyond
        edition: int  # rises when a subscription may lack kept events that the node has had
        former: bytes  # the tag under which an earlier boot announced its subscriptions

        def filters(self) -> list[Filter]: ...
        def since(self) -> tuple[int, bool]: ...
        def durable(self) -> bool: ...
        def announced(self) -> None: ...


HURRY = 200  # ms: the beacon interval to start from when somebody is waiting


class StackContext:
    """What the protocols of one running stack share. A protocol knows it as `self.stack`."""

    traced = False  # whether every event records its path; a protocol may ask for it

    # From one layer to those above it.
    on_peer: "Callable[[Neighbour, bool], None]"  # the overlay has added one, or else lost it
    on_running: "Callable[[bytes, int], None]"  # an origin was in use at a time
    on_filter: "Callable[[bytes], None]"  # the subscriber with this tag has a new filter
    on_gap: "Callable[..., object]"  # a subscriber may be out of reach; given any new peers
    on_chance: "Callable[[], None]"  # an event travels with no hop answering for it

    def __init__(
        self,
        node: "Context",
        options: "dict[str, Any]",
        clock: "Clock",
        link: "LinkLayer",
        beacons: "Trickle",
        wants: "Wants",
        lasting: "dict[str, Any]",
    ) -> None:
        self.node = node
        self.options = options
        self.clock = clock  # its timers end with the stack
        self.link = link
        self.beacons = beacons
        self.wants = wants
        self.lasting = lasting  # handed to every stack that runs on these links in this boot


class Protocol:
    """One layer of a stack. It takes its messages by adding to `self.link.handlers`.

    A handler gets a payload and the neighbour that sent it, and raises `Malformed` to drop it.
    """

    needs: "ClassVar[tuple[str, ...]]" = ()  # from the layers below, in words for an error message
    gives: "ClassVar[tuple[str, ...]]" = ()
    options: "ClassVar[dict[str, tuple[float, float, float]]]" = {}  # default, lowest, highest

    def __init__(self, stack: StackContext) -> None:
        self.stack = stack
        self.node = stack.node
        self.clock = stack.clock
        self.link = stack.link
        self.start()

    def start(self) -> None:
        """Sets the protocol up. The layers below it exist; those above don't yet.

        It has no neighbours so far, and whatever it sends now is discarded.
        """

    def beacon(self) -> None:
        """The stack's beacon is due: what an overlay or router queues now shares its frame."""

    def piggyback(self) -> None:
        """A frame is about to leave: a router or recovery can add what isn't worth its own."""

    def tick(self) -> None:
        """Called on overlays and routers once a second."""


def locate(package: str, name: str) -> tuple[str, str]:
    """The module and attribute that a protocol's name stands for."""
    module, _, attribute = name.partition(":")
    if attribute:
        return module, attribute
    ending = "" if name == "none" else "." + name.replace("-", "_")
    return "roamcast." + package + ending, "PROTOCOL"


def load(package: str, name: str) -> "Any":
    """The class of a protocol: a module of its layer's package, or any `module:Class`."""
    module, attribute = locate(package, name)
    try:
        __import__(module)
        return getattr(sys.modules[module], attribute)
    except (ImportError, AttributeError, ValueError) as error:
        raise Refused("can't load the %s protocol '%s': %s" % (package, name, error))
