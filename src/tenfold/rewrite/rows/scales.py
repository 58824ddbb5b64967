"""Taking the factors that are data out of a value, so that they can serve as the weights of rows.

A *scale* is a product of powers of columns, each with one number a row, of moderate size and not
negative. Where it is positive it also leaves a comparison with zero, a sign and a logarithm.
"""

from __future__ import annotations

from functools import reduce

import numpy as np

from tenfold.data import ask
from tenfold.graph.nodes import Variable
from tenfold.ops.arithmetic import Add, Mul, Neg, Sign, Sqrt, Square, Sub, TrueDiv, mul
from tenfold.ops.elementwise import Cast, cast
from tenfold.ops.exponential import Exp, Log, Pow, exp, log
from tenfold.ops.logic import Comparison, Switch
from tenfold.ops.reduce import Min, Sum
from tenfold.ops.reduce import reduce as reduce_axes
from tenfold.ops.views import Broadcast, Transpose, broadcast_to, filled, reshape
from tenfold.rewrite.patterns import is_real, number
from tenfold.rewrite.rows.axes import Along
from tenfold.rewrite.rows.columns import Columns

Scale = tuple[tuple[int, float], ...]  # the bit of each column, in order, with its power

_HIGHEST_POWER = 6  # in all. Of moderate numbers, so that no scale overflows
_DEEPEST_OFFSET = 8
_HOMOGENEOUS = (Neg, Add, Sub, Sum, Transpose, Broadcast, Cast, Switch)


def _moderate(dtype: np.dtype) -> float:
    return float(np.finfo(dtype).max) ** (1 / 8)


def sign_of(column: np.ndarray) -> str:
    """ "positive" or "not negative" for numbers of moderate size, and else "other"."""
    least, bound = column.min(), _moderate(column.dtype)
    if not (least >= 0 and column.max() <= bound):
        return "other"
    return "positive" if least >= 1 / bound else "not negative"


def is_small_offset(column: np.ndarray) -> bool:
    """Whether the exponentials of these numbers, and their ratios, are moderate."""
    return bool(2 * np.abs(column).max() <= np.log(_moderate(column.dtype)))


