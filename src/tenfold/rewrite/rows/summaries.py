"""The mean over a group of rows of what is a polynomial in the data, of degree two at most.

Its coefficients may be any functions of the parameters and the keys. The mean passes through linear
ops, and that of a product is the product of the means plus the covariance. So the graph is copied
as it stands, over the means of the data, and the factors of each product also over the data's
triangular factor. No square is multiplied out, so nothing cancels that did not before.
"""

from __future__ import annotations

from math import inf
from typing import NamedTuple

from tenfold.data import derive
from tenfold.data.moments import means, shares, spreads, totals
from tenfold.graph.nodes import Variable
from tenfold.ops.arithmetic import Add, Sub, add, rounded
from tenfold.ops.elementwise import cast
from tenfold.ops.logic import Switch, switch
from tenfold.ops.reduce import Sum
from tenfold.ops.views import Broadcast, Transpose, filled
from tenfold.rewrite.patterns import is_real
from tenfold.rewrite.rows.axes import Along
from tenfold.rewrite.rows.columns import PRODUCTS, Columns, Groups, linear_positions
from tenfold.rewrite.rows.reductions import Reduction


class Form(NamedTuple):
    """How a value depends on the columns that are no keys.

    Attributes:
        degree: Infinite if it is no polynomial.
        columns: Those whose means it needs.
        paired: Those whose covariance it needs.
    """

    degree: float = 0
    columns: int = 0
    paired: int = 0

    def plus(self, other: Form) -> Form:
        degree = max(self.degree, other.degree)
        return Form(degree, self.columns | other.columns, self.paired | other.paired)

    def times(self, other: Form) -> Form:
        if not self.degree or not other.degree:
            return self.plus(other)
        columns = self.columns | other.columns
        return Form(2, columns, columns) if self.degree == other.degree == 1 else Form(inf)


class Forms:
    """The form of each value, given the keys."""

    def __init__(self, columns: Columns, keys: int) -> None:
        self.columns, self.rows, self.keys = columns, columns.rows, keys
        self._forms: dict[Along, Form] = {}

    def __call__(self, item: Along) -> Form:
        for x in self.rows.walk(item, self._forms, self.is_end):
            self._forms[x] = self._form(x)
        return self._forms[item]

    def of(self, reduction: Reduction) -> Form:
        form = self(reduction.summand)
        for other in map(self, reduction.others):
            form = form.times(other) if reduction.is_product or not other.degree else Form(inf)
        return form

    def is_end(self, item: Along) -> bool:
        return self.columns.is_keyed(item, self.keys) or is_column(item) or self.is_choice(item)

    def is_choice(self, item: Along) -> bool:
        """Whether data that is no key chooses between two values that follow from the keys."""
        x = item.variable
        if type(x.op) is not Switch or not x._0.fixed or not is_real(x):
            return False
        mask, *sides = (
            y is None or self.columns.is_keyed(y, self.keys) for y in self.rows.operands(item) or ()
        )
        return not mask and all(sides)

    def _form(self, item: Along) -> Form:
        x = item.variable
        if self.columns.is_keyed(item, self.keys):
            return Form()
        if is_column(item):
            return Form(1, self.columns.bit(item)) if is_real(x) else Form(inf)
        if self.is_choice(item):
            return Form(2)  # it has a mean, but can be no factor
        operands = self.rows.operands(item)
        if operands is None:
            return Form(inf)
        forms, linear = [self._forms[y] if y else Form() for y in operands], linear_positions(x)
        if any(form.degree for k, form in enumerate(forms) if k not in linear):
            return Form(inf)
        if type(x.op) in PRODUCTS:
            return forms[0].times(forms[-1])
        total = Form()
        for form in forms:
            total = total.plus(form)
        return total


def is_column(item: Along) -> bool:
    return item.variable.fixed and type(item.variable.op) not in (Transpose, Broadcast)


