from agents import Field
from roamcast_runtime.topics import MARK, PLAN

USUAL = ["adaptive"] * 3


def line(**settings):
    return Field(**settings).join("a", "b", "c").run(3000)


def times(field, name):
    return {(r["phase"], r["part"]): r["t"] for r in field.logged(name, "phase")}


def test_nodes_go_through_the_phases_together_and_return_to_their_stack():
    field = line(loss=0.1)
    field.start("a")
    assert field.run(20_000).stacks() == ["flood"] * 3
    assert field.run(30_000).stacks() == ["mpr"] * 3
    assert field.run(16_000).stacks() == USUAL
    here, there = times(field, "a"), times(field, "c")
    assert here[1, "measure"] == 13_000 and here[0, "over"] == 68_000
    assert all(0 <= there[part] - here[part] < 20 for part in here if part != (0, "lead"))
    assert field["a"].status()["subscriptions"] == 0


def test_each_stack_of_a_round_gets_the_same_events_and_the_next_round_others():
    field = line()
    field.start("a", order=b"\0\1\1\0")
    field.run(126_000)
    phases = [[], [], [], []]
    for record in field.logged("c", "publish"):
        into = (record["t"] - 8000) % 30_000
        assert 5000 <= into < 25_020
        phases[record["attrs"]["phase"] - 1].append((into // 50, record["attrs"]["patterns"]))
    assert len(phases[0]) == 10
    assert phases[0] == phases[1] != phases[2] == phases[3]
    assert len(field.got("a")) == 3 * 40 and not field.got("b")


def test_a_phase_has_options_and_a_stack_that_restarts_with_others_delivers():
    field = line()
    stacks = ["adaptive,recovery=none", "adaptive", "gossip,probability=0.0"]
    field.start("a", order=b"\0\1\2", stacks=stacks)
    assert field.run(20_000)["b"].stacks[0].options["recovery"] == "none"
    field.run(76_000)
    assert [r["stack"] for r in field.logged("b", "phase") if r["part"] == "drain"] == stacks
    from_afar = [each.attrs["phase"] for each in field.got("a") if each.source == 2]
    assert from_afar == [1] * 10 + [2] * 10


def test_a_node_keeps_to_the_schedule_out_of_range():
    field = line()
    field.start("a")
    field.run(3000).cut("b", "c")
    assert field.run(47_000).stacks() == ["mpr"] * 3
    assert field.run(16_000).stacks() == USUAL


def test_a_node_rebooted_out_of_range_resumes_and_catches_up_when_it_is_back():
    field = line()
    field.start("a")
    field.run(21_000).cut("b", "c")
    field.crash("c")
    field.run(20_000).boot("c")
    assert field.run(5000).stacks() == ["mpr", "mpr", "flood"]  # behind by the time it was off
    assert field.join("b", "c").run(8000).stacks() == ["mpr"] * 3
    field.run(12_000)
    assert abs(times(field, "c")[0, "over"] - times(field, "a")[0, "over"]) < 250


def test_a_node_rebooted_in_range_never_enters_a_stale_phase():
    field = line()
    field.start("a")
    field.run(21_000).crash("c")
    before = len(field.logged("c", "phase"))
    field.run(20_000).boot("c")
    field.run(5000)
    assert [r["stack"] for r in field.logged("c", "phase")[before:]] == ["mpr"]


def test_late_nodes_join_though_they_have_each_other_and_run_another_stack():
    field = line()
    field.start("a")
    field.run(10_000).join("d", "e").run(1000).join("c", "d")
    assert field.run(15_000).stacks() == ["flood"] * 5


def test_a_late_node_joins_a_phase_of_its_own_stack():
    field = line()
    field.start("a", order=b"\0\0", stacks=["adaptive"])
    field.run(30_000).join("c", "d").run(25_000)
    assert field.agents["d"].trial.phase == 2


def test_stop_reaches_a_node_that_comes_back_long_after_on_another_stack():
    field = line()
    field.start("a", duration=600, lifetime=1_300_000)
    field.run(10_000).cut("b", "c")
    field.post("a", PLAN, None, 0)
    assert field.run(60_000).stacks() == ["adaptive", "adaptive", "flood"]
    assert field.join("b", "c").run(35_000).stacks() == USUAL
    field.crash("c")
    field.boot("c")
    assert field.run(10_000).stacks() == USUAL


def test_a_node_that_was_off_at_the_end_does_not_restart_the_trial():
    field = line()
    field.start("a")
    field.run(10_000).crash("c")
    field.run(80_000).crash("b")
    field.boot("b")
    field.run(20_000).boot("c")
    field.run(10_000)
    assert not [r for name in "abc" for r in field.logged(name, "phase") if r["t"] > 70_000]


def test_the_air_is_free_of_notices_after_a_trial():
    field = line()
    field.start("a", order=b"\0")
    field.run(100_000)
    assert field.sent("notice") and not field.sent("notice", since=50_000)


def test_a_boot_after_a_trial_writes_and_sends_nothing():
    field = line()
    field.start("a")
    field.run(10_000).post("a", PLAN, None, 0)
    field.run(20_000).boot("b")
    field.stored["b"].clear()
    field.run(30_000)
    assert not field.stored["b"] and not field.sent("notice", since=33_000)


def test_marks_reach_a_node_that_was_away_with_their_age():
    field = line()
    field.cut("b", "c")
    field.post("a", MARK, "rain", 60_000)
    field.run(2000).post("a", MARK + 1, "sun", 60_000)
    field.run(10_000).join("b", "c").run(30_000)
    made = {r["text"]: r["t"] - r["age"] for r in field.logged("c", "mark")}
    assert len(field.logged("c", "mark")) == 2
    assert 0 <= made["rain"] - 3000 < 20 and 0 <= made["sun"] - 5000 < 20


def test_no_bad_plan_strands_a_node():
    for wrong in (
        {"stacks": ["flood", "no-such"]},
        {"stacks": ["flood", 7]},
        {"stacks": ["flood", "flood,jitter=-1"]},
        {"stacks": ["flood", "flood,router=roamcast.routing.gossip:Gossip"]},
        {"order": b"\0\x09"},
        {"warmup": 0, "duration": 0, "drain": 0},
        {"payload": 65535},
        {"per_event": 200},
        {"patterns": 0},
        {"who": "everybody"},
    ):
        field = line(log="off")
        field.start("a", **wrong)
        assert field.run(37_000).stacks() == USUAL, wrong
        assert {"bad_plan", "bad_notice"} & set(field["c"].status()["drops"]), wrong
        field.subscribe("a")
        field.run(4000).publish("c", n=1)
        assert field.run(1000).got("a")[-1].attrs == {"n": 1}, wrong


def test_a_plan_with_any_byte_damaged_leaves_the_node_as_it_was():
    field = Field(log="off").join("a")
    notices = field.agents["a"].notices
    field.start("a", lead=1, warmup=1, duration=1, drain=0, period=300)
    sound = notices.table[PLAN].body
    for at in range(len(sound)):
        for byte in (0, 0xFF, field.random.getrandbits(8)):
            notices.post(PLAN, sound[:at] + bytes((byte,)) + sound[at + 1 :], 5000)
            status = field.run(6000)["a"].status()
            assert (status["stack"], status["subscriptions"]) == ("adaptive", 0), (at, byte)
    assert status["counters"]["published"] > 100 and status["drops"]["bad_plan"] > 10


def test_a_plan_is_cut_to_a_day_and_to_twenty_events_a_second():
    field = line(log="off")
    field.start("a", duration=65535, period=0, who=[], lifetime=0xFFFFFFFF)
    field.run(12_000)
    assert field.agents["c"].trial.notice.lifetime == 86_400_000
    assert 38 <= field["c"].status()["counters"]["published"] <= 41


def test_a_plan_with_the_highest_serial_number_can_be_stopped():
    field = line()
    field.start("c", serial=0xFFFFFFFF)
    assert field.run(8000).stacks() == ["flood"] * 3
    field.post("a", PLAN, None, 0)
    assert field.run(2500).stacks() == USUAL


def test_a_stack_on_other_links_is_left_alone_and_options_come_back():
    field = Field()
    node = field.boot("a", links=("radio", "wire"))
    node.bind("flood", {"jitter": 7}, node.links[:1], 0)
    node.bind("gossip", None, node.links[1:], 0)
    field.start("a", order=b"\0")
    field.run(10_000)
    assert [(s.name, s.options["jitter"]) for s in node.stacks] == [("gossip", 30), ("flood", 30)]
    field.run(30_000)
    assert [(s.name, s.options["jitter"]) for s in node.stacks] == [("gossip", 30), ("flood", 7)]
