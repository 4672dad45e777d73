"""A powered node's settings: its log's level, and any that its app declares.

The app declares them as a dictionary `settings`, which is changed in place, and their `LIMITS`.
"""

from roamcast.errors import Busy
from roamcast.services.saved_keys import SETTINGS
from roamcast.services.settings import REPLY_MS, Settings, read_order

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from roamcast.node import Node
    from roamcast.services.notices import Notice


def apply_settings(
    node: "Node",
    app: object,
    saved: bytes,
    notice: "Notice | None",
    on_saved: "Callable[[bytes], None]",
) -> None:
    """Puts the saved settings into effect, then obeys the order if it is for this node."""
    journal = node.journal
    values = getattr(app, "settings", {})
    limits = dict(getattr(app, "LIMITS", {}))
    level = values["log"] = "full" if journal.full else "brief" if journal.on else "off"
    limits["log"] = ("brief", "full") if journal.on else ("off",)
    settings = Settings(values, limits, saved)
    reply = notice and settings.obey(notice.topic, notice.serial, read_order(notice.body, node.id))
    chosen = values.pop("log")
    if chosen != level:
        _set_level(node, chosen)
    if reply:
        node.saves.update(settings.saves)
        on_saved(settings.saves[SETTINGS] or b"")
        try:
            node.publish(reply, node.clock.now, REPLY_MS)
        except Busy:  # it has no room to keep the reply
            node.publish(reply, node.clock.now)


def _set_level(node: "Node", level: str) -> None:
    """An analysis takes a boot's log for full only if it says so and has no `counters`."""
    journal = node.journal
    journal.full = level == "full"
    if node.records and node.records[0]["type"] == "boot":  # a saved level holds from the start
        node.records[0]["level"] = level
    journal.summarise()
    if not (journal.full or journal.summarised):
        journal.summarised = True
        node.clock.every(60_000, journal.summarise)
