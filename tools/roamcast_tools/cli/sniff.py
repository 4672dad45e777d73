"""Decode the frames on an interface, or in a pcap or pcapng file.

It only listens, so it can run beside a node. Without the key, a sealed frame shows its header.
For an interface it asks sudo for CAP_NET_RAW.

Examples:
    roamcast sniff wlan0 --key network.key --capture air.pcap
    roamcast sniff air.pcap --key network.key --json
"""

import argparse
import logging
import socket
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from datetime import UTC, datetime
from itertools import islice
from pathlib import Path
from typing import Any

from roamcast.errors import Refused
from roamcast_host.jsonform import dumps
from roamcast_host.keys import read_keys
from roamcast_radio import capture, layers
from roamcast_radio.pcap import PcapWriter
from roamcast_tools.cli._parser import Parser
from roamcast_tools.cli._values import number, place, whole
from roamcast_tools.common.sudo import powers
from roamcast_tools.common.sudo.caller import Needs, handed_over, step_down
from roamcast_tools.common.terminal import printable, say

_LONGEST_SECONDS = 10**8
_POWERS = ["CAP_NET_RAW"]
_UNREAD = {
    "other_key": "sealed with another key",
    "no_key": "sealed (give --key)",
    "other_version": "of another version or product",
    "malformed": "malformed",
    "cut_short": "cut short in the capture",
}


def configure(parser: Parser) -> None:
    add = parser.add
    add("source", "an interface, or else a file", metavar="IFACE|FILE", type=place)
    add("--key")
    add("--capture")
    add("--count", "exit after N frames")
    add("--duration SECONDS", "listen for this long", type=number(0.001, _LONGEST_SECONDS))
    add("--port N", "decode this UDP port too", type=whole(1, 65535))
    add("--json", "print a line of JSON for each frame")


def run(args: argparse.Namespace) -> int:
    if args.whole_program and args.source in _interfaces():
        step_down(Needs([args.key], [args.capture], _POWERS))
        powers.borrow(_POWERS, [args.source])
    if args.port:
        layers.bind_udp(args.port)
    logging.getLogger("scapy").setLevel(logging.ERROR)  # it comments on other people's packets
    tally: Counter[str] = Counter()
    with ExitStack() as resources, suppress(KeyboardInterrupt):
        for record in islice(_records(args, resources), args.count):
            tally[_UNREAD.get(record.get("unread", ""), "read")] += 1
            print(dumps(record) if args.json else _line(record), flush=True)
    counts = ", ".join(f"{count} {outcome}" for outcome, count in tally.most_common())
    say(f"frames: {counts or 'none'}")
    return 0


def _records(args: argparse.Namespace, resources: ExitStack) -> Iterator[dict[str, Any]]:
    ciphers = read_keys(args.key).ciphers() if args.key else []
    writer = None
    names = _interfaces()
    if args.source in names:
        listener = resources.enter_context(capture.Listener(args.source))
        if args.capture:
            new = [] if args.capture.exists() else [args.capture]
            resources.enter_context(handed_over(new))
            writer = resources.enter_context(PcapWriter(args.capture, listener.link_type))
        say(f"listening on {args.source}")
        packets = listener.packets(args.duration)
    elif not Path(args.source).exists():
        raise Refused(f"{args.source!r} is neither a file nor an interface ({', '.join(names)})")
    elif args.capture or args.duration:
        raise Refused(f"--capture and --duration are for an interface, and {args.source} is a file")
    else:
        packets = capture.read(Path(args.source))
    for packet in packets:
        if record := capture.decode(packet, ciphers):
            if writer:
                writer.write(packet.seconds, packet.data)
                writer.flush()
            if record.get("unread") == "other_key" and not ciphers:
                record["unread"] = "no_key"
            yield record


def _interfaces() -> list[str]:
    return [name for _, name in socket.if_nameindex()]


def _line(record: dict[str, Any]) -> str:
    moment = datetime.fromtimestamp(record["time"] % 86400, UTC).time()
    sender = f"node {record['node']} #{record['counter']}" if "node" in record else record["from"]
    strength = "" if record["signal"] is None else f" {record['signal']} dBm"
    content = _UNREAD.get(record.get("unread", "")) or ", ".join(map(_summary, record["messages"]))
    head = f"{moment.isoformat('milliseconds')} {record['via']} {sender}"
    return f"{head} {record['bytes']} B{strength}: {content}"


def _summary(message: dict[str, Any]) -> str:
    words = [message["kind"], message.get("id")]
    if "attrs" in message:
        attrs = dumps(message["attrs"])
        # Others wrote these: none of their control characters may reach a terminal.
        words += [f"hop {message['hops']}", printable(attrs)]
    return " ".join(filter(None, words))
