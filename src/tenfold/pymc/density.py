"""A model as graphs of ours over one flat, unconstrained position, with its data frozen.

PyMC builds each graph once and PyTensor rewrites none of them. The gradient is ours: an op
that only PyTensor knows is asked for the derivative of its own node.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import reduce
from math import prod
from typing import Any, NamedTuple

import numpy as np

from tenfold.data.rulers import Ruled, Ruler
from tenfold.gradient import NullTypeGradError
from tenfold.gradient.reverse import prepared
from tenfold.graph.frozen import Graph
from tenfold.graph.interpreter import interpret
from tenfold.graph.nodes import Variable, literal
from tenfold.graph.traversal import graph_inputs
from tenfold.graph.types import tensor_type
from tenfold.ops.arithmetic import add
from tenfold.ops.elementwise import cast
from tenfold.ops.join import join
from tenfold.ops.logic import and_, switch
from tenfold.ops.reduce import Sum
from tenfold.ops.reduce import reduce as reduce_axes
from tenfold.ops.slicing import take_slice
from tenfold.ops.views import reshape, zeros_like
from tenfold.pymc.diagnosis import not_finite
from tenfold.pymc.evaluation import generator_states, lowered
from tenfold.pymc.guards import unguarded
from tenfold.pymc.starts import Start
from tenfold.pymc.translate import Translation, frozen
from tenfold.transform.backprop import backpropagate


class Unsuited(Exception):
    """The model has no smooth, repeatable log density, so it needs PyMC's own step methods."""


class Field(NamedTuple):
    """One variable of the trace, as it lies in a flat draw."""

    name: str
    shape: tuple[int, ...]
    dtype: str


class Density:
    """The log density of `model` and its gradient.

    Args:
        stand_ins: Gives inputs of ours for those shared variables of a graph that are not to be
            frozen.

    Attributes:
        position: The float64 vector of all value variables.
        value, gradient: The log density at `position`, and its gradient there.
        terms: The name of each variable and potential, with its part of `value`.
    """

    def __init__(
        self,
        model: Any,
        start: Start,
        stand_ins: Callable[[Sequence[Any]], dict[Any, Variable]] = lambda _: {},
    ) -> None:
        self.model, self._stand_ins = model, stand_ins
        self._checks = "minus_infinity" if model.check_bounds else "ignore"
        self._start = start
        self._foreign = [model.rvs_to_values[variable] for variable in model.free_RVs]
        shapes = start.shapes
        self.position = tensor_type("float64", (sum(map(prod, shapes)),))("position")
        self._parts, offset = [], 0
        for foreign, shape in zip(self._foreign, shapes):
            key = slice(offset, offset + prod(shape)) if shape else offset
            part = reshape(take_slice(self.position, [key]), shape)
            self._parts.append(cast(part, foreign.dtype))
            offset += prod(shape)

        foreign_terms = lowered(model.logp(sum=False))
        terms, conditions = unguarded(foreign_terms, self._translation(foreign_terms))
        owners = model.free_RVs + model.observed_RVs + model.potentials
        self.terms = [(owner.name, term) for owner, term in zip(owners, terms, strict=True)]
        # The value takes the stable form that the gradient is taken of, so that they share it.
        (total,) = prepared([reduce(add, map(_total, terms))], set(self._parts))
        self.value = switch(reduce(and_, conditions), total, -np.inf) if conditions else total
        self._require_repeatable([self.value])
        try:
            slopes = backpropagate([total], [literal(1, "float64")], self._parts)
        except (NotImplementedError, NullTypeGradError) as error:
            raise Unsuited(f"the log density has no gradient: {error}") from error
        pairs = zip(self._parts, slopes)
        self.gradient = flattened([zeros_like(x) if g is None else g for x, g in pairs])

    def _translation(self, outputs: Sequence[Any]) -> Translation:
        given = dict(zip(self._foreign, self._parts)) | generator_states(outputs)
        return Translation(given | self._stand_ins(outputs), self._checks, hidden=frozen)

    def _require_repeatable(self, outputs: Sequence[Variable]) -> None:
        for leaf in graph_inputs(outputs):
            if leaf is not self.position and not leaf.fixed:
                raise Unsuited("the model makes random draws of its own")

    def fault_at(self, position: np.ndarray) -> str:
        """Which variables make the density or its gradient not finite. This is interpreted."""
        split = Graph([self.position], self._parts)
        faults = not_finite(self.model, dict(zip(self._foreign, interpret(split, [position]))))
        if not faults:
            gradient = interpret(Graph([self.position], [self.gradient]), [position])
            for variable, slopes in zip(self.model.free_RVs, interpret(split, gradient)):
                if not np.isfinite(slopes).all():
                    faults.append(f"the gradient in {variable.name} is not finite")
        return "; ".join(faults) or "the log density overflows"

    def recorded(self, var_names: Sequence[str], transformed: bool) -> dict[str, Variable]:
        """All that the trace holds of one draw, by name."""
        model = self.model
        wanted = set(var_names)
        variables = [x for x in model.free_RVs + model.deterministics if x.name in wanted]
        names = [variable.name for variable in variables]
        outputs = lowered(model.replace_rvs_by_values(variables))
        values = self._translation(outputs)(outputs)
        self._require_repeatable(values)
        if transformed:
            extra = {x.name: part for x, part in zip(self._foreign, self._parts)}
            for name in [name for name in extra if name not in model.named_vars]:
                names.append(name)
                values.append(extra[name])
        is_frozen = not any(isinstance(x, Ruled | Ruler) for x in graph_inputs(values))
        if is_frozen and not all(isinstance(n, int) for value in values for n in value.lengths):
            start = self._start.position()
            found = interpret(Graph([self.position], values), [start])
            values = [reshape(value, example.shape) for value, example in zip(values, found)]
        if any(value.dtype[0] == "c" for value in values):
            raise Unsuited("the model records complex numbers")
        return dict(zip(names, values))


def _total(term: Variable) -> Variable:
    return reduce_axes(Sum, cast(term, "float64"))


def flattened(values: Sequence[Variable]) -> Variable:
    return join([cast(value, "float64").ravel() for value in values])
