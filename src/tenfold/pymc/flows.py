"""nutpie's normalizing flows over our native density.

nutpie would differentiate the density in JAX. Here JAX runs only the flow, so any model will do.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from importlib import import_module
from inspect import signature
from typing import Any

import numpy as np

# Gives the log density and its gradient, or None where either is not finite.
Evaluate = Callable[[np.ndarray], tuple[float, np.ndarray] | None]
_TRAININGS = 2  # of a flow that is fitted again to the tuning draws


def adapter_maker(options: Mapping[str, Any]) -> Any:
    """nutpie's, with these options. Its import takes seconds."""
    try:
        make = import_module("nutpie.transform_adapter").make_transform_adapter
    except ImportError as error:
        raise ImportError(
            f'a normalizing flow needs more packages: pip install "tenfold[flows]" ({error})'
        ) from error
    if unknown := options.keys() - signature(make).parameters.keys():
        raise TypeError(f"transform_adapt has no option {min(unknown)}")
    return make(**options)


def _in_float64(method: Callable[..., Any]) -> Callable[..., Any]:
    """nutpie reports an error of ours only as a panic, so the flow keeps it."""

    def call(flow: Flow, *arguments: Any) -> Any:
        try:
            with flow.jax.enable_x64(True):
                return method(flow, *arguments)
        except Exception as error:
            flow.error = error
            raise

    return call


class Flow:
    """The transformation of one chain. nutpie calls it to start it, and then calls its methods."""

    def __init__(self, evaluate: Evaluate, options: Mapping[str, Any]) -> None:
        self.jax = import_module("jax")
        self.error: Exception | None = None
        self._evaluate, self._options = evaluate, options
        self._adapter: Any = None
        self._is_fitted = False

    @_in_float64
    def __call__(self, seed: int, position: np.ndarray, gradient: np.ndarray, chain: int) -> Flow:
        if not self._is_fitted:
            make = adapter_maker(self._options)
            self._adapter = make(seed, position, gradient, chain, logp_fn=None)
        return self

    @_in_float64
    def fit(self, seed: int, positions: Sequence[Any], gradients: Sequence[Any], logp: Any) -> None:
        """Train on the draws of an earlier tuning, and keep the result through any later start."""
        make = adapter_maker({**self._options, "initial_skip": 0})
        self._adapter = make(seed, positions[-1], gradients[-1], 0, logp_fn=None)
        for turn in range(make.keywords["num_diag_windows"] + _TRAININGS):
            self._adapter.update(seed + turn, positions, gradients, logp)
        self._is_fitted = True

    @property
    def transformation_id(self) -> int:
        return int(self._adapter.transformation_id)

    @_in_float64
    def update(self, *draws: Any) -> None:
        self._adapter.update(*draws)

    @_in_float64
    def inv_transform(self, position: np.ndarray, gradient: np.ndarray) -> Any:
        return self._adapter.inv_transform(position, gradient)

    @_in_float64
    def init_from_transformed_position(self, transformed: np.ndarray) -> tuple[Any, ...]:
        position, half_way = self._adapter.init_from_transformed_position_part1(transformed)
        value, gradient = self._density(position)
        log_det, pulled = self._adapter.init_from_transformed_position_part2(half_way, gradient)
        return value, log_det, position, gradient, pulled

    @_in_float64
    def init_from_untransformed_position(self, position: np.ndarray) -> tuple[Any, ...]:
        value, gradient = self._density(position)
        log_det, transformed, pulled = self._adapter.inv_transform(position, gradient)
        return value, float(log_det), gradient, transformed, pulled

    def _density(self, position: np.ndarray) -> tuple[float, np.ndarray]:
        """NaN is a divergence to nutpie, where an exception would end the chain."""
        return self._evaluate(position) or (np.nan, np.full(position.size, np.nan))
