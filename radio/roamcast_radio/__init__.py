"""Links that carry frames on Linux, opened from text such as `packet:wlan0,mtu=250`."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module

from roamcast.errors import Refused
from roamcast_radio.base import Radio as Radio
from roamcast_radio.base import Spec

# kind: the module whose `open_radio(spec)` makes it. Only the kinds in use are imported.
KINDS = {
    "ibss": "roamcast_radio.ibss",
    "espnow": "roamcast_radio.espnow",
    "serial": "roamcast_radio.serial",
    "packet": "roamcast_radio.packet",
    "udp": "roamcast_radio.udp",
    "relay": "roamcast_radio.relay",  # the emulator's own
}
# kind: the capabilities that it takes, if any
POWERS = {
    "ibss": ("CAP_NET_RAW", "CAP_NET_ADMIN"),
    "espnow": ("CAP_NET_RAW", "CAP_NET_ADMIN"),
    "packet": ("CAP_NET_RAW",),
}


def open_radio(text: str) -> Radio:
    spec = parse_spec(text)
    with blaming(text):
        radio: Radio = import_module(KINDS[spec.kind]).open_radio(spec)
    return radio


def parse_spec(text: str) -> Spec:
    with blaming(text):
        spec = Spec(text)
        if spec.kind not in KINDS:
            kinds = ", ".join(f"{kind}:" for kind in KINDS if kind != "relay")
            raise Refused(f"a link starts with one of {kinds} as in ibss:wlan0")
    return spec


@contextmanager
def blaming(text: str) -> Iterator[None]:
    """Whatever goes wrong within is refused in the name of this link."""
    try:
        yield
    except Refused as error:
        raise Refused(f"link {text}: {error}") from None
    except OSError as error:
        raise Refused(f"link {text}: {error.strerror or error}") from None
