"""The live page in headless Chromium, against a real gateway and node."""

import math
import re
import shutil
import struct
from contextlib import ExitStack
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect, sync_playwright

import needs
from gateways import arrival, report
from nodes import PATIENCE, Machine
from pages import DESKTOP, HURRY, PHONE, TOKEN, Site, clipped
from roamcast_gateway import network, trials
from roamcast_gateway.database import now_ms
from roamcast_host.client import Client
from roamcast_host.roster import Entry
from roamcast_runtime.topics import PLAN
from roamcast_tools.field.trial.plan import Plan

pytestmark = pytest.mark.slow

MARKUP = "<img src=x onerror=alert(1)>"
ROVER = "WWW rover of the Walled Meadow, west of the mill"
ROSTER = {
    1: Entry("base", 45.0, 9.0),
    2: Entry("north", 45.002, 9.0),
    3: Entry("east", 45.0, 9.002),
    4: Entry(MARKUP, leaf=True),
    5: Entry(ROVER),
}


@pytest.fixture(scope="module")
def tabs():
    """A desktop's and a phone's. Each gateway has a new port, and so fresh web storage."""
    chromium = needs.tool("chromium")
    expect.set_options(timeout=PATIENCE * 1000)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)
        tabs = [browser.new_page(viewport=viewport) for viewport in (DESKTOP, PHONE)]
        for tab in tabs:
            tab.set_default_timeout(PATIENCE * 1000)
            tab.add_init_script(HURRY)
        yield tabs


@pytest.fixture(scope="module")
def node(tmp_path_factory):
    with Machine(tmp_path_factory.mktemp("page")) as machine:
        yield machine.lone_node("--id", 1)


@pytest.fixture
def clock(monkeypatch):
    """By which the gateway judges silence. It stands still until a test moves it."""
    clock = SimpleNamespace(ms=now_ms())
    monkeypatch.setattr(network, "now_ms", lambda: clock.ms)
    return clock


@pytest.fixture
def site(node, clock):
    """A base, a sensor, a silent node, a leaf, and a rover with a GPS and a battery."""
    for file in node.state.glob("gateway.db*"):
        file.unlink()
    shutil.rmtree(node.state / "gateway-files", ignore_errors=True)
    site = Site(node, ROSTER)
    site.start()
    site.add(report(1), report(2, peers=[1, 9], quality=[90, 9]), report(3, ago=600))
    site.add(report(5, lat=45.001, lon=8.998, battery=17))
    site.add(arrival({"kind": "soil", "value": 31, "interval": 300}, 4, 240, clock.ms))
    site.add(*(arrival({"kind": "temp", "value": n}, 2, ago=1 - n / 10) for n in range(5)))
    site.add(*(arrival({"kind": "huge", "value": n * 1.7e308}, 2) for n in (-1, 1, 2)))
    yield site
    site.stop()


@pytest.fixture
def visit(tabs, site):
    """Opens pages, which must finish without a script's error or a request to another server."""
    faults, addresses = [], []
    listeners = {
        "pageerror": lambda error: faults.append(error),
        "console": lambda line: faults.append(line.text) if is_fault(line) else None,
        "request": lambda request: addresses.append(request.url),
    }

    def visit(page, token=TOKEN):
        for kind, listener in listeners.items():
            page.on(kind, listener)
            cleanup.callback(page.remove_listener, kind, listener)
        cleanup.callback(page.unroute_all)
        cleanup.callback(page.goto, "about:blank")
        page.goto(f"{site.url}#token={token}")
        if token == TOKEN:
            expect(page.locator("#nodes .silent")).to_have_count(1)
        return page

    with ExitStack() as cleanup:
        yield visit
    assert faults == []
    assert all(address.startswith(site.url) for address in addresses)


@pytest.fixture
def page(tabs, visit):
    return visit(tabs[0])


@pytest.fixture
def pages(tabs, visit):
    return [visit(tab) for tab in tabs]


def is_fault(line):
    return line.type == "error" and "Failed to load resource" not in line.text


def dot(page, node):
    return page.locator(f'.node[data-key="{node}"]')


def centre(page, node):
    return dot(page, node).evaluate(
        "node => [node.transform.baseVal[0].matrix.e, node.transform.baseVal[0].matrix.f]"
    )


def row(page, node):
    return page.locator("#nodes tr").filter(has=page.locator(f'button[value="{node}"]'))


def chart(page, title):
    return page.locator("figure").filter(has=page.get_by_role("img", name=title, exact=True))


