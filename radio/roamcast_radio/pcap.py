"""Writes captures as pcap, which Wireshark, tcpdump and `roamcast sniff` read."""

from contextlib import ExitStack
from pathlib import Path

from scapy.utils import RawPcapWriter

from roamcast.errors import Refused
from roamcast.wire.frame import sender_id
from roamcast_radio.packet import ETHERTYPE, EVERYBODY, wrap

ETHERNET, RADIOTAP = 1, 127  # pcap's link types


class PcapWriter(ExitStack):
    """Makes a new file, and never replaces one. Times are seconds since 1970."""

    def __init__(self, path: Path, link_type: int = ETHERNET) -> None:
        super().__init__()
        try:
            self._file = self.enter_context(path.open("xb"))
        except OSError as error:
            raise Refused(f"can't write the capture {path}: {error.strerror}") from None
        self._writer = RawPcapWriter(self._file, linktype=link_type)
        self._writer.write_header(None)

    def write(self, seconds: float, packet: bytes) -> None:
        whole, micro = divmod(round(seconds * 1e6), 10**6)
        self._writer.write_packet(packet, sec=whole, usec=micro)

    def write_frame(self, seconds: float, frame: bytes) -> None:
        """A Roamcast frame as a `packet:` link sends it, from the address 02:00:NODE_ID."""
        sender = b"\2\0" + sender_id(frame).to_bytes(4)
        self.write(seconds, EVERYBODY + sender + ETHERTYPE.to_bytes(2) + wrap(frame))

    def flush(self) -> None:
        self._file.flush()
