"""Builds a board's image: the portable packages, linked and compiled. See docs/use/boards.md."""

import ast
import json
import subprocess
from collections.abc import Collection, Iterable, Mapping, Sequence
from importlib.metadata import version
from pathlib import Path

import mpy_cross

from roamcast.errors import Refused
from roamcast_host.files import refusing
from roamcast_host.versions import image_name
from roamcast_tools.common import folder
from roamcast_tools.field.image import own
from roamcast_tools.field.image.contents import (
    CORE,
    DEFAULT_STACKS,
    LEAF,
    PACKAGES,
    PUBLIC,
    protocols,
)
from roamcast_tools.field.image.economy import commonest_first, number_parameters, trim_classes
from roamcast_tools.field.image.linker import link
from roamcast_tools.field.image.loops import write_out
from roamcast_tools.field.image.names import restore
from roamcast_tools.field.image.sources import Sources
from roamcast_tools.field.image.symbols import Program

_MARKER = ".roamcast-image"
_MANIFEST = """\
# Freezes Roamcast into a MicroPython build: make FROZEN_MANIFEST=/path/to/this/manifest.py
include("$(PORT_DIR)/boards/manifest.py")
"""


def build(
    out: Path, stacks: Iterable[str] = (), debug: bool = False, leaf: bool = False
) -> dict[str, int]:
    """Writes an image with some further stacks. Returns the size of each `.mpy` file, by its path.

    A user's own protocol is looked for in the current folder, then among the installed packages.
    """
    stacks, given = own.with_files(stacks)
    public = PUBLIC | protocols([*DEFAULT_STACKS, *stacks]) | (LEAF if leaf else {})
    theirs = {module.partition(".")[0] for module in public} - set(PACKAGES)
    sources = Sources([*PACKAGES, *theirs], [Path.cwd()] if theirs else [], given)
    if debug:
        files = {module: sources.text(module) for module in sources.closure(public)}
    else:
        files = linked(sources, public)
    files |= named(sources, image_name())
    return write(out, compile_all(sources, files, lines=debug))


def named(sources: Sources, name: str) -> dict[str, str]:
    """The module by which a board knows its image."""
    text = ast.unparse(sources.read("roamcast_firmware.versions"))
    return {"roamcast_image": f"{text}\nname = {name!r}"}


def linked(sources: Sources, public: Mapping[str, Collection[str]]) -> dict[str, str]:
    """The text of each file by its module's name."""
    image = link(Program(sources), public, [*CORE, *protocols(DEFAULT_STACKS[:1])])
    for tree in image.files.values():
        write_out(tree)
    number_parameters(image)
    trim_classes(image)
    restore(image)
    for tree in image.files.values():
        commonest_first(tree)
    return {name: ast.unparse(tree) for name, tree in image.files.items()}


def compile_all(
    sources: Sources, files: Mapping[str, str], lines: bool = False
) -> dict[str, bytes]:
    """The `.mpy` files by their paths. Each holds its path, which names it once it is frozen."""
    compiled = {}
    for module, text in sorted(files.items()):
        source = sources.path(module)
        path = module.replace(".", "/")
        if source and source.stem == "__init__":
            path += "/__init__"
        options = ["-s", path + ".py", "-X", "source-lines" if lines else "no-source-lines"]
        compiled[path + ".mpy"] = _compile(text, options, source)
    return compiled


def _compile(text: str, options: Sequence[str], source: Path | None) -> bytes:
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    compiler = mpy_cross.run(*options, "-", **pipes)
    code: bytes
    code, complaint = compiler.communicate(text.encode())
    if compiler.returncode:
        reason = complaint.decode().strip().rpartition("\n")[2]
        raise Refused(f"MicroPython can't compile {source}: {reason}")
    return code


def _listed(package: Path) -> list[Path]:
    """The `.mpy` files of an earlier build, which are all that may be removed from its folder."""
    try:
        paths = [Path(path) for _, path in json.loads(package.read_bytes())["urls"]]
    except (OSError, ValueError, LookupError, TypeError):
        return []
    return [p for p in paths if p.suffix == ".mpy" and not p.is_absolute() and ".." not in p.parts]


def write(out: Path, compiled: Mapping[str, bytes]) -> dict[str, int]:
    package = {"version": version("roamcast"), "urls": [[path, path] for path in compiled]}
    texts = {
        "package.json": json.dumps(package, indent=1) + "\n",
        "manifest.py": _MANIFEST + "".join(f'freeze_mpy(".", "{path}")\n' for path in compiled),
    }
    files = {name: text.encode() for name, text in texts.items()} | dict(compiled)
    folder.claim(out, _MARKER, list(files))
    for stale in _listed(out / "package.json"):
        folder.remove(out / stale)
    for path, content in files.items():
        with refusing(f"can't write {out / path}"):
            (out / path).parent.mkdir(parents=True, exist_ok=True)
            (out / path).write_bytes(content)
    return {path: len(code) for path, code in compiled.items()}
