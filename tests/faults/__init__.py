"""The fault simulation: one seed picks a small network, its work and its troubles.

`case` draws them, `world` and `station` act them out, and `referee` holds the nodes to the
promises. So does `kinds`, to those of order, expiry, `latest` and replies, and it states its
tolerances. The tests break the core on purpose, and a check must notice.

A seed picks 2 to 7 nodes, their shape, links, stack, frame size and limits (`host`, `board`, both,
or *cramped*: so small that a few nodes overflow them), and events: live, kept, large, urgent,
expiring, `latest`, and requests with replies. For 10 to 150 s come loss, reordering, duplication,
corruption, replay, one-way links, partitions, crashes, clock steps and drift, stalls, full disks,
clean stops and moves of a given tree's links. In 30% of seeds the counters start just short of
their wrap. The checks are:

    always      at most once, only matching, only what was published, unique ids, no nonce twice,
                no replayed or damaged frame taken, tables within tests/support/caps.py, the airtime
                budget, no one-way route, no exception or storm, and no cycle in `lstree`;
                `late` on just what was overtaken, nothing held back over 2 s, nothing expired, no
                older value after a newer, and a reply only to its asker, once and in time
    sound 60 s  under `adaptive`, with up to 10% loss, events come in order
    healed 60 s new events, living kept ones, the newest values and the last known ones reach every
                subscription, replies arrive, and the account balances for every live event of the
                run (see `account`)
    healed 90 s each component is one tree, with the tables that a central computation gives
    last        a node reboots and publishes, and its events arrive within 5 s of its being heard
    ferried     in some seeds the network then falls into parts that meet only in turn, and kept
                events must cross them all the same, with true ages (see `ferry`)

Of those after healing, only the account is asked of a cramped network, or of `gossip` and
`semiprobabilistic` unless the seed sets their probability to 1. `spray-and-wait` promises nothing
for a kept event but safety.
"""

import sys
from pathlib import Path

# pytest has the shared helpers on its path already; `python -m tests.faults` doesn't.
sys.path.append(str(Path(__file__).resolve().parents[1] / "support"))
