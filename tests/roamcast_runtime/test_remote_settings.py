"""Orders that change settings, on powered nodes and on leaves."""

from leaves import Sensor, farm
from roamcast.services.settings import Settings
from roamcast_runtime.topics import SET

DAY = 86_400_000


def listening(**settings):
    field = farm(**settings)
    field.subscribe("gate", "roamcast = 'set'")
    return field


def replies(field):
    events = [event for event in field.run(5000).got("gate") if "order" in event.attrs]
    return [(event.source, event.attrs.get("refused")) for event in events]


class App:
    def __init__(self):
        self.settings = {"limit": 30.0, "lamp": False}
        self.LIMITS = {"limit": (0.0, 100.0), "lamp": (False, True)}


def test_only_the_named_node_obeys_and_it_remembers_through_a_reboot():
    field = listening()
    field.boot("b", log="brief")
    field.post("gate", SET, [[2], {"log": "full"}], DAY)
    assert replies(field) == [(2, None)]
    assert field["b"].journal.full and not field["a"].journal.full
    assert field.boot("b", log="brief").journal.full
    assert replies(field.run(30_000)) == [(2, None)]


def test_the_log_shows_at_which_level_it_was_written():
    def levels_and_counters():
        boots = field.logged("b", "boot")
        counted = [record["boot"] for record in field.logged("b", "counters")]
        return [(boot["level"], counted.count(boot["boot"])) for boot in boots]

    field = listening()
    field.boot("b", log="full")
    field.post("gate", SET, [[2], {"log": "brief"}], DAY)
    field.run(65_000).boot("b", log="full")
    field.run(1000).post("gate", SET, [[2], {"log": "full"}], DAY)
    field.run(65_000).boot("b", log="brief")
    field.run(65_000)
    assert levels_and_counters() == [("full", 2), ("brief", 1), ("full", 0)]


def test_an_apps_settings_change_together_or_not_at_all():
    field = listening()
    app = field.agents["a"].app = App()
    field.post("gate", SET, [[1], {"limit": 50, "lamp": 1}], DAY)
    assert replies(field) == [(1, "lamp must be false or true")]
    assert app.settings == {"limit": 30.0, "lamp": False}
    field.post("gate", SET + 1, [[1], {"limit": 50, "lamp": True}], DAY)
    assert replies(field)[1:] == [(1, None)]
    assert app.settings == {"limit": 50, "lamp": True}


def test_a_leaf_obeys_at_its_next_wake_and_once_whichever_parent_it_has():
    field = listening()
    sensor = Sensor(field, "b")
    sensor.wake()
    field.post("gate", SET, [[99], {"interval": 20}], DAY)
    field.run(1000).post("gate", SET + 1, [[98, 99], {"interval": 30}], DAY)
    assert replies(field) == []
    sensor.wake()
    assert replies(field) == [(99, None)] * 2
    sensor.rtc, sensor.near = b"", ("a",)
    sensor.wake(1)
    assert (len(replies(field)), sensor.writes) == (2, 2)
    assert field.got("gate")[-1].attrs == {"n": 1, "interval": 30}
    assert sensor.wake() == 1


def test_a_leaf_refuses_with_the_reason_and_stays_reachable():
    field = listening()
    sensor = Sensor(field, "a")
    for wanted in ({"channel": 6}, {"interval": 0}, {"interval": 21_601}, {"interval": True}):
        field.post("gate", SET, [[99], wanted], DAY)
        field.run(2000)
        sensor.wake()
    ranged = "interval must be a whole number from 1 to 21600"
    reasons = [reason for _, reason in replies(field)]
    assert reasons == ["no setting 'channel', only interval", ranged, ranged, ranged]
    assert sensor.settings.values == {"interval": 10}


def test_a_long_reason_is_cut_to_fit_a_call():
    field = listening()
    sensor = Sensor(field, "a")
    field.post("gate", SET, [[99], {"é" * 65: 1}], DAY)
    field.run(2000)
    sensor.wake()
    assert replies(field)[0][1].startswith("no setting 'éé")


def test_orders_of_the_wrong_shape_change_nothing():
    field = listening()
    sensor = Sensor(field, "a")
    for slot, order in enumerate((7, [[99, 1], 3], [99, {}], [[1, 99]])):
        field.post("gate", SET + slot, order, DAY)
    field.run(2000)
    sensor.wake(1)
    assert replies(field) == [] and field.received("gate") == [1]


def test_saved_settings_that_are_damaged_or_now_out_of_range_give_way_to_the_defaults():
    settings = Settings({"n": 1}, {"n": (0, 9)}, b"")
    settings.obey(SET, 1, {"n": 9})
    saved = settings.saves[b"s"]
    assert Settings({"n": 1}, {"n": (0, 9)}, saved).values == {"n": 9}
    assert Settings({"n": 1}, {"n": (0, 5)}, saved).values == {"n": 1}
    for end in range(len(saved)):
        assert Settings({"n": 1}, {"n": (0, 9)}, saved[:end]).values == {"n": 1}


def test_a_leaf_refuses_a_replaced_order_from_a_parent_that_was_cut_off():
    field = listening()
    sensor = Sensor(field, "a")
    field.post("gate", SET, [[99], {"interval": 20}], DAY, serial=1000)
    field.run(3000).cut("a", "b")
    field.post("gate", SET, [[99], {"interval": 30}], DAY, serial=1600)
    field.run(3000)
    sensor.wake()
    sensor.near = ("b",)
    sensor.wake()
    assert sensor.settings.values == {"interval": 30}
    field.join("a", "b").run(30_000)
    sensor.wake()
    assert replies(field) == [(99, None), (99, "superseded")]


def test_an_order_from_a_clock_that_has_lost_the_date_is_obeyed():
    settings = Settings({"n": 1}, {"n": (0, 9)}, b"")
    settings.obey(SET, 1_800_000_000, {"n": 2})
    settings.obey(SET, 60, {"n": 3})
    assert settings.values == {"n": 3}


def test_an_order_for_all_reaches_powered_nodes_and_leaves():
    field = listening()
    sensor = Sensor(field, "b")
    field.post("gate", SET, [True, {"interval": 20}], DAY)
    field.run(3000)
    sensor.wake()
    answers = dict(replies(field))
    assert sorted(answers) == [0, 1, 2, 99] and answers[99] is None
    assert sensor.settings.values == {"interval": 20}


def test_a_setting_may_be_any_text():
    settings = Settings({"label": ""}, {"label": str}, b"")
    assert "must be text" in settings.obey(SET, 1, {"label": 7})["refused"]
    assert "refused" not in settings.obey(SET, 2, {"label": "upper field"})
    restored = Settings({"label": ""}, {"label": str}, settings.saves[b"s"])
    assert restored.values == {"label": "upper field"}
