"""How large a scenario may be. Each limit is far above real use and is checked before the work."""

MAX_FILE_BYTES = 4 * 2**20
MAX_SECONDS = 31 * 86_400  # warmup, duration and drain together
MAX_EVENTS = 1_000_000
MAX_EVENT_BYTES = 256 * 2**20  # of all events together
MAX_FLOWS = 1000
MAX_SUBSCRIPTIONS = 200_000
MAX_WAYPOINTS = 3_000_000
MAX_METRES = 10_000_000
MAX_DEGREE = 64