class Scales:
    """Values as a scale times a *core* of their own shape, worked out as they are asked for."""

    def __init__(self, columns: Columns) -> None:
        self.columns, self.rows = columns, columns.rows
        self._plain: dict[Along, Variable] = {}
        self._split: dict[Along, tuple[Scale, Variable]] = {}
        self._weights: dict[Scale, Variable] = {}
        self._positive = 0  # the columns that have no zero

    def plain(self, item: Along) -> Variable:
        """The same value, with scales taken out of the exponentials, logarithms and comparisons."""
        for x in self.rows.walk(item, self._plain, lambda x: x.variable.fixed):
            self._plain[x] = self._simplified(x)
        return self._plain[item]

    def split(self, item: Along) -> tuple[Scale, Variable]:
        self.plain(item)
        for x in self.rows.walk(item, self._split, _has_no_scale_behind):
            self._split[x] = self._separated(x) or ((), self._plain.get(x, x.variable))
        return self._split[item]

    def weights(self, scale: Scale) -> Variable:
        if scale not in self._weights:
            factors = []
            for bit, power in scale:
                (column,) = self.columns.members(bit)
                factors.append(cast(reshape(column.variable, [column.count]), "float64") ** power)
            self._weights[scale] = reduce(mul, factors)
        return self._weights[scale]

    def _is_positive(self, scale: Scale) -> bool:
        return all(bit & self._positive for bit, _ in scale)

    def _simplified(self, item: Along) -> Variable:
        x, sources = item.variable, self.rows.sources(item)
        if x.fixed:
            return x
        if len(sources) == 1 and is_real(sources[0].variable):
            simpler = self._without_data(item, sources[0])
            if simpler is not None:
                return broadcast_to(simpler, x.lengths)
        if all(self._plain[y] is y.variable for y in sources):
            return x
        return self.rows.rebuilt(item, item.count, self._plain.__getitem__)

    def _without_data(self, item: Along, source: Along) -> Variable | None:
        x, kind = item.variable, type(item.variable.op)
        limits = [number(y) for y in x.args if y is not source.variable]
        compares = isinstance(x.op, Comparison) and len(limits) == 1
        if kind is Exp and (parts := self._offset(source)):
            least = reduce_axes(Min, parts[0])
            column = Along(exp(parts[0] - least), item.axis)
            self._positive |= self.columns.bit(column)
            self._split[item] = ((self.columns.bit(column), 1),), exp(parts[1] + least)
            return column.variable * self._split[item][1]
        if compares and limits[0] in (np.inf, -np.inf) and (parts := self._offset(source)):
            return x.op(*(parts[1] if y is source.variable else y for y in x.args))  # type: ignore[no-any-return]
        if kind not in (Log, Sign) and not (compares and limits[0] == 0):
            return None
        scale, core = self.split(source)
        if not scale or not self._is_positive(scale):
            return None
        if kind is Log:
            return log(core) + item.aligned(cast(log(self.weights(scale)), x.dtype))  # type: ignore[no-any-return]
        return x.op(*(core if y is source.variable else y for y in x.args))  # type: ignore[no-any-return]

    def _offset(self, item: Along) -> tuple[Variable, Variable] | None:
        """A column of small numbers and the rest, which add up to the value. Each has its rank."""
        fixed: list[Variable] = []
        rest: list[Variable] = []
        stack: list[tuple[Variable, Along | None, bool, int]] = [(item.variable, item, False, 0)]
        while stack:
            x, along, negative, depth = stack.pop()
            kind = type(x.op)
            if along and not x.fixed and kind in (Add, Sub, Neg) and depth < _DEEPEST_OFFSET:
                for k, (y, source) in enumerate(zip(x.args, self.rows.operands(along) or ())):
                    flips = kind is Neg or (kind is Sub and k == 1)
                    stack.append((y, source, negative != flips, depth + 1))
            elif along and x.fixed and along.width == 1:
                fixed.append(-x if negative else x)
            else:
                x = self._plain[along] if along else x
                rest.append(-x if negative else x)
        if not fixed or not rest:
            return None
        offset = sum(fixed[1:], fixed[0])
        if not ask(is_small_offset, offset):
            return None
        shape = [n if k == item.axis else 1 for k, n in enumerate(item.shape)]
        return broadcast_to(offset, shape), broadcast_to(sum(rest[1:], rest[0]), item.shape)

    def _separated(self, item: Along) -> tuple[Scale, Variable] | None:
        x = item.variable
        if _has_no_scale_behind(item):
            return self._column(item) if x.fixed and is_real(x) and item.width == 1 else None
        sources = self.rows.sources(item)
        if all(self._split[y][1] is self._plain.get(y, y.variable) for y in sources):
            return None
        operands = self.rows.operands(item) or ()
        scale = self._scale(x, [self._split[y][0] if y else () for y in operands])
        if scale is None or sum(abs(power) for _, power in scale) > _HIGHEST_POWER:
            return None
        return scale, self.rows.rebuilt(item, item.count, lambda y: self._split[y][1])

    def _scale(self, x: Variable, scales: list[Scale]) -> Scale | None:
        """That of `x`, from those of its operands. It is empty if they cancel."""
        kind = type(x.op)
        if kind in _HOMOGENEOUS:
            terms = range(1, 3) if kind is Switch else range(len(x.op.operands(x.node)))
            distinct = {scales[k] for k in terms if not _ignores_scale(x.args[k])}
            return distinct.pop() if len(distinct) == 1 else None
        if kind is Mul:
            return _product(scales[0], scales[1], 1)
        if kind is TrueDiv:
            return _product(scales[0], scales[1], -1) if self._is_positive(scales[1]) else None
        if kind is Square:
            return _product((), scales[0], 2)
        power = 0.5 if kind is Sqrt else number(x._1)
        suits = power and np.isfinite(power) and self._is_positive(scales[0])
        return _product((), scales[0], power) if suits else None

    def _column(self, item: Along) -> tuple[Scale, Variable] | None:
        x, reading = item.variable, self.columns.reading(item)
        sign = ask(sign_of, x) if reading and reading.columns else None
        if sign not in ("positive", "not negative"):
            return None
        bit = self.columns.bit(item)
        self._positive |= bit if sign == "positive" else 0
        return ((bit, 1),), filled(x.lengths, 1, x.dtype)


def _has_no_scale_behind(item: Along) -> bool:
    x, kind = item.variable, type(item.variable.op)
    if not is_real(x):
        return True
    if x.fixed:  # a multiple of a column shares that column's weights
        is_multiple = kind in (Mul, TrueDiv) and any(number(y) is not None for y in x.args)
        return not is_multiple and kind not in (Transpose, Neg)
    return kind not in (*_HOMOGENEOUS, Mul, TrueDiv, Square, Sqrt, Pow)


def _ignores_scale(x: Variable) -> bool:
    return (value := number(x)) is not None and (value == 0 or np.isnan(value))


def _product(a: Scale, b: Scale, power: float) -> Scale:
    """a * b**power."""
    powers = dict(a)
    for bit, own in b:
        powers[bit] = powers.get(bit, 0) + own * power
    return tuple(sorted((bit, own) for bit, own in powers.items() if own))
