"""Store a network's events, and serve them as a live page, an HTTP API and to MQTT.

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
from roamcast_tools.cli._parser import Parser, one_of
from roamcast_tools.cli._values import number, path

_MQTT_VERSIONS = ("5", "3.1.1")
_MOST = 10**9
_positive = number(10**-6, _MOST)


def configure(parser: Parser) -> None:
    add = parser.add
    add("--state")
    add("--listen", "the page's address", default="127.0.0.1:8750", metavar="HOST:PORT")
    add(
        "--filter",
        "store what matches, besides telemetry; may be repeated (default: everything)",
        action="append",
        default=[],
        metavar="FILTER",
    )
    add("--roster")
    add(
        "--token-file",
        "the token that clients must give; needed off loopback (default: $ROAMCAST_TOKEN)",
        type=path,
        metavar="FILE",
    )
    add(
        "--retain-mb",
        "past this size, delete the oldest events",
        type=number(1, _MOST),
        default=Retention().megabytes,
        metavar="N",
    )
    add("--retain-days", "also delete events older than this", type=_positive, metavar="N")
    add(
        "--publish-rate",
        "events a second that HTTP and MQTT may put into the mesh",
        type=_positive,
        default=20,
        metavar="N",
    )
    _configure_mqtt(parser)


def _configure_mqtt(parser: Parser) -> None:
    add = parser.add_argument_group("MQTT").add_argument
    add("--mqtt", metavar="URL", help="the broker: mqtt://[USER@]HOST[:PORT], or mqtts:// for TLS")
    add(
        "--mqtt-password-file",
        type=path,
        metavar="FILE",
        help="the user's password (default: $ROAMCAST_MQTT_PASSWORD)",
    )
    add("--mqtt-ca", type=path, metavar="FILE", help="trust this authority, not the system's")
    add("--mqtt-cert", type=path, metavar="FILE", help="a client certificate, as PEM")
    add("--mqtt-key", type=path, metavar="FILE", help="its key, if that is in a file of its own")
    add(
        "--mqtt-version",
        choices=_MQTT_VERSIONS,
        type=one_of(_MQTT_VERSIONS),
        help="what the broker speaks (default: 5)",
    )
    add(
        "--mqtt-topic",
        metavar="TEMPLATE",
        help=f"where events go (default: {topics.DEFAULT_TEMPLATE})",
    )
    add("--mqtt-filter", metavar="FILTER", help="send only the stored events that match")
    add(
        "--mqtt-in",
        action="append",
        metavar="TOPIC",
        help="publish this topic's messages into the mesh; takes + and #; may be repeated",
    )
    add(
        "--home-assistant",
        nargs="?",
        const="homeassistant",
        metavar="PREFIX",
        help="announce nodes and their values under this discovery prefix (default: %(const)s)",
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
    )
    if token := _secret(args.token_file, "token file", "ROAMCAST_TOKEN"):
        check_token(token, str(args.token_file or "ROAMCAST_TOKEN"))
    with listen(args.listen, token) as listener, Gateway(settings) as gateway:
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
    )


def _secret(file: Path | None, what: str, variable: str) -> str | None:
    if not file:
        return os.environ.get(variable, "").strip() or None
    secret = read_text(file, what).strip()
    if not secret or "\n" in secret:
        raise Refused(f"the {what} {file} must hold one line, and nothing else")
    refuse_exposed(file, what)
    return secret
