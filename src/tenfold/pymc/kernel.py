"""The tuned transition of a chain, found again from its tuning draws.

nutpie has no state to save. But its metric is a function of the later tuning draws and their
gradients, and its step size is a statistic. Nothing here reads a draw made after the tuning, so the
chain that goes on under this kernel is a Markov chain with the posterior as its law.
"""

from __future__ import annotations

import threading
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from tenfold.pymc.flows import Flow
from tenfold.pymc.nuts import Block, Pointers, run_blocks
from tenfold.pymc.relay import Metric

_WINDOW = 0.4, 0.85  # the part of the tuning from which nutpie's last metric comes, about
_ROWS = 100, 600  # the least and the most that the window is thinned to
_WINDOW_BYTES = 1 << 27
_TRIAL_DRAWS, _TRIALS = 25, 40
_SHORTFALL = 0.12  # of a trial's acceptance rate: three of its usual standard errors


class Kernel(NamedTuple):
    geometry: Metric | Flow
    step_size: float

    def settings(self, given: Mapping[str, Any], draws: int) -> dict[str, Any]:
        """nutpie insists on one tuning draw. That adapts nothing, so it is a draw like the rest."""
        fixed = {"step_size_adapt_method": repr(self.step_size)}
        return {**given, **fixed, "tune": 1, "draws": draws - 1}


class Tuning:
    """What a kernel needs of a chain's tuning draws, noted as they pass."""

    def __init__(self, pointers: Pointers, settings: Mapping[str, Any]) -> None:
        self._pointers, self._settings, self._tune = pointers, settings, settings["tune"]
        first, end = int(_WINDOW[0] * self._tune), int(np.ceil(_WINDOW[1] * self._tune))
        room = int(np.clip(_WINDOW_BYTES // (8 * pointers.n_position), *_ROWS))
        self._rows = range(first, end, -((first - end) // room))
        self._positions: list[np.ndarray] = []

    def note(self, first: int, block: Block) -> None:
        rows = range(first, min(first + len(block.positions), self._tune))
        self._positions += [block.positions[k - first].copy() for k in rows if k in self._rows]
        if rows:
            self._last = block.positions[len(rows) - 1].copy()
            self._step_size = float(block.statistics["step_size_bar"][len(rows) - 1])

    def kernel(self, seed: int, stop: threading.Event) -> Kernel:
        """The metric is near nutpie's, not equal to it. So a short trial may shrink the step."""
        kernel = Kernel(self._geometry(seed), self._step_size)
        if self._settings.get("step_size_adapt_method", "adam") not in ("adam", "dual_average"):
            return kernel  # the user has fixed it
        target = self._settings.get("target_accept", 0.8)
        for _ in range(_TRIALS):
            settings = kernel.settings(self._settings, _TRIAL_DRAWS)
            trial = self._pointers, self._last, seed, settings, None, stop, _TRIAL_DRAWS
            blocks = list(run_blocks(*trial, kernel.geometry))
            rate = blocks[0].statistics["mean_tree_accept"].mean() if blocks else 1
            if rate >= target - _SHORTFALL:
                break
            factor = float((1 - target) / (1 - rate)) ** 0.5  # rejections go with the step's square
            kernel = Kernel(kernel.geometry, kernel.step_size * factor)
        return kernel

    def _geometry(self, seed: int) -> Metric | Flow:
        pairs = [(x, self._pointers.evaluate(x)) for x in self._positions or [self._last]]
        positions, values, gradients = zip(*((x, *found) for x, found in pairs if found))
        settings = self._settings
        if settings.get("adaptation") == "flow":
            flow = Flow(self._pointers.evaluate, settings.get("transform_adapt", {}))
            flow.fit(seed % 2**31, list(positions), list(gradients), np.array(values))
            return flow
        return estimate_metric(np.array(positions), np.array(gradients), settings)


def estimate_metric(x: np.ndarray, gradients: np.ndarray, settings: Mapping[str, Any]) -> Metric:
    """The one under which the rows of `x` and of `gradients` vary alike, as for a unit normal."""
    x, gradients = x - x.mean(0), gradients - gradients.mean(0)
    adaptation = settings.get("adaptation")
    with np.errstate(all="ignore"):
        scales = x.std(0) if adaptation == "draw_diag" else np.sqrt(x.std(0) / gradients.std(0))
    for stand_in in (x.std(0), 1.0):  # where the density is linear, or the chain has not moved
        scales = np.where(np.isfinite(scales) & (scales > 0), scales, stand_in)
    scales = scales.clip(1e-10, 1e10)  # as nutpie does
    if adaptation != "low_rank":
        return Metric(scales, np.empty((0, len(scales))), np.empty(0))

    x, gradients = x / scales, gradients * scales
    basis, _ = np.linalg.qr(np.concatenate([x, gradients]).T)
    ridge = (settings.get("mass_matrix_gamma") or 1e-5) * np.eye(basis.shape[1])
    spread, curvature = ((rows @ basis).T @ (rows @ basis) + ridge for rows in (x, gradients))
    # The solution of `covariance @ curvature @ covariance == spread`.
    left, right = np.linalg.cholesky(curvature), np.linalg.cholesky(spread)
    _, singular, rotation = np.linalg.svd(left.T @ right)
    vectors, stretches, _ = np.linalg.svd(right @ rotation.T / np.sqrt(singular))
    cutoff = settings.get("mass_matrix_eigval_cutoff") or 2.0
    kept = (stretches**2 > cutoff) | (stretches**2 < 1 / cutoff)
    return Metric(scales, (basis @ vectors[:, kept]).T, stretches[kept])
