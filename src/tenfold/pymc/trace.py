"""From chains to the result that `pm.sample` gives: a `DataTree`, or in PyMC 5 `InferenceData`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from math import prod
from typing import Any

import arviz
import numpy as np
import nutpie
import pandas as pd
import pymc
import xarray
from pymc.backends.arviz import find_constants, find_observations

from tenfold.graph.sparse import is_scipy_sparse
from tenfold.pymc.density import Field
from tenfold.pymc.nuts import Chain
from tenfold.pymc.request import Request
from tenfold.pymc.versions import PYMC_5

# Statistics keep nutpie's names, and these have PyMC's too.
_PYMC_NAMES = {
    "logp": "lp",
    "depth": "tree_depth",
    "maxdepth_reached": "reached_max_treedepth",
    "mean_tree_accept": "acceptance_rate",
}
_SAMPLE_AXES = ("chain", "draw")


def _usable(chains: Mapping[int, Chain], tune: int) -> tuple[dict[int, Chain], int]:
    """The chains and the common length that keep the most draws, when some were cut short."""
    lengths = sorted((len(chain.draws) for chain in chains.values()), reverse=True)
    _, length = max(((n - tune) * count, n) for count, n in enumerate(lengths, 1))
    return {k: chains[k] for k in sorted(chains) if len(chains[k].draws) >= length}, length


def groups(
    model: Any,
    fields: Sequence[Field],
    chains: Mapping[int, Chain],
    request: Request,
    seconds: float,
) -> dict[str, xarray.Dataset]:
    """The groups of the trace, by name."""
    chains, length = _usable(chains, request.tune)
    spans = {"": slice(request.tune, length)}
    if request.warmup:
        spans["warmup_"] = slice(request.tune)
    stated = {name: values for name, values in model.coords.items() if values is not None}
    coords = {
        name: pd.Index(values, tupleize_cols=False)
        for name, values in (stated | request.coords).items()
    }
    coords["chain"] = pd.Index(chains)
    dims = dict(model.named_vars_to_dims) | request.dims
    attributes = {
        "created_at": datetime.now(UTC).isoformat(),
        "inference_library": "nutpie",
        "inference_library_version": nutpie.__version__,
        "modeling_interface": "pymc",
        "modeling_interface_version": pymc.__version__,
        "backend": "tenfold",
        "sampling_time": seconds,
        "tuning_steps": request.tune,
    }

    def dataset(arrays: Mapping[str, Any], leading: Sequence[str], named: Mapping[str, Any]) -> Any:
        entries = {}
        used: dict[str, Any] = {}
        for name, array in arrays.items():
            given: list[Any] = [*named.get(name, ()), *[None] * np.ndim(array)]
            own = range(np.ndim(array) - len(leading))
            axes = [*leading, *(f"{name}_dim_{k}" if given[k] is None else given[k] for k in own)]
            entries[name] = (axes, array)
            used |= {a: coords.get(a, np.arange(n)) for a, n in zip(axes, np.shape(array))}
        return xarray.Dataset(entries, {a: (a, index) for a, index in used.items()}, attributes)

    found = {}
    for prefix, rows in spans.items():
        found[prefix + "posterior"] = dataset(variables(fields, chains, rows), _SAMPLE_AXES, dims)
        found[prefix + "sample_stats"] = dataset(statistics(chains, rows), _SAMPLE_AXES, {})
    for group, find in (("observed_data", find_observations), ("constant_data", find_constants)):
        # A dataset holds no sparse matrix, and a dense copy may not fit in memory.
        if arrays := {name: x for name, x in find(model).items() if not is_scipy_sparse(x)}:
            found[group] = dataset(arrays, (), dims)
    return found


def cut(whole: Mapping[str, Any], chains: Mapping[int, Chain], tune: int) -> dict[str, Any]:
    """Groups that have room for every draw, less what the chains did not come to fill."""
    chains, length = _usable(chains, tune)
    found = dict(whole)
    for name, dataset in whole.items():
        if name.endswith(("posterior", "sample_stats")):
            draws = slice(None if name.startswith("warmup_") else length - tune)
            found[name] = dataset.isel(chain=list(chains), draw=draws)
    return found


def assembled(groups: Mapping[str, Any]) -> Any:
    if PYMC_5:
        return arviz.InferenceData(**groups)
    tree = xarray.DataTree()  # `from_dict` would copy every group, twice
    tree.children = {name: xarray.DataTree(group) for name, group in groups.items()}
    return tree


def variables(fields: Sequence[Field], chains: Mapping[int, Chain], rows: slice) -> dict[str, Any]:
    arrays, offset = {}, 0
    for name, shape, dtype in fields:
        columns = slice(offset, offset := offset + prod(shape))
        flat = np.stack([chain.draws[rows, columns] for chain in chains.values()])
        arrays[name] = flat.reshape(*flat.shape[:2], *shape).astype(dtype, copy=False)
    return arrays


def statistics(chains: Mapping[int, Chain], rows: slice) -> dict[str, Any]:
    tables = [chain.statistics for chain in chains.values()]
    arrays = {}
    for name, example in {name: x for table in tables for name, x in table.items()}.items():
        if name not in _SAMPLE_AXES:
            columns = [t[name] if name in t else np.full_like(example, np.nan) for t in tables]
            arrays[name] = np.stack([column[rows] for column in columns])
    return arrays | {other: arrays[name] for name, other in _PYMC_NAMES.items() if name in arrays}
