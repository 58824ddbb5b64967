"""Where the chain rule may multiply zero by infinity although the derivative is finite.

A root of zero has an infinite slope, which then meets the zero that made its operand vanish. A
function at its limit has a slope of zero, which then meets the infinity that put it there. In both
the product is 0. Two linear passes find the nodes at which that can happen, so that all others keep
their plain products.
"""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from tenfold.graph.nodes import Apply, Constant, Variable
from tenfold.ops.absorbing import AbsorbingMul, absorbing_mul
from tenfold.ops.arithmetic import Abs, Add, Choice, Mul, Neg, Sqrt, Square, Sub, TrueDiv
from tenfold.ops.check import CheckAndRaise
from tenfold.ops.core import Matmul, matmul
from tenfold.ops.elementwise import Cast, Elementwise, scaled
from tenfold.ops.exponential import Exp, Expm1, Log, Log1mexp, Log1p, Pow, Sigmoid, Softplus, Tanh
from tenfold.ops.gather import Gather
from tenfold.ops.join import Join
from tenfold.ops.logic import Switch, neq, switch
from tenfold.ops.reduce import Any_, Extreme, Sum
from tenfold.ops.slicing import Slice
from tenfold.ops.softmax import Normalizing
from tenfold.ops.special_base import Special
from tenfold.ops.special_error import Erf, Erfc
from tenfold.ops.tails import AsWritten, LogCloglog, LogLogisticMass
from tenfold.ops.trigonometric import Arctan, Arctan2
from tenfold.ops.views import View, expand_dims, swap_last

# Zeros and infinities pass through these, in values and in cotangents.
_PASSING = (View, Gather, Join, Switch, Cast, Neg, Abs, AsWritten, CheckAndRaise, Choice, Extreme)
_LINEAR = (*_PASSING, Add, Sub, Sum)
_PRODUCTS = (Mul, AbsorbingMul, TrueDiv, Square)
_ARITHMETIC = _LINEAR + _PRODUCTS
_SCALING = (*_LINEAR, Mul, TrueDiv)
# These have a finite value, and a slope of zero, at an infinite operand.
_LEVELLING = (Exp, Expm1, Sigmoid, Softplus, Tanh, Arctan, Arctan2, Log1mexp, Special)
_LEVELLING += (LogCloglog, LogLogisticMass)  # type: ignore[assignment]
_BOUNDED = (Sigmoid, Tanh, Arctan, Erf, Erfc)
# These have an infinite slope at a finite operand.
_STEEP = (Sqrt, Pow, Log, Log1p, Log1mexp, LogLogisticMass)


def _known(x: Variable) -> Any:
    """The elements that `x` is a view or a cast of, if they are constant."""
    while issubclass(type(x.op), View | Cast | Neg | AsWritten):
        x = x._0
    return x.data if isinstance(x, Constant) else None


def _may_be_zero(x: Variable) -> bool:
    data = _known(x)
    return data is None or not data.all()


def _is_finite(x: Variable, reach: int = 4) -> bool:
    """Whether `x` is certain to be finite, overflow aside."""
    if x.dtype[0] != "f" or isinstance(x, Constant):
        return x.dtype[0] != "f" or not np.isinf(x.data).any()
    if issubclass(type(x.op), Log | TrueDiv) and _may_be_zero(x.args[-1]):
        return False
    tame = reach and issubclass(type(x.op), (*_LINEAR, *_PRODUCTS, Log, Sqrt))
    return bool(tame) and all(_is_finite(operand, reach - 1) for operand in x.args)


