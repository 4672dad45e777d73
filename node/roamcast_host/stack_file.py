"""A stack of one's own: a Python file with a router, named wherever a stack can be.

Loading `nearby.py` adds the row `nearby.py` to the core's table of stacks, for this process. Its
router is then `nearby:Nearby` in every host, as on a board, so that all of them work together.
"""

import sys
import traceback
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType
from zlib import crc32

from roamcast.errors import Refused
from roamcast.overlay import Overlay
from roamcast.protocol import Protocol
from roamcast.recovery import Recovery
from roamcast.routing import Router
from roamcast.stacks import CHECKSUMS, STACKS
from roamcast_host.files import read_text

_LAYERS: dict[str, type[Protocol]] = {"overlay": Overlay, "router": Router, "recovery": Recovery}
_RESERVED = ("name", "profile", *_LAYERS)
_loaded: dict[str, str] = {}  # each module's file


def is_file(stack: object) -> bool:
    return isinstance(stack, str) and stack.endswith(".py")


def load(path: Path) -> str:
    """Runs the file, and gives the name under which the core now knows its stack."""
    source = read_text(path, "stack file")
    module = _run(path, source)
    own = {layer: found for layer in _LAYERS if (found := _protocol(path, module, layer))}
    router = own.get("router")
    if router is None or not issubclass(router, Router):
        raise Refused(f"{path} has no router: define a subclass of roamcast.routing.Router")
    if router.on_event is Router.on_event:
        raise Refused(f"{path}: {router.__name__} needs on_event(self, event, sender, first)")
    usual = {"overlay": "graph" if router.needs else "none", "recovery": "none"}
    STACKS[path.name] = usual | {layer: f"{path.stem}:{own[layer].__name__}" for layer in own}
    CHECKSUMS[path.name] = crc32(source.encode()) >> 3 | 1 << 29  # small for a board, and never 0
    return path.name


def load_all(files: Iterable[str]) -> dict[str, Path]:
    """Gives each one's path by its stack's name."""
    paths: dict[str, Path] = {}
    for path in map(Path, files):
        before = CHECKSUMS.get(path.name)
        other = paths.setdefault(load(path), path)
        if other != path and before != CHECKSUMS[path.name]:
            raise Refused(f"{other} and {path} differ, and would have one name: rename one")
    return paths


def known_as(stack: str) -> str:
    """A stack's name, for which a file is loaded."""
    return load(Path(stack)) if is_file(stack) else stack


@contextmanager
def blamed() -> Iterator[None]:
    """An exception that came through a loaded file is its author's input, not a bug of ours."""
    try:
        yield
    except Exception as error:
        for frame in reversed(traceback.extract_tb(error.__traceback__)):
            if frame.filename in _loaded.values():
                place = f"{frame.filename}, line {frame.lineno}"
                raise Refused(f"{place}: {type(error).__name__}: {error}") from error
        raise


def _run(path: Path, source: str) -> ModuleType:
    name = path.stem
    if not name.replace("-", "_").isidentifier():
        raise Refused(f"{path}: rename it, with only letters, digits, - and _ before the .py")
    if name not in _loaded and _belongs_to_another(name, path):
        raise Refused(f"{path}: rename it, since Python has another module named {name}")
    try:
        code = compile(source, path, "exec")
    except (SyntaxError, ValueError) as error:
        line = f", line {error.lineno}" if isinstance(error, SyntaxError) and error.lineno else ""
        raise Refused(f"{path}{line}: not valid Python: {error.args[0]}") from None
    module = sys.modules[name] = ModuleType(name)
    module.__file__ = _loaded[name] = code.co_filename
    with blamed():
        exec(code, vars(module))
    return module


def _belongs_to_another(name: str, path: Path) -> bool:
    """A loose file of that name on Python's path doesn't count: a sweep runs a copy of it."""
    if name in sys.modules:
        return Path(getattr(sys.modules[name], "__file__", None) or "").resolve() != path.resolve()
    origin = Path(((spec := find_spec(name)) and spec.origin) or "")
    installed = {"site-packages", "dist-packages"}.intersection(origin.parts)
    return name in sys.stdlib_module_names or (bool(installed) and origin != path)


def _protocol(path: Path, module: ModuleType, layer: str) -> type[Protocol] | None:
    """The file's class for a layer. Those that it imports, or only builds on, don't count."""
    defined = {
        each
        for each in vars(module).values()
        if isinstance(each, type)
        and issubclass(each, _LAYERS[layer])
        and each.__module__ == module.__name__
    }
    final = defined - {base for each in defined for base in each.__mro__[1:]}
    if len(final) > 1:
        names = " and ".join(sorted(each.__name__ for each in final))
        raise Refused(f"{path} has more than one {layer}, {names}: give each its own file")
    for protocol in final:
        _check_declarations(f"{path}: {protocol.__name__}", protocol)
    return next(iter(final), None)


def _check_declarations(place: str, protocol: type[Protocol]) -> None:
    for words in ("needs", "gives"):
        if not isinstance(getattr(protocol, words), tuple):
            raise Refused(f'{place}.{words} must be a tuple, such as ("two-way links",)')
    options: object = protocol.options
    if not (isinstance(options, dict) and all(map(_is_rule, options.values()))):
        raise Refused(
            f'{place}.options must be like {{"hops": (2, 1, 100)}}: default, lowest, highest'
        )
    for option in options:
        if not str(option).islower() or "." in option or option in _RESERVED:
            raise Refused(
                f"{place} can't name an option {option!r}: use lower case, no dot, "
                f"and none of {', '.join(_RESERVED)}"
            )


def _is_rule(rule: object) -> bool:
    match rule:
        case (str(), test, str()):
            return callable(test)
        case (int() | float(), int() | float(), int() | float()):
            return True
    return False
