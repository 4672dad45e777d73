"""A leaf and its parents: custody, replays, lost memory, and what is held for it."""

from agents import Field
from leaves import Sensor, farm
from network import cipher
from portable import raises
from roamcast.errors import Refused
from roamcast.leaves.memory import SIZE
from roamcast.services.parent import MAILBOX
from roamcast.wire import cbor
from roamcast.wire.frame import pack, seal
from roamcast.wire.kinds import LEAF, PARENT


def arrived(field, ms=1000):
    return sorted(field.run(ms).received("gate"))


def drops(field, name):
    return field[name].status()["drops"]


def test_a_wake_after_the_first_is_one_call_and_one_answer():
    field = farm()
    sensor = Sensor(field, "b")
    assert sensor.wake(0) == 2
    field.run(10_000)
    assert (sensor.wake(1), len(sensor.answers), sensor.writes) == (1, 3, 0)
    assert arrived(field) == [0, 1]
    reading = field.got("gate")[1]
    assert (reading.id, reading.source, reading.attrs["interval"]) == (sensor.ids[0], 99, 10)
    assert field["b"].status()["leaves"] == [{"id": 99, "interval": 10, "held": 0, "drops": 0}]
    assert "unknown_kind" not in drops(field, "a")


def test_a_reading_that_two_parents_took_arrives_once():
    field = farm()
    sensor = Sensor(field, "b")
    sensor.wake()
    sensor.deaf = 100
    sensor.wake(1)
    field.run(10_000)
    sensor.near, sensor.deaf = ("a",), 0
    sensor.wake(2)
    assert [field[name].status()["kept"] for name in "ab"] == [2, 1]
    assert arrived(field, 5000) == [1, 2]


def test_a_parent_keeps_readings_through_a_reboot_while_the_gateway_is_away():
    field = farm()
    field.crash("gate")
    Sensor(field, "b").wake(1)
    field.crash("b")
    field.boot("b")
    field.run(20_000).boot("gate")
    field.subscribe("gate")
    assert arrived(field, 15_000) == [1]


def test_a_later_subscriber_on_the_parent_itself_gets_the_readings():
    field = Field(mtu=250).join("gate")
    Sensor(field, "gate").wake(1)
    field.run(5000).subscribe("gate")
    assert arrived(field, 2000) == [1]
    assert field.got("gate")[0].age_ms > 5000


def test_alone_it_backs_off_and_later_delivers_with_true_ages():
    field = Field(mtu=250, log="off")
    sensor = Sensor(field, "gate")
    tried, taken = [], []
    for n in range(15):
        taken.append(field.now)
        if sensor.wake(n) > 1:
            tried.append(n)
        field.run(10_000)
    assert tried == [0, 1, 3, 7] and len(sensor.calls) == 4 * 7 + 11
    field.boot("gate")
    field.subscribe("gate")
    began = field.now
    sensor.wake()
    assert arrived(field) == list(range(15))
    for reading in field.got("gate"):
        assert 0 <= reading.age_ms - (began - taken[reading.attrs["n"]]) < 200


def test_full_memory_gives_up_the_oldest_readings_and_says_so():
    field = farm()
    sensor = Sensor(field)
    sensor.wake(*range(100))
    assert len(sensor.rtc) <= SIZE
    field.run(10_000)
    sensor.near = ("gate",)
    sensor.wake()
    lost = field["gate"].status()["leaves"][0]["drops"]
    assert 0 < lost < 60 and arrived(field) == list(range(lost, 100))


def test_with_its_memory_lost_or_damaged_it_still_delivers_and_repeats_no_nonce():
    field = farm()
    sensor = Sensor(field, "gate")
    sensor.wake(0)
    whole = sensor.rtc
    damaged = [b"", whole[:9], bytes(len(whole))]
    damaged += [whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :] for at in (0, 5, 20, 40)]
    for n, memory in enumerate(damaged):
        sensor.rtc = memory
        sensor.wake(n + 1)
    assert arrived(field) == list(range(8))
    assert len({call[6:18] for call in sensor.calls}) == len(sensor.calls)


def test_a_wake_that_is_cut_short_loses_and_repeats_nothing():
    field = farm()
    sensor = Sensor(field, "a")
    for n in range(6):
        sensor.wake(n, calls=1 + n % 2)
        field.run(100)
    sensor.wake()
    assert arrived(field) == list(range(6))
    assert len({call[6:18] for call in sensor.calls}) == len(sensor.calls)


def test_recorded_calls_deliver_nothing_also_after_a_reboot():
    field = farm()
    sensor = Sensor(field, "gate")
    for n in range(3):
        sensor.wake(n)
    for reboot in (False, True):
        if reboot:
            field.boot("gate", state=False)
            field.subscribe("gate")
        for call in sensor.calls * 2:
            sensor.play(call)
        assert arrived(field) == [0, 1, 2]
        if not reboot:
            assert sensor.wake() == 1  # nor have they spoiled its ticket
    assert (field["gate"].status()["leaves"], field["gate"].status()["kept"]) == ([], 0)


