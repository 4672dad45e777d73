"""Runs a plan on real daemons, on an emulated network.

What this module exports is public; `docs/use/testing.md` describes it. The rest is internal.

A run is a chain of processes, so that nothing outlives it:

    launch      checks the plan, picks a medium, and starts the rest
    supervisor  outlives the caller, and kills whatever the run leaves behind
    sandbox     the namespaces that the `namespaces` medium lives and dies in

A `medium` carries the frames. `bridged` is a `network` of namespaces with the nftables rules of
`reception` and a `capture` at each bridge; `relay` forwards UDP on loopback. `world` says who hears
whom at any time, and `load` whether the machine kept up.

On top of that, `run` is the run as a whole, and `actor` one node's part of the plan. A
`daemon_actor` works a `daemon`, which is a node's process, and the scenario's `program` beside it.
A `leaf_actor` works a `leaf`, which needs no process. `control` is the socket through which
`Emulation`, in `api`, and `roamcast exec` reach a run. `live_page` puts the gateway's page on it.
"""

from roamcast_tools.emulate.api import Emulation, Missed
from roamcast_tools.emulate.daemon import NodeFailed
from roamcast_tools.emulate.program import ProgramFailed
from roamcast_tools.emulate.sandbox import Unavailable

__all__ = ["Emulation", "Missed", "NodeFailed", "ProgramFailed", "Unavailable"]
