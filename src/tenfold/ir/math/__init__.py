"""The math functions of the loop IR, by name. Each body takes a builder and its operands.

`EXPANSIONS` work on any number of lanes, and give the same bits at each. `SCALAR_FUNCTIONS` take
one lane, and compute in float64. The members of `FAMILIES` compute in float64 too, in vectors, and
share their work. All serve float32 and float64. They rest on every product and sum being rounded
as written, so the builder's `contract` must be off.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from tenfold import tuning
from tenfold.ir.core import Value
from tenfold.ir.math import (
    angles,
    bessel,
    circular,
    error,
    exponential,
    gamma,
    hyperbolic,
    incomplete,
    logarithm,
    quantile,
)
from tenfold.ir.math.exact import EXACT_FUNCTIONS
from tenfold.ir.math.external import scipy_call
from tenfold.ir.math.support import Body, in_double, library

EXPANSIONS: dict[str, Body] = {
    "exp": exponential.exp,
    "exp2": exponential.exp2,
    "expm1": exponential.expm1,
    "tanh": exponential.tanh,
    "log": logarithm.log,
    "log2": logarithm.log2,
    "log10": logarithm.log10,
    "log1p": logarithm.log1p,
    "log1p_unit": logarithm.log1p_unit,
    "pow": logarithm.power,
    "sin": circular.sin,
    "cos": circular.cos,
    "tan": circular.tan,
    "arcsin": angles.arcsin,
    "arccos": angles.arccos,
    "arctan": angles.arctan,
    "arctan2": angles.arctan2,
    "sinh": hyperbolic.sinh,
    "cosh": hyperbolic.cosh,
    "arcsinh": hyperbolic.arcsinh,
    "arccosh": hyperbolic.arccosh,
    "arctanh": hyperbolic.arctanh,
    "erf": error.erf,
    "erfc": error.erfc,
    "erfcx": error.erfcx,
    "erfinv": quantile.erfinv,
    "erfcinv": quantile.erfcinv,
    "ndtri_exp": quantile.ndtri_exp,
    "gammaln": gamma.gammaln,
    "digamma": gamma.digamma,
    "tri_gamma": gamma.tri_gamma,
}

_FROM_C = {"gamma": "tgamma"}
_FROM_SCIPY = ("poch", "gammaincinv", "gammainccinv", "betaincinv", "hyp2f1")


def _calling(call: Body, name: str) -> Body:
    return lambda b, *operands: call(b, name, *operands)


_IN_DOUBLE: dict[str, Body] = {
    **{name: _calling(library, symbol) for name, symbol in _FROM_C.items()},
    **{name: _calling(scipy_call, name) for name in _FROM_SCIPY},
}
SCALAR_FUNCTIONS: dict[str, Body] = {name: in_double(body) for name, body in _IN_DOUBLE.items()}


class MathFunction(NamedTuple):
    """What the lowering and the passes know of a function.

    Attributes:
        cost: The work for one element, in the unit of `tuning`.
        vector: Whether the body takes any number of lanes. If not, it runs for each in turn.
        results: A name for each, if there are several. Where they name functions, it must give
            those functions' own bits, because it takes their place when all of them are needed.
    """

    body: Callable[..., Any]
    cost: int
    vector: bool = False
    results: tuple[str, ...] = ()


def _scalar(name: str, body: Body) -> MathFunction:
    plain = name in _FROM_C or name in EXACT_FUNCTIONS
    return MathFunction(body, tuning.LIBRARY_CALL_WORK if plain else tuning.SPECIAL_CALL_WORK)


MATH = {name: MathFunction(f, tuning.VECTOR_CALL_WORK, True) for name, f in EXPANSIONS.items()}
MATH |= {name: _scalar(name, f) for name, f in (SCALAR_FUNCTIONS | EXACT_FUNCTIONS).items()}
for _quantile in (quantile.count_quantile, quantile.truncated_quantile):
    MATH[_quantile.__name__] = MathFunction(_quantile, 3 * tuning.VECTOR_CALL_WORK, True)
MATH["sin_cos"] = MathFunction(circular.sin_cos, tuning.VECTOR_CALL_WORK, True, ("sin", "cos"))


class Family(NamedTuple):
    """Functions of the same operands, of which one call gives all that a block of code needs.

    Attributes:
        body: From a builder, the wanted names and float64 operands, at least those results.
        cost: The work for one element of each member.
    """

    name: str
    body: Callable[..., dict[str, Value]]
    members: tuple[str, ...]
    cost: int


_SERIES, _FIT = tuning.VECTOR_SERIES_WORK, tuning.VECTOR_CALL_WORK
FAMILIES = (
    Family("gamma_tails", incomplete.gamma_tails, incomplete.members("gammainc", "a"), _SERIES),
    Family("beta_tails", incomplete.beta_tails, incomplete.members("betainc", "ab"), _SERIES),
    Family("low_orders", bessel.low_orders, bessel.LOW_ORDERS, 2 * _FIT),
    Family("first_kind", bessel.first_kind, bessel.FIRST_KIND, _SERIES // 2),
    Family("second_kind", bessel.second_kind, bessel.SECOND_KIND, _SERIES),
    Family("owens_t", error.owens_t, ("owens_t",), _SERIES),
)
FAMILY_OF = {name: family for family in FAMILIES for name in family.members}
MATH |= {name: MathFunction(family.body, family.cost, True) for name, family in FAMILY_OF.items()}

# Parts of those, which are no ops. As functions, each is compiled once however often it is used.
MATH["log_kernel"] = MathFunction(incomplete.log_kernel, _FIT, True)
MATH["digamma_gap"] = MathFunction(incomplete.digamma_gap, _FIT, True)
for _core, _rates in (
    (incomplete.gamma_fraction, ("da",)),
    (incomplete.beta_fraction, ("da", "db")),
):
    for _sloped in (False, True):
        _parts = ("log_of_kernel", "divisor", "log_of_width", *_rates * _sloped)
        _entry = MathFunction(partial(_core, sloped=_sloped), _SERIES, True, _parts)
        MATH[_core.__name__ + "_sloped" * _sloped] = _entry


def define(name: str, body: Body) -> None:
    """Add a special function from a layer above. `body` takes and gives float64 scalars."""
    SCALAR_FUNCTIONS[name] = in_double(body)
    MATH[name] = _scalar(name, SCALAR_FUNCTIONS[name])