def test_a_call_that_was_withheld_expires_with_its_ticket():
    field = Field(mtu=250, log="off").join("gate")
    field.subscribe("gate")
    sensor = Sensor(field, "gate")
    sensor.wake()
    sensor.near = ()
    sensor.wake(1, calls=1)
    field.run(91_000)
    sensor.near = ("gate",)
    sensor.play(sensor.calls[-1])
    assert arrived(field) == []


def test_a_recorded_answer_does_not_make_it_give_up_a_reading():
    field = farm()
    sensor = Sensor(field, "a")
    sensor.wake(0)
    sensor.rtc, sensor.near = b"", ()
    sensor.wake(0, calls=1)
    assert not any(sensor.leaf.receive(answer, field.now) for answer in sensor.answers)
    assert len(sensor.leaf.memory.readings) == 1


def test_a_full_parent_refuses_and_the_leaf_finds_one_with_room():
    field = Field(mtu=250, log="off", profile="board").join("a", "b")
    sensor = Sensor(field, "a")
    for n in range(64):
        sensor.wake(n)
    sensor.wake(64)
    assert len(sensor.leaf.memory.readings) == 1
    sensor.near = ("a", "b")
    sensor.wake(65)
    assert [field[name].status()["kept"] for name in "ab"] == [64, 2]


def test_a_parent_serves_a_bounded_number_of_leaves():
    field = Field(mtu=250, log="off", profile="board").join("a")
    for number in range(25):
        Sensor(field, "a", node_id=100 + number).wake()
    assert len(field["a"].status()["leaves"]) == 24 and drops(field, "a")["leaves_full"]


def test_it_collects_the_newest_events_that_match_its_filter_once():
    field = farm()
    sensor = Sensor(field, "b", filter="n > 0")
    sensor.wake()
    field.run(3000)
    for n in range(MAILBOX + 3):
        field.publish("gate", n=n)
        field.run(100)
    assert field.got("b") == [] and drops(field, "b")["mailbox_full"] == 2
    sensor.deaf = 1
    sensor.wake(calls=4)
    sensor.got += [delivery.attrs["n"] for delivery in sensor.leaf.deliveries]
    sensor.wake()
    sensor.wake()
    assert sensor.got == [3, 4, 5, 6]


def test_a_new_parent_does_not_repeat_a_kept_event_and_the_old_one_forgets_the_leaf():
    field = farm()
    sensor = Sensor(field, "b", filter="n > 0")
    sensor.wake()
    field.run(3000)
    for n in (1, 2):
        field.publish("gate", keep=600_000, n=n)
    for parent in "baa":
        field.run(10_000)
        sensor.near = (parent,)
        sensor.wake()
    assert sensor.got == [1, 2]
    assert field.run(150_000)["b"].status()["subscriptions"] == 0


def test_what_does_not_fit_a_call_is_refused():
    sensor = Sensor(Field())
    sensor.wake()
    with raises(Refused, "the limit is 148"):
        sensor.leaf.publish({"text": "x" * 140}, 0)
    with raises(Refused, "64 bytes"):
        Sensor(Field(), filter="n > 0" + " " * 60).wake()


def test_a_malformed_call_is_counted():
    field = farm()
    sensor = Sensor(field, "a")
    for reading in ([b"short", 0, 9, b"\xa0"], [b"\0\0\0\x63" + bytes(10), 0, 9, b"\x01"]):
        sensor.wake()
        call = cbor.encode([sensor.leaf.memory.ticket, False, 10, 0, b"", b"", [reading]])
        for payload in (b"", cbor.encode([1]), cbor.encode({}), call):
            sensor.play(seal(0, 0, sensor.leaf.origin, 0, pack([(LEAF, payload)]), [cipher()]))
    assert arrived(field) == [] and drops(field, "a")["malformed"] == 8


def test_a_reading_larger_than_an_event_is_not_taken():
    field = farm()
    sensor = Sensor(field, "a")
    sensor.wake()
    reading = [b"\0\0\0\x63" + bytes(10), 0, 9000, cbor.encode({"n": bytes(5000)})]
    call = cbor.encode([sensor.leaf.memory.ticket, False, 10, 0, b"", b"", [reading]])
    sensor.play(seal(0, 0, sensor.leaf.origin, 0, pack([(LEAF, call)]), [cipher()]))
    assert arrived(field) == []
    assert (drops(field, "a")["too_large"], field["a"].status()["kept"]) == (1, 0)


