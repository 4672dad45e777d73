"""The child process that sets up a Wi-Fi interface for a node, or puts it back.

pyroute2 and scapy would double a node's memory for good, and it needs them only for a moment.
The request is this program's argument, and the answer its output, both as JSON.
"""

import gc
import json
import os
import sys
from contextlib import suppress
from typing import Any

from pyroute2 import NetlinkError

from roamcast.errors import Refused
from roamcast_radio.adapter import Adapter
from roamcast_radio.obstacles import obstacles
from roamcast_radio.setting import Setting


def tune(adapter: Adapter, wanted: Setting) -> dict[str, Any]:
    """Succeeds, or leaves the interface as it was."""
    facts = adapter.facts()
    for obstacle in obstacles(facts, wanted):
        raise Refused(f"{obstacle.cause}: {obstacle.remedy}")
    try:
        adapter.apply(wanted)
        answer = {"before": facts.setting, "family": adapter.family}
        if wanted.mode == "monitor":
            answer["template"] = _template(adapter.sender()).hex()
    except BaseException:
        with suppress(Refused):
            adapter.apply(facts.setting)
        raise
    return answer


def _template(sender: str) -> bytes:
    from scapy.config import conf

    conf.route_autoload = conf.route6_autoload = False  # a third of scapy's start-up time
    from roamcast_radio.layers import espnow_broadcast

    return bytes(espnow_broadcast(sender))


def restore(adapter: Adapter, before: Setting) -> dict[str, Any]:
    if not adapter.facts().connected:  # else another program has it by now
        adapter.apply(before)
    return {}


def main(task: str, name: str, setting: list[Any]) -> dict[str, Any]:
    try:
        with Adapter(name) as adapter:
            return {"tune": tune, "restore": restore}[task](adapter, Setting(*setting))
    except (Refused, NetlinkError, OSError) as error:  # the adapter can vanish at any step
        return {"refused": str(error)}


if __name__ == "__main__":
    gc.disable()  # collecting only costs a process that is about to end
    with suppress(BrokenPipeError):  # the node that asked has been killed meanwhile
        print(json.dumps(main(*json.loads(sys.argv[1]))), flush=True)
    os._exit(0)  # and so does taking the libraries apart
