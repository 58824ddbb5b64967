"""The elementwise functions that are ops themselves, so that rules can name them."""

from __future__ import annotations

from typing import Any

from tenfold.ops import arithmetic, exponential, logic, special, trigonometric
from tenfold.ops.special import gammal, gammau, iv, kn, kv

__all__ = [
    "abs", "add", "and_", "arccos", "arccosh", "arcsin", "arcsinh", "arctan", "arctan2", "arctanh",
    "betainc", "betaincinv", "ceil", "cos", "cosh", "digamma", "eq", "erf", "erfc", "erfcinv",
    "erfcx", "erfinv", "exp", "exp2", "expm1", "floor", "floor_div", "gamma", "gammainc",
    "gammaincc", "gammainccinv", "gammaincinv", "gammal", "gammaln", "gammau", "ge", "gt", "hyp2f1",
    "i0", "i1", "invert", "isinf", "isnan", "iv", "ive", "j0", "j1", "jv", "kn", "kv", "kve", "le",
    "log", "log1mexp", "log1p", "log2", "log10", "lt", "maximum", "minimum", "mod", "mul",
    "ndtri_exp", "neg", "neq", "or_", "owens_t", "polygamma", "power", "round_half_to_even",
    "sigmoid", "sign", "sin", "sinh", "softplus", "sqrt", "square", "sub", "switch", "tan", "tanh",
    "tri_gamma", "true_div", "trunc", "xor",
]  # fmt: skip


def _public(op: Any, doc: str) -> Any:
    vars(op)["__doc__"] = doc
    return op


add = _public(arithmetic.add, "`x + y`, of any number of operands.")
sub = _public(arithmetic.sub, "`x - y`.")
mul = _public(arithmetic.mul, "`x * y`, of any number of operands.")
neg = _public(arithmetic.neg, "`-x`.")
true_div = _public(arithmetic.true_div, "`x / y`. Integers give float64.")
floor_div = _public(arithmetic.floor_div, "`x // y`.")
mod = _public(arithmetic.mod, "`x % y`, with the sign of `y`.")
square = _public(arithmetic.square, "`x * x`.")
sqrt = _public(arithmetic.sqrt, "The square root.")
abs = _public(arithmetic.absolute, "The absolute value.")
sign = _public(arithmetic.sign, "-1, 0 or 1, by the sign of the operand.")
maximum = _public(arithmetic.maximum, "The larger of two operands, or NaN if either is.")
minimum = _public(arithmetic.minimum, "The smaller of two operands, or NaN if either is.")
floor = _public(arithmetic.floor, "The nearest whole number at or below.")
ceil = _public(arithmetic.ceil, "The nearest whole number at or above.")
trunc = _public(arithmetic.trunc, "The nearest whole number toward zero.")
round_half_to_even = _public(
    arithmetic.rint, "The nearest whole number, with halves rounded to even."
)

lt = _public(logic.lt, "`x < y`.")
le = _public(logic.le, "`x <= y`.")
gt = _public(logic.gt, "`x > y`.")
ge = _public(logic.ge, "`x >= y`.")
eq = _public(
    logic.eq,
    "Where `x` equals `y`. The operator `==` tells only whether two variables are the same.",
)
neq = _public(logic.neq, "Where `x` differs from `y`.")
isnan = _public(logic.isnan, "Where the operand is NaN.")
isinf = _public(logic.isinf, "Where the operand is infinite.")
and_ = _public(logic.and_, "`x & y`.")
or_ = _public(logic.or_, "`x | y`.")
xor = _public(logic.xor, "`x ^ y`.")
invert = _public(logic.invert, "`~x`.")
switch = _public(
    logic.switch, "`switch(condition, a, b)`: `a` where the condition holds, else `b`."
)