class Extremes:
    """What is known of the active `nodes` of one backward sweep, which are in order."""

    def __init__(self, nodes: Sequence[Apply], active: Collection[Variable]) -> None:
        self._active = active
        self._steep: set[Variable] = set()  # their cotangents may be infinite where they are zero
        self._level: set[Variable] = set()  # theirs may be zero where they are infinite
        self._huge: set[Variable] = set()  # and these may then have overflowed
        self._scores: set[Variable] = set()  # what a softmax reads, which levels off too
        self._picked: set[Variable] = set()  # theirs are zero where no index names them
        for node in reversed(nodes):
            self._look_back(node)
        self._infinite: set[Variable] = set()  # data can make them so, whatever the parameters
        self._zero: set[Variable] = set()
        for node in nodes:
            if node._outputs[0] in self._level or node._outputs[0] in self._scores:
                self._look_ahead(node)

    def _look_back(self, node: Apply) -> None:
        kind, inputs, output = type(node._op), node._inputs, node._outputs[0]
        passes = issubclass(kind, _ARITHMETIC)
        carriers = inputs[:1] if issubclass(kind, TrueDiv) else inputs
        if _is_root(node):
            self._steep.add(inputs[0])
        elif output in self._steep and (passes or issubclass(kind, Pow)) and not _is_lifted(node):
            self._steep.update(carriers)
        if issubclass(kind, _LEVELLING):
            self._level.update(inputs)
            self._huge.update(inputs)
        elif output in self._level and (passes or issubclass(kind, Elementwise)):
            self._level.update(inputs)
            if passes and output in self._huge:
                self._huge.update(x for x in carriers if x.type.shape == output.type.shape)
        if issubclass(kind, TrueDiv):
            self._level.add(inputs[1])
        # Minus infinity is how a user shuts a class out. It is scaled, but never squared.
        if issubclass(kind, Normalizing) or (output in self._scores and issubclass(kind, _SCALING)):
            self._scores.update(inputs)
        if issubclass(kind, Gather) or (issubclass(kind, Slice) and output.ndim):
            self._picked.add(inputs[0])
        elif output in self._picked and passes:
            self._picked.update(carriers)

    def _look_ahead(self, node: Apply) -> None:
        kind, inputs, output = type(node._op), node._inputs, node._outputs[0]
        if not issubclass(kind, (*_LINEAR, Elementwise)) or issubclass(kind, _BOUNDED):
            return
        poles = inputs[-1:] if issubclass(kind, TrueDiv | Log) else ()
        if any(map(self._may_be_infinite, inputs)) or any(map(self._is_held_at_zero, poles)):
            self._infinite.add(output)
        if issubclass(kind, (*_PASSING, *_PRODUCTS, Sqrt, Pow)):
            factors = inputs[:1] if issubclass(kind, TrueDiv | Pow | Gather | View) else inputs
            if any(map(self._is_held_at_zero, factors)):
                self._zero.add(output)

    def _may_be_infinite(self, x: Variable) -> bool:
        return x in self._infinite if x in self._active else not _is_finite(x)

    def _is_held_at_zero(self, x: Variable) -> bool:
        return x in self._zero if x in self._active else x.dtype != "bool" and _may_be_zero(x)

    def pullback(self, node: Apply, g: Variable, wanted: Sequence[bool]) -> list[Any] | None:
        """The node's cotangents, if zero may meet infinity in them."""
        kind, output = type(node._op), node._outputs[0]
        steep = output in self._steep and issubclass(kind, (*_PRODUCTS, Pow, Abs, Exp, Matmul))
        grows = issubclass(kind, Exp) or (issubclass(kind, Pow) and _known(node._inputs[1]) is None)
        level = output in self._infinite or (grows and output in self._huge)
        level |= output in self._picked and issubclass(kind, _STEEP)
        if not (steep or level) or output.dtype[0] != "f" or node._inputs[0].dtype[0] != "f":
            return None
        if issubclass(kind, Matmul):
            return _cross_product(node, g, wanted)
        if issubclass(kind, _LINEAR) and not steep:
            return None
        if not issubclass(kind, Elementwise) or not (
            issubclass(kind, _PRODUCTS) or kind.pullback is Elementwise.pullback
        ):
            return None
        partials = node.op.partials(*node._inputs, output)
        return [_product(g, p, steep, level) if want else None for p, want in zip(partials, wanted)]


def _product(g: Variable, partial: Any, steep: bool, level: bool) -> Any:
    if not isinstance(partial, Variable) or partial.dtype[0] != "f":
        return scaled(g, partial)
    meets = (steep and _may_be_zero(partial)) or (level and not _is_finite(partial))
    return absorbing_mul(g, partial) if meets else g * partial


def _is_root(node: Apply) -> bool:
    if issubclass(type(node._op), Pow):
        exponents = _known(node._inputs[1])
        return exponents is None or bool(((exponents > 0) & (exponents < 1)).any())
    return issubclass(type(node._op), Sqrt)


def _is_lifted(node: Apply) -> bool:
    """Whether this adds a positive constant, as a jitter does to keep a root from zero."""
    constants = map(_known, node._inputs) if issubclass(type(node._op), Add) else ()
    return any(data is not None and (data > 0).all() for data in constants)


def _cross_product(node: Apply, g: Variable, wanted: Sequence[bool]) -> list[Any]:
    """A row or a column of zeros passes nothing on to the other operand."""
    a, b = node._inputs

    def without_zeros(x: Variable, axis: int) -> Any:
        return switch(expand_dims(Any_((axis,))(neq(x, 0)), [axis]), g, 0)

    return [
        matmul(without_zeros(b, b.ndim - 2), swap_last(b)) if wanted[0] else None,
        matmul(swap_last(a), without_zeros(a, a.ndim - 1)) if wanted[1] else None,
    ]
