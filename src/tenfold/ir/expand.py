"""The pass that turns `math` instructions into calls of functions written in the IR.

Compile time goes with the number of instructions. So each function exists once for a dtype and a
lane count, however many kernels call it; and the functions that most programs need are compiled
once for a machine, into the runtime, and only called from here.
"""

from __future__ import annotations

from dataclasses import replace
from functools import cache

from tenfold.ir.builder import CodeBuilder
from tenfold.ir.core import Block, Procedure, Value
from tenfold.ir.math import MATH
from tenfold.ir.prune import prune

_STANDARD = ("exp", "log", "log1p", "log1p_unit", "tanh", "gammaln", "digamma")


def standard_functions(vector_bits: int) -> list[Procedure]:
    """The float64 functions of the runtime, at each width that long kernels use."""
    widths = sorted({4, *(max(4, count * vector_bits // 64) for count in (1, 2, 4))})
    return [math_function(name, ("float64",), lanes) for name in _STANDARD for lanes in widths]


def expand_math(function: Procedure) -> None:
    prune(function)
    givers = {result: name for name, entry in MATH.items() for result in entry.results}
    _expand(function.block, givers)


def _expand(block: Block, givers: dict[str, str]) -> None:
    """Where a block needs all the results of one function, such as `sin_cos`, one call serves."""
    needed = {(value.setting, value.args) for value in block.body if value.op == "math"}
    calls: dict[tuple[str, tuple[Value, ...]], Value] = {}
    body, block.body = block.body, []
    for value in body:
        for inner in value.blocks:
            _expand(inner, givers)
        if value.op == "math":
            name, args = givers.get(value.setting), value.args
            dtypes = tuple([arg.dtype for arg in args])
            if name and all((result, args) in needed for result in MATH[name].results):
                if (name, args) not in calls:
                    callee = math_function(name, dtypes, value.lanes)
                    call = replace(value, op="call", dtype=callee.dtype, setting=callee)
                    block.body.append(calls.setdefault((name, args), call))
                value.op, value.args = "part", (calls[name, args],)
                value.setting = MATH[name].results.index(value.setting)
            else:
                value.op, value.setting = "call", math_function(value.setting, dtypes, value.lanes)
        block.body.append(value)


@cache
def math_function(name: str, dtypes: tuple[str, ...], lanes: int) -> Procedure:
    b = CodeBuilder(f"{name}.{dtypes[-1]}x{lanes}", [(dtype, lanes) for dtype in dtypes])
    function = MATH[name]
    if lanes > 1 and not function.vector:
        b.finish(*_lane_by_lane(b, name, len(function.results) or 1))
    else:
        given = function.body(b, *b.parameters)
        b.finish(*(given if function.results else [given]))
    expand_math(b.function)
    return b.function


def _lane_by_lane(b: CodeBuilder, name: str, count: int) -> list[Value]:
    dtype, lanes = b.parameters[-1].dtype, b.parameters[-1].lanes
    cells, places = [b.cell(x) for x in b.parameters], [b.stack(dtype, lanes) for _ in range(count)]
    with b.loop(0, lanes) as loop:
        scalars = [b.load(cell, loop.index, x.dtype) for cell, x in zip(cells, b.parameters)]
        for place, result in zip(places, b.math_results(name, count, *scalars)):
            b.store(place, loop.index, result)
    return [b.load(place, 0, dtype, lanes) for place in places]
