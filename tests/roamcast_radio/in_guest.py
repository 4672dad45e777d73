"""The tests that `test_on_the_air.py` runs in the guest. They share one network, and run in order.

    node 1 ~ ibss ~ node 2 ~ ibss ~ node 3 ~ espnow ~ node 4
    wlan0           wlan1       wlan2  wlan3           wlan4

wlan5 to wlan8 are the tests' own. A new Python process takes ten seconds here, so what needs none
has none.
"""

import asyncio
import json
import re
import signal
import socket
from contextlib import ExitStack, closing, suppress
from pathlib import Path

import pytest
from scapy.layers.dot11 import Dot11, Dot11Beacon, RadioTap
from scapy.utils import rdpcap

import hwsim
import nodes
from nodes import Machine, refusal, roamcast, wait_for
from roamcast.wire.frame import pack, seal
from roamcast_host.client import Client
from roamcast_host.keys import Cipher, new_key, write_key
from roamcast_radio import capture, espnow, ibss, open_radio, tuner, wifi
from roamcast_radio.adapter import Adapter
from roamcast_radio.base import Spec
from roamcast_radio.layers import Roamcast, espnow_broadcast
from roamcast_radio.packet import ETHERTYPE, EVERYBODY, wrap
from roamcast_radio.setting import Setting
from roamcast_tools.cli import main

nodes.PATIENCE = 900
nodes.POLL = 0.5  # asking more often would keep an emulated processor busy
GROUPS = {"wlan0": 17, "wlan1": 3, "wlan2": 2, "wlan3": 4, "wlan4": 4, "wlan5": 8}
LINKS = {
    1: [f"ibss:wlan0,rate=11,bssid={ibss.bssid_of('roamcast')}"],
    2: ["ibss:wlan1"],
    3: ["ibss:wlan2", "espnow:wlan3,channel=6"],
    4: ["espnow:wlan4,channel=6"],
}
UNTOUCHED = Setting("station", up=False, power_save=False)
SAVING_POWER = Setting("station", up=True, power_save=True)

# As under the systemd unit. The last capability only lets it read a checkout in somebody's home.
_CAPABILITIES = "+net_raw,+net_admin,+dac_read_search"
NOT_ROOT = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups", "--no-new-privs"]
NOT_ROOT += [f"--inh-caps={_CAPABILITIES}", f"--ambient-caps={_CAPABILITIES}"]


class Network:
    def __init__(self, machine):
        self.key = machine.folder / "network.key"
        write_key(self.key, new_key())
        self.states = {number: machine.folder / str(number) for number in LINKS}
        self.daemons = {
            number: machine.command(
                *("node", "--id", number, "--key", self.key, "--state", self.states[number]),
                *(f"--link={link}" for link in links),
                prefix=NOT_ROOT,
            )
            for number, links in LINKS.items()
        }

    def client(self, number):
        return Client(self.states[number], nodes.PATIENCE)

    def status(self, number):
        with self.client(number) as client:
            return client.status()

    def neighbours(self, number, field="link"):
        return {each["id"]: each[field] for each in self.status(number)["neighbours"]}

    def wait_for_the_line(self):
        for number, expected in {1: {2}, 2: {1, 3}, 3: {2, 4}, 4: {3}}.items():
            wait_for(lambda: self.neighbours(number).keys() == expected)  # noqa: B023

    def carry(self, source, sink, **attrs):
        """One event from a node to another. It is kept, since a loaded machine may stall a node."""
        with self.client(sink) as receiver, self.client(source) as sender:
            events = receiver.subscribe(f"test = '{attrs['test']}'")
            sent = sender.publish(attrs, nodes.PATIENCE)
            event = events.get(nodes.PATIENCE)
        assert (event.id, event.source, event.attrs) == (sent, source, attrs)


@pytest.fixture(scope="module")
def network(tmp_path_factory):
    for name, groups in GROUPS.items():
        hwsim.place(name, groups)
    with Adapter("wlan0") as adapter:
        adapter.apply(SAVING_POWER)
    folder = tmp_path_factory.mktemp("network")
    folder.chmod(0o777)
    with Machine(folder) as machine:
        network = Network(machine)
        for daemon in network.daemons.values():
            daemon.wait_to_say("is up")
        network.wait_for_the_line()
        yield network
        for daemon in network.daemons.values():
            print(*daemon.messages, sep="")


