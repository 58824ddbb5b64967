"""The rows of the op tables for elementwise functions and operators."""

import operator
from functools import partial

import numpy as np
import scipy.special as sp
from op_tables_runner import ALL, COMPLEX, FLOATS, INTEGERS, NUMBERS, expression, row

import tenfold.tensor as pt

PAIR = "n;n"
BITS = (*INTEGERS, "bool")
SMOOTH = (*FLOATS, "int64")


floats = partial(row, like=sp, dtypes=FLOATS)


ARITHMETIC = [
    row("add", "n,3;3", dtypes=ALL + COMPLEX),
    row("add", "n;n;-", reference=lambda a, b, c: a + b + c),
    row("mul", "n,1;1,3", like=np.multiply, dtypes=ALL + COMPLEX),
    row("mul", "n;n;-", reference=lambda a, b, c: a * b * c),
    row("sub", PAIR, like=np.subtract, dtypes=NUMBERS + COMPLEX),
    row("neg", "n", like=np.negative),
    row("true_div", "n;n positive", like=np.divide, dtypes=NUMBERS + COMPLEX),
    row("floor_div", PAIR, like=np.floor_divide),
    row("mod", PAIR),
    row("divmod", "n;n positive"),
    row(
        "ceil_intdiv",
        "n;n positive",
        reference=lambda a, b: np.ceil(a / b).astype(a.dtype),
        dtypes=INTEGERS,
    ),
    row("power", "n positive;n positive"),
    row("square", "n"),
    row("sqrt", "n positive"),
    row("reciprocal", "n positive", reference=lambda x: 1 / x),
    row("abs", "n", dtypes=ALL + COMPLEX),
    *(row(name, "n") for name in ("sign", "deg2rad", "rad2deg")),
    *(row(name, "n halves", dtypes=FLOATS) for name in ("floor", "ceil", "trunc", "round")),
    *(row(name, "n", dtypes=FLOATS) for name in ("floor", "round")),
    floats("round_half_to_even", "n halves", like=np.rint),
    floats(
        "round_half_away_from_zero",
        "n halves",
        reference=lambda x: np.sign(x) * np.floor(abs(x) + 0.5),
    ),
    floats("iround", "n halves", reference=lambda x: np.rint(x).astype("int64")),
    *(row(name, PAIR, dtypes=ALL) for name in ("maximum", "minimum")),
    *(floats(name, "n wild;n wild", like=np) for name in ("maximum", "minimum", "logaddexp")),
    row("largest", "n;n;-", reference=lambda a, b, c: np.maximum(np.maximum(a, b), c)),
    row("smallest", "n;n;-", reference=lambda a, b, c: np.minimum(np.minimum(a, b), c)),
    row("clip", "n;-;n positive"),
    floats("nan_to_num", "n wild", like=np),
    floats("nan_to_num", "n", like=np),
    floats("nan_to_num", "n wild", lambda f, x: f(x, nan=1, posinf=2, neginf=3), like=np),
    *(
        row("cast", "n positive", lambda f, x, to=to: f(x, to), like=np.astype, dtypes=ALL, order=0)
        for to in ("float32", "int16", "bool")
    ),
]

COMPARISONS = {
    "lt": np.less,
    "le": np.less_equal,
    "gt": np.greater,
    "ge": np.greater_equal,
    "eq": np.equal,
    "neq": np.not_equal,
}
LOGIC = [
    *(row(name, PAIR, like=f, dtypes=ALL) for name, f in COMPARISONS.items()),
    *(floats(name, "n wild;n wild", like=f) for name, f in COMPARISONS.items()),
    *(
        floats(name, "n wild", like=np)
        for name in ("isnan", "isinf", "isfinite", "isposinf", "isneginf")
    ),
    *(row(name, "n", dtypes=BITS) for name in ("isnan", "isinf", "isfinite")),
    *(
        row(name, PAIR, like=getattr(operator, name), dtypes=BITS)
        for name in ("and_", "or_", "xor")
    ),
    row("invert", "n", dtypes=BITS),
    row("switch", "n mask;n;-", like=np.where, dtypes=ALL),
    row("where", "n,1 mask;3;-", dtypes=ALL),
    row("isclose", PAIR, lambda f, a, b: f(a, b, rtol=0.3, atol=0.55)),
    floats("isclose", "n wild;n wild", lambda f, a, b: [f(a, b), f(a, b, equal_nan=True)], like=np),
    row("allclose", PAIR, lambda f, a, b: [f(a, b), f(a, a)]),
]

ELEMENTARY = [
    *(row(name, "n", dtypes=SMOOTH + COMPLEX) for name in ("exp", "sin", "cos", "tanh")),
    *(
        row(name, "n", dtypes=SMOOTH)
        for name in ["exp2", "expm1", "arctan", "sinh", "cosh", "arcsinh"]
    ),
    *(row(name, "n positive") for name in ("log", "log2", "log10", "log1p")),
    *(floats(name, "n signed_unit", like=np) for name in ("tan", "arcsin", "arccos", "arctanh")),
    floats("arccosh", "n above_one", like=np),
    row("arctan2", PAIR, dtypes=SMOOTH),
    row("sigmoid", "n", like=sp.expit, dtypes=SMOOTH),
    row("softplus", "n", reference=lambda x: np.logaddexp(0, x), dtypes=SMOOTH),
    floats("log1mexp", "n negative", reference=lambda x: np.log(1 - np.exp(x))),
    row(
        "logaddexp",
        "n;n;-",
        reference=lambda a, b, c: np.logaddexp(np.logaddexp(a, b), c),
        dtypes=SMOOTH,
    ),
    floats("logaddexp", "n", lambda f, x: f(x, x), like=np),
]

