"""Ops that pass a value on unchanged, and tell differentiation, rules or `function` something."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from tenfold.graph.lengths import Requirement
from tenfold.graph.nodes import Apply, Variable
from tenfold.graph.op import Cotangents, Primitive, Result
from tenfold.ops.arithmetic import maximum, minimum
from tenfold.ops.elementwise import Elementwise, Identity, Partials
from tenfold.ops.undefined import grad_undefined
from tenfold.ops.views import View, batch_lengths, spread


class Anchored(View):
    """The first input. The others are never read, but the result counts as a function of them.

    The gradient of `2 * x` is a constant, and yet `x` is not an unused input of it.
    """

    def infer(self, inputs: Sequence[Variable], needs: list[Requirement]) -> Sequence[Result]:
        return ((inputs[0].type.dtype, inputs[0].lengths),)

    def reference(self, x: Any, *anchors: Any) -> Any:
        return x

    def pullback(self, inputs: Any, outputs: Any, cotangents: Sequence[Any]) -> Cotangents:
        return cotangents

    def batch(self, node: Apply, inputs: Sequence[Variable], depth: int) -> Any:
        x, *anchors = inputs
        return self(spread(node.inputs[0], x, batch_lengths(node, inputs, depth)), *anchors)

    def expand(self, x: Variable, *anchors: Variable) -> Variable:
        return x


class Rederived(Primitive):
    """The first `count` inputs, as functions of the others with the derivative that `rule` states.

    The rule takes those others, the outputs, their cotangents and which results are wanted. It has
    no bearing on values, so it is no setting: it keeps nodes apart, but not their compiled code.
    """

    foldable = False

    def __init__(self, count: int, rule: Callable[..., Cotangents]) -> None:
        self.count, self.rule = count, rule

    @property
    def settings(self) -> tuple[Any, ...]:
        return (self.count,)

    def __eq__(self, other: object) -> bool:
        return self is other

    __hash__ = Primitive.__hash__

    def infer(self, inputs: Sequence[Variable], needs: list[Requirement]) -> Sequence[Result]:
        return [(x.type.dtype, x.lengths) for x in inputs[: self.count]]

    def reference(self, *inputs: Any) -> Any:
        return inputs[: self.count]

    expand = reference

    def selective_pullback(
        self, inputs: Sequence[Variable], outputs: Any, cotangents: Any, wanted: Sequence[bool]
    ) -> Cotangents:
        count = self.count
        return [*[None] * count, *self.rule(inputs[count:], outputs, cotangents, wanted[count:])]


class Marker(Elementwise):
    """The identity, which compiling removes."""

    def reference(self, x: Any) -> Any:
        return x

    def expand(self, x: Variable) -> Variable:
        return x


@dataclass(frozen=True, eq=False, repr=False)
class Assumed(Identity):
    """Matrices that a tag promises to be `lower` or `upper` triangular, or `positive` definite.

    It is no `Marker`, since it lasts until the rules on matrices have all seen it.
    """

    lower: bool
    upper: bool
    positive: bool

    def expand(self, x: Variable) -> Variable:
        return x


@dataclass(frozen=True, eq=False, repr=False)
class Stated(View):
    """A value with the `facts` that `assume` was given: names, each with whether it holds.

    It is not elementwise, since a fact about a matrix is none about its rows, and rules move
    indexing through elementwise ops. It lasts until composites are expanded.
    """

    facts: tuple[tuple[str, bool], ...]

    implied: ClassVar[dict[str, tuple[str, ...]]] = {
        "diagonal": ("lower_triangular", "upper_triangular", "symmetric", "tridiagonal"),
        "positive_definite": ("symmetric",),
        "permutation": ("selection", "orthogonal"),
    }

    @property
    def affirmed(self) -> list[str]:
        return [name for name, holds in self.facts if holds]

    def says(self, fact: str) -> bool:
        """Whether `fact` is stated, or follows from one that is for a real matrix."""
        return any(fact in (name, *self.implied.get(name, ())) for name in self.affirmed)

    def infer(self, inputs: Sequence[Variable], needs: list[Requirement]) -> Sequence[Result]:
        (x,) = inputs
        if x.ndim > 1 and {"symmetric", "positive_definite"}.intersection(self.affirmed):
            rows, columns = x.lengths[-2:]
            needs.append(Requirement(rows, "==", columns, "a {} by {} matrix is not square"))
        return ((x.type.dtype, x.lengths),)

    @property
    def title(self) -> str:
        return "assume"

    def reference(self, x: Any) -> Any:
        return x

    def pullback(self, inputs: Any, outputs: Any, cotangents: Sequence[Any]) -> Cotangents:
        return cotangents

    def batch(self, node: Apply, inputs: Sequence[Variable], depth: int) -> Any:
        return self(*inputs)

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
