"""`sample`: the choice between native NUTS and PyMC's own step methods, and the native route."""

from __future__ import annotations

import logging
import os
import time
from collections.abc import Mapping, Sequence
from concurrent.futures import Executor
from typing import Any

import numpy as np
import pymc
import pytensor
from pymc.exceptions import SamplingError
from pymc.stats.convergence import log_warnings, run_convergence_checks
from pymc.util import get_random_generator
from pytensor.compile.mode import get_mode

from tenfold.graph.frozen import Graph
from tenfold.graph.passes import collection_paused
from tenfold.pymc import trace
from tenfold.pymc.chains import Program, Task, is_finite_at, run_elsewhere, run_here
from tenfold.pymc.density import Density, Start, Unsuited
from tenfold.pymc.linker import TENFOLD, TenfoldLinker
from tenfold.pymc.nuts import Pointers
from tenfold.pymc.progress import progress_bars

pymc_sample = pymc.sample  # as it is before `install`
_log = logging.getLogger("pymc")

# The arguments of `pm.sample` that the native route follows, and their defaults.
_NATIVE: dict[str, Any] = {
    "tune": None,
    "chains": None,
    "cores": None,
    "random_seed": None,
    "progressbar": True,
    "progressbar_theme": None,
    "quiet": False,
    "var_names": None,
    "initvals": None,
    "jitter_max_retries": 10,
    "discard_tuned_samples": True,
    "compute_convergence_checks": True,
    "idata_kwargs": None,
    "blas_cores": "auto",
    "nuts": None,
    "nuts_sampler_kwargs": None,
    "target_accept": None,
    "max_treedepth": None,
    "init": "auto",
}
# Those that it can follow at these values only.
_RESTRICTED: dict[str, Sequence[Any]] = {
    "init": ("auto", "jitter+adapt_diag", "adapt_diag"),
    "nuts_sampler": (None, "nutpie"),
    "step": (None,),
    "trace": (None,),
    "callback": (None,),
    "return_inferencedata": (True,),
}
# Those that have no bearing on it.
_IDLE = ("n_init", "mp_ctx", "keep_warning_stat", "compile_kwargs")
_TRACE_OPTIONS = {"coords", "dims", "include_transformed", "log_likelihood", "save_warmup"}
_PYMC_NUTS_OPTIONS = {
    *("early_max_treedepth", "step_scale", "scaling", "is_cov", "potential", "Emax"),
    *("gamma", "k", "t0", "adapt_step_size", "step_rand"),
}


def sample(
    draws: int = 1000, *, model: Any = None, executor: Executor | None = None, **kwargs: Any
) -> Any:
    """Draw from the posterior, with the arguments and the result of `pm.sample`.

    nutpie's NUTS calls the compiled model directly, and chains run on threads. Ctrl-C gives the
    draws made so far. A model with discrete variables, or an argument that only PyMC's own
    samplers follow, such as `step` or `callback`, goes to those, on the mode "TENFOLD".

    Args:
        draws: The number kept from each chain.
        model: By default, that of the enclosing `with` block.
        executor: A `concurrent.futures.Executor` to run the chains on. On one type of CPU the
            draws are those of a local run. A chain that it loses is run again locally.
        **kwargs: Those of `pm.sample`. The keys of `nuts` are nutpie's settings.
    """
    model = pymc.modelcontext(model)
    if executor is not None and not isinstance(executor, Executor):
        raise TypeError(
            f"executor is a concurrent.futures.Executor, not a {type(executor).__name__}; "
            "for a Dask client, pass client.get_executor()"
        )
    if str(kwargs.get("backend")).lower() in ("none", "tenfold"):
        kwargs.pop("backend", None)
    try:
        _require_native(model, kwargs)
        return _sample_natively(model, draws, _NATIVE | kwargs, executor)
    except Unsuited as error:
        reason = str(error)
    if executor is not None:
        raise ValueError(f"executor needs native NUTS, which cannot sample this model: {reason}")
    if not kwargs.get("quiet"):
        _log.info("Tenfold leaves the sampling to PyMC: %s", reason)
    if _wants_tenfold(kwargs) and kwargs.get("nuts_sampler") in (None, "nutpie"):
        kwargs["nuts_sampler"] = "pymc"  # PyMC would hand nutpie to Numba
    with pytensor.config.change_flags(mode=TENFOLD):
        return pymc_sample(draws, model=model, **kwargs)


def _wants_tenfold(arguments: Mapping[str, Any]) -> bool:
    mode = (arguments.get("compile_kwargs") or {}).get("mode") or TENFOLD
    settings = _given_settings(arguments)
    stated = "backend" in arguments or "backend" in settings or "gradient_backend" in settings
    return not stated and isinstance(get_mode(mode).linker, TenfoldLinker)


def _given_settings(arguments: Mapping[str, Any]) -> dict[str, Any]:
    return {**(arguments.get("nuts_sampler_kwargs") or {}), **(arguments.get("nuts") or {})}