exp = _public(exponential.exp, "e to the power `x`.")
exp2 = _public(exponential.exp2, "2 to the power `x`.")
expm1 = _public(exponential.expm1, "`exp(x) - 1`, accurate near 0.")
log = _public(exponential.log, "The natural logarithm.")
log2 = _public(exponential.log2, "The logarithm to base 2.")
log10 = _public(exponential.log10, "The logarithm to base 10.")
log1p = _public(exponential.log1p, "`log(1 + x)`, accurate near 0.")
log1mexp = _public(exponential.log1mexp, "`log(1 - exp(x))`, for `x` at most 0.")
power = _public(exponential.power, "`x ** y`.")
sigmoid = _public(exponential.sigmoid, "`1 / (1 + exp(-x))`, without overflow.")
softplus = _public(exponential.softplus, "`log(1 + exp(x))`, without overflow.")
tanh = _public(exponential.tanh, "The hyperbolic tangent.")

sin = _public(trigonometric.sin, "The sine.")
cos = _public(trigonometric.cos, "The cosine.")
tan = _public(trigonometric.tan, "The tangent.")
arcsin = _public(trigonometric.arcsin, "The inverse sine.")
arccos = _public(trigonometric.arccos, "The inverse cosine.")
arctan = _public(trigonometric.arctan, "The inverse tangent.")
arctan2 = _public(trigonometric.arctan2, "`arctan2(y, x)`: the angle of the point (x, y).")
sinh = _public(trigonometric.sinh, "The hyperbolic sine.")
cosh = _public(trigonometric.cosh, "The hyperbolic cosine.")
arcsinh = _public(trigonometric.arcsinh, "The inverse hyperbolic sine.")
arccosh = _public(trigonometric.arccosh, "The inverse hyperbolic cosine.")
arctanh = _public(trigonometric.arctanh, "The inverse hyperbolic tangent.")

erf = _public(special.erf, "The error function.")
erfc = _public(special.erfc, "`1 - erf(x)`, accurate in the tail.")
erfcx = _public(special.erfcx, "`exp(x**2) * erfc(x)`, without overflow.")
erfinv = _public(special.erfinv, "The inverse of `erf`.")
erfcinv = _public(special.erfcinv, "The inverse of `erfc`.")
ndtri_exp = _public(
    special.ndtri_exp, "The normal quantile of a probability given by its logarithm."
)
owens_t = _public(special.owens_t, "`owens_t(h, a)`: Owen's T function.")
gamma = _public(special.gamma, "The gamma function.")
gammaln = _public(special.gammaln, "The logarithm of the absolute value of `gamma`.")
digamma = _public(special.digamma, "The derivative of `gammaln`.")
tri_gamma = _public(special.tri_gamma, "The derivative of `digamma`.")
polygamma = _public(special.polygamma, "`polygamma(n, x)`: the nth derivative of `digamma`.")
gammainc = _public(
    special.gammainc, "`gammainc(k, x)`: the regularized lower incomplete gamma function."
)
gammaincc = _public(special.gammaincc, "`1 - gammainc(k, x)`, accurate in the tail.")
gammaincinv = _public(special.gammaincinv, "The inverse of `gammainc` in `x`.")
gammainccinv = _public(special.gammainccinv, "The inverse of `gammaincc` in `x`.")
betainc = _public(special.betainc, "`betainc(a, b, x)`: the regularized incomplete beta function.")
betaincinv = _public(special.betaincinv, "The inverse of `betainc` in `x`.")
hyp2f1 = _public(special.hyp2f1, "`hyp2f1(a, b, c, z)`: Gauss's hypergeometric function.")
j0 = _public(special.j0, "`jv(0, x)`.")
j1 = _public(special.j1, "`jv(1, x)`.")
jv = _public(special.jv, "`jv(v, x)`: the Bessel function of the first kind.")
i0 = _public(special.i0, "`iv(0, x)`.")
i1 = _public(special.i1, "`iv(1, x)`.")
ive = _public(special.ive, "`iv(v, x) * exp(-abs(x))`.")
kve = _public(special.kve, "`kv(v, x) * exp(x)`.")
