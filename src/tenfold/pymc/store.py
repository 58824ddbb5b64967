"""Writing a trace to one of nutpie's Zarr stores, as it is drawn.

nutpie itself would write each chain's flat draws. So they are written here, under the model's
names. Zarr is slow to import, and is imported only for a run that has a store.
"""

from __future__ import annotations

import threading
from collections.abc import Mapping, Sequence
from math import prod
from typing import Any

import numpy as np
import nutpie
import xarray

_KINDS = ("LocalStore", "S3Store", "GCSStore", "AzureStore", "HTTPStore")
_CHUNK_BYTES, _CHUNK_DRAWS = 1 << 22, 4096  # the most of either


def blank(dtype: np.dtype[Any]) -> Any:
    """What stands for a value that is missing."""
    return {"f": np.nan, "O": "", "b": False}.get(dtype.kind, 0)


class Store:
    """Opens the store at once, so that one that cannot be written fails before the sampling.

    No chunk holds two chains, so each chain's thread writes without regard to the others.
    """

    def __init__(self, store: Any) -> None:
        import obstore.store
        import zarr

        # nutpie's classes only describe a store. Those of the same names in obstore can write.
        kinds = {getattr(nutpie.zarr_store, name): getattr(obstore.store, name) for name in _KINDS}
        if type(store) not in kinds:
            raise TypeError(f"zarr_store is one of {_KINDS} in nutpie.zarr_store, not {store!r}")
        arguments, keywords = store.__getnewargs_ex__()
        opened = kinds[type(store)](*arguments, **keywords)
        self._store: Any = zarr.storage.ObjectStore(opened)
        if isinstance(opened, obstore.store.LocalStore) and opened.prefix:
            # obstore would leave the folders of replaced arrays, of which every reader warns.
            self._store = zarr.storage.LocalStore(opened.prefix)
        self._root = zarr.open_group(self._store, mode="a", use_consolidated=False)
        self._lock = threading.Lock()
        self._groups: dict[str, xarray.Dataset] = {}
        self._arrays: dict[str, dict[str, Any]] = {}

    def begin(self, groups: Mapping[str, Any], chains: int, tune: int, draws: int) -> None:
        """Replace these groups, which hold no draws yet. Whatever else the store holds stays."""
        for name, dataset in groups.items():
            variables = {}
            if name.endswith(("posterior", "sample_stats")):
                variables, self._arrays[name] = dict(dataset.data_vars), {}
                count = tune if name.startswith("warmup_") else draws
                axes = {"chain": np.arange(chains), "draw": np.arange(count)}
                dataset = dataset.drop_vars(variables).assign_coords(axes)
            self._groups[name] = dataset
            dataset.to_zarr(self._store, group=name, mode="w", consolidated=False)
            for variable, empty in variables.items():
                self._array(name, variable, empty.values, empty.dims[2:])

    def put(self, group: str, arrays: Mapping[str, np.ndarray], chain: int, first: int) -> None:
        """Write draws of one chain, from `first` on. The arrays have an axis for that chain."""
        for name, values in arrays.items():
            array = self._array(group, name, values)
            if values.size:
                array[chain : chain + 1, first : first + values.shape[1]] = values

    def finish(self, seconds: float) -> dict[str, xarray.Dataset]:
        """The groups, whose draws are read only when they are used."""
        groups = {}
        for name, dataset in self._groups.items():
            self._root[name].attrs["sampling_time"] = seconds
            if name in self._arrays:
                stored = xarray.open_zarr(self._store, name, chunks=None, consolidated=False)
                dataset = dataset.assign({key: stored.variables[key] for key in self._arrays[name]})
            groups[name] = dataset.assign_attrs(sampling_time=seconds)
        return groups

    def _array(self, group: str, name: str, like: np.ndarray, axes: Sequence[Any] = ()) -> Any:
        """Made when it is first met, since only the draws tell which statistics there are."""
        with self._lock:
            if name not in self._arrays[group]:
                sizes, shape = self._groups[group].sizes, like.shape[2:]
                axes = axes or [f"{name}_dim_{k}" for k in range(len(shape))]
                draws = min(_CHUNK_BYTES // (8 * max(prod(shape), 1)), _CHUNK_DRAWS, sizes["draw"])
                self._arrays[group][name] = self._root.create_array(
                    f"{group}/{name}",
                    shape=(sizes["chain"], sizes["draw"], *shape),
                    chunks=tuple(max(n, 1) for n in (1, draws, *shape)),
                    dtype=str if like.dtype.hasobject else like.dtype,
                    fill_value=blank(like.dtype),
                    compressors=None if like.dtype.kind == "f" else "auto",  # draws are noise
                    dimension_names=("chain", "draw", *axes),
                )
            return self._arrays[group][name]
