"""Running chains: on threads here, or wherever an executor puts them.

A chain is a function of the program, its start and its seed, so where it runs changes nothing.
Cores that the chains here leave over are dealt out to them, as a team of threads for each.
"""

from __future__ import annotations

import pickle
import sys
import threading
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Executor, Future, ThreadPoolExecutor, wait
from contextlib import AbstractContextManager, nullcontext
from functools import lru_cache, partial
from typing import Any, NamedTuple

import cloudpickle
import numpy as np
from threadpoolctl import ThreadpoolController

from tenfold.compile.pointer import c_function
from tenfold.data.rulers import shape_of
from tenfold.graph.frozen import Graph
from tenfold.native.system import usable_cores
from tenfold.pymc.nuts import PATIENCE, Chain, Pointers, Status, run_chain
from tenfold.rewrite import Selection

Progress = Callable[[int, Status], None]  # takes a chain's number


class Program(NamedTuple):
    """All that a chain needs besides its start and its seed.

    Attributes:
        graph: From a position and `data` to the gradient, the log density and the recorded draw.
        settings: nutpie's.
        blas_threads: The most that BLAS may use, or None for its own choice.
        selection: The rules to compile with, so that another process uses the same.
        data: The arrays whose number of rows the code leaves open, and their rulers.
    """

    graph: Graph
    settings: Mapping[str, Any]
    blas_threads: int | None
    selection: Selection | None = None
    data: Sequence[np.ndarray] = ()

    def compiled(self) -> Pointers:
        (position, *inputs), (gradient, value, recorded) = self.graph.inputs, self.graph.outputs
        data = dict(zip(inputs, self.data, strict=True))
        return Pointers(
            c_function(position, [gradient, value], selection=self.selection, data=data),
            c_function(position, [recorded], expand=True, selection=self.selection, data=data),
            *shape_of(position, data),
            *shape_of(recorded, data),
        )

    def limited_blas(self, pointers: Pointers, team: int = 1) -> AbstractContextManager[Any]:
        may_call = pointers.density.may_call_blas or pointers.record.may_call_blas
        limited = may_call and (team > 1 or self.blas_threads is not None)
        threads = self.blas_threads if team == 1 else 1
        return _blas(len(sys.modules)).limit(limits=threads) if limited else nullcontext()

    def team_size(self, pointers: Pointers, cores: int, chains: int) -> int:
        """The threads of each chain. Spare cores go to its team or to BLAS, never to both."""
        if pointers.density.wakes_blas and self.blas_threads != 1:
            return 1
        return max(min(cores, usable_cores()) // min(cores, chains), 1)


@lru_cache(maxsize=1)
def _blas(_modules: int) -> Any:
    """Finding the libraries takes a while, and only an import brings another."""
    return ThreadpoolController().select(user_api="blas")


class Launch(NamedTuple):
    """What sets one chain apart from the others."""

    start: np.ndarray
    seed: int


def _as_they_finish(futures: Iterable[Future[Any]]) -> Iterator[Future[Any]]:
    """In short waits, because on Windows Ctrl-C does not end a wait for a lock."""
    pending = set(futures)
    while pending:
        done, pending = wait(pending, PATIENCE, FIRST_COMPLETED)
        yield from done


def run_here(
    program: Program,
    pointers: Pointers,
    launches: Mapping[int, Launch],
    cores: int,
    progress: Progress | None,
    runner: Callable[..., Chain] | None = None,
) -> dict[int, Chain]:
    """Run `cores` chains at a time. After Ctrl-C, give what they have drawn.

    `runner` stands in for `run_chain`, and takes the chain's number first.
    """
    stop, team = threading.Event(), program.team_size(pointers, cores, len(launches))

    def run(number: int) -> Chain | None:
        if stop.is_set():
            return None
        report = partial(progress, number) if progress else None
        with pointers.density.on_threads(team) as density:
            own = pointers._replace(density=density)
            run_one = partial(runner, number) if runner else run_chain
            return run_one(own, *launches[number], program.settings, report, stop)

    with program.limited_blas(pointers, team), ThreadPoolExecutor(cores) as pool:
        futures = {}
        try:
            for number in launches:
                futures[pool.submit(run, number)] = number
            for future in _as_they_finish(futures):
                _finish(futures[future], future.result(), progress)
        except KeyboardInterrupt:
            warnings.warn("sampling was interrupted; the trace is incomplete", stacklevel=5)
        finally:
            stop.set()
    chains = {number: future.result() for future, number in futures.items()}
    return {number: chain for number, chain in chains.items() if chain is not None}


def run_elsewhere(
    program: Program,
    pointers: Pointers,
    launches: Mapping[int, Launch],
    cores: int,
    progress: Progress | None,
    executor: Executor,
) -> dict[int, Chain]:
    """Run each chain as a task of `executor`. Those that it loses are run again, here."""
    payload = cloudpickle.dumps(program)
    chains: dict[int, Chain] = {}
    futures = {
        executor.submit(_work, payload, launch): number for number, launch in launches.items()
    }
    if progress:
        for number in launches:
            progress(number, Status())  # its speed counts from here
    try:
        for future in _as_they_finish(futures):
            number = futures[future]
            if future.cancelled() or future.exception() is not None:
                # A fault of the model's own will happen again here, and be raised.
                reason = "it was cancelled" if future.cancelled() else repr(future.exception())
                warnings.warn(f"chain {number} will run locally: {reason}", stacklevel=5)
            else:
                chains[number] = future.result()
                _finish(number, chains[number], progress)
    except KeyboardInterrupt:
        warnings.warn("sampling was interrupted; the trace holds finished chains", stacklevel=5)
        return chains
    finally:
        for future in futures:
            future.cancel()
    lost = {number: launch for number, launch in launches.items() if number not in chains}
    return chains | (run_here(program, pointers, lost, cores, progress) if lost else {})


def _finish(number: int, chain: Chain | None, progress: Progress | None) -> None:
    if progress and chain is not None:
        progress(number, chain.status())


def _work(payload: bytes, launch: Launch) -> Chain:
    program, pointers = _loaded(payload)
    with program.limited_blas(pointers):
        return run_chain(pointers, *launch, program.settings)


@lru_cache(maxsize=1)
def _loaded(payload: bytes) -> tuple[Program, Pointers]:
    """A worker compiles a program once, however many of its chains it runs."""
    program = pickle.loads(payload)
    return program, program.compiled()
