"""Mutation seldom invents a kind of message or record, so each needs a sound example."""

import re
from pathlib import Path

import pytest

from roamcast.services import saved_keys
from roamcast.wire import epidemic, forwarding, kinds
from roamcast.wire.event import ORDER, Event
from roamcast.wire.notice import read_notice
from roamcast_runtime import topics

from .targets import files, frame, leaves, saved, socket, trees

SPECIFICATION = Path(__file__).parents[2] / "docs/reference/socket.md"


def constants(module, kind):
    return {value for name, value in vars(module).items() if name.isupper() and type(value) is kind}


@pytest.fixture(scope="module")
def messages():
    scripts = [data[2:] for data in frame.examples()] + [data[1:] for data in files.examples()]
    steps = [step for script in scripts for step in script.split(frame.SEAM)]
    return [(step[1], step[2:]) for step in steps if step[0] >> 4 == frame.MESSAGE]


def test_every_kind_of_message_has_an_example(messages):
    seen = {kind for kind, _ in messages} | {leaves.KINDS[data[0]] for data in leaves.examples()}
    assert constants(kinds, int) - seen == set()


def test_every_message_of_a_repair_and_style_of_gossip_has_an_example():
    steps = [step for data in trees.examples() for step in data[1:].split(trees.SEAM)]
    on_channel = {step[1] for step in steps if not step[0] & trees.ON_LINK}
    assert on_channel == set(range(forwarding.SUBSCRIPTION, forwarding.RECACK + 1))
    on_link = [(step[1], step[2:]) for step in steps if step[0] & trees.ON_LINK]
    assert kinds.ROUTES in dict(on_link)
    styles = {payload[0] for kind, payload in on_link if kind == kinds.DIGEST}
    assert styles == {epidemic.PULL, epidemic.SOURCE}  # `rare.py` has push


def test_every_slot_and_option_of_an_event_has_an_example(messages):
    events = [Event.decode(data, 0) for kind, data in messages if kind <= kinds.RECOVERED]
    assert all(any(event.slots[slot] for event in events) for slot in range(ORDER + 1))
    for option in ("urgent", "asks", "answers", "latest", "expires"):
        assert any(getattr(event, option) for event in events), option


def test_every_topic_of_the_agent_has_an_example(messages):
    seen = {read_notice(data)[0] for kind, data in messages if kind == kinds.NOTICE}
    assert constants(topics, int) - {topics.UPDATE, topics.UPDATES} <= seen  # those have a target


def test_the_composed_messages_are_sound():
    for data in frame.rare_examples():
        drops = frame.check(data).node.status()["drops"]
        assert not {"malformed", "unknown_kind", "bad_notice", "bad_plan"} & set(drops), data


def test_the_recorded_wake_plays_again_at_both_ends():
    parent, (leaf, flash) = map(leaves.check, leaves.examples())
    served = parent.node.status()["leaves"]
    assert [(each["id"], each["interval"]) for each in served] == [(9, 30)]
    assert [event.attrs for event in leaf.deliveries] == [{"n": 2}]
    assert flash.switched and len(flash.held_keys()) == 2


def test_every_key_of_the_saved_state_has_an_example():
    keys = {key for data in saved.examples() for key in data.split(saved.SEAM)[::2]}
    letters = {key[5:6] for key in keys if key.startswith(b"core/")}
    assert constants(saved_keys, bytes) - letters == set()
    families = {b"core", b"moment", b"named", b"queued", b"queued-live", b"excused", b"posted"}
    assert {key.split(b"/")[0] for key in keys} >= families


def test_every_request_and_reply_of_the_socket_has_an_example():
    table = SPECIFICATION.read_text().partition("## Requests")[2].partition("\n## ")[0]
    documented = set(re.findall(r"^\| `(\w+)`[ ,]", table, re.MULTILINE)) - {"op"}
    scripts = socket.examples()
    assert {*re.findall(r'"op":"(\w+)"', b"".join(scripts).decode("latin-1"))} > documented != set()
    assert {reply["type"] for data in scripts for reply in socket.check(data)} == socket.REPLIES
