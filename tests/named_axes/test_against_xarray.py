"""Each expression is evaluated on named variables and on xarray's arrays, and must agree."""

from types import SimpleNamespace

import numpy as np
import pytest
import xarray as xr
from numpy.testing import assert_allclose
from scipy import special

import tenfold
import tenfold.xtensor as ptx

_rng = np.random.default_rng(0)
DATA = {
    "x": xr.DataArray(_rng.normal(size=(2, 3, 4)), dims=("a", "b", "c")),
    "y": xr.DataArray(_rng.normal(size=(5, 3)), dims=("d", "b")),
    "v": xr.DataArray(_rng.normal(size=4), dims="c"),
    "u": xr.DataArray(_rng.normal(size=(1, 3)), dims=("one", "b")),
    "i": xr.DataArray([[0, 1], [1, -1], [0, 0]], dims=("p", "q")),
    "j": xr.DataArray([2, 0, 1], dims="p"),
    "k": xr.DataArray([3, 0, 1], dims="b"),
    "n": xr.DataArray(1),
}
XARRAY = SimpleNamespace(
    where=xr.where, broadcast=xr.broadcast, concat=xr.concat, full_like=xr.full_like,
    ones_like=xr.ones_like, zeros_like=xr.zeros_like,
)  # fmt: skip
SAME = """
    x + y; y - x; 2 / x; 2 ** v * y; x // v; x % 2; -x; abs(y); x < y; 0 >= v; n + x; u * y
    (x > 0) & (y > 0); ~(v > 0) | (y > 0); (v > 0) ^ True; np.float64(2) * x; np.exp(x); i * j
    np.maximum(v, y); np.logical_and(i, j); np.logical_not(i); x.astype("int32")
    m.where(v > 0, y, 1.5); y.where(v > 0); x.where(x > 0, v); x.clip(-0.5, 0.5); x.clip(max=0)
    x.sum(); x.sum("b"); x.sum([]); x.mean(("c", "a")); x.prod(...); x.max("a"); x.min(["b"])
    x.var("c", ddof=1); x.std(("a", "b")); (x > 0).all("a"); i.any("q"); (x > 0).sum("c")
    x.cumsum("b"); x.cumsum(["a", "c"]); x.cumprod("c"); x.diff("c"); x.diff("c", 2); i.mean("p")
    x @ y; x.dot(y, ...); x.dot(y, "a"); x.dot(x, ["a", "c"]); v @ y; u.dot(u, "b"); i @ j; n @ v
    x.T; x.transpose("c", ...); x.transpose(..., "a"); x.transpose("b", "a", "c"); u.squeeze("one")
    x.transpose("c", "z", ..., missing_dims="ignore"); x.rename(a="b", b="a") + 1; u.squeeze(axis=0)
    v.expand_dims("z"); v.expand_dims(z=2, w=3); x.expand_dims(["z", "w"], axis=[3, 1])
    y.expand_dims("z", axis=-1); x.stack(z=("c", "a")); x.stack({"z": ["a"], "w": ["b", "c"]})
    m.broadcast(v, y)[0]; m.broadcast(x, y)[1]; m.broadcast(x, y, exclude=["b"])[0]
    v.broadcast_like(y); m.concat([x, x * 2], "b"); m.concat([v, -v], "z"); m.concat([y, y.T], "d")
    m.concat([y, y.sum("d")], "d"); m.full_like(i, 2.5); m.ones_like(x, "int8"); m.zeros_like(y)
    x[0]; x[:, -1]; x[..., 1:3]; x[::-1, ..., 0]; x[n]; x[n, :, n]; x[{"c": 2}]; x[[1, 0], :, [3]]
    x[0, :, [1, 2]]; x[:, [2, 0], 1]; x[i]; x[i, j]; x[i, :, j]; x[:, j, i]; x[..., k]
    x[n, j, k]; x.isel(c=j, a=0); x.isel(c=v > 0); x.isel(b=[True, False, True], c=j); x.isel(b=[])
    x.isel(z=0, missing_dims="ignore"); x.isel(c=("z", [1, 0])); x.isel(a=i, b=slice(1), c=[0, 2])
    x.head(c=2); x.head(2); y.tail(d=2); x.tail(); x.tail(c=0); x.thin(c=2); x[:, ::-1, k]
"""
OTHERWISE = {
    "m.math.softmax(x, 'b')": "np.exp(x) / np.exp(x).sum('b')",
    "m.math.softmax(x + 900)": "np.exp(x) / np.exp(x).sum()",
    "m.math.logsumexp(x + 900, ['c', 'a'])": "np.log(np.exp(x).sum(['a', 'c'])) + 900",
    "m.math.gammaln(abs(y))": "special.gammaln(abs(y))",
    "divmod(j, 2)[1]": "j % 2",
    "m.math.eq(i, j)": "i == j",
    "m.math.add(v, y, x)": "v + y + x",
    "x.stack(z=('a', 'c')).unstack(z={'a': 2, 'c': x.sizes['c']})": "x.transpose('b', ...)",
    "x[:, : n + 1] / x.size": "x[:, :2] / 24",
    "n.values * x": "x",
    "n.values < v": "v > 1",
    "x[:, 1].set(v)": "assigned(x, dict(b=1), v)",
    "x[:, 1:].set(x[:, :2].T)": "assigned(x, dict(b=slice(1, None)), x[:, :2].T)",
    "x[n, :, j].set(y[0])": "assigned(x, dict(a=1, c=j), y[0])",
    "x[..., k].inc(y[0])": "assigned(x, dict(c=k), x[..., k] + y[0])",
    "x.isel(c=v > 0).set(0)": "x.where(v <= 0, 0)",
    "v[[0, 0]].inc([1.0, 2.0])": "v + [3, 0, 0, 0]",
}
CASES = {
    code.strip(): code.strip() for line in SAME.strip().splitlines() for code in line.split(";")
}
CASES |= OTHERWISE


