"""One chain of nutpie's NUTS on native pointers. All use of nutpie's private interface is here."""

from __future__ import annotations

import ctypes
import threading
from collections.abc import Callable, Generator, Iterator, Mapping
from contextlib import contextmanager
from queue import Empty, SimpleQueue
from typing import Any, NamedTuple

import numpy as np
import nutpie
import pyarrow
from nutpie import _lib

from tenfold.pymc.flows import Flow
from tenfold.pymc.relay import Lens, Metric, Tap
from tenfold.pymc.versions import require

PATIENCE = 0.1  # seconds between looks at the request to stop
_REPORT_EVERY = 100  # milliseconds
_REPORT = """{% for chain in chains %}{{ chain.finished_draws }} {{ chain.divergences }}
{{ chain.step_size }} {{ chain.latest_num_steps }}{% endfor %}"""
# It has a flag for each adaptation, and reports only as text, with two decimals.
_OLD_NUTPIE = require("nutpie") < (0, 16, 9)
_OLD_ADAPTATIONS: dict[str, dict[str, bool]] = {
    "diag": {},
    "draw_diag": {"use_grad_based_mass_matrix": False},
    "low_rank": {"low_rank_modified_mass_matrix": True},
    "flow": {"transform_adapt": True},
}
_DENSITY = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_size_t, *[ctypes.c_void_p] * 4)
_RECORD = ctypes.CFUNCTYPE(ctypes.c_int, *[ctypes.c_size_t] * 2, *[ctypes.c_void_p] * 3)


class Status(NamedTuple):
    """How far a chain is. `steps` are the leapfrog steps of its latest draw."""

    draws: int = 0
    divergences: int = 0
    step_size: float = 0.0
    steps: int = 0


Report = Callable[[Status], None]


class Pointers(NamedTuple):
    """The C functions of a model, with the lengths of a position and of a recorded draw."""

    density: Any
    record: Any
    n_position: int
    n_recorded: int

    def evaluate(self, position: np.ndarray) -> tuple[float, np.ndarray] | None:
        """The log density and its gradient, or None unless both are finite."""
        position = np.ascontiguousarray(position, "float64").reshape(self.n_position)
        gradient, value = np.empty(self.n_position), np.empty(1)
        addresses = (array.ctypes.data for array in (position, gradient, value))
        status = _DENSITY(self.density.address)(position.size, *addresses, self.density.data)
        if status < 0:
            raise self.density.last_error()
        return None if status else (float(value[0]), gradient)

    def recorded(self, positions: np.ndarray) -> np.ndarray:
        """The flat draw at each row."""
        n, m, record = self.n_position, self.n_recorded, _RECORD(self.record.address)
        positions = np.ascontiguousarray(positions, "float64").reshape(len(positions), n)
        draws = np.empty((len(positions), m))
        source, target = positions.ctypes.data, draws.ctypes.data
        for row in range(len(positions)):
            if record(n, m, source + 8 * n * row, target + 8 * m * row, self.record.data):
                raise self.record.last_error()
        return draws


class Chain(NamedTuple):
    """A row for each draw, the tuning ones first."""

    draws: np.ndarray
    statistics: dict[str, np.ndarray]

    def status(self) -> Status:
        if not len(self.draws):
            return Status()
        table = self.statistics
        divergences = int(table["diverging"][~table["tuning"]].sum())
        step_size, steps = float(table["step_size"][-1]), int(table["n_steps"][-1])
        return Status(len(self.draws), divergences, step_size, steps)


class Block(NamedTuple):
    """Successive draws of a chain, as positions in the unconstrained space."""

    positions: np.ndarray
    statistics: dict[str, np.ndarray]


class _Model:
    """What `nutpie.sample` needs of a compiled model: a single variable, the flat draw."""

    def __init__(
        self,
        pointers: Pointers,
        start: np.ndarray,
        settings: Mapping[str, Any],
        geometry: Metric | Flow | None = None,
        tap: Tap | None = None,
    ) -> None:
        self.n_dim = pointers.n_position
        self._pointers, self._start, self._settings, self._tap = pointers, start, settings, tap
        self._has_started = False
        self._report: Report | None = None
        self.lens = Lens(pointers.density, geometry, start) if type(geometry) is Metric else None
        if geometry is None and settings.get("adaptation") == "flow":
            geometry = Flow(pointers.evaluate, settings.get("transform_adapt", {}))
        self._flow = geometry if isinstance(geometry, Flow) else None

    @contextmanager
    def sampling(self, seed: int, report: Report | None) -> Iterator[Any]:
        """nutpie's sampler, at work."""
        settings = {name: x for name, x in self._settings.items() if name != "transform_adapt"}
        own: dict[str, Any] = {"blocking": False, "progress_bar": False, "return_raw_trace": True}
        if _OLD_NUTPIE:
            own |= _OLD_ADAPTATIONS[settings.pop("adaptation", "diag")]
            self._report = report
        elif report:
            own["progress_callback"] = lambda chains: report(_status(*chains))
        try:
            sampler = nutpie.sample(self, chains=1, cores=1, seed=seed, **own, **settings)  # type: ignore[call-overload]
        except AttributeError as error:
            if not any(name in str(error) for name in settings.keys() - {"draws", "tune"}):
                raise
            raise TypeError(f"nuts holds an option that nutpie lacks: {error}") from error
        try:
            yield sampler
        except (KeyboardInterrupt, GeneratorExit):
            raise
        except BaseException as error:  # where a draw cannot be recorded, a panic of Rust's
            density, record = self._pointers[:2]
            cause = (self._flow and self._flow.error) or record.last_error() or density.last_error()
            if cause is None:
                raise
            raise cause from error

    def _initial(self, seed: int) -> np.ndarray:
        # nutpie asks again only if it refuses a start, as it does where a slope is exactly zero.
        if self.lens:
            self.lens.prime()
        if self._has_started:
            return self._start + np.random.default_rng(seed).uniform(-1, 1, self.n_dim)
        self._has_started = True
        return self._start

    def _make_sampler(
        self, settings: Any, _mean: Any, cores: int, progress: Any, *rest: Any
    ) -> Any:
        density, record, n_position, n_recorded = self._pointers
        density = self.lens or density
        if self._tap:
            record, n_recorded = self._tap, 1  # so that nutpie holds only the statistics
        if report := self._report:
            kinds = int, int, float, int
            listener = lambda text: report(Status(*(f(x) for f, x in zip(kinds, text.split()))))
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
            self._initial,
            self._flow,
        )
        return _lib.PySampler.from_pymc(settings, cores, model, progress, *rest)


