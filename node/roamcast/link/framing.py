"""Between a link layer's messages and the air: packs and seals frames, and opens those heard.

This is the driver's side of a link layer. Protocols see only the other, in `layer.py`.
"""

from roamcast.errors import Busy, Malformed
from roamcast.link.queues import expire
from roamcast.wire import kinds
from roamcast.wire.frame import (
    event_ids,
    first_kind,
    frame_id,
    pack,
    packed_size,
    seal,
    split,
    unseal,
)
from roamcast.wire.origin import sender_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from roamcast.context import Context
    from roamcast.link import Link, Message
    from roamcast.link.layer import LinkLayer
    from roamcast.link.neighbours import Neighbour
    from roamcast.wire.frame import Messages

_SMALL = 200  # bytes, for each of which a frame counts as one more in `Link.heard`


def transmit(layer: "LinkLayer", link: "Link") -> tuple[bytes, object] | None:
    """The next frame and its address, if anything is due."""
    node, shared, now = layer.node, layer.shared, layer.clock.now
    expire(node, link, now)
    due = link.due()
    if due is None or due > now:
        return None
    address = None
    if link.broadcast:
        layer.on_frame()
    else:
        address = min(link.waiting(), key=lambda message: message.due).address
    taken = _fill(layer, link, address)
    messages = [(message.kind, payload) for message, payload in taken]
    while layer.attached:
        messages.append(layer.attached.pop())
        if sum([packed_size(payload) for _, payload in messages]) > link.room:
            messages.pop()
    frame = seal(link.index, layer.code, node.origin, link.counter, pack(messages), shared.ciphers)
    _log(node, link, None, link.counter, frame, messages)
    shared.spend(link)
    link.charge(len(frame), now, node.limits.airtime_percent)
    if link.spacing:
        link.rest(len(frame), now, layer.clock.between(50, 150))
    for message, _ in taken:
        if message.sent:
            message.sent(message)
    return frame, address


def _fill(layer: "LinkLayer", link: "Link", address: object) -> "list[tuple[Message, bytes]]":
    """Takes the messages for one address off the queues, in order, until a frame is full."""
    taken: "list[tuple[Message, bytes]]" = []
    room = link.room
    reserve = sum([packed_size(payload) for _, payload in layer.attached])
    for message in link.waiting():
        if message.address != address:
            continue
        event = message.event
        payload = event.encode(layer.clock.now, message.payload) if event else message.payload
        if len(payload) > room:
            if taken:
                break
            layer.fragments.split(link, message, payload)
            return _fill(layer, link, address)
        room -= packed_size(payload)
        message.queue.remove(message)
        taken.append((message, payload))
        if event and not link.broadcast:
            break
        if event and reserve:  # only now, or what is attached could keep all events out
            room -= reserve
            reserve = 0
    return taken


def receive(
    layer: "LinkLayer", link: "Link", frame: bytes, address: object, signal: int | None
) -> None:
    """Has the layer dispatch a frame's messages, or counts the reason to drop it."""
    node, shared = layer.node, layer.shared
    try:
        index, code, origin, counter, body = unseal(frame, shared.ciphers)
    except Malformed as error:
        node.drop(error.args[0])
        return
    if sender_of(origin) == sender_of(node.origin):
        return  # some media hand a node its own frames
    first = first_kind(body)
    try:
        if handler := shared.frame_handlers.get(first):
            if node.short:
                node.drop("low_memory")
            else:
                handler(link, origin, counter, body, address)
            return
        if code != layer.code:
            node.drop("other_stack")
            shared.on_other_stack(link, origin, counter, body, address)
            return
        messages = split(body)
        sender = layer.neighbours.admit(link, address, origin, index, counter, messages)
        if not sender:
            return
        sender.signal = signal
        if first not in (kinds.FETCH, kinds.BLOCK):  # files give way unasked
            link.heard += 1 + len(frame) // _SMALL
        layer.frame_bytes = len(frame)
        _log(node, link, sender, counter, frame, messages)
        for kind, payload in messages:
            try:
                layer.dispatch(kind, payload, sender)
            except Malformed:  # those that share its frame are as good as any
                node.drop("malformed")
    except Malformed:
        node.drop("malformed")
    except Busy:  # there is no room for the code that deals with it
        node.drop("low_memory")


def _log(
    node: "Context",
    link: "Link",
    sender: "Neighbour | None",
    counter: int,
    frame: bytes,
    messages: "Messages",
) -> None:
    """Notes a frame that was heard or, without a sender, sent."""
    if link.on_frame:
        link.on_frame(messages, len(frame))
    journal = node.journal
    way = "rx" if sender else "tx"
    journal.count(way)
    if journal.wants_frame(counter):
        fields: "dict[str, Any]" = {
            "frame": frame_id((sender or node).origin, (sender or link).index, counter),
            "link": link.name,
            "size": len(frame),
            "events": event_ids(messages),
        }
        if not sender:
            fields["kinds"] = [kinds.name(kind) for kind, _ in messages]
        elif sender.signal is not None:
            fields["signal"] = sender.signal
        journal.note(way, fields)
