"""One boot's log, in the place and form in which a daemon leaves it."""

from pathlib import Path
from typing import Any

from roamcast_host.logs import encode


class Log:
    """Opens its file only to add a batch, since a run may have more nodes than descriptors."""

    def __init__(self, out: Path, node: int, boot: str, batch: int = 128) -> None:
        folder = out / "nodes" / str(node) / "log"
        folder.mkdir(parents=True, exist_ok=True)
        self._path = folder / f"{len(list(folder.iterdir())):08}-{boot}.jsonl"
        self._batch = batch
        self._records: list[dict[str, Any]] = []

    def write(self, records: list[dict[str, Any]]) -> None:
        self._records += records
        if len(self._records) >= self._batch:
            self.flush()

    def flush(self) -> None:
        with self._path.open("a", encoding="utf-8", newline="") as file:
            file.write("".join(map(encode, self._records)))
        self._records.clear()
