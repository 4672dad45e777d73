"""Reads and sets a Wi-Fi interface, through pyroute2 and no other program."""

import errno
import struct
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

from pyroute2 import IW, IPRoute, NetlinkError
from pyroute2.netlink import NLM_F_ACK, NLM_F_DUMP, NLM_F_REQUEST
from pyroute2.netlink.nl80211 import IFTYPE_NAMES, IFTYPE_VALUES, NL80211_NAMES, nl80211cmd

from roamcast.errors import Refused
from roamcast_radio import interface, probe
from roamcast_radio.base import interface_index
from roamcast_radio.obstacles import NO_COUNTRY, RELEASE, Facts
from roamcast_radio.probe import Cell as Cell
from roamcast_radio.setting import Setting

CARRIER_SECONDS = 20
_LAST_FREQUENCY = 5900  # beyond lies the 6 GHz band, which has no ad hoc mode
_CLOSED = ("DISABLED", "NO_IR", "RADAR")  # a channel's flags that rule out sending first
_PLAIN_20_MHZ = 0
_DRIVERS_RULES = "99"  # in place of a country: a Pi's own Wi-Fi says so, whichever is set
_REMEDIES = {
    errno.EPERM: "run as root or with CAP_NET_ADMIN",
    errno.EBUSY: f"another program uses the radio: {RELEASE}",
    errno.ERFKILL: "run `rfkill unblock wifi`",
}


