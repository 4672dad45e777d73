"""What `flash` refuses before it touches any board, and how fetched logs add up."""

import json

import pytest

from roamcast_tools.cli import main
from roamcast_tools.field.boards import bundle, logs

APP = "# é\nasync def main(node):\n    pass\n"


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("", "give --key FILE"),
        ("--open --key k", "not both"),
        ("--key missing.key", "can't read the key file missing.key"),
        ("--modem --app app.py", "takes no --app"),
        ("--open --channel 12", "--channel must be a whole number from 1 to 11"),
        ("--open --id -1", "--id must be"),
        ("--open --log-kb 0", "--log-kb must be"),
        ("--open --stack fastest", "unknown stack 'fastest'"),
        ("--open --stacks flood,fastest", "unknown stack 'fastest'"),
        ("--open --option speed=9", "no option 'speed'"),
        ("--open --app broken.py", "broken.py, line 2: SyntaxError"),
        ("--open --app mainless.py", "has no `async def main(node)`"),
        ("--open --micropython broken.py", "not a whole image"),
        ("./port --modem", "port and ./port are the same port"),
    ],
)
def test_bad_input_is_refused(tmp_path, monkeypatch, capsys, words, message):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(bundle, "code", lambda stacks: bundle.image.contents.protocols(stacks))
    (tmp_path / "broken.py").write_text("x = 1\nasync def main(node)\n")
    (tmp_path / "mainless.py").write_text("def main(node): pass\n")
    assert main(["flash", "port", *words.split()]) == 2
    assert message in capsys.readouterr().err


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_an_app_saved_on_windows_reaches_the_board_as_plain_text(tmp_path, encoding):
    (tmp_path / "mine.py").write_bytes(APP.replace("\n", "\r\n").encode(encoding))
    assert bundle.app(tmp_path / "mine.py") == {"app.py": APP.encode()}


def test_a_later_fetch_keeps_what_the_board_has_since_written_over(tmp_path):
    path = tmp_path / "boot.jsonl"
    for numbers in ([0, 1, 2], [2, 3]):
        logs.merge(path, [{"n": number} for number in numbers])
    assert [json.loads(line)["n"] for line in path.read_text().splitlines()] == [0, 1, 2, 3]
