"""Variables, constants, and the nodes that join them.

A node's structure never changes: an `Apply` claims its outputs once, and after that only `name`
and `tag` may be assigned. So whatever is derived from a variable, its lengths above all, stays
true for good, and nothing is ever invalidated.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import lru_cache
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

import numpy as np

from tenfold import aliases
from tenfold.configuration import config
from tenfold.graph.lengths import Length, Lengths, Requirement, symbol
from tenfold.graph.origin import Origin, here
from tenfold.graph.types import TensorType, Type, as_array, dtype_name, tensor_type


class Variable:
    """A value in a graph: an input, or an output of the node `owner`.

    Attributes:
        type: Its dtype and static shape.
        owner: The `Apply` that computes it, or None.
        index: Its place among the owner's outputs.
        name: Text for messages and pictures. It never affects code.
    """

    __array_ufunc__ = None  # makes `array + variable` call our reflected operator
    __pandas_priority__ = 5000

    _owner: Apply | None = None
    _lengths: Lengths | None = None
    _as_length: Length | None = None
    _tag: SimpleNamespace | None = None
    index: int = 0
    op: Any = None  # the owner's op, for patterns
    args: tuple[Variable, ...] = ()  # the owner's inputs
    fixed: bool = False  # whether it depends on constants alone

    def __init__(self, type: Type, name: str | None = None) -> None:
        self.type = type
        self.name = name

    @property
    def owner(self) -> Apply | None:
        return self._owner

    @property
    def node(self) -> Apply:
        """The owner of a variable that is known to have one."""
        assert self._owner is not None
        return self._owner

    # What `case Add(x, y)` binds.
    _0 = property(lambda self: self.args[0])
    _1 = property(lambda self: self.args[1])
    _2 = property(lambda self: self.args[2])

    @property
    def tag(self) -> SimpleNamespace:
        """A place for the user's own notes."""
        if self._tag is None:
            self._tag = SimpleNamespace()
        return self._tag

    @property
    def dtype(self) -> str:
        return self.type.dtype

    @property
    def ndim(self) -> int:
        return self.type.ndim

    @property
    def lengths(self) -> Lengths:
        """Each axis's length. Asking computes no data."""
        if self._lengths is None:
            shape = self.type.shape
            self._lengths = tuple(symbol(self, k) if n is None else n for k, n in enumerate(shape))
        return self._lengths

    @property
    def as_length(self) -> Length:
        """The value of this integer scalar, as a length expression."""
        if self._as_length is None:
            self._as_length = symbol(self)
        return self._as_length

    def clone(self, name: str | None = None) -> Variable:
        """A new input of the same type."""
        return self.type(name or self.name)

    def __repr__(self) -> str:
        if self.name is not None:
            return str(self.name)
        return f"{self.op}.{self.index}" if self._owner else f"<{self.type}>"

    if TYPE_CHECKING:  # `tenfold.tensor.operators` binds these, and the array methods.

        def __getattr__(self, name: str) -> Any: ...
        def __getitem__(self, key: Any) -> Variable: ...
        def __neg__(self) -> Variable: ...
        def __add__(self, other: Any) -> Variable: ...
        def __iter__(self) -> Any: ...

        __abs__ = __invert__ = __neg__
        __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = __pow__ = __rpow__ = __add__
        __truediv__ = __rtruediv__ = __floordiv__ = __rfloordiv__ = __mod__ = __rmod__ = __add__
        __and__ = __rand__ = __or__ = __ror__ = __xor__ = __matmul__ = __rmatmul__ = __add__
        __lt__ = __le__ = __gt__ = __ge__ = __lshift__ = __rshift__ = __add__


Type.variable_class = Variable


