"""Reductions over rows, as reductions over groups of rows.

Each summand is tried whole, then without its scale, and then term by term. All terms are chosen
before any is built, so that a cost and its gradient share their groups and their factors.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from tenfold import tuning
from tenfold.data import ask
from tenfold.data.moments import has_no_infinity
from tenfold.graph.frozen import Graph
from tenfold.graph.nodes import Apply, Variable
from tenfold.ops.arithmetic import Add, Mul, Neg, Sub, TrueDiv
from tenfold.ops.elementwise import Cast
from tenfold.ops.logic import Switch
from tenfold.ops.reduce import Sum
from tenfold.ops.views import Broadcast, Transpose, zeros_like
from tenfold.rewrite.data_rules import data_rule
from tenfold.rewrite.exactness import ANYWHERE, shown
from tenfold.rewrite.patterns import is_real, number
from tenfold.rewrite.registry import Clients
from tenfold.rewrite.rows.axes import Along
from tenfold.rewrite.rows.columns import Columns, Reading, linear_positions
from tenfold.rewrite.rows.costs import Costs
from tenfold.rewrite.rows.reductions import Reduction, reductions
from tenfold.rewrite.rows.scales import Scale, Scales
from tenfold.rewrite.rows.summaries import Form, Forms, Summary

_MOST_STEPS = 64  # into the terms of one summand


@data_rule()
def merge_rows(graph: Graph) -> dict[Variable, Variable]:
    """A fold over rows is one over groups, if its terms follow from few values and means."""
    found = list(reductions(graph))
    if not found:
        return {}
    merger = _Merger(Clients(graph.clients))
    # Those with the most keys go first, so that the others can use their groups.
    found.sort(key=lambda x: -(merger.reading(x) or Reading()).keys.bit_count())
    divided = [(reduction, *merger.divide(reduction)) for reduction in found]
    for summary in merger.summaries.values():
        summary.report()
    changes = {}
    for reduction, terms, rest in divided:
        total = reduction.of(rest).over() if terms and rest is not None else None
        for term, summary in terms:
            total = summary.total(term, total)
        if terms and total is not None:
            changes[reduction.node.out] = total
    return changes


def merged_whole(
    graph: Graph, found: Sequence[Reduction], originals: Sequence[Reduction]
) -> list[Variable] | None:
    """The totals of sums that stand for some of the graph's, if all can be done by groups."""
    merger = _Merger(Clients(graph.clients))
    terms: list[_Term] = []
    if not all(map(merger.may_regroup, originals)) or not all(merger.take(x, terms) for x in found):
        return None
    for summary in merger.summaries.values():
        summary.report()
    return [summary.total(term, None) for term, summary in terms]


class _Term(NamedTuple):
    reduction: Reduction
    summary: Summary


