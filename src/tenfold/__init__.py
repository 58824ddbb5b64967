"""Tenfold: a symbolic tensor compiler."""

from typing import TYPE_CHECKING

from tenfold import aliases, sparse, tensor
from tenfold.configuration import config
from tenfold.control import OpFromGraph, ifelse
from tenfold.gradient import Lop, Rop, grad, pullback, pushforward
from tenfold.graph import serial as _serial  # noqa: F401  # makes graphs picklable
from tenfold.iterative import ode as _ode  # noqa: F401  # stored graphs may name its primitive
from tenfold.scan import foldl, foldr, map, reduce, scan

if TYPE_CHECKING:  # loaded at first use, so that building a graph needs no compiler
    from tenfold.compile.function import function
    from tenfold.compile.io import In, Out
    from tenfold.compile.jax_backend import to_jax, wrap_jax
    from tenfold.compile.mode import Mode, get_mode
    from tenfold.compile.sharing import shared
    from tenfold.editing import clone_replace, graph_replace
    from tenfold.extend import wrap_py
    from tenfold.printing import dprint, explain, picture

__version__ = "0.1.0"
__all__ = [
    "In", "Lop", "Mode", "OpFromGraph", "Out", "Rop", "clone_replace", "config", "dprint",
    "explain", "foldl", "foldr", "function", "get_mode", "grad", "graph_replace", "ifelse", "map",
    "picture", "pullback", "pushforward", "reduce", "scan", "shared", "sparse", "tensor", "to_jax",
    "wrap_jax", "wrap_py",
]  # fmt: skip

__getattr__ = aliases.resolver(__name__)
