"""Elementwise functions and products of named variables."""

from __future__ import annotations

from collections.abc import Callable
from string import ascii_letters
from typing import TYPE_CHECKING, Any

from tenfold import tensor
from tenfold.xtensor.alignment import agreed, arranged, axes_of, union
from tenfold.xtensor.reduction import reduced
from tenfold.xtensor.type import XTensorVariable, as_dims, as_xtensor, labelled

_ELEMENTWISE = """
    abs add and_ angle arccos arccosh arcsin arcsinh arctan arctan2 arctanh betainc betaincinv
    ceil clip complex conj cos cosh deg2rad digamma eq erf erfc erfcinv erfcx erfinv exp exp2 expm1
    floor floor_div gamma gammainc gammaincc gammainccinv gammaincinv gammal gammaln gammau ge gt
    hyp2f1 i0 i1 identity imag invert isfinite isinf isnan iv ive j0 j1 jv kve le log log10 log1mexp
    log1p log2 logaddexp lt maximum minimum mod mul ndtri_exp neg neq or_ owens_t polygamma power
    rad2deg real reciprocal round second sigmoid sign sin sinh softplus sqrt square sub switch tan
    tanh tri_gamma true_div trunc xor
"""
_SECOND_SPELLINGS = {
    "bitwise_and": "and_", "bitwise_invert": "invert", "bitwise_not": "invert", "bitwise_or": "or_",
    "bitwise_xor": "xor", "conjugate": "conj", "divide": "true_div", "equal": "eq",
    "expit": "sigmoid", "floor_divide": "floor_div", "greater": "gt", "greater_equal": "ge",
    "int_div": "floor_div", "less": "lt", "less_equal": "le", "multiply": "mul", "negative": "neg",
    "not_equal": "neq", "pow": "power", "psi": "digamma", "sqr": "square", "subtract": "sub",
    "true_divide": "true_div",
}  # fmt: skip
_LOGICAL = {
    "logical_and": tensor.and_, "logical_not": tensor.invert, "logical_or": tensor.or_,
    "logical_xor": tensor.xor,
}  # fmt: skip


def elementwise(function: Callable[..., Any], *operands: Any) -> XTensorVariable:
    """`function` of the aligned operands. Python's numbers still defer to the others' precision."""
    places = [k for k, x in enumerate(operands) if type(x) not in (bool, int, float)]
    named = agreed([as_xtensor(operands[k]) for k in places])
    dims = union(named)
    aligned = {k: arranged(x, dims) if x.ndim else x.values for k, x in zip(places, named)}
    return labelled(function(*(aligned.get(k, x) for k, x in enumerate(operands))), dims)


def _lifted(name: str) -> Callable[..., XTensorVariable]:
    original = getattr(tensor, name)

    def function(*operands: Any) -> XTensorVariable:
        return elementwise(original, *operands)

    function.__name__ = function.__qualname__ = name
    function.__doc__ = f":py:obj:`tenfold.tensor.{name}`, over operands that are aligned by name."
    return function


def _logical(name: str, bitwise: Callable[..., Any]) -> Callable[..., XTensorVariable]:
    def function(*operands: Any) -> XTensorVariable:
        return elementwise(lambda *xs: bitwise(*(tensor.cast(x, "bool") for x in xs)), *operands)

    function.__name__ = function.__qualname__ = name
    function.__doc__ = f"`numpy.{name}`, over operands that are aligned by name."
    return function


FUNCTIONS = {name: _lifted(name) for name in _ELEMENTWISE.split()}
FUNCTIONS |= {second: FUNCTIONS[first] for second, first in _SECOND_SPELLINGS.items()}
FUNCTIONS |= {name: _logical(name, bitwise) for name, bitwise in _LOGICAL.items()}
globals().update(FUNCTIONS)

__all__ = ["cast", "dot", "logsumexp", "softmax", "where"]
__all__ += FUNCTIONS

if TYPE_CHECKING:

    def __getattr__(name: str) -> Callable[..., XTensorVariable]: ...


def where(cond: Any, x: Any, y: Any) -> XTensorVariable:
    """`x` where `cond` holds, and `y` elsewhere."""
    return elementwise(tensor.switch, cond, x, y)


def cast(x: Any, dtype: Any) -> XTensorVariable:
    """The values converted to `dtype`."""
    return elementwise(lambda values: tensor.cast(values, dtype), x)


def softmax(x: Any, dim: Any = None) -> XTensorVariable:
    """`exp(x)` scaled to sum to 1 over one dim, several or all, without overflow."""
    x = as_xtensor(x)
    return labelled(tensor.special.softmax(x.values, axes_of(x, dim)), x.dims)


def logsumexp(x: Any, dim: Any = None) -> XTensorVariable:
    """`log(exp(x).sum(dim))`, without overflow."""
    return reduced(tensor.logsumexp, x, dim)


def dot(x: Any, y: Any, dim: Any = None) -> XTensorVariable:
    """The sum of `x * y` over `dim`: by default the dims that both have, and for `...` all."""
    x, y = agreed([as_xtensor(x), as_xtensor(y)])
    dims = union([x, y])
    if dim is None:
        dim = [d for d in x.dims if d in y.dims]
    summed = dims if dim is ... else as_dims(dim)
    if missing := [d for d in summed if d not in dims]:
        raise ValueError(f"neither {x!r} nor {y!r} has the dim {missing[0]!r}")
    kept = union([x, y], summed)
    letters = dict(zip(dims, ascii_letters))
    left, right, result = ("".join(letters[d] for d in some) for some in (x.dims, y.dims, kept))
    return labelled(tensor.einsum(f"{left},{right}->{result}", x.values, y.values), kept)
