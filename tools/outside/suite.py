"""A library's tests, with "TENFOLD" as PyTensor's default mode.

Only a test that compiles something in that mode counts. One that fails is run again in PyTensor's
Python mode, and counts only if it passes there. The sample depends on the tests' names alone.
"""

import os
import re
import shutil
import sys
import tempfile
import traceback
import zlib
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

import pytest
from contained import PYTHON_FLAGS, OutOfTime, in_child, limited
from report import SLOW, WRONG, Report, cause_of

_OTHER_BACK_ENDS = ("tests/link", "tests/benchmarks")
_COMPARISON = re.compile(r"allclose|isclose|array_equal|almost_equal|approx|verify_grad|\.eval\(")
_SKIPPED, _ELSEWHERE = "skipped, or expected to fail", "compile nothing in the mode"

Outcomes = dict[str, str | None]


def run(checkout: Path, library: str, only: Sequence[str], every: int, seconds: float) -> Report:
    os.environ.update(PYTENSOR_FLAGS=PYTHON_FLAGS, MPLBACKEND="Agg")
    report = Report()
    with tempfile.TemporaryDirectory() as folder:
        # A copy, so that the tests import the installed library, and write nothing in the checkout.
        shutil.copytree(checkout / "tests", Path(folder, "tests"))
        if (checkout / "conftest.py").exists():
            shutil.copy(checkout / "conftest.py", folder)
        session = partial(_outcomes, folder, library, seconds)
        ours = session(only or ["tests"], lambda name: not zlib.crc32(name.encode()) % every, True)
        failed = {name for name, cause in ours.items() if cause not in (None, _SKIPPED, _ELSEWHERE)}
        files = sorted({name.split("::")[0] for name in failed})
        theirs = session(files, failed.__contains__, False) if failed else {}
    for name, cause in ours.items():
        if cause in (_SKIPPED, _ELSEWHERE):
            report.notes[cause] += 1
        elif name in failed and theirs.get(name, _SKIPPED) is not None:
            report.notes["fail on PyTensor too, or are too slow there"] += 1
        else:
            report.add(os.path.dirname(name.split("::")[0]), name, cause)
    return report


def _outcomes(
    folder: str,
    library: str,
    seconds: float,
    paths: Sequence[str],
    chosen: Callable[[str], bool],
    ours: bool,
) -> Outcomes:
    def session() -> Iterator[Outcomes]:
        os.chdir(folder)
        sys.path.insert(0, folder)
        runner = _Runner(chosen, seconds)
        if ours:
            runner.enter_mode(library)
        options = ["--assert=plain", "--tb=no", "--capture=no", "-p", "no:cacheprovider"]
        ignored = [f"--ignore={path}" for path in _OTHER_BACK_ENDS]
        pytest.main([*options, *ignored, "--rootdir", folder, *paths], [runner])
        yield runner.outcomes

    outcomes, end = in_child(session)
    if end or not outcomes[0]:
        raise RuntimeError(f"pytest found no test to run in {' '.join(paths)}")
    return outcomes[0]


class _Runner:
    """A plugin that runs the chosen tests in a child process, and in another after a crash."""

    def __init__(self, chosen: Callable[[str], bool], seconds: float) -> None:
        self.chosen, self.seconds = chosen, seconds
        self.outcomes: Outcomes = {}
        self.cause: str | None = None
        self.passing: str | None = None  # what is said of a test that passes
        self.in_mode = False

    def enter_mode(self, library: str) -> None:
        linker = import_module("tenfold.pymc.linker").TenfoldLinker
        make_thunk, self.in_mode = linker.make_thunk, True

        def noted(*arguments: Any, **keywords: Any) -> Any:
            self.passing = None
            return make_thunk(*arguments, **keywords)

        linker.make_thunk = noted
        if library == "pymc":
            import_module("tenfold.pymc").install()
        else:
            import_module("pytensor").config.mode = import_module("tenfold.pymc.linker").TENFOLD

    def pytest_collectreport(self, report: Any) -> None:
        if report.failed:
            self.outcomes[report.nodeid] = "the file cannot be imported"

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: Any) -> bool:
        items = [item for item in session.items if self.chosen(item.nodeid)]
        while items:
            causes, end = in_child(partial(self._causes, items))
            causes += [end] if end else []
            self.outcomes.update(zip([item.nodeid for item in items], causes))
            items = items[len(causes) :]
        return True

    def _causes(self, items: list[Any]) -> Iterator[str | None]:
        for item, following in zip(items, [*items[1:], None]):
            self.cause, self.passing = None, _ELSEWHERE if self.in_mode else None
            item.config.hook.pytest_runtest_protocol(item=item, nextitem=following)
            yield self.cause or self.passing

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self) -> Any:
        with limited(self.seconds):
            return (yield)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self, call: Any) -> Any:
        report = yield
        if report.skipped or (report.failed and call.excinfo is None):
            self.cause = _SKIPPED
        elif report.failed:
            self.cause = self.cause or _cause(call.excinfo.value)
        return report


def _cause(error: BaseException) -> str:
    if isinstance(error, OutOfTime):
        return SLOW
    if not isinstance(error, AssertionError) and type(error).__name__ != "GradientError":
        return cause_of(error)
    frames = traceback.extract_tb(error.__traceback__)
    if f"{os.sep}tenfold{os.sep}" in frames[-1].filename:
        return cause_of(error)
    by_numpy = f"numpy{os.sep}testing" in frames[-1].filename
    if by_numpy or any(_COMPARISON.search(f"{x.name} {x.line}") for x in frames[-2:]):
        return WRONG
    return f"a test's assertion: {frames[-1].line}"[:130]