def test_no_answer_makes_it_outgrow_its_memory_and_new_fields_do_no_harm():
    sensor = Sensor(Field())
    sensor.wake(*range(100), calls=1)
    leaf = sensor.leaf

    def answer(ticket):
        outcome = [[[], [[bytes(200), 0, b"", "new"]], "new"]]
        fields = [leaf.origin[4:], leaf.counter - 1, ticket, False, outcome, "new"]
        return seal(0, 0, bytes(12), 0, pack([(PARENT, cbor.encode(fields))]), [cipher()])

    assert not leaf.receive(answer(bytes(200)), 0)
    assert leaf.receive(answer(bytes(16)), 0)
    assert len(leaf.memory.got) == 14 and len(leaf.memory.encode(0)) <= SIZE


def test_a_reading_that_only_leaves_filters_matched_stays_for_a_subscriber():
    field = Field(mtu=250, log="off", profile="board").join("gate")
    sensor = Sensor(field, "gate", filter="n >= 0")
    valve = Sensor(field, "gate", node_id=98, filter="n = 3")
    valve.wake()
    for n in range(70):
        sensor.wake(n)
    valve.wake()
    assert (valve.got, len(sensor.leaf.memory.readings)) == ([3], 6)
    field.subscribe("gate")
    field.run(18_000)  # for 64 readings, at four a second
    sensor.wake()
    valve.wake()
    assert (arrived(field), valve.got) == (list(range(70)), [3])


def test_a_leaf_gets_a_reading_once_that_its_own_parent_and_another_took():
    field = Field(mtu=250, log="off").join("a", "b")
    valve = Sensor(field, "a", node_id=98, filter="n > 0")
    sensor = Sensor(field, "a")
    valve.wake()
    sensor.wake()
    sensor.deaf = 100
    sensor.wake(1)
    sensor.near, sensor.deaf = ("b",), 0
    field.run(10_000)
    sensor.wake(2)
    field.run(20_000)
    valve.wake()
    resent = field["b"].journal.counters.get("resent")
    assert sorted(valve.got) == [1, 2]
    assert field.run(30_000)["b"].journal.counters.get("resent") == resent


def test_held_events_outlast_a_wake_without_the_app():
    field = farm()
    sensor = Sensor(field, "b", filter="kind = 'valve'")
    sensor.wake()
    field.run(5000).publish("gate", kind="valve", n=1)
    field.run(5000)
    wanted, sensor.filter = sensor.filter, ""
    sensor.wake(7)
    assert sensor.got == []
    sensor.filter = wanted
    field.run(10_000)
    sensor.wake(8)
    assert sensor.got == [1]


def waiting_leaf():
    field = farm()
    sensor = Sensor(field, "b", filter="n >= 0")
    sensor.wake()
    return field.run(3000), sensor


def test_its_mailbox_replaces_latest_events_drops_expired_ones_and_puts_urgent_ones_first():
    field, sensor = waiting_leaf()
    kinds = [{}, {"latest": "valve"}, {"expires": 1000}, {"latest": "valve"}, {"urgent": True}]
    for n, kind in enumerate(kinds):
        field["gate"].publish({"n": n}, field.now, **kind)
        field.run(200)
    field.run(1000)
    sensor.wake()
    assert sensor.got == [4, 0, 3]
    assert [event.late for event in sensor.leaf.deliveries] == [False, True, True]
    assert (drops(field, "b")["superseded"], drops(field, "b")["expired"]) == (1, 1)


def test_a_full_mailbox_keeps_its_urgent_event():
    field, sensor = waiting_leaf()
    for n in range(MAILBOX + 2):
        field["gate"].publish({"n": n}, field.now, urgent=n == 0)
        field.run(200)
    sensor.wake()
    assert sensor.got == [0, 3, 4, 5]


def test_it_is_given_no_request_and_says_that_it_cannot_reply():
    field, sensor = waiting_leaf()
    field["gate"].request({"n": 0}, field.now, 30_000)
    field.publish("gate", n=1)
    field.run(1000)
    sensor.wake()
    assert sensor.got == [1] and drops(field, "b")["leaf_request"] == 1
    with raises(Refused, "a leaf gets no requests"):
        sensor.leaf.deliveries[0].reply({})


def test_a_rover_that_only_passes_by_takes_its_readings_and_brings_it_events():
    field = Field(mtu=250, log="off").join("rover", "gate")
    field.subscribe("gate", "n >= 0")
    sensor = Sensor(field.run(3000), filter="n < 0", interval=30)
    for n in range(28):
        place = n % 10  # it passes the leaf once in five minutes, and then the gateway
        sensor.near = ("rover",) if place == 4 else ()
        field.join("rover", "gate") if place == 7 else field.cut("rover", "gate")
        if n == 17:
            field.publish("gate", keep=3_600_000, n=-1)
        sensor.wake(n)
        field.run(30_000)
    assert arrived(field) == list(range(25))
    assert sensor.got == [-1]


def test_the_readings_of_one_wake_come_in_order():
    field = farm()
    Sensor(field, "b").wake(1, 2, 3)
    got = field.run(5000).got("gate")
    assert [(event.attrs["n"], event.late) for event in got] == [(1, False), (2, False), (3, False)]
