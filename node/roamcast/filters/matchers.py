"""The choice between scanning all filters and an index, which a board has no room for."""

import sys

from roamcast.filters.match import Matcher

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from roamcast.limits import Limits


def new_matcher(limits: "Limits") -> "Any":
    if sys.implementation.name == "cpython" and limits.subscriptions > 16:
        from roamcast.filters.index import Index

        return Index()
    return Matcher()
