from network import Network

LARGEST = {"n": 1, "fill": bytes(range(256)) * 15 + bytes(244)}  # encodes to 4,096 bytes


def test_the_largest_event_crosses_three_lossy_hops_of_250_bytes():
    for stack in ("adaptive", "flood"):
        for seed in range(3):
            net = Network(seed, mtu=250, stack=stack).join(*"abcd")
            net.subscribe("d")
            net.run(5000).loss = 0.2
            net.publish("a", **LARGEST)
            assert net.run(10_000).received("d", "fill") == [LARGEST["fill"]]
            assert max(len(frame) for _, _, frame in net.frames) <= 250


def test_only_the_lost_fragment_is_sent_again():
    net = Network(mtu=250).join("a", "b")
    net.subscribe("b")
    net.run(5000).publish("a", **LARGEST)
    net.run(5)
    net.in_flight.clear()
    assert net.run(3000).received("b") == [1]
    assert (len(net.sent("fragment")), len(net.sent("resend"))) == (21 + 1, 1)


def test_a_board_counts_an_event_that_is_too_large_for_it():
    net = Network(mtu=250, stack="flood")
    net.boot("b", profile="board")
    net.join("a", "b").subscribe("b")
    net.run(3000).publish("a", **LARGEST)
    assert net.run(3000).received("b") == []
    assert net["b"].status()["drops"]["too_large"] == 1


def test_half_a_message_is_given_up():
    net = Network(mtu=250, stack="flood").join("a", "b").run(3000)
    net.publish("a", **LARGEST)
    net.run(5).crash("a")
    assert net.run(5000)["b"].status()["drops"]["incomplete"] == 1
    assert not net["b"].stacks[0].link.fragments.incoming


def test_fragments_that_are_only_spaced_out_are_not_asked_for():
    net = Network(mtu=250, stack="flood").join("a", "b")
    net.subscribe("b")
    net.run(5000)
    for name in "ab":
        net[name].links[0].spacing = 100
        net[name].links[0].bitrate = 250_000
    net.publish("a", **LARGEST)
    assert (net.run(5000).received("b"), net.sent("resend")) == ([1], [])
