"""Elementwise and scalar ops.

PyTensor promotes in its own way, so operands are cast to the dtype that it declares for the result.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import Any

import numpy as np

import tenfold.tensor as tt
from tenfold.control.closure import close
from tenfold.control.loop import Loop
from tenfold.graph.lengths import broadcast
from tenfold.graph.nodes import Constant, Variable, literal
from tenfold.graph.types import tensor_type
from tenfold.ops import arithmetic, exponential, logic, special, trigonometric
from tenfold.ops.elementwise import Elementwise, cast
from tenfold.ops.logic import eq, switch
from tenfold.ops.reduce import All, Max
from tenfold.ops.reduce import reduce as reduce_axes
from tenfold.ops.views import Broadcast, Transpose, broadcast_to, filled
from tenfold.pymc.translate.rules import translates
from tenfold.pymc.translate.translation import Site
from tenfold.pymc.translate.values import lengths_alone, settled


def _named(module: Any, names: str, **renamed: str) -> dict[str, Any]:
    pairs = {name: name.lower() for name in names.split()} | renamed
    return {foreign: getattr(module, own) for foreign, own in pairs.items()}


def _clip(x: Variable, low: Variable, high: Variable) -> Any:
    return switch(x < low, low, switch(x > high, high, x))


def _mul_without_zeros(x: Variable, y: Variable) -> Any:
    return switch(eq(x, 0), y, switch(eq(y, 0), x, x * y))


# Ops that compute in the dtype of their result.
_UNIFORM: dict[str, Callable[..., Any]] = {
    **_named(
        arithmetic,
        "Sub Neg Mod Sqrt Sign Floor Ceil Trunc",
        TrueDiv="true_div",
        IntDiv="floor_div",
        Sqr="square",
        RoundHalfToEven="rint",
    ),
    **_named(
        exponential,
        "Exp Exp2 Expm1 Log Log2 Log10 Log1p Tanh Sigmoid Softplus Log1mexp",
        Pow="power",
    ),
    **_named(trigonometric, "Sin Cos Tan ArcSin ArcCos ArcTan ArcTan2 Sinh Cosh"),
    **_named(trigonometric, "ArcSinh ArcCosh ArcTanh"),
    **_named(special, "Erf Erfc Erfcx Erfinv Erfcinv Owens_t", NdtriExp="ndtri_exp"),
    **_named(special, "Gamma GammaLn Psi GammaU GammaL", TriGamma="tri_gamma"),
    **_named(special, "GammaInc GammaIncC GammaIncInv GammaIncCInv BetaInc BetaIncInv Hyp2F1"),
    **_named(special, "J0 J1 Jv I0 I1 Iv Ive Kve"),
    **_named(arithmetic, "Add Mul Maximum Minimum"),
    **_named(logic, "XOR Invert", AND="and_", OR="or_"),
    "Identity": lambda x: x,
    "Cast": lambda x: x,
    "Reciprocal": lambda x: 1 / x,
    "Clip": _clip,
    "MulWithoutZeros": _mul_without_zeros,
    "RoundHalfAwayFromZero": lambda x: tt.round(x, mode="half_away_from_zero"),
    "Deg2Rad": lambda x: x * (np.pi / 180),
    "Rad2Deg": lambda x: x * (180 / np.pi),
    "pymc.I0e": lambda x: special.ive(0, x),
    "pymc.I1e": lambda x: special.ive(1, x),
    "XlogX": lambda x: tt.special.xlogy(x, x),
    "XlogY0": lambda x, y: tt.special.xlogy(x, y),
}
# Ops that take their operands as they come.
_MIXED: dict[str, Callable[..., Any]] = {
    **_named(logic, "LT LE GT GE EQ NEQ IsNan IsInf"),
    "Abs": arithmetic.absolute,
    "PolyGamma": special.polygamma,
    **_named(tt, "Real Imag Conj Angle Complex"),
}


# The others refuse complex numbers, or would read only their real parts.
_COMPLEX = """Add Sub Mul Neg TrueDiv Reciprocal Sqr Sqrt Pow Exp Exp2 Expm1 Log Log2 Log10 Log1p
    Sin Cos Tan ArcSin ArcCos ArcTan Sinh Cosh Tanh ArcSinh ArcCosh ArcTanh Identity Cast EQ NEQ
    IsNan IsInf Abs Real Imag Conj Angle Complex"""


@translates("Elemwise", ignores="nfunc_spec openmp")  # both say how PyTensor runs the scalar op
def elemwise(site: Site, *operands: Variable, scalar_op: Any) -> Any:
    translation, operands = site.translation, tuple(map(_unit_as_scalar, operands))
    apply = partial(translation.by_rule, scalar_op, site.node)
    columns = _columns(site, operands)
    if columns is None:
        return apply(operands)
    results = [apply(column) for column in columns]
    if None in results:
        return None
    return translation.vector([settled(result[0]) for result in results if result], site.dtype)


def _columns(site: Site, operands: Sequence[Variable]) -> list[Sequence[Variable]] | None:
    """The operands of each entry, if the result is a short integer vector made from others."""
    translation = site.translation
    if not any(x in translation.findings.entries for x in operands):
        return None
    rows = [(translation.known_entries(x) or []) if x.ndim else [x] for x in operands]
    count = max(map(len, rows))
    if site.dtype[0] not in "biu" or len(site.node.outputs) > 1 or not count:
        return None
    if any(len(row) not in (1, count) for row in rows):
        return None
    return list(zip(*(row * (count // len(row)) for row in rows)))


def _unit_as_scalar(x: Variable) -> Variable:
    if isinstance(x.op, Transpose) and not x.args[0].ndim:
        return x.args[0]
    unit = isinstance(x, Constant) and x.ndim and x.data.size == 1
    return literal(x.data.item(), x.dtype) if unit else x


def _uniform(function: Callable[..., Any], site: Site, *operands: Variable) -> Any:
    dtype = site.dtype
    converted = [x if x.type.dtype == dtype else cast(x, dtype) for x in operands]
    if not isinstance(function, Elementwise) or dtype == "bool":
        return function(*converted)
    # PyTensor makes these zero even beside an infinity, and its gradients count on that.
    if (function is arithmetic.mul and any(map(_is_zero, converted))) or (
        function is arithmetic.true_div and _is_zero(converted[0])
    ):
        return filled(broadcast([x.lengths for x in converted], []), 0, dtype)
    # Most nodes come this way. They need no promotion, and their origin is known.
    origin = site.translation.origin
    if function.arity != 2:
        return function.apply(converted, origin).outputs[0]
    return reduce(lambda a, b: function.apply((a, b), origin).outputs[0], converted)


def _mixed(function: Callable[..., Any], site: Site, *operands: Variable) -> Any:
    return function(*operands)


for _build, _table in ((_uniform, _UNIFORM), (_mixed, _MIXED)):
    for _name, _function in _table.items():
        translates(_name, real=_name not in _COMPLEX.split())(partial(_build, _function))


def _is_zero(x: Variable) -> bool:
    if type(x.op) is Broadcast:
        x = x.args[0]
    return type(x) is Constant and not x.ndim and x.data == 0


@translates("Switch")
def _switch(site: Site, condition: Variable, a: Variable, b: Variable) -> Any:
    return switch(condition, cast(a, site.dtype), cast(b, site.dtype))


@translates("Second")
def _second(site: Site, model: Variable, value: Variable) -> Variable:
    return broadcast_to(value, broadcast([lengths_alone(model), value.lengths], []))


@translates("Composite", ignores="fgraph clone_graph")
def _composite(site: Site, *operands: Variable, inputs: Any, outputs: Any) -> list[Variable]:
    lengths = broadcast([x.lengths for x in operands], [])
    return [broadcast_to(y, lengths) for y in site.translation.inner(inputs, operands, outputs)]


@translates("ScalarLoop", ignores="fgraph init update constant until")  # they make the graph
def _scalar_loop(
    site: Site, n_steps: Variable, *operands: Variable, inputs: Any, outputs: Any, is_while: bool
) -> Sequence[Variable]:
    """One loop over whole arrays, in which an element that has finished keeps its value."""
    lengths = broadcast([x.lengths for x in (n_steps, *operands)], [])
    count = len(outputs) - is_while
    initial = [broadcast_to(x, lengths) for x in operands[:count]]
    initial += [filled(lengths, False, "bool"), literal(0, "int64")]
    parameters = [tensor_type(x.dtype, x.type.shape)() for x in initial]
    *states, done, step = parameters
    results = site.translation.inner(inputs, [*states, *operands[count:]], outputs)
    running = ~done & (step < n_steps)
    states = [switch(running, cast(new, old.dtype), old) for old, new in zip(states, results)]
    if is_while:
        done = done | (running & cast(results[-1], "bool"))
    finished = reduce_axes(All, done | (step + 1 >= n_steps))
    body, captured = close(parameters, [*states, done, step + 1, finished])
    longest = arithmetic.maximum(cast(reduce_axes(Max, n_steps), "int64"), 0)
    loop = Loop(body, len(parameters), 0, False, True)
    finals: list[Variable] = loop(longest, *initial, *captured, return_list=True)
    return finals[: len(outputs)]


@translates("XLogY", real=True)
def xlogy(site: Site, x: Variable, y: Variable) -> Any:
    return tt.special.xlogy(cast(x, site.dtype), cast(y, site.dtype))


@translates("XLog1PY", real=True)
def xlog1py(site: Site, x: Variable, y: Variable) -> Any:
    return tt.special.xlog1py(cast(x, site.dtype), cast(y, site.dtype))


@translates("LogAddExp", real=True)
def logaddexp(site: Site, *operands: Variable) -> Any:
    return tt.logaddexp(*(cast(x, site.dtype) for x in operands))
