"""Whether a checkpoint is of this model, judged so that the answer outlives a release.

A model's graph changes with PyMC, and its key with Tenfold. What lasts is the layout of a position,
the values of the named data, and what the log density does. The key adds only what it can tell
while no release has changed. Checkpoints hold these descriptions, so their meaning is fixed.
"""

from __future__ import annotations

import hashlib
from collections.abc import Mapping, Sequence
from importlib import metadata
from math import prod
from typing import Any

import numpy as np
import scipy.sparse
from pymc.backends.arviz import find_constants, find_observations

from tenfold.pymc.identity import ModelKey
from tenfold.pymc.nuts import Block, Pointers

_PACKAGES = "tenfold", "pymc", "pytensor", "numpy", "scipy"
_PROBES, _ATTEMPTS = 3, 30
# How far a slope may move, relative to its size: by rounding, by another release's algorithms, or
# in single precision. And how far the log density may bend over a chain's draws.
_SAME_RELEASES, _OTHER_RELEASES, _SINGLE = 1e-8, 1e-4, 1e-3
_BEND = 0.01


class Likeness:
    """The present model, to describe and to compare with a description."""

    def __init__(self, model: Any, shapes: Sequence[tuple[int, ...]], pointers: Pointers) -> None:
        self._pointers = pointers
        values = [model.rvs_to_values[x] for x in model.free_RVs]
        self._is_single = any(value.dtype != "float64" for value in values)
        named = find_constants(model) | find_observations(model)
        key = ModelKey(model)
        self.description: dict[str, Any] = {
            "variables": [[x.name, list(shape)] for x, shape in zip(model.free_RVs, shapes)],
            "data": {name: _digest(array) for name, array in named.items()},
            "releases": {name: _release(name) for name in _PACKAGES},
            "structure": key.structure,
            "arrays": [[datum.name, _digest(datum.array)] for datum in key.data],
        }

    def probes(self, start: np.ndarray) -> dict[str, np.ndarray]:
        """The gradient at `start` and near it, with the size of its rounding errors."""
        generator, found = np.random.default_rng(0), []
        for attempt in range(_ATTEMPTS):
            position = start + generator.uniform(-1, 1, start.size) * bool(attempt) / 1.3**attempt
            nudged = position * (1 + 1e-13 * generator.uniform(-1, 1, start.size))
            if here := self._pointers.evaluate(position):
                near = self._pointers.evaluate(nudged) or here
                found.append((position, here[1], abs(near[1] - here[1])))
            if len(found) == _PROBES:
                break
        return dict(zip(("positions", "gradients", "errors"), map(np.array, zip(*found))))

    def difference(self, stored: Mapping[str, Any], probes: Mapping[str, Any]) -> str | None:
        """In words, the first way in which the stored model is not this one."""
        own = self.description
        for name, digest in stored["data"].items():
            if own["data"].get(name, digest) != digest:
                return f"other data: the values of {name} differ"
        if fault := _layout_difference(stored["variables"], own["variables"]):
            return f"another model: {fault}"
        same_releases = stored["releases"] == own["releases"]
        if same_releases and stored["structure"] == own["structure"]:
            for (name, digest), (_, present) in zip(stored["arrays"], own["arrays"]):
                if digest != present:
                    return f"other data: an array that {name} reads differs"
        tolerance = _SAME_RELEASES if same_releases else _OTHER_RELEASES
        if names := self._other_slopes(probes, _SINGLE if self._is_single else tolerance):
            return f"another model or other data: the log density differs in {', '.join(names)}"
        return None

    def explains(self, block: Block) -> bool:
        """Whether the log density at some of these draws is what it was, but for a constant.

        This finds what matters to the posterior, however small a part of the gradient it is.
        """
        rows = slice(None, None, max(len(block.positions) // 10, 1))
        found = [self._pointers.evaluate(position) for position in block.positions[rows]]
        stored = block.statistics["logp"][rows]
        changes = np.array([x[0] if x else np.nan for x in found]) - stored
        rounding = (1e-5 if self._is_single else 1e-11) * abs(stored).max()
        return bool(np.ptp(changes) <= _BEND + rounding + _OTHER_RELEASES * np.ptp(stored))

    def _other_slopes(self, probes: Mapping[str, Any], tolerance: float) -> list[str]:
        stored = probes["gradients"]
        found = [self._pointers.evaluate(position) for position in probes["positions"]]
        present = np.array([x[1] if x else np.full(stored.shape[1], np.nan) for x in found])
        allowed = tolerance * abs(stored).max(0) + 100 * probes["errors"].max(0)
        agrees = (abs(present - stored) <= allowed + 1e-12 * abs(stored).max()).all(0)
        names, end = [], 0
        for name, shape in self.description["variables"]:
            if not agrees[end : (end := end + prod(shape))].all():
                names.append(name)
        return names


def _layout_difference(stored: Sequence[Any], present: Sequence[Any]) -> str | None:
    before, now = dict(stored), dict(present)
    for name in before | now:
        if name not in now or name not in before:
            return f"only {'it' if name in before else 'this model'} has the variable {name}"
        if before[name] != now[name]:
            return f"{name} had the unconstrained shape {before[name]}, and has {now[name]}"
    return None if stored == present else f"its variables come in the order {', '.join(before)}"


def _release(package: str) -> str | None:
    return next((found.version for found in metadata.distributions(name=package)), None)


def _digest(value: Any) -> str:
    """Of the shape and the numbers, whatever their dtype, byte order and layout."""
    if scipy.sparse.issparse(value):
        value = scipy.sparse.csr_array(value, copy=True)
        value.sum_duplicates()
        value.eliminate_zeros()
        parts = value.shape, value.indptr, value.indices, value.data
        return hashlib.sha256(" ".join(map(_digest, parts)).encode()).hexdigest()
    array = np.asarray(value)
    digest = hashlib.sha256(" ".join(map(str, array.shape)).encode())
    if array.dtype.kind not in "biufc":
        digest.update(str(array.tolist()).encode())
        return digest.hexdigest()
    for part in (array.real, array.imag) if array.dtype.kind == "c" else (array,):
        numbers = np.ravel(part).astype("<f8")
        numbers += 0.0  # one zero, and one NaN
        numbers[np.isnan(numbers)] = np.nan
        digest.update(numbers.data)
    return digest.hexdigest()
