"""Store a network's events and files, and serve them as a live page, an HTTP API and to MQTT.

It attaches to the node at --state, stores its database there, and runs until SIGTERM or Ctrl-C.
While it is down, the node holds its events. Without a token, it admits only the local users whom
the node admits.

Examples:
    roamcast gateway --roster roster.toml
    roamcast gateway --filter "kind = 'temp'" --mqtt mqtt://broker.local
"""

import argparse
import logging
import os
import signal
from pathlib import Path

from roamcast.errors import Refused
from roamcast_gateway.collector import joined_filter
from roamcast_gateway.gateway import Gateway, Settings
from roamcast_gateway.mqtt import BridgeSettings, topics
from roamcast_gateway.mqtt.broker import Broker
from roamcast_gateway.retention import Retention
from roamcast_gateway.search import Query
from roamcast_gateway.web.guard import check_token, listen
from roamcast_gateway.web.server import Server
from roamcast_host import roster
from roamcast_host.files import read_text, refuse_exposed
from roamcast_host.protocol import state_folder
from roamcast_tools.cli._parser import Parser
from roamcast_tools.cli._values import number, path
from roamcast_tools.common.sudo.caller import Needs, step_down

_MOST = 10**9
_positive = number(10**-6, _MOST)


def configure(parser: Parser) -> None:
    add = parser.add
    add("--state")
    add("--listen HOST:PORT", "the page's address", default="127.0.0.1:8750")
    add(
        "--filter FILTER",
        "store what matches, besides telemetry; may be repeated (default: everything)",
        action="append",
        default=[],
    )
    add("--roster")
    add(
        "--token-file FILE",
        "the token that clients must give; needed off loopback (default: $ROAMCAST_TOKEN)",
        type=path,
    )
    add(
        "--retain-mb N",
        "past this size, delete the oldest events",
        type=number(1, _MOST),
        default=Retention().megabytes,
    )
    add("--retain-days N", "also delete events older than this", type=_positive)
    add(
        "--files-mb N",
        "past this size, delete the oldest files; with 0, receive none",
        type=number(0, _MOST),
        default=Settings.file_megabytes,
    )
    add(
        "--publish-rate N",
        "events a second that HTTP and MQTT may put into the mesh",
        type=_positive,
        default=20,
    )
    parser.begin_section("MQTT")
    add("--mqtt URL", "the broker: mqtt://[USER@]HOST[:PORT], or mqtts:// for TLS")
    add(
        "--mqtt-password-file FILE",
        "the user's password (default: $ROAMCAST_MQTT_PASSWORD)",
        type=path,
    )
    add("--mqtt-ca FILE", "trust this authority, not the system's", type=path)
    add("--mqtt-cert FILE", "a client certificate, as PEM", type=path)
    add("--mqtt-key FILE", "its key, if that is in a file of its own", type=path)
    add("--mqtt-version", "what the broker speaks (default: 5)", choices=("5", "3.1.1"))
    add("--mqtt-topic TEMPLATE", f"where events go (default: {topics.DEFAULT_TEMPLATE})")
    add("--mqtt-filter FILTER", "send only the stored events that match")
    add(
        "--mqtt-in TOPIC",
        "publish this topic's messages into the mesh; takes + and #; may be repeated",
        action="append",
    )
    add(
        "--mqtt-replies TOPIC",
        "allow only such response topics; takes + and #; may be repeated",
        action="append",
    )
    add(
        "--home-assistant PREFIX",
        "announce nodes and their values under this discovery prefix (default: %(const)s)",
        nargs="?",
        const="homeassistant",
    )


def run(args: argparse.Namespace) -> int:
    logging.basicConfig(level=logging.INFO, format="roamcast gateway: %(message)s")
    state = state_folder(args.state)
    settings = Settings(
        state,
        joined_filter(args.filter),
        roster.find(args.roster, Path(state)),
        Retention(args.retain_mb, args.retain_days),
        args.publish_rate,
        _bridge(args),
        args.files_mb,
    )
    if token := _secret(args.token_file, "token file", "ROAMCAST_TOKEN"):
        check_token(token, str(args.token_file or "ROAMCAST_TOKEN"))
    with listen(args.listen, token) as listener:
        if args.whole_program:  # only now, since its port and its secrets may be root's
            step_down(Needs(writes=[state]))
        with Gateway(settings) as gateway:
            server = Server(gateway, listener, token)
            for stop in (signal.SIGTERM, signal.SIGINT):
                signal.signal(stop, lambda *_: gateway.stop.set())
            logging.info("the gateway is at %s", server.url)
            gateway.run(server.work)
    return 0


def _bridge(args: argparse.Namespace) -> BridgeSettings | None:
    if args.mqtt is None:
        for name, value in vars(args).items():
            if name.startswith(("mqtt_", "home_")) and value is not None:
                raise Refused(f"--{name.replace('_', '-')} needs --mqtt")
        return None
    password = _secret(args.mqtt_password_file, "password file", "ROAMCAST_MQTT_PASSWORD")
    return BridgeSettings(
        Broker(
            args.mqtt,
            password,
            args.mqtt_ca,
            args.mqtt_cert,
            args.mqtt_key,
            version=args.mqtt_version or "5",
        ),
        topics.Template(topics.DEFAULT_TEMPLATE if args.mqtt_topic is None else args.mqtt_topic),
        Query.read(args.mqtt_filter or ""),
        topics.check_filters(args.mqtt_in or ()),
        None if args.home_assistant is None else topics.check_prefix(args.home_assistant),
        tuple(map(topics.check_filter, args.mqtt_replies or ())),
    )


def _secret(file: Path | None, what: str, variable: str) -> str | None:
    if not file:
        return os.environ.get(variable, "").strip() or None
    secret = read_text(file, what).strip()
    if not secret or "\n" in secret:
        raise Refused(f"the {what} {file} must hold one line, and nothing else")
    refuse_exposed(file, what)
    return secret
