"""Make-believe Pi cards in folders, and make-believe wheels to put on them."""

import re
import struct
import zipfile

from roamcast_tools.field.provision import package

AARCH64, ARM, X86_64 = 183, 40, 62
SWITCH = "var/lib/NetworkManager/NetworkManager.state"


def make_card(root, machine=AARCH64, python="3.13"):
    files = {
        "etc/rpi-issue": b"",
        "usr/lib/os-release": b"ID=debian\n",
        "usr/lib/systemd/systemd": b"",
        "usr/lib/systemd/system/ssh.service": b"[Service]\nExecStart=/usr/bin/python3\n",
        "usr/share/zoneinfo/iso3166.tab": b"#\nDE\tGermany\nGB\tBritain (UK)\n",
        f"usr/bin/python{python}": struct.pack("<4s14xH", b"\x7fELF", machine),
        SWITCH: b"[main]\nWirelessEnabled=false\n",
    }
    for name, data in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(data)
    (root / "lib").symlink_to("usr/lib")
    (root / "etc/os-release").symlink_to("../usr/lib/os-release")
    (root / "usr/bin/python3").symlink_to(f"/usr/bin/python{python}")
    return root


def make_wheels(folder, *tags):
    folder.mkdir()
    for requirement in package.requirements():
        name = re.match(r"[\w-]+", requirement)[0].replace("-", "_")
        for tag in tags:
            with zipfile.ZipFile(folder / f"{name}-999-{tag}.whl", "w") as wheel:
                facts = f"{name}-999.dist-info"
                wheel.writestr(f"{name}.tag", tag)
                wheel.writestr(
                    f"{facts}/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: 999\n"
                )
                wheel.writestr(f"{facts}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: false\n")
                wheel.writestr(f"{facts}/RECORD", "")
