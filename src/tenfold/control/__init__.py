"""Loops, branches and reusable graphs: the primitives that hold other graphs."""

from tenfold.control import batched as _batched  # noqa: F401  # registers its rules
from tenfold.control.branch import ifelse
from tenfold.control.inlined import OpFromGraph

__all__ = ["OpFromGraph", "ifelse"]
