"""Users' own distributions, which draw through Python."""

from __future__ import annotations

from collections.abc import Sequence
from copy import copy
from typing import Any

import numpy as np

from tenfold.graph.generator import random_generator_type, unpack
from tenfold.graph.lengths import Dim
from tenfold.graph.nodes import Apply, Variable, constant
from tenfold.graph.op import Op
from tenfold.graph.types import TensorType, dtype_name
from tenfold.ops.core import parse_signature
from tenfold.ops.undefined import grad_undefined
from tenfold.tensor.conversion import as_length, as_tensor_variable
from tenfold.tensor.random.source import as_generator, batch_lengths

__all__ = ["RandomVariable"]


class RandomVariable(Op):
    """A distribution. A subclass gives these attributes, and `rng_fn`.

    A node's inputs are the generator, the size (a scalar where none was given) and the parameters.
    Its outputs are the next generator and the draws.

    Attributes:
        name: Its name; by default `rng_fn` calls the generator's method of that name.
        signature: The core axes of the parameters and of one draw, such as "(n),(n,n)->(n)".
        dtype: That of the draws, or "floatX".
    """

    __props__: tuple[str, ...] = ("name", "signature", "dtype")
    default_output = 1
    name: str
    signature: str
    dtype: str

    def __init__(
        self, name: str | None = None, *, dtype: Any = None, signature: str | None = None
    ) -> None:
        for attribute, given in (("name", name), ("signature", signature), ("dtype", dtype)):
            if given is not None:
                setattr(self, attribute, given)
            elif not hasattr(self, attribute):
                raise TypeError(f"{type(self).__name__} needs a {attribute}")
        self.inputs_sig, (self.output_sig,) = parse_signature(self.signature)
        self.ndims_params = [len(axes) for axes in self.inputs_sig]
        self.ndim_supp = len(self.output_sig)

    def rng_fn(self, rng: np.random.Generator, *args: Any) -> Any:
        """The draws, given a generator, the parameters, and last the size: a tuple or None."""
        return getattr(rng, self.name)(*args)

    def _supp_shape_from_params(self, dist_params: Any, param_shapes: Any = None) -> Sequence[Any]:
        """The shape of one draw. Override it where the signature does not tell."""
        named: dict[str, Any] = {axis: int(axis) for axis in self.output_sig if axis.isdigit()}
        for x, axes in zip(dist_params, self.inputs_sig):
            named |= zip(axes[::-1], x.lengths[::-1])
        return [named.get(axis) for axis in self.output_sig]

    def __call__(  # type: ignore[override]
        self,
        *args: Any,
        size: Any = None,
        name: str | None = None,
        rng: Any = None,
        dtype: Any = None,
        return_next_rng: bool = False,
    ) -> Any:
        op = copy(self)
        op.dtype = dtype_name(self.dtype if dtype is None else dtype)
        next_rng, draws = op.make_node(rng, size, *args).outputs
        draws.name = name
        return (next_rng, draws) if return_next_rng else draws

    def make_node(self, rng: Any, size: Any, *dist_params: Any) -> Apply:
        parameters = [as_tensor_variable(x) for x in dist_params]
        ranks = self.ndims_params
        if len(parameters) != len(ranks) or any(x.ndim < r for x, r in zip(parameters, ranks)):
            came = [x.type for x in parameters]
            raise TypeError(f"{self.name} takes parameters as in {self.signature}, got {came}")
        batch = batch_lengths(size, [x.lengths[: x.ndim - r] for x, r in zip(parameters, ranks)])
        shapes = [x.shape for x in parameters]
        support = self._supp_shape_from_params(parameters, shapes) if self.ndim_supp else ()
        lengths = [*batch, *(None if n is None else as_length(n) for n in support)]
        kind = TensorType(self.dtype, [None if isinstance(n, Dim) else n for n in lengths])
        stated = constant(-1) if size is None else as_tensor_variable(batch, dtype="int64")
        return Apply(
            self, [as_generator(rng), stated, *parameters], [random_generator_type(), kind()]
        )

    def perform(self, node: Apply, inputs: Sequence[Any], output_storage: list[list[Any]]) -> None:
        state, size, *parameters = inputs
        generator = unpack(state)
        draws = self.rng_fn(generator, *parameters, tuple(size.tolist()) if size.ndim else None)
        output_storage[0][0], output_storage[1][0] = generator, np.asarray(draws, node.out.dtype)

    def pullback(self, inputs: Sequence[Variable], outputs: Any, cotangents: Any) -> Any:
        return [grad_undefined(self, k, x, "It is a random draw.") for k, x in enumerate(inputs)]