class _Merger:
    def __init__(self, clients: Clients) -> None:
        self.clients, self.columns = clients, Columns()
        self.scales, self.costs = Scales(self.columns), Costs(self.columns.rows)
        self._forms: dict[int, Forms] = {}
        self.summaries: dict[tuple[int, int, Scale], Summary] = {}  # by rows, keys and scale
        self._hopeful: dict[tuple[Apply, Along], bool] = {}
        self._steps = 0

    def reading(self, reduction: Reduction) -> Reading | None:
        total = self.columns.reading(reduction.summand)
        for other in map(self.columns.reading, reduction.others):
            if total is None or other is None:
                return None
            total = total.joined(other if reduction.is_product else other.keyed())
        return total

    def divide(self, reduction: Reduction) -> tuple[list[_Term], Variable | None]:
        """The terms that are summed by groups, and what is left of the summand."""
        item = reduction.summand
        terms: list[_Term] = []
        if self.take(reduction, terms):
            return terms, None
        if not self.may_regroup(reduction):
            return terms, item.variable
        self._steps = _MOST_STEPS
        everything = self._vanishes(reduction, item)
        self._steps = _MOST_STEPS
        return terms, self._divided(reduction, item, lambda x: x, everything, terms)

    def may_regroup(self, reduction: Reduction) -> bool:
        """Whether it is a sum of which nobody can tell the last bits."""
        total = reduction.node.out
        return reduction.adds and is_real(total) and not shown(total, self.clients) & ANYWHERE

    # --- Terms

    def _terms(self, item: Along) -> range:
        """The positions of the operands whose parts add up to the value."""
        x, kind, operands = item.variable, type(item.variable.op), self.columns.rows.operands(item)
        self._steps -= 1
        if x.fixed or operands is None or self._steps < 0:
            return range(0)
        if kind is Mul:  # a product of two sums would cancel if it were multiplied out
            varies = [k for k, y in enumerate(operands) if y and not y.variable.fixed]
            if len(varies) == 2:
                varies = [k for k, y in enumerate(operands) if y and not self._is_coefficient(y)]
            data = (y.variable for y in operands if y and y.variable.fixed)
            suits = len(varies) == 1 and all(ask(has_no_infinity, y) for y in data)
            return range(varies[0], varies[0] + 1) if suits else range(0)
        if kind is TrueDiv and operands[1] and not self._is_coefficient(operands[1]):
            return range(0)
        if kind in (Add, Sub) and self._is_residual(item):
            return range(0)
        is_sum = kind in (Add, Sub, Neg, Switch, TrueDiv, Sum, Transpose, Broadcast, Cast)
        return linear_positions(x) if is_sum else range(0)

    def _is_coefficient(self, item: Along) -> bool:
        """Whether, but for a scale, it follows from keys that may repeat."""
        core = self.columns.reading(item) and Along(self.scales.split(item)[1], item.axis)
        reading = core and self.columns.reading(core)
        if not reading or reading.columns != reading.keys:
            return False
        return self.columns.may_repeat(self.columns.pruned(reading.keys))

    def _is_residual(self, item: Along) -> bool:
        """Whether it is cheap and linear in some data. Such terms are best cancelled row by row."""
        reading = self.columns.reading(item)
        if not reading:
            return False
        return self._forms_given(reading.keys)(item).degree == 1 and not self.costs.is_costly(item)

    def _vanishes(self, reduction: Reduction, item: Along) -> bool:
        """Whether there is hope for every term, so that no pass over the rows would be left."""
        if self._has_hope(reduction, item):
            return True
        terms, operands = self._terms(item), self.columns.rows.operands(item) or ()
        sources = (operands[k] for k in terms)
        return bool(terms) and all(self._vanishes(reduction, y) for y in sources if y)

    def _divided(
        self,
        reduction: Reduction,
        item: Along,
        place: Callable[[Variable], Variable],
        everything: bool,
        terms: list[_Term],
    ) -> Variable | None:
        """What is left of a value after its terms are taken, each at its `place` in the summand."""
        x, operands = item.variable, self.columns.rows.operands(item) or ()
        positions = self._terms(item)
        if not positions or not (everything or self.costs.is_costly(item)):
            return x
        left: dict[int, Variable | None] = {}
        for k in positions:

            def within(y: Variable, k: int = k) -> Variable:
                return place(_with_terms(x, dict.fromkeys(positions) | {k: y}))

            source, y = operands[k], x.args[k]
            if source:
                wanted = everything or self.costs.is_costly(source)
                wanted = wanted and self._has_hope(reduction, source)
            else:
                wanted = everything
            if number(y) == 0 or (wanted and self.take(reduction.of(within(y)), terms)):
                left[k] = None
            else:
                left[k] = (
                    self._divided(reduction, source, within, everything, terms) if source else y
                )
        if all(y is None for y in left.values()):
            return None
        return x if all(y is x.args[k] for k, y in left.items()) else _with_terms(x, left)

    # --- Keys

    def _has_hope(self, reduction: Reduction, item: Along) -> bool:
        """Whether a value by itself, and as far as samples tell, could be summed by groups."""
        key = reduction.node, item
        if key not in self._hopeful:
            operands = list(reduction.operands)
            operands[reduction.position] = item
            variants = self._variants(reduction._replace(operands=operands))
            self._hopeful[key] = any(
                self._suits(term, keys, 1) and self.columns.may_repeat(keys)
                for term, _ in variants
                for keys in self._choices(term)
            )
        return self._hopeful[key]

    def _variants(self, reduction: Reduction) -> list[tuple[Reduction, Scale]]:
        """The term with weights of one, and with its scale as the weights."""
        if self.reading(reduction) is None:
            return []
        plain = self.scales.plain(reduction.summand)
        variants: list[tuple[Reduction, Scale]] = [(reduction.of(plain), ())]
        if self.may_regroup(reduction):
            scale, core = self.scales.split(reduction.summand)
            variants += [] if core is plain else [(reduction.of(core), scale)]
        return variants

    def _choices(self, reduction: Reduction) -> list[int]:
        """Sets of keys, from the fewest that could serve to all the columns."""
        columns, keys, masks = self.reading(reduction) or Reading()
        choices = [keys, keys | masks, columns] if self.may_regroup(reduction) else [columns]
        return list(dict.fromkeys(map(self.columns.pruned, choices)))

    def _forms_given(self, keys: int) -> Forms:
        if keys not in self._forms:
            self._forms[keys] = Forms(self.columns, keys)
        return self._forms[keys]

    def _form(self, reduction: Reduction, keys: int) -> Form:
        return self._forms_given(keys).of(reduction)

    def _suits(self, reduction: Reduction, keys: int, groups: int) -> bool:
        """Whether the term is a polynomial given the keys, and so many groups are few enough."""
        form, count = self._form(reduction, keys), reduction.summand.count
        if not form.degree:
            return groups * tuning.MERGING_GAIN <= count
        if form.degree > 2 or not self.may_regroup(reduction):
            return False
        width = sum(x.width for x in self.columns.members(form.paired))
        return width <= tuning.WIDEST_FACTOR and groups * (1 + width) * tuning.SUMMARY_GAIN <= count

    def take(self, reduction: Reduction, terms: list[_Term]) -> bool:
        """Add the term to those that are summed by groups, if that pays."""
        count = reduction.summand.count
        for term, scale in self._variants(reduction):
            choices = self._choices(term)
            # Finer groups that are in use already cost less than new ones, but for their factors.
            known = [keys for rows, keys, _ in self.summaries if rows == count]
            shared = [
                keys
                for keys in known
                if self.columns.follows(choices[0], keys) and not self._form(term, keys).paired
            ]
            for keys in choices[:1] * (choices[0] in known) + shared + choices:
                if summary := self._summary(term, keys, scale):
                    terms.append(_Term(term, summary))
                    return True
        return False

    def _summary(self, term: Reduction, keys: int, scale: Scale) -> Summary | None:
        count = term.summand.count
        groups = self.columns.groups(keys, count) if self._suits(term, keys, 1) else None
        if groups is None or not self._suits(term, keys, groups.count):
            return None
        form, members = self._form(term, keys), self.columns.members
        # One infinity makes its group's mean infinite, but its covariance would be lost.
        if not all(ask(has_no_infinity, x.variable) for x in members(form.paired)):
            return None
        if not all(ask(outweighs_its_factor, x.rows_first()) for x in members(form.paired)):
            return None
        if not all(ask(is_at_hand, x.variable) for x in members(form.columns & ~form.paired)):
            return None
        if (count, keys, scale) not in self.summaries:
            weights = self.scales.weights(scale) if scale else None
            self.summaries[count, keys, scale] = Summary(self._forms[keys], groups, weights)
        self.summaries[count, keys, scale].expect(form)
        return self.summaries[count, keys, scale]


def outweighs_its_factor(column: np.ndarray) -> bool:
    """False for a wide matrix of mostly zeros, whose sparse product is the smaller."""
    return len(column) >= column[0].size ** 2 or np.count_nonzero(column) >= column[0].size ** 2


def is_at_hand(column: object) -> bool:
    """True. The question has no answer where the column cannot be made ahead of a call."""
    return True


def _with_terms(x: Variable, terms: dict[int, Variable | None]) -> Variable:
    """The op of `x` over other terms. None is zero."""
    inputs = list(x.args)
    for k, term in terms.items():
        inputs[k] = zeros_like(inputs[k]) if term is None else term
    return x.op.remake(x.node, inputs).out  # type: ignore[no-any-return]
