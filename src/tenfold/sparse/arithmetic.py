"""Arithmetic on sparse matrices, element by element, and their sums."""

from __future__ import annotations

from collections.abc import Callable
from functools import reduce
from typing import Any

from tenfold import tensor
from tenfold.graph.nodes import Variable
from tenfold.ops.elementwise import cast
from tenfold.ops.gather import gather, scatter
from tenfold.ops.views import broadcast_to, expand_dims, filled, specify_shape
from tenfold.sparse.compressed import Compressed, as_given, from_dense, on_both_patterns
from tenfold.sparse.creation import dense_from_sparse, is_sparse, parts, vector
from tenfold.tensor.conversion import as_tensor_variable, one_axis, operand

__all__ = [
    "abs", "add", "arcsin", "arcsinh", "arctan", "arctanh", "ceil", "col_scale", "expm1", "floor",
    "log1p", "multiply", "neg", "rint", "row_scale", "sign", "sin", "sinh", "sp_sum", "sqr", "sqrt",
    "structured_add", "structured_exp", "structured_log", "structured_maximum",
    "structured_minimum", "structured_pow", "structured_sigmoid", "subtract", "tan", "tanh",
    "trunc",
]  # fmt: skip


def _mapped(function: Any, x: Any, *scalars: Any) -> Variable:
    others = [operand(y) for y in scalars]
    for y in others:
        if getattr(y, "ndim", 0):
            raise TypeError(f"expected a scalar, but {y!r} is {y.type}")
    a = parts(x).as_stored().structured()
    return a._replace(values=function(a.values, *others)).variable()


def _of_values(name: str, function: Any = None) -> Callable[[Any], Variable]:
    dense = name.removeprefix("structured_")

    def mapped(x: Any) -> Variable:
        return _mapped(function or getattr(tensor, dense), x)

    mapped.__name__ = mapped.__qualname__ = name
    mapped.__doc__ = f"`{dense}` of each stored value. The gradient is structured."
    return mapped


def _of_values_and_scalar(name: str) -> Callable[[Any, Any], Variable]:
    dense = name.removeprefix("structured_")

    def mapped(x: Any, y: Any) -> Variable:
        return _mapped(getattr(tensor, dense), x, y)

    mapped.__name__ = mapped.__qualname__ = name
    mapped.__doc__ = f"`{dense}` of each stored value and the scalar `y`."
    return mapped


abs, sign, sqr, sqrt, expm1, log1p = map(
    _of_values, ["abs", "sign", "sqr", "sqrt", "expm1", "log1p"]
)
sin, tan, arcsin, arctan = map(_of_values, ["sin", "tan", "arcsin", "arctan"])
sinh, tanh, arcsinh, arctanh = map(_of_values, ["sinh", "tanh", "arcsinh", "arctanh"])
ceil, floor, trunc = map(_of_values, ["ceil", "floor", "trunc"])
rint = _of_values("rint", tensor.round)
structured_exp = _of_values("structured_exp")
structured_log = _of_values("structured_log")
structured_sigmoid = _of_values("structured_sigmoid")
structured_add = _of_values_and_scalar("structured_add")
structured_pow = _of_values_and_scalar("structured_pow")
structured_minimum = _of_values_and_scalar("structured_minimum")
structured_maximum = _of_values_and_scalar("structured_maximum")


def neg(x: Any) -> Variable:
    """`-x`."""
    a = parts(x)
    return a._replace(values=-a.values).with_unstored(tensor.neg).variable()


def sparse_first(x: Any, y: Any) -> tuple[Any, Any]:
    if not is_sparse(x) and not is_sparse(y):
        raise TypeError(f"one operand must be sparse, but both {x!r} and {y!r} are dense")
    return (x, y) if is_sparse(x) else (y, x)


def with_unstored_terms(result: Compressed, *terms: Variable | None) -> Variable:
    present = [term for term in terms if term is not None]
    return result._replace(unstored=reduce(tensor.add, present) if present else None).variable()


def add(x: Any, y: Any) -> Variable:
    """`x + y`: sparse in the format of `x` if both are sparse, and dense otherwise."""
    x, y = sparse_first(x, y)
    if not is_sparse(y):
        return dense_from_sparse(x) + y
    a, b = parts(x), parts(y)
    return with_unstored_terms(on_both_patterns(tensor.add, a, b), a.unstored, b.unstored)


def subtract(x: Any, y: Any) -> Variable:
    """`x - y`: sparse in the format of `x` if both are sparse, and dense otherwise."""
    return add(x, neg(y) if is_sparse(y) else -operand(y))


def _scaled(a: Compressed, factors: Any, whole: Any) -> Compressed:
    """`factors` has one for each value, and `whole` broadcasts against the matrix."""
    return a._replace(values=a.values * factors).with_unstored(lambda z: z * as_given(whole))


def multiply(x: Any, y: Any) -> Variable:
    """`x * y`, element by element, as a sparse matrix. A dense factor may broadcast."""
    x, y = sparse_first(x, y)
    a = parts(x)
    if is_sparse(y):
        b = parts(y)
        terms = (_scaled(p, 1, q.dense()).unstored for p, q in ((a, b), (b, a)))
        return with_unstored_terms(on_both_patterns(tensor.mul, a, b), *terms)
    y = operand(y)
    if not getattr(y, "ndim", 0):
        return _scaled(a, y, y).variable()
    if y.ndim > 2:
        raise TypeError(f"a sparse matrix has 2 axes, but its factor {y!r} is {y.type}")
    whole = broadcast_to(y, a.shape)
    if y.ndim == 1 and y.lengths != (1,):
        return remove_zeros(_by_columns(a, y))
    return _scaled(a, gather(whole, a.places()), whole).variable()


def remove_zeros(a: Compressed) -> Variable:
    return a._replace(drops_zeros=True).variable()


def _by_columns(a: Compressed, factors: Any) -> Compressed:
    factors = specify_shape(vector(factors, "the scale"), a.shape[1:])
    return _scaled(a, gather(factors, a.places()[1:]), expand_dims(factors, [0]))


def col_scale(x: Any, s: Any) -> Variable:
    """Each column of `x` times its element of the vector `s`."""
    return _by_columns(parts(x), s).variable()


def row_scale(x: Any, s: Any) -> Variable:
    """Each row of `x` times its element of the vector `s`."""
    return _by_columns(parts(x).T, s).T.variable()


def sp_sum(x: Any, axis: int | None = None, sparse_grad: bool = False) -> Variable:
    """The dense sum along an axis, or of all. With `sparse_grad` the gradient is structured."""
    a = parts(x).structured() if sparse_grad else parts(x)
    if a.values.dtype == "bool":
        a = a._replace(values=cast(a.values, "int64"))
    if axis is None:
        total = cast(a.values.sum(), a.values.dtype)
    else:
        kept = 1 - one_axis(axis, 2)
        zeros = filled([a.shape[kept]], 0, a.values.dtype)
        total = scatter(zeros, [a.places()[kept]], a.values, add=True)
    return a.beside(total, lambda zeros: zeros.sum(axis))


def compared(op: Any, x: Any, y: Any) -> Variable:
    """A comparison as uint8: sparse if both sides are, and dense otherwise."""
    both = is_sparse(x) and is_sparse(y)
    if both and not op.reference(0, 0):
        result = on_both_patterns(op, parts(x), parts(y))
        return result._replace(values=cast(result.values, "uint8")).variable()
    sides = (dense_from_sparse(side) if is_sparse(side) else operand(side) for side in (x, y))
    dense = cast(as_tensor_variable(op(*sides)), "uint8")
    return from_dense(parts(x).format, dense).variable() if both else dense
