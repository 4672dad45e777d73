"""Small programs do the same before and after linking."""

import subprocess
import textwrap

import pytest

from needs import tool
from roamcast.errors import Refused
from roamcast_tools.field import image
from roamcast_tools.field.image.sources import Sources

PROGRAMS = {
    "namesakes in two modules": {
        "one": "def twice(n): return 2 * n\ndef _own(): return 'one'\ndef name(): return _own()",
        "main": """
            import one
            from one import twice as double
            def _own(): return 'main'
            def main(): print(double(2), one.name(), _own())
        """,
    },
    "locals, parameters and comprehensions that hide globals": {
        "main": """
            SIZE = 3
            items = [1, 2]
            def hide(SIZE, scale=SIZE):
                items = [SIZE * scale for SIZE in range(SIZE)]
                return items, (lambda scale, by=scale: scale + by + SIZE)(10)
            def main(): print(hide(2), hide(2, scale=5), [items for items in items], SIZE)
        """,
    },
    "another module's globals beside locals and built-ins of the same names": {
        "one": "def size(): return 1\ndef len(): return 2\ndef other(): return 3",
        "main": """
            import one
            def take(size, other_1=4): return size + one.size() + other_1
            def main():
                print(take(size=10), one.len(), len('abc'), [one.other() for other in 'a'])
        """,
    },
    "parameters that are keywords, are captured or are bound again": {
        "main": """
            def outer(first, second, error, inner, *rest, **named):
                def add(step):
                    nonlocal first
                    first += step
                add(second)
                try:
                    raise ValueError(first)
                except ValueError as error:
                    def inner(second): return second * 2
                    return error.args, inner(5), second, rest, named
            def pair(left, right): return left, right
            def main(): print(outer(1, 2, 3, 4, 5, more=6), pair(**{'right': 1}, left=2))
        """,
    },
    "namesakes keep their names": {
        "one": "import time\nclass Busy: pass\ndef main(): return time.time() > 0",
        "main": """
            import one
            from time import time
            class Busy: pass
            def main():
                print(Busy.__name__, one.Busy.__name__, Busy is one.Busy)
                print(main.__name__, one.main.__name__, one.main(), time() > 0)
        """,
    },
    "a global with the name of a module of its package": {
        "one": "def extra(): return 'function'",
        "main/extra": "def work(): return 'module'",
        "main/__init__": """
            import one
            def main():
                from main.extra import work
                print(work(), one.extra())
        """,
    },
    "constants keep their precedence, and variables vary": {
        "main": """
            LOW = -2
            MASK = LOW * LOW | 1
            COUNT = 0
            def bump():
                global COUNT
                COUNT += 1
                total = 0
                def add():
                    nonlocal total
                    total += COUNT
                add()
                return total
            def main(): print(LOW**2, MASK.to_bytes(1, 'big'), bump(), bump())
        """,
    },
    "a class's names don't hide the globals that its body reads": {
        "one": "def wrap(function): return property(function)",
        "main": """
            import one
            class Thing:
                wrap = 5
                @one.wrap
                def size(self): return self.wrap
            def main(): print(Thing().size)
        """,
    },
    "attributes are found by computed names": {
        "main": """
            class Thing:
                def on_start(self): return 1
            def main(): print(getattr(Thing(), 'on_' + 'start'.lower())())
        """,
    },
    "comprehensions keep their variables to themselves": {
        "main": """
            def main():
                n, rows = 7, [[1, 2], [], [3]]
                flat = [n for row in rows if row for n in row if n != 2]
                print(n, flat, [[n + 1 for n in n] for n in rows], {n: [n] for n in range(1)})
                print({n % 1 for n in flat}, [f() for f in [lambda: n for n in flat]], n)
                n += sum([n for n in range(n)])
                for n in [n * 2 for n in flat]:
                    print([m for m in range(n)], n)
        """,
    },
    "comprehensions run in their turn, and only if they are reached": {
        "main": """
            LOG = []
            level = 0
            def see(value):
                global level
                level += 1
                LOG.append(value)
                return value
            def main():
                print(see(1), len(LOG), level, [see(n) for n in (2, 3)], see(4), level)
                print(see(0) and [see(5) for _ in 'a'], see(0) or see('') or [see(6) for _ in 'a'])
                print([see(7) for _ in 'a'] if see(0) else [see(8) for _ in 'a'])
                print(any(see(n) for n in (0, 9, 10)), all(see(n) for n in (11, 0, 12)))
                print(any(n for n in ()), all(n for n in ()), 1 > 2 > len([see(13) for _ in 'a']))
                while len([n for n in LOG]) < 20:
                    see(14)
                print(LOG, *[n for n in 'ab'], sep=''.join([n for n in '-+']))
        """,
    },
    "constants that share a line, and variables beside attributes": {
        "main": """
            LOW, HIGH = 1, 2
            SEEN, NAMES = [], ('a', 'b')
            class Thing:
                def __init__(self): self.size = self.len = self.SEEN = self.print = HIGH
            def main():
                size = Thing().size
                SEEN.append(size + LOW)
                print(SEEN, len(NAMES), Thing().len, Thing().SEEN, type(Thing()).__name__)
        """,
    },
    "helpers that move to their users": {
        "main/parts/shared": """
            import struct
            count = 0
            def _size(): return struct.calcsize('>H')
            def first(): return _size()
            def second(): return struct.pack('B', 2)
            def bump():
                global count
                count += 1
            def total(): return count
        """,
        "main/parts/one": """
            from main.parts.shared import bump, first
            def work(): return first(), bump()
        """,
        "main/others/one": """
            from main.parts.shared import second, total
            def work(): return second(), total()
        """,
        "main/__init__": """
            def main():
                from main.parts.one import work
                from main.others.one import work as other
                print(work(), other())
        """,
    },
    "an import in a function happens only when that runs": {
        "extra": "print('loaded')\ndef work(): return 7",
        "main": """
            def later():
                from extra import work
                return work()
            def main():
                print('before')
                print(later())
        """,
    },
}