def test_the_map_is_to_scale_and_silent_nodes_come_first(page):
    expect(page.locator("#map .node")).to_have_count(6)
    expect(page.locator("#map .link")).to_have_count(2)
    base, north, east = (centre(page, node) for node in (1, 2, 3))
    assert (north[0], east[1]) == pytest.approx(base)
    assert (east[0] - base[0]) / (base[1] - north[1]) == pytest.approx(0.707, abs=0.01)
    assert math.dist(base, north) > 60  # the unlinked leaf has not been driven far away
    expect(dot(page, 3)).to_contain_class("silent")
    expect(page.locator("#nodes tr").first).to_contain_text("eastsilent")
    page.get_by_role("button", name="As a graph").click()
    expect(page.locator("#map .scale")).to_have_count(0)
    assert len({tuple(centre(page, node)) for node in (1, 2, 3, 4, 5, 9)}) == 6


def test_a_rover_moves_and_drains_and_a_leafs_values_have_an_age(site, pages):
    for page in pages:
        assert centre(page, 5)[0] < centre(page, 1)[0]
        expect(row(page, 5).locator(".low")).to_have_text("17%")
    site.add(report(5, lat=45.00112345, lon=9.003, battery=16))
    for page in pages:
        expect(row(page, 5).locator(".low")).to_have_text("16%")
        assert centre(page, 5)[0] > centre(page, 3)[0]
        dot(page, 5).click()
        expect(page.locator(".details")).to_contain_text("45.00112345, 9.003")
        expect(page.locator('.label[data-key="5"]')).to_have_text(ROVER)
        assert clipped(page) == []
        row(page, 4).click()
        expect(row(page, 4)).to_contain_class("alive")
        expect(page.locator(".details")).to_contain_text("soil31 4 min ago")


def test_each_unit_has_its_own_chart_and_latest_value(site, pages):
    site.node.publish(kind="air", value=22.5, unit="°C")
    site.node.publish(kind="air", value=72.7, unit="°F")
    for page in pages:
        expect(chart(page, "air").locator("figcaption")).to_have_text(["air°C", "air°F"])
        expect(chart(page, "air").locator("b")).to_have_text(["22.5", "72.7"])
        row(page, 1).click()
        expect(page.locator(".details")).to_contain_text(re.compile("22.5 °C.*72.7 °F"))


def test_numbers_keep_their_digits_in_the_feed_the_values_and_the_charts(site, pages):
    sent = {"a": 1234567.89, "b": 45.47812345, "c": 2**53 + 1, "v": 3.141593}
    sent |= {"board": 21.3, "phase": -(2**63), "trial": 1}
    [single] = struct.unpack("f", struct.pack("f", 21.3))
    site.node.publish(**sent | {"board": single})
    site.add(*(arrival({"pressure": value}) for value in (101_322, 101_328)))
    shown = {name: str(value) for name, value in sent.items()}
    charted = [shown[name] for name in sorted(shown)]
    for page in pages:
        expect(page.locator("#feed li", has_text="board").locator("span")).to_have_text(
            [f"{name} {value}" for name, value in shown.items()]
        )
        row(page, 1).click()  # the events now come from the store, not the stream
        expect(page.locator(".details dd")).to_contain_text(list(shown.values()))
        others = page.locator("figure").filter(has_not_text="pressure")
        expect(others.locator("b")).to_have_text(charted)
        expect(others.locator(".grid + text")).to_have_text(charted)
        ticks = chart(page, "pressure").locator(".grid + text")
        expect(ticks).to_have_text(["101322", "101324", "101326", "101328"])
        assert clipped(page) == []


def test_without_its_node_the_gateway_warns_and_calls_nobody_silent(site, pages, clock):
    site.node.kill()
    try:
        for page in pages:
            expect(page.locator("#link")).to_have_text("Not receiving")
        clock.ms += 60_000
        for page in pages:
            expect(row(page, 4)).to_contain_text("leafunknown5 min ago")
            expect(page.locator("#counts")).to_have_text("5 unknown")
            page.locator("figure").last.scroll_into_view_if_needed()
            expect(page.locator("#problems")).to_be_in_viewport(ratio=1)
            expect(page.locator("#problems")).to_contain_text("states are unknown")
            assert clipped(page) == []
    finally:
        site.node.start()
    for page in pages:
        expect(page.locator("#link")).to_have_text("Live")
        expect(page.locator("#problems")).to_be_hidden()
        expect(row(page, 2)).to_contain_class("unknown")


def test_missed_events_and_times_that_are_only_bounds_are_marked(site, pages):
    event, at = arrival({"kind": "kept", "value": 1}, 4)
    site.add((event._replace(missed=12, age_bound=True), at))
    for page in pages:
        expect(page.locator("header")).to_contain_text("12 events missed")
        expect(page.locator("#feed li", has_text="≤")).to_contain_text("kept")
        row(page, 4).click()
        expect(page.locator(".details")).to_contain_text("kept1 at least")


