"""Loops, branches and reusable graphs: the primitives that hold other graphs."""

from tenfold.control import batched, vectorizing  # noqa: F401  # they register rules
from tenfold.control.branch import ifelse
from tenfold.control.inlined import OpFromGraph

__all__ = ["OpFromGraph", "ifelse"]
