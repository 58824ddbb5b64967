"""A manual's examples, run on PyTensor and on Tenfold, with their numbers compared.

PyTensor's pages get the word `tenfold` for `pytensor`. PyMC's run as they are, after `install()`.
A statement's numbers are those that it gives, prints or assigns.
"""

import ast
import linecache
import os
import pickle
import re
import sys
import tempfile
from collections.abc import Iterator, Sequence
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from itertools import count
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np
from contained import PYTHON_FLAGS, OutOfTime, in_child, limited
from pages import statements
from report import SLOW, WRONG, Report, cause_of

_FOLDERS = {
    "pytensor": ("doc/tutorial", "doc/extending", "doc/gallery"),
    "pymc": ("docs/source/learn", "docs/source/guides", "docs/source/contributing"),
}
# Numbers that follow from these differ from run to run, or from sampler to sampler.
_UNSTEADY = {"time", "timeit", "perf_counter", "id", "sample", "fit"}
_LARGEST_COMPARED = 100_000

Pages = dict[str, list[str]]


class Outcome(NamedTuple):
    cause: str | None
    numbers: dict[str, np.ndarray]


def run(
    checkout: Path, library: str, only: Sequence[str], baseline: Path | None, seconds: float
) -> Report:
    pages = {
        name: statements(path)
        for folder in _FOLDERS[library]
        for path in sorted((checkout / folder).rglob("*"))
        if path.suffix in (".rst", ".ipynb")
        for name in [str(path.relative_to((checkout / folder).parent))]
        if not only or any(part in name for part in only)
    }
    os.environ.update(PYTENSOR_FLAGS=PYTHON_FLAGS, MPLBACKEND="Agg")
    kept = pickle.loads(baseline.read_bytes()) if baseline and baseline.exists() else {}
    if new := {name: page for name, page in pages.items() if tuple(page) not in kept}:
        kept.update(zip(map(tuple, new.values()), _outcomes(new, library, False, seconds)))
        if baseline:
            baseline.write_bytes(pickle.dumps(kept))
    report = Report()
    for (name, page), ours in zip(pages.items(), _outcomes(pages, library, True, seconds)):
        _compare(report, name, page, kept[tuple(page)], ours)
    return report


def _compare(
    report: Report, name: str, page: list[str], theirs: list[Outcome], ours: list[Outcome]
) -> None:
    unsteady, interrupted = set(_UNSTEADY), False
    for source, expected, got in zip(page, theirs, ours, strict=True):
        nodes, cause = list(ast.walk(ast.parse(source))), got.cause
        names = {node.id for node in nodes if isinstance(node, ast.Name)}
        called = {node.attr for node in nodes if isinstance(node, ast.Attribute)}
        place = f"{name}: {' '.join(source.split())[:100]}"
        interrupted |= SLOW in (cause, expected.cause)  # which leaves any state half changed
        if interrupted or cause != expected.cause or names & unsteady or called & _UNSTEADY:
            unsteady |= _changed(nodes)
        elif "empty" not in called:  # whose numbers mean nothing yet
            unsteady -= set(got.numbers)
            for key in expected.numbers.keys() & got.numbers.keys():
                report.notes["values compared"] += 1
                if not _agree(a := expected.numbers[key], b := got.numbers[key]):
                    cause = WRONG
                    place += f"\n          {key} is {b.ravel()[:4]}, not {a.ravel()[:4]}"
        if expected.cause is None:
            report.add(name.split(os.sep)[0], place, cause)
        else:
            report.notes["statements fail on PyTensor too, or are too slow there"] += 1


def _changed(nodes: list[ast.AST]) -> set[str]:
    """The names that a statement binds or appends to."""
    names = set()
    for node in nodes:
        match node:
            case ast.Name(name, ast.Store()) | ast.FunctionDef(name):
                names.add(name)
            case ast.Attribute(ast.Name(name), "append") | ast.Subscript(
                ast.Name(name), _, ast.Store()
            ):
                names.add(name)
    return names


def _agree(a: np.ndarray, b: np.ndarray) -> bool:
    single = any(x.dtype in ("float32", "complex64") for x in (a, b))
    tolerance = 1e-4 if single else 1e-6
    return a.shape == b.shape and np.allclose(a, b, tolerance, tolerance / 10, equal_nan=True)


def _outcomes(pages: Pages, library: str, ours: bool, seconds: float) -> list[list[Outcome]]:
    """Each page runs in its own child of one process, which has done the importing."""

    def all_pages() -> Iterator[list[Outcome]]:
        renamed = ours and library == "pytensor"
        import_module("tenfold.printing" if renamed else library)
        plots = any("matplotlib" in source for page in pages.values() for source in page)
        if plots and find_spec("matplotlib"):
            import_module("matplotlib.pyplot")
        if ours and not renamed:
            import_module("tenfold.pymc").install()
        for page in pages.values():
            if renamed:
                page = [re.sub(r"\bpytensor\b", "tenfold", source) for source in page]
            with tempfile.TemporaryDirectory() as folder:
                done, end = in_child(partial(_executed, page, folder, seconds))
            rest = [end, *["the page's process had ended"] * len(page)]
            yield done + [Outcome(cause, {}) for cause in rest[: len(page) - len(done)]]

    outcomes, end = in_child(all_pages)
    if end:
        raise RuntimeError(f"{library} could not be set up for its pages")
    return outcomes


def _executed(page: list[str], folder: str, seconds: float) -> Iterator[Outcome]:
    os.chdir(folder)
    _seed_everything()
    printed: list[Any] = []
    module = sys.modules["__main__"] = ModuleType("__main__")  # where pickle looks for classes
    scope = vars(module)
    scope["print"] = scope["display"] = lambda *given, **_: printed.extend(given) or str(given)
    for number, source in enumerate(page):
        file, tree = f"<statement {number}>", ast.parse(source)
        linecache.cache[file] = (len(source), None, source.splitlines(True), file)
        kind = "eval" if isinstance(tree.body[0], ast.Expr) else "exec"
        printed.clear()
        try:
            with limited(seconds):
                given = eval(compile(source, file, kind), scope)
        except OutOfTime:
            yield Outcome(SLOW, {})
        except (Exception, SystemExit) as error:
            yield Outcome(cause_of(error), {})
        else:
            values = {name: scope.get(name) for name in _changed(list(ast.walk(tree)))}
            yield Outcome(None, dict(_numbers("", {**values, "given": given, "print": printed})))


def _numbers(key: str, value: Any, depth: int = 4) -> Iterator[tuple[str, np.ndarray]]:
    if isinstance(value, dict | list | tuple) and depth:
        items = value.items() if isinstance(value, dict) else enumerate(value[:50])
        for name, item in items:
            if isinstance(name, int | str):
                yield from _numbers(f"{key}[{name}]" if key else str(name), item, depth - 1)
    elif isinstance(value, np.ndarray | np.number | float):
        array = np.array(value)
        if array.dtype.kind in "biufc" and array.size <= _LARGEST_COMPARED:
            yield key, array


def _seed_everything() -> None:
    np.random.seed(0)
    unseeded, seeds = np.random.default_rng, count()

    def default_rng(seed: Any = None) -> np.random.Generator:
        # What a library asks for by itself must not shift the seeds that the page gets.
        by_page = sys._getframe(1).f_globals["__name__"] == "__main__"
        return unseeded((next(seeds) if by_page else 0) if seed is None else seed)

    np.random.default_rng = default_rng
