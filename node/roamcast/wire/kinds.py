"""The kinds of message in a frame.

Those from `ACK` on are named for their purpose. Their payload is up to the stack that the frame
names, so a new protocol can use them and have its airtime reported under a telling name.
"""

EVENT = 0
RECOVERED = 1
FRAGMENT = 2
RESEND = 3
HELLO = 4
HEARD = 5
ALONG = 6
RECEIPT = 7
RELIABLE = 8
ACK = 9
ROUTES = 10
FILTERS = 11
QUERY = 12
DIGEST = 13
REQUEST = 14
OVERLAY = 15
NOTICE = 16  # the same under every stack: see roamcast.services.notices
LEAF = 17  # so are these: see leaves.py
PARENT = 18
FETCH = 19  # and these: see files.py
BLOCK = 20
CARRY = 21  # under the stacks that carry kept events: see carry.py

_NAMES = (  # noqa: SIM905 (one string is smaller on a board than a list)
    "event recovered fragment resend hello heard along receipt reliable ack routes filters query "
    "digest request overlay notice leaf parent fetch block carry"
).split()


def name(kind: int) -> str:
    return _NAMES[kind] if kind < len(_NAMES) else str(kind)
