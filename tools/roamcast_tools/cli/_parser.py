"""argparse, with the habits that every command has."""

import re
import sys
from argparse import (
    ArgumentParser,
    ArgumentTypeError,
    HelpFormatter,
    Namespace,
    RawDescriptionHelpFormatter,
)
from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import suppress
from typing import Any, NoReturn

from roamcast.errors import Refused
from roamcast_tools.cli._shared import SHARED
from roamcast_tools.common.terminal import columns

_EXAMPLES = "\nExamples:\n"
_WIDEST = 100


class Parser(ArgumentParser):
    """A mistake raises Refused, in one line. The description's examples close the help."""

    def __init__(self, prog: str, description: str | None, **settings: Any) -> None:
        text, heading, examples = (description or "").partition(_EXAMPLES)
        super().__init__(
            prog,
            description=text,
            epilog=heading + examples,
            formatter_class=_formatter,
            allow_abbrev=False,  # A new option could break a script that relied on one.
            **settings,
        )
        self.actions: dict[str, Parser] = {}
        self._section: Any = self

    def add(self, name: str, help: str | None = None, **settings: Any) -> None:
        """`add_argument` for a name as the help shows it, such as "--wait SECONDS".

        It fills in what is shared, and mentions a default.
        """
        name, _, metavar = name.partition(" ")
        given = {key: text for key, text in (("help", help), ("metavar", metavar)) if text}
        settings = SHARED.get(name, {}) | settings | given
        if settings.get("default") and "default:" not in settings["help"]:
            settings["help"] += " (default: %(default)s)"
        if "choices" in settings:
            settings["type"] = one_of(settings["choices"])
        self._section.add_argument(name, **settings)

    def begin_section(self, title: str) -> None:
        """The help lists what is added from now on under this heading."""
        self._section = self.add_argument_group(title)

    def add_actions(self, manuals: Mapping[str, str]) -> "dict[str, Parser]":
        """Subcommands, each with a text like a command's docstring. The choice is `args.action`."""
        choice = self.add_subparsers(
            title="actions", dest="action", metavar="ACTION", required=True
        )
        for name, manual in manuals.items():
            summary = manual.partition("\n")[0].removesuffix(".")
            summary = summary[0].lower() + summary[1:]
            self.actions[name] = choice.add_parser(name, help=summary, description=manual)
        return self.actions

    def read(self, words: list[str]) -> Namespace:
        if self.actions and words and not words[0].startswith("-"):
            try:
                one_of(self.actions)(words[0])
            except ArgumentTypeError as error:
                self.error(f"ACTION {error}")
        args, rest = self.parse_known_args(words)
        if rest:  # perhaps only a word that an option parts from its fellows
            with suppress(TypeError):  # which argparse can't always tell
                args, rest = self.parse_known_intermixed_args(words)
        if rest:
            self.actions.get(getattr(args, "action", ""), self)._refuse_unknown(rest)
        return args

    def print_help(self, file: Any = None) -> None:
        self.description, self.epilog = _filled(self.description or ""), _filled(self.epilog or "")
        print(self.format_help(), end="", file=file)  # argparse would hide a failure to write

    def error(self, message: str) -> NoReturn:
        message = re.sub(r"^argument (\S+): (?=must)", r"\1 ", message).removeprefix("argument ")
        message = message.replace("the following arguments are required:", "give")
        raise Refused(message if message.endswith("?") else f"{message}; see {self.prog} --help")

    def _refuse_unknown(self, words: list[str]) -> NoReturn:
        option = next((word.partition("=")[0] for word in words if word.startswith("-")), None)
        if option is None:
            self.error(f"unexpected {words[0]!r}: quote a value that has spaces")
        known = ["--help", *re.findall(r"--[a-z-]+", self.format_usage())]
        self.error(f"there is no option {option}{suggestion(option, known)}")


def suggestion(word: str, known: Iterable[str]) -> str:
    """To follow a complaint: the nearest known word, if any is near."""
    from difflib import get_close_matches

    # Dashes would make all options resemble each other.
    bare, names = word.lower().lstrip("-"), {name.lstrip("-"): name for name in known}
    begun = [
        name
        for name in names
        if min(len(name), len(bare)) > 2 and (bare.startswith(name) or name.startswith(bare))
    ]
    near = get_close_matches(bare, begun, 1, 0) or get_close_matches(bare, names, 1, 0.65)
    return f": did you mean {names[near[0]]}?" if near else ""


def one_of(choices: Collection[str]) -> Callable[[str], str]:
    def read(text: str) -> str:
        if text in choices:
            return text
        cause = f"must be one of {', '.join(choices)}, not {text!r}"
        raise ArgumentTypeError(cause + suggestion(text, choices))

    return read


def _width() -> int:
    return min(columns(sys.stdout), _WIDEST) - 2


def _formatter(prog: str) -> HelpFormatter:
    # Left to find the width itself, argparse imports shutil and its compressors on every run.
    return RawDescriptionHelpFormatter(prog, max_help_position=26, width=_width())


def _filled(text: str) -> str:
    """Fills paragraphs to the terminal's width, but leaves those with indented lines alone."""
    from textwrap import fill

    paragraphs = text.strip("\n").split("\n\n")
    return "\n\n".join(
        each if "\n " in f"\n{each}" else fill(each, _width()) for each in paragraphs
    )