def test_a_warning_names_the_nodes_with_full_tables_while_they_are(site, pages):
    site.add(report(4, caps=1), report(5, caps=0b10001))
    for page in pages:
        subscribers, leaves = (page.locator("#warnings p").nth(n) for n in range(2))
        expect(subscribers).to_contain_text(f"full on nodes {MARKUP} and {ROVER}. Events for")
        expect(leaves).to_contain_text("Add a node")
        expect(page.locator("#nodes .alive").nth(1)).to_contain_text(f"{ROVER}table full")
        row(page, 5).click()
        expect(page.locator(".details")).to_contain_text("full tablessubscribers, leaves")
        assert clipped(page) == []
    site.add(report(4), report(5))
    for page in pages:
        expect(page.locator("#warnings")).to_be_hidden()
        expect(page.locator("#nodes .full")).to_have_count(0)


def test_a_node_is_silent_in_20_s_despite_outages_and_a_stated_interval(site, pages, clock):
    site.add(arrival({"interval": 300}, 6, 130, clock.ms))
    site.add(*(report(6, ago, clock.ms) for ago in (125, 120, 65, 60, 5, 0)))
    for seconds, text in ((19, "19 s ago"), (2, "silent 21 s")):
        clock.ms += seconds * 1000
        for page in pages:
            expect(row(page, 6)).to_contain_text(text)
            expect(row(page, 4)).to_contain_class("alive")


def test_a_trials_card_counts_the_living_and_stays_to_say_how_it_ended(site, pages, monkeypatch):
    def post(plan):
        with Client(site.node.state) as client:
            body, seconds = (plan.encode([1]), plan.seconds) if plan else (b"", 0)
            return client.post(PLAN, body, seconds * 1000)

    def all_say(text):
        for page in pages:
            expect(page.locator("#trial")).to_contain_text(text)
            assert clipped(page) == []

    monkeypatch.setattr(trials, "_REJOIN_MS", 0)
    trial = post(Plan(name="orchard", stacks=("flood", "adaptive"), lead=3600))
    site.add(*(report(node, trial=trial) for node in (1, 2, 5)), report(3, ago=590, trial=trial))
    all_say("Trial orchard")
    all_say("3 of 4 nodes confirmed. Not east (silent).")
    post(None)
    all_say("Stopped early, before it began")
    pages[0].reload()
    all_say("Stopped early")
    pages[1].get_by_role("button", name="Close").click()
    expect(pages[1].locator("#trial")).to_be_hidden()
    post(Plan(name="meadow", stacks=("adaptive",), lead=1, warmup=0, duration=1, drain=0))
    all_say("Trial meadowFinished")
    expect(pages[1].locator("#trial")).to_be_visible()


@pytest.mark.parametrize(("tab", "token"), [(0, "abc%"), (1, "0" * 16)])
def test_a_link_with_a_wrong_token_says_so_and_offers_the_form(tabs, visit, tab, token):
    page = visit(tabs[tab], token)
    expect(page.locator("#problems")).to_contain_text("not this gateway's token")
    assert "token" not in page.url
    page.get_by_label("This gateway needs its token.").fill(TOKEN)
    page.get_by_role("button", name="Open").click()
    expect(page.locator("#link")).to_have_text("Live")
    expect(page.locator("#feed")).to_contain_text("temp")
    page.route("**/api/*", lambda asked: asked.fulfill(status=403, json={"error": "not user 7"}))
    expect(page.locator("#problems")).to_have_text("not user 7")
    expect(page.locator("main")).to_be_hidden()


def test_a_view_chosen_while_the_gateway_is_away_never_shows_the_old_data(site, pages):
    for page in pages:
        expect(page.locator("#feed")).to_contain_text("soil")
    site.stop()
    site.node.publish(kind="meanwhile", value=7)
    for page in pages:
        expect(page.locator("#problems")).to_contain_text("The gateway doesn't answer")
    pages[0].locator("#filter").fill("kind = 'meanwhile'")
    row(pages[1], 1).click()
    for page in pages:
        expect(page.locator("#feed")).to_have_text("Waiting for the gateway…")
        expect(page.locator("figure")).to_have_count(0)
    site.start()
    for page in pages:
        expect(page.locator("#feed li div")).to_have_text(["kind meanwhilevalue 7"])
        expect(page.locator("figcaption")).to_have_text(["meanwhile"])
        expect(page.locator("#link")).to_have_text("Live")


