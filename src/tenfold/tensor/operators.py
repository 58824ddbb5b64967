"""The one late binding: operators and methods on variables."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from importlib import import_module
from typing import Any

import numpy as np

from tenfold import aliases
from tenfold.graph.named import Named
from tenfold.graph.nodes import Constant, Variable
from tenfold.graph.sparse import SparseVariable
from tenfold.graph.types import TensorType, Type
from tenfold.ops import arithmetic, exponential, logic
from tenfold.ops.elementwise import cast
from tenfold.tensor import complexes, indexing, pointwise, products, selecting, shapes
from tenfold.tensor.conversion import as_tensor_variable

_OPERATORS: dict[str, Callable[..., Any]] = {
    "add": arithmetic.add, "sub": arithmetic.sub, "mul": arithmetic.mul,
    "truediv": arithmetic.true_div, "floordiv": arithmetic.floor_div, "mod": arithmetic.mod,
    "divmod": pointwise.divmod, "pow": exponential.power, "matmul": products.matmul,
    "and": logic.and_, "or": logic.or_, "xor": logic.xor,
    "lshift": logic.left_shift, "rshift": logic.right_shift,
}  # fmt: skip

# Operators with no reflected form. `==` is not here: it tells whether two variables are the same.
_PLAIN_OPERATORS: dict[str, Callable[..., Any]] = {
    "lt": logic.lt, "le": logic.le, "gt": logic.gt, "ge": logic.ge,
    "neg": arithmetic.neg, "pos": as_tensor_variable, "abs": arithmetic.absolute,
    "invert": logic.invert, "floor": arithmetic.floor, "ceil": arithmetic.ceil,
    "trunc": arithmetic.trunc, "getitem": indexing.index,
}  # fmt: skip

# Functions of `tenfold.tensor` that are also methods.
_METHODS = """
    all any arccos arccosh arcsin arcsinh arctan arctanh argmax argmin argsort ceil choose clip conj
    conjugate cos cosh cumprod cumsum deg2rad diagonal dot exp exp2 expm1 flatten floor log log10
    log1p log2 max mean min nonzero nonzero_values ones_like prod ptp rad2deg repeat round
    searchsorted sin sinh sort sqrt squeeze std sum swapaxes take tan tanh trace trunc var
    zeros_like
"""

# NumPy's and SciPy's ufuncs, where ours has another name.
_UFUNCS: dict[str, Callable[..., Any]] = {
    "subtract": arithmetic.sub, "multiply": arithmetic.mul, "divide": arithmetic.true_div,
    "floor_divide": arithmetic.floor_div, "remainder": arithmetic.mod, "negative": arithmetic.neg,
    "absolute": arithmetic.absolute, "rint": arithmetic.rint, "positive": as_tensor_variable,
    "bitwise_and": logic.and_, "bitwise_or": logic.or_, "bitwise_xor": logic.xor,
    "less": logic.lt, "less_equal": logic.le, "greater": logic.gt, "greater_equal": logic.ge,
    "left_shift": logic.left_shift, "right_shift": logic.right_shift,
}  # fmt: skip


class _Methods:
    """What is copied onto `Variable`, besides the functions that serve as they are."""

    shape = property(shapes.shape)
    size = property(shapes.size, doc="The number of elements, as an int64 scalar.")
    T = property(shapes.transpose)
    mT = property(shapes.matrix_transpose)
    broadcastable = property(lambda x: x.type.broadcastable, doc="Which axes have static length 1.")
    real, imag = property(complexes.real), property(complexes.imag)
    dimshuffle = shapes.dimshuffle
    set = indexing.set_subtensor
    inc = indexing.inc_subtensor
    _from_sequence = staticmethod(as_tensor_variable)

    def astype(self: Any, dtype: Any) -> Variable:
        """The values converted to `dtype`."""
        return cast(self, dtype)

    def ravel(self: Any) -> Variable:
        """The elements in C order, as a vector."""
        return shapes.flatten(self)

    def reshape(self: Any, *shape: Any, ndim: int | None = None) -> Variable:
        """The elements in C order under a shape, given as one argument or as several."""
        return shapes.reshape(self, shape[0] if len(shape) == 1 else shape, ndim=ndim)

    def transpose(self: Any, *axes: Any) -> Variable:
        """The axes in an order given as one argument or as several, by default reversed."""
        return shapes.transpose(self, axes[0] if len(axes) == 1 else axes or None)

    def compress(self: Any, condition: Any, axis: int | None = None) -> Variable:
        """The slices along `axis` where `condition` holds."""
        return selecting.compress(condition, self, axis)

    def copy(self: Any, name: str | None = None) -> Variable:
        """A new variable with the same value."""
        result = shapes.identity(self)
        result.name = name
        return result

    def eval(self: Any, inputs_to_values: Mapping[Any, Any] | None = None, **kwargs: Any) -> Any:
        """The value, given the inputs' by variable or by name. `kwargs` go to `function`."""
        return import_module("tenfold.compile.evaluate").evaluate(self, inputs_to_values, **kwargs)

    dprint = aliases.dprint

    def __len__(self: Any) -> int:
        if not self.ndim:
            raise TypeError(f"{self!r} has no axes, so it has no length and no items")
        if self.type.shape[0] is None:
            raise TypeError(
                f"the length of {self!r} is not static; use .shape[0] for the length, "
                "scan to loop over it, or specify_shape to state it"
            )
        return int(self.type.shape[0])

    def __iter__(self: Any) -> Iterator[Variable]:
        return (self[k] for k in range(len(self)))

    def __bool__(self) -> bool:
        raise TypeError(
            f"{self!r} is symbolic, so it is neither true nor false yet; use switch or ifelse to "
            "choose by it, & and | to combine conditions, or `is None` to test for its absence"
        )

    def __setitem__(self, key: Any, value: Any) -> None:
        raise TypeError("a variable never changes; x[key].set(value) gives a changed copy")


