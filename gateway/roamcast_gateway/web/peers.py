"""Which local user is behind a loopback connection, and whether the node's socket admits them."""

import os
import pwd
import socket
import stat
import struct
from contextlib import suppress
from ipaddress import ip_address
from pathlib import Path

from roamcast_host.protocol import SOCKET

Address = tuple[str, int]

# From sock_diag(7): a netlink header, then inet_diag_req_v2 or inet_diag_msg.
_NETLINK_SOCK_DIAG, _BY_FAMILY, _REQUEST = 4, 20, 1
_HEADER = struct.Struct("=IHH8x")
_QUESTION = struct.Struct("=BB2xi36s4xq")  # family, protocol, states, ends, cookie
_ANSWER = struct.Struct("=4x4s56xII")  # ports, user, inode
_ANY = -1


def user_at(client: Address, server: Address) -> int | None:
    """The owner of a TCP connection's client end, or None if the kernel doesn't say."""
    hosts = [ip_address(host) for host, _ in (client, server)]
    family = socket.AF_INET if hosts[0].version == 4 else socket.AF_INET6
    ports = struct.pack("!HH", client[1], server[1])
    ends = ports + b"".join(host.packed.ljust(16, b"\0") for host in hosts)
    question = _QUESTION.pack(family, socket.IPPROTO_TCP, _ANY, ends, _ANY)
    try:
        with socket.socket(socket.AF_NETLINK, socket.SOCK_DGRAM, _NETLINK_SOCK_DIAG) as kernel:
            kernel.send(_HEADER.pack(_HEADER.size + len(question), _BY_FAMILY, _REQUEST) + question)
            answer = kernel.recv(4096, socket.MSG_DONTWAIT)
    except (AttributeError, OSError):  # not Linux, or built without sock_diag
        return None
    if _HEADER.unpack_from(answer)[1] != _BY_FAMILY:
        return None
    found, user, inode = _ANSWER.unpack_from(answer, _HEADER.size)
    # A closed end has no inode, and passes for root's. For one that is gone, a listener may answer.
    return user if inode and found == ports else None


class Admission:
    """Root, whoever started the gateway, the node's owner and the members of its --group."""

    def __init__(self, state: Path) -> None:
        self._socket = state / SOCKET
        self._seen: os.stat_result | None = None
        self._look()

    def admits(self, user: int) -> bool:
        self._look()
        # The browser of one who typed `sudo` is not root's.
        if user in (0, os.geteuid()) or str(user) == os.environ.get("SUDO_UID"):
            return True
        if self._seen is None:
            return False
        shared = bool(self._seen.st_mode & stat.S_IWGRP)
        return user == self._seen.st_uid or (shared and self._seen.st_gid in _groups(user))

    def _look(self) -> None:
        with suppress(OSError):  # while the node is away, those whom it last admitted may ask
            self._seen = self._socket.stat()


def _groups(user: int) -> list[int]:
    try:
        account = pwd.getpwuid(user)
    except KeyError:
        return []
    return os.getgrouplist(account.pw_name, account.pw_gid)
