"""How a plan is to be emulated."""

from dataclasses import dataclass
from pathlib import Path

MEDIA = ("auto", "namespaces", "relay")


@dataclass(frozen=True, kw_only=True)
class Options:
    medium: str = "auto"
    stay: bool = False
    """Go on after the plan's end, until interrupted."""
    capture: Path | None = None
    gateway: str | None = None
    """HOST:PORT for the live page."""
    gateway_node: int | None = None
    """The first powered node, unless given."""
    progress: bool = True
