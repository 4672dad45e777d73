"""Serves a gateway over HTTP until it stops."""

import asyncio
import logging
import socket
import threading
import time

import uvicorn
from uvicorn.protocols.http.h11_impl import H11Protocol

from roamcast_gateway.gateway import Gateway
from roamcast_gateway.web.api import make_app
from roamcast_gateway.web.guard import Guard
from roamcast_gateway.web.peers import Admission

CONNECTIONS = 256
_HEAD_BYTES = 1 << 16  # room for the longest filter, percent-encoded


class _Connection(H11Protocol):
    """Makes room for itself: uvicorn waits for a request for ever, as from a phone that left."""

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        self._opened = time.monotonic()
        if len(self.connections) >= CONNECTIONS:
            idle = [each for each in self.connections if type(each) is _Connection and each._idle()]
            if oldest := min(idle, key=lambda each: each._opened, default=None):
                self.connections.discard(oldest)
                oldest.transport.abort()
        super().connection_made(transport)

    def _idle(self) -> bool:
        return self.cycle is None or self.cycle.response_complete


class Server(uvicorn.Server):
    def __init__(self, gateway: Gateway, listener: socket.socket, token: str | None) -> None:
        self._listener = listener
        self._stop = gateway.stop
        config = uvicorn.Config(
            Guard(make_app(gateway), token, Admission(gateway.store.path.parent)),
            http=_Connection,
            ws="none",
            lifespan="off",
            log_config=None,
            log_level=logging.ERROR,
            access_log=False,
            server_header=False,
            proxy_headers=False,
            limit_concurrency=CONNECTIONS + 1,  # uvicorn refuses on reaching it
            h11_max_incomplete_event_size=_HEAD_BYTES,
            timeout_graceful_shutdown=2,
        )
        super().__init__(config)

    @property
    def url(self) -> str:
        host, port = self._listener.getsockname()[:2]
        return f"http://[{host}]:{port}/" if ":" in host else f"http://{host}:{port}/"

    def work(self, _: threading.Event) -> None:
        self.run([self._listener])

    async def on_tick(self, counter: int) -> bool:
        return await super().on_tick(counter) or self._stop.is_set()
