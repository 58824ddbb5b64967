"""xarray's rules: axes meet by name, in the order of first mention, and agree in length.

An axis of length 1 stretches in a plain tensor, but not here. Only a missing one does.
"""

from __future__ import annotations

import warnings
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

from tenfold.graph.nodes import Variable
from tenfold.ops.views import transpose
from tenfold.tensor.conversion import one_of
from tenfold.tensor.shapes import specify_shape
from tenfold.xtensor.type import Dims, Names, XTensorVariable, as_dims, labelled


def union(operands: Iterable[XTensorVariable], without: Collection[str] = ()) -> Dims:
    return tuple(dict.fromkeys(dim for x in operands for dim in x.dims if dim not in without))


def agreed(
    operands: Sequence[XTensorVariable], without: Collection[str] = ()
) -> list[XTensorVariable]:
    """The operands, such that a plain op on them will refuse unequal lengths under one name."""
    static: dict[str, tuple[int, XTensorVariable]] = {}
    for x in operands:
        for dim, n in zip(x.dims, x.values.type.shape):
            if n is not None and dim not in without:
                m, first = static.setdefault(dim, (n, x))
                if m != n:
                    raise ValueError(f"the dim {dim!r} has length {m} in {first!r}, {n} in {x!r}")
    units = {dim for dim, (n, _) in static.items() if n == 1}

    def checked(x: XTensorVariable) -> XTensorVariable:
        shape = [1 if d in units and n is None else None for d, n in zip(x.dims, x.type.shape)]
        return labelled(specify_shape(x.values, shape), x.dims) if any(shape) else x

    return [checked(x) if units else x for x in operands]


def arranged(x: XTensorVariable, dims: Iterable[str]) -> Variable:
    """The plain tensor with the axes `dims`. Those that `x` lacks have length 1."""
    return transpose(x.values, [x.dims.index(dim) if dim in x.dims else None for dim in dims])


def batched(
    operands: Sequence[XTensorVariable], cores: Sequence[Dims]
) -> tuple[Dims, list[Variable]]:
    """The dims that are in no core, and plain operands with those and then their own core."""
    in_cores = {dim for core in cores for dim in core}
    for x, core in zip(operands, cores):
        if in_cores.intersection(x.dims) != set(core):
            raise ValueError(
                f"of the dims {sorted(in_cores)}, {x!r} must have just {core}, but has {x.dims}"
            )
    batch = union(operands, in_cores)
    return batch, [arranged(x, batch + core) for x, core in zip(agreed(operands), cores)]


def sizes(operands: Sequence[XTensorVariable]) -> dict[str, Any]:
    """The length under each name, as an integer if any operand knows it."""
    found: dict[str, Any] = {}
    for x in operands:
        for (dim, size), n in zip(x.sizes.items(), x.values.type.shape):
            found[dim] = found.get(dim, size) if n is None else n
    return found


def axes_of(x: XTensorVariable, dim: Any) -> list[int]:
    """The positions of one dim, of several, or of all for None or `...`."""
    return [x.get_axis_num(d) for d in (x.dims if dim is None or dim is ... else as_dims(dim))]


def present(x: XTensorVariable, dims: Names, missing_dims: str) -> Dims:
    """Those of `dims` that `x` has. The others raise, warn or are ignored."""
    one_of("missing_dims", missing_dims, ("raise", "warn", "ignore"))
    names = as_dims(dims)
    if missing := [dim for dim in names if dim not in x.dims]:
        message = f"{x!r} has no dim {missing[0]!r}; its dims are {x.dims}"
        if missing_dims == "raise":
            raise ValueError(message)
        if missing_dims == "warn":
            warnings.warn(message, stacklevel=3)
    return tuple(dim for dim in names if dim in x.dims)


def by_dim(given: Mapping[str, Any] | None, keywords: Mapping[str, Any]) -> Mapping[str, Any]:
    """An argument that may come as a mapping or as keywords."""
    if given is not None and keywords:
        raise ValueError("give the dims either in a mapping or as keywords, not both")
    if not isinstance(given, Mapping | None):
        raise TypeError(f"expected a mapping from dims, not {given!r}")
    return keywords if given is None else given
