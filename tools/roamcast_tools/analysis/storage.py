"""Files on this machine or, through Hadoop or Arrow, anywhere that Spark reads.

A *location* is an absolute path or a URI, as plain text: Hadoop escapes nothing in either.
"""

import glob
import os
import posixpath
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import pyarrow
from pyarrow.fs import FileSelector, FileSystem, FileType, copy_files
from pyspark.sql import SparkSession, is_remote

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


def on_this_machine(location: str) -> str | None:
    """Its path, unless it is on another file system."""
    path = re.sub(r"^file:(//[^/]*)?", "", location)
    return None if is_uri(path) else path


def storage(location: str | Path) -> "Local | Hadoop | Arrow":
    if not is_uri(location):
        return Local()
    return Arrow(str(location)) if is_remote() else Hadoop(str(location))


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
                # A copy may bring its old mtime along, but nothing sets the ctime back.
                yield File(str(path), status.st_size, max(status.st_mtime_ns, status.st_ctime_ns))

    def children(self, location: str) -> list[str]:
        return [str(path) for path in Path(location).glob("*")]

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

    def copy(self, location: str, to: str) -> None:
        """Of a file that never changes, so that a hard link will do."""
        Path(to).parent.mkdir(parents=True, exist_ok=True)
        try:
            os.link(location, to)
        except OSError:
            shutil.copyfile(location, to)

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

    def children(self, location: str) -> list[str]:
        found = self._system.listStatus(self._path(location)) if self.exists(location) else ()
        return [status.getPath().toString() for status in found]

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

    def copy(self, location: str, to: str) -> None:
        source, target = (self._system, self._path(location)), (self._system, self._path(to))
        self._java.org.apache.hadoop.fs.FileUtil.copy(*source, *target, False, self._settings)

    def remove(self, location: str) -> None:
        self._system.delete(self._path(location), True)


class Arrow:
    """The same under Spark Connect, whose client has no Hadoop."""

    def __init__(self, uri: str) -> None:
        self._root = _split(uri)[0]
        self._system, self._base = _arrow_system(self._root)

    def locate(self, name: str) -> str:
        return self._root + posixpath.normpath(_split(name)[1])

    def expand(self, pattern: str) -> list[str]:
        if self.exists(pattern):
            return [self.locate(pattern)]
        found = [self._root]
        for part in filter(None, _split(pattern)[1].split("/")):
            if re.search(r"[*?[]", part):
                inside = (child for folder in found for child in self.children(folder))
                found = [each for each in inside if fnmatchcase(posixpath.basename(each), part)]
            else:
                found = [f"{folder}/{part}" for folder in found]
        return sorted(filter(self.exists, found))

    def walk(self, location: str) -> Iterator[File]:
        for each in self._inside(location, recursive=True) or [self._info(location)]:
            if each.is_file:
                yield File(self._location(each), each.size, each.mtime_ns)

    def children(self, location: str) -> list[str]:
        return list(map(self._location, self._inside(location, recursive=False)))

    def exists(self, location: str) -> bool:
        return bool(self._info(location).type != FileType.NotFound)

    def check_readable(self, location: str) -> None:
        """Only reading can tell, and Spark then names the file."""

    @contextmanager
    def fetched(self, location: str) -> Iterator[Path]:
        with TemporaryDirectory(prefix="roamcast-") as folder:
            copy = Path(folder, "copy")
            copy_files(self._path(location), str(copy), source_filesystem=self._system)
            yield copy

    def write(self, location: str, data: bytes) -> None:
        with self._system.open_output_stream(self._fresh(location), compression=None) as stream:
            stream.write(data)

    def move(self, location: str, to: str) -> None:
        """File by file, as an object store can't move a folder."""
        for file in list(self.walk(location)):
            target = to + file.location.removeprefix(self.locate(location))
            self._system.move(self._path(file.location), self._fresh(target))
        self.remove(location)

    def copy(self, location: str, to: str) -> None:
        self._system.copy_file(self._path(location), self._fresh(to))

    def remove(self, location: str) -> None:
        if self._info(location).is_file:
            self._system.delete_file(self._path(location))
        elif self.exists(location):
            self._system.delete_dir(self._path(location))

    def _path(self, location: str) -> str:
        return self._base + posixpath.normpath(_split(location)[1])

    def _location(self, info: Any) -> str:
        return self._root + str(info.path).removeprefix(self._base)

    def _info(self, location: str) -> Any:
        return self._system.get_file_info(self._path(location))

    def _inside(self, location: str, recursive: bool) -> list[Any]:
        if self._info(location).type != FileType.Directory:
            return []
        return list(
            self._system.get_file_info(FileSelector(self._path(location), False, recursive))
        )

    def _fresh(self, location: str) -> str:
        """The path for a new file, in a folder that exists."""
        self._system.create_dir(posixpath.dirname(self._path(location)))
        return self._path(location)


def _split(uri: str) -> tuple[str, str]:
    """As ("s3a://bucket", "/path")."""
    scheme, _, rest = uri.partition(":")
    authority, _, path = rest.removeprefix("//").partition("/")
    return f"{scheme}://{authority}", f"/{path}"


@cache
def _arrow_system(root: str) -> tuple[Any, str]:
    """With what its paths begin with, such as a bucket."""
    try:
        system, base = FileSystem.from_uri(re.sub(r"^s3[an]:", "s3:", root) + "/")
    except (pyarrow.ArrowException, OSError) as error:
        raise Refused(
            f"under Spark Connect this machine must reach {root} too, and PyArrow can't: {error}"
        ) from None
    return system, base.rstrip("/")


def read(location: str) -> bytes:
    with storage(location).fetched(location) as path:
        return path.read_bytes()
