"""Every fuzz target, briefly and without atheris: its examples, seeded mutants, past findings."""

import importlib
import random
import re
from pathlib import Path

import pytest

from roamcast.wire import kinds

from . import TARGETS
from .targets import frame

FINDINGS = Path(__file__).parent / "findings"
MUTANTS = {"frame": 600, "trees": 200, "cbor": 20_000, "filter": 5000, "log": 5000}
_EDGES = b"\x00\x01\x7f\x80\xff\"'{[,-"
_JSON_VALUE = re.compile(rb'(?<=[:\[,]) ?("[^"\\]*"|-?\d+|true|false|null)(?=[,\]}\n])|"\d+"(?=:)')
_ODD_VALUES = (b"null", b'"x"', b'"-1"', b"-1", b"9" * 20, b"1e999", b"[]")


def load(name):
    return importlib.import_module(f"{__package__}.targets.{name}")


def mutant(dice, examples):
    data = bytearray(dice.choice(examples))
    for _ in range(dice.choice((1, 1, 2, 4))):
        at, other = dice.randrange(len(data) + 1), dice.choice(examples)
        piece = other[dice.randrange(len(other)) :][: dice.randrange(12)]
        new = dice.choice((dice.randbytes(1), bytes([dice.choice(_EDGES)]), piece, b""))
        data[at : at + dice.choice((len(new), len(new), 0, 1, 8))] = new
    return bytes(data)


@pytest.mark.slow
@pytest.mark.parametrize("name", TARGETS)
def test_damaged_input_is_read_or_refused(name):
    target = load(name)
    dice, examples = random.Random(1), target.examples()
    for data in examples + [mutant(dice, examples) for _ in range(MUTANTS.get(name, 500))]:
        try:
            target.check(data)
        except Exception as error:
            error.add_note(f"the input: {data!r}")
            raise


@pytest.mark.slow
@pytest.mark.parametrize("name", ["records", "saved"])
def test_a_stored_value_of_another_type_is_read_or_refused(name):
    """Changing bytes seldom leaves JSON sound."""
    target = load(name)
    for data in (each for each in target.examples() if each.count(b"\xfe\xca") < 2):
        for value in _JSON_VALUE.finditer(data):
            for odd in _ODD_VALUES:
                target.check(data[: value.start()] + odd + data[value.end() :])


@pytest.mark.parametrize(
    "finding", sorted(str(path.relative_to(FINDINGS)) for path in FINDINGS.glob("*/*"))
)
def test_what_fuzzing_found_stays_fixed(finding):
    load(Path(finding).parent.name).check((FINDINGS / finding).read_bytes())


@pytest.mark.slow
def test_the_frame_targets_examples_reach_every_kind_of_delivery(monkeypatch):
    delivered = []
    monkeypatch.setattr(frame.Victim, "restart", lambda v: delivered.extend(v.node.deliveries))
    for data in frame.examples():
        if data[0] == 0:
            frame.check(data)
    for kind in ("urgent", "expires", "latest", "request"):
        assert any(getattr(delivery, kind) for delivery in delivered), kind


@pytest.mark.parametrize("variant", frame.VARIANTS, ids="+".join)
def test_the_frame_target_gets_past_the_seal_to_a_delivery(variant):
    victim = frame.Victim(variant, 0)
    event = b"\7" * 14 + b"\0\0\1\0" + b"\xa1\x61n\x05"
    victim.obey(frame.MESSAGE, 0, bytes([kinds.EVENT]) + event)
    assert [delivery.attrs for delivery in victim.node.deliveries] == [{"n": 5}]
