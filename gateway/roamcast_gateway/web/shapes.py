"""The answers' shapes, for /openapi.json."""

from typing import Any, Literal

from pydantic import BaseModel, Field

JSON = "application/json"
EVENT_BODY = {
    "requestBody": {
        "required": True,
        "content": {JSON: {"schema": {"type": "object"}, "example": {"kind": "temp", "value": 21}}},
    }
}
STREAM: dict[int | str, dict[str, Any]] = {
    200: {"description": "Each `data` line is an Event", "content": {"text/event-stream": {}}}
}


class Error(BaseModel):
    error: str


UNANSWERED: dict[int | str, dict[str, Any]] = {
    404: {"model": Error, "description": "No node is known to subscribe to the request"},
    504: {"model": Error, "description": "No reply came within the timeout"},
}


class Event(BaseModel):
    id: str
    source: int
    age_ms: int = Field(description="Time since publication")
    time: str = Field(description="Time of publication, in ISO 8601")
    time_bound: bool = Field(description="Whether it may have been published before `time`")
    attrs: dict[str, Any] = Field(description='Bytes are {"$bytes": BASE64}')
    late: bool = Field(False, description="Only if a later event of its publisher came first")
    asks: bool = Field(False, description="Only if it is a request")
    expired: bool = Field(False, description="Only if it is now older than its `expires`")


class Events(BaseModel):
    events: list[Event]
    next: str | None = Field(description="The cursor of the following page, if there is one")
    latest: int = Field(description="As `after`, makes /api/stream go on from this answer")


class Published(BaseModel):
    id: str


class Replies(BaseModel):
    replies: list[Event]


class File(BaseModel):
    id: str = Field(description="For /api/files/{id}")
    name: str
    size: int
    sha256: str
    source: int
    time: str = Field(description="When it arrived, in ISO 8601")
    attrs: dict[str, Any]


class Files(BaseModel):
    files: list[File]
    count: int = Field(description="Of all that are held")


class Position(BaseModel):
    lat: float
    lon: float


class Neighbour(BaseModel):
    id: int
    quality: float = Field(description="The share of its frames that this node receives")


class Value(BaseModel):
    kind: str
    attribute: str
    value: float | bool | str = Field(description="Text only from a `latest` event")
    unit: str
    age_ms: int
    time_bound: bool = Field(description="Whether it may be older than that")


class Node(BaseModel):
    id: int
    name: str = Field(description="From the roster, or else the id")
    leaf: bool = Field(description="Whether the roster says so")
    state: Literal["alive", "silent", "unknown", "unheard"]
    time: str | None = Field(description="When its newest event was published")
    age_ms: int | None
    interval: float | None = Field(description="Seconds between its reports")
    interval_from: Literal["stated", "telemetry", "observed"] | None
    position: Position | None
    neighbours: list[Neighbour]
    full: list[str] = Field(description="Its tables that have turned something away lately")
    differs: list[str] = Field(description="Which of its app, image and key aren't the usual one")
    telemetry: dict[str, float | str] = Field(description="The rest of its latest report")
    values: list[Value]


class Nodes(BaseModel):
    nodes: list[Node]
