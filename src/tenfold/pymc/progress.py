"""Progress bars, in the styles that `pm.sample` names, for a terminal or a notebook."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from html import escape
from importlib import import_module
from typing import Any, NamedTuple

from rich.console import Console
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text
from rich.theme import Theme

from tenfold.pymc.chains import Progress
from tenfold.pymc.nuts import Status

_STYLES = ("split", "split+stats", "stats+split", "combined", "combined+stats", "stats+combined")
_REFRESH = 0.2  # seconds


class _Row(NamedTuple):
    """One bar, and the text beside it by its heading."""

    title: str
    done: int
    total: int
    cells: dict[str, str]


class _Pace:
    """A chain's latest status, and its speed over the draws that this call has made."""

    def __init__(self) -> None:
        self.status, self.speed = Status(), 0.0
        self._first: tuple[float, int] | None = None

    def note(self, status: Status) -> None:
        now = time.monotonic()
        if status.draws < self.status.draws:
            return  # a report may come late
        if self._first is None:
            self._first = now, status.draws
        elif status.draws > self.status.draws and now > self._first[0]:
            self.speed = (status.draws - self._first[1]) / (now - self._first[0])
        self.status = status


class Bars:
    """One bar for each chain, or one for all. A theme in text is CSS, which a notebook takes."""

    def __init__(self, style: Any, theme: Theme | str | None) -> None:
        if isinstance(style, str) and style not in _STYLES:
            raise ValueError(f"progressbar is True, False or one of {_STYLES}, not {style!r}")
        if not isinstance(theme, Theme | str | None):
            raise TypeError(f"progressbar_theme is a rich.theme.Theme or text, not {theme!r}")
        self._style = style if isinstance(style, str) else "split+stats" if style else ""
        self._theme = theme if isinstance(theme, Theme) else None
        self._css = theme if isinstance(theme, str) else ""

    @contextmanager
    def shown(self, chains: int, length: int, name: str = "") -> Iterator[Progress | None]:
        """What takes the chains' reports, or None if there are no bars. `name` is the model's."""
        if not self._style:
            yield None
            return
        paces, lock, began = [_Pace() for _ in range(chains)], threading.Lock(), time.monotonic()

        def note(chain: int, status: Status) -> None:
            with lock:
                paces[chain].note(status)

        def state() -> tuple[str, list[_Row]]:
            caption = f"Sampling {name}".strip() + f", {_clock(time.monotonic() - began)}"
            with lock:
                if "combined" in self._style:
                    return caption, [self._row("chains", paces, length)]
                return caption, [self._row(f"chain {k}", [x], length) for k, x in enumerate(paces)]

        console = Console(theme=self._theme)
        if console.is_jupyter:
            with _in_notebook(lambda: _html(*state(), self._css)):
                yield note
        else:
            table = lambda: _table(*state())
            with Live(console=console, get_renderable=table, refresh_per_second=1 / _REFRESH):
                yield note

    def _row(self, title: str, paces: Sequence[_Pace], length: int) -> _Row:
        draws, divergences, step_size, steps = map(sum, zip(*(pace.status for pace in paces)))
        total, started = length * len(paces), max(sum(x.status.draws > 0 for x in paces), 1)
        running = [x.speed for x in paces if x.status.draws < length]
        speed = sum(running) or max(x.speed for x in paces)
        cells = {"Draws": f"{draws}/{total}"}
        if "stats" in self._style:
            cells["Divergences"] = str(divergences)
            unknown = "<0.01" if draws else ""  # an old nutpie rounds it
            cells["Step size"] = f"{step_size / started:.3g}" if step_size else unknown
            cells["Steps"] = str(steps // started)
        cells["Draws/s"] = f"{speed:.{0 if speed >= 100 else 2}f}" if speed else ""
        cells["Left"] = _clock((total - draws) / speed) if speed else ""
        return _Row(title, draws, total, cells)


def _clock(seconds: float) -> str:
    return str(timedelta(seconds=round(seconds)))


def _table(caption: str, rows: Sequence[_Row]) -> Table:
    table = Table(box=None, pad_edge=False, title=Text(caption), title_justify="left")
    table.add_column(no_wrap=True)
    table.add_column(max_width=30)
    for heading in rows[0].cells:
        table.add_column(heading, justify="right", no_wrap=True)
    for title, done, total, cells in rows:
        table.add_row(title, ProgressBar(total, done), *cells.values())
    return table


def _html(caption: str, rows: Sequence[_Row], css: str) -> str:
    lines = ["<th></th><th></th>" + "".join(f"<th>{heading}</th>" for heading in rows[0].cells)]
    for title, done, total, cells in rows:
        bar = f'<progress max="{total}" value="{done}"></progress>'
        texts = title, bar, *map(escape, cells.values())
        lines.append("".join(f"<td>{text}</td>" for text in texts))
    body = "".join(f"<tr>{line}</tr>" for line in lines)
    style = "<style>" + css.replace("<", r"\3c ") + "</style>" if css else ""
    # The classes keep MathJax from reading a name with dollar signs as a formula.
    table = '<table class="tenfold-progress tex2jax_ignore mathjax_ignore">'
    return f"{style}{table}<caption>{escape(caption)}</caption>{body}</table>"


@contextmanager
def _in_notebook(html: Callable[[], str]) -> Iterator[None]:
    """One output that is redrawn in place. rich would need widgets for that."""
    display = import_module("IPython.display").display
    handle = display({"text/html": html()}, raw=True, display_id=True)
    is_over = threading.Event()

    def redraw() -> None:
        while not is_over.wait(_REFRESH):
            handle.update({"text/html": html()}, raw=True)

    thread = threading.Thread(target=redraw, daemon=True)
    thread.start()
    try:
        yield
    finally:
        is_over.set()
        thread.join()
        handle.update({"text/html": html()}, raw=True)
