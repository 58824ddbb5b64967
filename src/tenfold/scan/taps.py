"""The arguments of `scan` as plain sequences and states: one for each tap."""

from __future__ import annotations

import operator
from collections.abc import Mapping
from typing import Any, NamedTuple

from tenfold.control.closure import is_plain
from tenfold.control.delays import Delays
from tenfold.graph.nodes import Variable
from tenfold.ops.slicing import take_slice
from tenfold.scan.step import as_value


def as_list(given: Any) -> list[Any]:
    return [] if given is None else list(given) if isinstance(given, list | tuple) else [given]


def tapped_sequences(given: Any, backwards: bool) -> list[Variable]:
    """One entry of `sequences`, as a view for each tap whose rows are read in order."""
    entry = _entry(given, "input", "sequences")
    sequence, taps = as_value(entry["input"]), _taps(entry, 0)
    if not sequence.ndim:
        raise TypeError(f"a sequence needs an axis to loop over, but {sequence!r} is a scalar")
    before, after = min(0, *taps), max(0, *taps)
    views = [take_slice(sequence, [slice(k - before or None, k - after or None)]) for k in taps]
    return [take_slice(view, [slice(None, None, -1)]) for view in views] if backwards else views


class History(NamedTuple):
    """The earlier values of a recurrent output, and the taps that a step takes, in its order."""

    delays: Delays
    taps: list[int]

    @property
    def traced(self) -> bool:
        """Whether `scan` returns every value. Of a generator it returns only the last."""
        return is_plain(self.delays.states[-1])


def history(given: Any) -> History | None:
    """One entry of `outputs_info`, or None for an output that is not fed back."""
    entry = _entry(given, "initial", "outputs_info")
    if entry.get("initial") is None:
        if entry.get("taps") is not None:
            raise ValueError(f"an output with taps needs an initial value: {given!r}")
        return None
    first, taps = as_value(entry["initial"]), _taps(entry, -1)
    if max(taps) >= 0 or len(set(taps)) < len(taps):
        raise ValueError(f"the taps of an output must be negative and distinct, not {taps}")
    depth = -min(taps)
    if taps == [-1]:
        state = first.type(first.name and f"{first.name}[t-1]")
        return History(Delays([first], [state], taps), taps)
    if not first.ndim or (isinstance(first.lengths[0], int) and first.lengths[0] < depth):
        raise ValueError(f"taps {taps} need {depth} initial rows, but {first!r} is {first.type}")
    return History(Delays.of(first, taps), taps)


def _entry(given: Any, key: str, argument: str) -> Mapping[str, Any]:
    if not isinstance(given, Mapping):
        return {key: given}
    if unknown := [name for name in given if name not in (key, "taps")]:
        raise ValueError(f"a dict in {argument} has the keys {key!r} and 'taps', not {unknown}")
    return {key: None, **given}


def _taps(entry: Mapping[str, Any], default: int) -> list[int]:
    return [operator.index(tap) for tap in as_list(entry.get("taps"))] or [default]