def assigned(x, key, value):
    x = x.copy()
    x[key] = value
    return x


def expected(code):
    return eval(
        CASES[code], {"m": XARRAY, "np": np, "special": special, "assigned": assigned} | DATA
    )


def inputs(static):
    return {
        name: ptx.xtensor(name, dims=x.dims, dtype=x.dtype, shape=x.shape if static else None)
        for name, x in DATA.items()
    }


def check(result, code):
    wanted = expected(code)
    assert (result.dtype, result.shape) == (wanted.dtype, wanted.shape), code
    assert_allclose(result, wanted.values, rtol=1e-10, err_msg=code)


@pytest.mark.parametrize("static", [False, True], ids=["open", "static"])
@pytest.mark.parametrize("code", CASES)
def test_dims_and_values(code, static):
    given = inputs(static)
    result = eval(code, {"m": ptx, "np": np} | given)
    assert result.dims == expected(code).dims
    values = {given[name]: x for name, x in DATA.items()}
    check(result.eval(values, mode="FAST_COMPILE", on_unused_input="ignore"), code)


def test_all_in_native_code():
    given = inputs(static=False)
    results = {code: eval(code, {"m": ptx, "np": np} | given) for code in CASES}
    for code, result in tenfold.function(list(given.values()), results)(**DATA).items():
        check(result, code)


def test_matrices_in_a_batch():
    root = xr.DataArray(_rng.normal(size=(3, 2, 3)), dims=("r", "batch", "s"))
    square = xr.dot(root, root.rename(r="c"), dim="s")
    factor = ptx.linalg.cholesky(square, dims=("r", "c"))
    assert factor.dims == ("batch", "r", "c")
    assert_allclose(factor.eval(), np.linalg.cholesky(square.transpose(*factor.dims).values))
    b = DATA["y"].rename(b="r")
    for dims, order in [("sr", ("batch", "d", "s")), ("rsd", ("batch", "s", "d"))]:
        solved = ptx.linalg.solve(root, b, dims=tuple(dims))
        assert solved.dims == order
        assert abs(xr.dot(root, xr.DataArray(solved.eval(), dims=order), dim="s") - b).max() < 1e-9


@pytest.mark.parametrize("mode", ["full", "valid", "same"])
def test_convolution(mode):
    y, v = DATA["y"], DATA["v"]
    result = ptx.signal.convolve1d(y, v, mode, dims=("d", "c"))
    assert result.dims == ("b", "d")
    assert_allclose(result.eval(), [np.convolve(row, v, mode) for row in y.values.T])


@pytest.mark.parametrize(
    ("code", "error", "message"),
    [
        ("x + y.rename(d='a')", ValueError, "'a' has length 2 in x, 5 in"),
        ("x * u.rename(one='a')", ValueError, "'a' has length 2 in x, 1 in"),
        ("x + np.ones(4)", TypeError, "have no names"),
        ("v.values + x", TypeError, "axes of v have no names"),
        ("tenfold.tensor.exp(x)", TypeError, "x has named axes"),
        ("x.sum('z')", ValueError, "x has no dim 'z'"),
        ("x.rename(a='b')", ValueError, "repeated"),
        ("x.transpose('a')", ValueError, "no order"),
        ("x.expand_dims('a')", ValueError, "repeated"),
        ("x.squeeze('a')", ValueError, "length 2"),
        ("x.stack(z='ab')", TypeError, "sequence of dims"),
        ("x.unstack(c={'e': 3, 'f': 2})", ValueError, "cannot reshape"),
        ("x[0, 0, 0, 0]", IndexError, "too many"),
        ("x[None]", TypeError, "expand_dims"),
        ("x[np.eye(2, dtype=int)]", IndexError, "needs dims"),
        ("x[v > 0]", IndexError, "mask"),
        ("x[..., v]", IndexError, "integers or booleans"),
        ("x[0].set(y)", ValueError, "no dim 'd'"),
        ("x.set(0)", ValueError, "result of indexing"),
        ("x.dot(y, 'z')", ValueError, "neither x nor y"),
        ("bool(n)", TypeError, "symbolic"),
        ("m.as_xtensor(v, 'z')", ValueError, "transpose or rename"),
        ("m.xtensor(dims='a', shape=(1, 2))", ValueError, "does not fit"),
        ("m.linalg.solve(x, v, ('a', 'b'))", ValueError, "must be in both"),
        ("m.random.dirichlet(v)", ValueError, "needs 1 core_dims"),
        ("m.random.normal(loc=v)", TypeError, "by position"),
        ("m.random.normal(v, extra_dims={'c': 4})", ValueError, "repeated"),
    ],
)
def test_mistakes_are_named(code, error, message):
    with pytest.raises(error, match=message):
        eval(code, {"m": ptx, "np": np, "tenfold": tenfold} | inputs(static=True))


@pytest.mark.parametrize("length", [None, 1])
@pytest.mark.parametrize(
    "code",
    ["s + w", "w @ s", "m.broadcast(s, w)[0]", "m.broadcast(s, w)[1]", "m.concat([s, w], 'z')",
     "w[:].set(s)", "w[s > 0]", "m.random.normal(s, w)"],
)  # fmt: skip
def test_a_length_of_one_does_not_stretch(code, length):
    s, w = ptx.xtensor("s", dims="a", shape=[length]), ptx.xtensor("w", dims="a")
    with pytest.raises(ValueError, match="length"):
        eval(code, {"m": ptx, "s": s, "w": w}).eval(
            {s: [1.0], w: [1.0, 2.0]}, on_unused_input="ignore"
        )
