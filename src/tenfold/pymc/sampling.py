"""`sample`: the choice between native NUTS and PyMC's own samplers, and the course of either."""

from __future__ import annotations

import time
from collections.abc import Mapping
from concurrent.futures import Executor
from typing import Any

import numpy as np
import pymc
from pymc.exceptions import SamplingError
from pymc.stats.convergence import log_warnings, run_convergence_checks

from tenfold.pymc import diagnosis, trace
from tenfold.pymc.arguments import Arguments, pymc_sample
from tenfold.pymc.chains import Launch, Program, is_finite_at, run_elsewhere, run_here
from tenfold.pymc.compiled import compiled
from tenfold.pymc.density import Density, Unsuited
from tenfold.pymc.flags import on_tenfold, replaced
from tenfold.pymc.log import log
from tenfold.pymc.nuts import Chain, Pointers
from tenfold.pymc.over_draws import compute_log_density
from tenfold.pymc.request import Request
from tenfold.pymc.starts import Start
from tenfold.pymc.steps import other_step_method

_NO_START = "Initial evaluation of model at starting point failed"  # as PyMC words it


def sample(
    draws: int = 1000, *, model: Any = None, executor: Executor | None = None, **kwargs: Any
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
        **kwargs: Those of `pm.sample`. The keys of `nuts` are nutpie's settings.
    """
    model = pymc.modelcontext(model)
    if executor is not None and not isinstance(executor, Executor):
        raise TypeError(
            f"executor is a concurrent.futures.Executor, not a {type(executor).__name__}; "
            "for a Dask client, pass client.get_executor()"
        )
    if not model.free_RVs:
        raise SamplingError("the model has no free variables to sample")
    with on_tenfold():  # a step method may evaluate a length before it bids
        arguments = Arguments(model, kwargs)
        reason = other_step_method(model) or arguments.reason_for_pymc()
    with replaced(log, "disabled", log.disabled or bool(kwargs.get("quiet"))):
        if reason is None:
            try:
                return _sample_natively(model, Request(model, draws, arguments), executor)
            except Unsuited as error:
                reason = str(error)
        if executor is not None:
            raise ValueError(f"executor needs native NUTS, which cannot take this run: {reason}")
        keywords = arguments.for_pymc(reason)
        log.info("Tenfold leaves the sampling to PyMC: %s", reason)
        return _sample_with_pymc(model, draws, keywords)


def _sample_with_pymc(model: Any, draws: int, keywords: Mapping[str, Any]) -> Any:
    try:
        with on_tenfold(), diagnosis.misfit_explained(model):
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
        log.info("NUTS[nutpie on Tenfold]: %s", model.free_RVs)
        began = time.perf_counter()
        chains = _run(program, pointers, launches, request, executor)
        seconds = time.perf_counter() - began

    groups = trace.groups(model, fields, chains, request, seconds)
    if request.store:
        request.store.write(groups)
    result = trace.assembled(groups)
    with on_tenfold():
        for group, names in request.densities.items():
            kind = group.removeprefix("log_")
            compute_log_density(result, kind=kind, var_names=names, model=model, progressbar=False)
    if request.convergence_checks:
        log_warnings(run_convergence_checks(result, model))
    return result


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
        if is_finite_at(pointers, position):
            return Launch(position, seed)
    raise SamplingError(
        f"{_NO_START}: {Density(model, start).fault_at(position)}. "
        "Check the data and the initial values, or call model.debug()."
    )


def _run(
    program: Program,
    pointers: Pointers,
    launches: Mapping[int, Launch],
    request: Request,
    executor: Executor | None,
) -> dict[int, Chain]:
    with request.bars.shown(request.chains, request.tune + request.draws) as progress:
        if executor is None:
            chains = run_here(program, pointers, launches, request.cores, progress)
        else:
            chains = run_elsewhere(program, pointers, launches, request.cores, progress, executor)
    if not any(
        len(chain.draws) >= request.tune + min(request.draws, 1) for chain in chains.values()
    ):
        raise KeyboardInterrupt("sampling was interrupted before any chain had finished tuning")
    return chains
