"""A stand-in for the ESP32's `esp32`: ESP-IDF's heap, which is Wi-Fi's and not Python's."""

HEAP_DATA = 1 << 2
_INTERNAL = 1 << 11

free = 30_000  # bytes inside the chip, in one block
blocks = 2  # of that size, each in a region of its own
psram = 0  # bytes outside it, where Wi-Fi puts no buffers


def idf_heap_info(capabilities):
    """For each region: its size, and its free bytes in all, in one block and at their fewest."""
    regions = [(240, 0, 0, 0)] + [(113_840, free, free, free)] * blocks
    return regions + [(psram,) * 4] if psram and not capabilities & _INTERNAL else regions
