from agents import Field
from network import cipher
from roamcast.services.notices import TOPICS
from roamcast.wire.notice import BODY_BYTES

SPARE = TOPICS  # a topic that no agent knows


def held(field, name):
    notice = field.agents[name].notices.table.get(SPARE)
    return notice and notice.body


def test_a_topic_that_no_node_knows_is_passed_on():
    field = Field(mtu=128).join("a", "b", "c").run(3000)
    field.post("a", SPARE, "x" * (BODY_BYTES - 2), 10_000)
    assert len(held(field.run(3000), "c")) == BODY_BYTES
    assert field.logged("c", "mark") == []


def test_two_notices_with_one_serial_number_end_as_one():
    field = Field().join("a", "b", "c").run(3000)
    field.post("a", SPARE, 1, 10_000)
    field.post("c", SPARE, 2, 10_000)
    field.run(5000)
    assert [held(field, name) for name in "abc"] == [b"\2"] * 3


def test_a_notice_crosses_stacks_but_not_keys():
    field = Field(mtu=250)
    field.boot("b", stack="flood")
    field.boot("c", stack="flood", ciphers=[cipher(b"another-key-1234")])
    field.join("b", "a", "c").post("a", SPARE, "x" * (BODY_BYTES - 2), 60_000)
    field.run(10_000)
    assert held(field, "b") and not held(field, "c")


def test_a_frame_of_another_stack_cannot_be_replayed():
    field = Field()
    field.boot("b", stack="flood")
    field.boot("a")
    field.hears.add(("b", "a"))  # so that `a` answers, and `b` hears nothing yet
    field.post("a", SPARE, 1, 60_000)
    recorded = [frame for _, sender, frame in field.run(10_000).frames if sender == "a"]
    field.crash("a")
    for _ in ("later", "after a reboot"):
        field.run(10_000)
        for frame in recorded:
            field["b"].receive(field["b"].links[0], frame, field.now)
        assert field["b"].status()["drops"]["other_stack"] == len(recorded)
        assert not held(field, "b")
        field.boot("b", stack="flood")


def test_what_is_no_notice_is_counted_and_ignored():
    field = Field().join("a")
    notices = field.agents["a"].notices
    sound = notices.post(SPARE, b"\1", 1000).encode()
    for wrong in (b"", sound[:21], b"\2" + sound[1:], b"\1\x18" + sound[2:], sound + bytes(199)):
        notices.hear(wrong)
    assert field["a"].status()["drops"] == {"bad_notice": 5}
    assert list(notices.table) == [SPARE]
