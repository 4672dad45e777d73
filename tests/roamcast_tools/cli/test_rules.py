"""What makes the commands one tool. These tests walk the table, so they hold for a new one too."""

import argparse
import functools
import re
import shlex
from collections import defaultdict
from pathlib import Path

import pytest

from needs import ROOT
from roamcast.errors import Refused
from roamcast_tools import cli
from roamcast_tools.cli import _table, main
from roamcast_tools.cli._shared import SHARED
from roamcast_tools.cli._table import COMMANDS

each_command = pytest.mark.parametrize("name", COMMANDS)

WITHOUT_JSON = {
    *("init", "keygen", "node", "pub", "gateway", "exec"),  # no data of their own
    *("sub", "ask", "receive", "match"),  # never anything but JSON Lines
    "export",  # has --format
}
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
SOURCES = [
    path
    for folder in ("node", "radio", "gateway", "firmware", "tools", "examples")
    for path in sorted((ROOT / folder).rglob("*"))
    if path.suffix in (".py", ".toml", ".sh", ".html", ".js")
]


@functools.cache
def parser_of(name):
    return _table.load(name)[1]


def parsers(name):
    """The command's own, and its actions'."""
    return [parser_of(name), *parser_of(name).actions.values()]


def options(parser):
    return {flag: each for each in parser._actions for flag in each.option_strings}


def calls(script):
    """The words after `roamcast` in each of a shell script's calls of it."""
    for line in script.replace("\\\n", " ").splitlines():
        if re.search(r"\broamcast ", line):
            lexer = shlex.shlex(re.sub(r" \d>", " >", line), posix=True, punctuation_chars=True)
            lexer.whitespace_split = True
            commands = [[]]
            for word in lexer:
                if word and set(word) <= set(lexer.punctuation_chars) and len(word) < 3:
                    commands.append([])
                elif commands[-1] or not re.fullmatch(r"\$|sudo|exec|do|time|\w+=.*", word):
                    commands[-1].append(word)
            yield from (words[1:] for words in commands if words and is_ours(words[0]))


def is_ours(program):
    return program == "roamcast" or program.endswith("bin/roamcast")


def mistakes(script):
    for words in calls(script):
        words = ["1" if word.startswith("$") else word for word in words]
        try:
            if (name := _table.choose(words)) and words[0] == name and "--help" not in words:
                parser_of(name).read(words[1:])
        except Refused as error:
            yield f"roamcast {shlex.join(words)}: {error}"


def test_the_check_of_scripts_finds_mistakes():
    script = "sudo roamcast pub a=1 --kep 5 &\nyes | X=1 roamcast sim \\\n  --json > f  # walk\n"
    script += "roamcast sub 'a > 1' >> f; roamcast simm\n"
    assert [each.split()[1] for each in mistakes(script)] == ["pub", "sim", "simm:"]


def test_every_module_is_in_the_table():
    modules = {path.stem for path in Path(cli.__file__).parent.glob("[!_]*.py")}
    assert modules == set(COMMANDS)


@each_command
def test_help_ends_with_examples_of_the_command_that_parse(name, capsys):
    for parser in parsers(name):
        words = parser.prog.split()[1:]
        assert main([*words, "--help"]) == 0
        text = capsys.readouterr().out
        assert main(["help", *words]) == 0 and capsys.readouterr().out == text
        _, examples = text.split("\nExamples:\n")
        assert words in [call[: len(words)] for call in calls(examples)]
        assert list(mistakes(examples)) == []
        assert max(map(len, examples.splitlines())) <= 80


def test_the_first_help_lists_every_command(capsys):
    assert main([]) == 0
    text = capsys.readouterr().out
    assert re.findall(r"^  (\w+) ", text, re.MULTILINE) == list(COMMANDS)
    assert max(map(len, text.splitlines())) <= 80
    assert list(mistakes(text.split("Examples:")[1])) == []


@each_command
def test_every_argument_is_explained_and_checked_alike(name):
    for parser in parsers(name):
        for each in parser._actions:
            if not isinstance(each, argparse._SubParsersAction):
                assert each.help and not each.help.startswith(("default", "(default")), each
                assert each.metavar or each.choices or each.nargs == 0, each
                assert each.type not in (int, float, Path), f"{each.dest}: see cli/_values.py"


