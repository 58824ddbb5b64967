"""Writing a trace to one of nutpie's Zarr stores.

nutpie itself would write each chain's flat draws. So the finished trace is written here, under the
model's names. Zarr is slow to import, and is imported only for a run that has a store.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import nutpie

from tenfold.pymc.log import log

_KINDS = ("LocalStore", "S3Store", "GCSStore", "AzureStore", "HTTPStore")


class Store:
    """Opens the store at once, so that one that cannot be written fails before the sampling."""

    def __init__(self, store: Any) -> None:
        import obstore.store
        import zarr

        # nutpie's classes only describe a store. Those of the same names in obstore can write.
        kinds = {getattr(nutpie.zarr_store, name): getattr(obstore.store, name) for name in _KINDS}
        if type(store) not in kinds:
            raise TypeError(f"zarr_store is one of {_KINDS} in nutpie.zarr_store, not {store!r}")
        arguments, keywords = store.__getnewargs_ex__()
        self._store = zarr.storage.ObjectStore(kinds[type(store)](*arguments, **keywords))
        zarr.open_group(self._store, mode="a")
        log.info("zarr_store gets the trace when the sampling ends, not draw by draw")

    def write(self, groups: Mapping[str, Any]) -> None:
        """Replace these groups. Whatever else the store holds stays."""
        for name, dataset in groups.items():
            dataset.to_zarr(self._store, group=name, mode="w", consolidated=False)
