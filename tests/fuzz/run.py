"""Fuzzes one target with atheris, which `make test` does not install.

    .venv/bin/pip install atheris
    .venv/bin/python tests/fuzz/run.py frame 300

It stops at the first failure, and writes the input to tests/fuzz/findings/TARGET/. Give that file a
name that says what it is and commit it with the fix: test_targets.py runs all that are there.
"""

import argparse
import importlib
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
PACKAGES = ["roamcast", "roamcast_host", "roamcast_runtime", "roamcast_gateway", "roamcast_tools"]
sys.path[:1] = [str(HERE.parents[1]), str(HERE.parent / "support")]


def main():
    from tests.fuzz import TARGETS

    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("target", choices=TARGETS)
    parser.add_argument("seconds", type=int)
    args = parser.parse_args()
    try:
        import atheris
    except ImportError:
        parser.error("atheris is missing: pip install atheris")

    with atheris.instrument_imports(include=PACKAGES):
        target = importlib.import_module(f"tests.fuzz.targets.{args.target}")
        examples = target.examples()
        for data in examples:  # much of the core loads on demand, and would go unobserved
            target.check(data)
    findings = HERE / "findings" / args.target
    findings.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as corpus:
        for number, data in enumerate(examples + [f.read_bytes() for f in findings.iterdir()]):
            Path(corpus, str(number)).write_bytes(data)
        options = [f"-max_total_time={args.seconds}", f"-artifact_prefix={findings}/"]
        atheris.Setup([sys.argv[0], corpus, *options, "-timeout=10"], target.check)
        atheris.Fuzz()


if __name__ == "__main__":
    main()
