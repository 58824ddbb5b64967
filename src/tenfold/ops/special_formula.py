"""Special functions whose formula is written once, for NumPy and for native code.

A formula takes an `Arithmetic` and float64 numbers. Beside the arithmetic's methods it may use the
operators, except `==`. Only the chosen side of a `branch` costs anything.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol, TypeAlias

import numpy as np

from tenfold.graph.nodes import Variable
from tenfold.graph.op import Primitive
from tenfold.ops.logic import eq, switch
from tenfold.ops.special_base import Special, widened
from tenfold.ops.special_series import MOST_TERMS, TOLERANCE

Number: TypeAlias = Any  # an array, or a scalar of the loop IR
Step: TypeAlias = Callable[..., tuple[Sequence[Number], Number]]


class Arithmetic(Protocol):
    def call(self, name: str, *operands: Number) -> Number:
        """The elementwise op of that name."""

    def scipy(self, name: str, *operands: Number) -> Number:
        """The function of that name in `scipy.special`."""

    def equal(self, x: Number, y: Number) -> Number: ...

    def select(self, condition: Number, x: Number, y: Number) -> Number: ...

    def branch(self, condition: Number, x: Callable[[], Number], y: Callable[[], Number]) -> Number:
        """`x()` where the condition holds, else `y()`."""

    def iterate(self, step: Step, state: Sequence[Number]) -> Sequence[Number]:
        """The state once `step(n, *state)`, for n from 1, says that it has settled; or else NaN."""


class Formula(Special):
    """An op whose reference comes from `formula`. So does native code, if the IR has none."""

    def formula(self, m: Arithmetic, *operands: Any, **_: Any) -> Number:
        raise NotImplementedError(f"{self} has no formula")

    def reference(self, *operands: Any) -> Any:
        return _in_numpy(self.formula, operands)


class VectorFormula(Special):
    """A formula with no branch, loop or call to SciPy, which therefore expands into other ops."""

    formula: Any

    def reference(self, *operands: Any) -> Any:
        return _in_numpy(self.formula, operands)

    def expand(self, *operands: Variable) -> Any:
        return self.formula(_Nodes, *operands)


class _Nodes:
    """As much arithmetic as a graph has."""

    equal, select = eq, switch

    @staticmethod
    def call(name: str, *operands: Variable) -> Any:
        return Primitive.by_name[name]()(*operands)


@dataclass
class _Arrays:
    """The arithmetic of NumPy. Functions and loops run only for the `active` elements."""

    active: Any

    def _applied(self, function: Callable[..., Any], operands: Sequence[Number]) -> Number:
        result = np.full(self.active.shape, np.nan)
        chosen = [np.broadcast_to(x, result.shape)[self.active] for x in widened(*operands)]
        result[self.active] = function(*chosen)
        return result

    def call(self, name: str, *operands: Number) -> Number:
        return self._applied(Primitive.by_name[name]().reference, operands)

    def scipy(self, name: str, *operands: Number) -> Number:
        from scipy import special

        return self._applied(getattr(special, name), operands)

    def equal(self, x: Number, y: Number) -> Number:
        return np.equal(x, y)

    def select(self, condition: Number, x: Number, y: Number) -> Number:
        return np.where(condition, x, y)

    def branch(self, condition: Number, x: Callable[[], Number], y: Callable[[], Number]) -> Number:
        outer, sides = self.active, []
        for chosen, side in ((condition, x), (~condition, y)):
            self.active = np.asarray(outer & chosen)
            sides.append(side() if self.active.any() else np.nan)
        self.active = outer
        return np.where(condition, *sides)

    def iterate(self, step: Step, state: Sequence[Number]) -> Sequence[Number]:
        moving = self.active
        for n in range(1, MOST_TERMS):
            following, settled = step(np.float64(n), *state)
            state = [np.where(moving, new, old) for new, old in zip(following, state)]
            moving = moving & ~settled
            if not moving.any():
                break
        return [np.where(moving, np.nan, x) for x in state]


def _in_numpy(formula: Callable[..., Number], operands: Sequence[Any]) -> Any:
    arrays = np.broadcast_arrays(*widened(*operands))
    with np.errstate(all="ignore"):
        return formula(_Arrays(np.full(arrays[0].shape, True)), *arrays)


def cases(m: Arithmetic, *rows: tuple[Number, Any], otherwise: Any) -> Number:
    """The result of the first row whose condition holds. A result that is a function is called."""
    if not rows:
        return otherwise() if callable(otherwise) else otherwise
    (condition, result), *rest = rows
    return m.branch(
        condition, lambda: cases(m, otherwise=result), lambda: cases(m, *rest, otherwise=otherwise)
    )


def is_whole(m: Arithmetic, x: Number) -> Number:
    return m.equal(m.call("floor", x), x) & (abs(x) < math.inf)


@dataclass(frozen=True)
class Dual:
    """A value and its derivative. Other operands are constants, and must stand on the right."""

    value: Number
    slope: Number

    def __add__(self, other: Any) -> Dual:
        if isinstance(other, Dual):
            return Dual(self.value + other.value, self.slope + other.slope)
        return Dual(self.value + other, self.slope)

    def __neg__(self) -> Dual:
        return Dual(-self.value, -self.slope)

    def __mul__(self, other: Any) -> Dual:
        if isinstance(other, Dual):
            slope = self.slope * other.value + self.value * other.slope
            return Dual(self.value * other.value, slope)
        return Dual(self.value * other, self.slope * other)

    def inverse(self) -> Dual:
        inverse = 1 / self.value
        return Dual(inverse, -self.slope * inverse * inverse)

    def leaves(self, total: Dual) -> Number:
        """Whether adding this changes neither part of `total`. NaN counts as settled."""
        moves = abs(self.value) > abs(total.value) * TOLERANCE
        return ~(moves | (abs(self.slope) > abs(total.slope) * TOLERANCE))

    @property
    def rate(self) -> Number:
        """The derivative of the logarithm."""
        return self.slope / self.value


def fraction(m: Arithmetic, first: Dual, link: Callable[[Number], tuple[Dual, Dual]]) -> Dual:
    """first + a1 / (b1 + a2 / (b2 + ...)), where `link(n)` gives an and bn."""

    def parts(*duals: Dual) -> list[Number]:
        return [part for x in duals for part in (x.value, x.slope)]

    def step(n: Number, *state: Number) -> tuple[list[Number], Number]:
        total, change, earlier = map(Dual, state[::2], state[1::2])
        top, bottom = link(n + 1)
        inverse = (bottom + top * earlier).inverse()
        change *= -top * earlier * inverse
        total += change
        return parts(total, change, inverse), change.leaves(total)

    top, bottom = link(1.0)
    change = top * bottom.inverse()
    return Dual(*m.iterate(step, parts(first + change, change, bottom.inverse()))[:2])
