"""What PyMC would compile and call once for each draw, as a graph of ours that runs on them all.

The translation knows no more than the types that PyTensor declares. Lengths and data come in
afterwards, so they cannot change what it means, and data are frozen as the sampler's are.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from pymc.pytensorf import collect_default_updates
from pytensor.compile.sharedvalue import SharedVariable
from pytensor.graph.replace import clone_replace
from pytensor.graph.rewriting.utils import rewrite_graph
from pytensor.graph.traversal import ancestors as foreign_ancestors

from tenfold import tuning
from tenfold.compile.specialize import checked, length_inputs
from tenfold.compile.stacks import over_stacks
from tenfold.graph.builder import Builder
from tenfold.graph.frozen import Graph
from tenfold.graph.generator import pack, random_generator_type
from tenfold.graph.interpreter import interpret
from tenfold.graph.nodes import Variable, constant
from tenfold.graph.traversal import graph_inputs
from tenfold.graph.types import TensorType, tensor_type
from tenfold.ops.views import specify_shape
from tenfold.pymc.derivatives import differentiate_again
from tenfold.pymc.rebinding import LeftToPyMC
from tenfold.pymc.translate import Translation
from tenfold.pymc.translate.values import has_named_dimensions, own_type, plain
from tenfold.rewrite.bulk_draws import in_bulk


class PerDraw(NamedTuple):
    """The work of one draw.

    Attributes:
        graph: From the values of `names`, the shared data and the states of generators, to the
            results and the next states.
        shared: The variables that hold that data.
        streams: The number of each generator among the `n_streams` that PyMC would seed.
    """

    graph: Graph
    names: list[str]
    shared: list[Any]
    streams: list[int]
    n_streams: int

    def run(
        self,
        count: int,
        draws: Mapping[str, np.ndarray],
        seed: Any,
        progress: Callable[[int], None] | None = None,
    ) -> list[np.ndarray]:
        """The stacked results for `count` draws, which lie along the first axis of each array."""
        if not self.graph.outputs:
            return []
        seeds = np.random.SeedSequence(seed).spawn(self.n_streams)
        states = [pack(np.random.default_rng(seeds[k])) for k in self.streams]
        graph, stacks = self._specialized(count, draws)
        graph = _shaped_as_first(graph, [*(stack[0, ...] for stack in stacks), *states])
        return over_stacks(graph, count, stacks, states, progress)

    def _specialized(
        self, count: int, draws: Mapping[str, np.ndarray]
    ) -> tuple[Graph, list[np.ndarray]]:
        """The graph for these shapes and the present data, and the stacks that it takes."""
        graph = self.graph
        stacks = {x: _fitted(name, x, draws[name]) for x, name in zip(graph.inputs, self.names)}
        data = dict(zip(graph.inputs[len(stacks) :], self.shared))
        lengths, changes = length_inputs(graph, data), dict[Variable, Variable]()
        for x, shared in data.items():
            value = np.asarray(shared.get_value(borrow=True), x.dtype)
            # Code may hold a small constant, and each new value would then cost a compile.
            if x in lengths or value.size > tuning.LARGEST_LITERAL:
                changes[x] = constant(value)
            else:
                stacks[x] = value[None]
        changes |= {x: tensor_type(x.dtype, xs.shape[1:])(x.name) for x, xs in stacks.items()}
        builder = Builder(partial(in_bulk, count), changes)
        checks = dict.fromkeys(check for check in builder.copy(graph.checks) if check.owner)
        inputs = [*(changes[x] for x in stacks), *graph.inputs[len(self.names) + len(data) :]]
        return Graph(inputs, builder.copy(graph.outputs), checks), [*stacks.values()]


def per_draw(inputs: Sequence[Any], outputs: Sequence[Any], check_bounds: bool) -> PerDraw:
    """Of PyTensor's graph, cut at `inputs`. Generators advance as under `pymc.compile`."""
    updates = collect_default_updates(list(outputs), inputs=list(inputs))
    names, roots = [x.name for x in inputs], [*outputs, *updates.values()]
    if has_named_dimensions(foreign_ancestors(roots, inputs)):
        cut = {x: x.type() for x in inputs}
        inputs, roots = [*cut.values()], clone_replace(roots, cut)
        roots = rewrite_graph(roots, include=("lower_xtensor",), clone=False)  # type: ignore[assignment]
    for x in (*inputs, *outputs):
        if type(own_type(x.type)) is not TensorType:
            raise LeftToPyMC(f"{x} is no dense array of a native dtype")
    shared = _shared_data(roots, inputs, updates)
    given = {x: own_type(x.type)(x.name) for x in (*inputs, *shared, *updates)}
    translation = Translation(given, "minus_infinity" if check_bounds else "ignore")
    differentiate_again(translation, roots)
    results = translation(roots)

    # A variable that gives only its shape has an update too, for which nothing need be drawn.
    nexts = dict(zip((given[x] for x in updates), map(plain, results[len(outputs) :])))
    results, live = results[: len(outputs)], None
    used = set(graph_inputs(results))
    while live != (live := [state for state in nexts if state in used]):
        graph = checked(Graph(given.values(), [*results, *(nexts[state] for state in live)]))
        used.update(graph_inputs([*graph.outputs, *graph.checks]))
    return PerDraw(
        Graph([x for x in graph.inputs if x in used], graph.outputs, graph.checks),
        [name for name, x in zip(names, inputs) if given[x] in used],
        [x for x in shared if given[x] in used],
        [k for k, state in enumerate(nexts) if state in used],
        len(nexts),
    )


def _shared_data(roots: Sequence[Any], inputs: Sequence[Any], updates: Mapping[Any, Any]) -> Any:
    """The shared variables that hold dense arrays. Any others are frozen as they are translated."""
    leaves = (x for x in foreign_ancestors(roots, inputs) if isinstance(x, SharedVariable))
    shared = [x for x in leaves if x not in updates]
    for x in shared:
        if own_type(x.type) is random_generator_type:
            raise LeftToPyMC(f"PyMC finds no update for the generator {x}")
        if getattr(x, "default_update", None) is not None:
            raise LeftToPyMC(f"the shared variable {x} has a default update")
    return [x for x in shared if type(own_type(x.type)) is TensorType]


def _fitted(name: str, x: Variable, stack: np.ndarray) -> np.ndarray:
    shape, declared = stack.shape[1:], x.type.shape
    if len(shape) != x.ndim or any(n not in (None, m) for n, m in zip(declared, shape)):
        raise TypeError(
            f"the draws of {name} have the shape {shape}, but the model's has {declared}"
        )
    return np.asarray(stack, x.dtype)


def _shaped_as_first(graph: Graph, first: Sequence[np.ndarray]) -> Graph:
    """Where values decide the shape of a result, all draws must give that of the first."""
    if not any(None in y.type.shape for y in graph.outputs):
        return graph
    pairs = zip(graph.outputs, interpret(graph, first))
    outputs = [specify_shape(y, value.shape) if None in y.type.shape else y for y, value in pairs]
    return Graph(graph.inputs, outputs, graph.checks)
