"""The releases of PyMC and nutpie that work. We use their private interfaces, hence bounds."""

from __future__ import annotations

import re
from importlib import metadata

# For each package, the first release that works and the first that is not known to.
SUPPORTED = {"pymc": ((5, 28), (7,)), "nutpie": ((0, 16, 8), (0, 17))}
_REMEDY = 'pip install "tenfold[pymc]"'


def require(package: str) -> None:
    """Raise `ImportError` unless a supported release of `package` is installed."""
    first, end = SUPPORTED[package]
    wanted = f"{package}>={'.'.join(map(str, first))},<{'.'.join(map(str, end))}"
    try:
        found = metadata.version(package)
    except metadata.PackageNotFoundError:
        raise ImportError(f"tenfold.pymc needs {wanted}. Install it with: {_REMEDY}") from None
    if not first <= tuple(map(int, re.findall(r"\d+", found)[:3])) < end:
        raise ImportError(f"tenfold.pymc works with {wanted}, but {found} is installed: {_REMEDY}")
