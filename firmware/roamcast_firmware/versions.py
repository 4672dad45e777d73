"""Which app and image a board runs.

The build also makes this the module `roamcast_image`, with the image's name filled in. That is
loaded for a moment only, as a board has no heap to spare.
"""

import sys
from hashlib import sha256

name = ""


def app_digest() -> bytes:
    """The SHA-256 of the `app.py` that `import` finds; empty if there is none."""
    for folder in sys.path:
        try:
            with open(folder + "/app.py" if folder else "app.py", "rb") as file:
                digest = sha256()
                while piece := file.read(256):
                    digest.update(piece)
                return digest.digest()
        except OSError:
            pass
    return b""


def read() -> dict[str, str]:
    """As telemetry has them."""
    del sys.modules[__name__]
    return {"app": app_digest()[:3].hex(), "image": name}
