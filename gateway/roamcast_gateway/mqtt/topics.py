"""Topics: those made from a user's template, and the gateway's own."""

import hashlib
import re
from collections.abc import Iterable
from itertools import combinations, zip_longest
from typing import NamedTuple
from urllib.parse import quote

from paho.mqtt.client import topic_matches_sub

from roamcast.errors import Refused
from roamcast_gateway.database import Stored
from roamcast_host.jsonform import dumps

DEFAULT_TEMPLATE = "roamcast/events/{@name}/{kind}"
NODES = "roamcast/nodes/"
GATEWAYS = "roamcast/gateways/"
_ABSENT = "_"
_LEVEL_CHARACTERS = 128
_TEMPLATE_CHARACTERS = 200
_FIELD = re.compile(r"\{([^{}]+)\}")


def gateway_status(name: str) -> str:
    return f"{GATEWAYS}{name}/status"


def gateway_replies(name: str) -> str:
    return f"{GATEWAYS}{name}/replies"


def own_prefixes(discovery_prefix: str | None) -> tuple[str, ...]:
    return NODES, GATEWAYS, f"{discovery_prefix or 'homeassistant'}/"


class Template:
    """Text with `{attribute}`, `{@source}` and `{@name}` in it. A value never leaves its level."""

    def __init__(self, text: str) -> None:
        self._text = text
        fixed = _FIELD.sub("x", text)
        if not 0 < len(text) <= _TEMPLATE_CHARACTERS:
            raise Refused(f"a topic template has 1 to {_TEMPLATE_CHARACTERS} characters")
        if re.search(r"^\$|[+#{}]", fixed) or not fixed.isprintable():
            raise Refused(
                f"the topic template {text!r} can't hold '+', '#', a lone brace or a control"
                f" character, or start with '$'; an example is {DEFAULT_TEMPLATE}"
            )
        for field in _FIELD.findall(text):
            if field.startswith("@") and field not in ("@source", "@name"):
                raise Refused(f"the topic template has {{{field}}}: use {{@source}} or {{@name}}")

    def fill(self, event: Stored, name: str) -> str:
        values = event.attrs | {"@source": event.source, "@name": name}
        return _FIELD.sub(lambda field: _level(values.get(field[1], "")), self._text)

    def could_give(self, topic: str) -> bool:
        """Judged by whole levels, so it errs towards yes."""
        levels = _FIELD.sub("+", self._text).split("/")
        return topic_matches_sub("/".join("+" if "+" in each else each for each in levels), topic)


class ResponseTopics(NamedTuple):
    """An asker chooses where its replies go, and the gateway writes there with its own rights."""

    allowed: tuple[str, ...]
    own: tuple[str, ...]
    template: Template

    def check(self, topic: str) -> None:
        # A broker hangs up on some of these.
        if re.search(r"^\$|[+#]", topic) or not topic.isprintable() or not 0 < len(topic) <= 1000:
            cause = "must be 1 to 1,000 printable characters, with no '+', '#' or leading '$'"
        elif topic.startswith(self.own):
            cause = "is one of the gateway's own"
        elif self.allowed and not any(topic_matches_sub(each, topic) for each in self.allowed):
            cause = "matches no --mqtt-replies"
        elif not self.allowed and self.template.could_give(topic):
            cause = "is one where events go; allow it with --mqtt-replies"
        else:
            return
        raise Refused(f"the response topic {topic[:80]!r} {cause}")


def _level(value: object) -> str:
    text = (value if type(value) is str else dumps(value))[:_LEVEL_CHARACTERS]
    # A broker hangs up on a wildcard or a control character, and would on every retry.
    safe = (quote(c, safe="") if c in "/+#$%" or not c.isprintable() else c for c in text)
    return "".join(safe) or _ABSENT


def check_filters(texts: Iterable[str]) -> tuple[str, ...]:
    filters = tuple(dict.fromkeys(map(check_filter, texts)))
    for one, other in combinations(filters, 2):
        if _overlap(one, other):  # a broker may send a copy for each
            raise Refused(
                f"the topic filters {one!r} and {other!r} overlap, so a message could enter the"
                " mesh twice: narrow or drop one"
            )
    return filters


def covering(filter: str) -> list[str]:
    """Other filters, which together match every topic that this one does."""
    if not filter.endswith("#"):
        return [f"{filter}/#"]
    return [each for each in (filter[:-2], f"{filter[:-1]}+/#") if each]


def _overlap(one: str, other: str) -> bool:
    if one.startswith("$") != other.startswith("$"):  # no wildcard matches a leading "$"
        return False
    for levels in zip_longest(one.split("/"), other.split("/")):
        if "#" in levels:
            return True
        if None in levels or ("+" not in levels and levels[0] != levels[1]):
            return False
    return True


def check_filter(text: str) -> str:
    levels = text.split("/")
    if levels[0] == "$share":
        raise Refused("the bridge takes no shared subscription: leave out $share/GROUP/")
    misplaced = any(re.search("[+#]", level) and len(level) > 1 for level in levels)
    if misplaced or "#" in levels[:-1] or not text.isprintable() or not 0 < len(text) <= 1000:
        raise Refused(
            f"{text[:60]!r} is not a topic filter: '+' stands for one whole level, and '#' for"
            " the rest, as in farm/+/set or farm/#"
        )
    return text


def check_prefix(text: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9_-]{1,64}(/[A-Za-z0-9_-]{1,64}){0,4}", text):
        raise Refused(f"the discovery prefix {text[:60]!r} must be a topic such as homeassistant")
    return text


def identifier(*words: str) -> str:
    """Letters, digits, '_' and '-' alone. Different words give different identifiers."""
    readable = "_".join(re.sub(r"[^a-z0-9]+", "-", word.lower()) for word in words if word)
    if all(re.fullmatch(r"[a-z0-9]{1,24}", word) for word in words):
        return readable
    return f"{readable[:48]}-{hashlib.sha256(dumps(words).encode()).hexdigest()[:8]}"
