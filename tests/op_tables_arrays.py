"""The rows of the op tables for functions that compute along axes."""

import numpy as np
import scipy.interpolate
import scipy.signal
import scipy.special
from op_tables_runner import ALL, COMPLEX, FLOATS, NUMBERS, expression, floats, row

import tenfold.tensor as pt

CUBE = "2,n,3"


def over_axes(f, x):
    return [f(x), f(x, axis=1), f(x, axis=-1, keepdims=True), f(x, axis=(2, 0))]


def over_one_axis(f, x):
    return [f(x, axis=None), f(x, axis=1), f(x, axis=-1), f(x, axis=0)]


REDUCTIONS = [
    *(row(name, CUBE, over_axes, dtypes=ALL) for name in ("sum", "mean", "all", "any")),
    row("sum", "n", lambda f, x: [f(x, dtype="float32"), f(x, axis=())], order=0),
    row("prod", CUBE + " unit", over_axes, dtypes=FLOATS),
    row("prod", "n,3", lambda f, x: f(x, 1), dtypes=ALL),
    *(row(name, CUBE, over_axes, dtypes=ALL, least=1) for name in ("max", "min")),
    *(
        floats(name, "n,3 wild", lambda f, x: f(x, 1))
        for name in ("max", "min", "argmax", "argmin")
    ),
    *(row(name, "n,3", lambda f, x: f(x, 0, initial=1)) for name in ("max", "min")),
    *(row(name, CUBE, over_axes, dtypes=NUMBERS + COMPLEX) for name in ("var", "std")),
    floats("var", "n,3", lambda f, x: f(x, 0, ddof=1)),
    floats("var", "n", lambda f, x: f(x, corrected=True), np.var),
    *(row(name, CUBE, over_one_axis, dtypes=ALL, least=1) for name in ("argmax", "argmin")),
    row(
        "argmax",
        CUBE,
        lambda f, x: f(x, (2, 0), True),
        lambda x: x.transpose(1, 0, 2).reshape(-1, 6).argmax(1)[None, :, None],
        least=1,
    ),
    row("max_and_argmax", "n,3", lambda f, x: f(x, 1), lambda x: [x.max(1), x.argmax(1)]),
    row("ptp", CUBE, over_one_axis, least=1),
    row("median", CUBE, lambda f, x: [*over_one_axis(f, x), f(x, (0, 2))], least=1),
    floats("median", "n,3 wild", lambda f, x: f(x, 1)),
    row("cumsum", CUBE, over_one_axis, dtypes=ALL),
    floats("cumprod", CUBE + " unit", over_one_axis),
    row("cumprod", "n,3", lambda f, x: f(x, 1), dtypes=ALL),
    row("diff", "n,3", lambda f, x: [f(x), f(x, 2, 0), f(x, 0)], dtypes=ALL),
    *(
        floats(name, CUBE, over_axes, like=scipy.special, least=1)
        for name in ("logsumexp", "special.logsumexp")
    ),
    *(
        floats(f"special.{name}", CUBE, over_one_axis, like=scipy.special, least=1)
        for name in ("softmax", "log_softmax")
    ),
    expression(
        "reducing methods",
        "n,3",
        lambda x: [x.sum(0), x.mean(), x.max(1), x.std(1), x.cumsum(0), x.argmin(1), x.any()],
    ),
]


def interpolator(kind, **settings):
    def reference(at, x, y):
        return scipy.interpolate.interp1d(x, y, kind, bounds_error=False, **settings)(at)

    return reference


def stepwise(at, x, y):
    order = np.argsort(x)
    ends = {"fill_value": (y[order[0]], y[order[-1]])}
    first, last = (interpolator(kind, **ends)(at, x, y) for kind in ("previous", "next"))
    return [first, last, (first + last) / 2]


ORDERING = [
    row("sort", CUBE, over_one_axis, dtypes=ALL),
    floats("sort", "n wild"),
    row(
        "argsort",
        CUBE,
        lambda f, x: [f(x, axis=axis, stable=True) for axis in (None, 1, -1)],
        dtypes=ALL,
    ),
    row(
        "searchsorted",
        "n;2,3",
        lambda f, x, v: [f(pt.sort(x), v), f(x, v, "right", pt.argsort(x))],
        lambda x, v: [np.searchsorted(np.sort(x), v, side) for side in ("left", "right")],
    ),
    row("unique", "n,2", lambda f, x: [f(x), *f(x, True, True, True)]),
    row(
        "unique",
        "2,n position",
        lambda f, x: [y.ravel() if k else y for k, y in enumerate(f(x, True, True, True, axis=1))],
        dtypes=("int64",),
        least=1,
    ),
    floats(
        "interp",
        "n;4;4",
        lambda f, at, x, y: [
            f(at, x[x.argsort()], y),
            f(at, x[x.argsort()], y, -7, 7),
            f(at, x, y, period=2.5),
        ],
        exact_dtype=False,
    ),
    floats(
        "interp",
        "n halves;4",
        lambda f, at, y: [f(at, [-2, 0, 1, 2], y, -7, 7), f(at, [1], y[:1])],
        exact_dtype=False,
    ),
    *(
        floats(
            "interpolate1d",
            "n;4;4",
            lambda f, at, x, y, kind=kind: f(x, y, kind)(at),
            interpolator(kind, fill_value="extrapolate"),
            exact_dtype=False,
        )
        for kind in ("linear", "nearest")
    ),
    floats(
        "interpolate1d",
        "n;4;4",
        lambda f, at, x, y: [f(x, y, m, extrapolate=False)(at) for m in ("first", "last", "mean")],
        stepwise,
        exact_dtype=False,
    ),
]