def _filter_variable(kind: Type, other: Any) -> Variable:
    """`other` as a variable of this type, with a check of the lengths that only the type knows."""
    x = other if isinstance(other, Variable) else Constant(kind, other)
    if kind.is_super(x.type):
        return x
    if type(kind) is type(x.type) is TensorType and (kind.dtype, kind.ndim) == (x.dtype, x.ndim):
        pairs = zip(kind.shape, x.type.shape)
        if all(a == b or None in (a, b) for a, b in pairs):
            return shapes.specify_shape(x, kind.shape)
    raise TypeError(f"{x!r} is {x.type}, and cannot be made {kind}")


def as_method(function: Callable[..., Any]) -> Callable[..., Any]:
    """Ops are objects, which do not bind as functions do."""

    def method(*arguments: Any, **settings: Any) -> Any:
        return function(*arguments, **settings)

    method.__doc__ = function.__doc__
    return method


def _operator(op: Callable[..., Any]) -> Callable[..., Any]:
    """It leaves a sparse or named right operand to that one's own operator."""
    return lambda x, y: NotImplemented if isinstance(y, (SparseVariable, Named)) else op(x, y)


def _comparison(op: Callable[..., Any]) -> Callable[..., Any]:
    return lambda x, y: NotImplemented if isinstance(y, Named) else op(x, y)


def bind(functions: Mapping[str, Any]) -> None:
    """Give `Variable` its operators and methods. `functions` are those of `tenfold.tensor`."""

    def array_ufunc(_: Variable, ufunc: np.ufunc, how: str, *inputs: Any, **settings: Any) -> Any:
        function = _UFUNCS.get(ufunc.__name__) or functions.get(ufunc.__name__)
        if function is None or how != "__call__" or settings:
            return NotImplemented
        return function(*inputs)

    bound = {name: value for name, value in vars(_Methods).items() if name not in vars(_Blank)}
    bound["__array_ufunc__"] = array_ufunc
    for name, op in _PLAIN_OPERATORS.items():
        is_comparison = name in ("lt", "le", "gt", "ge")
        bound[f"__{name}__"] = _comparison(op) if is_comparison else as_method(op)
    for name, op in _OPERATORS.items():
        bound[f"__{name}__"] = _operator(op)
        bound[f"__r{name}__"] = lambda x, y, op=op: op(y, x)
    bound |= {name: as_method(functions[name]) for name in _METHODS.split()}
    for name, value in bound.items():
        setattr(Variable, name, value)
    Type.filter_variable = _filter_variable


class _Blank:
    """Holds only what every class does."""
