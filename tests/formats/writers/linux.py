"""What two daemons, a gateway, a trial and `provision` leave behind."""

import hashlib
import shutil
import time

import samples
from cards import make_card
from gateways import Gateway, Mosquitto
from network import Network
from nodes import PATIENCE, free_ports, roamcast, udp_link, wait_for
from roamcast.services.notices import LONGEST
from roamcast.wire import cbor
from roamcast_gateway import index
from roamcast_gateway.shelf import Shelf
from roamcast_host import destination, identity, protocol
from roamcast_host.client import Client
from roamcast_host.keys import write_keys
from roamcast_host.logs import LogFiles
from roamcast_runtime.topics import SET
from roamcast_tools.field.provision.changes import RECORD, Changes, File, Link
from roamcast_tools.field.provision.system import System
from samples import KEYS, READING

from ..stand_ins import OnAPi, converse

_GPX = """<gpx version="1.1"><trk><trkseg>{}</trkseg></trk></gpx>"""
_POINT = '<trkpt lat="45.5" lon="9.25"><time>{}</time></trkpt>'


def write(out, written, machine):
    write_keys(out / "network.key", KEYS)
    identity.node_id(OnAPi(out), {"10000000abcd"})
    _brief_log(out)
    _shelf(out)
    _provisioning_record(out, machine.folder)
    _conversation(out, machine)
    _kinds(out, machine)
    with Mosquitto(machine.folder) as broker:
        _field(out, machine, broker)


def run(*words):
    done = roamcast(*words)
    assert done.returncode == 0, done.stderr


def _shelf(out):
    shelf = Shelf(str(out), "TRUE", 1)
    (path := out / "gateway-files/a.txt").write_bytes(b"abc")
    digest = hashlib.sha256(b"abc").hexdigest()
    shelf.on_kept(destination.File(str(path), path.name, 3, digest, 11, {"kind": "note"}))


def _brief_log(out):
    network = Network(log="brief")
    for name, number in (("a", 11), ("b", 12)):
        network.boot(name, node_id=number)
    network.join("a", "b").subscribe("b", "kind = 'temp'")
    network.run(2000).publish("a", **READING)
    network.run(60_000)
    for name in "ab":
        files = LogFiles(out / "brief-logs", network[name].boot, 1 << 20, 8)
        files.write(network.records[name])
        files.close()


def _provisioning_record(out, scratch):
    card = make_card(scratch / "rootfs")
    (card / "etc/motd").write_text("the owner's own\n")
    wanted = {"/etc/motd": File(b"ours\n"), "/opt/sample/link": Link("/etc/motd")}
    Changes(System(card), wanted).apply()
    shutil.copy(card / RECORD[1:], out)


def _conversation(out, machine):
    subscribe = protocol.request("subscribe", filter="kind = 'temp'", name="archive")
    requests = [
        [subscribe],
        [protocol.publish_request(READING, 60, False), protocol.request("status")],
        [subscribe, protocol.request("ack", id="none")],
        [protocol.request("unsubscribe", name="archive")],
        [protocol.request("subscribe", filter="kind =")],
    ]
    _record(out / "socket.txt", machine, requests)


def _kinds(out, machine):
    """Kinds of delivery, an order and the start of a transfer, and the state that they leave."""
    request = protocol.request
    subscribe = request("subscribe", filter="n > 0", name="kinds")
    options = [{"keep_ms": 3_600_000}, {"latest": "x"}, {"latest": "x"}, {"urgent": True}]
    publishes = [request("publish", attrs={"n": n}, **each) for n, each in enumerate(options, 1)]
    requests = [
        [subscribe],
        publishes,
        [request("publish", attrs={"n": 0}, expires_ms=9000)],
        [request("request", attrs={"n": 5}, timeout_ms=1, count=2, stream=True)],
        [request("send", attrs={}, name="a.txt", size=2), request("data", data="YWI=")],
        [request("post", topic=SET, body=cbor.encode([[9], {"n": 1}]), lifetime_ms=LONGEST)],
        [request("receive", filter="TRUE"), request("decide", file=1, state="unwanted")],
    ]
    node = _record(out / "kinds.txt", machine, requests)
    node.command.stop()
    _keep_state(node, out / "kinds.state")


def _keep_state(node, path):
    path.write_bytes((node.state / "state").read_bytes().rstrip(b"\0") + bytes(16))


