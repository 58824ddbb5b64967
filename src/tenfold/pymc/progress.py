"""Progress bars, in the styles that `pm.sample` names."""

from __future__ import annotations

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from rich import progress as rich
from rich.console import Console
from rich.theme import Theme

from tenfold.pymc.chains import Progress

_STYLES = ("split", "split+stats", "stats+split", "combined", "combined+stats", "stats+combined")


class Bars:
    """One bar for each chain, or one for all. A theme in text is CSS, which no terminal takes."""

    def __init__(self, style: Any, theme: Theme | str | None) -> None:
        if isinstance(style, str) and style not in _STYLES:
            raise ValueError(f"progressbar is True, False or one of {_STYLES}, not {style!r}")
        if not isinstance(theme, Theme | str | None):
            raise TypeError(f"progressbar_theme is a rich.theme.Theme or text, not {theme!r}")
        self._style = style if isinstance(style, str) else "split+stats" if style else ""
        self._theme = theme if isinstance(theme, Theme) else None

    @contextmanager
    def shown(self, chains: int, length: int) -> Iterator[Progress | None]:
        """What takes the chains' reports, or None if there are no bars."""
        if not self._style:
            yield None
            return
        columns: tuple[Any, ...] = (
            "{task.description}",
            rich.BarColumn(),
            rich.MofNCompleteColumn(),
            *["{task.fields[divergences]} divergences"] * ("stats" in self._style),
            rich.TimeElapsedColumn(),
            rich.TimeRemainingColumn(),
        )
        with rich.Progress(*columns, console=Console(theme=self._theme)) as display:
            if "combined" in self._style:
                bars = [display.add_task("chains", total=chains * length, divergences=0)] * chains
            else:
                titles = (f"chain {chain}" for chain in range(chains))
                bars = [display.add_task(title, total=length, divergences=0) for title in titles]
            latest, lock = [(0, 0)] * chains, threading.Lock()

            def show(chain: int, draws: int, divergences: int) -> None:
                with lock:
                    latest[chain] = max(latest[chain], (draws, divergences))  # one may come late
                    reports = [report for report, bar in zip(latest, bars) if bar == bars[chain]]
                    draws, divergences = map(sum, zip(*reports))
                    display.update(bars[chain], completed=draws, divergences=divergences)

            yield show
