"""`[energy]`: what the nodes draw. There are no defaults, for none has been measured."""

from .schema import Section, key, number

_current = number(0, 100_000)


class Currents(Section):
    battery_mah: float = key(number(0.001, 10**9))
    listen_ma: float = key(number(0.001, 100_000))
    send_ma: float = key(_current)
    sleep_ma: float = key(_current)
    boot_ma: float = key(_current)
    boot_ms: float = key(number(0, 60_000))
    """Of each wake of a leaf, until its radio is ready."""