class Adapter(ExitStack):
    def __init__(self, name: str) -> None:
        super().__init__()
        self.name = name
        self.index = interface_index(name)
        try:
            self._wifi = self.enter_context(IW())
            self._radio = self._interface().get("WIPHY")
        except (NetlinkError, OSError):  # ENOENT where the kernel has no Wi-Fi at all
            self.close()
            others = ", ".join(interface.wireless())
            choice = f"choose from {others}" if others else "this machine has none"
            raise Refused(f"{name} is not a Wi-Fi interface: {choice}") from None
        self._routing = self.enter_context(IPRoute())
        self.family: int = self._wifi.prid  # nl80211's number, which differs from boot to boot

    def facts(self) -> Facts:
        parts = self._ask("GET_WIPHY", NLM_F_DUMP, SPLIT_WIPHY_DUMP=None)
        open_to_send = {
            channel.get("FREQ"): not any(channel.get(flag) for flag in _CLOSED)
            for part in parts
            for band in part.get("WIPHY_BANDS") or ()
            for channel in band.get("FREQS") or ()
            if 2400 < channel.get("FREQ") < _LAST_FREQUENCY
        }
        setting = self.setting()
        return Facts(
            self.name,
            setting,
            modes=[mode for part in parts for mode in part.get("SUPPORTED_IFTYPES") or ()],
            allowed=sorted(each for each, allowed in open_to_send.items() if allowed),
            forbidden=sorted(each for each, allowed in open_to_send.items() if not allowed),
            country=self._country(),
            connected=setting.mode not in ("adhoc", "monitor") and self._has_carrier(),
            blocks=interface.blocks(self.name),
            pinned={each.get("IFNAME"): each.get("WIPHY_FREQ") for each in self._tuned_siblings()},
        )

    def setting(self) -> Setting:
        now = self._interface()
        mode = IFTYPE_VALUES.get(now.get("IFTYPE"), "unknown")
        bssids = [cell.bssid for cell in self.cells() if cell.joined] if mode == "adhoc" else []
        return Setting(
            mode,
            interface.is_up(self.name),
            now.get("WIPHY_FREQ"),
            cell=_text(now.get("SSID")),
            bssid=bssids[0] if bssids else None,
            power_save=self._power_save(),
        )

    def sender(self) -> str:
        """The address to inject frames from. A shared radio sends only its main interface's."""
        return str([*self._tuned_siblings(), self._interface()][0].get("MAC"))

    def scan(self, frequency: int) -> None:
        probe.scan(self.family, self.index, frequency)

    def cells(self) -> list[Cell]:
        return probe.cells(self.family, self.index)

    def apply(self, wanted: Setting) -> None:
        # Some drivers take this only as a station, and others forget it when the mode changes.
        self._set_power_save(wanted.power_save)
        with self._step(f"take {self.name} down"):
            self._routing.link("set", index=self.index, state="down")
        with self._step(f"put {self.name} in {wanted.mode} mode"):
            self._ask("SET_INTERFACE", IFTYPE=IFTYPE_NAMES[wanted.mode])
        if wanted.up:
            with self._step(f"bring {self.name} up"):
                self._routing.link("set", index=self.index, state="up")
            if wanted.mode == "adhoc" and wanted.cell:
                self._join(wanted)
            elif wanted.mode == "monitor" and wanted.frequency and not self._tuned_siblings():
                with self._step(f"tune {self.name} to channel {wanted.channel}"):
                    self._ask("SET_CHANNEL", WIPHY_FREQ=wanted.frequency)
        self._set_power_save(wanted.power_save)

    def _join(self, wanted: Setting) -> None:
        # A fixed channel spares a scan of several seconds, and a fixed BSSID a split cell.
        cell = {
            "SSID": wanted.cell,
            "WIPHY_FREQ": wanted.frequency,
            "FREQ_FIXED": None,
            "CHANNEL_WIDTH": _PLAIN_20_MHZ,
        } | ({"MAC": wanted.bssid} if wanted.bssid else {})
        rate = {"MCAST_RATE": struct.pack("I", round(wanted.rate * 10))} if wanted.rate else {}
        with self._step(f"join the cell {wanted.cell!r} on channel {wanted.channel}"):
            try:
                self._ask("JOIN_IBSS", **cell, **rate)
            except NetlinkError as error:
                if error.code != errno.EINVAL:
                    raise
                self._ask("JOIN_IBSS", **cell)  # the driver may lack the rate
        # Until there is a carrier, sending succeeds and nothing goes out.
        end = time.monotonic() + CARRIER_SECONDS
        while not self._has_carrier():
            if time.monotonic() > end:
                raise Refused(f"{self.name} has no carrier {CARRIER_SECONDS} s after joining")
            time.sleep(0.05)

    @contextmanager
    def _step(self, action: str) -> Iterator[None]:
        try:
            yield
        except NetlinkError as error:
            remedy = _REMEDIES.get(error.code, "`roamcast doctor` may say more")
            raise Refused(f"can't {action} ({error.args[1]}): {remedy}") from None

    def _interface(self) -> Any:
        return self._ask("GET_INTERFACE")[0]

    def _tuned_siblings(self) -> list[Any]:
        return [
            each
            for each in self._wifi.get_interface_by_phy(self._radio)
            if each.get("IFINDEX") not in (None, self.index)
            and each.get("IFTYPE") != IFTYPE_NAMES["monitor"]
            and each.get("WIPHY_FREQ")
            and each.get("SSID")
        ]

    def _has_carrier(self) -> bool:
        link = self._routing.link("get", index=self.index)[0]
        return bool(link.get("state") == "up" and link.get("carrier"))

    def _country(self) -> str:
        """The radio's own, or else the machine's."""
        for scope in ({"WIPHY": self._radio}, {}):
            with suppress(NetlinkError):
                code = str(self._ask("GET_REG", **scope)[0].get("REG_ALPHA2"))
                if code != _DRIVERS_RULES:
                    return code
        return NO_COUNTRY

    def _power_save(self) -> bool | None:
        with suppress(NetlinkError):
            state = self._ask("GET_POWER_SAVE")[0].get("PS_STATE")
            return any(bytes.fromhex(state.replace(":", "")))
        return None

    def _set_power_save(self, on: bool | None) -> None:
        if on is not None:
            with suppress(NetlinkError):
                self._ask("SET_POWER_SAVE", PS_STATE=struct.pack("I", on))

    def _ask(self, command: str, flags: int = NLM_F_ACK, /, **attributes: object) -> list[Any]:
        """pyroute2's helpers lack half of these commands, so all go the same way."""
        message = nl80211cmd()
        message["cmd"] = NL80211_NAMES[f"NL80211_CMD_{command}"]
        attributes = {"IFINDEX": self.index} | attributes
        message["attrs"] = [[f"NL80211_ATTR_{name}", value] for name, value in attributes.items()]
        return list(self._wifi.nlm_request(message, self._wifi.prid, NLM_F_REQUEST | flags))


def _text(name: str | bytes | None) -> str | None:
    return name.decode(errors="replace") if isinstance(name, bytes) else name