def write(folder, modules):
    folder.mkdir()
    for name, text in modules.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / f"{name}.py").write_text(textwrap.dedent(text))
    return Sources([], [folder])


def printed(folder):
    command = [tool("micropython"), "-c", "import main; main.main()"]
    return subprocess.check_output(command, env={"MICROPYPATH": str(folder)}, text=True)


def link(sources):
    return image.linked(sources, {"main": ["main"]})


@pytest.mark.parametrize("name", PROGRAMS)
def test_a_program_prints_the_same_when_linked(tmp_path, name):
    sources = write(tmp_path / "source", PROGRAMS[name])
    image.write(tmp_path / "linked", image.compile_all(sources, link(sources)))
    assert printed(tmp_path / "linked") == printed(tmp_path / "source") != ""


def test_what_a_board_never_runs_is_left_out(tmp_path):
    text = """
        import sys
        class Thing:
            def used(self): return 'kept'
        class Unused:
            def used(self): return 'dropped class'
        def unused(): return 'dropped function'
        def main():
            if sys.implementation.name == 'cpython' and Thing:
                print('dropped branch')
            print(Thing().used())
    """
    files = link(write(tmp_path / "source", {"main": text}))
    assert "kept" in files["main"] and "dropped" not in files["main"]


def test_a_comprehension_becomes_a_loop_unless_its_list_would_linger(tmp_path):
    text = """
        def plain(): return [n for n in 'plain']
        def waits(): yield len([n for n in 'waits'])
        def tries():
            try: return [n for n in 'tries']
            except MemoryError: pass
        def main(): return plain, waits, tries
    """
    linked = link(write(tmp_path / "source", {"main": text}))["main"]
    assert all(part in linked for part in ("'plain':", "'waits']", "'tries']"))


def test_a_file_has_no_packages_above_it_and_none_is_left_empty(tmp_path):
    modules = PROGRAMS["helpers that move to their users"]
    stateless = "def first(): pass\ndef second(): pass\ndef bump(): pass\ndef total(): pass"
    files = link(write(tmp_path / "source", modules | {"main/parts/shared": stateless}))
    assert sorted(files) == ["main", "main.others_one", "main.parts_one"]


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("from one import *", "import \\*"),
        ("import one\ndef main(): return [one]", "a module used as a value"),
        ("SIZE = 1 // 0", "a constant that raises ZeroDivisionError"),
        ("def main():\n import one", "a module imported in a function"),
        ("import one\ndef main(): one.level = 1", "shared between modules"),
        ("import one\ndef main(): return one.level", "shared between modules"),
    ],
)
def test_what_could_not_be_linked_faithfully_is_refused(tmp_path, text, complaint):
    one = "level = 0\ndef raise_it():\n global level\n level += 1"
    with pytest.raises(Refused, match=rf"main.py, line \d: .*{complaint}"):
        link(write(tmp_path / "source", {"main": text, "one": one}))