def _status(chain: Any) -> Status:
    return Status(chain.finished_draws, chain.divergences, chain.step_size, chain.latest_num_steps)


def run_chain(
    pointers: Pointers,
    start: np.ndarray,
    seed: int,
    settings: Mapping[str, Any],
    report: Report | None = None,
    stop: threading.Event | None = None,
) -> Chain:
    """Sample from `start`. Once `stop` is set, give the draws made so far."""
    with _Model(pointers, start, settings).sampling(seed, report) as sampler:
        trace = _finished(sampler, stop)
    (draws,), (statistics,) = trace.get_arrow_trace()
    rows = _column(draws, "flat").reshape(draws.num_rows, pointers.n_recorded)
    return Chain(rows, _statistics(statistics, settings))


def run_blocks(
    pointers: Pointers,
    start: np.ndarray,
    seed: int,
    settings: Mapping[str, Any],
    report: Report | None,
    stop: threading.Event,
    size: int,
    geometry: Metric | Flow | None = None,
) -> Generator[Block, None, None]:
    """The chain of `run_chain`, `size` draws at a time. It waits until the next block is asked for.

    With `geometry`, nutpie starts from that and not from a guess. Close the generator after use.
    """
    total, given = settings["tune"] + settings["draws"], 0
    full: SimpleQueue[np.ndarray] = SimpleQueue()
    go_on, is_over = threading.Semaphore(0), threading.Event()

    def when_full(positions: np.ndarray) -> None:
        full.put(positions)
        if not is_over.is_set():
            go_on.acquire()

    def let_go() -> None:
        is_over.set()
        go_on.release()

    def block(positions: np.ndarray, trace: Any) -> Block:
        _, (batch,) = trace.get_arrow_trace()
        count = min(len(positions), batch.num_rows - given)
        found = Block(positions[:count], _statistics(batch.slice(given, count), settings))
        if model.lens and isinstance(geometry, Metric) and len(geometry.stretches):
            return _in_own_coordinates(found, model.lens, pointers)
        return found

    tap = Tap(min(size, total), pointers.n_position, when_full)
    model = _Model(pointers, start, settings, geometry, tap)
    with model.sampling(seed, report) as sampler:
        while total - given > size and not stop.is_set():
            try:
                positions = full.get(timeout=PATIENCE)
            except Empty:
                _result(sampler, 0.001)  # raises if the chain has failed
                continue
            try:
                yield block(positions, sampler.inspect())
            except BaseException:
                let_go()
                sampler.cancel()
                raise
            given += size
            go_on.release()
        let_go()
        trace = _finished(sampler, stop)
    rest = [*(full.get() for _ in range(full.qsize())), tap.rest()]
    if len((last := block(np.concatenate(rest), trace)).positions):
        yield last


def _in_own_coordinates(block: Block, lens: Lens, pointers: Pointers) -> Block:
    """Of the vectors among the statistics, only those stay that follow from the position."""
    positions = lens.positions(block.positions)
    statistics = {name: x for name, x in block.statistics.items() if x.ndim == 1}
    if "unconstrained_draw" in block.statistics:
        statistics["unconstrained_draw"] = positions
    if "gradient" in block.statistics:
        found = (pointers.evaluate(x) or (np.nan, x * np.nan) for x in positions)
        statistics["gradient"] = np.array([gradient for _, gradient in found])
    return Block(positions, statistics)


def _result(sampler: Any, seconds: float) -> Any:
    try:
        return sampler.wait(timeout=seconds)
    except TimeoutError:
        return None


def _finished(sampler: Any, stop: threading.Event | None) -> Any:
    while not (stop and stop.is_set()):
        if (trace := _result(sampler, PATIENCE)) is not None:
            return trace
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
        own = batch.column(name)
        column = pyarrow.array(own)
        if isinstance(column, pyarrow.StringArray | pyarrow.LargeStringArray):
            statistics[name] = column.fill_null("").to_numpy(False)
        elif not _is_list(column):
            values, is_occasional = column.to_numpy(False), b"event_dim" in own.field.metadata
            statistics[name] = values.astype(float) if is_occasional else values
        elif vectors_wanted and column.null_count < len(column):
            present = column.is_valid().to_numpy(False)
            rows = _column(batch, name).reshape(present.sum(), -1)
            statistics[name] = np.full((len(column), rows.shape[1]), np.nan)
            statistics[name][present] = rows
    return statistics
