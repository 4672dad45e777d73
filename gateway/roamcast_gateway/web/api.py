"""The routes. docs/use/gateway.md describes them, and /openapi.json is made from this file."""

from pathlib import Path
from typing import Annotated, Any, Literal

import anyio
from fastapi import Depends, FastAPI, Header, Request, Response
from fastapi import Query as Parameter
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from xstatic.pkg import d3

from roamcast.errors import Busy, NoReply, NoSubscriber, Refused
from roamcast.wire.options import LONGEST
from roamcast_gateway import database, search
from roamcast_gateway.database import Damaged
from roamcast_gateway.gateway import Gateway
from roamcast_gateway.publisher import LONGEST_TIMEOUT, REPLIES, TIMEOUT_SECONDS, TooFast
from roamcast_gateway.search import Query
from roamcast_gateway.shelf import MOST_FILES
from roamcast_gateway.web import metrics, shapes
from roamcast_gateway.web.asking import Askers
from roamcast_gateway.web.guard import busy, error
from roamcast_gateway.web.stream import Streams
from roamcast_host import jsonform
from roamcast_host.protocol import KEEP_SECONDS, REQUEST_BYTES

VERSION = 1
_PAGE = Path(__file__).with_name("page")
_SEARCHES = 3  # at once; more would only share the same cores and take more memory
_BODY_SECONDS = 10

Filter = Annotated[str, Parameter(description="A condition, such as kind = 'temp' AND value > 30")]
Source = Annotated[int | None, Parameter(ge=0, lt=2**32, description="Only this node's events")]
Time = Annotated[str, Parameter(description="ISO 8601, Unix time, or an age such as 15m or 7d")]
Place = Annotated[int | None, Parameter(ge=0, lt=2**63, description="Start after this `latest`")]

Urgent = Annotated[bool, Parameter(description="Whether it goes first in every queue")]


def make_app(gateway: Gateway) -> FastAPI:
    app = FastAPI(
        title="Roamcast gateway",
        version=str(VERSION),
        # Both viewers load their scripts from the internet.
        docs_url=None,
        redoc_url=None,
        responses={"4XX": {"model": shapes.Error}, "503": {"model": shapes.Error}},
    )
    _add_event_routes(app, gateway)
    _add_publishing_routes(app, gateway)
    _add_network_routes(app, gateway)
    _add_file_routes(app, gateway)
    _add_page(app)
    for kind in (Refused, Busy, NoReply, OSError, HTTPException, RequestValidationError):
        app.add_exception_handler(kind, _explain)
    return app


def _add_event_routes(app: FastAPI, gateway: Gateway) -> None:
    searches = anyio.CapacityLimiter(_SEARCHES)
    streams = Streams(gateway)

    @app.get("/api/events", response_model=shapes.Events)
    async def events(
        filter: Filter = "",
        source: Source = None,
        since: Time = "",
        until: Time = "",
        limit: Annotated[int, Parameter(ge=1, description="The most events to give")] = 100,
        cursor: Annotated[str, Parameter(description="The `next` of the page before")] = "",
        order: Literal["newest", "oldest"] = "newest",
    ) -> Response:
        """Stored events, by time of publication."""
        query = Query.read(filter, source, since, until)

        def answer() -> Response:
            with database.reading(gateway.store.path) as db:
                page = search.search(db, query, limit, cursor, order == "oldest")
                found = [event.fields() for event in page.events]
                return _json({"events": found, "next": page.next, "latest": database.last_seq(db)})

        return await anyio.to_thread.run_sync(answer, limiter=searches)

    @app.get("/api/stream", response_class=Response, responses=shapes.STREAM)
    async def stream(
        filter: Filter = "",
        source: Source = None,
        after: Place = None,
        last_event_id: Annotated[int | None, Header(ge=0, lt=2**63)] = None,
    ) -> Response:
        """Events as they are stored, as server-sent events."""
        start = after if last_event_id is None else last_event_id
        return streams.open(Query.read(filter, source), start)


