"""Real gateways and brokers on loopback, and made-up events for their databases."""

import getpass
import itertools
import re
import signal
import socket
import subprocess

import httpx
import paho.mqtt.client as mqtt

import needs
from nodes import PATIENCE, wait_for
from roamcast_gateway.database import now_ms
from roamcast_host.protocol import Event

_numbers = itertools.count()


def arrival(attrs, source=1, ago=0, at=None, number=None, **marks):
    """For `Store.add`: an event published `ago` seconds before it arrived, now or at `at` ms.

    Those with a `number` are of one boot, and each of the others of its own.
    """
    name = f"test{next(_numbers)}-0" if number is None else f"0123456789abcdef-{number}"
    event = Event(f"{source}-{name}", source, round(ago * 1000), attrs, **marks)
    return event, now_ms() if at is None else at


def report(source, ago=0, at=None, **attrs):
    return arrival({"roamcast": "telemetry", "v": 1, "interval": 5} | attrs, source, ago, at)


class Gateway:
    def __init__(self, machine, state, *words, listen="127.0.0.1:0", token=None):
        self._start = lambda *more: machine.command("gateway", "--state", state, *words, *more)
        self._listen = listen
        self._headers = {"Authorization": f"Bearer {token}"} if token else {}
        self.start()

    def start(self, *more):
        self.command = self._start("--listen", self._listen, *more)
        self.command.wait_to_say("the gateway is at")
        self.port = int(re.search(r"is at \S+:(\d+)/", "".join(self.command.messages))[1])
        self.url = f"http://127.0.0.1:{self.port}"
        self.http = httpx.Client(
            base_url=self.url, headers=self._headers, timeout=PATIENCE, trust_env=False
        )

    def kill(self):
        self.command.stop(signal.SIGKILL)

    def get(self, path, **parameters):
        answer = self.http.get(path, params=parameters)
        assert answer.status_code == 200, answer.text
        return answer.json()

    def events(self, filter="", **parameters):
        return self.get("/api/events", filter=filter, **parameters)["events"]

    def status(self):
        return self.get("/api/status")


class Mosquitto:
    """Keeps its sessions and retained messages through a restart."""

    def __init__(self, folder, *settings):
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        self.url = f"mqtt://127.0.0.1:{self.port}"
        self.saved = folder / "mosquitto.db"
        self._config = folder / "mosquitto.conf"
        lines = [
            f"user {getpass.getuser()}",
            "persistence true",
            f"persistence_location {folder}/",
            "max_queued_messages 0",
            "set_tcp_nodelay true",
            "log_dest none",
            f"listener {self.port} 127.0.0.1",
            *(settings or ["allow_anonymous true"]),
        ]
        self._config.write_text("\n".join(lines) + "\n")
        self._clients = []

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        for client in self._clients:
            client.disconnect()
        self.stop()
        for client in self._clients:
            client.loop_stop()

    def start(self):
        self._process = subprocess.Popen([needs.tool("mosquitto"), "-c", self._config])
        wait_for(self._listens)

    def stop(self):
        self._process.terminate()
        self._process.wait(PATIENCE)

    def client(self, topic="#", prepare=lambda client: None, version=3):
        """A client whose `heard` lists the messages at `topic`. In 3.1.1 its session lasts."""
        name = f"test-{next(_numbers)}"
        session = {"protocol": mqtt.MQTTv5} if version == 5 else {"clean_session": False}
        client = mqtt.Client(mqtt.CallbackAPIVersion.VERSION2, name, **session)
        client.heard, subscribed = [], []
        client.on_message = lambda _client, _data, message: client.heard.append(message)
        client.on_subscribe = lambda *_: subscribed.append(True)
        client.reconnect_delay_set(1, 1)
        prepare(client)
        client.connect("127.0.0.1", self.port)
        client.subscribe(topic, qos=1)
        client.loop_start()
        self._clients.append(client)
        wait_for(lambda: subscribed)
        return client

    def _listens(self):
        assert self._process.poll() is None, "mosquitto has exited"
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0
