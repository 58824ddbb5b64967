"""A JAX function as an op. It is a Python step in native code, and is traced in the JAX mode."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import jax
import numpy as np

from tenfold.compile.definition import MissingInputError, define
from tenfold.graph.interpreter import interpret
from tenfold.graph.nodes import Apply, Variable
from tenfold.graph.op import Op
from tenfold.graph.types import TensorType, Type
from tenfold.ops.elementwise import is_inexact
from tenfold.ops.shape import length_variable
from tenfold.ops.undefined import DisconnectedType, disconnected_type
from tenfold.ops.views import specify_shape

_ARRAYS = jax.Array, np.ndarray, np.generic


class JaxOp(Op):
    """`function`, from arrays to a list of arrays of `types`. Its derivatives are JAX's."""

    def __init__(self, function: Callable[..., Any], types: Sequence[Type], name: str) -> None:
        self.function, self.types, self.name = function, tuple(types), name

    def __repr__(self) -> str:
        return f"wrap_jax{{{self.name}}}"

    def __getstate__(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if key != "_jitted"}

    @cached_property
    def _jitted(self) -> Callable[..., Any]:
        return jax.jit(self.function)

    def make_node(self, *inputs: Any) -> Apply:
        return Apply(self, inputs, [kind() for kind in self.types])

    def perform(self, node: Apply, inputs: Sequence[Any], output_storage: list[list[Any]]) -> None:
        with jax.enable_x64(True):
            for cell, result in zip(output_storage, self._jitted(*inputs), strict=True):
                cell[0] = np.array(result)

    def connection_pattern(self, node: Apply) -> list[list[bool]]:
        real = [is_inexact(y.dtype) for y in node.outputs]
        return [[is_inexact(x.dtype) and is_real for is_real in real] for x in node.inputs]

    def pullback(self, inputs: Sequence[Variable], outputs: Any, cotangents: Any) -> list[Any]:
        moving = [k for k, x in enumerate(inputs) if is_inexact(x.dtype)]
        seeds = {
            k: g
            for k, (y, g) in enumerate(zip(outputs, cotangents))
            if is_inexact(y.dtype) and not isinstance(g.type, DisconnectedType)
        }
        function, count, seeded = self.function, len(inputs), list(seeds)

        def pulled(*values: Any) -> Any:
            def restricted(*moved: Any) -> list[Any]:
                results = function(*_replaced(values[:count], moving, moved))
                return [results[k] for k in seeded]

            results, back = jax.vjp(restricted, *(values[k] for k in moving))
            return list(back([g.astype(y.dtype) for y, g in zip(results, values[count:])]))

        op = JaxOp(pulled, [inputs[k].type for k in moving], f"pullback of {self.name}")
        shares = op(*inputs, *seeds.values(), return_list=True)
        shares = [specify_shape(share, inputs[k].lengths) for k, share in zip(moving, shares)]
        return _replaced([disconnected_type() for _ in inputs], moving, shares)


def _replaced(items: Sequence[Any], places: Sequence[int], others: Sequence[Any]) -> list[Any]:
    return [*(dict(enumerate(items)) | dict(zip(places, others, strict=True))).values()]


def applied(function: Callable[..., Any], arguments: Any, allow_eval: bool) -> Any:
    """`function(*args, **kwargs)` for a pair of those, with a variable for each array it gives."""
    name = getattr(function, "__name__", type(function).__name__)
    leaves, tree = jax.tree.flatten(arguments)
    places = [k for k, leaf in enumerate(leaves) if isinstance(leaf, Variable)]
    inputs = [leaves[k] for k in places]
    fixed = _replaced(leaves, places, [None] * len(places))
    returned: list[Any] = []

    def on_arrays(*values: Any) -> list[Any]:
        args, kwargs = jax.tree.unflatten(tree, _replaced(fixed, places, values))
        results, structure = jax.tree.flatten(function(*args, **kwargs))
        arrays = [k for k, x in enumerate(results) if isinstance(x, _ARRAYS)]
        returned[:] = structure, _replaced(results, arrays, [None] * len(arrays)), arrays
        return [jax.numpy.asarray(results[k]) for k in arrays]

    examples = [jax.ShapeDtypeStruct(_shape(name, x, allow_eval), x.dtype) for x in inputs]
    with jax.enable_x64(True):
        found = jax.eval_shape(on_arrays, *examples)
    is_static = all(None not in x.type.shape for x in inputs)
    types = [TensorType(y.dtype.name, y.shape if is_static else [None] * y.ndim) for y in found]
    structure, others, arrays = returned
    outputs = JaxOp(on_arrays, types, name)(*inputs, return_list=True) if types else []
    return jax.tree.unflatten(structure, _replaced(others, arrays, outputs))


def _shape(name: str, x: Variable, allow_eval: bool) -> tuple[Any, ...]:
    """The shape with which to trace: the static one, or that which shared variables give now."""
    if type(x.type) is not TensorType:
        raise TypeError(f"wrap_jax: {name} takes tensors, but {x!r} is {x.type}")
    if None not in x.type.shape:
        return x.type.shape
    message = (
        f"wrap_jax: {name} needs the shape of {x!r}, which is {x.type}; state it with specify_shape"
    )
    if not allow_eval:
        raise ValueError(message)
    try:
        definition = define([], [*map(length_variable, x.lengths)], None, None, True, "ignore")
    except MissingInputError as error:
        raise ValueError(message) from error
    state = [variable.type.filter(variable.get_value(True)) for variable in definition.shared]
    return tuple(map(int, interpret(definition.graph, state)))
