"""What was made from a model, kept on disk under a name from its key.

An entry cites the user's data and lines by their places in the model. But PyMC folds constants as
it builds a density, and what it makes of the data has no such place. So an entry is sealed with the
key, of which its name is only a hash: nobody can read it who does not have the same data already.
"""

from __future__ import annotations

import hashlib
import io
import pickle
from collections.abc import Sequence
from typing import Any

import numpy as np

from tenfold import tuning
from tenfold.compile import cache
from tenfold.compile.entries import EntryWriter
from tenfold.data.constants import is_hidden, same_bits
from tenfold.graph.origin import NOWHERE, Origin
from tenfold.pymc.identity import Datum, ModelKey
from tenfold.pymc.translate.origins import caller, noted_origin

_Lines = dict[tuple[str, int], int]


class Shelf:
    """The place for one thing that is made from a model.

    Args:
        frozen: The data that it may hold.
        parts: All else that it depends on, the digests of `frozen` among that.

    Attributes:
        name: None if the model has no sound key. The shelf then stays empty.
    """

    def __init__(self, key: ModelKey, frozen: Sequence[Datum], *parts: object) -> None:
        self._arrays = [datum.array for datum in frozen]
        self._lines: _Lines = {}
        origins = map(noted_origin, key.nodes)
        places = [x and self._lines.setdefault((x.file, x.line), len(self._lines)) for x in origins]
        self._secret = (key.for_cache(places, *parts) or "").encode()
        self.name = hashlib.sha256(self._secret).hexdigest() if self._secret else None

    def load(self) -> Any:
        """What is there, or None."""
        stored = self.name and cache.load(self.name)
        if not stored:
            return None
        call = caller()
        lines = [*self._lines, (call.file, call.line)]
        return _Reader(self._toggled(stored[:16], stored[16:]), lines, self._arrays).load()

    def store(self, contents: Any) -> None:
        """Keep graphs whose fingerprints have a digest, in any plain container."""
        if self.name is None:
            return
        stream = io.BytesIO()
        _Writer(stream, self._lines, self._arrays).dump(contents)
        if len(plain := stream.getvalue()) <= tuning.LARGEST_STORED_MODEL:
            salt = hashlib.sha256(self._secret + plain).digest()[:16]
            cache.store(self.name, salt + self._toggled(salt, plain))

    def _toggled(self, salt: bytes, contents: bytes) -> bytes:
        """Sealed if they were plain, and plain if they were sealed."""
        pad = hashlib.shake_256(self._secret + salt).digest(len(contents))
        return (np.frombuffer(contents, "uint8") ^ np.frombuffer(pad, "uint8")).tobytes()


class _Writer(EntryWriter):
    def __init__(self, stream: io.BytesIO, lines: _Lines, arrays: Sequence[np.ndarray]) -> None:
        super().__init__(stream, {})
        self.lines, self.arrays = lines, arrays

    def reducer_override(self, item: Any) -> Any:
        if type(item) is Origin:
            place = None if item is NOWHERE else self.lines.get((item.file, item.line), -1)
            return _line, (place,)
        if type(item) is np.ndarray and is_hidden(item):
            for number, source in enumerate(self.arrays):
                is_alike = (source.dtype, source.size) == (item.dtype, item.size)
                if is_alike and same_bits(source.reshape(item.shape), item):
                    return _array, (number, item.shape)
        return super().reducer_override(item)


class _Reader(pickle.Unpickler):
    def __init__(
        self, stored: bytes, lines: Sequence[tuple[str, int]], arrays: Sequence[np.ndarray]
    ) -> None:
        super().__init__(io.BytesIO(stored))
        self.citations = {
            _line: lambda place: NOWHERE if place is None else Origin(*lines[place]),
            _array: lambda number, shape: _own(arrays[number].reshape(shape)),
        }

    def find_class(self, module: str, name: str) -> Any:
        found = super().find_class(module, name)
        return self.citations[found] if found is _line or found is _array else found


def _own(array: np.ndarray) -> np.ndarray:
    """A copy that the user cannot change, and that a constant need not copy again."""
    array = array.copy("K")
    array.flags.writeable = False
    return array


def _line(*place: Any) -> Any:
    raise pickle.UnpicklingError("this entry of the cache can be read only beside its model")


def _array(*place: Any) -> Any:
    return _line(*place)
