"""xarray's indexing, for reading and for writing, as one NumPy key on a transposed tensor.

Arrays of indices meet by name: pointwise where they share a dim, and as an outer product where
they do not. A bare vector takes the name of the axis that it indexes.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

from tenfold import tensor
from tenfold.graph.named import is_data_array, plain
from tenfold.graph.nodes import Variable
from tenfold.ops.views import transpose
from tenfold.tensor.indexing import true_positions, write
from tenfold.xtensor.alignment import agreed, arranged, by_dim, present, union
from tenfold.xtensor.type import Dims, XTensorVariable, as_xtensor, labelled

_WHOLE = slice(None)


class _Selection(NamedTuple):
    """`source[key]` has the axes `picked`. `source` is the whole, with its axes in `order`."""

    whole: Dims
    order: Dims
    source: Variable
    key: tuple[Any, ...]
    picked: Dims


def getitem(x: XTensorVariable, key: Any) -> XTensorVariable:
    if isinstance(key, Mapping):
        return isel(x, key)
    items = list(key) if isinstance(key, tuple) else [key]
    gaps = [k for k, item in enumerate(items) if item is ...]
    if len(gaps) > 1 or len(items) - len(gaps) > x.ndim:
        raise IndexError(f"too many indices or ellipses for the dims {x.dims} of {x!r}")
    for k in gaps:
        items[k : k + 1] = [_WHOLE] * (x.ndim - len(items) + 1)
    return isel(x, dict(zip(x.dims, items)))


def isel(
    x: XTensorVariable,
    indexers: Mapping[str, Any] | None = None,
    drop: bool = False,
    missing_dims: str = "raise",
    **indexers_kwargs: Any,
) -> XTensorVariable:
    """The part that an integer, a slice, an array of integers or a mask selects along each dim."""
    given = by_dim(indexers, indexers_kwargs)
    items: dict[str, Any] = dict.fromkeys(x.dims, _WHOLE)
    for dim in present(x, given, missing_dims):
        items[dim] = _item(given[dim], dim)
        if isinstance(items[dim], XTensorVariable) and items[dim].dtype == "bool":
            x, items[dim] = _unmasked(x, items[dim], dim)
    selection = _selection(x, items)
    part = labelled(selection.source[selection.key], selection.picked)
    mentions = (getattr(item, "dims", (dim,)) for dim, item in items.items())
    dims = dict.fromkeys(dim for some in mentions for dim in some if dim in part.dims)
    result = labelled(arranged(part, dims), dims)
    vars(result)["_selection"] = selection
    return result


def _item(given: Any, dim: str) -> slice | XTensorVariable:
    if isinstance(given, slice):
        return slice(plain(given.start), plain(given.stop), plain(given.step))
    if given is None or given is ...:
        raise TypeError(f"{given} cannot index the dim {dim!r}; expand_dims adds an axis")
    if isinstance(given, XTensorVariable) or is_data_array(given):
        return as_xtensor(given)
    if isinstance(given, tuple) and len(given) == 2 and isinstance(given[0], str | tuple | list):
        return as_xtensor(given[1], given[0])
    is_empty = isinstance(given, list | tuple) and not given
    values = tensor.as_tensor_variable(given, dtype="int64" if is_empty else None)
    if values.ndim > 1:
        raise IndexError(f"the index of {dim!r} has {values.ndim} axes, so it needs dims")
    return as_xtensor(values, [dim] * values.ndim)


def _unmasked(
    x: XTensorVariable, mask: XTensorVariable, dim: str
) -> tuple[XTensorVariable, XTensorVariable]:
    """`x`, required to be as long as the mask, and the positions where that holds."""
    if mask.dims != (dim,):
        raise IndexError(f"a mask for {dim!r} must have just that dim, but has {mask.dims}")
    shape = [mask.sizes.get(d) for d in x.dims]
    (positions,) = true_positions(mask.values)
    return labelled(tensor.specify_shape(x.values, shape), x.dims), labelled(positions, [dim])


def _selection(x: XTensorVariable, items: Mapping[str, Any]) -> _Selection:
    arrays = {dim: item for dim, item in items.items() if not isinstance(item, slice)}
    gained = union(arrays.values())
    for dim in gained:
        if isinstance(items.get(dim), slice):  # it moves in step with arrays of its name
            arrays[dim] = labelled(tensor.arange(x.sizes[dim])[items[dim]], [dim])
    sliced = union([x], arrays)
    # With no array among them the order is free, and the tensor's own keeps a plain slice.
    order = (*arrays, *sliced) if gained else x.dims
    indices = dict(zip(arrays, agreed(list(arrays.values()))))
    key = {
        dim: arranged(item, gained) if item.ndim else item.values for dim, item in indices.items()
    }
    spelled = tuple(key.get(dim, items[dim]) for dim in order)
    return _Selection(x.dims, order, arranged(x, order), spelled, gained + sliced)


def written(part: XTensorVariable, value: Any, add: bool) -> XTensorVariable:
    """A copy of what `part` was selected from, with `value` put in that part or added to it."""
    if "_selection" not in vars(part):
        raise ValueError(f"expected the result of indexing, such as x.isel(a=0), but got {part!r}")
    whole, order, source, key, picked = vars(part)["_selection"]
    if type(value) not in (bool, int, float):
        if not isinstance(value, XTensorVariable) and not is_data_array(value):
            value = tensor.as_tensor_variable(value)
            value = as_xtensor(value, part.dims if value.ndim else ())
        value = as_xtensor(value)
        present(part, value.dims, "raise")
        shape = [part.sizes[dim] for dim in value.dims]
        value = arranged(labelled(tensor.specify_shape(value.values, shape), value.dims), picked)
    return labelled(transpose(write(source, key, value, add), map(order.index, whole)), whole)