SPECIAL = [
    *(floats(name, "n") for name in ["erf", "erfc", "erfcx", "j0", "j1", "i0", "i1"]),
    *(floats(name, "n unit") for name in ("erfinv", "erfcinv", "special.logit")),
    *(row(name, "n positive", like=sp, dtypes=SMOOTH) for name in ("gamma", "gammaln", "digamma")),
    floats("chi2sf", "n positive;n positive", reference=lambda x, k: sp.chdtrc(k, x), order=1),
    floats("special.logaddexp", PAIR, like=np),
    floats("ndtri_exp", "n negative"),
    floats("owens_t", PAIR),
    floats("tri_gamma", "n positive", reference=lambda x: sp.polygamma(1, x).astype(x.dtype)),
    floats("polygamma", "n positive", lambda f, x: f(2, x), exact_dtype=False),
    *(floats(name, "n positive;n positive", order=1) for name in ("gammainc", "gammaincc")),
    floats(
        "gammal",
        "n positive;n positive",
        reference=lambda k, x: sp.gammainc(k, x) * sp.gamma(k),
        order=1,
    ),
    floats(
        "gammau",
        "n positive;n positive",
        reference=lambda k, x: sp.gammaincc(k, x) * sp.gamma(k),
        order=1,
    ),
    *(
        floats(name, "n unit", lambda f, x: f(np.float32(2.5), x))
        for name in ("gammainc", "gammaincinv", "gammainccinv")
    ),
    floats("betainc", "n positive;n positive;n unit", order=1),
    *(floats(name, "n unit", lambda f, x: f(2.5, 1.5, x)) for name in ("betainc", "betaincinv")),
    floats("hyp2f1", "n unit;n unit;n positive;n signed_unit", order=1),
    *(
        floats(name, "n positive", lambda f, x: f(1.5, x))
        for name in ["jv", "iv", "ive", "kv", "kve"]
    ),
    floats("kn", "n positive", lambda f, x: f(2, x), exact_dtype=False),
    floats("special.betaln", "n positive;n positive"),
    *(floats(f"special.{name}", "n positive;n positive") for name in ("beta", "poch")),
    *(
        floats(f"special.{name}", "n unit", lambda f, x: f(-x, np.float32(2)))
        for name in ("beta", "poch")
    ),
    floats("special.factorial", "n positive", exact_dtype=False),
    *(floats(f"special.{name}", "n;n positive") for name in ("xlogy", "xlog1py")),
    *(floats(f"special.{name}", "n wild;n wild") for name in ("xlogy", "xlog1py")),
]

COMPLEX_PARTS = [
    *(row(name, "n", dtypes=FLOATS + COMPLEX) for name in ("real", "imag", "conj")),
    row("angle", "n", dtypes=FLOATS + COMPLEX),
    floats(
        "complex_from_polar",
        PAIR,
        lambda f, r, t: [f(r, t).real, f(r, t).imag],
        lambda r, t: [r * np.cos(t), r * np.sin(t)],
    ),
    floats("complex", PAIR, reference=lambda a, b: a + 1j * b),
    floats(
        "complex",
        PAIR,
        lambda f, a, b: [pt.exp(f(a, b)).imag, (f(a, b).conj() * f(b, 2)).real, abs(f(a, b))],
        lambda a, b: [np.exp(a + 1j * b).imag, ((a - 1j * b) * (b + 2j)).real, np.hypot(a, b)],
    ),
]

OPERATORS = [
    expression(
        "operators",
        "n;n positive",
        lambda a, b: [a + b, a - b, a * b, a / b, a // b, a % b, b**b, -a, +a, abs(a)],
    ),
    expression(
        "reflected",
        "n positive",
        lambda a: [2 + a, 9 - a, 2 * a, 2 / a, 7 // a, 7 % a, 2**a, *divmod(7, a)],
    ),
    expression(
        "python floats", "n positive", lambda a: [a + 0.5, 0.5 * a, a**2.0, a**0.5, a**-1.0, a / 3]
    ),
    expression(
        "numpy operands",
        "3",
        lambda a: [np.arange(3) + a, np.float32(2) * a, np.ones(3) < a, a - [1, 2, 3]],
    ),
    expression("comparisons", PAIR, lambda a, b: [a < b, a <= b, a > b, a >= b, a > 1]),
    expression("bits", PAIR, lambda a, b: [a & b, a | b, a ^ b, ~a, True & a], dtypes=BITS),
    expression("shifts", "n;n positive", lambda a, b: [a << b, a >> b, 1 << b], dtypes=INTEGERS),
    expression(
        "ufuncs",
        PAIR,
        lambda a, b: [np.exp(a), np.maximum(a, b), sp.erf(a), np.abs(a)],
        dtypes=FLOATS,
    ),
]

ROWS = ARITHMETIC + LOGIC + ELEMENTARY + SPECIAL + COMPLEX_PARTS + OPERATORS
