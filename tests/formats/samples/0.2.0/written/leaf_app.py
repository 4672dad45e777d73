FILTER = "kind = 'valve'"
settings = {"samples": 4}
LIMITS = {"samples": (1, 64)}


def read():
    yield {"kind": "soil", "samples": settings["samples"]}


def handle_event(event):
    print("valve", event.attrs["open"])