@pytest.fixture
def spare():
    with Adapter("wlan5") as adapter:
        yield adapter
        adapter.apply(UNTOUCHED)


def setting(name):
    with Adapter(name) as adapter:
        return adapter.setting()


def tune(link):
    """What the child of a node with this link does and answers."""
    spec = Spec(link)
    _, wanted = (ibss if spec.kind == "ibss" else espnow).parse(spec)
    return tuner.main("tune", spec.target, wanted)


def doctor(capsys, *words):
    """Its exit status, and the texts of what isn't well."""
    capsys.readouterr()
    status = main(["doctor", "--json", "--duration=0", *map(str, words)])
    findings = json.loads(capsys.readouterr().out)
    return status, [each["text"] for each in findings if each["level"] != "ok"]


def strangers_frame(node, key):
    return seal(0, 0, node.to_bytes(4) + bytes(8), 0, pack([(4, b"\5")]), [Cipher(key)])


def test_pis_that_start_apart_merge_their_cells_hop_by_hop(monkeypatch):
    """wlan8 founds the lowest cell, and only wlan7 hears it."""
    names = ["wlan6", "wlan7", "wlan8"]
    founded = {"wlan6": "12:00:00:00:00:06", "wlan7": "22:00:00:00:00:07"}
    founded["wlan8"] = lowest = "06:00:00:00:00:08"

    class OnAPi:
        """A tuner whose driver joins a cell that it hears, and else picks its own BSSID."""

        def __init__(self, task, name, wanted):
            with Adapter(name) as adapter:
                if wanted.bssid not in [cell.bssid for cell in adapter.cells()]:
                    wanted = wanted._replace(bssid=founded[name])
            self.result = tuner.main(task, name, wanted)

        def done(self):
            return True

        def answer(self):
            assert "refused" not in self.result
            return self.result

    def cells():
        """Has each radio make its check. pyroute2 wouldn't work inside a running loop."""
        for radio in radios:
            radio._timer.cancel()
            radio._check()
        return [setting(name).bssid for name in names]

    def crosses(sender, receiver):
        cells()
        with suppress(OSError):  # while it rejoins, or nothing has come
            sender.send(b"merged", None)
            return receiver.receive()[0] == b"merged"

    monkeypatch.setattr(wifi, "TunerProcess", OnAPi)
    monkeypatch.setattr(ibss, "SCAN_SECONDS", 2)
    for name, groups in zip(names, (32, 64, 128), strict=True):
        hwsim.place(name, groups)
    with ExitStack() as stack:
        loop = stack.enter_context(closing(asyncio.new_event_loop()))
        radios = [stack.enter_context(closing(open_radio(f"ibss:{name}"))) for name in names]
        for radio in radios:
            radio.watch(loop, print)
        assert cells() == list(founded.values())
        assert [radio.status()["state"] for radio in radios] == ["up"] * 3
        hwsim.place("wlan7", 32 | 64 | 128)
        wait_for(lambda: cells() == [lowest] * 3)
        wait_for(lambda: crosses(radios[0], radios[1]))
        wait_for(lambda: crosses(radios[2], radios[1]))
        assert radios[2].status()["rejoins"] == 0


def test_an_event_crosses_two_hops_of_a_cell(network):
    network.carry(1, 3, test="two hops")
    cell = Setting("adhoc", True, 2412, "roamcast", ibss.bssid_of("roamcast"), power_save=False)
    assert [setting(f"wlan{number}") for number in range(3)] == [cell] * 3


def test_a_node_with_both_links_joins_the_cell_to_espnow(network):
    network.carry(1, 4, test="there")
    network.carry(4, 1, test="back, in fragments", padding="x" * 600)
    wait_for(lambda: network.neighbours(3, "link") == {2: "ibss:wlan2", 4: "espnow:wlan3"})


def test_both_links_give_signal_strength(network):
    def plausible():
        signals = network.neighbours(3, "signal")
        return {number for number, dbm in signals.items() if dbm in range(-100, 0)}

    wait_for(lambda: plausible() == {2, 4})