def _add_publishing_routes(app: FastAPI, gateway: Gateway) -> None:
    askers = Askers(gateway)

    @app.post("/api/events", response_model=shapes.Published, openapi_extra=shapes.EVENT_BODY)
    def publish(
        attrs: Annotated[jsonform.Attrs, Depends(_read_event)],
        keep: Annotated[float, Parameter(ge=0, le=KEEP_SECONDS, description="As `pub --keep`")] = 0,
        urgent: Urgent = False,
        expires: Annotated[
            float, Parameter(ge=0, le=LONGEST // 1000, description="As `pub --expires`")
        ] = 0,
        latest: Annotated[str, Parameter(description="As `pub --latest`")] = "",
    ) -> Response:
        """Publish an event into the mesh. The body is its attributes."""
        id = gateway.publisher.publish(attrs, keep, urgent=urgent, expires=expires, latest=latest)
        return _json({"id": id})

    @app.post(
        "/api/requests",
        response_model=shapes.Replies,
        responses=shapes.UNANSWERED,
        openapi_extra=shapes.EVENT_BODY,
    )
    async def ask(
        attrs: Annotated[jsonform.Attrs, Depends(_read_event)],
        timeout: Annotated[
            float, Parameter(gt=0, le=LONGEST_TIMEOUT, description="In seconds")
        ] = TIMEOUT_SECONDS,
        count: Annotated[
            int, Parameter(ge=0, le=REPLIES, description="Replies to wait for; 0 for all in time")
        ] = 1,
        urgent: Urgent = False,
    ) -> Response:
        """Ask whoever subscribes to the body's attributes, and give their replies."""
        return _json({"replies": await askers.ask(attrs, timeout, count, urgent)})


def _add_network_routes(app: FastAPI, gateway: Gateway) -> None:
    @app.get("/api/nodes", response_model=shapes.Nodes)
    def nodes() -> Response:
        """Every node that has been heard or is on the roster."""
        return _json({"nodes": gateway.network.nodes()})

    @app.get("/api/trial")
    def trial() -> Response:
        """The progress of the trial that the gateway's node follows, or else how it `ended`."""
        return _json(gateway.trials.look())

    @app.get("/api/status")
    def status() -> Response:
        """The gateway's own state, what is wrong with it, and warnings about nodes."""
        return _json(gateway.status())

    @app.get("/metrics", response_class=Response)
    def prometheus() -> Response:
        """The gateway's counters and each node's latest values, for Prometheus."""
        return Response(metrics.exposition(gateway), media_type=CONTENT_TYPE_PLAIN_0_0_4)


def _add_file_routes(app: FastAPI, gateway: Gateway) -> None:
    @app.get("/api/files", response_model=shapes.Files)
    def files(
        limit: Annotated[int, Parameter(ge=1, description="The most files to list")] = MOST_FILES,
    ) -> Response:
        """The files that the gateway has received, newest first."""
        entries = gateway.shelf.entries()
        return _json({"files": entries[:limit], "count": len(entries)})

    @app.get("/api/files/{id}", response_class=FileResponse)
    def download(id: str) -> Response:
        """A file's content, always as an attachment: a browser must not run what a node sent."""
        for entry in gateway.shelf.entries():
            if entry["id"] == id:
                path, kind = gateway.shelf.path(entry), "application/octet-stream"
                return FileResponse(path, media_type=kind, filename=entry["name"])
        raise HTTPException(404, "there is no such file; it may have been deleted to make room")


def _add_page(app: FastAPI) -> None:
    @app.api_route("/", methods=["GET", "HEAD"], include_in_schema=False)
    def page() -> Response:
        return FileResponse(_PAGE / "index.html")

    app.mount("/page/d3", StaticFiles(directory=d3.BASE_DIR))
    app.mount("/page", StaticFiles(directory=_PAGE))


async def _read_event(request: Request) -> jsonform.Attrs:
    body = bytearray()
    try:
        with anyio.fail_after(_BODY_SECONDS):
            async for chunk in request.stream():
                body += chunk
                if len(body) > REQUEST_BYTES:
                    raise HTTPException(413, jsonform.TOO_LARGE)
    except (TimeoutError, ClientDisconnect):
        raise HTTPException(408, f"the body didn't arrive in {_BODY_SECONDS} s") from None
    # Another site's form can post text, but not JSON.
    if request.headers.get("content-type", "").partition(";")[0].strip().lower() != shapes.JSON:
        raise Refused(f"send the event with the header `Content-Type: {shapes.JSON}`")
    return jsonform.loads(bytes(body))


def _json(value: object) -> Response:
    # The framework's own encoder has no spelling for bytes or infinity.
    return Response(jsonform.dumps(value), media_type=shapes.JSON)


def _explain(_: Request, cause: Any) -> Response:
    match cause:
        case RequestValidationError():
            first = cause.errors()[0]
            return error(400, f"{first['loc'][-1]}: {first['msg']}")
        case HTTPException():
            return error(cause.status_code, cause.detail, dict(cause.headers or {}))
        case TooFast():
            return busy(429, str(cause))
        case NoSubscriber():
            return error(404, str(cause))
        case NoReply():
            return error(504, str(cause))
        case Damaged():
            return error(500, str(cause))
        case Refused():
            return error(400, str(cause))
    return busy(503, str(cause))
