"""How large a trace may be. Each limit is far above real use and is checked before the work."""

MAX_NODES = 20_000
MAX_NODE_ID = 2**32 - 1
MAX_UNPACKED_BYTES = 128 * 2**20
MAX_LINES = 4_000_000
MAX_RECORDING_BYTES = 32 * 2**20  # of GPX, KML or TCX
MAX_MAGNITUDE = 1e12  # of any number: seconds, metres
MAX_NEARBY_PAIRS = 5_000_000
