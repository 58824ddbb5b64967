"""Elementwise and scalar ops, and PyMC's checks.

PyTensor promotes in its own way, so operands are cast to the dtype that it declares for the result.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

import numpy as np

import tenfold.tensor as tt
from tenfold.control.closure import close
from tenfold.control.loop import Loop
from tenfold.graph.lengths import broadcast
from tenfold.graph.nodes import Constant, Variable, literal
from tenfold.graph.types import tensor_type
from tenfold.ops import arithmetic, exponential, logic, special, trigonometric
from tenfold.ops.check import CheckAndRaise
from tenfold.ops.elementwise import Elementwise, cast
from tenfold.ops.logic import and_, eq, switch
from tenfold.ops.reduce import All, Max
from tenfold.ops.reduce import reduce as reduce_axes
from tenfold.ops.views import Broadcast, Transpose, broadcast_to, filled
from tenfold.pymc.translate.rules import Site, entry_for, translates
from tenfold.pymc.translate.translation import settled
from tenfold.pymc.translate.values import is_opaque, lengths_alone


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


@translates("Elemwise")
def elemwise(site: Site, *operands: Variable) -> Any:
    translation, site = site.translation, site._replace(op=site.op.scalar_op)
    operands = tuple(map(_unit_as_scalar, operands))
    if any(x in translation.findings.entries for x in operands) and site.dtype[0] in "biu":
        rows = [translation.known_entries(x) if x.ndim else [x] for x in operands]
        counts = {len(row) if row else None for row in rows} - {1}
        if len(counts) <= 1 and None not in counts and len(site.node.outputs) == 1:
            count = counts.pop() if counts else 1
            columns = zip(*(row * (count // len(row)) for row in rows))  # type: ignore[arg-type,operator]
            entries = [scalar_op(site, *column) for column in columns]
            if all(isinstance(entry, Variable) for entry in entries):
                return translation.vector([settled(entry) for entry in entries], site.dtype)
    result = scalar_op(site, *operands)
    return settled(result) if isinstance(result, Variable) else result


def _unit_as_scalar(x: Variable) -> Variable:
    if isinstance(x.op, Transpose) and not x.args[0].ndim:
        return x.args[0]
    unit = isinstance(x, Constant) and x.ndim and x.data.size == 1
    return literal(x.data.item(), x.dtype) if unit else x


@translates("ScalarOp")
def scalar_op(site: Site, *operands: Variable) -> Any:
    if uniform := entry_for(site.op, _UNIFORM):
        dtype = site.dtype
        converted = [x if x.type.dtype == dtype else cast(x, dtype) for x in operands]
        if not isinstance(uniform, Elementwise):
            return uniform(*converted)
        # PyTensor makes these zero even beside an infinity, and its gradients count on that.
        if (uniform is arithmetic.mul and any(map(_is_zero, converted))) or (
            uniform is arithmetic.true_div and _is_zero(converted[0])
        ):
            return filled(broadcast([x.lengths for x in converted], []), 0, dtype)
        # Most nodes come this way. They need no promotion, and their origin is known.
        origin = site.translation.origin
        if uniform.arity != 2:
            return uniform.apply(converted, origin).outputs[0]
        return reduce(lambda a, b: uniform.apply((a, b), origin).outputs[0], converted)
    if mixed := entry_for(site.op, _MIXED):
        return mixed(*operands)
    structured = entry_for(site.op, _STRUCTURED)
    return structured(site, *operands) if structured else None


def _is_zero(x: Variable) -> bool:
    if type(x.op) is Broadcast:
        x = x.args[0]
    return type(x) is Constant and not x.ndim and x.data == 0


def _switch(site: Site, condition: Variable, a: Variable, b: Variable) -> Any:
    return switch(condition, cast(a, site.dtype), cast(b, site.dtype))


def _second(site: Site, model: Variable, value: Variable) -> Variable:
    return broadcast_to(value, broadcast([lengths_alone(model), value.lengths], []))


def _composite(site: Site, *operands: Variable) -> list[Variable]:
    lengths = broadcast([x.lengths for x in operands], [])
    outputs = site.translation.inner(site.op.inputs, operands, site.op.outputs)
    return [broadcast_to(output, lengths) for output in outputs]


def _scalar_loop(site: Site, n_steps: Variable, *operands: Variable) -> Sequence[Variable]:
    """One loop over whole arrays, in which an element that has finished keeps its value."""
    op, lengths = site.op, broadcast([x.lengths for x in (n_steps, *operands)], [])
    count = len(op.outputs) - op.is_while
    initial = [broadcast_to(x, lengths) for x in operands[:count]]
    initial += [filled(lengths, False, "bool"), literal(0, "int64")]
    parameters = [tensor_type(x.dtype, x.type.shape)() for x in initial]
    *states, done, step = parameters
    results = site.translation.inner(op.inputs, [*states, *operands[count:]], op.outputs)
    running = ~done & (step < n_steps)
    states = [switch(running, cast(new, old.dtype), old) for old, new in zip(states, results)]
    if op.is_while:
        done = done | (running & cast(results[-1], "bool"))
    finished = reduce_axes(All, done | (step + 1 >= n_steps))
    body, captured = close(parameters, [*states, done, step + 1, finished])
    longest = arithmetic.maximum(cast(reduce_axes(Max, n_steps), "int64"), 0)
    loop = Loop(body, len(parameters), 0, False, True)
    site.translation.findings.foreign_gradient = True
    outputs: list[Variable] = loop(longest, *initial, *captured, return_list=True)
    return outputs[: len(op.outputs)]


_STRUCTURED: dict[str, Callable[..., Any]] = {
    "Switch": _switch,
    "Second": _second,
    "Composite": _composite,
    "ScalarLoop": _scalar_loop,
}


@translates("XLogY", batched=True)
def xlogy(site: Site, x: Variable, y: Variable) -> Any:
    return tt.special.xlogy(cast(x, site.dtype), cast(y, site.dtype))


@translates("XLog1PY", batched=True)
def xlog1py(site: Site, x: Variable, y: Variable) -> Any:
    return tt.special.xlog1py(cast(x, site.dtype), cast(y, site.dtype))


@translates("LogAddExp")
def logaddexp(site: Site, *operands: Variable) -> Any:
    return tt.logaddexp(*(cast(x, site.dtype) for x in operands))


@translates("TensorFromScalar", "ScalarFromTensor", "TypeCastingOp", "ViewOp", "DeepCopyOp")
@translates("CpuContiguous", "pymc.DiracDelta", "pymc.MinibatchRandomVariable")
def identity(site: Site, x: Variable, *_: Variable) -> Variable | None:
    return None if len(site.node.outputs) > 1 or is_opaque(x) else x


@translates("ZeroGrad", "UndefinedGrad", "DisconnectedGrad", "GradClip", "GradScale")
def gradient_hint(site: Site, x: Variable) -> Variable:
    site.translation.findings.foreign_gradient = True
    return x


@translates("CheckAndRaise")
def check(site: Site, value: Variable, *conditions: Variable) -> Any:
    if all(isinstance(condition, Constant) and condition.data for condition in conditions):
        return value
    return CheckAndRaise(site.op.exc_type, site.op.msg)(value, *conditions)


@translates("pymc.CheckParameterValue")
def parameter_check(site: Site, value: Variable, *conditions: Variable) -> Any:
    translation = site.translation
    if translation.checks == "ignore":
        return value
    if translation.checks == "raise" or not site.op.can_be_replaced_by_ninf:
        return check(site, value, *conditions)
    valid = reduce(and_, [cast(condition, "bool") for condition in conditions])
    return switch(valid, value, -np.inf)
