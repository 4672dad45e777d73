"""What the middle node of three heard, and a way to play that to a node of today.

Chance is steady here, so that the later node has the same boot and sessions as the recorded one
however its protocols have come to order their draws.
"""

import json
from zlib import crc32

import pairings
from agents import Field
from network import Random
from roamcast.leaves.leaf import INTERVALS, Leaf
from roamcast.services.settings import Settings
from roamcast.stacks import STACKS
from samples import KEYS


class Steady:
    """Bytes, which make boots and tickets, follow from a name. Other draws never vary."""

    def __init__(self, name):
        self._number = crc32(name.encode())
        self._bytes = Random(self._number)

    def getrandbits(self, bits):
        return self._bytes.getrandbits(8) if bits == 8 else self._number % (1 << bits) // 4


class Air(Field):
    """Keeps what `b` hears, and loses the frames that `lose` picks."""

    def __init__(self, stack, options, sealed):
        ciphers = KEYS.ciphers()[:1] if sealed else []
        routed = pairings.is_addressed(stack)
        super().__init__(mtu=250, routed=routed, stack=stack, options=options, ciphers=ciphers)
        # A ring needs every node to reach every other, and puts `b` in the middle by their keys.
        self.apart = set() if stack == "dhtree" else {("a", "c"), ("c", "a")}
        self.heard = []
        self.lose = lambda receiver, frame: False

    def boot(self, name):
        self.random = Steady(name)
        number, options = " abc".index(name), self.settings["options"]
        if self.settings["stack"] == "dhtree":
            options = options | {"bits": 2, "key": number}
        node = super().boot(name, node_id=number, options=options)
        self.random = Steady("air")
        node.links[0].trace = lambda address, done: done([])
        if name != "a":
            self.subscribe(name, "tags CONTAINS 1" if name == "c" else "tags CONTAINS 2")
        return node

    def outcome(self):
        """The events that `b` has delivered and sent on, what it has answered, and its peers."""
        self._collect("b")
        frames = self.logged("b", "tx")
        return {
            "delivered": sorted(each.attrs["n"] for each in self.got("b") if "n" in each.attrs),
            "sent": sorted({event for frame in frames for event in frame["events"]}),
            "answered": sorted({"along", "recovered"} & {k for f in frames for k in f["kinds"]}),
            "peers": sorted(peer["id"] for peer in self["b"].status()["neighbours"]),
        }

    def _step(self):
        self.in_flight = [each for each in self.in_flight if not self.lose(each[0], each[2])]
        for receiver, _, frame, sender in self.in_flight:
            if receiver == "b":
                self.heard.append((self.now, sender, frame.hex()))
        return super()._step()


def new_leaf(now, memory=b""):
    settings = Settings({"interval": 60}, {"interval": INTERVALS}, b"")
    return Leaf(9, 250, Steady("leaf"), now, KEYS.ciphers(), settings, memory, "kind = 'valve'")


def variants():
    """Every stack, and every other router and recovery once: by name, its stack and options."""
    found = {stack: (stack, {}) for stack in STACKS}
    routers = {row["router"] for row in STACKS.values()}
    for stack in ("adaptive", "tree"):
        for recovery in set(pairings.other_recoveries(stack)) - {"none"}:
            found[f"{stack}+{recovery}"] = stack, {"recovery": recovery}
    for stack in STACKS:
        for router in sorted(set(pairings.repairs(stack)) - routers):
            found[f"{stack}+{router}"] = stack, {"router": router}
            routers.add(router)
    return found


def write(path, air, **settings):
    head = settings | {"end": air.now} | air.outcome()
    lines = [json.dumps(head), *(" ".join(map(str, each)) for each in air.heard)]
    path.write_text("\n".join(lines) + "\n")


def read(path):
    head, *lines = path.read_text().splitlines()
    heard = [(int(t), sender, bytes.fromhex(frame)) for t, sender, frame in map(str.split, lines)]
    return json.loads(head), heard


def play(path, early=0):
    """Its head, and the network in which `b` alone has heard it again. It may end ms `early`."""
    head, heard = read(path)
    end = head["end"] - early
    air = Air(head["stack"], head["options"], head["sealed"])
    air.boot("b")
    for time, sender, frame in (each for each in heard if each[0] <= end):
        if time > air.now:
            air.run(time - 1 - air.now)
            air.now = time
        air.in_flight.append(("b", "radio", frame, sender))
    return head, air.run(end - air.now)
