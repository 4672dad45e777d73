"""What the simulator or the emulator itself saw of a run: `result.json` and `truth.jsonl`.

    prepare(out)
    observer = Observer(Run("walk", "adaptive", 1, "sim", start, stop, end), out)
    ...  # boot, subscribe, links, publish, frame, deliver, halt: see Observer
    print(summarise(observer.finish()))

Both also share `leaf`, the host of a node that can't be watched from outside, with its `log`, and
`energy`, which adds the metrics of leaves and batteries.

Truth records, version 1
------------------------
Each is a line `{"v": 1, "type": ..., ...}` of `truth.jsonl`, in no set order. Times are whole
milliseconds on the run's clock, and every interval holds its `start` but not its `stop`. The
records say when things happened. Filters, attributes, deliveries and frames are only in the nodes'
logs, so an analysis has to work every metric out for itself.

truth.run           scenario, stack, seed, mode ("sim" or "emulate"), start and stop (the measured
                    period), end, links_known (false if there are no two-way links to go by)
truth.boot          node, boot, start, stop, crashed, offset, drift. At run time T the node's clock
                    reads floor(offset + T * (1 + drift)); drift is a ratio, 1e-4 for 100 ppm
truth.subscription  node, boot, sub, name, start, stop. A subscription that is restored after a
                    reboot keeps its name
truth.publish       node, boot, event, t; and only where set: flow, urgent, expires (ms), latest
truth.link          a, b (a < b), start, stop: a two-way link between two running nodes
truth.frames        node, boot, link (the index in a frame's id), name, bitrate (null unless it is
                    a radio), first, last: the counters, both included, of the frames sent from the
                    start of the measured period to the end. Both are null if there were none
truth.position      node, t, x, y

The metrics, with their edges
-----------------------------
No count depends on a node's time stamps. Log records of an event without a truth.publish, or of a
subscription without a truth.subscription, belong to somebody's own program and are left out.

events        truth.publish with run.start <= t < run.stop
wanted        distinct (event, node) among those, where the node is not the publisher and has a
              subscription with start <= t < stop whose filter matches
connected     a wanted pair joined by truth.link intervals with start <= t < stop
delivered     a wanted pair with a delivery, in any boot, to a subscription whose filter matches.
              Every deliver record counts: the host silences the medium at the end, and goes on
              observing until the nodes have handed over what they had
superseded    a wanted pair, not delivered, whose event is `latest`, where the same node later
              published one of the same name that this subscriber either got or didn't want
expired       any other wanted pair, not delivered, whose event has `expires`
late          deliveries that the node marked late, for any event
duplicates    deliveries beyond the first per (node, subscription's name, event), for any event
unwanted      deliveries whose subscription's filter doesn't match, for any event
frames        tx records whose counter lies within their truth.frames; event_frames are those that
              name an event, and bytes is the sum of their sizes
airtime_ms    the sum over those that have a bitrate, rounded to 3 places; null without any radio
by_kind       under "event" if the frame names one, else its distinct kinds, sorted, joined by "+";
              a simulated radio's own frames under "mac_retry" and "mac_ack"
latency_ms    the pair's first such delivery minus t, and at least 0. Percentile p of n values is
              the one at rank ceil(p * n / 100), counting from 1: SQL's percentile_disc.
              It covers connected pairs, and latency_all_ms all that were delivered
carried       delivered pairs that were not connected
delivery_within_s
              for each of some deadlines, the share of the wanted pairs with at most that latency
best_delivery the share of wanted pairs with a time-respecting path: truth.link intervals, each in
              force when the one before was crossed or later. Crossing takes no time, and no event
              expires. latency_best_ms and best_delivery_within_s are of each pair's earliest
flows         by name: events, wanted, delivered, both shares, superseded, expired, both latencies
value_age_ms  of a flow with `latest` events. For each of its publishers and names, each boot of
              another node, and each measured ms from that boot's first delivery to its stop: the
              time since the newest event delivered so far was published
"""

from roamcast_tools.observe.folder import prepare, reserved
from roamcast_tools.observe.observer import Observer
from roamcast_tools.observe.summary import summarise
from roamcast_tools.observe.truth import Run

__all__ = ["Observer", "Run", "prepare", "reserved", "summarise"]
