"""PyMC's functions that go through many draws, each with one native loop in place of its own.

PyMC's code still reads the arguments, chooses the variables and builds the result. It is shown a
trace of a single point, whose values are all the draws, so its loop turns once.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from inspect import signature
from math import prod
from types import SimpleNamespace
from typing import Any

import numpy as np
import pymc
import xarray
from pymc.backends.arviz import apply_function_over_dataset
from pymc.backends.base import MultiTrace
from pymc.progress_bar import create_simple_progress, default_progress_theme
from pymc.sampling.deterministic import compute_deterministics
from pymc.sampling.forward import (
    compile_forward_sampling_function,
    sample_posterior_predictive,
    sample_prior_predictive,
)
from pymc.stats.log_density import compute_log_density
from pytensor.compile.mode import get_mode

from tenfold.graph.passes import collection_paused
from tenfold.pymc.linker import TENFOLD
from tenfold.pymc.log import log
from tenfold.pymc.per_draw import PerDraw, per_draw
from tenfold.pymc.pointwise import Uncompiled, Untransformed
from tenfold.pymc.rebinding import LeftToPyMC, rebound

Arguments = dict[str, Any]
_SETTLED = {"allow_input_downcast": True, "accept_inplace": True}  # as PyMC sets them


class _Trace:
    """The draws of one call, and PyMC's helpers that read and collect them."""

    def __init__(self, title: str, progressbar: Any, theme: Any) -> None:
        self._title, self._bar = title, partial(create_simple_progress, progressbar, theme)
        self.trace_dict: dict[str, np.ndarray] = {}

    def helpers(self) -> dict[str, Any]:
        return {"dataset_to_point_list": self._as_one_point, "_DefaultTrace": lambda _: self}

    def _as_one_point(self, dataset: Any, sample_dims: Sequence[str]) -> Any:
        self._point = {name: dataset.variables[name] for name in dataset.data_vars}
        if not self._point or not all(isinstance(name, str) for name in self._point):
            raise LeftToPyMC("the trace has no variables, or one whose name is no text")
        first = dataset[next(iter(self._point))]
        self._dims = {dim: first[dim] for dim in sample_dims}
        self._count = prod(map(len, self._dims.values()))
        if not self._count:
            raise LeftToPyMC("the trace has no draws")
        return [self._point], self._dims

    def _stacked(self, draws: xarray.Variable) -> np.ndarray:
        values = draws.transpose(*self._dims, ...).values
        return values.reshape(self._count, *values.shape[len(self._dims) :])

    def results(self, work: PerDraw, seed: Any = None) -> list[np.ndarray]:
        if missing := [name for name in work.names if name not in self._point]:
            raise LeftToPyMC(f"the trace has no draws of {missing[0]}")
        draws = {name: self._stacked(self._point[name]) for name in work.names}
        bar = self._bar()
        with bar:
            task = bar.add_task(self._title, completed=0, total=self._count)
            results = work.run(self._count, draws, seed, lambda n: bar.update(task, completed=n))
            bar.update(task, refresh=True, completed=self._count)
        return results

    def insert(self, name: str, draws: Any, _: int) -> None:
        is_copied = isinstance(draws, xarray.Variable)
        self.trace_dict[name] = self._stacked(draws).copy() if is_copied else draws


def _apply(
    work: PerDraw,
    dataset: Any,
    *,
    progressbar: Any = True,
    progressbar_theme: Any = default_progress_theme,
    **options: Any,
) -> Any:
    trace = _Trace("Computing ...", progressbar, progressbar_theme)
    function: Any = lambda _: trace.results(work)
    function.f = SimpleNamespace()  # which PyMC tells to trust its input
    apply = rebound(apply_function_over_dataset, **trace.helpers())
    return apply(function, dataset, progressbar=False, **options)


def _log_density(arguments: Arguments) -> Any:
    helpers = {"remove_value_transforms": Untransformed, "apply_function_over_dataset": _apply}
    return rebound(compute_log_density, **helpers)(**arguments)


def _deterministics(arguments: Arguments) -> Any:
    model = Uncompiled(pymc.modelcontext(arguments["model"]))
    helpers = {"modelcontext": lambda _: model, "apply_function_over_dataset": _apply}
    return rebound(compute_deterministics, **helpers)(**arguments)


