"""JAX's lowerings of the special functions that it lacks, or has only in forms that underflow.

Most run the op's own formula. Their loops are closed to JAX's derivatives, so they take ours.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from math import inf, log, nan, sqrt
from typing import Any

import jax
import jax.numpy as jnp
from jax.scipy import special

from tenfold.compile.jax_backend import bessel
from tenfold.compile.jax_backend.derivatives import with_our_derivative
from tenfold.compile.jax_backend.formulas import Functions, Lanes
from tenfold.compile.jax_backend.pointwise import FUNCTIONS
from tenfold.compile.jax_backend.tracing import LOWERINGS, Traced, lowers
from tenfold.graph.nodes import Constant
from tenfold.graph.op import Primitive
from tenfold.ops.special_formula import Dual, Formula, Number, cases


def _bisected(reaches: Callable[[Number], Number], top: Number) -> Number:
    """The least float from 0 to `top` that `reaches`, found by halving the range of its bits."""
    width = 8 * top.dtype.itemsize
    as_float = partial(jax.lax.bitcast_convert_type, new_dtype=top.dtype)

    def halve(_: Any, ends: Any) -> Any:
        low, high = ends
        middle = low + (high - low) // 2
        reached = reaches(as_float(middle))
        return jnp.where(reached, low, middle + 1), jnp.where(reached, middle, high)

    high = jax.lax.bitcast_convert_type(top, f"int{width}")
    return as_float(jax.lax.fori_loop(0, width - 1, halve, (jnp.zeros_like(high), high))[1])


def _quantile(tails: Callable[..., Any], lower: Number, upper: Number, top: Number) -> Number:
    """Where the two `tails` take these values. The smaller one decides, as it has the digits."""

    def reaches(x: Number) -> Number:
        below, above = tails(x)
        return jnp.where(lower <= upper, below >= lower, above <= upper)

    inside = jnp.where(upper == 0, top, _bisected(reaches, top))
    return jnp.where((lower >= 0) & (upper >= 0), inside, nan)


def _betaincinv(m: Lanes, a: Number, b: Number, p: Number) -> Number:
    def tails(x: Number) -> Any:
        below, above = special.betainc(jnp.stack([a, b]), jnp.stack([b, a]), jnp.stack([x, 1 - x]))
        return below, jnp.where((x < 0.01) & (below < 0.99), 1 - below, above)  # 1 - x is rounded

    return jnp.where((a > 0) & (b > 0), _quantile(tails, p, 1 - p, m.whole(1)), nan)


def _gamma_quantile(m: Lanes, a: Number, lower: Number, upper: Number) -> Number:
    tails = lambda x: (special.gammainc(a, x), special.gammaincc(a, x))
    return jnp.where(a > 0, _quantile(tails, lower, upper, m.whole(inf)), nan)


def _ndtri_exp(m: Lanes, y: Number) -> Number:
    smaller = jnp.where(y < -log(2), y, jnp.log(-jnp.expm1(y)))
    size = _bisected(lambda x: special.log_ndtr(-x, series_order=10) <= smaller, m.whole(inf))
    size = jnp.where(smaller == -inf, inf, jnp.where(y <= 0, size, nan))
    return jnp.where(y < -log(2), -size, size)


def _hyp2f1_slope(in_c: bool, m: Lanes, a: Number, b: Number, c: Number, z: Number) -> Number:
    """By the series, after Pfaff's transformation for a negative z. At 1, by Gauss's sum."""

    def series() -> Number:
        bottom, w = Dual(c, float(in_c)), jnp.where(z < 0, z / (z - 1), z)
        slopes = float(not in_c), 1.0 if in_c else -1.0
        top = Dual(jnp.where(z < 0, c - a, a), jnp.where(z < 0, slopes[1], slopes[0]))
        least = -jnp.minimum(jnp.minimum(top.value, b), c)  # until then, terms may grow again

        def step(k: Number, *state: Number) -> Any:
            ratio = (top + (k - 1)) * (bottom + (k - 1)).inverse() * ((b + (k - 1)) * w / k)
            term = Dual(*state[:2]) * ratio
            total = Dual(*state[2:]) + term
            settled = term.leaves(total) & (k > least + 1)
            return [term.value, term.slope, total.value, total.slope], settled

        return jnp.where(z < 0, (1 - z) ** -b, 1) * m.iterate(step, [1.0, 0.0, 1.0, 0.0])[3]

    def at_one() -> Number:
        rate = special.digamma(c - a) - special.digamma(c - a - b)
        if in_c:
            rate = special.digamma(c) - special.digamma(c - b) - rate
        arguments = jnp.stack([c, c - a - b, c - a, c - b])
        logs, sign = special.gammaln(arguments), special.gammasgn(arguments).prod(0)
        return jnp.where(c > a + b, sign * jnp.exp(logs[:2].sum(0) - logs[2:].sum(0)) * rate, nan)

    defined = jnp.isfinite(a + b + c + z) & (z <= 1) & ((c > 0) | (c != jnp.floor(c)))
    return cases(m, (~defined, nan), (z == 1, at_one), otherwise=series)


_STAND_INS: Functions = {
    "ive": bessel.ive,
    "kve": bessel.kve,
    "betaincc": lambda m, a, b, x: special.betainc(b, a, 1 - x),
}
_FORMULAS: dict[str, Callable[..., Number]] = {
    **{name: op().formula for name, op in Primitive.by_name.items() if issubclass(op, Formula)},
    "j0": lambda m, x: bessel.jv(m, m.whole(0), x),
    "j1": lambda m, x: bessel.jv(m, m.whole(1), x),
    "jv": bessel.jv,
    "betaincinv": _betaincinv,
    "hyp2f1_da": partial(_hyp2f1_slope, False),
    "hyp2f1_dc": partial(_hyp2f1_slope, True),
    # Only older versions of JAX lack these.
    "gammaincinv": lambda m, a, p: _gamma_quantile(m, a, p, 1 - p),
    "gammainccinv": lambda m, a, q: _gamma_quantile(m, a, 1 - q, q),
    "erfcinv": lambda m, y: special.ndtri(0.5 * y) / -sqrt(2),
    "ndtri_exp": _ndtri_exp,
}


def _evaluated(formula: Callable[..., Number], *operands: Any) -> Any:
    m = Lanes(jnp.full(jnp.broadcast_shapes(*map(jnp.shape, operands)), True), OPS, _STAND_INS)
    return formula(m, *map(m.whole, operands))


def on_arrays(formula: Callable[..., Number]) -> Callable[..., Any]:
    """A formula as a function of arrays, which is traced once for each shape."""
    return jax.jit(partial(_evaluated, formula))


OPS = {name: on_arrays(formula) for name, formula in _FORMULAS.items()} | FUNCTIONS


@with_our_derivative
def _by_formula(step: Traced, *operands: Any) -> Any:
    return OPS[step.op.name](*operands)


LOWERINGS.update(dict.fromkeys({*_FORMULAS} - {*FUNCTIONS} | {"gammainc_da"}, _by_formula))


@lowers("ive", "ive_dx", "log_ive", "log_ive_dx")
def _scaled_bessel(step: Traced, v: Any, x: Any) -> Any:
    """Rules make these of `i0` and `i1`, for which JAX has quick code."""
    order = step.node.inputs[0]
    if not isinstance(order, Constant) or order.ndim or order.data not in (0, 1):
        return _by_formula(step, v, x)
    scaled = special.i1e if order.data else special.i0e
    if step.op.name.endswith("_dx"):
        slope = jnp.vectorize(jax.grad(scaled))(x)
        return slope if step.op.name == "ive_dx" else slope / scaled(x)
    return scaled(x) if step.op.name == "ive" else jnp.log(scaled(x))
