"""Loops, branches and reusable graphs: the primitives that hold other graphs."""

from tenfold.control.branch import ifelse
from tenfold.control.inlined import OpFromGraph

__all__ = ["OpFromGraph", "ifelse"]
