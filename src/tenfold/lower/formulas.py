"""Native code for the ops whose formulas are in `ops.special_*`: float64 scalars."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from tenfold.graph.op import Primitive
from tenfold.ir.builder import CodeBuilder
from tenfold.ir.core import Value
from tenfold.ir.math import MATH, define
from tenfold.ir.math.external import scipy_call
from tenfold.ir.math.support import Body
from tenfold.ops import special  # noqa: F401  (it registers the ops)
from tenfold.ops.special_formula import Formula, Number, Step
from tenfold.ops.special_series import MOST_TERMS


@dataclass(frozen=True)
class _Scalars:
    """The arithmetic of the loop IR."""

    b: CodeBuilder

    def _values(self, *numbers: Number) -> list[Value]:
        return [self.b.value(x, "float64") for x in numbers]

    def call(self, name: str, *operands: Number) -> Value:
        if name in ("sqrt", "floor"):
            return self.b.unary(name, *self._values(*operands))
        return self.b.math(name, *self._values(*operands))

    def scipy(self, name: str, *operands: Number) -> Value:
        return scipy_call(self.b, name, *self._values(*operands))

    def equal(self, x: Number, y: Number) -> Value:
        return self.b.binary("eq", *self._values(x, y))

    def select(self, condition: Value, x: Number, y: Number) -> Value:
        return self.b.select(condition, *self._values(x, y))

    def branch(self, condition: Value, x: Callable[[], Number], y: Callable[[], Number]) -> Value:
        with self.b.when(condition) as branch:
            branch.give(*self._values(x()))
            branch.otherwise()
            branch.give(*self._values(y()))
        return branch.results[0]

    def iterate(self, step: Step, state: Sequence[Number]) -> list[Value]:
        b = self.b
        with b.loop(1, MOST_TERMS, [b.constant(False, "bool"), *self._values(*state)]) as loop:
            state, settled = step(b.cast(loop.index, "float64"), *loop.carried[1:])
            loop.next(settled, *state, until=settled)
        return [b.select(loop.results[0], x, math.nan) for x in loop.results[1:]]


def _body(kind: type[Formula]) -> Body:
    return lambda b, *operands: kind().formula(_Scalars(b), *operands)


for _name, _kind in Primitive.by_name.items():
    if issubclass(_kind, Formula) and not _kind.__subclasses__() and _name not in MATH:
        define(_name, _body(_kind))
