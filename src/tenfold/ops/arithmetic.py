"""Arithmetic and rounding. Integers wrap, and divide by zero, as NumPy's do."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce
from typing import Any

import numpy as np

from tenfold.graph import lengths
from tenfold.graph.lengths import Length, Requirement
from tenfold.graph.nodes import Variable
from tenfold.graph.op import Result
from tenfold.ops.elementwise import (
    Elementwise,
    Floating,
    Identity,
    Partials,
    Stepwise,
    as_operand,
    is_inexact,
    real_dtype,
)
from tenfold.ops.logic import eq, switch


class Numeric(Elementwise):
    """An op that NumPy computes in int8 when it is given booleans."""

    def working_dtype(self, dtype: str) -> str:
        return "int8" if dtype == "bool" else dtype


class Associative(Elementwise):
    """An op of two operands that may be called with any number, which it folds from the left."""

    arity = 2

    def __call__(self, *inputs: Any, **options: Any) -> Any:
        if len(inputs) == 2 and not options:
            return self.make_node(*inputs).outputs[0]
        if len(inputs) == 1:
            return as_operand(inputs[0])
        if len(inputs) > 2:
            inputs = (reduce(self, inputs[:-1]), inputs[-1])
        return super().__call__(*inputs, **options)


class Add(Associative):
    reference = np.add

    def partials(self, x: Variable, y: Variable, out: Variable) -> Partials:
        return 1, 1

    def as_length(self, inputs: Sequence[Variable]) -> Length:
        return inputs[0].as_length + inputs[1].as_length


class Sub(Numeric):
    arity = 2
    reference = np.subtract

    def partials(self, x: Variable, y: Variable, out: Variable) -> Partials:
        return 1, -1

    def as_length(self, inputs: Sequence[Variable]) -> Length:
        return inputs[0].as_length - inputs[1].as_length


class Mul(Associative):
    reference = np.multiply

    def partials(self, x: Variable, y: Variable, out: Variable) -> Partials:
        return y, x

    def as_length(self, inputs: Sequence[Variable]) -> Length:
        return inputs[0].as_length * inputs[1].as_length


class Neg(Numeric):
    reference = np.negative

    def partials(self, x: Variable, out: Variable) -> Partials:
        return (-1,)

    def as_length(self, inputs: Sequence[Variable]) -> Length:
        return -inputs[0].as_length


class TrueDiv(Elementwise):
    arity = 2
    reference = np.true_divide

    def working_dtype(self, dtype: str) -> str:
        return dtype if is_inexact(dtype) else "float64"

    def partials(self, x: Variable, y: Variable, out: Variable) -> Partials:
        return 1 / y, -out / y

    def pullback(
        self, inputs: Sequence[Variable], outputs: Sequence[Variable], cotangents: Sequence[Any]
    ) -> Partials:
        share = cotangents[0] / inputs[1]  # one division serves both operands
        return share, -(share * outputs[0])


class FloorDiv(Numeric, Stepwise):
    arity = 2
    reference = np.floor_divide

    def as_length(self, inputs: Sequence[Variable]) -> Length:
        return lengths.quotient(inputs[0].as_length, inputs[1].as_length)


class Mod(Numeric):
    arity = 2
    reference = np.remainder

    def partials(self, x: Variable, y: Variable, out: Variable) -> Partials:
        return 1, -floor_div(x, y)


class Square(Numeric):
    reference = np.square

    def partials(self, x: Variable, out: Variable) -> Partials:
        return (2 * x,)


class Sqrt(Floating):
    reference = np.sqrt

    def partials(self, x: Variable, out: Variable) -> Partials:
        return (0.5 / out,)


class Abs(Elementwise):
    reference = np.absolute

    def infer(self, inputs: Sequence[Variable], needs: list[Requirement]) -> Sequence[Result]:
        (x,) = inputs
        return ((real_dtype(x.dtype), x.lengths),)

    def partials(self, x: Variable, out: Variable) -> Partials:
        if x.dtype[0] == "c":  # the conjugate of the sign: see `ops.complex` for the convention
            return (switch(eq(out, 0), 0, out / x),)
        return (sign(x),)


class Sign(Numeric, Stepwise):
    reference = np.sign


class Rounded(Identity):
    """The identity, which the rewriter puts on a product that must be rounded as it was written.

    No rule looks through it, and native code does not contract its operand to FMA.
    """


class Roughly(Identity):
    """The identity, for a comparison that chooses between equal formulas: no last bit matters."""

    def expand(self, x: Variable) -> Variable:
        return x


class Choice(Elementwise):
    """One of two operands. It is a branch: the other gives nothing to the gradient."""

    arity = 2

    def pullback(
        self, inputs: Sequence[Variable], outputs: Sequence[Variable], cotangents: Sequence[Any]
    ) -> Partials:
        first = self.partials(*inputs, *outputs)[0]
        return switch(first, cotangents[0], 0), switch(first, 0, cotangents[0])


class Maximum(Choice):
    """The larger operand, or NaN if either is. A tie's derivative goes to the first."""

    reference = np.maximum

    def partials(self, x: Variable, y: Variable, out: Variable) -> Partials:
        return x >= y, x < y

    def as_length(self, inputs: Sequence[Variable]) -> Length:
        return lengths.larger(inputs[0].as_length, inputs[1].as_length)


class Minimum(Choice):
    """The smaller operand, or NaN if either is. A tie's derivative goes to the first."""

    reference = np.minimum

    def partials(self, x: Variable, y: Variable, out: Variable) -> Partials:
        return x <= y, x > y

    def as_length(self, inputs: Sequence[Variable]) -> Length:
        return lengths.smaller(inputs[0].as_length, inputs[1].as_length)


class Rounding(Stepwise):
    """An op that leaves whole numbers as they are."""

    def reference(self, x: Any) -> Any:
        return getattr(np, self.name)(x) if x.dtype.kind in "fc" else x

    def expand(self, x: Variable) -> Variable | None:
        return None if is_inexact(x.dtype) else x


class Floor(Rounding):
    """Round down."""


class Ceil(Rounding):
    """Round up."""


class Trunc(Rounding):
    """Round toward zero."""


class Rint(Rounding):
    """Round halves to even."""


add, sub, mul, neg, true_div = Add(), Sub(), Mul(), Neg(), TrueDiv()
floor_div, mod, square, sqrt, absolute, sign = FloorDiv(), Mod(), Square(), Sqrt(), Abs(), Sign()
maximum, minimum, rounded, roughly = Maximum(), Minimum(), Rounded(), Roughly()
floor, ceil, trunc, rint = Floor(), Ceil(), Trunc(), Rint()
