"""`sample`: the choice between native NUTS and PyMC's own samplers, and the course of either."""

from __future__ import annotations

import os
import time
from collections.abc import Mapping, Sequence
from concurrent.futures import Executor
from contextlib import nullcontext
from typing import Any

import numpy as np
import pymc
from pymc.exceptions import SamplingError
from pymc.stats.convergence import log_warnings, run_convergence_checks, warn_divergences

from tenfold.pymc import diagnosis, trace
from tenfold.pymc.arguments import Arguments, pymc_sample
from tenfold.pymc.chains import Launch, Program, run_elsewhere, run_here
from tenfold.pymc.compiled import compiled
from tenfold.pymc.density import Density, Field, Unsuited
from tenfold.pymc.flags import on_tenfold
from tenfold.pymc.keeping import Keeping
from tenfold.pymc.likeness import Likeness
from tenfold.pymc.log import log
from tenfold.pymc.marginals import suggest_marginalizing
from tenfold.pymc.nuts import Chain, Pointers
from tenfold.pymc.over_draws import native_log_density
from tenfold.pymc.rebinding import replaced
from tenfold.pymc.request import Request
from tenfold.pymc.starts import Start
from tenfold.pymc.steps import other_step_method
from tenfold.pymc.sweeps import checked_once

_NO_START = "Initial evaluation of model at starting point failed"  # as PyMC words it
_LOADED_BYTES = 1 << 28  # of a trace in a store, the most that is also held in memory


def sample(
    draws: int = 1000,
    *,
    model: Any = None,
    executor: Executor | None = None,
    checkpoint: str | os.PathLike[str] | None = None,
    checkpoint_every: int | None = None,
    **kwargs: Any,
) -> Any:
    """Draw from the posterior, with the arguments and the result of `pm.sample`.

    nutpie's NUTS calls the compiled model directly, and chains run on threads. Ctrl-C gives the
    draws made so far. A variable to which PyMC assigns another step method, or an argument that
    only PyMC's own samplers follow, sends the run to those, on the mode "TENFOLD". PyMC's log
    says why. An unknown argument is an error.

    Args:
        draws: The number kept from each chain.
        model: By default, that of the enclosing `with` block.
        executor: A `concurrent.futures.Executor` to run the chains on. On one type of CPU the
            draws are those of a local run. A chain that it loses is run again locally.
        checkpoint: A folder that gets the draws as they are made. The same call goes on from what
            it holds, and one with more `draws` or `chains` extends the run.
        checkpoint_every: The most draws that a chain loses when the process is killed. By
            default, 100.
        **kwargs: Those of `pm.sample`. The keys of `nuts` are nutpie's settings.
    """
    model = pymc.modelcontext(model)
    if executor is not None and not isinstance(executor, Executor):
        raise TypeError(
            f"executor is a concurrent.futures.Executor, not a {type(executor).__name__}; "
            "for a Dask client, pass client.get_executor()"
        )
    if checkpoint is None and checkpoint_every is not None:
        raise ValueError("checkpoint_every needs a checkpoint")
    if checkpoint is not None and executor is not None:
        raise ValueError("a checkpoint saves chains that run here, so it cannot have an executor")
    if not model.free_RVs:
        raise SamplingError("the model has no free variables to sample")
    with on_tenfold():  # a step method may evaluate a length before it bids
        arguments = Arguments(model, kwargs)
        reason = other_step_method(model) or arguments.reason_for_pymc()
    with replaced(log, "disabled", log.disabled or bool(kwargs.get("quiet"))):
        if reason is None:
            try:
                request = Request(model, draws, arguments, checkpoint, checkpoint_every)
                with request.checkpoint.held() if request.checkpoint else nullcontext():
                    return _sample_natively(model, request, executor)
            except Unsuited as error:
                reason = str(error)
        if executor is not None or checkpoint is not None:
            name = "checkpoint" if executor is None else "executor"
            raise ValueError(f"{name} needs native NUTS, which cannot take this run: {reason}")
        keywords = arguments.for_pymc(reason)
        log.info("Tenfold leaves the sampling to PyMC: %s", reason)
        return _sample_with_pymc(model, draws, keywords)


def _sample_with_pymc(model: Any, draws: int, keywords: Mapping[str, Any]) -> Any:
    try:
        with on_tenfold(), checked_once(), diagnosis.misfit_explained(model):
            suggest_marginalizing(model)
            return pymc_sample(draws, model=model, **keywords)
    except SamplingError as error:
        initvals = keywords.get("initvals")
        if _NO_START in str(error) and isinstance(initvals, Mapping | None):
            for fault in diagnosis.not_finite(model, diagnosis.initial_point(model, initvals)):
                error.add_note(f"At the initial values, {fault}.")
        raise


