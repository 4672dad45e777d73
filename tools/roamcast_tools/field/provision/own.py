"""Puts stacks of the user's own on a Pi, where only root can change them."""

from pathlib import Path

from roamcast_host import stack_file
from roamcast_host.config import Config
from roamcast_host.files import read_text
from roamcast_tools.field.provision.changes import Entry, File

FOLDER = "/etc/roamcast/stacks"


def with_files(config: Config) -> tuple[Config, dict[str, Entry]]:
    """The settings with each file's path on the Pi, and the files by those paths."""
    given = []

    def moved(stack: str) -> str:
        if not stack_file.is_file(stack):
            return stack
        given.append(stack)
        return f"{FOLDER}/{Path(stack).name}"

    def moved_in(part: str) -> str:
        option, _, stack = part.strip().partition("=")
        return f"stack={moved(stack)}" if option == "stack" else part

    there = config._replace(
        stack=moved(config.stack),
        stacks=tuple(map(moved, config.stacks)),
        link=[",".join(map(moved_in, link.split(","))) for link in config.link],
    )
    files = stack_file.load_all(given).items()
    return there, {f"{FOLDER}/{n}": File(read_text(p, "stack file").encode()) for n, p in files}
