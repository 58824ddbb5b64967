"""One chain of nutpie's NUTS on native pointers. All use of nutpie's private interface is here."""

from __future__ import annotations

import threading
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
import nutpie
import pyarrow
from nutpie import _lib

Report = Callable[[int, int], None]  # takes a chain's draws so far, and its divergences

PATIENCE = 0.1  # seconds between looks at the request to stop
_REPORT_EVERY = 100  # milliseconds
_REPORT = "{% for chain in chains %}{{ chain.finished_draws }} {{ chain.divergences }}{% endfor %}"


class Pointers(NamedTuple):
    """The C functions of a model, with the lengths of a position and of a recorded draw."""

    density: Any
    record: Any
    n_position: int
    n_recorded: int


class Chain(NamedTuple):
    """A row for each draw, the tuning ones first."""

    draws: np.ndarray
    statistics: dict[str, np.ndarray]


class _Model:
    """What `nutpie.sample` needs of a compiled model: a single variable, the flat draw."""

    def __init__(self, pointers: Pointers, start: Callable[[int], Any], report: Report | None):
        self.pointers, self.start, self.report = pointers, start, report
        self.n_dim = pointers.n_position

    def _make_sampler(
        self, settings: Any, _mean: Any, cores: int, progress: Any, *rest: Any
    ) -> Any:
        density, record, n_position, n_recorded = self.pointers
        if report := self.report:
            listener = lambda text: report(*map(int, text.split()))
            progress = _lib.ProgressType.template_callback(_REPORT_EVERY, _REPORT, cores, listener)
        lengths: dict[str, int] = {}
        variables = _lib.PyVariable.new_variables(
            ["flat"], ["float64"], [[n_recorded]], lengths, {}
        )
        model = _lib.PyMcModel(
            _lib.LogpFunc(density.address, density.data, density),
            _lib.ExpandFunc(n_position, n_recorded, record.address, record.data, record),
            variables,
            n_position,
            lengths,
            {},
            self.start,
            None,
        )
        return _lib.PySampler.from_pymc(settings, cores, model, progress, *rest)


def run_chain(
    pointers: Pointers,
    start: np.ndarray,
    seed: int,
    settings: Mapping[str, Any],
    report: Report | None = None,
    stop: threading.Event | None = None,
) -> Chain:
    """Sample from `start`. Once `stop` is set, give the draws made so far."""
    unused = [start]

    def initial(attempt_seed: int) -> np.ndarray:
        # nutpie asks again only if it refuses a start, as it does where a slope is exactly zero.
        if unused:
            return unused.pop()
        jitter = np.random.default_rng(attempt_seed).uniform(-1, 1, start.size)
        return start + jitter

    model: Any = _Model(pointers, initial, report)
    own = {"blocking": False, "progress_bar": False, "return_raw_trace": True}
    try:
        sampler = nutpie.sample(model, chains=1, cores=1, seed=seed, **own, **settings)
    except AttributeError as error:
        if not any(name in str(error) for name in settings.keys() - {"draws", "tune"}):
            raise
        raise TypeError(f"nuts holds an option that nutpie lacks: {error}") from error
    try:
        trace = _finished(sampler, stop)
    except BaseException as error:  # where a draw cannot be recorded, a panic of Rust's
        cause = pointers.record.last_error() or pointers.density.last_error()
        if cause is None or isinstance(error, KeyboardInterrupt):
            raise
        raise cause from error
    (draws,), (statistics,) = trace.get_arrow_trace()
    rows = _column(draws, "flat").reshape(draws.num_rows, pointers.n_recorded)
    return Chain(rows, _statistics(statistics, settings))


def _finished(sampler: Any, stop: threading.Event | None) -> Any:
    while not (stop and stop.is_set()):
        try:
            return sampler.wait(timeout=PATIENCE)
        except TimeoutError:
            continue
    return sampler.abort()


def _column(batch: Any, name: str) -> np.ndarray:
    column = pyarrow.array(batch.column(name))
    values: np.ndarray = (column.flatten() if _is_list(column) else column).to_numpy(False)
    return values


def _is_list(column: Any) -> bool:
    return isinstance(
        column, pyarrow.ListArray | pyarrow.LargeListArray | pyarrow.FixedSizeListArray
    )


def _statistics(batch: Any, settings: Mapping[str, Any]) -> dict[str, np.ndarray]:
    """The statistics. One that only some draws have is NaN, or empty text, for the others."""
    vectors_wanted = any(name.startswith("store_") and on for name, on in settings.items())
    statistics = {}
    for name in batch.column_names:
        column = pyarrow.array(batch.column(name))
        if not _is_list(column):
            is_text = isinstance(column, pyarrow.StringArray | pyarrow.LargeStringArray)
            statistics[name] = (column.fill_null("") if is_text else column).to_numpy(False)
        elif vectors_wanted and column.null_count < len(column):
            present = column.is_valid().to_numpy(False)
            rows = _column(batch, name).reshape(present.sum(), -1)
            statistics[name] = np.full((len(column), rows.shape[1]), np.nan)
            statistics[name][present] = rows
    return statistics
