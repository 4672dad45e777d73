from hashlib import sha256

from files import Memory, content
from network import Network
from portable import raises
from roamcast.errors import Busy, Refused
from roamcast.wire import kinds
from roamcast.wire.files import PAGE

DATA = content(20_000)


def line(names="abcd", **settings):
    return Network(ciphers=[], **settings).join(*names).run(4000)


def serve(net, name="a", data=DATA, store=None):
    net[name].advance(net.now)
    return net[name].files().serve(sha256(data).digest(), len(data), store or Memory(data))


def fetch(net, name="d", data=DATA, store=None, ended=None):
    net[name].advance(net.now)
    on_end = (ended if ended is not None else []).append
    return net[name].files().fetch(sha256(data).digest(), len(data), store or Memory(), on_end)


def until(net, condition, step=200):
    end = net.now + 120_000
    while not condition():
        assert net.run(step).now < end


def arrives(net, *copies):
    until(net, lambda: all(copy.whole for copy in copies))
    return all(bytes(copy.store.data) == DATA for copy in copies)


def blocks(net, name):
    return net[name].journal.counters.get("blocks", 0)


def test_a_file_crosses_lossy_relays_that_store_nothing_under_any_stack():
    for stack, broadcast in (("adaptive", True), ("flood", True), ("adaptive", False)):
        net = line(loss=0.2, stack=stack, broadcast=broadcast)
        serve(net)
        ended = []
        copy = fetch(net, ended=ended)
        assert arrives(net, copy) and net.run(1000) and ended == [copy]
        assert len(net["b"].files().relays) == 1
        assert net.run(45_000)["b"].files().relays == []


def test_sizes_around_a_cell_and_a_page():
    net = line("ab")
    for size in (0, 1, 71, 72, PAGE - 1, PAGE, PAGE + 1):
        data = content(size, size)
        serve(net, data=data)
        copy = fetch(net, "b", data)
        until(net, lambda: copy.whole)  # noqa: B023
        assert bytes(copy.store.data) == data


def test_a_board_with_small_frames_relays_for_hosts_with_large_ones():
    net = Network(ciphers=[])
    net.boot("a")
    net.boot("c")
    net.mtu = 250
    net.boot("b", profile="board")
    net.join(*"abc").run(4000)
    serve(net)
    copy = fetch(net, "c")
    most = 0
    while not copy.whole:
        net.run(10)
        most = max([most] + [len(relay.pages) for relay in net["b"].files().relays])
        assert net.now < 60_000
    assert most == 2 and bytes(copy.store.data) == DATA
    assert max(len(frame) for _, sender, frame in net.frames if sender == "b") <= 250


def test_receivers_share_each_block_and_a_bystander_loads_nothing():
    net = Network(ciphers=[])
    for name in "bcde":
        net.join("a", name)
    serve(net.run(4000))
    assert arrives(net, *[fetch(net, name) for name in "bcd"])
    assert blocks(net, "a") <= len(DATA) // PAGE + 2
    assert net["e"].on_demand.files is None


def test_receivers_serve_each_other_once_the_source_has_gone():
    net = line()
    source = serve(net)
    assert arrives(net, fetch(net, "b"))
    source.close()
    sent = blocks(net, "a")
    assert arrives(net, fetch(net, "d")) and blocks(net, "a") == sent


def test_it_resumes_after_each_node_restarts_and_only_fetches_the_rest():
    net = line()
    serve(net)
    copy = fetch(net)
    until(net, lambda: copy.have > 2 * PAGE, 5)
    for name in "abcd":
        net.crash(name)
        net.boot(name)
    store = copy.store
    store.data = store.data[:-5]  # the power went in the middle of a write
    had = store.size() // PAGE
    serve(net)
    assert had and arrives(net, fetch(net, store=store))
    assert blocks(net, "a") == len(DATA) // PAGE + 1 - had


def test_it_finds_another_path_when_one_breaks():
    net = line()
    serve(net)
    copy = fetch(net)
    until(net, lambda: copy.have, 5)
    net.cut("a", "b")
    net.join("a", "x", "c")
    assert not copy.whole and arrives(net, copy) and blocks(net, "x")


def test_a_damaged_store_is_fetched_again_and_a_wrong_source_given_up():
    net = line("ab")
    source = serve(net)
    assert arrives(net, fetch(net, "b", store=Memory(b"not its start")))
    assert net["b"].journal.drops["bad_file"] == 1
    source.close()
    net.boot("b")
    serve(net, store=Memory(content(len(DATA), 2)))
    ended = []
    copy = fetch(net, "b", ended=ended)
    until(net, lambda: ended)
    assert "hash" in copy.error and not copy.whole and copy.store.size() == 0


def test_a_failing_store_ends_the_copy():
    class Full(Memory):
        def append(self, data):
            raise OSError("no space left")

    net = line("ab")
    serve(net)
    ended = []
    copy = fetch(net, "b", store=Full(), ended=ended)
    net.run(5000)
    assert ended == [copy] and "no space left" in copy.error and not net["b"].files().copies


def test_a_file_that_is_here_already_is_not_sent():
    net = line("ab")
    serve(net)
    assert arrives(net, fetch(net, "a")) and not net.sent("block")


def test_limits():
    net = line("ab", profile="board")
    with raises(Refused, "64 MiB"):
        net["a"].files().serve(bytes(32), (64 << 20) + 1, Memory())
    serve(net)
    serve(net)
    with raises(Busy):
        serve(net)


def test_an_event_goes_ahead_of_a_waiting_block_and_finds_budget():
    net = line("ab")
    net.subscribe("b", "n = 1")
    data = content(200_000)
    serve(net.run(2000), data=data)
    copy = fetch(net, "b", data)
    until(net, lambda: copy.have > 100_000, 10)
    node, link = net["a"], net["a"].links[0]
    while not link.data:
        net.now = max(node.deadline(), net.now)
        node.advance(net.now)
        if not (link.data or node.files().pacers[link].debts):
            net.run(1)
    net.publish("a", n=1)
    assert [message.kind for message in link.data] == [kinds.EVENT, kinds.BLOCK]
    assert link.due() <= net.now


def test_blocks_give_way_to_a_stream_of_events():
    def fetched(every):
        net = line("ab")
        net.subscribe("b", "n = 1")
        data = content(400_000)
        serve(net.run(2000), data=data)
        copy = fetch(net, "b", data)
        for _ in range(4000 // every):
            net.publish("a", n=1, pad=bytes(900))
            net.run(every)
        return copy.have

    assert 0 < 3 * fetched(40) < fetched(2000)
