"""The late binding of operators and methods to named variables."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from tenfold import tensor
from tenfold.graph.named import plain
from tenfold.xtensor import indexing, math, shape
from tenfold.xtensor.alignment import by_dim
from tenfold.xtensor.reduction import accumulated, reduced
from tenfold.xtensor.type import Names, XTensorVariable

_BINARY = {
    "add": math.add, "sub": math.sub, "mul": math.mul, "truediv": math.true_div, "mod": math.mod,
    "floordiv": math.floor_div, "pow": math.power, "and": math.and_, "or": math.or_,
    "xor": math.xor, "matmul": math.dot,
}  # fmt: skip
_UNREFLECTED = "abs ceil floor ge gt invert le lt neg trunc"
_UFUNCS = math.FUNCTIONS | {"absolute": math.abs, "remainder": math.mod, "rint": math.round}


def _reduction(function: Callable[..., Any], what: str) -> Callable[..., Any]:
    def method(self: Any, dim: Any = None) -> XTensorVariable:
        return reduced(function, self, dim)

    method.__doc__ = f"{what} over one dim, several, or by default all."
    return method


def _each_dim(x: Any, indexers: Any, keywords: Mapping[str, Any]) -> Mapping[str, Any]:
    """The counts that `head`, `tail` or `thin` is given, of which one may serve for all dims."""
    if not keywords and not isinstance(indexers, Mapping):
        indexers = dict.fromkeys(x.dims, 5 if indexers is None else indexers)
    return {dim: plain(n) for dim, n in by_dim(indexers, keywords).items()}


class _Methods:
    """What is copied onto `XTensorVariable`."""

    T = property(shape.transpose, doc="The axes reversed.")
    size = property(lambda x: x.values.size, doc="The number of elements, as a plain scalar.")
    real = property(math.real, doc="The real part.")
    imag = property(math.imag, doc="The imaginary part.")
    astype, conj, dot = math.cast, math.conj, math.dot
    rename, transpose, squeeze = shape.rename, shape.transpose, shape.squeeze
    expand_dims, stack, unstack = shape.expand_dims, shape.stack, shape.unstack
    isel, __getitem__ = indexing.isel, indexing.getitem

    all = _reduction(tensor.all, "Whether all are true")
    any = _reduction(tensor.any, "Whether any is true")
    max = _reduction(tensor.max, "The maximum")
    min = _reduction(tensor.min, "The minimum")
    mean = _reduction(tensor.mean, "The mean")
    prod = _reduction(tensor.prod, "The product")
    sum = _reduction(tensor.sum, "The sum")

    def var(self: Any, dim: Any = None, ddof: int = 0) -> XTensorVariable:
        """The variance over one dim, several, or by default all."""
        return reduced(tensor.var, self, dim, ddof=ddof)

    def std(self: Any, dim: Any = None, ddof: int = 0) -> XTensorVariable:
        """The standard deviation over one dim, several, or by default all."""
        return reduced(tensor.std, self, dim, ddof=ddof)

    def cumsum(self: Any, dim: Any = None) -> XTensorVariable:
        """Running sums along one dim, several, or by default all."""
        return accumulated(tensor.cumsum, self, dim)

    def cumprod(self: Any, dim: Any = None) -> XTensorVariable:
        """Running products along one dim, several, or by default all."""
        return accumulated(tensor.cumprod, self, dim)

    def diff(self: Any, dim: str, n: int = 1) -> XTensorVariable:
        """The differences of neighbours along `dim`, taken `n` times."""
        return accumulated(lambda values, axis: tensor.diff(values, n, axis), self, [dim])

    def head(self: Any, indexers: Any = None, **indexers_kwargs: Any) -> XTensorVariable:
        """The first so many along each dim that is given, or along all. By default five."""
        counts = _each_dim(self, indexers, indexers_kwargs)
        return indexing.isel(self, {dim: slice(n) for dim, n in counts.items()})

    def tail(self: Any, indexers: Any = None, **indexers_kwargs: Any) -> XTensorVariable:
        """The last so many along each dim that is given, or along all. By default five."""
        counts = _each_dim(self, indexers, indexers_kwargs)
        starts = {d: self.shape[self.get_axis_num(d)] - n for d, n in counts.items()}
        return indexing.isel(
            self, {d: slice(tensor.maximum(k, 0), None) for d, k in starts.items()}
        )

    def thin(self: Any, indexers: Any = None, **indexers_kwargs: Any) -> XTensorVariable:
        """One in every so many along each dim that is given, or along all."""
        if indexers is None and not indexers_kwargs:
            raise TypeError("thin needs a step")
        counts = _each_dim(self, indexers, indexers_kwargs)
        return indexing.isel(self, {dim: slice(None, None, n) for dim, n in counts.items()})

    def set(self: Any, value: Any) -> XTensorVariable:
        """For `x[key]` or `x.isel(...)`, a copy of `x` with `value` in that part."""
        return indexing.written(self, value, add=False)

    def inc(self: Any, value: Any) -> XTensorVariable:
        """For `x[key]` or `x.isel(...)`, a copy of `x` with `value` added to that part."""
        return indexing.written(self, value, add=True)

    def where(self: Any, cond: Any, other: Any = None, drop: bool = False) -> XTensorVariable:
        """These values where `cond` holds, and elsewhere `other`, by default NaN."""
        if drop:
            raise ValueError("where cannot drop; select with a mask in isel")
        chosen = math.where(cond, self, np.nan if other is None else other)
        return shape.transpose(chosen, *self.dims, ...)

    def clip(self: Any, min: Any = None, max: Any = None) -> XTensorVariable:
        """The values limited to the bounds that are given."""
        if min is not None and max is not None:
            return math.clip(self, min, max)
        raised = math.identity(self) if min is None else math.maximum(self, min)
        return raised if max is None else math.minimum(raised, max)

    def broadcast_like(self: Any, other: Any, exclude: Names | None = None) -> XTensorVariable:
        """With the dims of `other` too, and in that one's order."""
        return shape.broadcast(other, self, exclude=exclude)[1]

    def copy(self: Any, name: str | None = None) -> XTensorVariable:
        """A new variable with the same value."""
        return shape.rename(self, name)

    def eval(self: Any, inputs_to_values: Mapping[Any, Any] | None = None, **kwargs: Any) -> Any:
        """The value as a NumPy array, given the inputs' by variable or by name."""
        return self.values.eval(inputs_to_values, **kwargs)

    def dprint(self: Any, **options: Any) -> Any:
        """Print the plain graph, as `tenfold.dprint` does."""
        return self.values.dprint(**options)

    def __array_ufunc__(self, ufunc: np.ufunc, how: str, *inputs: Any, **settings: Any) -> Any:
        if ufunc.__name__ not in _UFUNCS or how != "__call__" or settings:
            return NotImplemented
        return _UFUNCS[ufunc.__name__](*inputs)

    def __divmod__(self, other: Any) -> tuple[XTensorVariable, XTensorVariable]:
        return math.floor_div(self, other), math.mod(self, other)

    def __bool__(self: Any) -> bool:
        return bool(self.values)  # which raises, and says what to use

    def __iter__(self: Any) -> Any:
        return (self[k] for k in range(len(self.values)))

    def __setitem__(self, key: Any, value: Any) -> None:
        raise TypeError("a variable never changes; x[key].set(value) gives a changed copy")


def bind() -> None:
    bound = {name: x for name, x in vars(_Methods).items() if callable(x) or type(x) is property}
    bound |= {f"__{name}__": math.FUNCTIONS[name] for name in _UNREFLECTED.split()}
    for name, function in _BINARY.items():
        bound[f"__{name}__"] = function
        bound[f"__r{name}__"] = lambda x, y, function=function: function(y, x)
    for name, value in bound.items():
        setattr(XTensorVariable, name, value)
