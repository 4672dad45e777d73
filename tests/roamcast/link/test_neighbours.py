from network import Network, cipher


def neighbours(net, name):
    return sorted(peer["id"] for peer in net[name].status()["neighbours"])


def play(net, name, frames):
    for _, _, frame in frames:
        net[name].receive(net[name].links[0], frame, net.now)
        net.run(20)


def recording():
    net = Network().join("a", "b")
    net.subscribe("a")
    net.subscribe("b")
    net.run(2000).publish("a", n=1)
    net.run(1000).crash("a")
    return net, [entry for entry in net.frames if entry[1] == "a"]


def test_a_one_way_link_makes_no_neighbour_and_costs_little():
    net = Network().join("a", "b")
    net.hears.remove(("b", "a"))
    net.run(300_000)
    assert (neighbours(net, "a"), neighbours(net, "b")) == ([], [])
    assert len(net.sent("heard")) < 40


def test_a_recording_is_refused_by_the_node_that_heard_it():
    net, frames = recording()
    play(net, "b", frames)
    assert net.received("b") == [1]
    assert net["b"].status()["drops"]["replay"] >= len(frames) - 2


def test_a_recording_delivers_nothing_and_makes_no_neighbour_after_a_reboot():
    net, frames = recording()
    net.boot("b", state=False)
    net.subscribe("b", durable=True)
    play(net, "b", frames + frames)
    status = net["b"].status()
    assert (net.received("b"), status["neighbours"], status["routes"]) == ([1], [], [])
    assert status["drops"] == {"stranger": 2 * len(frames)}


def test_a_recording_does_not_bring_back_a_forgotten_neighbour():
    net, frames = recording()
    play(net.run(120_000), "b", frames)
    assert neighbours(net, "b") == []


def test_other_keys_and_open_nodes_stay_out():
    net = Network()
    net.boot("other", ciphers=[cipher(b"x" * 16)])
    net.boot("open", ciphers=[])
    net.join("other", "a", "open").run(5000)
    for name in net.names:
        assert neighbours(net, name) == []
        assert list(net[name].status()["drops"]) == ["other_key"]


def test_the_key_changes_while_events_flow():
    old, new = cipher(), cipher(b"x" * 16)
    net = Network().join(*"abc")
    net.subscribe("c")
    n = 0
    for ring in ([old, new], [new, old], [new]):
        for name in "abc":
            net[name].shared.ciphers = ring
            net.run(1000).publish("a", n=n)
            n += 1
    assert net.run(1000).received("c") == list(range(9))


def test_quality_follows_the_loss():
    net = Network(loss=0.3, stack="flood").join("a", "b").run(10_000)
    shares = []
    for n in range(400):
        net.run(50).publish("a", n=n)
        shares.append(net["b"].status()["neighbours"][0]["quality"])
    assert 0.62 < sum(shares) / len(shares) < 0.78


def test_a_newcomer_gets_into_a_cell_whose_tables_are_full():
    net = Network(profile="board", log="off", ciphers=[])
    for a in range(25):
        for b in range(a):
            net.join(a, b)
    net.subscribe(0)
    assert len(neighbours(net.run(10_000), 3)) == 24
    for a in range(25):
        net.join(a, "new")
    net.run(2000).publish("new", n=1)
    assert net.run(3000).received(0) == [1]
    assert max(len(neighbours(net, name)) for name in net.names) == 24