def _sample_natively(model: Any, request: Request, executor: Executor | None) -> Any:
    with diagnosis.misfit_explained(model):
        first, program, pointers, fields = compiled(model, request)
        starts = zip(_starts(model, request, first), request.generators)
        launches = {
            number: _launch(model, pointers, start, generator, request.jitters)
            for number, (start, generator) in enumerate(starts)
        }
        if checkpoint := request.checkpoint:
            likeness = Likeness(model, first.shapes, pointers)
            if checkpoint.claim(likeness, request.for_checkpoint(), launches[0].start):
                log.info("Tenfold goes on from the checkpoint %s", checkpoint.folder)
        if request.store:
            empty = dict.fromkeys(launches, Chain(np.empty((0, pointers.n_recorded)), {}))
            template = trace.groups(model, fields, empty, request, 0.0)
            request.store.begin(template, request.chains, request.tune, request.draws)
        log.info("NUTS[nutpie on Tenfold]: %s", model.free_RVs)
        began = time.perf_counter()
        chains = _run(model, program, pointers, fields, launches, request, executor)
        seconds = time.perf_counter() - began

    if request.store:
        groups = _loaded(trace.cut(request.store.finish(seconds), chains, request.tune))
    else:
        groups = trace.groups(model, fields, chains, request, seconds)
    result = trace.assembled(groups)
    with on_tenfold():
        for group, names in request.densities.items():
            kind = group.removeprefix("log_")
            native_log_density(result, kind=kind, var_names=names, model=model, progressbar=False)
    if request.convergence_checks:
        _check_convergence(model, result, bool(request.store))
    return result


def _loaded(groups: Mapping[str, Any]) -> Mapping[str, Any]:
    """A small trace leaves its store, so that another run may replace what is there."""
    if sum(dataset.nbytes for dataset in groups.values()) > _LOADED_BYTES:
        log.info("The trace stays in zarr_store, and is read as it is used")
        return groups
    return {name: dataset.load() for name, dataset in groups.items()}


def _check_convergence(model: Any, result: Any, is_stored: bool) -> None:
    free = (result.posterior[x.name] for x in model.free_RVs if x.name in result.posterior)
    if is_stored and sum(draws.nbytes for draws in free) > _LOADED_BYTES:
        log.info("R-hat and effective sample sizes are not checked: they would load the trace")
        log_warnings(warn_divergences(result))
    else:
        log_warnings(run_convergence_checks(result, model))


def _starts(model: Any, request: Request, first: Start) -> list[Start]:
    """Each chain's. The first gives the variables their shapes, so the others must agree."""
    built = {id(request.initvals[0]): first}
    for values in request.initvals:
        if id(values) not in built:
            built[id(values)] = Start(model, values)
    starts = [built[id(values)] for values in request.initvals]
    for variable, *shapes in zip(model.free_RVs, *(start.shapes for start in starts)):
        if len(set(shapes)) > 1:
            raise ValueError(f"initvals gives {variable.name} the different shapes {shapes}")
    return starts


def _launch(
    model: Any, pointers: Pointers, start: Start, generator: np.random.Generator, jitters: int
) -> Launch:
    """A chain's seed, and a start near the initial values at which the density is finite."""
    seed = int(generator.integers(2**63))
    for attempt in range(jitters + 1):
        position = start.position(generator)
        if attempt < jitters:
            position += generator.uniform(-1, 1, position.size)
        if pointers.evaluate(position):
            return Launch(position, seed)
    raise SamplingError(
        f"{_NO_START}: {Density(model, start).fault_at(position)}. "
        "Check the data and the initial values, or call model.debug()."
    )


def _run(
    model: Any,
    program: Program,
    pointers: Pointers,
    fields: Sequence[Field],
    launches: Mapping[int, Launch],
    request: Request,
    executor: Executor | None,
) -> dict[int, Chain]:
    keeping, cores = Keeping(request, fields), request.cores
    with request.bars.shown(request.chains, request.tune + request.draws, model.name) as progress:
        if executor is None:
            runner = keeping.run if request.checkpoint or request.store else None
            chains = run_here(program, pointers, launches, cores, progress, runner)
        else:
            chains = run_elsewhere(program, pointers, launches, cores, progress, executor)
            chains = {number: keeping.stored(number, 0, chain) for number, chain in chains.items()}
    if not any(
        len(chain.draws) >= request.tune + min(request.draws, 1) for chain in chains.values()
    ):
        raise KeyboardInterrupt("sampling was interrupted before any chain had finished tuning")
    return chains
