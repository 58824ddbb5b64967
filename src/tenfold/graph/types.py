"""The types of variables, and the conversion of users' values to them."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import Any, ClassVar

import numpy as np

from tenfold.configuration import config

MAX_RANK = 32
INTEGER_DTYPES = tuple(f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64))
FLOAT_DTYPES = ("float32", "float64")
COMPLEX_DTYPES = ("complex64", "complex128")
DTYPES = ("bool", *INTEGER_DTYPES, *FLOAT_DTYPES, *COMPLEX_DTYPES)


def dtype_name(dtype: Any) -> str:
    """The name of a supported dtype, given in any way that NumPy takes, or as "floatX"."""
    return config.floatX if isinstance(dtype, str) and dtype == "floatX" else _dtype_name(dtype)


@lru_cache(maxsize=256)
def _dtype_name(dtype: Any) -> str:
    name = np.dtype(dtype).name
    if name not in DTYPES:
        raise TypeError(f"dtype {name} is not supported; use one of {', '.join(DTYPES)}")
    return name


class Type:
    """The kind of value that a variable stands for. Subclasses define `filter`.

    A value that is not a tensor passes between Python ops as one opaque object, so to the
    compiler it has no axes.
    """

    variable_class: ClassVar[Callable[..., Any]]  # `nodes` sets it: a variable has a type
    filter_variable: ClassVar[Callable[..., Any]]  # `tensor.operators` sets it
    dtype: str = "object"
    shape: tuple[int | None, ...] = ()
    ndim: int = 0

    def filter(self, value: Any, strict: bool = False, allow_downcast: bool | None = None) -> Any:
        """Convert `value` to this type, or raise `TypeError`."""
        raise NotImplementedError(f"{type(self).__name__} defines no filter")

    def __call__(self, name: str | None = None) -> Any:
        """Make a new input variable of this type."""
        return type(self).variable_class(self, name=name)

    make_variable = __call__

    def is_super(self, other: Type) -> bool:
        """Whether every value of `other` is a value of this type."""
        return self == other

    def in_same_class(self, other: Type) -> bool:
        return self == other


class TensorType(Type):
    """An array of one dtype and rank. A length in `shape` is an integer, or None if unknown."""

    def __init__(
        self,
        dtype: Any,
        shape: Iterable[int | None] | None = None,
        name: str | None = None,
        broadcastable: Iterable[bool] | None = None,
    ) -> None:
        given = shape if broadcastable is None else broadcastable
        if given is None:
            raise TypeError("TensorType needs a shape")
        self.dtype = dtype_name(dtype)
        self.shape = tuple(map(_static_length, given))
        self.ndim = len(self.shape)
        self.name = name
        if self.ndim > MAX_RANK:
            raise ValueError(f"a tensor has at most {MAX_RANK} axes, not {self.ndim}")

    @property
    def broadcastable(self) -> tuple[bool, ...]:
        return tuple(length == 1 for length in self.shape)

    @property
    def numpy_dtype(self) -> np.dtype[Any]:
        return np.dtype(self.dtype)

    def clone(self, dtype: Any = None, shape: Iterable[int | None] | None = None) -> TensorType:
        return TensorType(dtype or self.dtype, self.shape if shape is None else shape)

    def __eq__(self, other: Any) -> bool:
        return type(other) is type(self) and (self.dtype, self.shape) == (other.dtype, other.shape)

    def __hash__(self) -> int:
        return hash((self.dtype, self.shape))

    def __repr__(self) -> str:
        return f"{self.dtype}[{', '.join('?' if n is None else str(n) for n in self.shape)}]"

    def is_super(self, other: Type) -> bool:
        return (
            type(other) is type(self)
            and (self.dtype, self.ndim) == (other.dtype, other.ndim)
            and all(mine in (None, theirs) for mine, theirs in zip(self.shape, other.shape))
        )

    def in_same_class(self, other: Type) -> bool:
        return (
            isinstance(other, TensorType)
            and self.dtype == other.dtype
            and self.broadcastable == other.broadcastable
        )

    def filter(self, value: Any, strict: bool = False, allow_downcast: bool | None = None) -> Any:
        """`value` as an aligned array of this dtype, copied only where it must be."""
        if type(value) is not np.ndarray or value.dtype != self.dtype:
            if strict:
                came = getattr(value, "dtype", type(value).__name__)
                raise TypeError(f"expected exactly an array of {self.dtype}, got {came}")
            value = _converted(value, self.dtype, allow_downcast)
        if value.ndim != self.ndim:
            raise TypeError(f"expected {self.ndim} axes, got {value.ndim} (shape {value.shape})")
        if any(want not in (None, have) for want, have in zip(self.shape, value.shape)):
            raise TypeError(f"expected shape {self.shape}, got shape {value.shape}")
        return value if value.flags.aligned else value.copy()


def _static_length(length: Any) -> int | None:
    if length is None or isinstance(length, bool | np.bool_):
        return 1 if length else None
    if not isinstance(length, int | np.integer) or length < 0:
        raise ValueError(f"a length is None or an integer of at least 0, not {length!r}")
    return int(length)


def as_array(value: Any) -> np.ndarray:
    """A user's numbers as an array, refusing what `np.asarray` would silently misread."""
    if isinstance(value, np.ndarray) and hasattr(value, "mask"):
        raise TypeError("a masked array would lose its mask; fill it first, with .filled()")
    array = np.asarray(value)
    if array.dtype.kind == "O" and array.size:
        array = np.array(array.tolist())  # pandas holds columns of mixed dtypes as objects
    if array.dtype.kind not in "biufc":
        raise TypeError(f"expected numbers, got {type(value).__name__} of dtype {array.dtype}")
    return array


def _converted(value: Any, dtype: str, allow_downcast: bool | None) -> np.ndarray:
    array = as_array(value)
    source, target = array.dtype, np.dtype(dtype)
    rounds_integers = source.kind in "iu" and target.kind in "fc" and source.itemsize == 8
    if np.can_cast(source, target) and not rounds_integers:
        return array.astype(target, copy=False)
    if source.kind == "c" and target.kind != "c":
        raise TypeError(f"expected {dtype}, got {source}, whose imaginary part would be lost")
    # Python's own numbers state no precision, so they may round to any float.
    untyped = not hasattr(value, "dtype") and not hasattr(value, "dtypes")
    may_round = untyped and source.kind in "fc" and target.kind in "fc" and allow_downcast is None
    with np.errstate(all="ignore"):
        result = array.astype(target)
        if allow_downcast or (may_round and (np.isinf(result) == np.isinf(array)).all()):
            return result
        back = (result if source.kind == "c" else result.real).astype(source)
        if np.array_equal(back, array, equal_nan=True) and ((result < 0) == (array < 0)).all():
            return result
    raise TypeError(
        f"expected {dtype}, got {source} with values that {dtype} cannot hold; "
        "cast them yourself, or allow the downcast"
    )


@lru_cache(maxsize=4096)
def tensor_type(dtype: str, shape: tuple[int | None, ...]) -> TensorType:
    """A shared instance, for the many nodes that have one type."""
    return TensorType(dtype, shape)
