"""Frey's experiments, at sizes that suit a test."""

import pytest

from roamcast_tools.study.reproduce import overlays, reconfiguration
from roamcast_tools.study.reproduce.experiment import Case
from roamcast_tools.study.reproduce.reconfiguration import REPAIRS, Moves


@pytest.mark.slow
def test_every_repair_restores_delivery_and_the_better_informed_cost_less():
    results = {repair: Moves(repair, runs=1, nodes=25).run(1) for repair in REPAIRS}
    assert [result["delivery"] for result in results.values()] == [1] * len(REPAIRS)
    strawman, timed, notified, *informed = (result["cost"] for result in results.values())
    assert max(informed) < timed < notified < strawman
    assert results["Reconfiguration Path"]["weights"].keys() >= {"rec", "recack", "flush"}
    both_rates = {(repair, rate): results[repair] for repair in REPAIRS for rate in (3, 30)}
    saving = list(reconfiguration.claims(both_rates))[-1]
    assert saving.measured == 1 - informed[-1] / strawman


@pytest.mark.slow
def test_overlapping_repairs_restore_delivery():
    assert Moves("Informed Link Activation", rate=30, runs=1, nodes=15).run(1)["delivery"] == 1


def test_lstree_reconnects_after_a_quarter_of_its_nodes_fail():
    result = overlays.Catastrophes(nodes=200).run(1)
    assert result["reconnected"] >= 0.9 and result["within"] >= 0.8


@pytest.mark.parametrize("order", ["RMG", "DRGM", "RUmDGM", "DUmRGM"])
def test_lstree_reconnects_under_the_other_orders_of_table_10_2(order):
    assert overlays.catastrophe(300, 1, order)["reconnected"]


def test_dhtree_keeps_its_shape_as_hosts_come_and_go():
    assert overlays.Shapes(hosts=30, changes=5).run(1) == {"matched": 3, "degree": 3, "trees": 1}


@pytest.mark.slow
def test_gossip_adds_to_what_witree_delivers_among_walkers():
    def delivery(stack):
        case = overlays.walk(15, 4, 25, **stack)
        return Case("walk", case.settings | {"topology.area": 400}).run()["delivery"]

    plain = delivery(overlays.REPAIRS["informed"])
    assert 0.8 < plain < delivery(overlays.OTHERS["informed with push"])


@pytest.mark.parametrize("stack", ["lstree", "dhtree"])
def test_a_tree_over_ip_runs_on_routed_wires(stack):
    settings = {"stack.name": stack, "wire.routed": "true", "topology.nodes": 12, "warmup": 30}
    result = Case(reconfiguration.SCENARIO, settings).run()
    assert result["wanted"] > 50 and (result["delivery"], result["duplicates"]) == (1, 0)
