"""The releases of PyMC and nutpie that work. We use their private interfaces, hence bounds."""

from __future__ import annotations

import re
from importlib import import_module, metadata

# For each package, the first release that works and the first that is not known to.
SUPPORTED = {"pymc": ((5, 28), (7,)), "nutpie": ((0, 16, 8), (0, 17))}
_REMEDY = 'pip install "tenfold[pymc]"'


def require(package: str) -> tuple[int, ...]:
    """The installed release of `package`. Raises `ImportError` unless it is supported."""
    first, end = SUPPORTED[package]
    wanted = f"{package}>={'.'.join(map(str, first))},<{'.'.join(map(str, end))}"
    try:
        found = metadata.version(package)
    except metadata.PackageNotFoundError:
        raise ImportError(f"tenfold.pymc needs {wanted}. Install it with: {_REMEDY}") from None
    release = tuple(map(int, re.findall(r"\d+", found)[:3]))
    if not first <= release < end:
        raise ImportError(f"tenfold.pymc works with {wanted}, but {found} is installed: {_REMEDY}")
    return release


def import_arviz() -> None:
    """Import the ArviZ of PyMC 5, although other processes may be doing so too.

    Its first import of a day writes a stamp to the user's cache, through a temporary file of one
    name for all. Of workers that start together, all but one may find that file gone. By then the
    stamp is there, so the next import has nothing to write.
    """
    try:
        import_module("arviz")
    except FileNotFoundError as error:
        if "daily_warning" not in str(error.filename):
            raise
        import_module("arviz")


PYMC_5 = require("pymc") < (6,)
