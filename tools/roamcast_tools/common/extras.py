"""What to tell a user whose installation lacks an extra."""

import json
import shlex
import sys
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, distribution
from pathlib import Path
from urllib.parse import unquote

from roamcast.errors import Refused

# Smallest first. `lab` also includes `emulator` and `boards`.
MODULES = {
    "emulator": ("psutil",),
    "boards": ("cbor2", "esptool", "mpremote", "mpy_cross"),
    "gateway": (
        "fastapi",
        "paho",
        "prometheus_client",
        "pyarrow",
        "starlette",
        "uvicorn",
        "xstatic",
    ),
    "lab": ("jinja2", "matplotlib", "networkx", "numpy", "pandas", "py4j", "pyspark", "scipy"),
}


def explain(error: ModuleNotFoundError, needed: str | None = None) -> Exception:
    """A refusal that says what to install, or the error itself if no extra would help.

    `needed` is the extra without which the caller can't work at all.
    """
    module = (error.name or "").partition(".")[0]
    for extra, modules in MODULES.items():
        if module in modules:
            return missing(module, needed or extra)
    return error


def missing(module: str, extra: str) -> Refused:
    return Refused(f"{module} is missing, and comes with the `{extra}` extra: {_remedy(extra)}")


def _remedy(extra: str) -> str:
    """Roamcast is in no package index, so pip has to be told where this copy came from."""
    pip = [sys.executable, "-m", "pip", "install"]
    with suppress(PackageNotFoundError, ValueError, KeyError, OSError):
        origin = json.loads(distribution("roamcast").read_text("direct_url.json") or "")  # PEP 610
        url = origin["url"]
        if checkout := origin.get("vcs_info"):
            url = url.replace("file:///", "file://localhost/")  # Debian 12's pip insists on a host
            url = f"{checkout['vcs']}+{url}@{checkout['commit_id']}"
        if not url.startswith("file://"):
            return "run " + shlex.join([*pip, f"roamcast[{extra}] @ {url}"])
        if (path := Path(unquote(url.removeprefix("file://")))).exists():
            editable = ["-e"] if origin.get("dir_info", {}).get("editable") else []
            return "run " + shlex.join([*pip, *editable, f"{path}[{extra}]"])
    return "in Roamcast's source folder, run " + shlex.join([*pip, f".[{extra}]"])
