"""Any op made into a core op, by repeating it over batch axes in Python."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from tenfold.graph.lengths import Length, Lengths, Requirement, Symbol, evaluate, symbols
from tenfold.graph.nodes import Apply, Variable
from tenfold.graph.op import Op, Result
from tenfold.graph.origin import here
from tenfold.graph.types import TensorType, Type, tensor_type
from tenfold.ops.core import CoreOp
from tenfold.ops.elementwise import as_variable


@dataclass(frozen=True, eq=False, repr=False)
class Blockwise(CoreOp, public="op"):
    """`core_op` applied to the last axes of its operands, for each item of the other axes.

    The other axes broadcast. The derivative is the core op's, batched.

    Attributes:
        core_op: The op to repeat.
        signature: Its axes, as for a NumPy gufunc: "(m,n),(n)->(m)". If left out, the op's
            `gufunc_signature`.
    """

    core_op: Op
    signature: Any = None

    def __post_init__(self) -> None:
        signature = self.signature or getattr(self.core_op, "gufunc_signature", None)
        if not isinstance(signature, str) or signature.count("->") != 1:
            raise ValueError(
                f'Blockwise of {self.core_op} needs a signature such as "(m,n),(n)->(m)", '
                f"not {signature!r}"
            )
        object.__setattr__(self, "signature", signature)
        object.__setattr__(self, "foldable", self.built_in and self.core_op.foldable)

    @property
    def title(self) -> str:
        return f"Blockwise of {self.core_op}"

    def make_node(self, *inputs: Any) -> Apply:
        if len(inputs) != len(self.core_axes[0]):
            raise TypeError(
                f"{self.title} takes {len(self.core_axes[0])} inputs, got {len(inputs)}"
            )
        return self.apply([as_variable(x) for x in inputs], here())

    @cached_property
    def _core_nodes(self) -> dict[tuple[Type, ...], tuple[list[Variable], Apply]]:
        return {}

    def core(self, inputs: Sequence[Variable]) -> tuple[list[Variable], Apply]:
        """Variables that stand for one item of each input, and the core op's node over them."""
        types = tuple(
            tensor_type(x.dtype, x.type.shape[x.ndim - len(names) :])
            for x, names in zip(inputs, self.core_axes[0])
        )
        if types not in self._core_nodes:
            items = [kind() for kind in types]
            node = self.core_op.make_node(*items)
            if [y.ndim for y in node.outputs] != [len(names) for names in self.core_axes[1]]:
                came = [y.type for y in node.outputs]
                raise ValueError(f"{self.core_op} gives {came}, which is not {self.signature}")
            if [x.type for x in node.inputs] != list(types):
                came = [x.type for x in node.inputs]
                raise TypeError(f"{self.title} needs items of {came}, got {list(types)}")
            self._core_nodes[types] = items, node
        return self._core_nodes[types]

    def output_dtypes(self, inputs: Sequence[Variable]) -> Sequence[str]:
        return [output.dtype for output in self.core(inputs)[1].outputs]

    def derived_lengths(self, named: dict[str, Length], needs: list[Requirement]) -> dict[str, Any]:
        return {name: None for names in self.core_axes[1] for name in names if name not in named}

    def infer(self, inputs: Sequence[Variable], needs: list[Requirement]) -> Sequence[Result]:
        results = []
        for k, (dtype, lengths) in enumerate(super().infer(inputs, needs)):
            own = self.outer_lengths(inputs, self.core(inputs)[1].outputs[k].lengths)
            stated = [None] * (len(lengths) - len(own)) + own
            results.append((dtype, [b if a is None else a for a, b in zip(lengths, stated)]))
        return results

    def outer_lengths(self, inputs: Sequence[Variable], lengths: Lengths) -> list[Length | None]:
        """Lengths within the core node in terms of `inputs`, or None where they hang on data."""
        facts = {
            Symbol(item, axis): x.lengths[axis - item.ndim]
            for item, x in zip(self.core(inputs)[0], inputs)
            for axis in range(item.ndim)
        }
        return [
            evaluate(n, facts.__getitem__) if all(s in facts for s in symbols(n)) else None
            for n in lengths
        ]

    def compute(self, node: Apply, inputs: Sequence[Any]) -> list[Any]:
        core = self.core(node.inputs)[1]
        splits = [x.ndim - len(names) for x, names in zip(inputs, self.core_axes[0])]
        batch = np.broadcast_shapes(*(x.shape[:split] for x, split in zip(inputs, splits)))
        arrays = [np.broadcast_to(x, batch + x.shape[k:]) for x, k in zip(inputs, splits)]
        named = {
            name: length
            for x, split, names in zip(inputs, splits, self.core_axes[0])
            for name, length in zip(names, x.shape[split:])
        }
        results: list[Any] = []
        for index in np.ndindex(batch):
            items = self.core_op.compute(core, [x[(*index, ...)] for x in arrays])
            results = results or [np.empty(batch + y.shape, y.dtype) for y in items]
            for result, item, names in zip(results, items, self.core_axes[1]):
                want = tuple(named.get(*pair) for pair in zip(names, result.shape[len(batch) :]))
                if item.shape != want:
                    raise ValueError(f"{self.title}: an item has shape {item.shape}, not {want}")
                result[index] = item
        return results or [
            np.empty(batch + self._empty_shape(node, k, inputs, named), y.dtype)
            for k, y in enumerate(core.outputs)
        ]

    def _empty_shape(
        self, node: Apply, position: int, values: Sequence[Any], named: dict[str, int]
    ) -> tuple[int, ...]:
        """The shape of an item of an empty batch. A length that only an item could tell is 0."""
        static = [tensor_type(x.dtype, value.shape)() for x, value in zip(node.inputs, values)]
        shape = self.core(static)[1].outputs[position].type.shape
        return tuple(named.get(name, n or 0) for name, n in zip(self.core_axes[1][position], shape))


def repeated(node: Apply, inputs: Sequence[Variable], depth: int) -> Sequence[Variable]:
    """The general route of batching: the node's op, run once for each item."""
    for variable in (*node.inputs, *node.outputs):
        if type(variable.type) is not TensorType:
            raise NotImplementedError(f"{node.op} cannot be batched: it handles a {variable.type}")
    signature = getattr(node.op, "gufunc_signature", None) or "->".join(
        ",".join(
            "(" + ",".join(f"{side}{k}_{axis}" for axis in range(x.ndim)) + ")"
            for k, x in enumerate(variables)
        )
        for side, variables in (("i", node.inputs), ("o", node.outputs))
    )
    return Blockwise(node.op, signature).apply(inputs, node.origin).outputs
