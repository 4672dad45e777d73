"""What portable tests use in place of pytest. As a script, it runs the tests in one file:

micropython tests/support/portable.py tests/roamcast/wire/test_cbor.py
"""

import gc
import sys


class raises:
    """Requires the block to raise `kind`, with the plain text `match` in its message.

    Afterwards the exception is `.value`.
    """

    def __init__(self, kind, match=""):
        self.kind = kind
        self.match = match
        self.value = None

    def __enter__(self):
        return self

    def __exit__(self, kind, error, traceback):
        assert kind is not None, "nothing raised %r" % (self.kind,)
        if not issubclass(kind, self.kind):
            return False
        assert self.match in str(error), "%r is not in %r" % (self.match, str(error))
        self.value = error
        return True


def slow(test):
    """`pytest.mark.slow`, where there is a pytest."""
    pytest = sys.modules.get("pytest")
    return pytest.mark.slow(test) if pytest else test


def run(path):
    """Runs every test_ function in a file under MicroPython, and tells whether all passed."""
    gc.threshold(8_000_000)  # an allocation searches past all the garbage, so leave it little
    folder, _, filename = path.rpartition("/")
    sys.path.insert(0, folder)
    module = __import__(filename[: -len(".py")])
    names = sorted(name for name in dir(module) if name.startswith("test_"))
    failed = 0
    for name in names:
        try:
            getattr(module, name)()
        except Exception as error:
            failed += 1
            print("FAILED", name)
            sys.print_exception(error)
    print("%d passed, %d failed" % (len(names) - failed, failed))
    return bool(names) and not failed


if __name__ == "__main__":
    sys.exit(0 if run(sys.argv[1]) else 1)