def test_the_filter_box_explains_mistakes_and_a_reload_keeps_the_view(page):
    page.locator("#filter").fill("kind = temp")
    expect(page.locator("#feed")).to_contain_text("for the text, write 'temp'")
    page.locator("#filter").fill("kind = 'temp' and value >")
    expect(page.locator("#mistake")).to_contain_text("character 26: expected a name or a value")
    page.locator("#filter").press_sequentially(" 1")
    dot(page, 2).click()
    page.wait_for_url(re.compile(r"\+1"))
    page.reload()
    expect(page.locator("#selection")).to_have_text("north ×")  # noqa: RUF001
    expect(page.locator(".details")).to_contain_text("base 90%")
    expect(page.locator("#feed li div")).to_have_text([f"kind tempvalue {n}" for n in (4, 3, 2)])
    expect(page.locator("figcaption")).to_have_text(["temp"])
    assert len(page.locator("polyline").get_attribute("points").split()) == 3
    page.route("**/api/events?*", lambda asked: asked.fulfill(status=500, json={"error": "ruined"}))
    page.locator("#filter").fill("")
    expect(page.locator("#feed")).to_have_text("ruined")


def test_text_stays_text_and_can_be_read_in_full(site, pages):
    long = "word " * 300 + "x" * 300
    site.node.publish(**{"kind": MARKUP, MARKUP: 1, "blob": b"ab", "n" * 80: long})
    for page in pages:
        expect(page.locator("#feed li").first).to_contain_text(f"kind {MARKUP}")
        expect(page.locator("#feed li").first).to_contain_text(f"{'n' * 80} {long}")
        expect(page.locator("#charts")).to_contain_text(MARKUP)
        expect(page.locator("#nodes")).to_contain_text(MARKUP)
        expect(page.locator("main img")).to_have_count(0)
        assert clipped(page) == []


def test_selected_text_and_a_slow_click_survive_redraws(site, page):
    row(page, 3).hover()  # the top one: the base's own reports can push the others down
    page.mouse.down()
    site.add(report(3, ago=590, battery=55), report(2, peers=[1], quality=[90]))
    expect(row(page, 3)).to_contain_text("55%")
    page.mouse.up()
    expect(page.locator("#selection")).to_contain_text("east")
    row(page, 2).click()
    for place, text in (("#feed", "value 3"), (".details", "base 90%")):
        page.locator(place).get_by_text(text).select_text()
        site.add(*(arrival({place: n}, 2) for n in range(120)))
        for view in (".details", "#feed"):
            expect(page.locator(view)).to_contain_text(re.compile(f"{place} ?119"))
        assert page.evaluate("String(getSelection())") == text


def test_a_hundred_nodes_fit_and_the_chosen_one_comes_into_view(site, pages):
    for node in range(100, 200):
        place = {"lat": 45 + node % 10 / 1000, "lon": 9 + node // 10 % 10 / 1000}
        site.add(report(node, peers=[max(100, node - 1)], quality=[90], **place))
    for page in pages:
        expect(page.locator("#nodes tr")).to_have_count(105)
        expect(page.locator(".label.silent")).to_have_text("east")
        dot(page, 177).click()
        expect(page.locator('.label[data-key="177"]')).to_be_visible()
        page.locator("#nodes-card").scroll_into_view_if_needed()
        expect(page.locator(".details")).to_be_in_viewport()
        assert clipped(page) == []


def test_a_last_known_text_is_a_value_and_a_late_event_says_so(site, pages):
    with Client(site.node.state) as client:
        client.publish({"kind": "rover", "mode": MARKUP, "note": "W" * 300}, 60, latest="mode")
    site.add(arrival({"kind": "go", "speed": 2}, 5, late=True))
    for page in pages:
        expect(page.locator("#feed li:has(.late)")).to_have_text(re.compile("latekind go"))
        row(page, 1).click()
        expect(page.locator("#feed .late")).to_have_count(0)
        expect(page.locator(".details")).to_contain_text(f"rover mode{MARKUP}")
        assert clipped(page) == []


def test_a_file_is_listed_as_text_and_downloaded_with_the_token(tabs, visit, site, tmp_path):
    name = f"{MARKUP} {ROVER}.bin"
    (tmp_path / name).write_bytes(bytes(range(256)) * 10)
    with Client(site.node.state) as client:
        client.send_file(tmp_path / name, {"kind": MARKUP}, wait=PATIENCE)
    for page in map(visit, tabs):
        expect(page.locator("#files li")).to_contain_text(f"{name}3 kB from basekind {MARKUP}")
        assert not clipped(page)
    with page.expect_download() as download:
        page.locator("#files button").click()
    assert download.value.path().read_bytes() == (tmp_path / name).read_bytes()


def test_a_node_whose_app_or_key_differs_is_marked(page, site):
    usual = {"app": "5e1c0a", "image": "77d2b4", "key": "9c41f0e2", "uptime": 60}
    site.add(report(1, **usual), report(5, **usual))
    site.add(report(2, **usual | {"app": MARKUP, "key": "03ab66d1"}))
    expect(page.locator("#nodes .differs")).to_have_text(["other app, key"])
    page.locator("#nodes button[value='2']").click()
    expect(page.locator("#nodes dd[data-key=app]")).to_have_text(f"{MARKUP}differs")
    expect(page.locator("#nodes dd[data-key=image]")).to_have_text("77d2b4")
