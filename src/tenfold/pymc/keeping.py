"""Chains that run in blocks, so that a checkpoint or a Zarr store gets their draws as they come."""

from __future__ import annotations

import threading
import time
from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import closing
from functools import partial
from typing import Any

import numpy as np

from tenfold.pymc import trace
from tenfold.pymc.density import Field
from tenfold.pymc.kernel import Tuning
from tenfold.pymc.nuts import Block, Chain, Pointers, Report, Status, run_blocks
from tenfold.pymc.request import Request
from tenfold.pymc.store import blank

# A chain that was stopped before this part of its tuning adapts afresh, in the draws that are left.
_TUNED = 0.7
# nutpie copies all its statistics to show any, so it is started anew after so many draws.
_STRETCH = 20_000
_WAITING_BYTES, _WAITING_SECONDS = 1 << 24, 2.0  # of a chain's draws, on their way to the store
_FOR_STATUS = "tuning", "diverging", "step_size", "n_steps"


class Keeping:
    """Runs the chains of a request that has a checkpoint, a store or both."""

    def __init__(self, request: Request, fields: Sequence[Field]) -> None:
        self._request, self._fields = request, fields

    def run(
        self,
        number: int,
        pointers: Pointers,
        start: np.ndarray,
        seed: int,
        settings: Mapping[str, Any],
        report: Report | None,
        stop: threading.Event,
    ) -> Chain:
        """As `run_chain`. Where a store has the draws, the result's rows are empty."""
        course = _Course(self._request, number, pointers, seed, report, stop)
        kept: list[Chain] = []
        waiting: list[Chain] = []
        count, written, since = 0, 0, time.monotonic()

        def hand_over() -> None:
            nonlocal written, since
            if waiting:
                kept.append(self.stored(number, written, _joined(waiting)))
            waiting.clear()
            written, since = count, time.monotonic()

        row_bytes = 8 * max(pointers.n_recorded, 1)
        with closing(course.blocks(start)) as blocks:
            for block in blocks:
                for part in _parts(block, max(_WAITING_BYTES // row_bytes, 1)):
                    waiting.append(Chain(pointers.recorded(part.positions), part.statistics))
                    count += len(part.positions)
                    is_due = time.monotonic() - since > _WAITING_SECONDS
                    if is_due or 2 * (count - written) * row_bytes > _WAITING_BYTES:
                        hand_over()
        hand_over()
        return _joined(kept) if kept else Chain(np.empty((0, pointers.n_recorded)), {})

    def stored(self, number: int, first: int, chain: Chain) -> Chain:
        """Give the store, if there is one, a chain's draws from `first` on. Gives what is left."""
        request, end = self._request, first + len(chain.draws)
        if request.store is None:
            return chain
        spans = {"": (max(first, request.tune), end, request.tune)}
        if request.warmup:
            spans["warmup_"] = first, min(end, request.tune), 0
        for prefix, (low, high, origin) in spans.items():
            if low < high:
                rows, one = slice(low - first, high - first), {number: chain}
                put = partial(request.store.put, chain=number, first=low - origin)
                put(prefix + "posterior", trace.variables(self._fields, one, rows))
                put(prefix + "sample_stats", trace.statistics(one, rows))
        table = {name: chain.statistics[name] for name in _FOR_STATUS}
        return Chain(np.empty((len(chain.draws), 0)), table)


class _Course:
    """The blocks of one chain: those that the checkpoint has, and then new ones."""

    def __init__(
        self,
        request: Request,
        number: int,
        pointers: Pointers,
        seed: int,
        report: Report | None,
        stop: threading.Event,
    ) -> None:
        self._request, self._number, self._pointers = request, number, pointers
        self._seed, self._report, self._stop = seed, report, stop
        self._tuning = Tuning(pointers, request.settings)
        self._status = Status()

    def blocks(self, start: np.ndarray) -> Generator[Block, None, None]:
        request, checkpoint = self._request, self._request.checkpoint
        self._position, total = start, request.tune + request.draws
        for block in checkpoint.blocks(self._number) if checkpoint else ():
            yield self._noted(next(_parts(block, total - self._status.draws)))
            if self._status.draws == total or self._stop.is_set():
                return
        kernel = None
        while (done := self._status.draws) < total and not self._stop.is_set():
            if done < _TUNED * request.tune:
                draws = min(request.draws, _STRETCH) if request.is_nuts else request.draws
                settings = request.settings | {"tune": request.tune - done, "draws": draws}
            else:
                kernel = kernel or self._tuning.kernel(self._seed_at(0), self._stop)
                end = request.tune if done < request.tune else min(total, done + _STRETCH)
                settings = kernel.settings(request.settings, end - done)
            if not self._stop.is_set():
                yield from self._drawn(settings, kernel and kernel.geometry)

    def _drawn(self, settings: Mapping[str, Any], geometry: Any) -> Iterator[Block]:
        request, before = self._request, self._status
        seed = self._seed_at(before.draws) if before.draws else self._seed
        show = self._report
        report = show and (lambda since: show(self._after(before, since)))
        chain = self._pointers, self._position, seed, settings, report, self._stop
        with closing(run_blocks(*chain, request.checkpoint_every, geometry)) as blocks:
            for block in blocks:
                first = self._status.draws
                block.statistics["tuning"] = first + np.arange(len(block.positions)) < request.tune
                if request.checkpoint:
                    request.checkpoint.append(self._number, first, block)
                yield self._noted(block)

    def _seed_at(self, draw: int) -> int:
        return int(np.random.default_rng([self._seed, draw]).integers(2**63))

    def _noted(self, block: Block) -> Block:
        self._tuning.note(self._status.draws, block)
        self._position = block.positions[-1].copy()
        self._status = self._after(self._status, Chain(*block).status())
        return block

    def _after(self, before: Status, since: Status) -> Status:
        draws = before.draws + since.draws
        divergences = before.divergences + since.divergences if draws > self._request.tune else 0
        return since._replace(draws=draws, divergences=divergences)


def _parts(block: Block, size: int) -> Iterator[Block]:
    for first in range(0, len(block.positions), size):
        rows = slice(first, first + size)
        yield Block(block.positions[rows], {name: x[rows] for name, x in block.statistics.items()})


def _joined(parts: Sequence[Chain]) -> Chain:
    """A statistic that some parts lack, as those of another nutpie may, is blank in those."""
    statistics = {}
    for name, x in {name: x for part in parts for name, x in part.statistics.items()}.items():
        columns = [
            part.statistics[name]
            if name in part.statistics
            else np.full((len(part.draws), *x.shape[1:]), blank(x.dtype), x.dtype)
            for part in parts
        ]
        statistics[name] = np.concatenate(columns)
    return Chain(np.concatenate([part.draws for part in parts]), statistics)
