"""Who may ask: where the gateway listens, its users or token, and what other sites may do."""

import hmac
import ipaddress
import re
import socket

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from roamcast.errors import Refused
from roamcast_gateway.rate import Rate
from roamcast_gateway.web.peers import Admission, user_at

REQUESTS_PER_SECOND = 200
_TOKEN = re.compile(r"[A-Za-z0-9._~+/=-]{16,200}")
_ADDRESS = re.compile(r"(?:\[([0-9A-Fa-f:.]+)\]|([^:\[\]]+))(?::([0-9]{1,5}))?")
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; form-action 'none';"
    " frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}


def check_token(token: str, place: str) -> None:
    if not _TOKEN.fullmatch(token):
        rule = "a token is 16 to 200 letters, digits or ._~+/=-"
        raise Refused(f"{place}: {rule}; try `openssl rand -hex 16`")


def listen(address: str, token: str | None) -> socket.socket:
    parts = _ADDRESS.fullmatch(address)
    if not parts or not parts[3] or int(parts[3]) > 65535:
        raise Refused(f"--listen takes HOST:PORT, such as 127.0.0.1:8750, not {address!r}")
    try:
        family, *_, place = socket.getaddrinfo(parts[1] or parts[2], int(parts[3]))[0]
        if not token and not _is_loopback(str(place[0])):
            raise Refused(
                f"other machines can reach {address}, so it needs a token:"
                " give --token-file, or set ROAMCAST_TOKEN"
            )
        listener = socket.create_server(place, family=family)
    except (OSError, UnicodeError) as error:
        cause = str(getattr(error, "strerror", error)).partition(" (while")[0]
        raise Refused(f"can't listen on {address}: {cause}") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)  # connections inherit it
    return listener


def _is_loopback(host: str) -> bool:
    try:
        return host.lower() == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


class Guard:
    """Stands before every route. The page's own files hold no data, and are open to all.

    Where there is a token, even the owner must give it: a proxy may run as the owner.
    """

    def __init__(self, app: ASGIApp, token: str | None, admission: Admission) -> None:
        self._admission = admission
        self._app = app
        self._token = token
        self._rate = Rate(REQUESTS_PER_SECOND, 5 * REQUESTS_PER_SECOND)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        answer = self._refusal(scope) or self._app
        await answer(scope, receive, send_with_headers)

    def _refusal(self, scope: Scope) -> JSONResponse | None:
        path, headers = scope["path"], Headers(scope=scope)
        host = headers.get("host", "")
        # A site can point its own name at 127.0.0.1 and so pass for this origin (DNS rebinding).
        # It can't make the browser send another name, and it doesn't have the token.
        parts = _ADDRESS.fullmatch(host)
        if self._token is None and not (parts and _is_loopback(parts[1] or parts[2])):
            return error(403, "without a token, the gateway answers only as localhost or 127.0.0.1")
        if path == "/" or path.startswith("/page/"):
            return None
        own_origin = headers.get("origin") in (None, f"http://{host}", f"https://{host}")
        if not own_origin or headers.get("sec-fetch-site", "none") not in ("none", "same-origin"):
            return error(403, "a page from another origin may not use the gateway")
        if self._token is None:
            if problem := self._stranger(scope):
                return error(403, f"{problem} start the gateway with --token-file")
        elif not self._has_token(headers):
            problem = "give the token, as the header `Authorization: Bearer TOKEN`"
            return error(401, problem, {"WWW-Authenticate": "Bearer"})
        if not self._rate.take():
            return busy(429, f"the gateway takes {REQUESTS_PER_SECOND} requests a second")
        return None

    def _stranger(self, scope: Scope) -> str | None:
        ends = scope["client"], scope["server"]
        if not all(ends) or (user := user_at(*ends)) is None:
            return "this system doesn't say which user is asking:"
        if not self._admission.admits(user):
            return f"the node doesn't admit user {user}: join the node's --group, or"
        return None

    def _has_token(self, headers: Headers) -> bool:
        scheme, _, given = headers.get("authorization", "").partition(" ")
        matches = hmac.compare_digest(given.strip().encode(), str(self._token).encode())
        return matches and scheme.lower() == "bearer"


def error(status: int, message: str, headers: dict[str, str] | None = None) -> JSONResponse:
    return JSONResponse({"error": message}, status, headers)


def busy(status: int, message: str) -> JSONResponse:
    return error(status, message, {"Retry-After": "1"})
