"""Picking elements by position or by condition, and arithmetic on positions."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from tenfold.graph import lengths
from tenfold.graph.nodes import Variable
from tenfold.ops import views
from tenfold.ops.elementwise import cast
from tenfold.ops.gather import gather, scatter
from tenfold.ops.logic import switch
from tenfold.ops.shape import iota, length_variable
from tenfold.ops.slicing import along
from tenfold.tensor import reductions
from tenfold.tensor.checks import required
from tenfold.tensor.conversion import as_length, as_tensor_variable, entries, one_of, with_rank
from tenfold.tensor.creation import zeros
from tenfold.tensor.indexing import true_positions
from tenfold.tensor.joining import stack
from tenfold.tensor.pointwise import clip
from tenfold.tensor.reductions import axis_or_flat
from tenfold.tensor.shapes import broadcast_arrays, flatten

__all__ = [
    "bincount", "choose", "compress", "flatnonzero", "inverse_permutation", "nonzero",
    "nonzero_values", "permute_row_elements", "ravel_multi_index", "take", "take_along_axis",
    "to_one_hot", "unravel_index", "where",
]  # fmt: skip


def as_positions(indices: Any) -> Variable:
    """Integers, or booleans that stand for 0 and 1, as int64."""
    x = as_tensor_variable(indices)
    if x.dtype[0] in "fc" and 0 not in x.type.shape:  # an empty list is read as floats
        raise TypeError(f"expected integers, but {x!r} is {x.type}")
    return cast(x, "int64")


def _within(indices: Variable, length: Any, mode: str) -> Variable:
    """Positions on an axis. Those outside it are refused, wrapped round or moved to its ends."""
    n = length_variable(length)
    if one_of("mode", mode, ("raise", "wrap", "clip")) == "raise":
        return required(indices, (indices >= 0) & (indices < n), "an index is out of bounds")
    return indices % n if mode == "wrap" else clip(indices, 0, n - 1)


def take(a: Any, indices: Any, axis: int | None = None, mode: str = "raise") -> Variable:
    """The elements at `indices` along `axis`, by default of the flattened array.

    `mode` says what an index out of range does: "raise", "wrap" or "clip".
    """
    (x, axis), positions = axis_or_flat(a, axis), as_positions(indices)
    return x[
        along(axis, positions if mode == "raise" else _within(positions, x.lengths[axis], mode))
    ]


def _own_positions(x: Variable, axis: int) -> Variable:
    """The positions along one axis, shaped to broadcast against `x`."""
    return views.expand_dims(iota(x.lengths[axis]), range(1, x.ndim - axis))


def take_along_axis(arr: Any, indices: Any, axis: int | None = 0) -> Variable:
    """For each position on the other axes, the elements at its own `indices` along `axis`."""
    (x, axis), positions = axis_or_flat(arr, axis), as_positions(indices)
    if positions.ndim != x.ndim:
        raise ValueError(f"{positions!r} has {positions.ndim} axes, but {x!r} has {x.ndim}")
    return gather(x, [positions if k == axis else _own_positions(x, k) for k in range(x.ndim)])


def choose(a: Any, choices: Any, mode: str = "raise") -> Variable:
    """At each position, the element of the choice that `a` names. `mode` is as for `take`."""
    table = stack(broadcast_arrays(*choices)) if isinstance(choices, list | tuple) else choices
    table = as_tensor_variable(table)
    chosen = _within(as_positions(a), table.lengths[0], mode)
    return gather(table, [chosen, *(_own_positions(table, k) for k in range(1, table.ndim))])


def nonzero(a: Any, return_matrix: bool = False) -> Any:
    """For each axis, the indices of the elements that are not zero, or a matrix of them."""
    x = as_tensor_variable(a)
    if not x.ndim:
        raise ValueError(f"nonzero needs an axis, but {x!r} is a scalar")
    return stack(true_positions(x)) if return_matrix else tuple(true_positions(x))


def flatnonzero(a: Any) -> Variable:
    """The positions in the flattened array of the elements that are not zero."""
    return true_positions(flatten(a))[0]


def nonzero_values(a: Any) -> Variable:
    """The elements that are not zero, in C order."""
    return flatten(a)[flatnonzero(a)]


def where(cond: Any, ift: Any = None, iff: Any = None) -> Any:
    """`ift` where `cond` holds and `iff` elsewhere. Given only `cond`, its `nonzero`."""
    if (ift is None) != (iff is None):
        raise ValueError("where takes either both of its branches or neither")
    return nonzero(cond) if ift is None else switch(cond, ift, iff)


def compress(condition: Any, x: Any, axis: int | None = None) -> Variable:
    """The slices of `x` along `axis` where the vector `condition` holds."""
    return take(x, flatnonzero(condition), axis)


def bincount(
    x: Any, weights: Any = None, minlength: Any = None, assert_nonneg: bool = False
) -> Variable:
    """How often each of 0, 1, ... occurs in the vector `x`, or the sum of its `weights`.

    A negative entry is always an error, whatever `assert_nonneg` says.
    """
    x = as_positions(x)
    if x.ndim != 1:
        raise TypeError(f"bincount takes a vector, but {x!r} is {x.type}")
    x = required(x, x >= 0, "bincount takes no negative numbers")
    size = reductions.max(x, initial=-1).as_length + 1
    size = lengths.larger(size, 0 if minlength is None else as_length(minlength))
    amounts = as_tensor_variable(1 if weights is None else weights)
    dtype = amounts.dtype if weights is None or amounts.dtype[0] in "fc" else "float64"
    return scatter(views.filled([size], 0, dtype), [x], amounts, add=True)


def inverse_permutation(perm: Any) -> Variable:
    """The permutations that undo those along the last axis of `perm`."""
    x = as_tensor_variable(perm)
    own = [_own_positions(x, k) for k in range(x.ndim)]
    return scatter(views.zeros_like(x), [*own[:-1], as_positions(x)], with_rank(own[-1], x.ndim))


def permute_row_elements(x: Any, y: Any, inverse: bool = False) -> Variable:
    """Each row of `x` in the order that its row of `y` gives, or with that order undone.

    The axes before the last broadcast against each other.
    """
    values, order = as_tensor_variable(x), as_positions(y)
    for given in (values, order):
        if not given.ndim:
            raise ValueError(f"permute_row_elements takes rows, but {given!r} is a scalar")
    order = views.specify_shape(order, [*order.lengths[:-1], values.lengths[-1]])
    order = inverse_permutation(order) if inverse else order
    rank = max(values.ndim, order.ndim)
    return take_along_axis(with_rank(values, rank), with_rank(order, rank), -1)


def to_one_hot(y: Any, nb_class: Any, dtype: Any = None) -> Variable:
    """A matrix of `nb_class` columns, whose row `i` is 1 at `y[i]` and 0 elsewhere."""
    classes = as_positions(y)
    if classes.ndim != 1:
        raise ValueError(f"to_one_hot takes a vector, but {y!r} has {classes.ndim} axes")
    blank = zeros([length_variable(classes.lengths[0]), nb_class], dtype)
    return scatter(blank, [iota(classes.lengths[0]), classes], 1)


def _slowest_first(items: Sequence[Any], order: str) -> Sequence[Any]:
    one_of("order", order, ("C", "F"))
    return items if order == "C" else items[::-1]


def unravel_index(indices: Any, dims: Any, order: str = "C") -> tuple[Variable, ...]:
    """For each axis of the shape `dims`, the index of these positions in the flattened array."""
    sizes = [as_length(n) for n in _slowest_first(entries(dims), order)]
    rest, found = _within(as_positions(indices), lengths.product(sizes), "raise"), []
    for size in map(length_variable, sizes[::-1]):
        found.append(rest % size)
        rest = rest // size
    return tuple(_slowest_first(found[::-1], order))


def ravel_multi_index(
    multi_index: Any, dims: Any, mode: Any = "raise", order: str = "C"
) -> Variable:
    """The inverse of `unravel_index`. `mode`, one or one for each axis, is as for `take`."""
    sizes = entries(dims)
    modes = [mode] * len(sizes) if isinstance(mode, str) else mode
    indices = [multi_index[k] for k in range(len(sizes))]
    if isinstance(multi_index, list | tuple) and len(multi_index) != len(sizes):
        raise ValueError(f"{len(multi_index)} indices do not suit a shape of {len(sizes)} axes")
    flat = length_variable(0)
    for index, size, how in _slowest_first(list(zip(indices, sizes, modes, strict=True)), order):
        flat = flat * length_variable(size) + _within(as_positions(index), size, how)
    return flat
