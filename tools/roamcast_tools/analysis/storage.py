"""Files on this machine or, through Hadoop, anywhere that Spark reads.

A *location* is an absolute path or a URI, as plain text: Hadoop escapes nothing in either.
"""

import glob
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from pyspark.sql import SparkSession

from roamcast.errors import Refused
from roamcast_tools.common.folder import remove


class File(NamedTuple):
    location: str
    size: int
    modified: int


def is_uri(location: str | Path) -> bool:
    return re.match(r"file:/|[A-Za-z][\w+.-]+://", str(location)) is not None


def as_uri(location: str) -> str:
    return location if is_uri(location) else f"file://{location}"


def storage(location: str | Path) -> "Local | Hadoop":
    return Hadoop(str(location)) if is_uri(location) else Local()


class Local:
    def locate(self, name: str) -> str:
        return os.path.realpath(name)

    def expand(self, pattern: str) -> list[str]:
        """The locations that exist under this name, or else under this pattern."""
        found = [pattern] if os.path.exists(pattern) else sorted(glob.glob(pattern))
        return [self.locate(name) for name in found]

    def walk(self, location: str) -> Iterator[File]:
        top = Path(location)
        for path in top.rglob("*") if top.is_dir() else [top]:
            if path.is_file():
                status = path.stat()
                yield File(str(path), status.st_size, status.st_mtime_ns)

    def exists(self, location: str) -> bool:
        return os.path.lexists(location)

    def check_readable(self, location: str) -> None:
        if not os.access(location, os.R_OK):
            raise Refused(f"{location}: no permission to read it")

    @contextmanager
    def fetched(self, location: str) -> Iterator[Path]:
        yield Path(location)

    def write(self, location: str, data: bytes) -> None:
        Path(location).parent.mkdir(parents=True, exist_ok=True)
        Path(location).write_bytes(data)

    def move(self, location: str, to: str) -> None:
        Path(to).parent.mkdir(parents=True, exist_ok=True)
        os.rename(location, to)

    def remove(self, location: str) -> None:
        remove(Path(location))


class Hadoop:
    """The same, on the file system of a URI. Spark has to be running."""

    def __init__(self, uri: str) -> None:
        spark: Any = SparkSession.active()
        self._java, self._path = spark._jvm, spark._jvm.org.apache.hadoop.fs.Path
        self._settings = spark._jsparkSession.sessionState().newHadoopConf()
        self._system = self._path(uri).getFileSystem(self._settings)

    def locate(self, name: str) -> str:
        return str(self._system.makeQualified(self._path(name)).toString())

    def expand(self, pattern: str) -> list[str]:
        if self.exists(pattern):
            return [self.locate(pattern)]
        found = self._system.globStatus(self._path(pattern)) or ()
        return [status.getPath().toString() for status in found]

    def walk(self, location: str) -> Iterator[File]:
        for status in self._system.listStatus(self._path(location)):
            child = status.getPath().toString()
            if status.isDirectory():
                yield from self.walk(child)
            else:
                yield File(child, status.getLen(), status.getModificationTime())

    def exists(self, location: str) -> bool:
        return bool(self._system.exists(self._path(location)))

    def check_readable(self, location: str) -> None:
        """Only reading can tell, and Spark then names the file."""

    @contextmanager
    def fetched(self, location: str) -> Iterator[Path]:
        with TemporaryDirectory(prefix="roamcast-") as folder:
            copy = Path(folder, "copy")
            source, target = self._path(location), self._java.java.io.File(str(copy))
            files = self._java.org.apache.hadoop.fs.FileUtil
            files.copy(self._system, source, target, False, self._settings)
            yield copy

    def write(self, location: str, data: bytes) -> None:
        stream = self._system.create(self._path(location))
        try:
            stream.write(data)
        finally:
            stream.close()

    def move(self, location: str, to: str) -> None:
        self._system.mkdirs(self._path(to).getParent())
        if not self._system.rename(self._path(location), self._path(to)):
            raise Refused(f"can't move {location} to {to}")

    def remove(self, location: str) -> None:
        self._system.delete(self._path(location), True)


def read(location: str) -> bytes:
    with storage(location).fetched(location) as path:
        return path.read_bytes()
