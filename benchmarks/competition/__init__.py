"""Roamcast against MQTT and Zenoh, as real programs on the same moving network.

    python3 -m benchmarks.competition.prepare
    .venv/bin/python -m benchmarks.competition [--systems ...] [--speeds ...] [--seeds ...]

Run both from the checkout's root. All 36 runs take about an hour. Each is saved under `--out`
as it finishes and is never made again, so delete the files of a system that has changed.

Method
------
Each system runs the `duel` scenario in the emulator's namespaces, at 1-2 and at 5-10 m/s. A seed
gives every system the same movement, subscriptions and events; losses are drawn afresh. A pattern
is a peer's topic, and its message is the event's 24-byte payload alone.

delivery    The wanted pairs that arrive by the end of the drain, however late. MQTT queues
            through an outage, so `delivery_in_10_s` is given too
latency     From the request to publish until the subscriber hands the event over, for the pairs
            that had a path. The report has the mean of the seeds' 95th percentiles
cost        What the kernel counted as sent by all the radios in the measured period and the drain,
            with Ethernet headers and all control traffic, divided by the deliveries
loss        A broadcast or multicast frame, and so each of Roamcast's, is lost at each receiver
            with the scenario's chance of 10%. A unicast frame in range is lost only if all seven
            of 802.11's attempts would be. Nothing collides
lag         A run is discarded if over 1% of its topology steps or actions came 250 ms late, and
            is tried three times at most. The exit status is 1 if that leaves a run missing

Where there was a choice, it favours the peers. A unicast frame counts once: its retries and
802.11's acknowledgements are free. The peers encrypt nothing, while Roamcast seals every frame.
They need no ARP. MQTT's broker is on the node that will turn out the most central. Against that,
bytes are not airtime: a real radio may send unicast at a higher rate than broadcast.

The peers
---------
MQTT    mosquitto, and paho's MQTT 5 clients with QoS 1, persistent sessions, no echo of their own
        messages and no Nagle delay. TCP sends no timestamps and backs off to 1 s at most; on a
        kernel without `tcp_rto_max_ms` it can't, and the row says `handicapped`. babeld routes by
        hop count, with a hello each second and no smoothing.
        A 5 s keep-alive with smoothing, and link-quality estimates, each delivered less. Faster
        hellos and unicast updates delivered as much for more bytes.
Zenoh   A router on each node, found by multicast scouting and joined over UDP with a 1 s lease.
        Ids are one byte; timestamps, priorities and gossip are off. TCP and a 2 s lease delivered
        less. A 0.5 s lease, fixed endpoints and the advanced publisher's recovery each came
        within two points, for 17% to 39% more bytes.

Those alternatives had one shortened run each, on seed 1 at 5-10 m/s.

Roamcast's stacks are also simulated on the same plan, and the report says whether the two agree.

Targets
-------
`adaptive` delivers within half a point of the better peer at 1-2 m/s, and 10 points more at
5-10 m/s. Its bytes per delivery are at most half the cheaper peer's, and fewer than `flood`'s.
"""
