"""The pass that turns `math` instructions into calls of functions written in the IR.

Compile time goes with the number of instructions. So each function exists once for a dtype and a
lane count, however many kernels call it; and the functions that most programs need are compiled
once for a machine, into the runtime, and only called from here. A family of special functions
is long code, so it exists at one width only, which calls of any other are cut or padded to.
"""

from __future__ import annotations

from dataclasses import replace
from functools import cache

from tenfold.ir.builder import CodeBuilder
from tenfold.ir.core import Block, Procedure, Value
from tenfold.ir.math import FAMILY_OF, MATH, Family
from tenfold.ir.math.bessel import AT_ORDER
from tenfold.ir.prune import prune

_STANDARD = ("exp", "log", "log1p", "log1p_unit", "tanh", "gammaln", "digamma")


def standard_functions(vector_bits: int) -> list[Procedure]:
    """The float64 functions of the runtime, at each width that long kernels use."""
    widths = sorted({4, *(max(4, count * vector_bits // 64) for count in (1, 2, 4))})
    return [math_function(name, ("float64",), lanes) for name in _STANDARD for lanes in widths]


def expand_math(function: Procedure, vector_bits: int = 256) -> None:
    prune(function)
    givers = {result: name for name, entry in MATH.items() for result in entry.results}
    _expand(function.block, givers, max(4, vector_bits // 64))


def _expand(block: Block, givers: dict[str, str], width: int) -> None:
    """Where a block needs all the results of one function, such as `sin_cos`, one call serves."""
    needed = {(value.setting, value.args) for value in block.body if value.op == "math"}
    if any(name in FAMILY_OF for name, _ in needed):
        _call_families(block, width)
    calls: dict[tuple[str, tuple[Value, ...]], Value] = {}
    body, block.body = block.body, []
    for value in body:
        for inner in value.blocks:
            _expand(inner, givers, width)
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


def _call_families(block: Block, width: int) -> None:
    """One call for all the members of a family that have the same operands."""
    groups: dict[tuple[Family, tuple[Value, ...]], list[Value]] = {}
    for value in block.body:
        if value.op == "math" and value.setting in FAMILY_OF:
            order = value.args[0]
            if order.op == "constant" and (value.setting, order.setting) in AT_ORDER:
                value.setting, value.args = AT_ORDER[value.setting, order.setting], value.args[1:]
            groups.setdefault((FAMILY_OF[value.setting], value.args), []).append(value)
    calls = {}
    for (family, args), values in groups.items():
        wanted, first = tuple(sorted({value.setting for value in values})), values[0]
        callee = _fitted(family, wanted, len(args), first.dtype, first.lanes, width)
        if len(wanted) > 1:
            calls[first] = call = replace(first, op="call", dtype=callee.dtype, setting=callee)
        for value in values:
            if len(wanted) > 1:
                value.op, value.args, value.setting = "part", (call,), wanted.index(value.setting)
            else:
                value.op, value.setting = "call", callee
    block.body = [x for value in block.body for x in (calls.get(value), value) if x is not None]


@cache
def _fitted(
    family: Family, wanted: tuple[str, ...], arity: int, dtype: str, lanes: int, width: int
) -> Procedure:
    """The `wanted` members, at any dtype and lanes. Their code is for `width` lanes of float64."""
    b = CodeBuilder(f"{family.name}.{dtype}x{lanes}", [(dtype, lanes)] * arity)
    if (dtype, lanes) == ("float64", width):
        results = family.body(b, wanted, *b.parameters)
        b.finish(*(results[name] for name in wanted))
        expand_math(b.function)
        return b.function
    callee, pieces = _fitted(family, wanted, arity, "float64", width, width), []
    for start in range(0, lanes, width):
        picks = [(start + k) % lanes for k in range(width)]
        cut = [b.shuffle(x, x, picks) if lanes > 1 else b.splat(x, width) for x in b.parameters]
        whole = b.call(callee, [b.cast(x, "float64") for x in cut])
        parts = [b.pure("part", (whole,), "float64", width, k) for k in range(len(wanted))]
        pieces.append(parts if len(wanted) > 1 else [whole])
    while len(pieces) > 1:
        pairs = zip(pieces[::2], pieces[1::2])
        pieces = [[b.shuffle(x, y, range(2 * x.lanes)) for x, y in zip(*pair)] for pair in pairs]
    b.finish(*(b.cast(b.shuffle(x, x, range(lanes)), dtype) for x in pieces[0]))
    prune(b.function)
    return b.function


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
