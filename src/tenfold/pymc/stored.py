"""What was made from a model, kept on disk under a name from its key.

Like any entry of the cache it holds neither the user's data nor their lines. It cites both by their
places in the model, and is read beside a model of the same key.
"""

from __future__ import annotations

import io
import pickle
from collections.abc import Sequence
from typing import Any

import numpy as np

from tenfold.compile import cache
from tenfold.compile.entries import EntryWriter
from tenfold.data.constants import is_hidden, same_bits
from tenfold.graph.origin import NOWHERE, Origin
from tenfold.pymc.identity import Datum, ModelKey
from tenfold.pymc.translate.origins import caller, noted_origin


class Shelf:
    """The place for one thing that is made from a model.

    Args:
        frozen: The data that it may hold.
        parts: All else that it depends on, the digests of `frozen` among that.

    Attributes:
        name: None if the model has no sound key. The shelf then stays empty.
    """

    def __init__(self, key: ModelKey, frozen: Sequence[Datum], *parts: object) -> None:
        self._frozen = [datum.array for datum in frozen]
        self._lines: dict[tuple[str, int], int] = {}
        origins = map(noted_origin, key.nodes)
        places = [x and self._lines.setdefault((x.file, x.line), len(self._lines)) for x in origins]
        self.name = key.for_cache(places, *parts)
        self._caller = caller()

    def load(self) -> Any:
        """What is there, or None."""
        stored = self.name and cache.load(self.name)
        if not stored:
            return None
        lines = [*self._lines, (self._caller.file, self._caller.line)]
        return _Reader(stored, lines, self._frozen).load()

    def store(self, contents: Any) -> None:
        """Keep graphs of primitives, in any plain container, unless that would store data."""
        if self.name is None:
            return
        stream = io.BytesIO()
        writer = _Writer(stream, self._lines, self._frozen)
        writer.dump(contents)
        if not writer.holds_data:
            cache.store(self.name, stream.getvalue())


class _Writer(EntryWriter):
    def __init__(
        self, stream: io.BytesIO, lines: dict[tuple[str, int], int], arrays: Sequence[np.ndarray]
    ) -> None:
        super().__init__(stream, {})
        self.lines, self.arrays, self.holds_data = lines, arrays, False

    def reducer_override(self, item: Any) -> Any:
        if type(item) is Origin:
            place = None if item is NOWHERE else self.lines.get((item.file, item.line), -1)
            return _line, (place,)
        if type(item) is np.ndarray and is_hidden(item):
            return self._citation(item)
        return super().reducer_override(item)

    def _citation(self, array: np.ndarray) -> Any:
        """PyMC casts, reshapes and transposes constants as it builds a density."""
        for number, source in enumerate(self.arrays):
            for turned in (False, True) if source.size == array.size else ():
                recipe = number, turned, array.dtype.name, array.shape
                rebuilt = _rebuilt(self.arrays, *recipe)
                if rebuilt.dtype == array.dtype and same_bits(rebuilt, array):
                    return _array, recipe
        self.holds_data = True
        return tuple, ()


class _Reader(pickle.Unpickler):
    def __init__(
        self, stored: bytes, lines: Sequence[tuple[str, int]], arrays: Sequence[np.ndarray]
    ) -> None:
        super().__init__(io.BytesIO(stored))
        self.citations = {
            _line: lambda place: NOWHERE if place is None else Origin(*lines[place]),
            _array: lambda *recipe: _own(_rebuilt(arrays, *recipe)),
        }

    def find_class(self, module: str, name: str) -> Any:
        found = super().find_class(module, name)
        return self.citations[found] if found is _line or found is _array else found


def _rebuilt(
    arrays: Sequence[np.ndarray], number: int, turned: bool, dtype: str, shape: tuple[int, ...]
) -> np.ndarray:
    source = arrays[number].T if turned else arrays[number]
    if source.dtype.kind not in "biuf":
        return source.reshape(shape)
    with np.errstate(all="ignore"):
        return source.astype(dtype, copy=False).reshape(shape)


def _own(array: np.ndarray) -> np.ndarray:
    """A copy that the user cannot change, and that a constant need not copy again."""
    array = array.copy("K")
    array.flags.writeable = False
    return array


def _line(place: int | None) -> Any:
    raise pickle.UnpicklingError("this entry of the cache can be read only beside its model")


def _array(*recipe: Any) -> Any:
    return _line(None)
