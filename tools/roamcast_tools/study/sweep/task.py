"""One simulation, which an executor can run with none of the user's files on its disk."""

import hashlib
import json
import os
import re
import tempfile
from collections.abc import Mapping
from dataclasses import astuple, dataclass
from pathlib import Path
from typing import Any

from roamcast.errors import Refused
from roamcast_tools.scenario import build, load
from roamcast_tools.sim import simulate


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


@dataclass(frozen=True)
class Task:
    """Code is named by its digest and a file `DIGEST/NAME`, so equal tasks give equal results."""

    code: str
    scenario: str
    overrides: tuple[str, ...]
    files: tuple[tuple[str, tuple[str, ...]], ...]
    """Each key that names files, with what they are called among those shipped."""

    @property
    def id(self) -> str:
        return digest(json.dumps(astuple(self)).encode())[:32]

    def run(self, shipped: Mapping[str, bytes]) -> dict[str, Any]:
        # Spark kills a cancelled task, and then clears only its own folders.
        sparks = os.environ.get("SPARK_LOCAL_DIRS", "").partition(",")[0]
        with tempfile.TemporaryDirectory(prefix="roamcast-sweep-", dir=sparks or None) as scratch:

            def unpacked(name: str) -> str:
                path = Path(scratch, name)
                path.parent.mkdir(exist_ok=True)
                path.write_bytes(shipped[name])
                return str(path)

            moved = []
            for key, names in self.files:
                paths = list(map(unpacked, names))
                value = paths if len(paths) > 1 else paths[0]
                moved.append(f"{key}={json.dumps(value, ensure_ascii=False)}")
            try:
                return simulate(build(load(unpacked(self.scenario), [*self.overrides, *moved])))
            except Refused as error:
                cause = re.sub(rf"{re.escape(scratch)}/\w+/", "", str(error))
                raise Refused(f"at {' '.join(self.overrides)}: {cause}") from None
