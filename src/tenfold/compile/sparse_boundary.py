"""Functions with sparse variables: their code takes and gives the arrays that those are made of.

SciPy's objects are opened and made around the native call, which costs microseconds and no copy of
an argument. Dense arguments and shared variables cross as they do in any function.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from functools import partial
from typing import Any

import numpy as np

from tenfold.compile.binding import Storage
from tenfold.compile.mode import Mode
from tenfold.compile.profiling import Profile
from tenfold.compile.variants import Variants
from tenfold.graph.frozen import Graph, substitute
from tenfold.graph.nodes import Variable
from tenfold.graph.sparse import SparseVariable, scipy_sparse, stored_arrays
from tenfold.graph.types import tensor_type
from tenfold.ops.shape import length_variable
from tenfold.ops.sparse_parts import STORED_PARTS, Assemble, Part, without_parts
from tenfold.plan.data import Contract

_UNSUITED: Any = object()


def _is_sparse(x: Variable) -> bool:
    return isinstance(x, SparseVariable)


def variants_of(
    graph: Graph,
    contract: Contract,
    mode: Mode,
    storage: Storage,
    steady: Collection[Variable],
    profile: Profile | None,
) -> Variants | SparseVariants:
    """The variants of any function."""
    if any(map(_is_sparse, graph.inputs + graph.outputs)):
        return SparseVariants(graph, contract, mode, storage, steady, profile)
    if any(type(node.op) is Part for node in graph.nodes):
        graph = Graph(graph.inputs, without_parts(graph.outputs))
    return Variants(graph, contract, mode, storage, steady, profile)


def _stand_ins(x: Variable) -> list[Variable]:
    """The shape comes as that of an empty array, so that variants know it like any other."""
    vectors = [tensor_type(dtype, (None,)) for dtype in (x.dtype, "int32", "int32")]
    kinds = [*vectors, tensor_type("bool", (*x.type.shape, 0))]
    return [kind(f"{x!r}.{n}") for kind, n in zip(kinds, ("data", "indices", "indptr", "shape"))]


class SparseVariants:
    """Offers what `Variants` does. The parts of sparse inputs and outputs go before all others."""

    def __init__(
        self,
        graph: Graph,
        contract: Contract,
        mode: Mode,
        storage: Storage,
        steady: Collection[Variable],
        profile: Profile | None,
    ) -> None:
        self._storage, self._n_results = storage, len(graph.outputs) - len(storage.updates)
        self._types = {
            k: x.type for k, x in enumerate(graph.inputs) if isinstance(x, SparseVariable)
        }
        self._n_arguments = len(graph.inputs) - len(storage.inputs)
        self._makers = {
            k: Assemble(y.format, type(y.op) is Assemble and y.op.drops_zeros)
            for k, y in enumerate(graph.outputs)
            if _is_sparse(y)
        }
        flat = _flattened(graph)
        into = _dense_places(graph.inputs, flat.inputs)
        out = _dense_places(graph.outputs, flat.outputs)
        contract = Contract(
            {out[k]: into[state] for k, state in contract.updates.items() if k in out},
            frozenset(into[k] for k in contract.mutable if k in into),
            frozenset(out[k] for k in contract.borrowed if k in out),
        )
        storage = Storage(
            {into[k]: cell for k, cell in storage.inputs.items() if k in into},
            {out[k]: cell for k, cell in storage.updates.items() if k in out},
            lenient=frozenset(into[k] for k in storage.lenient if k in into),
        )
        self._variants = Variants(flat, contract, mode, storage, steady, profile)
        self.inspect = self._variants.inspect

    def run(self, values: list[Any], on_compile: Callable[[], None]) -> Any:
        matrices = [values[k] for k in self._types]
        run = partial(self._variants.run, on_compile=on_compile)
        return self._delivered(run(self._opened(matrices, values)), matrices)

    def chained(self, fallback: Callable[..., Any]) -> Callable[..., Any]:
        fastest, cells = self._variants.chained(lambda *_: _UNSUITED), self._storage.inputs

        def call(*given: Any, **keywords: Any) -> Any:
            if not keywords and len(given) == self._n_arguments:
                matrices = [cells[k][0] if k in cells else given[k] for k in self._types]
                if all(kind.is_exactly(x) for kind, x in zip(self._types.values(), matrices)):
                    results = fastest(*self._opened(matrices, given))
                    if results is not _UNSUITED:
                        return self._delivered(results, matrices)
            return fallback(*given, **keywords)

        return call

    def ahead_of(self, locked: Callable[..., Any], callers: list[Any]) -> Callable[..., Any]:
        """A call runs Python, and so always needs its turn."""
        return locked

    def _opened(self, matrices: Sequence[Any], values: Sequence[Any]) -> list[Any]:
        arrays = [a for x in matrices for a in (*stored_arrays(x), np.empty((*x.shape, 0), bool))]
        return arrays + [x for k, x in enumerate(values) if k not in self._types]

    def _delivered(self, results: list[Any], matrices: Sequence[Any]) -> Any:
        """SciPy's arrays come back if any came in, and its matrices otherwise."""
        if self._makers:
            are_arrays = any(isinstance(x, scipy_sparse().sparray) for x in matrices)
            kind, size = "array" if are_arrays else "matrix", len(STORED_PARTS)
            made = {
                k: op.scipy_value(*results[size * j : size * (j + 1)], kind=kind)
                for j, (k, op) in enumerate(self._makers.items())
            }
            dense = iter(results[size * len(made) :])
            results = [made.pop(k) if k in made else next(dense) for k in range(self._n_results)]
            for k, matrix in made.items():
                self._storage.updates[k][0] = matrix
        if self._storage.silent:
            return None
        return results[0] if self._storage.single else results


def _flattened(graph: Graph) -> Graph:
    arrays = {x: _stand_ins(x) for x in graph.inputs if _is_sparse(x)}
    changes = {
        x: Assemble(x.format)(*stored, *map(length_variable, empty.lengths[:2]))
        for x, (*stored, empty) in arrays.items()
    }
    parts = [Part(name)(y) for y in graph.outputs if _is_sparse(y) for name in STORED_PARTS]
    outputs = parts + [y for y in graph.outputs if not _is_sparse(y)]
    inputs = [a for some in arrays.values() for a in some]
    inputs += [x for x in graph.inputs if x not in arrays]
    return Graph(inputs, without_parts(substitute(outputs, changes)))


def _dense_places(old: Sequence[Variable], new: Sequence[Variable]) -> dict[int, int]:
    """From the old position of each dense variable to its new one."""
    dense = [k for k, x in enumerate(old) if not _is_sparse(x)]
    return {k: place for place, k in enumerate(dense, len(new) - len(dense))}
