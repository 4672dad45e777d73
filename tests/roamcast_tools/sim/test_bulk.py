"""Bulk needs collisions to do harm, which only the simulator has."""

import pytest

from roamcast_tools.scenario import Publish, build, load
from roamcast_tools.sim import Simulation

GRID = """
warmup = 30
duration = 60
[topology]
model = "trace"
file = "grid.csv"
[radio]
range = 170
loss = 0.2
[workload]
model = "custom"
[[workload.subscribe]]
nodes = [0]
filter = "TRUE"
"""


@pytest.mark.slow
@pytest.mark.parametrize(("mtu", "size"), [(1400, 4000), (250, 1000)])
def test_kept_bulk_does_not_starve_live_events(tmp_path, mtu, size):
    places = [f"0,{node},{node % 5 * 100},{node // 5 * 100}" for node in range(20)]
    (tmp_path / "grid.csv").write_text("\n".join(["time,node,x,y", *places]))
    (tmp_path / "grid.toml").write_text(GRID)
    run = Simulation(build(load(tmp_path / "grid.toml", [f"radio.mtu={mtu}"])))
    delivered = []
    run.on_delivery.append(lambda _, delivery: delivered.append(delivery))
    run.run_until(30_000)
    for _ in range(60_000 // size):
        run.perform(Publish(run.now, 19, {"pad": "x" * size}, keep=3_600_000))
    for n in range(100):
        run.perform(Publish(run.now, 19, {"n": n}))
        run.run_until(run.now + 200)
    run.run_until(90_000)
    ages = [delivery.age_ms for delivery in delivered if "n" in delivery.attrs]
    assert (len(ages), len(delivered)) == (100, 100 + 60_000 // size)
    assert max(ages) < 6000
