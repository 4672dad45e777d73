"""The Linux node: the portable driver, with sockets, a store, log files and local clients.

All work happens in one turn, which the event loop calls once for however many frames and requests
have arrived. There is no task per frame or per client.
"""

import asyncio
import gc
import logging
import os
import random
import signal
import socket
import sys
from contextlib import ExitStack, closing
from functools import partial

from roamcast.errors import Refused
from roamcast.node import Node
from roamcast.services.saved_keys import RUNNING_TIME
from roamcast.wire.event import LIFETIME
from roamcast_host import folder, identity, moments, position, stack_file
from roamcast_host.bindings import Binding, bindings
from roamcast_host.config import Config
from roamcast_host.files import refusing
from roamcast_host.intake import Intake
from roamcast_host.jsonform import dumps, parse
from roamcast_host.keys import KeyFile
from roamcast_host.logs import LogFiles
from roamcast_host.moments import monotonic_ms
from roamcast_host.named import Names
from roamcast_host.orders import Orders
from roamcast_host.protocol import Message
from roamcast_host.secret import Secret, read_secret
from roamcast_host.sensors import Sensors
from roamcast_host.session import CLIENTS, Backend, Session
from roamcast_host.store import Changes, Store
from roamcast_host.transfers import Transfers
from roamcast_host.updates import HostUpdates, Installer
from roamcast_host.versions import image_name
from roamcast_radio import Radio, open_radio
from roamcast_runtime.agent import Agent
from roamcast_runtime.driver import BURST, Driver, Subscription
from roamcast_runtime.driving import RETRY_MS
from roamcast_runtime.watch import Watch

LINGER_MS = 2000  # for which a stopping node waits for the next of its events to leave
_CORE = b"core/"
_SAVED_AT = b"moment"  # when the core last saved its running time


def run(config: Config) -> None:
    """Run a node until SIGTERM or SIGINT."""
    signal.signal(signal.SIGHUP, signal.SIG_IGN)  # until there is a node to reload
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())  # unwinds, which restores the radios
    stack_file.load_all(filter(stack_file.is_file, [*config.stacks, config.stack]))
    links, stacks = bindings(config.link, config.stack, config.options)
    keys = KeyFile(config.key, config.state) if config.key else None
    secret = read_secret(config.secret) if config.secret else None
    if secret and config.id not in (None, secret.node):
        raise Refused(f"{config.secret} is the secret of node {secret.node}, not of {config.id}")
    with stack_file.blamed(), ExitStack() as resources:
        listener = resources.enter_context(folder.claim(config.state, config.group))
        with refusing(f"can't open {config.state / 'state'}"):
            store = resources.enter_context(closing(Store(config.state / "state")))
        radios = [resources.enter_context(closing(open_radio(link))) for link in links]
        if len({radio.link.name for radio in radios}) < len(radios):
            raise Refused("two links have the same name: drop one, or give each a name=")
        daemon = resources.enter_context(
            closing(Daemon(config, stacks, keys, radios, store, secret))
        )
        asyncio.run(daemon.serve(listener))


