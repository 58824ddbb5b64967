"""What all elementwise ops share: NumPy's broadcasting and promotion, and the chain rule.

Operands broadcast by NumPy's alignment, but only along axes whose static length is 1. They are
cast as the node is made, so a node's operands already have the dtype in which it computes.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, ClassVar

import numpy as np

from tenfold.configuration import config
from tenfold.graph.lengths import Length, Requirement, broadcast
from tenfold.graph.nodes import Apply, Constant, Variable, constant, literal
from tenfold.graph.op import Cotangents, Primitive, Result
from tenfold.graph.origin import here
from tenfold.graph.sparse import SparseVariable
from tenfold.graph.types import dtype_name
from tenfold.ops.undefined import NullType, is_null

Partials = Sequence[Any]

_WEAK = {bool: False, int: 0, float: 0.0, complex: 0j}


def as_variable(x: Any) -> Variable:
    """`x` itself if it is a variable, or else a constant."""
    return x if isinstance(x, Variable) else constant(x)


def common_dtype(*operands: Any) -> str:
    """NumPy's promotion, in which Python numbers defer to the precision of variables."""
    kinds: Any = tuple([x.type.dtype if isinstance(x, Variable) else type(x) for x in operands])
    return _promoted(kinds, config.floatX)


@lru_cache(maxsize=1024)
def _promoted(kinds: tuple[Any, ...], floatX: str) -> str:
    dtype = np.result_type(*(_WEAK.get(kind, kind) for kind in kinds)).name
    strong_float = any(isinstance(kind, str) and is_inexact(kind) for kind in kinds)
    return floatX if dtype == "float64" and float in kinds and not strong_float else dtype


def is_inexact(dtype: str) -> bool:
    return dtype[0] in "fc"


def real_dtype(dtype: str) -> str:
    """The dtype of the real part of `dtype`."""
    return np.finfo(dtype).dtype.name if dtype[0] == "c" else dtype


def floating(dtype: str) -> str:
    """The dtype in which NumPy takes a logarithm of `dtype`, float16 aside."""
    return dtype if is_inexact(dtype) else np.promote_types(dtype, "float32").name


class Elementwise(Primitive):
    """A function of scalars, applied at each position of its broadcast operands.

    A subclass gives `reference` and `partials`. Native code for it comes from `expand`, or else
    from its entry under `name` in the loop layer's tables; with neither it runs through NumPy.
    """

    arity: ClassVar[int] = 1
    gives_bool: ClassVar[bool] = False
    max_ulp: ClassVar[float | None] = None  # the promised accuracy of native code, where stated

    @property
    def scalar_op(self) -> Elementwise:
        """PyTensor's name for the function of scalars, which here is the op itself."""
        return self

    def working_dtype(self, dtype: str) -> str:
        """The dtype to compute in, given the promoted dtype of the operands."""
        return dtype

    def partials(self, *operands_and_output: Any, **_: Any) -> Partials:
        """The derivative in each operand: a variable, a number, None (zero) or NotImplemented."""
        raise NotImplementedError(f"{self} has no derivative")

    def make_node(self, *inputs: Any) -> Apply:
        if len(inputs) != self.arity:
            raise TypeError(f"{self.name} takes {self.arity} operands, got {len(inputs)}")
        given = [x if type(x) in _WEAK else as_operand(x) for x in inputs]
        return self.apply(self.converted(given), here())

    def converted(self, operands: Sequence[Any]) -> list[Variable]:
        """Variables and Python numbers, as variables of the working dtype."""
        first, last = operands[0], operands[-1]
        if len(operands) < 3 and isinstance(first, Variable) and isinstance(last, Variable):
            dtype = first.type.dtype  # most nodes need no conversion, and graphs have many
            if dtype == last.type.dtype == "float64" == self.working_dtype(dtype):
                return list(operands)
        dtype = self.working_dtype(common_dtype(*operands))
        return [cast(x, dtype) for x in operands]

    def infer(self, inputs: Sequence[Variable], needs: list[Requirement]) -> Sequence[Result]:
        dtype = "bool" if self.gives_bool else inputs[-1].type.dtype
        return ((dtype, broadcast([x.lengths for x in inputs], needs)),)

    def pullback(
        self, inputs: Sequence[Variable], outputs: Sequence[Variable], cotangents: Sequence[Any]
    ) -> Cotangents:
        return [scaled(cotangents[0], partial) for partial in self.partials(*inputs, outputs[0])]

    def selective_pullback(
        self, inputs: Sequence[Variable], outputs: Any, cotangents: Any, wanted: Sequence[bool]
    ) -> Cotangents:
        if type(self).pullback is not Elementwise.pullback:
            return self.pullback(inputs, outputs, cotangents)
        partials = self.partials(*inputs, outputs[0])
        return [scaled(cotangents[0], p) if want else None for p, want in zip(partials, wanted)]

    def batch(self, node: Apply, inputs: Sequence[Variable], depth: int) -> Any:
        return self(*aligned(node.inputs, inputs, node.outputs[0].ndim))


