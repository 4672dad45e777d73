"""The built image's own main loop, under MicroPython, with stand-ins for the ESP32's modules."""

import socket

import pytest

from boards import HARD, POWER, WATCHDOG
from nodes import PATIENCE, roamcast, wait_for
from roamcast_host.client import Client
from roamcast_tools.field.boards import read_log

pytestmark = pytest.mark.slow

UP = "roamcast: node 7 is up"
ECHO = """
    def sensors():
        return {"volts": 3.75, "lat": 45.5, "lon": 9.25}

    async def main(node):
        async for event in await node.subscribe("kind = 'ping'"):
            print("got", event.id)
            await node.publish(dict(event.attrs, kind="pong", asker=event.source), keep=60)
"""


def records(board, kind):
    files = sorted((board.flash / "node/log").iterdir(), key=lambda path: int(path.name))
    return [each for path in files for each in read_log(path.read_bytes()) if each["type"] == kind]


def test_a_board_and_a_daemon_exchange_sealed_events(bench):
    bench.board(ECHO)
    linux = bench.linux("--id", 64)
    # Larger than a frame, and with every type of value.
    values = {"raw": bytes(range(256)) * 2, "n": -(2**63), "f": 0.1, "text": "é", "list": [True]}
    with Client(linux.state) as client:
        pongs = client.subscribe("kind = 'pong'")
        client.publish({"kind": "ping"} | values, keep=60)
        pong = pongs.get(PATIENCE)
    assert (pong.source, pong.attrs) == (7, {"kind": "pong", "asker": 64} | values)


def test_a_board_reports_its_memory_its_neighbours_and_the_apps_sensors(bench):
    bench.board(ECHO)
    linux = bench.linux("--id", 64)
    with Client(linux.state) as client:
        reports = client.subscribe("roamcast = 'telemetry' and lat > 0")
        report = reports.get(PATIENCE)
    assert report.source == 7
    assert report.attrs.items() >= {"volts": 3.75, "lat": 45.5, "lon": 9.25, "peers": [64]}.items()
    assert 0 < report.attrs["free"] < 400


def test_a_board_takes_up_a_trial_again_after_a_power_cut_with_nobody_to_ask(bench):
    board = bench.board(
        """
        import asyncio
        async def main(node):
            while True:
                print("running", (await node.status())["stack"])
                await asyncio.sleep(0.2)
        """,
        log_kb=256,
    )
    linux = bench.linux()
    wait_for(lambda: linux.status()["neighbours"])
    plan = ["--stack=flood", "--lead=1", "--duration=300", "--rate=0.1", "--wait=40"]
    (linux.state / "roster.toml").write_text("[nodes]\n7 = {}\n")
    done = roamcast("trial", "start", "orchard", *plan, "--state", linux.state)
    assert done.returncode == 0, done.stdout + done.stderr
    board.wait_to_print("running flood")
    linux.kill()
    board.unplug()
    board.printed = ""
    board.plug_in().wait_to_print("running flood")


def test_a_kept_event_outlives_a_power_cut_under_its_id(bench):
    board = bench.board("""
        import os
        async def main(node):
            if not os.listdir("node/state"):
                print("kept", await node.publish({"kind": "soil"}, keep=600), "safely")
    """)
    board.wait_to_print("safely")
    board.unplug()
    board.plug_in()
    event = bench.machine.subscriber(bench.linux(), "kind = 'soil'").event()
    assert f"kept {event['id']} safely" in board.printed


def test_a_reset_does_not_bring_a_kept_event_twice(bench):
    board = bench.board(ECHO)
    linux = bench.linux()
    first = linux.publish(keep=600, kind="ping")
    board.wait_to_print(f"got {first}")
    linux.kill()
    board.press_reset()
    linux.start()  # having forgotten its receipts, it sends all that it holds again
    wait_for(lambda: linux.status()["counters"].get("resent"))
    board.wait_to_print(f"got {linux.publish(keep=600, kind='ping')}")
    assert board.printed.count(f"got {first}") == 1


def test_other_peoples_frames_are_counted_and_ignored(bench):
    board = bench.board("""
        import asyncio
        async def main(node):
            while True:
                print(sorted((await node.status())["drops"]))
                await asyncio.sleep(0.2)
    """)
    board.wait_to_print("[]")
    with socket.socket(type=socket.SOCK_DGRAM) as stranger:

        def counted():  # a burst of these overflows the radio's buffer too
            for frame in (b"hello", b"\x90" * 250, b"\x18" * 250) * 20:
                stranger.sendto(frame, ("127.0.0.1", board.air[0]))
            return "['malformed', 'other_key', 'other_version', 'radio_overrun']" in board.printed

        wait_for(counted)
    assert board.resets == [POWER]


def test_a_frame_longer_than_any_of_ours_is_counted_and_never_opened(bench):
    board = bench.board("""
        import asyncio
        async def main(node):
            while True:
                print("drops", (await node.status())["drops"])
                await asyncio.sleep(0.2)
    """)
    board.wait_to_print("drops {}")
    with socket.socket(type=socket.SOCK_DGRAM) as stranger:
        stranger.sendto(b"\x18" * 1470, ("127.0.0.1", board.air[0]))  # if opened, `other_key`
    board.wait_to_print("drops {'")
    board.wait_to_print("drops {'malformed': 1}")


