"""A model as graphs of ours over one flat, unconstrained position, with its data frozen.

PyMC builds each graph once and PyTensor rewrites none of them. The gradient is ours, unless some
op has a derivative that only PyTensor knows.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import reduce
from math import prod
from typing import Any, NamedTuple

import numpy as np
import pytensor
from pymc.initial_point import convert_str_to_rv_dict, make_initial_point_expression
from pymc.pytensorf import find_rng_nodes, rewrite_pregrad
from pytensor.gradient import NullTypeGradError as ForeignNullGradient
from pytensor.graph.replace import clone_replace
from pytensor.graph.rewriting.utils import rewrite_graph
from pytensor.graph.traversal import ancestors as foreign_ancestors
from pytensor.tensor import TensorType as ForeignTensorType
from pytensor.tensor import add as foreign_add
from pytensor.tensor import as_tensor

from tenfold.gradient import NullTypeGradError, grad
from tenfold.graph.frozen import Graph
from tenfold.graph.generator import pack, random_generator_type
from tenfold.graph.interpreter import interpret
from tenfold.graph.nodes import Constant, Variable
from tenfold.graph.traversal import ancestors, graph_inputs
from tenfold.graph.types import tensor_type
from tenfold.ops.arithmetic import add
from tenfold.ops.elementwise import cast
from tenfold.ops.join import join
from tenfold.ops.logic import and_, switch
from tenfold.ops.reduce import Sum
from tenfold.ops.reduce import reduce as reduce_axes
from tenfold.ops.slicing import take_slice
from tenfold.ops.views import reshape
from tenfold.pymc.guards import unguarded
from tenfold.pymc.translate import Translation
from tenfold.pymc.translate.values import has_named_dimensions


class Unsuited(Exception):
    """The model has no smooth, repeatable log density, so it needs PyMC's own step methods."""


class Field(NamedTuple):
    """One variable of the trace, as it lies in a flat draw."""

    name: str
    shape: tuple[int, ...]
    dtype: str


