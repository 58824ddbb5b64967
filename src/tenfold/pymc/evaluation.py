"""A model's graphs as ours, and the values of those that run too seldom to repay a compile."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from pymc.pytensorf import find_rng_nodes
from pytensor.graph.replace import clone_replace
from pytensor.graph.rewriting.utils import rewrite_graph
from pytensor.graph.traversal import ancestors as foreign_ancestors
from pytensor.tensor import TensorType as ForeignTensorType
from pytensor.tensor import as_tensor

from tenfold.graph.frozen import Graph
from tenfold.graph.generator import pack, random_generator_type
from tenfold.graph.interpreter import interpret
from tenfold.graph.nodes import Variable, constant
from tenfold.graph.traversal import ancestors
from tenfold.pymc.translate import Translation
from tenfold.pymc.translate.values import has_named_dimensions


def lowered(outputs: Any) -> Any:
    """Graphs of plain tensors, where the model has used PyTensor's named dimensions."""
    if not has_named_dimensions(foreign_ancestors(outputs)):
        return list(outputs)
    plain = [x if isinstance(x.type, ForeignTensorType) else as_tensor(x.values) for x in outputs]
    return rewrite_graph(clone_replace(plain), include=("lower_xtensor",), clone=False)


def generator_states(outputs: Iterable[Any]) -> dict[Any, Variable]:
    """An input of ours for each random generator that PyTensor's graphs read."""
    return {generator: random_generator_type() for generator in find_rng_nodes(outputs)}


def translated(
    outputs: Sequence[Any], point: Mapping[Any, Any], checks: str = "minus_infinity"
) -> Graph:
    """Graphs of PyTensor's as one of ours, whose inputs are the states of its generators.

    Args:
        point: The values of their inputs.
        checks: As for `Translation`.
    """
    states = generator_states(outputs)
    given = {x: constant(np.asarray(value, x.dtype)) for x, value in point.items()}
    own = Translation(given | states, checks)(outputs)
    used = set(ancestors(own))
    return Graph([state for state in states.values() if state in used], own)


class Evaluation:
    """What `translated` gave, interpreted. A call gives its values, with fresh draws if any."""

    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._fixed = None if graph.inputs else interpret(graph, [])

    def __call__(self, generator: np.random.Generator | None = None) -> list[np.ndarray]:
        if self._fixed is not None:
            return self._fixed
        children = (generator or np.random.default_rng(0)).spawn(len(self._graph.inputs))
        return interpret(self._graph, [pack(child) for child in children])