def test_an_option_has_one_shape_in_all_commands():
    shapes = defaultdict(set)
    for name in COMMANDS:
        for parser in parsers(name):
            for flag, each in options(parser).items():
                assert flag == "-h" or re.fullmatch(r"-(-[a-z]+)+", flag)
                shapes[flag].add((each.nargs, each.metavar))
    several = {
        flag: {each[1] for each in found} for flag, found in shapes.items() if len(found) > 1
    }
    assert several == {
        "--out": {"DIR", "FILE", "REPORT"},
        "--until": {"SECONDS", "TIME"},  # on a trace's clock, and on the calendar
        "--leaf": {"SECONDS", None},  # an image has the code for any interval
    }
    assert {flag for flag in SHARED if flag.startswith("-")} <= shapes.keys()


@each_command
def test_data_can_be_had_as_json(name):
    for parser in parser_of(name).actions.values() or [parser_of(name)]:
        assert ("--json" in options(parser)) == (name not in WITHOUT_JSON)


@each_command
def test_a_mistyped_or_shortened_option_is_refused_with_the_right_one(name, capsys):
    for parser in parser_of(name).actions.values() or [parser_of(name)]:
        words = parser.prog.split()[1:]
        example = next(call for call in calls(parser.epilog) if call[: len(words)] == words)
        assert main([*words, "--hel", *example[len(words) :]]) == 2
        printed = capsys.readouterr()
        assert printed == ("", f"roamcast {name}: there is no option --hel: did you mean --help?\n")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("analyse", "roamcast: 'analyse' is not a command: did you mean analyze?"),
        ("publish", "roamcast: 'publish' is not a command: did you mean pub?"),
        ("version", "roamcast: 'version' is not a command: did you mean --version?"),
        ("xyzzy", "roamcast: 'xyzzy' is not a command; see roamcast --help"),
        ("--state x pub", "roamcast: give a command first, not --state; see roamcast --help"),
        ("trace inf f", "ACTION must be one of info, at, not 'inf': did you mean info?"),
        ("export --format cvs", "not 'cvs': did you mean csv?"),
        ("gateway --mqtt-version 4", "one of 5, 3.1.1, not '4'; see roamcast gateway --help"),
        ("trace info", "roamcast trace: give FILE; see roamcast trace info --help"),
        ("trace at f soon", "SECONDS must be a number, not 'soon'; see roamcast trace at --help"),
        ("trial stop --jsn", "roamcast trial: there is no option --jsn: did you mean --json?"),
        ("sim walk --out=", "roamcast sim: --out must not be empty; see roamcast sim --help"),
        ("match a = 1", "unexpected '=': quote a value that has spaces; see roamcast match --help"),
    ],
)
def test_a_mistake_gets_one_line(words, message, capsys):
    assert main(words.split()) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert line.endswith(message)


def test_a_loop_of_links_is_refused(tmp_path, capsys):
    (tmp_path / "loop").symlink_to("loop")
    assert main(["keygen", str(tmp_path / "loop/network.key")]) == 2
    assert "FILE must not be a loop of links" in capsys.readouterr().err


def test_options_may_stand_between_arguments():
    assert parser_of("pub").read(["a=1", "--keep", "5", "b=2"]).attrs == ["a=1", "b=2"]
    assert parser_of("explain").read(["report", "--json", "7-a-1"]).event == "7-a-1"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_commands_in_the_docs_parse(page):
    blocks = re.findall(r"^ *```(\w*)\n(.*?)^ *```", page.read_text(), re.MULTILINE | re.DOTALL)
    scripts = [text for language, text in blocks if language in ("sh", "console")]
    assert [mistake for script in scripts for mistake in mistakes(script)] == []


def test_the_commands_in_the_starter_files_parse():
    texts = [path.read_text() for path in SOURCES if "starter" in path.parts]
    script = "\n".join(re.findall(r"^#? +(roamcast .*)", "\n".join(texts), re.MULTILINE))
    assert len(list(calls(script))) > 5
    assert list(mistakes(script)) == []


def test_commands_and_options_that_prose_or_messages_name_exist():
    unknown = []
    for path in PAGES + SOURCES:
        for name, rest in re.findall(r"`roamcast ([a-z]+)\b([^`\n]*)`", path.read_text()):
            if name in COMMANDS:
                known = {flag for parser in parsers(name) for flag in options(parser)}
                named = set(re.findall(r" (--[a-z-]+)", rest.partition(" -- ")[0]))
                unknown += [f"{path}: {name} {flag}" for flag in named - known]
            elif name != "help":
                unknown.append(f"{path}: {name}")
    assert unknown == []
