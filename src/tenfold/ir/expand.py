"""The pass that turns `math` instructions into calls of functions written in the IR.

Compile time goes with the number of instructions. So each function exists once for a dtype and a
lane count, however many kernels call it; and the functions that most programs need are compiled
once for a machine, into the runtime, and only called from here.
"""

from __future__ import annotations

from functools import cache

from tenfold.ir.builder import Builder
from tenfold.ir.core import Function, Value
from tenfold.ir.exact import EXACT_FUNCTIONS
from tenfold.ir.math import EXPANSIONS, SCALAR_FUNCTIONS
from tenfold.ir.prune import prune

_STANDARD = ("exp", "log", "log1p", "log1p_unit", "tanh", "gammaln", "digamma")


def standard_functions(vector_bits: int) -> list[Function]:
    """The float64 functions of the runtime, at each width that long kernels use."""
    widths = sorted({4, *(max(4, count * vector_bits // 64) for count in (1, 2, 4))})
    return [math_function(name, ("float64",), lanes) for name in _STANDARD for lanes in widths]


def expand_math(function: Function) -> None:
    prune(function)
    for value in function.block.walk():
        if value.op == "math":
            dtypes = tuple(arg.dtype for arg in value.args)
            value.op, value.setting = "call", math_function(value.setting, dtypes, value.lanes)


@cache
def math_function(name: str, dtypes: tuple[str, ...], lanes: int) -> Function:
    b = Builder(f"{name}.{dtypes[-1]}x{lanes}", [(dtype, lanes) for dtype in dtypes])
    if name in EXPANSIONS:
        b.finish(EXPANSIONS[name](b, *b.parameters))
    elif lanes == 1:
        b.finish((SCALAR_FUNCTIONS | EXACT_FUNCTIONS)[name](b, *b.parameters))
    else:
        b.finish(_lane_by_lane(b, name))
    expand_math(b.function)
    return b.function


def _lane_by_lane(b: Builder, name: str) -> Value:
    last = b.parameters[-1]
    cells, results = [b.cell(x) for x in b.parameters], b.stack(last.dtype, last.lanes)
    with b.loop(0, last.lanes) as loop:
        scalars = [b.load(cell, loop.index, x.dtype) for cell, x in zip(cells, b.parameters)]
        b.store(results, loop.index, b.math(name, *scalars))
    return b.load(results, 0, last.dtype, last.lanes)
