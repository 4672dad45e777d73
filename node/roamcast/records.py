"""Every record of a node's log, declared once.

The journal and the log files go by this, the analysis makes its schema and parser from it, and a
test holds each `note` to it. To add a record, give it a row in `RECORDS`, and each new field one in
`FIELDS`. Both are plain literals, so that a board's image can leave them out.
"""

VERSION = 1
SAMPLE = 32  # a brief log has the frames whose counter divides by this: the same at both ends

SHARED = ("v", "node", "boot")  # the same throughout a boot, so a board's log states them once
HEAD = SHARED + ("n", "t", "type")  # how every record begins

# The analysis cuts frames apart, which is quicker than parsing, if they have this order.
FRAME = ("frame", "link", "size", "events")
TX = FRAME + ("kinds",)
RX = FRAME + ("signal",)

# The journal's own records.
DROP = ("reason", "event")
COUNTERS = ("counters", "drops")

# A `publish` has each of these only if it is set, as a `deliver` has `late` and `carrier`.
OPTIONS = ("urgent", "expires", "latest", "asks")

# For each type of record: its fields after the head, and when it is written.
RECORDS = {
    "boot": (("profile", "links", "level"), "The node starts"),
    "link": (("link", "mtu", "bitrate", "broadcast"), "The node starts, for each of its links"),
    "stack": (("stack", "links"), "A stack starts on those links"),
    "clock": (("wall", "source"), "A daemon starts or gets its first fix, and each minute"),
    "position": (("lat", "lon"), "The node has a fix"),
    "subscribe": (("sub", "filter"), "A subscription starts"),
    "unsubscribe": (("sub",), "A subscription ends"),
    "publish": (("event", "attrs", "keep") + OPTIONS, "The node accepts an event"),
    "deliver": (
        ("event", "sub", "age", "hops", "via", "late", "carrier"),
        "An event reaches a subscription",
    ),
    "carry": (("event", "peer"), "The node takes a copy of a kept event from that peer"),
    "reply": (("event", "request"), "The node replies to a request"),
    "answer": (("event", "request", "age"), "A reply reaches the node that asked"),
    "tx": (TX, "A frame is sent"),
    "rx": (RX, "A frame is heard"),
    "neighbour": (("peer", "peer_boot", "link", "up"), "A neighbour comes or goes"),
    "interest": (("to",), "`adaptive` learns a subscriber's filters"),
    "route": (("to", "peer"), "The next hop toward a subscriber changes"),
    "drop": (DROP, "Something is thrown away"),
    "twin": (("peer",), "Two running nodes are found to share that id"),
    "phase": (
        ("trial", "name", "phase", "stack", "part", "elapsed"),
        "The node enters a part of a trial's schedule, also by joining or after a reboot",
    ),
    "mark": (("mark", "text", "age"), "The node hears of a trial's mark. A reboot can repeat it"),
    "reset": (("cause",), "A board starts"),
    "tables": (("percent",), "A board sizes its tables: at the start, and as its heap requires"),
    "fault": (("error",), "A board is about to reset itself"),
    "counters": (COUNTERS, "A log turns brief, and each minute while it is"),
}

# The records that hold until further notice, each with the field that says what it is about. Each
# later file of a boot begins with copies of them.
STANDING = {"boot": "boot", "link": "link", "stack": "links", "subscribe": "sub"}

# name: (type, meaning). A name has one type in all records, since it is one column of their table.
FIELDS = {
    "v": ("int32", "The format's version"),
    "node": ("int64", "The node's id"),
    "boot": ("text", "16 hex digits, drawn at random each time the node starts"),
    "n": ("int64", "Counts from 0 in each boot, so that gaps show"),
    "t": ("int64", "The node's monotonic clock in ms. It says nothing about another node or boot"),
    "profile": ("text", "Whose limits the node has: `host` or `board`"),
    "level": ("text", "The log's level at the start: `full` or `brief`"),
    "stack": ("text", "A stack's name. When a trial is over, the node's usual one"),
    "links": ("texts", "The names of links"),
    "mtu": ("int32", "The bytes of the link's largest frame"),
    "bitrate": ("float", "Bits per second"),
    "broadcast": ("bool", "Whether all neighbours hear each frame, as on a radio"),
    "sub": ("int64", "The subscription's number in this boot"),
    "filter": ("text", "The subscription's filter"),
    "event": (
        "text",
        "An event's id, to be treated as opaque. A drop has one if it is of an event",
    ),
    "attrs": ("object", "The event's attributes"),
    "keep": ("int64", "The ms for which the publisher keeps the event"),
    "urgent": ("bool", "True if the event goes ahead of others"),
    "expires": ("int64", "The age in ms past which the event is not delivered, if there is one"),
    "latest": ("text", "The name under which the event replaces its publisher's earlier one"),
    "asks": ("bool", "True for a request"),
    "request": ("text", "The id of the request that is answered"),
    "late": ("bool", "True if the subscription has had a later event of the same publisher"),
    "age": ("int64", "The ms since the event was published, or the mark made"),
    "hops": ("int32", "The links that the event has crossed"),
    "via": ("text", "How it came: `local`, `route`, `recovery` or `kept`"),
    "carrier": ("int64", "The node that sent a kept event on its last leg, if not its publisher"),
    "frame": ("text", "NODE-BOOT-LINK-COUNTER, the same for the sender and all who hear it"),
    "link": ("text", "The link's name on this node"),
    "size": ("int32", "The bytes of the sealed frame"),
    "kinds": ("texts", "The kinds of the frame's messages"),
    "events": ("texts", "The events that the frame carries, whole or in part"),
    "signal": ("float", "In dBm, if known"),
    "peer": ("int64", "Another node's id. Null for a route that has no next hop"),
    "peer_boot": ("text", "That node's boot"),
    "up": ("bool", "Whether it has come"),
    "to": ("text", "The first 8 digits of a subscriber's boot"),
    "reason": ("text", "The drop's reason"),
    "wall": ("int64", "Unix time in ms"),
    "source": ("text", "Of that time: `system` or `gps`"),
    "lat": ("float", "Degrees north"),
    "lon": ("float", "Degrees east"),
    "trial": ("int64", "The trial's id"),
    "name": ("text", "The trial's name"),
    "phase": ("int32", "Counts from 1, and is 0 before the first phase and after the last"),
    "part": ("text", "`lead`, `warmup`, `measure`, `drain` or `over`"),
    "elapsed": ("int64", "The ms since the trial's start, by the node's reckoning"),
    "mark": ("int64", "The mark's id"),
    "text": ("text", "The mark's text"),
    "cause": ("int32", "1 power, 2 reset, 3 watchdog, 4 deep sleep, 5 soft reset"),
    "percent": ("int32", "Of the `board` profile's caps"),
    "error": ("text", "The exception"),
    "restated": ("bool", "True in a copy of a standing record, which keeps its `n` and `t`"),
    "counters": ("counts", "Totals since boot, by name"),
    "drops": ("counts", "Totals since boot, by reason"),
    "type": ("text", "Which record this is"),
}
