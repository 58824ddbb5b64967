"""Ops that pass a value on unchanged and alter its derivative."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from tenfold.graph.nodes import Apply, Variable
from tenfold.graph.op import Cotangents
from tenfold.ops.arithmetic import maximum, minimum
from tenfold.ops.elementwise import Elementwise, Partials
from tenfold.ops.undefined import grad_undefined


class Marker(Elementwise):
    """The identity, which compiling removes."""

    def reference(self, x: Any) -> Any:
        return x

    def expand(self, x: Variable) -> Variable:
        return x


class ZeroGrad(Marker):
    def partials(self, x: Variable, out: Variable) -> Partials:
        return (None,)


class DisconnectedGrad(ZeroGrad):
    def connection_pattern(self, node: Apply) -> list[list[bool]]:
        return [[False]]


class UndefinedGrad(Marker):
    def partials(self, x: Variable, out: Variable) -> Partials:
        return (grad_undefined(self, 0, x),)


@dataclass(frozen=True, eq=False, repr=False)
class GradScale(Marker):
    multiplier: float

    def partials(self, x: Variable, out: Variable) -> Partials:
        return (self.multiplier,)


@dataclass(frozen=True, eq=False, repr=False)
class GradClip(Marker):
    lower: float
    upper: float

    def pullback(self, inputs: Any, outputs: Any, cotangents: Sequence[Any]) -> Cotangents:
        return (minimum(maximum(cotangents[0], self.lower), self.upper),)