def test_no_child_stays_with_a_node(network):
    pid = network.daemons[3].process.pid
    assert Path(f"/proc/{pid}/task/{pid}/children").read_text() == ""
    print("with both links,", *re.findall("VmRSS.*", Path(f"/proc/{pid}/status").read_text()))


def test_sniff_reads_the_cell_from_a_monitor(network, spare, tmp_path, capsys):
    hwsim.place("wlan5", 1)
    spare.apply(Setting("monitor", frequency=2412))
    air = tmp_path / "air.pcap"
    assert main(["sniff", "wlan5", f"--key={network.key}", "--count=1", f"--capture={air}"]) == 0
    assert " ibss node " in capsys.readouterr().out
    assert Roamcast in rdpcap(str(air))[0]
    rates = {}
    with capture.Listener("wlan5") as listener:
        for captured in listener.packets(nodes.PATIENCE):
            if Roamcast in (packet := RadioTap(captured.data)):
                rates[packet[Roamcast].node] = packet.Rate
            if len(rates) == 2:
                break
    assert rates == {1: 11, 2: 1}


def test_other_peoples_frames_are_ignored(network):
    """They come from a monitor that shares its radio with a cell, as a bridge's may."""
    hwsim.place("wlan5", 4)
    hwsim.add_interface("mon5", "monitor", radio=5)
    assert "refused" not in tune("ibss:wlan5,channel=6,cell=elsewhere")
    assert "wlan5 holds the radio of mon5 on channel 6" in tune("espnow:mon5")["refused"]
    framing = espnow.Framing(bytes.fromhex(tune("espnow:mon5,channel=6")["template"]))
    sealed = strangers_frame(9, new_key())
    unicast = espnow_broadcast("02:00:00:00:05:00") / sealed
    unicast.addr1 = "02:00:00:00:09:00"
    beacon = (
        RadioTap() / Dot11(addr1="ff:ff:ff:ff:ff:ff", addr2="02:00:00:00:05:00") / Dot11Beacon()
    )
    with socket.socket(socket.AF_PACKET, socket.SOCK_RAW) as air:
        air.bind(("mon5", 0))
        for packet in (unicast, beacon, framing.pack(sealed), framing.pack(b"lights on")):
            air.send(bytes(packet))
    drops = wait_for(lambda: (drops := network.status(4)["drops"]).get("malformed") and drops)
    assert (drops["malformed"], drops["other_key"]) == (1, 1)
    assert 9 not in network.neighbours(4)
    hwsim.remove_interface("mon5")


def test_doctor_names_a_split_cell_and_strangers(network, spare, capsys, monkeypatch):
    words = ["--state", network.states[1], "--key", network.key]
    wait_for(lambda: doctor(capsys, *words) == (0, ["no country is set"]))
    hwsim.place("wlan5", 16)  # heard by node 1 alone, whose `bssid=` keeps it from merging
    tune("ibss:wlan5,bssid=02:00:00:00:00:99")
    split = "the network is split: another cell 'roamcast' has BSSID 02:00:00:00:00:99 on channel 1"
    wait_for(lambda: split in doctor(capsys, *words)[1])

    tune("ibss:wlan5")
    listen = capture.Listener.packets

    def listen_as_strangers_send(listener, seconds):
        with socket.socket(socket.AF_PACKET, socket.SOCK_DGRAM) as air:
            for frame in [strangers_frame(9, new_key()), b"\x20" + bytes(30)] * 2:
                air.sendto(wrap(frame), ("wlan5", ETHERTYPE, 0, 0, EVERYBODY))
        return listen(listener, seconds)

    monkeypatch.setattr(capture.Listener, "packets", listen_as_strangers_send)
    named = {
        "heard 1 neighbour with another key: node 9",
        "heard 1 neighbour with another version than 1: station 02:00:00:00:05:00",
    }
    wait_for(lambda: named <= set(doctor(capsys, *words, "--duration=1")[1]))
    wait_for(lambda: "frames with another key" in " ".join(doctor(capsys, *words)[1]))


