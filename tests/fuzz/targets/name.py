"""The name that a sender gives a file: it is stored in the folder, and is safe to print."""

import unicodedata

from roamcast_runtime.files.names import place
from roamcast_runtime.files.terms import LONGEST_NAME


def check(data):
    taken = []
    for _ in range(2):
        name, _ = place(data.decode(errors="replace"), taken.__contains__, lambda _: False)
        assert name not in taken and 0 < len(name.encode()) <= LONGEST_NAME
        assert name[0] not in ".-" and not {"/", "\\"} & set(name)
        assert not {"Cc", "Zl", "Zp"} & set(map(unicodedata.category, name))
        taken.append(name)


def examples():
    names = ["a.txt", "../.up/-x\\..", "\x1b[2J\u202egpj.exe", "é" * LONGEST_NAME + ".tar.gz"]
    return [name.encode() for name in names]