class Constant(Variable):
    """A variable whose value, `data`, is known and never changes."""

    fixed = True

    def __init__(self, type: Type, data: Any, name: str | None = None) -> None:
        self.type = type
        self.name = name
        if isinstance(type, TensorType):
            data = type.filter(data)
            if data.flags.writeable or not data.flags.owndata:
                data = data.copy(order="K")  # the caller's later writes must not reach the graph
                data.flags.writeable = False
            self._lengths = data.shape
            if not data.ndim and data.dtype.kind in "iu":
                self._as_length = int(data)
        self.data = data

    @property
    def value(self) -> Any:
        return self.data

    def clone(self, name: str | None = None) -> Variable:
        return self

    def __repr__(self) -> str:
        if self.name is not None:
            return str(self.name)
        small = not isinstance(self.data, np.ndarray) or self.data.size <= 8
        return " ".join(str(self.data).split()) if small else f"<constant {self.type}>"


def constant_of(kind: Type, data: Any) -> Constant:
    """A constant of exactly this type, and of the class that the type asks for."""
    made: Constant = getattr(kind, "constant_class", Constant)(kind, data)
    return made


def constant(
    x: Any, name: str | None = None, ndim: int | None = None, dtype: Any = None
) -> Constant:
    """A constant holding a copy of `x`. Python's floats become `config.floatX`."""
    array = as_array(x.data if isinstance(x, Constant) else x)
    if dtype is None:
        untyped = isinstance(x, float | list | tuple) and not isinstance(x, np.generic)
        dtype = config.floatX if untyped and array.dtype.kind == "f" else array.dtype
    dtype = dtype_name(dtype)
    if ndim is not None:
        array = array.reshape((1,) * (ndim - array.ndim) + array.shape[max(array.ndim - ndim, 0) :])
    return Constant(tensor_type(dtype, array.shape), array.astype(dtype, copy=False), name)


def literal(value: Any, dtype: str) -> Constant:
    """A scalar constant, shared among its users because graphs hold so many."""
    return _literal(repr(value), value, dtype)  # the text tells 0.0 from -0.0


@lru_cache(maxsize=1024)
def _literal(_text: str, value: Any, dtype: str) -> Constant:
    with np.errstate(over="ignore"):
        return Constant(tensor_type(dtype, ()), np.array(value, dtype))


class Apply:
    """One use of `op` on `inputs`, which claims `outputs` as its own."""

    __slots__ = ("__weakref__", "_inputs", "_op", "_outputs", "_tag", "origin", "requirements")

    def __init__(
        self,
        op: Any,
        inputs: Iterable[Variable],
        outputs: Iterable[Variable],
        requirements: Sequence[Requirement] = (),
        origin: Origin | None = None,
    ) -> None:
        self._op = op
        self._inputs = tuple(inputs)
        self._outputs = tuple(outputs)
        self._tag: SimpleNamespace | None = None
        self.requirements = requirements  # those that only a call can settle
        self.origin = origin or here()
        fixed = op.foldable
        for variable in self._inputs:
            if not isinstance(variable, Variable):
                raise TypeError(f"an input of {op} is a {type(variable).__name__}, not a Variable")
            fixed = fixed and variable.fixed
        for index, output in enumerate(self._outputs):
            if output._owner is not None or isinstance(output, Constant):
                raise ValueError(f"{op} cannot claim {output}: its outputs must be new variables")
            output._owner, output.index, output.op, output.fixed = self, index, op, fixed
            output.args = self._inputs

    @property
    def op(self) -> Any:
        return self._op

    @property
    def inputs(self) -> tuple[Variable, ...]:
        return self._inputs

    @property
    def outputs(self) -> tuple[Variable, ...]:
        return self._outputs

    @property
    def out(self) -> Variable:
        """The only output, or the op's `default_output`."""
        if self._op.default_output is None and len(self._outputs) != 1:
            raise ValueError(f"{self._op} has {len(self._outputs)} outputs and no default one")
        return self._outputs[self._op.default_output or 0]

    dprint = aliases.dprint

    def default_output(self) -> Variable:
        return self.out

    @property
    def tag(self) -> SimpleNamespace:
        if self._tag is None:
            self._tag = SimpleNamespace()
        return self._tag

    def __repr__(self) -> str:
        return f"{self._op}({', '.join(map(repr, self._inputs))})"
