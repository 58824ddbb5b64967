"""Extending an array beyond its edges, in the modes of `numpy.pad`."""

from __future__ import annotations

from typing import Any

from tenfold.graph.lengths import Length
from tenfold.graph.nodes import Variable
from tenfold.ops import views
from tenfold.ops.arithmetic import maximum, minimum, rint
from tenfold.ops.elementwise import cast, is_inexact
from tenfold.ops.join import join
from tenfold.ops.shape import iota, length_variable
from tenfold.tensor import reductions
from tenfold.tensor.conversion import as_length, as_tensor_variable, entries, one_of, operand
from tenfold.tensor.creation import linspace
from tenfold.tensor.ordering import median
from tenfold.tensor.pointwise import clip
from tenfold.tensor.shapes import moveaxis

__all__ = ["pad"]

_STATISTICS: dict[str, Any] = {
    "maximum": reductions.max,
    "minimum": reductions.min,
    "mean": reductions.mean,
    "median": median,
}
# For each mode, the one setting that it takes.
_SETTINGS = {
    "constant": "constant_values",
    "linear_ramp": "end_values",
    **dict.fromkeys(_STATISTICS, "stat_length"),
    **dict.fromkeys(("reflect", "symmetric"), "reflect_type"),
    **dict.fromkeys(("edge", "wrap")),
}


def pad(
    x: Any,
    pad_width: Any,
    mode: str = "constant",
    *,
    constant_values: Any = None,
    end_values: Any = None,
    stat_length: Any = None,
    reflect_type: str | None = None,
) -> Variable:
    """`x` with `pad_width` more elements before and after it on each axis.

    `mode` is "constant", "edge", "linear_ramp", "maximum", "minimum", "mean", "median", "wrap",
    "reflect" or "symmetric". The widths and the settings are each one value, a pair for before and
    after, or a pair for each axis. Reflection is only even.
    """
    one_of("mode", mode, _SETTINGS)
    settings = {
        "constant_values": constant_values,
        "end_values": end_values,
        "stat_length": stat_length,
        "reflect_type": reflect_type,
    }
    given = settings.pop(_SETTINGS[mode] or "", None)
    for name, value in settings.items():
        if value is not None:
            raise ValueError(f"the mode {mode!r} takes no {name}")
    if reflect_type not in (None, "even"):
        raise NotImplementedError(f'reflect_type can only be "even", not {reflect_type!r}')
    result = as_tensor_variable(x)
    pairs = zip(_pairs(pad_width, result.ndim), _pairs(given, result.ndim))
    for axis, (widths, values) in enumerate(pairs):
        before, after = map(as_length, widths)
        if (before, after) != (0, 0):
            result = _pad_axis(result, axis, before, after, mode, values)
    return result


def _pairs(given: Any, rank: int) -> list[list[Any]]:
    """For each axis, the setting's value before and after."""

    def items(value: Any) -> list[Any]:
        return list(value) if getattr(value, "ndim", 0) > 1 else entries(value)

    rows: list[Any] = [given] if given is None or isinstance(given, str) else items(given)
    nested = any(isinstance(row, list | tuple) or getattr(row, "ndim", 0) for row in rows)
    rows = [items(row) for row in rows] if nested else [rows]
    if len(rows) not in (1, rank) or any(len(row) not in (1, 2) for row in rows):
        raise ValueError(f"expected one value, a pair, or {rank} pairs, but got {given!r}")
    return [[row[0], row[-1]] for row in rows] * (rank if len(rows) == 1 else 1)


def _pad_axis(
    x: Variable, axis: int, before: Length, after: Length, mode: str, values: Any
) -> Variable:
    rows = moveaxis(x, axis, 0)
    margins = []
    for leading, width, value in zip((True, False), (before, after), values):
        margin = views.broadcast_to(
            _margin(rows, leading, width, mode, value), (width, *rows.lengths[1:])
        )
        margins.append(moveaxis(cast(margin, x.dtype), 0, axis))
    return join([margins[0], x, margins[1]], axis)


def _margin(rows: Variable, leading: bool, width: Length, mode: str, value: Any) -> Any:
    """What goes before or after `rows` on their first axis, or something that broadcasts to it."""
    if mode == "constant":
        return cast(0 if value is None else operand(value), rows.dtype)
    if mode == "linear_ramp":
        end, edge = 0 if value is None else value, rows[0 if leading else -1]
        ramp = linspace(end, edge, width, endpoint=False, dtype=rows.dtype)
        return ramp if leading else ramp[::-1]
    if mode in _STATISTICS:
        if value is not None:
            rows = rows[:value] if leading else rows[-as_length(value) :]
        statistic = _STATISTICS[mode](rows, 0)
        return statistic if is_inexact(rows.dtype) else rint(statistic)
    n = length_variable(rows.lengths[0])
    position = iota(width) + (-length_variable(width) if leading else n)
    if mode == "edge":
        return rows[clip(position, 0, n - 1)]
    if mode == "wrap":
        return rows[position % n]
    period = 2 * n if mode == "symmetric" else maximum(2 * n - 2, 1)
    phase = position % period
    return rows[minimum(phase, period - phase - (mode == "symmetric"))]
