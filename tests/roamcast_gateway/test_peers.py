import os
import socket
from types import SimpleNamespace

import anyio
import httpx
import pytest
from starlette.responses import Response

from roamcast_gateway.web import guard, peers
from roamcast_gateway.web.peers import Admission, user_at

OWNER, MEMBER, STRANGER, GROUP = 61001, 61002, 61003, 61000


@pytest.fixture
def listener():
    with socket.create_server(("127.0.0.1", 0)) as opened:
        yield opened


def test_a_connection_is_its_makers_until_it_is_closed(listener):
    client = socket.create_connection(listener.getsockname())
    ends = client.getsockname(), listener.getsockname()
    with client, listener.accept()[0]:
        assert user_at(*ends) == os.geteuid()
        client.shutdown(socket.SHUT_WR)
        assert user_at(*ends) == os.geteuid()
        client.close()
        assert user_at(*ends) is None


def test_a_listener_does_not_pass_for_a_connection(listener):
    assert user_at(listener.getsockname(), ("127.0.0.1", 1)) is None


def test_those_are_admitted_whom_the_nodes_socket_admits(tmp_path, monkeypatch):
    def admitted():
        return [user for user in (0, OWNER, MEMBER, STRANGER) if admission.admits(user)]

    def node_starts(mode):
        found = SimpleNamespace(st_uid=OWNER, st_gid=GROUP, st_mode=mode)
        admission._socket = SimpleNamespace(stat=lambda: found)

    monkeypatch.setattr(peers, "_groups", lambda user: [GROUP] if user == MEMBER else [])
    admission = Admission(tmp_path)
    assert admitted() == [0]
    node_starts(0o600)
    assert admitted() == [0, OWNER]
    node_starts(0o660)
    assert admitted() == [0, OWNER, MEMBER]
    admission._socket = tmp_path / "gone"
    assert admitted() == [0, OWNER, MEMBER]
    monkeypatch.setenv("SUDO_UID", str(STRANGER))
    assert admitted() == [0, OWNER, MEMBER, STRANGER]


@pytest.mark.parametrize(("user", "status"), [(os.geteuid(), 200), (STRANGER, 403), (None, 403)])
def test_without_a_token_a_stranger_is_told_the_way_in(tmp_path, monkeypatch, user, status):
    async def ask(method):
        app = httpx.ASGITransport(guard.Guard(Response(), None, Admission(tmp_path)))
        async with httpx.AsyncClient(transport=app) as client:
            return await client.request(method, "http://127.0.0.1:8750/api/events")

    monkeypatch.setattr(guard, "user_at", lambda *_: user)
    for method in ("GET", "POST"):
        answer = anyio.run(ask, method)
        assert (answer.status_code, "--token-file" in answer.text) == (status, status == 403)
