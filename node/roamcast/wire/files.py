"""The messages that move files. docs/reference/wire.md gives each field's meaning.

A file is cut into *pages*, and a page into *cells*. A block holds as many cells as fit its link, so
the links of a path needn't agree: three fill a frame of ESP-NOW, and a page one of Wi-Fi.
"""

import struct

from roamcast.errors import Malformed, Refused
from roamcast.wire.frame import records
from roamcast.wire.link import HANDLE_BYTES

TYPE_CHECKING = False
if TYPE_CHECKING:
    Cells = list[tuple[int, int]]  # pages in rising order, each with a bit for some of its cells

CELL = 71  # bytes
CELLS = 18  # of a page
PAGE = CELL * CELLS
ALL_CELLS = (1 << CELLS) - 1
LARGEST = 64 << 20  # bytes of a file
FILE_KEY_BYTES = 4  # of its SHA-256, which name it

# The verbs of `fetch`.
WANT = 0  # send these cells
HAVE = 1  # the sender has this many pages, and no more
WAIT = 2  # the cells will come
GONE = 3  # they won't: the path has broken
SEEK = 4  # who has more pages than this?
FOUND = 5  # the node at the end of this path

# In place of a handle. Only a message for everybody makes a bystander load the code for files.
EVERYBODY = b"\xff\xff"
NOBODY = b"\0\0"
RELAYING = 0xFFFF  # in place of the number of pages that the sender has

# A seek ends with a nonce (2) and one byte: this flag, and the relays that it may pass.
ANY_LINK = 0x80
FURTHEST = 31

# A block's flags.
SHARED = 0x80  # several nodes ask the sender
STORED = 0x40  # the sender is no mere relay
PAUSE_MS = 8  # the unit of the time until its next block

_FETCH = ">2sB4sHB"  # for whom, verb, file, the sender's pages, length of the path
FETCH_BYTES = 10
_CELLS = ">HI"
CELLS_BYTES = 6
_BLOCK = ">4sHBB"  # file, page, flags and first cell, pause
BLOCK_BYTES = 8


def check_size(size: int) -> None:
    if not 0 <= size <= LARGEST:
        raise Refused("the file has %d bytes; the limit is %d (64 MiB)" % (size, LARGEST))


def pack_fetch(to: bytes, verb: int, key: bytes, pages: int, path: bytes, rest: bytes) -> bytes:
    return struct.pack(_FETCH, to, verb, key, pages, len(path)) + path + rest


def read_fetch(payload: bytes) -> tuple[bytes, int, bytes, int, bytes, bytes]:
    if len(payload) < FETCH_BYTES:
        raise Malformed("fetch cut short")
    to, verb, key, pages, size = struct.unpack_from(_FETCH, payload)
    end = FETCH_BYTES + size
    if end > len(payload) or size % HANDLE_BYTES or (verb == SEEK and len(payload) < end + 3):
        raise Malformed("bad path")
    return to, verb, key, pages, payload[FETCH_BYTES:end], payload[end:]


def pack_cells(cells: "Cells") -> bytes:
    return b"".join([struct.pack(_CELLS, page, bits) for page, bits in cells])


def read_cells(data: bytes) -> "Cells":
    cells = sorted(records(_CELLS, data))
    if not (cells and all(0 < bits <= ALL_CELLS for _, bits in cells)):
        raise Malformed("bad cells")
    return cells


def pack_block(key: bytes, page: int, cell: int, flags: int, pause: int, data: bytes) -> bytes:
    """`pause` is the ms until the next block, or 0 after the last."""
    units = min((pause + PAUSE_MS - 1) // PAUSE_MS, 255)
    return struct.pack(_BLOCK, key, page, flags | cell, units) + data


def read_block(payload: bytes) -> tuple[bytes, int, int, int, int, bytes]:
    count, odd = divmod(len(payload) - BLOCK_BYTES, CELL)
    if count < 1 or odd:
        raise Malformed("block cut short")
    key, page, flags, units = struct.unpack_from(_BLOCK, payload)
    cell = flags & 31
    if cell + count > CELLS:
        raise Malformed("bad cells")
    return key, page, cell, flags - cell, units * PAUSE_MS, payload[BLOCK_BYTES:]
