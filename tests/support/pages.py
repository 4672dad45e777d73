"""A real gateway in this process, into which a test can put events, and what to ask of its page."""

import threading
from contextlib import ExitStack

from roamcast_gateway.collector import joined_filter
from roamcast_gateway.gateway import Gateway, Settings
from roamcast_gateway.retention import Retention
from roamcast_gateway.web.guard import listen
from roamcast_gateway.web.server import Server

TOKEN = "0123456789+abcdef"
DESKTOP, PHONE = {"width": 1280, "height": 800}, {"width": 360, "height": 740}
# The page's polls and pauses, ten times as fast. Its patience with the gateway stays as it is.
HURRY = """{
  const wait = setTimeout;
  window.setTimeout = (then, ms) => wait(then, ms <= 2000 ? ms / 10 : ms);
}"""
_CLIPPED = """() => {
  const outside = (text) => {
    const [own, frame] = [text, text.closest("svg")].map((each) => each.getBoundingClientRect());
    return own.left < frame.left || own.right > frame.right || own.bottom > frame.bottom + 1;
  };
  const wide = (box) => box.scrollWidth > box.clientWidth + 1;
  const all = (selector) => [...document.querySelectorAll(selector)];
  const boxes = all("html, header, .card, .scroll, button, #feed b, #feed div");
  return [...all("svg text").filter(outside), ...boxes.filter(wide)].map((it) => it.textContent);
}"""


def clipped(page):
    """The texts that are cut off at a side."""
    return page.evaluate(_CLIPPED)


class Site:
    def __init__(self, node, roster):
        self.node = node
        self._settings = Settings(str(node.state), joined_filter([]), roster, Retention(), 20, None)
        self._port = 0
        self._running = ExitStack()

    def start(self):
        listener = self._running.enter_context(listen(f"127.0.0.1:{self._port}", TOKEN))
        self._port = listener.getsockname()[1]
        self.url = f"http://127.0.0.1:{self._port}/"
        self.gateway = gateway = self._running.enter_context(Gateway(self._settings))
        gateway.store.add = _in_turns(gateway.store.add)  # only the collector would call it
        thread = threading.Thread(target=gateway.run, args=[Server(gateway, listener, TOKEN).work])
        thread.start()
        self._running.callback(thread.join)
        self._running.callback(gateway.stop.set)

    def stop(self):
        self._running.close()

    def add(self, *arrivals):
        self.gateway.network.observe(self.gateway.store.add(arrivals))


def _in_turns(function):
    lock = threading.Lock()

    def call(*arguments):
        with lock:
            return function(*arguments)

    return call