def _require_native(model: Any, arguments: Mapping[str, Any]) -> None:
    if not model.free_RVs:
        raise SamplingError("the model has no free variables to sample")
    if not _wants_tenfold(arguments):
        raise Unsuited("another back end was asked for")
    if model.discrete_value_vars:
        raise Unsuited(f"{model.discrete_value_vars[0].name} is discrete")
    for name, value in arguments.items():
        if name in _RESTRICTED:
            followed = any(
                value is x or (type(value) is str and value == x) for x in _RESTRICTED[name]
            )
        else:
            followed = name in _NATIVE or name in _IDLE
        if not followed:
            raise Unsuited(f"the argument {name} was given")
    foreign = set(arguments.get("idata_kwargs") or ()) - _TRACE_OPTIONS
    if foreign := foreign | (_PYMC_NUTS_OPTIONS & set(_given_settings(arguments))):
        raise Unsuited(f"the option {min(foreign)} was given")


def _count(name: str, value: Any, default: int, least: int) -> int:
    if value is None:
        return default
    if isinstance(value, bool) or not isinstance(value, int | np.integer) or value < least:
        raise ValueError(f"{name} is a whole number of at least {least}, not {value!r}")
    return int(value)


def _settings(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """nutpie's settings, under its own names."""
    settings = _given_settings(arguments)
    for name in ("target_accept", "max_treedepth"):
        if arguments[name] is not None:
            if name in settings:
                raise ValueError(f"{name} was given twice: directly, and in nuts")
            settings[name] = arguments[name]
    if "max_treedepth" in settings:
        settings["maxdepth"] = settings.pop("max_treedepth")
    if not 0 < settings.get("target_accept", 0.8) < 1:
        raise ValueError(f"target_accept lies between 0 and 1, not {settings['target_accept']}")
    return settings


def _sample_natively(
    model: Any, draws: int, arguments: Mapping[str, Any], executor: Executor | None
) -> Any:
    draws = _count("draws", draws, 1000, 0)
    tune = max(_count("tune", arguments["tune"], 1000, 0), 1)  # nutpie needs one tuning step
    cores = _count("cores", arguments["cores"], min(4, os.cpu_count() or 1), 1)
    n_chains = _count("chains", arguments["chains"], max(2, cores), 1)
    blas = arguments["blas_cores"]
    if blas is not None:
        total = cores if blas == "auto" else _count("blas_cores", blas, cores, 1)
        blas = max(total // min(cores, n_chains), 1)
    settings = _settings(arguments) | {"draws": draws, "tune": tune}
    options, quiet = arguments["idata_kwargs"] or {}, arguments["quiet"]

    with collection_paused():
        starts = _starts(model, arguments["initvals"], n_chains)
        density = Density(model, starts[0])
        transformed = options.get("include_transformed", False)
        recorded, fields = density.recorded(arguments["var_names"], transformed)
        graph = Graph([density.position], [density.gradient, density.value, recorded])
        program = Program(graph, settings, blas)
        pointers = program.compiled()
    tries = 0 if arguments["init"] == "adapt_diag" else arguments["jitter_max_retries"] + 1
    generators = get_random_generator(arguments["random_seed"]).spawn(n_chains)
    tasks = {
        number: _task(density, pointers, start, generator, tries)
        for number, (start, generator) in enumerate(zip(starts, generators))
    }

    if not quiet:
        _log.info("NUTS[nutpie on Tenfold]: %s", model.free_RVs)
    shown, began = bool(arguments["progressbar"]) and not quiet, time.perf_counter()
    with progress_bars(shown, n_chains, tune + draws, arguments["progressbar_theme"]) as progress:
        if executor is None:
            chains = run_here(program, pointers, tasks, cores, progress)
        else:
            chains = run_elsewhere(program, pointers, tasks, cores, progress, executor)
    attributes = {"sampling_time": time.perf_counter() - began, "tuning_steps": tune}

    if not any(len(chain.draws) >= tune + min(draws, 1) for chain in chains.values()):
        raise KeyboardInterrupt("sampling was interrupted before any chain had finished tuning")
    chains, length = trace.usable(chains, tune)
    spans = {"": slice(tune, length)}
    if options.get("save_warmup", not arguments["discard_tuned_samples"]):
        spans["warmup_"] = slice(tune)
    result = trace.assemble(model, fields, chains, spans, options, attributes)
    if wanted := options.get("log_likelihood"):
        with pytensor.config.change_flags(mode=TENFOLD):
            names = None if wanted is True else wanted
            pymc.compute_log_likelihood(result, var_names=names, model=model, progressbar=False)
    if arguments["compute_convergence_checks"] and not quiet:
        log_warnings(run_convergence_checks(result, model))
    return result


def _starts(model: Any, initvals: Any, chains: int) -> list[Start]:
    if initvals is None or isinstance(initvals, Mapping):
        return [Start(model, initvals)] * chains
    if len(initvals) != chains:
        raise ValueError(f"initvals has {len(initvals)} entries, for {chains} chains")
    return [Start(model, values) for values in initvals]


def _task(
    density: Density, pointers: Pointers, start: Start, generator: np.random.Generator, tries: int
) -> Task:
    """A chain's seed, and a start near the initial values at which the density is finite."""
    seed = int(generator.integers(2**63))
    for attempt in range(tries + 1):
        position = start.position(generator)
        if attempt < tries:
            position += generator.uniform(-1, 1, position.size)
        if is_finite_at(pointers, position):
            return Task(position, seed)
    raise SamplingError(
        f"Initial evaluation of model at starting point failed: {density.fault_at(position)}. "
        "Check the data and the initial values, or call model.debug()."
    )
