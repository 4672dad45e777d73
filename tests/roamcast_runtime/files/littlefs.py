"""Two boards' drivers exchange files on a real littlefs. Only MicroPython can run this."""

import asyncio
import os

import vfs

from drivers import Pair
from files import content
from portable import raises
from roamcast.errors import NoSubscriber, Refused

BLOCK = 4096


class Flash:
    data = bytearray(40 * BLOCK)

    def readblocks(self, block, buffer, offset=0):
        start = block * BLOCK + offset
        buffer[:] = self.data[start : start + len(buffer)]

    def writeblocks(self, block, buffer, offset=0):
        start = block * BLOCK + offset
        self.data[start : start + len(buffer)] = buffer

    def ioctl(self, operation, _):
        return {4: len(self.data) // BLOCK, 5: BLOCK}.get(operation, 0)


def write(path, data):
    with open(path, "wb") as file:
        file.write(data)


def read(path):
    with open(path, "rb") as file:
        return file.read()


async def main():
    pair = Pair()

    async def tick():
        while True:
            pair.run(10)
            await asyncio.sleep(0)

    async def take():
        async for file in files:
            taken.append(file.path)

    with raises(Refused, "of their own"):
        await pair.receiver.receive_files("TRUE", "/")
    files, taken = await pair.receiver.receive_files("n = 1", "/flash/in"), []
    tasks = asyncio.create_task(tick()), asyncio.create_task(take())
    for data in (content(20_000, 1), content(20_001, 2), content(20_001, 2)):
        write("/flash/a.bin", data)
        assert await pair.sender.send_file("/flash/a.bin", {"n": 1}) == [2]
        assert read(taken[-1]) == data
    assert taken == ["/flash/in/a.bin", "/flash/in/a-1.bin", "/flash/in/a-1.bin"]
    assert os.listdir("/flash/in/.parts") == []

    with raises(NoSubscriber):
        await pair.sender.send_file("/flash/a.bin", {"n": 2})
    write("/flash/a.bin", content(50_000))
    sent = pair.sender.node.journal.counters["blocks"]
    with raises(Refused, "node 2 refused the file (no room"):
        await pair.sender.send_file("/flash/a.bin", {"n": 1})
    assert pair.sender.node.journal.counters["blocks"] == sent
    files.close()
    await tasks[1]
    print("passed")


vfs.VfsLfs2.mkfs(Flash())
vfs.mount(vfs.VfsLfs2(Flash()), "/flash")
asyncio.run(main())
