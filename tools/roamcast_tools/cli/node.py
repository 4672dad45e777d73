"""Run a node until SIGTERM or Ctrl-C. SIGHUP makes it read its key file again.

Links:
  ibss:IFACE[,channel=N][,cell=NAME]  802.11 ad hoc
  espnow:IFACE[,channel=N]            ESP-NOW on an adapter with monitor mode
  serial:PORT                         ESP-NOW through an ESP32 on USB
  packet:IFACE                        raw broadcast on an interface that is up
  udp:[GROUP:PORT][,interface=IFACE]  multicast
  udp:HOST:PORT,peer=HOST:PORT,...    listen there, and send to each peer
  udp:HOST:PORT,bootstrap=HOST:PORT   reach any node: for lstree and dhtree

For ibss, espnow and packet it asks sudo for the capabilities that they take, and stays yours.
Each link also takes mtu=BYTES, bitrate=BITS_PER_SECOND and name=TEXT. With stack=NAME
it runs that stack in place of the node's, and takes its options as --option NAME.OPTION=VALUE.

Examples:
    roamcast node --link ibss:wlan0 --key network.key
    roamcast node --link udp: --open --stack flood
    roamcast node --config node.toml
"""

import argparse
import logging

from roamcast_host import config, daemon
from roamcast_tools.cli._input import assignments, node_settings
from roamcast_tools.cli._parser import Parser
from roamcast_tools.cli._sudo import settle_node
from roamcast_tools.cli._values import whole


def configure(parser: Parser) -> None:
    add = parser.add
    usual = config.Config._field_defaults
    add("--config")
    add("--link", "a link, as above; may be repeated")
    add("--key")
    add("--open")
    add("--secret")
    add("--on-update")
    add("--state")
    add("--id", "the node's id (default: drawn once per state folder)")
    add("--stack", f"the stack, or a FILE.py with a router of your own (default: {usual['stack']})")
    add("--option")
    add("--stacks", "further FILE.py routers, which a trial may then choose")
    add("--profile NAME", f"the tables' size: host or board (default: {usual['profile']})")
    add("--group NAME", "let this Unix group use the node too")
    add("--position SOURCE", "gpsd[:HOST:PORT], nmea:PORT[,baud=N] or file:PATH")
    add("--log", f"how much it logs (default: {usual['log']})")
    add(
        "--hold N",
        "events that each named subscription holds at most (default: what the disk has room for)",
        type=whole(),
    )
    add("--log-files N", f"log files to keep (default: {usual['log_files']})", type=whole())
    add(
        "--log-file-kb N",
        f"the size at which a new log file starts (default: {usual['log_file_kb']})",
        type=whole(),
    )


def run(args: argparse.Namespace) -> int:
    logging.basicConfig(level=logging.INFO, format="roamcast node: %(message)s")
    given = node_settings(args)
    settings = config.load(args.config, given, assignments(args.option))
    daemon.run(settle_node(settings, args.config, given) if args.whole_program else settings)
    return 0
