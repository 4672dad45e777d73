"""Takes each frame from the medium to the observer, and to a capture file if one is wanted."""

import time
from pathlib import Path

from roamcast.wire.frame import describe
from roamcast_host.keys import Cipher
from roamcast_tools.emulate.stage import Stage
from roamcast_tools.scenario.plan import Plan


class Frames:
    def __init__(self, plan: Plan, stage: Stage, capture: Path | None) -> None:
        self.count = 0
        self._stage = stage
        # A leaf reports its own frames: on the air, each of its wakes passes for a new boot.
        self._powered = {node.id: node for node in plan.nodes if not node.sleep}
        self._ciphers = [Cipher(stage.key)]
        self._unreported: list[tuple[float, bytes]] = []
        self._pcap = None
        if capture is not None:
            from roamcast_radio.pcap import PcapWriter  # scapy takes a second to import.

            self._pcap = PcapWriter(capture)

    def collect(self) -> None:
        frames = list(self._stage.medium.frames())
        self.count += len(frames)
        self._unreported += frames
        if self._pcap is not None:
            monotonic_to_wall = time.time() - time.monotonic()
            for stamp, frame in sorted(frames):
                self._pcap.write_frame(stamp / 1000 + monotonic_to_wall, frame)

    def report(self) -> None:
        """Only while the observer knows the boot of every node that may be sending."""
        stage = self._stage
        for stamp, frame in self._unreported:
            description = describe(frame, self._ciphers)
            if description and (node := self._powered.get(description["node"])):
                at, link = stamp - stage.clock.origin, node.links[description["link"]]
                stage.observer.frame(at, description, len(frame))
                if link.broadcast and 0 <= at < stage.observer.run.end:
                    stage.meter.accounts[node.id].send(len(frame), link.bitrate)
        self._unreported.clear()

    def close(self) -> None:
        if self._pcap is not None:
            self._pcap.close()
