"""PyMC on Tenfold. Importing this also registers the PyTensor mode "TENFOLD"."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from tenfold.pymc.versions import PYMC_5, import_arviz, require

if PYMC_5:
    import_arviz()  # before PyMC does
import_module("tenfold.pymc.linker")
import_module("tenfold.pymc.unrolling")

if TYPE_CHECKING:
    from tenfold.pymc.default import install, uninstall
    from tenfold.pymc.inspection import explain
    from tenfold.pymc.sampling import sample

__all__ = ["explain", "install", "sample", "uninstall"]


def __getattr__(name: str) -> Any:
    # nutpie and ArviZ take seconds to import, and only `sample` needs them.
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    require("nutpie")
    home = {"explain": "inspection", "sample": "sampling"}.get(name, "default")
    return getattr(import_module(f"tenfold.pymc.{home}"), name)
