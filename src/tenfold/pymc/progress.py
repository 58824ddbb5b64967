"""A progress bar for each chain."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from rich import progress as bars
from rich.console import Console

from tenfold.pymc.chains import Progress


@contextmanager
def progress_bars(shown: bool, chains: int, total: int, theme: Any) -> Iterator[Progress | None]:
    if not shown:
        yield None
        return
    columns = (
        "chain {task.id}",
        bars.BarColumn(),
        bars.MofNCompleteColumn(),
        "{task.fields[divergences]} divergences",
        bars.TimeElapsedColumn(),
        bars.TimeRemainingColumn(),
    )
    with bars.Progress(*columns, console=Console(theme=theme)) as display:
        rows = [display.add_task("", total=total, divergences=0) for _ in range(chains)]

        def show(chain: int, draws: int, divergences: int) -> None:
            if draws >= display.tasks[chain].completed:  # a late report must not undo the last
                display.update(rows[chain], completed=draws, divergences=divergences)

        yield show
