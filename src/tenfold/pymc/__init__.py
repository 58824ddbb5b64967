"""PyMC on Tenfold. Importing this also registers the PyTensor mode "TENFOLD"."""

from tenfold.pymc.versions import require

require("pymc")
require("nutpie")

from tenfold.pymc.default import install, uninstall  # noqa: E402
from tenfold.pymc.sampling import sample  # noqa: E402

__all__ = ["install", "sample", "uninstall"]
