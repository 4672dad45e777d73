"""Loads the stand-ins and the measuring code, and notes how much heap they take."""

import asyncio
import gc

gc.collect()
_before = gc.mem_alloc()
for _name in ("air", "os", "census", "machine", "aioespnow"):
    __import__(_name)
_ = asyncio.StreamReader  # which loads on demand, and which only the stand-in radio uses
gc.collect()
__import__("air").stand_ins = gc.mem_alloc() - _before
