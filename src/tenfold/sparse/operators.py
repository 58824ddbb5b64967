"""Operators and methods on sparse variables. Any other method of tensors refuses them."""

from __future__ import annotations

from functools import partial
from typing import Any

from tenfold import tensor
from tenfold.graph.nodes import Variable
from tenfold.graph.sparse import SparseVariable
from tenfold.ops.logic import ge, gt, le, lt
from tenfold.ops.shape import length_variable
from tenfold.ops.sparse_parts import sparse_lengths
from tenfold.sparse import arithmetic, arranging, creation, products
from tenfold.tensor.conversion import operand
from tenfold.tensor.operators import as_method


def _shape(x: Variable) -> Variable:
    return tensor.stack([length_variable(n) for n in sparse_lengths(x)])


def _divided(x: Variable, y: Any) -> Variable:
    if creation.is_sparse(y):
        raise TypeError(f"{y!r} is sparse, so its zeros would divide; use toarray()")
    a, y = creation.parts(x), operand(y)
    if getattr(y, "ndim", 0):
        return arithmetic.multiply(x, 1 / y)
    return a._replace(values=a.values / y).with_unstored(lambda zeros: zeros / y).variable()


_REFLECTED = {
    "add": arithmetic.add, "sub": arithmetic.subtract, "mul": arithmetic.multiply,
    "matmul": products.structured_dot,
}  # fmt: skip
_METHODS: dict[str, Any] = {
    **{f"__{name}__": function for name, function in _REFLECTED.items()},
    **{f"__{op.name}__": partial(arithmetic.compared, op) for op in (lt, le, gt, ge)},
    "__neg__": arithmetic.neg, "__abs__": arithmetic.abs, "__truediv__": _divided,
    "__getitem__": arranging.index, "astype": creation.cast, "dot": products.structured_dot,
    "sum": arithmetic.sp_sum, "toarray": creation.dense_from_sparse,
    "todense": creation.dense_from_sparse, "transpose": arranging.transpose,
    "ones_like": creation.sp_ones_like, "zeros_like": creation.sp_zeros_like,
}  # fmt: skip


def bind() -> None:
    bound: dict[str, Any] = {
        "__array_ufunc__": None,  # makes `array * variable` call the reflected operator
        "T": property(arranging.transpose),
        "shape": property(_shape),
        "size": property(lambda x: creation.csm_data(x).size, doc="The number of stored values."),
    }
    bound |= {name: as_method(function) for name, function in _METHODS.items()}
    bound |= {f"__r{name}__": lambda x, y, f=f: f(y, x) for name, f in _REFLECTED.items()}
    for name, value in bound.items():
        setattr(SparseVariable, name, value)