def as_operand(x: Any) -> Variable:
    """`x` as a variable with a dtype of its own."""
    if isinstance(x, SparseVariable):
        raise TypeError(f"{x!r} is sparse; use its toarray(), or a function of tenfold.sparse")
    if isinstance(x, Variable):
        return x
    if isinstance(x, list | tuple):  # it may hold variables; stacking belongs to a higher layer
        converted: Variable = Variable._from_sequence(x)  # type: ignore[attr-defined]
        return converted
    return constant(x)


def aligned(old: Sequence[Variable], new: Sequence[Variable], rank: int) -> list[Variable]:
    """Batched operands, with unit axes after the batch axes so that each has `rank` of its own."""
    return [
        x[(slice(None),) * (x.ndim - was.ndim) + (None,) * (rank - was.ndim)]
        if was.ndim < min(rank, x.ndim)
        else x
        for was, x in zip(old, new)
    ]


def scaled(cotangent: Variable, partial: Any) -> Variable | None:
    if partial is None or (isinstance(partial, int) and partial == 0):
        return None
    if isinstance(partial, int) and abs(partial) == 1:
        return cotangent if partial == 1 else -cotangent
    if partial is NotImplemented:
        return NullType("a derivative that it needs is not implemented")()
    if is_null(partial):
        return partial  # type: ignore[no-any-return]
    return cotangent * partial


class Floating(Elementwise):
    """An elementwise op that computes in floating point, whatever it is given."""

    def working_dtype(self, dtype: str) -> str:
        return floating(dtype)


class Identity(Elementwise):
    """An op that changes no value, and is there to tell a pass something."""

    def reference(self, x: Any) -> Any:
        return x

    def partials(self, *operands_and_output: Variable) -> Partials:
        return (1,)


class Stepwise(Elementwise):
    """An elementwise op whose derivative is zero wherever it has one."""

    def partials(self, *operands_and_output: Variable) -> Partials:
        return (None,) * self.arity


@dataclass(frozen=True, eq=False, repr=False)
class Cast(Elementwise):
    dtype: str

    def infer(self, inputs: Sequence[Variable], needs: list[Requirement]) -> Sequence[Result]:
        return ((self.dtype, inputs[0].lengths),)

    def reference(self, x: Any) -> Any:
        return (x if self.dtype[0] in "bc" else np.real(x)).astype(self.dtype)

    def partials(self, *operands_and_output: Variable) -> Partials:
        return (1,)

    def as_length(self, inputs: Sequence[Variable]) -> Length | None:
        exact = "int" in inputs[0].dtype and inputs[0].dtype != "uint64"
        return inputs[0].as_length if exact else None


def cast(x: Any, dtype: Any) -> Variable:
    """`x` converted to `dtype`."""
    dtype = dtype_name(dtype)
    if type(x) in _WEAK:
        return literal(x, dtype)
    if not isinstance(x, Variable):
        x = as_operand(x)
    if x.type.dtype == dtype:
        return x
    x = as_operand(x)  # which refuses a sparse one
    if isinstance(x, Constant) and not x.ndim:
        with np.errstate(all="ignore"):
            return literal(Cast(dtype).reference(x.data).item(), dtype)
    return Cast(dtype).apply((x,), here()).outputs[0]
