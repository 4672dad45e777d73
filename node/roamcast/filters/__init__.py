"""Filters: SQL conditions on an event's attributes. docs/use/filters.md describes the language.

`cover` and `index` are imported only by those who want them, so a board pays for neither.
"""

from roamcast.filters.match import matches
from roamcast.memory import unload

TYPE_CHECKING = False
if TYPE_CHECKING:
    from roamcast.filters.form import Filter as Filter

__all__ = ["matches", "parse"]


def parse(text: str) -> "Filter":
    """Raises Refused for a mistake, with a caret at its place, or for a filter past a limit."""
    from roamcast.filters.parser import read

    unload("roamcast.filters.parser")  # a board subscribes seldom, and needs the room
    return read(text)