class Density:
    """The log density of `model` and its gradient.

    Attributes:
        position: The float64 vector of all value variables.
        value, gradient: The log density at `position`, and its gradient there.
    """

    def __init__(self, model: Any, start: Start) -> None:
        self.model = model
        self._checks = "minus_infinity" if model.check_bounds else "ignore"
        self._start = start
        self._foreign = [model.rvs_to_values[variable] for variable in model.free_RVs]
        shapes = [value.shape for value in self._start.values(np.random.default_rng(0))]
        self.position = tensor_type("float64", (sum(map(prod, shapes)),))("position")
        self._parts, offset = [], 0
        for foreign, shape in zip(self._foreign, shapes):
            key = slice(offset, offset + prod(shape)) if shape else offset
            part = reshape(take_slice(self.position, [key]), shape)
            self._parts.append(cast(part, foreign.dtype))
            offset += prod(shape)

        self._terms = _lowered(model.logp(sum=False))
        translation = self._translation(self._terms)
        terms, conditions = unguarded(self._terms, translation)
        total = reduce(add, map(_total, terms))
        self.value = switch(reduce(and_, conditions), total, -np.inf) if conditions else total
        self._require_repeatable([self.value])
        gradients = None if translation.findings.foreign_gradient else self._own_gradients(total)
        self.gradient = _flattened(gradients or self._foreign_gradients())

    def _translation(self, outputs: Sequence[Any]) -> Translation:
        given = dict(zip(self._foreign, self._parts))
        given |= {generator: random_generator_type() for generator in find_rng_nodes(outputs)}
        return Translation(given, self._checks)

    def _require_repeatable(self, outputs: Sequence[Variable]) -> None:
        for leaf in graph_inputs(outputs):
            if leaf is not self.position and not isinstance(leaf, Constant):
                raise Unsuited("it makes random draws of its own")

    def _own_gradients(self, total: Variable) -> list[Variable] | None:
        try:
            gradients: list[Variable] = grad(total, self._parts, disconnected_inputs="ignore")
        except (NotImplementedError, NullTypeGradError):
            return None
        return gradients

    def _foreign_gradients(self) -> list[Variable]:
        total = rewrite_pregrad(foreign_add(*(term.sum() for term in self._terms)))
        try:
            gradients = pytensor.grad(total, self._foreign, disconnected_inputs="ignore")
        except (NotImplementedError, ForeignNullGradient) as error:
            raise Unsuited(f"its log density has no gradient: {error}") from error
        gradients = _lowered(gradients)
        return self._translation(gradients)(gradients)

    def fault_at(self, position: np.ndarray) -> str:
        """Which variables make the density or its gradient not finite. This is interpreted."""
        model = self.model
        totals = [_total(term) for term in self._translation(self._terms)(self._terms)]
        values = interpret(Graph([self.position], totals), [position])
        owners = model.free_RVs + model.observed_RVs + model.potentials
        faults = [
            f"the log density of {x.name} is {y}"
            for x, y in zip(owners, values)
            if not np.isfinite(y)
        ]
        if not faults:
            (gradient,) = interpret(Graph([self.position], [self.gradient]), [position])
            slopes = zip(model.free_RVs, interpret(Graph([self.position], self._parts), [gradient]))
            faults = [
                f"the gradient in {x.name} is not finite"
                for x, y in slopes
                if not np.isfinite(y).all()
            ]
        return "; ".join(faults) or "the log density overflows"

    def recorded(
        self, var_names: Sequence[str] | None, transformed: bool
    ) -> tuple[Variable, list[Field]]:
        """All that the trace holds of one draw, as a flat vector, and its layout."""
        model = self.model
        variables = model.free_RVs + model.deterministics
        if var_names is not None:
            if missing := sorted(set(var_names) - {variable.name for variable in variables}):
                raise ValueError(f"var_names holds {missing}, which the model does not sample")
            variables = [variable for variable in variables if variable.name in var_names]
        names = [variable.name for variable in variables]
        outputs = _lowered(model.replace_rvs_by_values(variables))
        values = self._translation(outputs)(outputs)
        self._require_repeatable(values)
        if transformed:
            extra = {x.name: part for x, part in zip(self._foreign, self._parts)}
            for name in [name for name in extra if name not in model.named_vars]:
                names.append(name)
                values.append(extra[name])
        if not all(isinstance(n, int) for value in values for n in value.lengths):
            start = self._start.position(np.random.default_rng(0))
            found = interpret(Graph([self.position], values), [start])
            values = [reshape(value, example.shape) for value, example in zip(values, found)]
        if any(value.dtype[0] == "c" for value in values):
            raise Unsuited("it records complex numbers")
        fields = [Field(name, x.type.shape, x.dtype) for name, x in zip(names, values)]  # type: ignore[arg-type]
        return _flattened(values or [self.position]), fields


class Start:
    """PyMC's initial values. They are interpreted, since they are computed once for each chain."""

    def __init__(self, model: Any, initvals: Mapping[Any, Any] | None = None) -> None:
        strategies = model.rvs_to_initial_values | convert_str_to_rv_dict(model, initvals or {})
        values = make_initial_point_expression(
            free_rvs=model.free_RVs,
            rvs_to_transforms=model.rvs_to_transforms,
            initval_strategies=strategies,
            return_transformed=True,
        )
        values = _lowered(values)
        given = {generator: random_generator_type() for generator in find_rng_nodes(values)}
        outputs = Translation(given, "minus_infinity")(values)
        used = set(ancestors(outputs))
        self._graph = Graph([state for state in given.values() if state in used], outputs)
        self._fixed = None if self._graph.inputs else interpret(self._graph, [])

    def values(self, generator: np.random.Generator) -> list[np.ndarray]:
        if self._fixed is not None:
            return self._fixed
        states = [pack(child) for child in generator.spawn(len(self._graph.inputs))]
        return interpret(self._graph, states)

    def position(self, generator: np.random.Generator) -> np.ndarray:
        return np.concatenate([np.ravel(x) for x in self.values(generator)], dtype="float64")


def _lowered(outputs: Any) -> Any:
    """Graphs of plain tensors, where the model has used PyTensor's named dimensions."""
    if not has_named_dimensions(foreign_ancestors(outputs)):
        return list(outputs)
    plain = [x if isinstance(x.type, ForeignTensorType) else as_tensor(x.values) for x in outputs]
    return rewrite_graph(clone_replace(plain), include=("lower_xtensor",), clone=False)


def _total(term: Variable) -> Variable:
    return reduce_axes(Sum, cast(term, "float64"))


def _flattened(values: Sequence[Variable]) -> Variable:
    return join([cast(value, "float64").ravel() for value in values])
