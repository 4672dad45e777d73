"""The fleet's app, on a board that goes on where it would restart into an update."""

import machine
import sensor


async def main(driver):
    def go_on():
        updates = driver.node.notices.updates
        updates.host.switched = driver.node.context.stopping = False
        updates.host.dismiss()
        updates.leaves_at = None

    machine.reset = go_on
    await sensor.main(driver)