def test_a_forbidden_channel_is_refused_and_changes_nothing(spare, tmp_path, capsys):
    link = "ibss:wlan5,channel=13"
    [message] = refusal(
        roamcast("node", "--open", "--state", tmp_path, "--link", link)
    ).splitlines()
    assert "channel 13 is forbidden while no country is set: choose channel= from 1, 2," in message
    assert "channel 13 is forbidden" in tune("espnow:wlan5,channel=13")["refused"]
    assert "wlan5 has no channel 20" in tune("ibss:wlan5,channel=20")["refused"]
    assert spare.setting() == UNTOUCHED
    assert main(["doctor", "--link", link]) == 1
    report = capsys.readouterr().out
    assert "  problem  channel 13 is forbidden while no country is set\n" in report
    print(report)


def test_an_adapter_that_is_unfit_blocked_or_taken_is_refused(network, spare, capsys):
    unfit = hwsim.add_station_only_radio()
    assert tune(f"ibss:{unfit}") == {"refused": f"{unfit} has no ad hoc mode: use another adapter"}
    assert "lo is not a Wi-Fi interface: choose from wlan0," in tune("ibss:lo")["refused"]
    hwsim.block("wlan5", True)
    assert "rfkill blocks wlan5: run `rfkill unblock wifi`" in tune("ibss:wlan5")["refused"]
    _, texts = doctor(capsys, "--link=ibss:wlan5", f"--link=ibss:{unfit}")
    assert {"rfkill blocks wlan5", f"{unfit} has no ad hoc mode"} <= set(texts)
    hwsim.block("wlan5", False)
    assert setting(unfit) == spare.setting() == UNTOUCHED
    with pytest.raises(ValueError, match="another link or node uses wlan0 already"):
        open_radio("espnow:wlan0")
    spare.apply(Setting("mesh_point"))
    spare._ask("JOIN_MESH", MESH_ID=b"theirs", WIPHY_FREQ=2412)
    assert "wlan5 is in use" in tune("ibss:wlan5")["refused"]
    assert spare.setting().mode == "mesh_point"


def test_a_failure_half_way_is_undone(spare):
    """A radio may have one ad hoc interface: the kernel says so only as a second comes up."""
    spare.apply(SAVING_POWER)
    hwsim.add_interface("other5", "adhoc", radio=5)
    with Adapter("other5") as other:
        other.apply(Setting("adhoc"))
    assert "another program uses the radio" in tune("ibss:wlan5")["refused"]
    assert spare.setting() == SAVING_POWER
    hwsim.remove_interface("other5")


def test_links_come_back_after_a_drop_a_block_and_unplugging(network, capsys):
    def state(number):
        return network.status(number)["radios"][0]["state"]

    hwsim.remove_interface("wlan0")
    hwsim.block("wlan1", True)
    hwsim.take_down("wlan4")
    wait_for(lambda: (state(1), state(2)) == ("wlan0 is gone", "rfkill blocks wlan1"))
    status, texts = doctor(capsys, "--state", network.states[2])
    assert status == 1
    assert "ibss:wlan1 waits: rfkill blocks wlan1" in texts
    hwsim.add_interface("wlan0", "station", radio=0)
    hwsim.block("wlan1", False)
    for number in (1, 2, 4):
        network.daemons[number].wait_to_say("is back")
    network.carry(1, 4, test="rejoined")
    rejoins = [radio["rejoins"] for number in LINKS for radio in network.status(number)["radios"]]
    assert rejoins == [1, 1, 0, 0, 1]


def test_an_interface_is_put_back_on_exit(network):
    network.daemons[4].process.send_signal(signal.SIGINT)
    assert network.daemons[1].stop() == network.daemons[4].process.wait(nodes.PATIENCE) == 0
    assert (setting("wlan0"), setting("wlan4")) == (SAVING_POWER, UNTOUCHED)


def test_nodes_follow_a_cell_that_a_pi_has_founded(network, spare):
    theirs = "5e:00:00:00:00:05"
    hwsim.place("wlan5", 1)  # node 3 hears of it only through node 2
    tune(f"ibss:wlan5,bssid={theirs}")
    network.daemons[3].wait_to_say(f"merging with the cell at {theirs}")
    network.daemons[3].wait_to_say("is back")
    network.carry(2, 3, test="merged")
    assert setting("wlan1").bssid == setting("wlan2").bssid == theirs
