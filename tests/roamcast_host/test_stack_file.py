import pytest

from nodes import PATIENCE
from own_stacks import NEARBY, forgotten
from roamcast.errors import Refused
from roamcast.stacks import resolve
from roamcast_host import stack_file


@pytest.fixture
def load(tmp_path):
    def written(text, name="nearby.py"):
        (tmp_path / name).write_bytes(text.encode())
        return stack_file.load(tmp_path / name)

    with forgotten():
        yield written


def test_a_file_is_a_stack_with_its_routers_options(load):
    row = {"overlay": "none", "router": "nearby:Nearby", "recovery": "none", "hops": 2}
    assert resolve(load(NEARBY)) == row
    assert resolve(load("\ufeff" + NEARBY.replace("(2,", "(3,").replace("\n", "\r\n")))["hops"] == 3


def test_classes_that_it_imports_or_builds_on_do_not_count(load):
    text = f"""{NEARBY}
from roamcast.recovery import Recovery
from roamcast.routing.flood import Flood
class Near(Nearby):
    needs = ("two-way links",)
class Idle(Recovery): ...
Alias = Near
"""
    row = {"overlay": "graph", "router": "nearby:Near", "recovery": "nearby:Idle", "hops": 2}
    assert resolve(load(text)) == row


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "nearby.py has no router"),
        ("\0", "nearby.py.*: not valid Python"),
        (NEARBY.replace("(Router):", "(Router)"), "nearby.py, line 4: not valid Python"),
        ("\nimport numpyy", "nearby.py, line 2: ModuleNotFoundError: .*numpyy"),
        (NEARBY + "class Far(Router): ...", "more than one router, Far and Nearby"),
        (NEARBY.replace("on_event", "onevent"), r"Nearby needs on_event\(self"),
        (NEARBY.replace("(2, 0, 100)", "2"), "Nearby.options must be like"),
        (NEARBY.replace('{"hops"', '{"maxHops"'), "can't name an option 'maxHops'"),
        (NEARBY + '    needs = "a tree"', "Nearby.needs must be a tuple"),
    ],
    ids=lambda value: value[-24:].strip("\0"),
)
def test_a_wrong_file_is_refused_with_the_place(load, text, message):
    with pytest.raises(Refused, match=message):
        load(text)


@pytest.mark.parametrize(
    "name", ["random.py", "mailbox.py", "mpremote.py", "roamcast.py", "a.b.py"]
)
def test_a_name_that_would_hide_a_module_or_is_none_is_refused(load, name):
    with pytest.raises(Refused, match="rename it"):
        load(NEARBY, name)


def test_a_copy_loads_though_python_could_import_the_original(load, tmp_path, monkeypatch):
    (tmp_path / "study").mkdir()
    (tmp_path / "study/nearby.py").write_text("")
    monkeypatch.syspath_prepend(tmp_path / "study")
    assert resolve(load(NEARBY))["hops"] == 2


def test_an_exception_that_never_passed_through_the_file_stays_ours(load):
    load(NEARBY)
    with pytest.raises(KeyError), stack_file.blamed():
        raise KeyError


@pytest.mark.slow
def test_daemons_route_by_the_file_and_name_the_line_that_fails(machine):
    for folder in (machine.folder, machine.folder / "etc"):
        folder.mkdir(exist_ok=True)
        (folder / "nearby.py").write_text(NEARBY)
    (folder / "node.toml").write_text('open = true\n[stack]\nname = "nearby.py"\nhops = 5\n')
    first, second = machine.pair(
        ("--open", "--stack", machine.folder / "nearby.py", "--option", "hops=1"),
        ("--config", folder / "node.toml"),
    )
    first.wait_for_neighbours(second)
    second.wait_for_neighbours(first)
    subscriber = machine.subscriber(second, "n IS NOT NULL")
    for n in (-1, 1):  # the router sends only the second
        first.publish(n=n)
    assert subscriber.event()["attrs"] == {"n": 1}
    assert {r["stack"] for r in second.records() if r["type"] == "stack"} == {"nearby.py"}

    machine.command("pub", "--state", first.state, "n=0")
    first.command.wait_to_say("nearby.py, line 8: ZeroDivisionError")
    assert first.command.process.wait(PATIENCE) == 2


@pytest.mark.parametrize(
    ("layer", "name"), [("router", "json:loads"), ("overlay", "roamcast.routing.flood:Flood")]
)
def test_what_is_no_protocol_of_its_layer_is_refused(layer, name):
    with pytest.raises(Refused, match=f"'{name}' is no {layer}"):
        resolve("flood", {layer: name})