class Daemon(Driver):
    def __init__(
        self,
        config: Config,
        stacks: list[Binding],
        keys: KeyFile | None,
        radios: list[Radio],
        store: Store,
        secret: Secret | None = None,
    ) -> None:
        node_id = secret.node if secret else config.id
        if node_id is None:
            node_id = identity.node_id(config.state, identity.hardware_marks())
        sole = stacks[0] if len(stacks) == 1 else None
        saved = [(key.removeprefix(_CORE), store[key]) for key in store.keys(_CORE)]
        node = Node(
            node_id,
            [radio.link for radio in radios],
            random.Random(os.urandom(32)),
            monotonic_ms(),
            stack=sole.stack if sole else "flood",  # any link can run that, until `bind` below
            options=sole.options if sole else None,
            profile=config.profile,
            ciphers=keys.keys.ciphers() if keys else (),
            saved=saved,
            log=config.log,
            off=_time_off(store),
        )
        for stack, options, places in () if sole else stacks:
            node.bind(stack, options, [node.links[place] for place in places], monotonic_ms())
        self.store = store
        self.sessions: list[Session] = []
        self._config = config
        self._keys = keys
        self._radios = radios
        self._started = monotonic_ms()
        self._files = LogFiles(
            config.state / "log", node.boot, config.log_file_kb * 1024, config.log_files
        )
        self._timer: asyncio.TimerHandle | None = None
        self._timer_due = 0
        self._turn_asked = False
        self._twins: list[int] = []
        self._stopping = asyncio.Event()
        self._bug: BaseException | None = None
        super().__init__(node, radios, monotonic_ms, self._save_core, self._files.write)
        self.names = Names(self, store, config.state, config.hold)
        receiver = position.source(config.position) if config.position else None
        self._sensors = Sensors(self.clock, self._note, receiver, config.log == "brief")
        agent = Agent(node, self._read_sensors, saved)
        self._orders = Orders(agent, store)
        Watch(agent, self.sinks)
        intake, transfers = Intake(self, store), Transfers(self, config.state)
        self._installer = Installer(config.state, node, secret, keys, config.on_update)
        HostUpdates(node, self._installer)
        self._backend = Backend(
            self,
            intake,
            self.names,
            self.sessions,
            self.report,
            self.post,
            transfers,
            self._reload_keys,
            self._installer.stock,
        )

    async def serve(self, listener: socket.socket) -> None:
        self._loop = loop = asyncio.get_running_loop()
        loop.set_exception_handler(self._on_error)
        loop.add_signal_handler(signal.SIGTERM, self._stopping.set)
        loop.add_signal_handler(signal.SIGINT, self._stopping.set)
        loop.add_signal_handler(signal.SIGHUP, self._reload_keys)
        for radio in self._radios:
            radio.watch(loop, partial(self._listen, radio))
        # From Python 3.13 on, create_unix_server looks up the socket's address, which may be stale.
        server = await loop.create_server(
            lambda: Session(self._backend), sock=listener, backlog=CLIENTS
        )
        self._sensors.start()
        gc.freeze()  # the modules' objects stay for good: collections needn't walk them
        links = ", ".join(radio.link.name for radio in self._radios)
        logging.info("node %d is up on %s; state in %s", self.node.id, links, self._config.state)
        await self._stopping.wait()
        server.close()
        if not self._bug:
            self._stopping.clear()
            await self._finish()
        if self._bug:
            raise self._bug

    def close(self) -> None:
        self._sensors.stop()
        self._backend.transfers.close()
        self._files.close()

    def wake(self) -> None:
        if not self._turn_asked:
            self._turn_asked = True
            self._loop.call_soon(self._take_turn)

    def report(self) -> Message:
        """The core's status, and the daemon's own."""
        return self.node.status() | {
            "uptime_ms": self.clock() - self._started,
            "radios": [
                {"link": radio.link.name, "mtu": radio.link.mtu} | radio.status()
                for radio in self._radios
            ],
            "keys": self._keys.keys.fingerprints() if self._keys else {},
            "key_file": self._keys and str(self._keys.path.absolute()),
            "clients": len(self.sessions),
            "publish_waits": next(filter(None, map(Session.stuck, self.sessions)), None),
            "named": self.names.status(),
            "position": self._sensors.position(),
            "trial": self._orders.progress(),
            "store_error": self.store.error,
            "log_records_lost": self._files.lost,
        }

    def post(self, topic: int, body: object, lifetime: int) -> int:
        self.node.advance(self.clock())  # the notice's age counts from the core's latest time
        return self._orders.post(topic, body, lifetime)

    def _read_sensors(self) -> Message:
        room = 0 if self._config.log == "off" else self._files.room()
        versions = {"app": self._installer.app(), "image": image_name()}
        return self._sensors.read() | {"log_room": room} | versions

    def _listen(self, radio: Radio) -> None:
        now = self.clock()
        for _ in range(BURST):
            try:
                heard = radio.receive()
            except BlockingIOError:
                break
            except OSError:  # a link that goes down says so once
                self.node.drop("receive_failed")
                break
            if heard:
                self.node.receive(radio.link, heard[0], now, heard[1], heard[2])
        self._take_turn()

    def _take_turn(self) -> None:
        self._turn_asked = True  # what this turn itself causes needs no other
        self.names.expire()
        for session in self.sessions:
            session.hurry()  # first, or plain publishes would take what room there is
        for session in self.sessions:
            session.serve()
        due = self.turn()
        for session in self.sessions:
            session.collect()
        stored = self._settle(self.store.sync())
        self._turn_asked = False
        for session in self.sessions:
            session.send(stored)
            if (delay := session.delay()) is not None:
                due = min(due, self.clock() + delay)
        self._wake_at(due)
        if self.node.twins.ids != self._twins:
            self._twins = list(self.node.twins.ids)
            logging.warning("two nodes use the id %d: give each its own --id", self._twins[-1])

    def _settle(self, stored: bool) -> bool:
        self.names.settle(stored)
        if stored != self.node.storage.working:
            self.node.report_stored(stored)
            self._loop.call_soon(self.wake)
        return stored

    def _wake_at(self, due: int) -> None:
        # A timer that fires early costs one idle turn; moving it for every frame costs more.
        if self._timer is None or due < self._timer_due:
            if self._timer:
                self._timer.cancel()
            self._timer_due = due
            self._timer = self._loop.call_at(due / 1000, self._on_timer)

    def _on_timer(self) -> None:
        self._timer = None
        self._take_turn()

    def _on_error(self, loop: asyncio.AbstractEventLoop, context: Message) -> None:
        error = context.get("exception")
        if error is None or isinstance(error, OSError):  # out of descriptors, say
            loop.default_exception_handler(context)
        else:  # the tables can't be trusted now: exit, so that a supervisor restarts the node
            self._bug = self._bug or error
            self._stopping.set()

    def _save_core(self, changes: Changes) -> bool:
        self.store.update({_CORE + key: value for key, value in changes.items()})
        if RUNNING_TIME in changes:
            self.store.update({_SAVED_AT: dumps(moments.now()).encode()})
        if not self.node.storage.promises:
            return self.store.commit()
        self.store.update({}, durable=True)  # a receipt must hold through a power cut
        return self.store.sync()

    def _note(self, kind: str, fields: Message) -> None:
        self.node.advance(self.clock())  # a record is stamped with the core's latest time
        self.node.note(kind, fields)
        self.wake()

    def _reload_keys(self) -> None:
        if not self._keys:
            logging.warning("the network is open: there is no key file to read again")
            return
        try:
            self._keys.reload()
        except Refused as error:
            logging.warning("%s; the node keeps the keys that it has", error)
            return
        self.node.shared.ciphers = self._keys.keys.ciphers()
        prints = ", ".join(map(" ".join, self._keys.keys.fingerprints().items()))
        logging.info("now using the keys with these fingerprints: %s", prints)

    async def _finish(self) -> None:
        """Let accepted events and queued deliveries leave, then count and report what is left."""
        self.node.wind_down()
        for session in self.sessions:
            session.stop_serving()
        self._take_turn()
        await self._drain()
        for radio in self._radios:
            radio.unwatch()
        self.radios = []
        unsent = self._unsent()
        for event in sorted(unsent):
            self.node.drop("stopped", event)
        for session in self.sessions:
            session.abort()
        await asyncio.sleep(0)  # their subscriptions end now, and are logged
        self.flush()
        self._settle(self.store.sync_at_once())
        if unsent:
            logging.warning("stopped with %d events that nobody took; they are lost", len(unsent))
        if unstored := self.names.unstored():
            logging.warning(
                "stopped with %d held events that the disk refused; they count as missed", unstored
            )

    async def _drain(self) -> None:
        """Goes on while events leave, for no longer than they live, or until another signal."""
        unsent = self._unsent()
        start = progress = self.clock()
        while unsent or any(session.unsent() for session in self.sessions):
            now = self.clock()
            if now - progress > LINGER_MS or now - start > LIFETIME or self._stopping.is_set():
                break
            await asyncio.sleep(RETRY_MS / 1000)
            before, unsent = unsent, self._unsent() & unsent
            if unsent != before:
                progress = self.clock()

    def _unsent(self) -> set[bytes]:
        """The names of the events that wait in memory, for another node or for a subscriber."""
        queues = [sink.queue for sink in self.sinks.values() if isinstance(sink, Subscription)]
        unread = self._unstored + [delivery for queue in queues for delivery, _ in queue]
        return self.node.unsent() | {delivery.name for delivery in unread}


def _time_off(store: Store) -> tuple[int, bool]:
    try:
        return moments.elapsed(moments.restored(*parse(store[_SAVED_AT])), moments.now())
    except (KeyError, ValueError, TypeError):
        return 0, True
