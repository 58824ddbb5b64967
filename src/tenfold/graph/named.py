"""All that the compiler knows of named axes: how to take the names off, and put them back.

A named variable is no part of any graph. It wraps a plain one, which it alone wraps, and whose tag
holds the names. So they reach a function's arguments and stored graphs, and never a pass.
"""

from __future__ import annotations

import sys
from collections.abc import Iterable, Mapping
from typing import Any

from tenfold.graph.nodes import Variable


class Named:
    """A wrapper from `tenfold.xtensor`, around the plain variable `values`."""

    def __init__(self, values: Variable) -> None:
        self.values = values

    @property
    def name(self) -> str | None:
        """Text for messages and pictures, and an input's keyword."""
        return self.values.name

    @name.setter
    def name(self, name: str | None) -> None:
        self.values.name = name

    def _like(self, values: Variable) -> Named:
        """Another variable under the same names."""
        return type(self)(values)

    def _fitted(self, other: Any) -> Any:
        """`other` without names, and with its axes in the order of this one's."""
        return plain(other)

    def __repr__(self) -> str:
        return repr(self.values)


def plain(x: Any) -> Any:
    """`x` without its names, if it has any."""
    return x.values if isinstance(x, Named) else x


def named_like(model: Any, x: Any) -> Any:
    """`x` with the names of `model`, if that has any."""
    return model._like(x) if isinstance(model, Named) else x


def fitted(old: Any, new: Any) -> Any:
    """`new` without names, in a form that can take the place of `old`."""
    return old._fitted(new) if isinstance(old, Named) else plain(new)


def plain_pairs(given: Mapping[Any, Any] | Iterable[Any] | None) -> list[tuple[Any, Any]]:
    """Pairs of a variable and what takes its place, without names."""
    pairs = given.items() if isinstance(given, Mapping) else given or ()
    return [(plain(old), fitted(old, new)) for old, new in pairs]


def dims_of(x: Variable) -> tuple[str, ...] | None:
    """The names of the axes of `x`, if a named variable wraps it."""
    return getattr(x._tag, "named_axes", None)


def stand_in(x: Variable) -> Variable:
    """A new input with the type of `x` and the names of its axes."""
    copy = x.clone()
    if (dims := dims_of(x)) is not None:
        copy.tag.named_axes = dims
    return copy


def is_data_array(value: Any) -> bool:
    module = sys.modules.get("xarray")
    return module is not None and isinstance(value, module.DataArray)


def in_order(value: Any, x: Variable) -> Any:
    """A value for `x`. If both name their axes, those are put in the order of `x`."""
    if (dims := dims_of(x)) is None or not is_data_array(value):
        return value
    if set(value.dims) != set(dims):
        raise TypeError(f"expected the dims {dims}, got {value.dims}")
    return value.transpose(*dims).values