def _record(path, machine, requests):
    requests = [[line.decode().strip() for line in lines] for lines in requests]
    node = machine.node(path.stem, "--open", "--id=7", "--link", _link(*free_ports(2)))
    connections = [
        "".join([*(f"> {line}\n" for line in asked), *(f"< {line}\n" for line in told)])
        for asked, told in zip(requests, converse(node.state, requests), strict=True)
    ]
    path.write_text("\n".join(connections))
    return node


def _link(*ports):
    return udp_link(*ports) + ",name=radio"


def _field(out, machine, broker):
    one, two = free_ports(2)
    (machine.folder / "place").write_text("45.5 9.25")
    key = ("--key", out / "network.key")
    base = machine.node("base", *key, "--id=1", "--link", _link(one, two))
    words = ("--position", f"file:{machine.folder}/place", "--log-file-kb=8")
    far = machine.node("far", *key, "--id=2", "--link", _link(two, one), *words)
    listener = broker.client("roamcast/events/#")
    bridge = ("--mqtt", broker.url, "--mqtt-filter", "kind = 'temp'", "--mqtt-in", "valves/#")
    gateway = Gateway(machine, base.state, *bridge, "--home-assistant")
    base.wait_for_neighbours(far)
    wait_for(lambda: gateway.status()["mqtt"]["connected"])
    far.publish(keep=60, **READING)
    (out / "mqtt.json").write_text(wait_for(lambda: listener.heard)[0].payload.decode() + "\n")
    wait_for(lambda: gateway.events("roamcast = 'telemetry' AND lat > 0"))
    _trial(out, machine.folder, base, far)
    _state(out, base, far)
    with Client(base.state) as client:  # a block, so that the database has an index
        list(client.publish_all({"kind": "count", "n": n % 8} for n in range(index.BLOCK)))
    wait_for(lambda: len(gateway.events("kind = 'count'", limit=5000)) == index.BLOCK)
    assert gateway.command.stop() == 0
    for ending in ("csv", "jsonl", "parquet"):
        run(
            "export",
            "--state",
            base.state,
            "--filter=kind = 'temp'",
            "--out",
            out / f"export.{ending}",
        )
    (kept := machine.folder / "database").mkdir()
    shutil.copy(base.state / "gateway.db", kept)
    samples.pack(kept, out / "gateway.tar.xz")


def _trial(out, scratch, base, far):
    state = ("--state", base.state)
    times = ("--lead=1", "--warmup=2", "--duration=3", "--drain=1", "--wait=3")
    workload = ("--rate=2", "--patterns=1", "--per-event=1", "--per-subscriber=1")
    run("trial", "start", "sample", "--stack=adaptive", "--subscriber=1", *times, *workload, *state)
    run("trial", "mark", "gate opened", *state)
    wait_for(lambda: not base.status()["trial"] and not far.status()["trial"])
    now = time.strftime("%FT%TZ", time.gmtime())
    (scratch / "walk.gpx").write_text(_GPX.format(_POINT.format(now)))
    collected = scratch / "collected"
    sources = ("--card", far.state, "--gpx", f"1={scratch}/walk.gpx")
    run("trial", "collect", "--out", collected, *sources, *state)
    samples.pack(collected, out / "trial.tar.xz")


def _state(out, base, far):
    """Held events, one of each fate; a kept event; a setting; and a trial that is yet to begin."""
    with Client(far.state) as client:
        archive = client.subscribe("kind = 'valve'", name="archive")
        for number in (1, 2):
            base.publish(keep=3600, kind="valve", n=number)
            event = archive.get(PATIENCE)
            if number == 1:
                archive.ack(event)
    wait_for(lambda: not far.status()["named"][0]["attached"])
    base.publish(keep=3600, kind="valve", n=3)
    wait_for(lambda: far.status()["named"][0]["held"] == 2)
    run("set", 2, "log=brief", "--state", base.state)
    run(
        "trial",
        "start",
        "later",
        "--stack=flood",
        "--lead=3600",
        "--wait=3",
        "--force",
        "--state",
        base.state,
    )
    wait_for(lambda: far.status()["trial"])
    base.kill()  # so that it takes nothing more, and still holds what it has published
    far.publish(keep=86400, kind="parcel", n=4)
    far.command.stop()
    for node, name in ((base, "publisher.state"), (far, "subscriber.state")):
        _keep_state(node, out / name)
    base.start()