class _Forward:
    """Takes the place of the compile in `compile_forward_sampling_function`."""

    def __init__(self) -> None:
        self._choose = rebound(compile_forward_sampling_function, compile=self._compile)

    def compile_forward_sampling_function(
        self, *args: Any, model: Any = None, **kwargs: Any
    ) -> Any:
        self._model = model or pymc.Model.get_context(error_if_none=False)  # as PyMC finds it
        return self._choose(*args, **kwargs)

    def _compile(self, inputs: Any, outputs: Any, random_seed: Any = None, **_: Any) -> _Forward:
        distinct = [*dict.fromkeys(outputs)]
        self.work = per_draw(inputs, distinct, self._model is None or self._model.check_bounds)
        self._places = [distinct.index(x) for x in outputs]
        self.names, self.seed = [x.name for x in outputs], random_seed
        return self

    def spread(self, results: Sequence[np.ndarray]) -> list[np.ndarray]:
        """One for each output, where PyMC has asked for a variable twice."""
        return [results[k] for k in self._places]


def _prior_predictive(arguments: Arguments) -> Any:
    count, names = arguments["draws"], arguments["var_names"]
    if arguments.get("samples") is not None:
        raise LeftToPyMC("the argument samples was given")
    if not isinstance(count, int | np.integer) or count < 1:
        raise LeftToPyMC(f"draws is {count!r}")
    if names is not None:
        names = arguments["var_names"] = sorted(set(names))
    chosen = _Forward()
    choose = rebound(
        sample_prior_predictive,
        compile_forward_sampling_function=chosen.compile_forward_sampling_function,
    )
    choose(**arguments | {"draws": 0, "return_inferencedata": False})
    if chosen.work.names:
        raise LeftToPyMC(f"{chosen.work.names[0]} has no value")
    results = chosen.spread(chosen.work.run(int(count), {}, chosen.seed))
    prior = dict(zip(names or chosen.names, results))
    if not arguments["return_inferencedata"]:
        return prior
    options = {"model": pymc.modelcontext(arguments["model"]), **(arguments["idata_kwargs"] or {})}
    return pymc.to_inference_data(prior=prior, **options)


def _posterior_predictive(arguments: Arguments) -> Any:
    if isinstance(arguments["trace"], MultiTrace | list):
        raise LeftToPyMC(f"the trace is a {type(arguments['trace']).__name__}")
    trace = _Trace("Sampling ...", arguments["progressbar"], arguments["progressbar_theme"])
    chosen = _Forward()

    def point_wrapper(_: _Forward) -> Callable[..., list[np.ndarray]]:
        """Within PyMC's loop, Ctrl-C would give a result with nothing in it."""
        results = chosen.spread(trace.results(chosen.work, chosen.seed))
        return lambda **_: results

    sample = rebound(
        sample_posterior_predictive,
        compile_forward_sampling_function=chosen.compile_forward_sampling_function,
        point_wrapper=point_wrapper,
        **trace.helpers(),
    )
    observed = pymc.modelcontext(arguments["model"]).observed_RVs
    count = len(observed)
    try:
        return sample(**arguments | {"progressbar": False})
    finally:
        del observed[count:]  # PyMC 5 adds to the model's own list


def _require_our_compile(backend: str | None, options: Mapping[str, Any]) -> None:
    if backend is not None and ("mode" in options or str(backend).lower() != "tenfold"):
        raise LeftToPyMC(f"backend={backend!r} was given")
    if backend is None and get_mode(options.get("mode")) is not TENFOLD:
        raise LeftToPyMC("another mode is in force")
    for name, value in options.items():
        if name != "mode" and not (name in _SETTLED and value is _SETTLED[name]):
            raise LeftToPyMC(f"the option {name} of compile_kwargs was given")


def _natively(function: Any, native: Callable[[Arguments], Any]) -> Callable[..., Any]:
    def call(*args: Any, **kwargs: Any) -> Any:
        try:
            bound = signature(function).bind(*args, **kwargs)
        except TypeError as error:
            raise TypeError(f"{function.__name__}() {error}") from None
        bound.apply_defaults()
        arguments = dict(bound.arguments)
        try:
            _require_our_compile(arguments.get("backend"), arguments["compile_kwargs"] or {})
            with collection_paused():
                return native(arguments)
        except LeftToPyMC as reason:
            log.info("Tenfold leaves the loop over the draws to PyMC: %s", reason)
        return rebound(function)(**arguments)

    return call


# PyMC's functions, and ours for each. Its log likelihood and log prior both call the first.
NATIVE = {
    function: _natively(function, native)
    for function, native in (
        (compute_log_density, _log_density),
        (compute_deterministics, _deterministics),
        (sample_prior_predictive, _prior_predictive),
        (sample_posterior_predictive, _posterior_predictive),
    )
}
native_log_density = NATIVE[compute_log_density]