EINSUMS = {
    "ij,jk->ik": "2,n;n,3",
    "ij,kj": "n,3;2,3",
    "bij,bjk->kbi": "n,2,3;n,3,2",
    "i,i,i->": "n;n;n",
    "iij->ji": "3,3,n",
    "iji": "3,n,3",
    "...j,j...->...": "2,n,3;3,n",
    "ij,ij->j": "n,1;n,3",
    "ab,bc,cd,de->ea": "2,n;n,3;3,4;4,2",
    "abc,cbd,->da": "2,n,3;3,n,2;-",
    "i,j->ji": "n;3",
}
PRODUCTS = [
    *(
        row("dot", shapes, dtypes=ALL + COMPLEX)
        for shapes in ("n;n", "3,n;n", "n;n,3", "n,3;3,2", "2,n;n,3")
    ),
    *(row("dot", shapes) for shapes in ("-;n", "2,3,n;n", "2,n,3;3,2", "2,3;n,3,2", "3;n,3,2")),
    *(row("matmul", shapes) for shapes in ("n;n", "n,2,3;3", "3;n,3,2", "2,1,3,n;4,n,2")),
    expression("@", "n,3;3,2", lambda a, b: [a @ b, np.ones((2, 3), "int8") @ b, a.dot(b)]),
    row("matvec", "2,3,n;2,n", reference=lambda a, b: (a @ b[..., None])[..., 0]),
    row("vecmat", "2,n;n,3", reference=lambda a, b: a.conj() @ b, dtypes=NUMBERS + COMPLEX),
    row("vecdot", "2,n;n", dtypes=NUMBERS + COMPLEX),
    row("outer", "n;2,3"),
    row(
        "tensordot",
        "2,n,3;n,3,2",
        lambda f, a, b: [f(a, b), f(a, b, ([0, 2], [-1, 1])), f(a[0, :, 0], b, 0)],
    ),
    *(
        row("einsum", shapes, lambda f, *xs, text=text: f(text, *xs))
        for text, shapes in EINSUMS.items()
    ),
    floats(
        "cov",
        "3,n;n",
        lambda f, m, y: [f(m), f(y), f(m, y, bias=True), f(m.T, rowvar=False, ddof=2)],
        least=3,
        exact_dtype=False,
    ),
    floats(
        "cov",
        "3,n;n count;n positive",
        lambda f, m, a, b: f(m, fweights=a, aweights=b),
        least=3,
        exact_dtype=False,
    ),
    floats(
        "vectorize",
        "n,1,2,3;4,3",
        lambda f, a, b: f(lambda m, v: m @ v + v.sum(), "(m,k),(k)->(m)")(a, b),
        lambda a, b: (a @ b[..., None])[..., 0] + b.sum(1)[:, None],
    ),
]


def in_modes(f, a, b, **settings):
    return [f(a, b, mode, **settings) for mode in ("full", "valid", "same")]


def spectra(x, norm=None):
    z = np.fft.rfftn(x, axes=range(1, x.ndim), norm=norm)
    return np.stack([z.real, z.imag], -1)


def signals(x, odd, norm=None):
    shape = (*x.shape[1:-2], 2 * (x.shape[-2] - 1) + odd)
    return np.fft.irfftn(x[..., 0] + 1j * x[..., 1], shape, range(1, x.ndim - 1), norm)


SIGNALS = [
    *(
        row("signal.convolve1d", shapes, in_modes, like=scipy.signal.convolve, least=1)
        for shapes in ("n;4", "7;n", "2;n")
    ),
    floats(
        "signal.convolve1d",
        "2,1,n;3,4",
        reference=np.vectorize(np.convolve, signature="(n),(k)->(m)"),
        least=1,
    ),
    floats("signal.convolve2d", "n,4;2,3", in_modes, like=scipy.signal, least=2),
    floats("signal.convolve2d", "2,3;n,4", in_modes, like=scipy.signal, least=2),
    *(
        floats(
            "signal.convolve2d",
            "n,4;2,3",
            lambda f, a, b, kw=kw: in_modes(f, a, b, **kw),
            like=scipy.signal,
            least=2,
        )
        for kw in ({"boundary": "wrap"}, {"boundary": "symm"}, {"fillvalue": 1.5})
    ),
    *(
        floats(
            "fft.rfft",
            shape,
            lambda f, x: [f(x), f(x, "ortho")],
            lambda x: [spectra(x), spectra(x, "ortho")],
            least=1,
        )
        for shape in ("2,n", "2,n,4")
    ),
    *(
        floats(
            "fft.irfft",
            shape,
            lambda f, x: [f(x), f(x, "ortho", True), f(x, "no_norm")],
            lambda x: [signals(x, 0), signals(x, 1, "ortho"), signals(x, 0, "forward")],
            least=2,
        )
        for shape in ("2,n,2", "2,n,3,2")
    ),
]

ROWS = REDUCTIONS + ORDERING + PRODUCTS + SIGNALS