class Summary:
    """Sums over rows as sums over their groups, under one set of weights."""

    def __init__(self, forms: Forms, groups: Groups, weights: Variable | None) -> None:
        self.forms, self.groups, self.rows = forms, groups, forms.rows
        lengths = groups.labels.lengths
        subjects = [groups.labels, filled(lengths, 1.0, "float64") if weights is None else weights]
        (self._totals,) = derive(totals, subjects, [("float64", [groups.count])], groups.count)
        (self._shares,) = derive(shares, [*subjects, self._totals], [("float64", lengths)])
        self._blocks: list[int] = []  # disjoint sets of columns, each with a factor of its own
        self._only_counts = weights is None
        self._parts: dict[Along, list[Variable]] = {}
        self._means: dict[Along, Variable] = {}
        self._deviations: dict[Along, Variable] = {}

    def expect(self, form: Form) -> None:
        """Make room for a term. This comes before any `total`."""
        apart = [block for block in self._blocks if not block & form.paired]
        joined = form.paired | sum(block for block in self._blocks if block & form.paired)
        self._blocks = [*apart, joined] if form.paired else apart
        self._only_counts = self._only_counts and not form.degree

    def report(self) -> None:
        is_whole = self.groups.count == 1
        for block in self._blocks:
            width = sum(x.width for x in self.forms.columns.members(block))
            factors = "a triangular factor" if is_whole else "{groups} triangular factors"
            self.groups.report(f"products over {{rows}} rows come from {factors} of order {width}")
        if self._only_counts and self.forms.keys:
            self.groups.report("{rows} rows are {groups} distinct ones")
        elif not (self._only_counts or self._blocks):
            groups = "" if is_whole else ", in {groups} groups"
            self.groups.report("{rows} rows are summed beforehand" + groups)

    def total(self, reduction: Reduction, onto: Variable | None) -> Variable:
        dtype = reduction.summand.variable.dtype  # narrow integers wrap, as their sum would
        weights = cast(cast(self._totals, "int64") if "int" in dtype else self._totals, dtype)
        total = reduction.over(self.mean, weights, onto)
        factors = [x for x in reduction.operands if x and self.forms(x).degree]
        if reduction.is_product and len(factors) == 2:
            plain = reduction.over(self.mean).node
            deviations = [self._deviation(x) for x in factors]
            deviations[reduction.position] *= reduction.summand.aligned(weights)
            total += Sum((0,))(plain.op.batch(plain, deviations, 1))
        return total

    def mean(self, item: Along) -> Variable:
        for x in self.rows.walk(item, self._means, self.forms.is_end):
            self._means[x] = self._mean(x)
        return self._means[item]

    def _mean(self, item: Along) -> Variable:
        x, operands = item.variable, self.rows.operands(item) or ()
        if not self.forms(item).degree:
            return self.groups.pick(item)
        if is_column(item):
            return item.rows_back(self._mean_parts(item)[0])
        if self.forms.is_choice(item):
            return self._mixture(item)
        mean = self._at_means(item)
        if type(x.op) in PRODUCTS and all(y and self.forms(y).degree for y in operands):
            deviations = [self._deviation(y) for y in self.rows.sources(item)]
            return mean + Sum((0,))(x.op.batch(mean.node, deviations, 1))
        if type(x.op) in (Add, Sub) and self.forms(item).degree == 1:
            # A large mean has just cancelled, so the rest of its digits count. The mark keeps
            # later rules from adding its two parts together first.
            for position, y in enumerate(operands):
                if y and (low := self._low_part(y)) is not None:
                    mean = (x.op if position else add)(rounded(mean), low)
        return mean

    def _at_means(self, item: Along) -> Variable:
        return self.rows.rebuilt(item, self.groups.count, self._means.__getitem__)

    def _mean_parts(self, column: Along) -> list[Variable]:
        if column not in self._parts:
            x, count = column.rows_first(), self.groups.count
            layout = x.dtype, [count, *x.type.shape[1:]]
            subjects = [self.groups.labels, self._shares, x]
            self._parts[column] = derive(means, subjects, [layout, layout], count)
        return self._parts[column]

    def _low_part(self, item: Along) -> Variable | None:
        x = item.variable
        if not x.fixed or not self.forms(item).degree:
            return None
        if is_column(item):
            return item.rows_back(self._mean_parts(item)[1])
        lows = {source: self._low_part(source) for source in self.rows.sources(item)}
        return self.rows.rebuilt(item, self.groups.count, lows.__getitem__)  # type: ignore[arg-type]

    def _mixture(self, item: Along) -> Variable:
        """Each side by its share of the group. One that no row takes gives nothing at all."""
        x, (mask, *sides) = item.variable, self.rows.operands(item) or ()
        assert mask
        parts = []
        for chosen, side, given in zip((mask.variable, ~mask.variable), sides, x.args[1:]):
            column = Along(cast(chosen, x.dtype), mask.axis)
            share = column.rows_back(self._mean_parts(column)[0])
            parts.append(switch(share > 0, share * (self.groups.pick(side) if side else given), 0))
        return parts[0] + parts[1]  # type: ignore[no-any-return]

    def _deviation(self, item: Along) -> Variable:
        """How a value of degree one moves from its mean, by direction along a new first axis."""

        def is_end(x: Along) -> bool:
            return is_column(x) or not self.forms(x).degree

        for x in self.rows.walk(item, self._deviations, is_end):
            if x in self._deviations or not self.forms(x).degree:
                continue
            if is_column(x):
                self._factor(x)
            else:
                self._deviations[x] = self._passed_on(x)
        return self._deviations[item]

    def _passed_on(self, item: Along) -> Variable:
        node = self._at_means(item).node
        inputs = list(node.inputs)
        moves = [self._deviations.get(y) if y else None for y in self.rows.operands(item) or ()]
        directions = next(move for move in moves if move is not None).lengths[0]
        for k in linear_positions(item.variable):
            if (move := moves[k]) is not None:
                inputs[k] = move
            elif type(node.op) not in PRODUCTS:
                inputs[k] = filled((directions, *inputs[k].lengths), 0, inputs[k].dtype)
        return node.op.batch(node, inputs, 1)  # type: ignore[no-any-return]

    def _factor(self, column: Along) -> None:
        columns, count = self.forms.columns, self.groups.count
        block = columns.members(next(x for x in self._blocks if x & columns.bit(column)))
        width = sum(x.width for x in block)
        subjects = [y for x in block for y in (x.rows_first(), *self._mean_parts(x))]
        layouts = [(y.dtype, [width, count, *y.type.shape[1:]]) for y in subjects[::3]]
        parts = derive(spreads, [self.groups.labels, self._shares, *subjects], layouts)
        self._deviations.update((x, x.rows_back(part, 1)) for x, part in zip(block, parts))
