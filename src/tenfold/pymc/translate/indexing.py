"""Reading and writing by index. Each op becomes a NumPy key, which the tensor layer lowers."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from pytensor.tensor.subtensor import indices_from_subtensor

import tenfold.tensor as tt
from tenfold.graph.nodes import Constant, Variable
from tenfold.ops.elementwise import cast
from tenfold.ops.slicing import WHOLE, Slice
from tenfold.pymc.translate.rules import Site, translates
from tenfold.pymc.translate.values import is_opaque, known
from tenfold.tensor.indexing import index, write


def _key(site: Site, indices: Sequence[Any]) -> tuple[Any, ...] | None:
    """The key of an indexing node, or None if part of it is a slice that only a call gives."""
    if getattr(site.op, "idx_list", None) is not None:
        return tuple(map(_plain, indices_from_subtensor(list(indices), site.op.idx_list)))
    # The advanced ops of PyTensor 2 take slices and None as inputs.
    key = []
    for foreign, own in zip(site.node.inputs[len(site.node.inputs) - len(indices) :], indices):
        if not is_opaque(own) or isinstance(own, Constant):
            key.append(_plain(own))
        elif foreign.owner and type(foreign.owner.op).__name__ == "MakeSlice":
            key.append(_plain(slice(*site.translation(foreign.owner.inputs))))
        else:
            return None
    return tuple(key)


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


@translates("Subtensor", "AdvancedSubtensor", "AdvancedSubtensor1", opaque=True)
def read(site: Site, x: Variable, *indices: Variable) -> Any:
    translation, key = site.translation, _key(site, indices)
    if key is None or is_opaque(x):
        return None
    entries = translation.known_entries(x)
    if entries is not None and len(key) == 1 and _is_static(key[0]):
        chosen = entries[key[0]]
        return translation.vector(chosen, x.dtype) if isinstance(chosen, list) else chosen
    result = index(x, key)
    history = translation.findings.histories.get(x)
    if history and isinstance(result, Slice) and result.args == (x,):
        first, *others = result.op.spec
        if all(entry == WHOLE for entry in others) and (part := history.part(first)) is not None:
            return part
    return result


@translates("IncSubtensor", "AdvancedIncSubtensor", "AdvancedIncSubtensor1", opaque=True)
def written(site: Site, x: Variable, y: Variable, *indices: Variable) -> Any:
    key = _key(site, indices)
    if key is None or is_opaque(x) or is_opaque(y):
        return None
    y, add = cast(y, x.dtype), not site.op.set_instead_of_inc
    if add and getattr(site.op, "ignore_duplicates", False):
        y, add = index(x, key) + y, False
    return write(x, key, y, add=add)


@translates("Nonzero")
def nonzero(site: Site, x: Variable) -> Any:
    return tt.nonzero(x)


@translates("UnravelIndex")
def unravel_index(site: Site, flat: Variable, lengths: Variable) -> Any:
    shape = site.translation.entries(lengths, len(site.node.outputs))
    return tt.unravel_index(flat, shape, order=site.op.order)


@translates("RavelMultiIndex")
def ravel_multi_index(site: Site, *inputs: Variable) -> Any:
    shape = site.translation.entries(inputs[-1], len(inputs) - 1)
    return tt.ravel_multi_index(inputs[:-1], shape, mode=site.op.mode, order=site.op.order)


@translates("Choose")
def choose(site: Site, choice: Variable, options: Variable) -> Any:
    return tt.choose(choice, options, mode=site.op.mode)
