"""Reverse-mode differentiation: one backward sweep over the nodes, linear in their number.

Each op states its `pullback`. This module sums and casts what that returns, and decides how a
cotangent's mask crosses each kind of op, so that a branch not taken gives nothing to the gradient.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from tenfold.configuration import config
from tenfold.graph.nodes import Apply, Constant, Variable
from tenfold.graph.op import failure
from tenfold.graph.traversal import toposort
from tenfold.ops.accumulate import Accumulate, Cumsum
from tenfold.ops.arithmetic import Abs, Add, Choice, Mul, Neg, Square, Sub, TrueDiv
from tenfold.ops.check import CheckAndRaise
from tenfold.ops.contraction import Contraction, Lettered
from tenfold.ops.core import CoreOp, Matmul, matmul
from tenfold.ops.elementwise import Cast, Elementwise, cast, is_inexact
from tenfold.ops.exponential import Sigmoid, Softplus, Tanh
from tenfold.ops.gather import Gather, Scatter
from tenfold.ops.join import Join
from tenfold.ops.logic import Switch, neq, switch
from tenfold.ops.markers import Anchored, Stated
from tenfold.ops.parts import Part, Write
from tenfold.ops.reduce import Any_, Extreme, OverAxes, Sum, reduce, summed_to
from tenfold.ops.slicing import SetSlice, Slice
from tenfold.ops.undefined import (
    DisconnectedType,
    NullTypeGradError,
    is_null,
)
from tenfold.ops.views import (
    Broadcast,
    SpecifyShape,
    Transpose,
    View,
    broadcast_to,
    expand_dims,
    specify_shape,
    swap_last,
    transpose,
    zeros_like,
)
from tenfold.transform.extremes import Extremes
from tenfold.transform.masks import Cotangent, Mask, Masks
from tenfold.transform.provenance import owners, stamp
from tenfold.transform.rules import pullback_of, sources

# Ops whose cotangents line up with their outputs', position by position.
_POINTWISE = (Elementwise, Broadcast, SpecifyShape, CheckAndRaise, Anchored, Stated)
# Ops whose pullback only moves and adds elements, so that it can move a mask too.
_MOVING = (View, Join, Gather, Scatter, SetSlice, Cumsum)
_FINITE_PARTIALS = (*_MOVING, Add, Sub, Neg, Cast, Switch, Choice, Abs, Sum, Extreme)
_PRODUCTS = (Mul, Matmul, Contraction, Square)
_TOTAL = (*_FINITE_PARTIALS, *_PRODUCTS, CheckAndRaise, Tanh, Sigmoid, Softplus)


def backpropagate(
    outputs: Sequence[Variable],
    cotangents: Sequence[Variable | None],
    wrt: Sequence[Variable],
    blockers: Iterable[Variable] = (),
    *,
    known: Collection[Variable] = (),
    integer_inputs: bool = False,
    return_null: bool = False,
    accesses: Mapping[Variable, Part | Write] | None = None,
) -> list[Variable | None]:
    """The cotangent of each of `wrt`, in its lengths and dtype. None, coming or going, is zero.

    Nothing flows from a blocker to what it is computed from, nor into the `known` ones among the
    outputs from their readers. Integers and booleans carry no derivative, except that with
    `integer_inputs` those in `wrt` count as real numbers. An undefined gradient raises
    `NullTypeGradError`, unless `return_null`. For the values in `accesses`, the cotangent of the
    array that they read or write is changed in that part alone, and carries no mask.
    """
    sweep = _Sweep(outputs, wrt, set(blockers), integer_inputs)
    sweep.accesses = accesses or {}
    seeds = [(y, g) for y, g in zip(outputs, cotangents, strict=True) if _is_given(g)]
    sweep.stamped.update(owners(cotangents))
    for output, seed in seeds:
        if output in sweep.active:
            sweep.receive(output, seed, None)
    for node in reversed(sweep.nodes):
        sweep.pull(node, known)
    results = [sweep.result(variable) for variable in wrt]
    for variable, result in zip(wrt, results):
        if result is not None and is_null(result) and not return_null:
            why = result.type.why_null  # type: ignore[attr-defined]
            raise NullTypeGradError(f"there is no gradient in {variable!r}: {why} [{result!r}]")
    return results


def gradient_dtype(variable: Variable) -> str:
    return variable.dtype if is_inexact(variable.dtype) else config.floatX


def _is_given(cotangent: Variable | None) -> bool:
    return cotangent is not None and not isinstance(cotangent.type, DisconnectedType)


class _Sweep:
    def __init__(
        self,
        outputs: Sequence[Variable],
        wrt: Sequence[Variable],
        blockers: Collection[Variable],
        integer_inputs: bool,
    ) -> None:
        order = toposort(outputs, blockers)
        self.blockers = blockers
        self.stamped = {*order, *owners(blockers)}
        self.masks = Masks()
        self.terms: dict[Variable, list[Cotangent]] = {}
        self.picks: dict[Variable, Apply] = {}  # the masked terms that come from single elements
        self.nulls: dict[Variable, Variable] = {}
        self.accesses: Mapping[Variable, Part | Write] = {}
        self.additions: dict[Variable, list[tuple[Part, Variable, Apply]]] = {}
        # Those that depend on `wrt`, and those that do so through a partial that may not be finite.
        self.active = {x for x in wrt if integer_inputs or is_inexact(x.dtype)}
        self.risky: set[Variable] = set()
        self.singular: set[Variable] = set()  # and those where finite data could make it so
        self.nodes = [node for node in order if self._activate(node)]
        self.extremes = Extremes(self.nodes, self.active)

    def _activate(self, node: Apply) -> bool:
        if self.active.isdisjoint(node.inputs):
            return False
        reached = [
            output
            for output in node.outputs
            if is_inexact(output.type.dtype)
            and output not in self.blockers
            and not self.active.isdisjoint(sources(node, output))
        ]
        self.active.update(reached)
        if not self.risky.isdisjoint(node.inputs) or not _has_finite_partials(node):
            self.risky.update(reached)
            if not self.singular.isdisjoint(node.inputs) or not issubclass(type(node.op), _TOTAL):
                self.singular.update(reached)
        return bool(reached)

    def total(self, variable: Variable) -> Cotangent | None:
        if variable in self.additions:
            self._add_parts(variable)
        terms = self.terms.get(variable)
        if not terms:
            return None
        masks = {term.mask for term in terms}
        if self.picks and None not in masks and (len(masks) > 1 or len(terms) == 1):
            terms[:] = map(self._narrowed, terms)
        terms[:] = [self.masks.total(terms, variable in self.risky)]
        return terms[0]

    def _add_parts(self, whole: Variable) -> None:
        additions, rest = self.additions.pop(whole), self.total(whole)
        value = zeros_like(whole) if rest is None else rest.settled()
        for part, g, node in additions:
            value = part.put(value, g, add=True)
            stamp(value, node.origin, self.stamped)
        self.terms[whole] = [Cotangent(value)]

    def _pull_part(self, node: Apply, access: Part | Write, g: Variable) -> None:
        if isinstance(access, Part):
            self.additions.setdefault(access.whole, []).append((access, g, node))
            return
        part, value, _, condition = access
        mask = None if condition is None else self.masks.within(None, condition)
        for x, result, own in zip((part.whole, value), access.pullback(g), (None, mask)):
            if x in self.active:
                self.receive(x, result, own, node)

    def _narrowed(self, term: Cotangent) -> Cotangent:
        """One element's mask says nothing of the rest of the array that it was taken from.

        Many elements under one mask are spared this: it guards unrolled code as a whole.
        """
        node = self.picks.pop(term.value, None)
        if node is None or term.mask is None:
            return term
        return Cotangent(term.value, self._moved(node, term.mask)[0])

    def result(self, variable: Variable) -> Variable | None:
        total = self.total(variable)
        return self.nulls.get(variable, None if total is None else total.settled())

    def pull(self, node: Apply, known: Collection[Variable]) -> None:
        live = dict.fromkeys(y for y in node.outputs if y in self.active and y not in self.blockers)
        for output in live:
            if output in self.nulls:
                self.nulls.update(dict.fromkeys(sources(node, output), self.nulls[output]))
        totals = [self.total(y) if y in live else None for y in node.outputs]
        if not any(totals):
            return
        if totals[0] and node.outputs[0] in self.accesses:
            self._pull_part(node, self.accesses[node.outputs[0]], totals[0].settled())
            return
        if (
            type(node.op) is Slice
            and node.inputs[0] not in known
            and self._added_on(node, totals[0])
        ):
            return
        wanted = [x in self.active and x not in known for x in node.inputs]
        try:
            results, masks = self._cross(node, totals, wanted)
        except Exception as error:
            error.add_note(failure(str(node.op), "raised this in its derivative", node.origin))
            raise
        for x, want, result, mask in zip(node.inputs, wanted, results, masks):
            if want and _is_given(result):
                self.receive(x, result, mask, node)

    def _added_on(self, node: Apply, total: Cotangent | None) -> bool:
        """Add a slice's cotangent straight onto the last one's: a third of the nodes of a sum."""
        x, *bounds = node.inputs
        terms = self.terms.get(x)
        if total is None or total.mask or not terms or terms[-1].mask:
            return False
        if type(terms[-1].value.op) is not SetSlice:
            return False
        update = SetSlice(node.op.spec, True)
        value = update.apply([terms[-1].value, total.value, *bounds], node.origin).outputs[0]
        terms[-1] = Cotangent(value)
        stamp(value, node.origin, self.stamped)
        return True

    def _cross(
        self, node: Apply, totals: Sequence[Cotangent | None], wanted: Sequence[bool]
    ) -> tuple[Sequence[Any], Sequence[Mask | None]]:
        """What the op's rule returns for each input, and the mask that holds for each."""
        op, count = node.op, len(node.inputs)
        found = [total.mask for total in totals if total is not None]
        mask, first = found[0], next(total for total in totals if total is not None)
        risky = not self.risky.isdisjoint(node.inputs)
        given = [total and total.value for total in totals]
        if all(other is mask for other in found):
            scalar = mask is not None and not mask.variable.ndim
            if mask is None or scalar or (issubclass(type(op), _POINTWISE) and not op.opaque):
                absorbing = self.extremes.pullback(node, first.value, wanted)
                return absorbing or pullback_of(node, given, wanted), [mask] * count
            if issubclass(type(op), OverAxes) and first.value.ndim < node.inputs[0].ndim:
                spread = op.kept(_padded(mask.variable, first.value.ndim))
                return pullback_of(node, given, wanted), [self.masks.within(None, spread)]
            if issubclass(type(op), Transpose):
                moved = op.undone(_padded(mask.variable, first.value.ndim), node.inputs[0].ndim)
                return pullback_of(node, given, wanted), [self.masks.within(None, moved)]
        given = [total and total.settled() for total in totals]
        present = [other for other in found if other is not None]
        if mask is None or len(present) < len(found):
            return pullback_of(node, given, wanted), [None] * count
        if issubclass(type(op), Matmul):
            return self._cross_product(node, mask, first.settled(), wanted)
        if type(op) is Contraction:
            return self._cross_contraction(node, mask, first.settled())
        results = pullback_of(node, given, wanted)
        if issubclass(type(op), _MOVING):
            return results, self._moved(node, mask) if risky else [None] * count
        if issubclass(type(op), OverAxes | Accumulate):
            axes = op.axes if issubclass(type(op), OverAxes) else (op.axis,)
            return results, [self._anywhere(mask, first.value.ndim, axes)] * count
        if issubclass(type(op), CoreOp):
            return results, self._by_item(node, totals)
        scalars = not any(other.variable.ndim for other in present)
        return results, [self.masks.either(present) if scalars else None] * count

    def _anywhere(self, mask: Mask, rank: int, axes: Sequence[int]) -> Mask:
        """The mask that is constant along `axes`, and holds where `mask` holds somewhere."""
        padded = _padded(mask.variable, rank)
        varying = [axis for axis in axes if padded.lengths[axis] != 1]
        if not varying:
            return mask
        return self.masks.within(None, expand_dims(reduce(Any_, padded, varying), varying))

    def _moved(self, node: Apply, mask: Mask) -> list[Mask | None]:
        """For each input, the positions that a masked position of the output is read from."""
        output = node.outputs[0]
        marks = broadcast_to(cast(mask.variable, output.dtype), output.lengths)
        wanted = [x in self.risky for x in node.inputs]
        return [
            self.masks.within(None, neq(moved, 0)) if want and moved is not None else None
            for want, moved in zip(wanted, pullback_of(node, [marks], wanted))
        ]

    def _by_item(self, node: Apply, totals: Sequence[Cotangent | None]) -> list[Mask | None]:
        """For each input of a core op, the items of the batch that matter."""
        rank, items = node.op.batch_rank(node), []
        for total in totals:
            if total is not None and total.mask is not None:
                padded = _padded(total.mask.variable, total.value.ndim)
                items.append(
                    self.masks.within(None, reduce(Any_, padded, range(rank, padded.ndim)))
                )
        used = self.masks.either(items).variable
        return [
            self.masks.within(None, expand_dims(used, range(used.ndim, used.ndim + len(names))))
            for names in node.op.core_axes[0]
        ]

    def _cross_product(
        self, node: Apply, mask: Mask, g: Variable, wanted: Sequence[bool]
    ) -> tuple[list[Variable | None], list[Mask | None]]:
        """Rows and columns that a mask leaves out whole may hold NaN, so they are cleared."""
        operands = list(node.inputs)
        whole: list[Mask | None] = [None, None]
        lengths = _padded(mask.variable, g.ndim).lengths
        for side, across in enumerate((-1, -2)):
            # Searching a full mask for them would slow every network, so it needs a reason.
            if lengths[across] == 1 or operands[side] in self.singular:
                used = whole[side] = self._anywhere(mask, g.ndim, [g.ndim + across])
                if wanted[1 - side] and not _is_finite_constant(operands[side]):
                    operands[side] = switch(used.variable, operands[side], 0)
        a, b = operands
        return [
            matmul(g, swap_last(b)) if wanted[0] else None,
            matmul(swap_last(a), g) if wanted[1] else None,
        ], whole

    def _cross_contraction(
        self, node: Apply, mask: Mask, g: Variable
    ) -> tuple[Sequence[Any], Sequence[Mask | None]]:
        """Likewise, what only masked results read is cleared in each operand."""
        op, within = node.op, Lettered(_padded(mask.variable, g.ndim), node.op.output).squeezed()
        used = [within.reduced(letters, Any_).arranged(letters) for letters in op.letters]
        cleared = [switch(where, x, 0) for where, x in zip(used, node.inputs)]
        return op.pullback(cleared, (), [g]), [self.masks.within(None, where) for where in used]

    def receive(
        self, x: Variable, value: Any, mask: Mask | None, node: Apply | None = None
    ) -> None:
        """Record one term of the cotangent of `x`, summed and cast to fit it."""
        if is_null(value):
            self.nulls[x] = value
            if node is not None and value.name is None:
                value.name = failure(str(node.op), "undefined gradient", node.origin)
            return
        if mask is not None and not _covers(value, mask.variable):
            mask = None  # the rule has summed over items itself, from cotangents that were clean
        chooses = node is not None and issubclass(type(node.op), Switch | Choice | Extreme)
        term = self.masks.lifted(value, mask) if chooses else Cotangent(value, mask)
        if term.value.lengths != x.lengths:
            term = self._fitted(term, x)
        dtype = gradient_dtype(x)
        if term.value.type.dtype != dtype:
            term = term._replace(value=cast(term.value, dtype))
        self.terms.setdefault(x, []).append(term)
        if node is not None:
            picks_one = (
                term.mask and issubclass(type(node.op), Slice | Gather) and not node.out.ndim
            )
            if picks_one and x in self.risky:
                self.picks[term.value] = node
            stamp(term.value, node.origin, self.stamped)

    def _fitted(self, term: Cotangent, x: Variable) -> Cotangent:
        value, mask, clean = term
        value = _padded(value, x.ndim)
        extra = value.ndim - x.ndim
        if mask is not None:
            summed = [*range(extra), *(k for k, n in enumerate(x.lengths, extra) if n == 1)]
            outer = self._anywhere(mask, value.ndim, summed)
            if outer is not mask:
                value, clean = mask.applied(value), True
                mask = outer if x in self.risky else None
            if mask is not None and mask.variable.ndim > x.ndim:
                rank = mask.variable.ndim
                mask = self.masks.within(None, transpose(mask.variable, range(rank - x.ndim, rank)))
        value = summed_to(value, x.lengths)
        pairs = list(zip(value.lengths, x.lengths))
        value = broadcast_to(value, [want if have == 1 else have for have, want in pairs])
        if any(isinstance(want, int) and have not in (1, want) for have, want in pairs):
            value = specify_shape(value, x.lengths)
        return Cotangent(value, mask, clean)


def _padded(x: Variable, rank: int) -> Variable:
    return expand_dims(x, range(rank - x.ndim)) if x.ndim < rank else x


def _covers(value: Variable, mask: Variable) -> bool:
    pairs = zip(reversed(value.lengths), reversed(mask.lengths))
    return mask.ndim <= value.ndim and all(have != 1 or n == 1 for have, n in pairs)


def _is_finite_constant(x: Variable) -> bool:
    while issubclass(type(x.op), View | Cast):
        x = x.args[0]
    return isinstance(x, Constant) and bool(np.isfinite(x.data).all())


def _has_finite_partials(node: Apply) -> bool:
    if issubclass(type(node.op), Mul):
        return any(not x.ndim and _is_finite_constant(x) for x in node.inputs)
    if issubclass(type(node.op), TrueDiv):
        divisor = node.inputs[1]
        return isinstance(divisor, Constant) and not divisor.ndim and bool(abs(divisor.data) > 0)
    return issubclass(type(node.op), (*_FINITE_PARTIALS, CheckAndRaise))
