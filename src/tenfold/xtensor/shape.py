"""Renaming, reordering, adding, merging and joining named axes."""

from __future__ import annotations

import warnings
from collections.abc import Iterable, Mapping, Sequence
from math import prod
from typing import Any

import numpy as np

from tenfold import tensor
from tenfold.graph.named import plain
from tenfold.graph.nodes import Variable
from tenfold.tensor.conversion import some_axes
from tenfold.xtensor.alignment import agreed, arranged, axes_of, by_dim, present, sizes, union
from tenfold.xtensor.type import Dims, Names, XTensorVariable, as_dims, as_xtensor, labelled


def rename(x: XTensorVariable, new_name_or_name_dict: Any = None, **names: str) -> XTensorVariable:
    """The same values with some dims renamed, or, given a string, under that name."""
    is_name = isinstance(new_name_or_name_dict, str)
    changes = by_dim(None if is_name else new_name_or_name_dict, names)
    present(x, changes, "raise")
    result = labelled(x.values, [changes.get(dim, dim) for dim in x.dims])
    result.name = new_name_or_name_dict if is_name else None
    return result


def transpose(x: XTensorVariable, *dim: Any, missing_dims: str = "raise") -> XTensorVariable:
    """The axes in the given order, by default reversed. `...` stands for those not named."""
    named = present(x, [d for d in dim if d is not ...], missing_dims)
    rest = union([x], named)
    given = [d for d in dim if d is ... or d in named]
    dims = [d for item in given for d in (rest if item is ... else [item])] or x.dims[::-1]
    if sorted(dims) != sorted(x.dims):
        raise ValueError(f"{dim} is no order of the dims {x.dims} of {x!r}")
    return labelled(arranged(x, dims), dims)


def squeeze(
    x: XTensorVariable, dim: Names | None = None, drop: Any = None, axis: Any = None
) -> XTensorVariable:
    """Without the given axes, which must have length 1. By default, all that are known to."""
    if dim is not None and axis is not None:
        raise ValueError("give either dim or axis, not both")
    if dim is None and axis is None:
        axis = [k for k, n in enumerate(x.type.shape) if n == 1]
    axes = axes_of(x, dim) if axis is None else some_axes(axis, x.ndim)
    kept = [d for k, d in enumerate(x.dims) if k not in axes]
    return labelled(arranged(x, kept), kept)


def expand_dims(
    x: XTensorVariable,
    dim: Any = None,
    create_index_for_new_dim: Any = None,
    axis: Any = None,
    **dim_kwargs: Any,
) -> XTensorVariable:
    """With new axes, first or at the positions `axis`. A mapping gives lengths other than 1."""
    lengths = dim if dim is None or isinstance(dim, Mapping) else dict.fromkeys(as_dims(dim), 1)
    new = {d: _length(n) for d, n in by_dim(lengths, dim_kwargs).items()}
    rank = len(as_dims([*new, *x.dims]))
    places = range(len(new)) if axis is None else some_axes(axis, rank)
    if len(places) != len(new):
        raise ValueError(f"the dims {tuple(new)} need as many axes, not {axis}")
    dims = list(x.dims)
    for place, d in sorted(zip(places, new)):
        dims.insert(place, d)
    return labelled(_stretched(x, tuple(dims), new), dims)


def _length(given: Any) -> Any:
    if isinstance(given, Sequence | np.ndarray) and np.ndim(given):
        warnings.warn("there are no coordinates, so only their number counts", stacklevel=3)
        return len(given)
    return plain(given)


def _stretched(x: XTensorVariable, dims: Dims, lengths: Mapping[str, Any]) -> Variable:
    """The plain tensor with the axes `dims`. Its own keep their lengths, unless stated."""
    shape = [lengths[d] if d in lengths else x.sizes[d] for d in dims]
    return tensor.broadcast_to(arranged(x, dims), shape)


def stack(x: XTensorVariable, dim: Any = None, **dims: Sequence[str]) -> XTensorVariable:
    """Each group of dims merged, in C order, into a new last axis: `stack(z=("a", "b"))`."""
    for new, group in by_dim(dim, dims).items():
        if isinstance(group, str):
            raise TypeError(f"{new!r} is stacked from a sequence of dims, not from {group!r}")
        merged = present(x, group, "raise")
        kept, size = union([x], merged), x.sizes
        shape = [*(size[d] for d in kept), prod(size[d] for d in merged)]
        x = labelled(tensor.reshape(arranged(x, kept + merged), shape), [*kept, new])
    return x


def unstack(x: XTensorVariable, dim: Any = None, **dims: Mapping[str, Any]) -> XTensorVariable:
    """Each dim split, in C order, into new last axes: `unstack(z={"a": 2, "b": 3})`."""
    for old, parts in by_dim(dim, dims).items():
        kept = union([x], present(x, old, "raise"))
        shape = [*(x.sizes[d] for d in kept), *map(plain, by_dim(parts, {}).values())]
        x = labelled(tensor.reshape(arranged(x, [*kept, old]), shape), [*kept, *parts])
    return x


def broadcast(*args: Any, exclude: Names | None = None) -> tuple[XTensorVariable, ...]:
    """The operands, each with the dims of all. Those in `exclude` stay as they are, and go last."""
    apart = as_dims(() if exclude is None else exclude)
    given = [as_xtensor(x) for x in args]
    operands = agreed(given, apart)
    common = {d: n for d, n in sizes(operands).items() if d not in apart}
    results = []
    for x in operands:
        dims = (*common, *(d for d in apart if d in x.dims))
        values = _stretched(x, dims, common)
        for other in given:  # each result checks all lengths, since it may be used alone
            shape = [other.sizes.get(d) if d in common else None for d in dims]
            values = tensor.specify_shape(values, shape)
        results.append(labelled(values, dims))
    return tuple(results)


def concat(xtensors: Iterable[Any], dim: str) -> XTensorVariable:
    """The operands joined along `dim`, and broadcast along the others. A new `dim` comes first."""
    parts = agreed([as_xtensor(x) for x in xtensors], [dim])
    dims = union(parts)
    dims = dims if dim in dims else (dim, *dims)
    common = sizes(parts)
    pieces = [_stretched(x, dims, common | {dim: x.sizes.get(dim, 1)}) for x in parts]
    return labelled(tensor.concatenate(pieces, dims.index(dim)), dims)


def full_like(x: Any, fill_value: Any, dtype: Any = None) -> XTensorVariable:
    """The scalar `fill_value` with the dims and lengths of `x`, and by default its dtype."""
    x, value = as_xtensor(x), tensor.as_tensor_variable(plain(fill_value))
    if value.ndim:
        raise ValueError(f"the fill value must be a scalar, but {fill_value!r} is {value.type}")
    filling = tensor.cast(plain(fill_value), x.dtype if dtype is None else dtype)
    return labelled(tensor.fill(x.values, filling), x.dims)


def ones_like(x: Any, dtype: Any = None) -> XTensorVariable:
    """Ones with the dims and lengths of `x`, and by default its dtype."""
    return full_like(x, 1, dtype)


def zeros_like(x: Any, dtype: Any = None) -> XTensorVariable:
    """Zeros with the dims and lengths of `x`, and by default its dtype."""
    return full_like(x, 0, dtype)
