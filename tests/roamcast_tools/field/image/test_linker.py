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
        (folder / name).parent.mkdir(exist_ok=True)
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
