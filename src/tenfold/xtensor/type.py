"""Named variables, and the ways to make one."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeAlias

from tenfold.graph import serial
from tenfold.graph.named import Named, dims_of, in_order, is_data_array, plain
from tenfold.graph.nodes import Constant, Variable, constant
from tenfold.graph.shared import SharedVariable
from tenfold.graph.types import TensorType
from tenfold.ops.views import transpose
from tenfold.tensor.conversion import as_tensor_variable
from tenfold.tensor.shapes import axis_lengths, identity

Dims: TypeAlias = tuple[str, ...]
Names: TypeAlias = str | Iterable[str]


def as_dims(given: Names) -> Dims:
    """One name or several, as a tuple with none repeated."""
    dims = (given,) if isinstance(given, str) or not isinstance(given, Iterable) else tuple(given)
    if not all(isinstance(dim, str) for dim in dims):
        raise TypeError(f"dims are named by strings, not by {given!r}")
    if len(set(dims)) < len(dims):
        raise ValueError(f"a name is repeated in the dims {dims}")
    return dims


@dataclass(init=False, unsafe_hash=True)
class XTensorType:
    """A dtype, and a name and a static length or None for each axis. Call it to make an input."""

    dtype: str
    dims: Dims
    shape: tuple[int | None, ...]

    def __init__(self, dtype: Any, *, dims: Names, shape: Iterable[Any] | None = None) -> None:
        self.dims = as_dims(dims)
        self.ndim = len(self.dims)
        kind = TensorType(dtype, [None] * self.ndim if shape is None else shape)
        self.dtype, self.shape = kind.dtype, kind.shape
        if kind.ndim != self.ndim:
            raise ValueError(f"the shape {self.shape} does not fit the dims {self.dims}")

    def __call__(self, name: str | None = None) -> XTensorVariable:
        return labelled(TensorType(self.dtype, self.shape)(name), self.dims)


class XTensorVariable(Named):
    """A symbolic array with named axes, and with the methods of xarray's `DataArray`.

    Attributes:
        values: The plain tensor, whose axes are in the order of `dims`.
    """

    __pandas_priority__ = 5000

    @property
    def dims(self) -> Dims:
        """The name of each axis."""
        dims: Dims = self.values.tag.named_axes
        return dims

    @property
    def type(self) -> XTensorType:
        """The dtype, the dims and the static shape."""
        return XTensorType(self.dtype, dims=self.dims, shape=self.values.type.shape)

    @property
    def dtype(self) -> str:
        """The name of the dtype."""
        return self.values.dtype

    @property
    def ndim(self) -> int:
        """The number of axes."""
        return self.values.ndim

    @property
    def shape(self) -> tuple[Variable, ...]:
        """The length of each axis, as a plain scalar."""
        return tuple(axis_lengths(self.values))

    @property
    def sizes(self) -> dict[str, Variable]:
        """The length of each axis, by its name."""
        return dict(zip(self.dims, self.shape))

    def get_axis_num(self, dim: str) -> int:
        """The position of the axis `dim`."""
        if dim not in self.dims:
            raise ValueError(f"{self!r} has no dim {dim!r}; its dims are {self.dims}")
        return self.dims.index(dim)

    def _like(self, values: Variable) -> XTensorVariable:
        return labelled(values, self.dims)

    def _fitted(self, other: Any) -> Any:
        if not isinstance(other, XTensorVariable) and not is_data_array(other):
            return plain(other)
        x = as_xtensor(other)
        if set(x.dims) != set(self.dims):
            raise TypeError(f"{self!r} has the dims {self.dims}, but {x!r} has {x.dims}")
        return transpose(x.values, map(x.dims.index, self.dims))

    def __array__(self, *_: Any, **__: Any) -> Any:
        raise TypeError(
            f"{self!r} has named axes; use a function of tenfold.xtensor, or take its .values"
        )

    def __repr__(self) -> str:
        return f"<{self.values.type} over {self.dims}>" if self.name is None else str(self.name)

    def __reduce__(self) -> Any:
        return serial.stored("named", self.values)

    if TYPE_CHECKING:  # `methods` binds the operators and the other methods

        def __getattr__(self, name: str) -> Any: ...


class XTensorSharedVariable(XTensorVariable):
    """A named variable whose value lives between calls."""

    values: SharedVariable

    def get_value(self, borrow: bool = False) -> Any:
        """A copy of the value, as a NumPy array, or with `borrow` the value itself."""
        return self.values.get_value(borrow)

    def set_value(self, new_value: Any, borrow: bool = False) -> None:
        """Store an array, or a `DataArray` with the same dims in any order."""
        self.values.set_value(in_order(new_value, self.values), borrow)


def _wrapped(values: Variable) -> XTensorVariable:
    is_shared = isinstance(values, SharedVariable)
    return XTensorSharedVariable(values) if is_shared else XTensorVariable(values)


serial.RESTORERS["named"] = _wrapped


def labelled(values: Variable, dims: Iterable[str]) -> XTensorVariable:
    """Name the axes of a result. One that another wraps is copied, so `grad` tells them apart."""
    if isinstance(values, Constant):  # scalar ones are interned
        values = Constant(values.type, values.data, values.name)
    elif dims_of(values) is not None:
        values = identity(values)
    values.tag.named_axes = as_dims(dims)
    return _wrapped(values)


def _dims_for(x: Any, values: Variable, dims: Names | None) -> Dims:
    """The names that `x` has or is given, where `values` is `x` as a plain tensor."""
    if isinstance(x, XTensorVariable) or is_data_array(x):
        if dims is not None and as_dims(dims) != x.dims:
            raise ValueError(f"{values!r} has the dims {x.dims}, not {dims}; transpose or rename")
        return as_dims(x.dims)
    if dims is None and values.ndim:
        raise TypeError(f"the axes of {values!r} have no names; use as_xtensor(..., dims=...)")
    names = as_dims(() if dims is None else dims)
    if len(names) != values.ndim:
        raise ValueError(f"{values!r} has {values.ndim} axes, which the dims {names} do not fit")
    return names


def as_xtensor(x: Any, dims: Names | None = None, *, name: str | None = None) -> XTensorVariable:
    """`x` as a named variable. Only a scalar, a `DataArray` or a named one needs no `dims`."""
    values = as_tensor_variable(plain(x))
    names = _dims_for(x, values, dims)
    if isinstance(x, XTensorVariable):
        return x
    result = labelled(values if isinstance(values, Constant) else identity(values), names)
    result.name = name
    return result


def xtensor(
    name: str | None = None,
    *,
    dims: Names,
    shape: Iterable[int | None] | None = None,
    dtype: Any = "floatX",
) -> XTensorVariable:
    """A named input. It takes an array, or a `DataArray` with the same dims in any order."""
    return XTensorType(dtype, dims=dims, shape=shape)(name)


def xtensor_constant(x: Any, name: str | None = None, dims: Names | None = None) -> XTensorVariable:
    """A named constant that holds a copy of `x`."""
    values = constant(x, name)
    return labelled(values, _dims_for(x, values, dims))


def xtensor_shared(
    x: Any,
    *,
    name: str | None = None,
    shape: Iterable[int | None] | None = None,
    dims: Names | None = None,
    strict: bool = False,
    allow_downcast: bool | None = None,
    borrow: bool = False,
) -> XTensorVariable:
    """A named shared variable, with `get_value` and `set_value`. It always copies `x`."""
    start = constant(x, getattr(x, "name", None) if name is None else name)
    named = XTensorType(start.dtype, dims=_dims_for(x, start, dims), shape=shape)
    kind = TensorType(named.dtype, named.shape)
    values = SharedVariable(kind, start.data.copy(), start.name, strict, allow_downcast, True)
    return labelled(values, named.dims)
