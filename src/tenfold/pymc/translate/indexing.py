"""Reading and writing by index. Each op becomes a NumPy key, which the tensor layer lowers."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from pytensor.tensor.subtensor import indices_from_subtensor
from pytensor.tensor.type_other import MakeSlice

import tenfold.tensor as tt
from tenfold.graph.nodes import Constant, Variable
from tenfold.ops.elementwise import cast
from tenfold.ops.slicing import WHOLE, Slice, python_key, take_slice
from tenfold.ops.views import specify_shape
from tenfold.pymc.translate.rules import translates
from tenfold.pymc.translate.stretching import common_lengths, stretched, stretched_together
from tenfold.pymc.translate.translation import Site
from tenfold.pymc.translate.values import is_opaque, known
from tenfold.tensor.indexing import index, write


def _key(site: Site, x: Variable, indices: Sequence[Any], idx_list: Any) -> tuple[Any, ...] | None:
    """The key of an indexing node, or None if part of it is opaque until the call."""
    if is_opaque(x):
        return None
    if idx_list is not None:
        key: list[Any] = list(indices_from_subtensor(list(indices), idx_list))
    else:  # the advanced ops of PyTensor 2 take slices and None as inputs
        key = list(indices)
        for k, foreign in enumerate(site.node.inputs[len(site.node.inputs) - len(key) :]):
            if is_opaque(key[k]) and not isinstance(key[k], Constant):
                if not foreign.owner or type(foreign.owner.op) is not MakeSlice:
                    return None
                key[k] = slice(*site.translation(foreign.owner.inputs))
    return _broadcasting([*map(_plain, key)], x)


def _broadcasting(key: Sequence[Any], x: Variable) -> tuple[Any, ...]:
    """The key with its arrays stretched to each other. A mask among them becomes positions."""
    if sum(isinstance(entry, Variable) and entry.ndim > 0 for entry in key) < 2:
        return tuple(key)
    spelled: list[Any] = []
    for entry in key:
        if isinstance(entry, Variable) and entry.dtype == "bool":
            axis = sum(earlier is not None for earlier in spelled)
            spelled += tt.nonzero(specify_shape(entry, x.lengths[axis : axis + entry.ndim]))
        else:
            spelled.append(entry)
    arrays = {k: entry for k, entry in enumerate(spelled) if isinstance(entry, Variable)}
    arrays = dict(zip(arrays, stretched_together(list(arrays.values()))))
    return tuple(arrays.get(k, entry) for k, entry in enumerate(spelled))


def _plain(entry: Any) -> Any:
    """An entry of a key, with Python's integers for those that are known."""
    if isinstance(entry, slice):
        return slice(_plain(entry.start), _plain(entry.stop), _plain(entry.step))
    if not isinstance(entry, Variable):
        return entry
    if is_opaque(entry):
        return entry.data
    value = None if entry.ndim or entry.dtype == "bool" else known(entry)
    return entry if value is None else value


def _is_static(entry: Any) -> bool:
    parts = (entry.start, entry.stop, entry.step) if isinstance(entry, slice) else (entry,)
    return entry is not None and not any(isinstance(part, Variable) for part in parts)


@translates("Subtensor AdvancedSubtensor AdvancedSubtensor1", opaque=True, ignores="sparse_grad")
def read(site: Site, x: Variable, *indices: Variable, idx_list: Any = None) -> Any:
    translation, key = site.translation, _key(site, x, indices, idx_list)
    if key is None:
        return None
    entries = translation.known_entries(x)
    if entries is not None and len(key) == 1 and _is_static(key[0]):
        chosen = entries[key[0]]
        return translation.vector(chosen, x.dtype) if isinstance(chosen, list) else chosen
    result = index(x, key)
    history = translation.findings.histories.get(x)
    if history and isinstance(result, Slice) and result.args == (x,):
        first, *others = result.op.spec
        if (part := history.part(first)) is not None:
            return take_slice(part, python_key((*[WHOLE] * (part.ndim - len(others)), *others), ()))
    return result


@translates("IncSubtensor AdvancedIncSubtensor AdvancedIncSubtensor1", opaque=True)
def written(
    site: Site,
    x: Variable,
    y: Variable,
    *indices: Variable,
    set_instead_of_inc: bool,
    idx_list: Any = None,
    ignore_duplicates: bool = False,
) -> Any:
    key = _key(site, x, indices, idx_list)
    if key is None or is_opaque(y):
        return None
    add, entries = not set_instead_of_inc, site.translation.known_entries(x)
    if entries and not add and len(key) == 1 and type(key[0]) is int and not y.ndim:
        entries = list(entries)  # a shape with one length changed
        entries[key[0]] = y
        return site.translation.vector(entries, x.dtype)
    if None in y.type.shape and not _picks_rows(key):
        y = stretched(y, index(x, key).lengths)
    if add and ignore_duplicates:
        y, add = index(x, key) + y, False
    return write(x, key, cast(y, x.dtype), add=add)


def _picks_rows(key: tuple[Any, ...]) -> bool:
    """With one vector of positions, PyTensor refuses a value that broadcasts only as it runs."""
    (first, *others) = key or (None,)
    return not others and isinstance(first, Variable) and first.ndim == 1 and first.dtype != "bool"


@translates("Nonzero")
def nonzero(site: Site, x: Variable) -> Any:
    return tt.nonzero(x)


@translates("UnravelIndex")
def unravel_index(site: Site, flat: Variable, lengths: Variable, *, order: str) -> Any:
    shape = site.translation.entries(lengths, len(site.node.outputs))
    return tt.unravel_index(flat, shape, order=order)


@translates("RavelMultiIndex")
def ravel_multi_index(site: Site, *inputs: Variable, mode: Any, order: str) -> Any:
    shape = site.translation.entries(inputs[-1], len(inputs) - 1)
    return tt.ravel_multi_index(stretched_together(inputs[:-1]), shape, mode=mode, order=order)


@translates("Choose")
def choose(site: Site, choice: Variable, options: Variable, *, mode: str) -> Any:
    lengths = common_lengths([choice.lengths, options.lengths[1:]])
    items = lengths[len(lengths) - options.ndim + 1 :]
    return tt.choose(stretched(choice, lengths), stretched(options, items), mode=mode)


@translates("PermuteRowElements")
def permute_rows(site: Site, x: Variable, order: Variable, *, inverse: bool) -> Any:
    x, order = stretched_together([x, order], [1, 1])
    return tt.take_along_axis(x, tt.inverse_permutation(order) if inverse else order, -1)
