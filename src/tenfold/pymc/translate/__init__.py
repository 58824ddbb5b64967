"""From PyTensor's graphs to Tenfold's. Each module below adds the rules of one subject."""

from tenfold.pymc.translate import (  # noqa: F401
    decompositions,
    draws,
    elementwise,
    identities,
    indexing,
    linalg,
    nested,
    reductions,
    scan,
    shapes,
    signals,
    solvers,
    sparse,
)
from tenfold.pymc.translate.translation import Translation, frozen

__all__ = ["Translation", "frozen"]
