"""ESP32 boards on serial ports: putting Roamcast on them, and getting their logs back."""

from roamcast_tools.field.boards.logs import fetch_logs, read_log

__all__ = ["fetch_logs", "read_log"]
