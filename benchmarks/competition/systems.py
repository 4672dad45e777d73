"""The systems that compete, and how the two peers are configured."""

import json
import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from benchmarks.competition.air import radio
from benchmarks.competition.peer import PeerStation, address
from benchmarks.competition.prepare import locate
from benchmarks.competition.station import Station, roamcast

from roamcast_tools.emulate.network import Network
from roamcast_tools.scenario.plan import Plan

_LONGEST_BACK_OFF = "ipv4/tcp_rto_max_ms"
_MOSQUITTO = """
listener 1883
allow_anonymous true
user root
set_tcp_nodelay true
max_inflight_messages 0
max_queued_messages 0
"""


def is_handicapped(system: str) -> bool:
    """On an older kernel, TCP is slow to notice that a broken route has been mended."""
    return system == "mqtt" and not Path("/proc/sys/net", _LONGEST_BACK_OFF).exists()


def mqtt(plan: Plan, network: Network, folder: Path) -> Mapping[int, Station]:
    device, broker = radio(plan, network), _most_central(plan)
    kernel = {
        # babeld speaks IPv6 to its neighbours, and sets up forwarding by itself.
        f"ipv6/conf/{device}/accept_dad": 0,
        f"ipv6/conf/{device}/router_solicitations": 0,
        f"ipv6/conf/{device}/disable_ipv6": 0,
        f"ipv4/conf/{device}/send_redirects": 0,
        f"ipv4/conf/{device}/accept_redirects": 0,
        f"ipv4/conf/{device}/rp_filter": 0,
        "ipv4/tcp_timestamps": 0,  # 12 bytes of every segment.
    }
    if not is_handicapped("mqtt"):
        kernel[_LONGEST_BACK_OFF] = 1000
    babeld = [
        *(locate("babeld"), "-c", "/dev/null", "-I", ""),
        # Count hops, and change routes at once: with retries, a link's history says little.
        *("-C", "smoothing-half-life 0"),
        *("-C", "default type wireless link-quality false hello-interval 1"),
    ]
    (folder / "mosquitto.conf").write_text(_MOSQUITTO)
    stations = {}
    for node in (spec.id for spec in plan.nodes):
        station = PeerStation(node, plan, network, folder, ["mqtt", str(node), address(broker)])
        station.configure(32, kernel)
        station.spawn([*babeld, "-S", str(folder / f"{node}.babel"), device])
        stations[node] = station
    stations[broker].spawn([locate("mosquitto"), "-c", str(folder / "mosquitto.conf")])
    return stations


def _most_central(plan: Plan) -> int:
    """The node that will stay nearest to the others, which no real operator could know."""
    moments = [plan.topology.positions(at) for at in range(plan.measure_from, plan.end, 1000)]

    def remoteness(node: int) -> float:
        return sum(math.dist(places[node], to) for places in moments for to in places.values())

    return min((node.id for node in plan.nodes), key=remoteness)


def zenoh(plan: Plan, network: Network, folder: Path) -> Mapping[int, Station]:
    stations = {}
    for node in (spec.id for spec in plan.nodes):
        config = json.dumps(_router(node, radio(plan, network)))
        stations[node] = PeerStation(node, plan, network, folder, ["zenoh", config])
        stations[node].configure(24, {})
    return stations


def _router(node: int, device: str) -> dict[str, Any]:
    return {
        "mode": "router",  # No other mode forwards over several hops.
        "id": f"{node + 1:x}",  # One byte in each link state, where a random id takes 16.
        "listen": {"endpoints": [f"udp/{address(node)}:7447"]},
        "scouting": {
            "multicast": {"interface": device, "autoconnect": {"router": ["router"]}},
            "gossip": {"enabled": False},
        },
        "timestamping": {"enabled": False},
        "transport": {
            "unicast": {"open_timeout": 1000, "accept_timeout": 1000, "qos": {"enabled": False}},
            # Unicast is all but lossless, so two keep-alives in a lease are enough.
            "link": {"tx": {"lease": 1000, "keep_alive": 2}},
        },
    }


SYSTEMS = {
    **dict.fromkeys(("adaptive", "flood", "mpl", "smf"), roamcast),
    "mqtt": mqtt,
    "zenoh": zenoh,
}
