"""Reading users' arguments: values as variables, axes as positions, shapes as lengths."""

from __future__ import annotations

import operator
from collections.abc import Collection, Iterable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from tenfold.graph.lengths import Dim, Length, Lengths, symbol
from tenfold.graph.nodes import Apply, Constant, Variable, constant
from tenfold.graph.types import TensorType
from tenfold.ops import join, views
from tenfold.ops.elementwise import cast, common_dtype
from tenfold.ops.shape import length_variable
from tenfold.ops.slicing import Slice, python_key, take_slice

__all__ = ["TensorLike", "as_tensor_variable", "cast", "constant", "get_vector_length"]

TensorLike: TypeAlias = Variable | ArrayLike
Axes: TypeAlias = int | Iterable[int] | None

_PYTHON_NUMBERS = (bool, int, float, complex)


def as_tensor_variable(
    x: Any, name: str | None = None, ndim: int | None = None, dtype: Any = None
) -> Variable:
    """`x` as a variable: itself, a constant, or the stack of a list that holds variables.

    `name` and `dtype` apply to constants. `ndim` adds or drops leading axes of length 1.
    """
    if isinstance(x, Apply):
        x = x.out
    if isinstance(x, Variable):
        if not isinstance(x.type, TensorType):
            raise TypeError(f"expected a tensor, but {x!r} is of type {x.type}")
    elif isinstance(x, Dim):
        x = length_variable(x)
    elif _holds_variables(x):
        x = join.stack(promoted(*x))
        x = x if dtype is None else cast(x, dtype)
    else:
        return constant(x, name, ndim, dtype)
    result: Variable = x if ndim is None else with_rank(x, ndim)
    return result


def _holds_variables(x: Any) -> bool:
    if isinstance(x, list | tuple):
        return any(map(_holds_variables, x))
    return isinstance(x, Variable | Dim)


def operand(x: Any) -> Any:
    """`x` as a variable, unless it is a Python number, which defers to the others' precision."""
    return x if type(x) in _PYTHON_NUMBERS else as_tensor_variable(x)


def promoted(*values: Any) -> list[Variable]:
    """The values as variables of their common dtype."""
    operands = [operand(value) for value in values]
    kinds = {x.dtype if isinstance(x, Variable) else type(x): x for x in operands}
    dtype = common_dtype(*kinds.values())
    return [cast(x, dtype) for x in operands]


def with_rank(x: Variable, rank: int) -> Variable:
    """`x` with leading axes of length 1 added or dropped."""
    return views.transpose(x, [k if k >= 0 else None for k in range(x.ndim - rank, x.ndim)])


def known(x: Any) -> Any:
    """The Python integer that a scalar is known to be, or else `x` as it came."""
    if isinstance(x, Variable):
        if not x.ndim and "int" in x.dtype and isinstance(x.as_length, int):
            return x.as_length
    elif isinstance(x, np.integer | np.ndarray) and not x.ndim and x.dtype.kind in "iu":
        return int(x)
    return x


def static_integer(x: Any, what: str) -> int:
    """An argument that shapes the graph itself, and so must be known now."""
    try:
        return operator.index(known(x))
    except TypeError:
        raise TypeError(f"{what} must be a constant integer, not {x!r}") from None


def one_of(name: str, value: Any, choices: Collection[Any]) -> Any:
    """The argument `name`, which must be among `choices`."""
    if value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}")
    return value


def one_axis(axis: Any, rank: int) -> int:
    """The position of `axis` among `rank` axes."""
    position = static_integer(axis, "an axis")
    if not -rank <= position < rank:
        raise np.exceptions.AxisError(position, rank)
    return position % rank


def some_axes(axes: Any, rank: int) -> tuple[int, ...]:
    """The positions of one axis, of several in their given order, or of all for None."""
    if axes is None:
        return tuple(range(rank))
    positions = tuple(one_axis(axis, rank) for axis in entries(axes))
    if len(set(positions)) < len(positions):
        raise ValueError(f"an axis is repeated in {axes}")
    return positions


def entries(x: Any) -> list[Any]:
    """The scalars of a shape or the like, given as one scalar, a sequence or a vector."""
    if not isinstance(x, Variable):
        return list(x) if np.iterable(x) else [x]
    if not x.ndim:
        return [x]
    if x.ndim > 1:
        raise TypeError(f"expected a scalar or a vector, but {x!r} is {x.type}")
    if isinstance(x, Constant):
        return list(x.data.tolist())
    # Looking through a stack keeps what is known of each length.
    if isinstance(x.op, views.Transpose) and not x.args[0].ndim:
        return [x.args[0]]
    if isinstance(x.op, join.Join) and x.type.shape[0] is not None:
        return [entry for part in x.args for entry in entries(part)]
    if isinstance(x.op, Slice) and len(x.args) == 1 and isinstance(x.args[0].op, join.Join):
        (whole,) = x.args
        if whole.ndim == 1 and whole.type.shape[0] is not None:
            return list(entries(whole)[python_key(x.op.spec, ())[0]])
    return [take_slice(x, [k]) for k in range(get_vector_length(x))]


def as_length(x: Any) -> Length:
    """An integer or an integer scalar variable, as a length expression over that variable."""
    if isinstance(x, Dim) or type(x) is int:
        return x
    variable = length_variable(x)
    return variable.as_length if isinstance(variable.as_length, int) else symbol(variable)


def own_lengths(x: Variable) -> Lengths:
    """The lengths of `x` in terms of `x` itself, where `x.lengths` would name its ancestors.

    What is built from these still works when `x` is made an input, or is replaced by `givens`.
    """
    return tuple(symbol(x, k) if n is None else n for k, n in enumerate(x.type.shape))


def get_vector_length(v: Any) -> int:
    """The static length of a vector. Raises `ValueError` where it is unknown."""
    v = as_tensor_variable(v)
    if v.ndim != 1:
        raise TypeError(f"expected a vector, but {v!r} is {v.type}")
    length: int | None = v.type.shape[0]
    if length is None:
        raise ValueError(f"the length of {v!r} is not static; state it with specify_shape")
    return length