def test_stuck_sending_is_cured_without_a_reset(bench):
    board = bench.board("""
        import network
        async def main(node):
            network.WLAN.fault = "stuck"
            await node.publish({"kind": "soil"}, keep=600)
            async for _ in await node.subscribe("kind = 'ask'"):
                print((await node.status())["drops"]["send_failed"], "failed")
    """)
    linux = bench.linux()
    assert bench.machine.subscriber(linux, "kind = 'soil'").event()["source"] == 7
    linux.publish(keep=60, kind="ask")
    board.wait_to_print("1 failed")
    assert board.resets == [POWER]


@pytest.mark.parametrize(
    ("trouble", "error"),
    [
        ("network.WLAN.fault = 'dead'", "ESP_ERR_ESPNOW_NO_MEM"),
        ("while True: hoard.append(bytes(5000))", "MemoryError"),
        ("esp32.free = 1000", "MemoryError('Wi-Fi"),  # no allocation of Python's fails
    ],
    ids=["dead radio", "the app is out of memory", "low memory for Wi-Fi"],
)
def test_what_cannot_be_cured_is_logged_and_ends_in_a_reset(bench, trouble, error):
    app = f"""
        import esp32, machine, network
        hoard = []
        async def main(node):
            if machine.reset_cause() == machine.PWRON_RESET:
                {trouble}
            else:
                print("well again")
    """
    board = bench.board(app, heap="230k")
    board.wait_to_print("well again")
    assert board.resets == [POWER, HARD]
    [fault] = records(board, "fault")
    assert error in fault["error"]


def test_a_board_sheds_load_while_its_app_has_the_heap_and_then_recovers(bench):
    app = """
        import asyncio, gc
        async def main(node):
            pings = await node.subscribe("kind = 'ping'")
            hoard = None
            while gc.collect() or gc.mem_free() > 10_000:
                hoard = [hoard, bytes(200)]
            await asyncio.sleep(1.1)
            print("hoarding")
            while "low_memory" not in (await node.status())["drops"]:
                await asyncio.sleep(0.2)
            hoard = None
            async for ping in pings:
                print("got", ping.id)
    """
    linux = bench.linux()
    board = bench.board(app, heap="300k")
    board.wait_to_print("hoarding")
    board.wait_to_print(f"got {linux.publish(keep=600, kind='ping')}")
    assert board.resets == [POWER]


@pytest.mark.parametrize(("heap", "subscriptions"), [("260k", 16), ("4000k", 128)])
def test_a_board_sizes_its_tables_by_its_heap(bench, heap, subscriptions):
    app = """
        async def main(node):
            try:
                while True:
                    await node.subscribe("TRUE")
            except ValueError as refusal:
                print(refusal)
    """
    bench.board(app, heap=heap).wait_to_print(f"its limit of {subscriptions} subscriptions")


def test_the_watchdog_resets_a_board_whose_app_never_yields(bench):
    board = bench.board("""
        import machine, time
        async def main(node):
            if machine.reset_cause() == machine.PWRON_RESET:
                print("armed for", machine.WDT.seconds)
                machine.WDT(timeout=1000)  # so that the test needn't wait that long
                time.sleep(100)
    """)
    board.wait_to_print(UP)
    assert "armed for 30" in board.printed
    assert board.resets == [POWER, WATCHDOG]


def test_the_loop_feeds_the_watchdog(bench):
    board = bench.board("""
        import asyncio, machine
        async def main(node):
            while True:
                print("fed", machine.WDT.meals)
                await asyncio.sleep(0.2)
    """)
    board.wait_to_print("fed 3")


def test_a_node_goes_on_for_a_while_after_its_app_has_failed(bench):
    board = bench.board("import sensor_that_is_missing")
    board.wait_to_print("ImportError: no module named 'sensor_that_is_missing'")
    linux = bench.linux()
    wait_for(lambda: [peer["id"] for peer in linux.status()["neighbours"]] == [7])


def test_a_traceback_names_the_real_functions(bench):
    board = bench.board("""
        async def main(node):
            await node.publish({"n": None})
    """)
    board.wait_to_print("Refused: ")
    calls = [line.split()[-1] for line in board.printed.splitlines() if "  File " in line]
    assert calls[:3] == ["_run_app", "main", "publish"] and calls[-1] == "_check"
    assert 'File "app.py", line 3, in main' in board.printed


def test_a_config_of_another_version_stops_at_the_prompt(bench):
    board = bench.board(v=2)
    board.wait_to_print("node/config.json is not version 1")
    board.wait_to_print(">>> ")


def test_an_app_asks_replies_and_publishes_every_kind_from_the_linked_image(bench):
    bench.board(
        """
        from roamcast.errors import NoReply, NoSubscriber

        async def main(node):
            async for event in await node.subscribe("kind = 'ping'"):
                await event.reply({"asks": event.asks, "late": event.late})
                try:
                    got = await node.request(attrs={"kind": "time"}, timeout=30, urgent=True)
                    await node.request_all({"kind": "time"}, timeout=0.1, count=2)
                except (NoReply, NoSubscriber):
                    continue
                await node.publish(got.attrs, urgent=True, expires=60, latest="clock")
        """
    )
    linux = bench.linux()
    with Client(linux.state) as client:
        events = client.subscribe("kind = 'time' or hour > 0")
        wait_for(lambda: linux.status()["routes"])
        assert client.request({"kind": "ping"}, 30).attrs == {"asks": True, "late": False}
        events.get(PATIENCE).reply({"hour": 12})
        told = next(event for event in iter(lambda: events.get(PATIENCE), None) if not event.asks)
    assert (told.attrs, told.urgent, bool(told.latest)) == ({"hour": 12}, True, True)
