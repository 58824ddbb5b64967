"""Each family of PyTensor's ops gives what its Python mode gives, with none left to `perform`."""

import numpy as np
import pytensor
import pytensor.scalar as ps
import pytensor.tensor as pt
import pytest
from pymc_checks import PYTHON, agree, all_nodes, translated
from pytensor.compile.builders import OpFromGraph
from pytensor.scan.utils import until
from pytensor.tensor.elemwise import Elemwise
from pytensor.tensor.signal import convolve1d

from tenfold.ops.join import Join
from tenfold.ops.slicing import SetSlice

RANDOM = np.random.default_rng(0)
x, y, m, n, i = pt.dvector("x"), pt.dvector("y"), pt.dmatrix("m"), pt.lscalar("n"), pt.lvector("i")
cube = pt.dtensor3("cube")
GIVEN = {
    x: [0.2, 0.7, 0.4, 0.9],
    y: [1.5, 0.3, 2.5, 0.6],
    m: RANDOM.normal(size=(4, 4)),
    cube: RANDOM.normal(size=(2, 4, 4)),
    n: 2,
    i: [3, 0, 3, -2],
}


def with_gradients(outputs, wrt):
    cost = sum((output**2).sum() for output in outputs)
    return [*outputs, *pytensor.grad(cost, wrt)]


def scan(*args, **kwargs):
    return pytensor.scan(*args, **kwargs, return_updates=False)


def test_elementwise():
    unary = """abs neg exp exp2 expm1 log log2 log10 log1p sqrt sqr sign floor ceil trunc sin cos
        tan arcsin arccos arctan sinh cosh tanh arcsinh arctanh sigmoid softplus erf erfc erfcx
        erfinv erfcinv gamma gammaln psi tri_gamma j0 j1 i0 i1 isnan isinf reciprocal
        deg2rad rad2deg"""
    binary = """add sub mul true_div int_div mod pow maximum minimum lt le gt ge eq neq arctan2
        gammainc gammaincc gammaincinv gammainccinv owens_t jv ive kve second logaddexp"""
    outputs = [getattr(pt, name)(x) for name in unary.split()]
    outputs += [getattr(pt, name)(y, x) for name in binary.split()]
    outputs += [pt.log1mexp(-x), pt.arccosh(1 + x), pt.clip(y, x, 1), pt.polygamma(2, y)]
    outputs += [pt.betainc(y, y + 1, x), pt.betaincinv(y, y, x), pt.hyp2f1(y, 0.5, y + 1, x)]
    outputs += [pt.round(y, mode) for mode in ("half_to_even", "half_away_from_zero")]
    z = pt.complex(x, y) ** 2
    outputs += [z.real, z.imag, abs(z), z.conj(), pt.angle(z)]
    outputs += [i & 2, i | 4, i ^ 1, ~i, ~(x > y), pt.switch(i, x, n), pt.add(x, y, m, n)]
    agree(GIVEN, outputs)


def test_dtypes_are_those_that_pytensor_declares():
    single, small, flags = pt.fvector(), pt.bvector(), pt.vector(dtype="bool")
    given = {single: [0.5, 2], small: [100, -7], flags: [True, False], n: 3}
    outputs = [
        single * 2,
        single * 0.1,
        single + n,
        single**2,
        small + small,
        small / 3,
        small * 2.5,
    ]
    outputs += [small // 2, flags + 1, flags * single, small.sum(), flags.sum(), single.mean()]
    outputs += [small > 99.5, pt.cast(single, "int32"), pt.stack([small, single]), small.prod()]
    agree(given, outputs)


def test_a_factor_of_zero_hides_an_infinite_slope_as_in_pytensor():
    share = pt.exp(pt.log1mexp(-x * 0.0)) + pt.log(0.0 / y + 1)
    agree(GIVEN, [share, *pytensor.grad(share.sum(), [x, y])], reference=PYTHON)


def test_reductions():
    outputs = [cube.sum((0, 2)), cube.prod(-1), cube.max(1), cube.min(), m.mean(0), m.std()]
    outputs += [pt.cumsum(m, 1), pt.cumprod(m, 0), pt.cumsum(m), pt.logsumexp(cube, axis=(1, 2))]
    outputs += [pt.special.softmax(m, axis=0), pt.special.log_softmax(cube, axis=None), pt.sort(m)]
    others = [(m > 0).all(0), pt.any(m, 1), cube.argmax((0, 2)), m.argmin(0), pt.argsort(m, 0)]
    others += [pt.searchsorted(pt.sort(x), y), pt.grad(pt.set_subtensor(x[1], 0).prod(), x)]
    agree(GIVEN, with_gradients(outputs, [m, cube]) + others)


def test_the_gradient_of_logsumexp_where_a_whole_slice_is_impossible():
    total = pt.logsumexp(pt.logsumexp(m, axis=0))
    f = pytensor.function([m], [total, pytensor.grad(total, m)], mode="TENFOLD")
    value, slopes = f([[0, -np.inf], [1, -np.inf]])  # PyTensor 2's own slopes hold NaN
    np.testing.assert_allclose(value, np.log(1 + np.e))
    np.testing.assert_allclose(slopes, np.array([[1, 0], [np.e, 0]]) / (1 + np.e))


def test_shapes():
    outputs = [cube.reshape((n, -1)), m.reshape((n - 3, 8)), cube.dimshuffle(2, "x", 0, 1)]
    outputs += [pt.alloc(x, n, 4), pt.concatenate([m, m * 2], -1), *pt.split(m, [1, n + 1], axis=1)]
    outputs += [pt.diag(x), pt.diag(x, 1), pt.diagonal(cube, -1, 1, 2), pt.tril(m), pt.tile(x, 2)]
    outputs += [pt.specify_shape(m, (4, None)), pt.repeat(m, 2, 0), pt.roll(x, 1), pt.pad(x, 2)]
    others = [cube.shape, cube.size, cube.shape[1:] * 2, pt.arange(1, 9, n), pt.eye(n, 3, 1)]
    others += [pt.arange(0.5, n, 0.5), pt.fill_diagonal(m, 3), pt.repeat(x, abs(i))]
    agree(GIVEN, with_gradients(outputs, [x, m, cube]) + others)


def test_indexing():
    outputs = [m[n], m[1:n, ::-1], x[::n], x[-n:], m[i], m[:, i], m[i, i], cube[:, i, None, 1:]]
    outputs += [cube[[0, 1], :, [2, 3]], x[x > 0.3], m[m > 0], m[n, i], m[x > 0.3, 1:]]
    outputs += [m[n].set(x), m[1:, n].inc(2), x[i].inc(y), m[i, i].inc(x), m[:, [0, 2]].set(1)]
    outputs += [x[x > 0.3].set(0), x[[0, 2]].inc(y[:2], ignore_duplicates=True)]
    others = [*(m > 0).nonzero(), *pt.unravel_index(abs(i), (2, 2)), pt.choose(abs(i), m)]
    agree(GIVEN, with_gradients(outputs, [x, m, cube]) + others)


@pytest.mark.parametrize("a", [m, cube], ids=["single", "batched"])
def test_linear_algebra(a):
    la, positive = pt.linalg, a @ a.mT + pt.eye(4)
    factor = la.cholesky(positive)
    outputs = [factor, la.cholesky(positive, lower=False), la.solve(a, x, b_ndim=1), la.inv(a)]
    outputs += [la.solve_triangular(factor, m, lower=True)]
    outputs += [la.solve_triangular(a, x, unit_diagonal=True, b_ndim=1), la.det(a), a @ x, x @ y]
    outputs += [la.solve(positive, m, assume_a="pos")]
    others = [*la.slogdet(a), la.eigh(m @ m.T)[0], la.block_diag(a, a[..., 1:])]
    others += [la.cho_solve((factor, True), m), la.cho_solve((factor.mT, False), x, b_ndim=1)]
    others += [la.svd(a, compute_uv=False), la.pinv(a[..., 1:]), la.expm(a)]
    agree(GIVEN, with_gradients(outputs, [a, x]) + others)


def test_convolution_and_its_gradient():
    outputs = [
        convolve1d(a, b, mode) for mode in ("full", "valid") for a, b in ((x, y[1:]), (x[2:], y))
    ]
    outputs += [convolve1d(m, cube[..., :2], "valid"), convolve1d(m, x[:3], "same")]
    agree(GIVEN, with_gradients(outputs, [x, y, m, cube]))


def test_inner_graphs_and_vectorized_ops():
    wrapped = OpFromGraph([x, y], [x * y.sum(), pt.exp(x)])
    a, b = ps.float64(), ps.float64()
    fused = Elemwise(ps.Composite([a, b], [a * b + 1, a - 2]))
    mapped = pt.vectorize(lambda v: wrapped(v, y)[0][1:].cumsum(), "(a)->(b)")(cube)
    picked = pt.vectorize(lambda v, k: v[k].set(0.5), "(a),()->(a)")(m, i)
    outputs = [*wrapped(y, x), mapped, picked, pt.einsum("ijk,k->ji", cube, x)]
    agree(GIVEN, [*with_gradients(outputs, [x, y, cube, m]), *fused(x, m)], reference=PYTHON)


def test_the_series_in_gradients_of_incomplete_functions():
    cost = pt.gammainc(y, x).sum() + pt.betainc(y, y + 1, x).sum()
    agree(GIVEN, [pytensor.grad(cost, y)])


def test_only_the_branch_taken_runs():
    chosen = pytensor.ifelse(n > 5, x[n + 10], x[0] * 2)
    assert pytensor.function([x, n], chosen, mode="TENFOLD")([1.5, 2], 0) == 3


def test_scans_and_their_gradients():
    def step(u, ahead, older, old, total, w):
        return pt.tanh(old * w[0] + older * u), total + old * ahead, old * w

    deep = {"initial": x[:3], "taps": [-3, -1]}
    pairs = {"input": m.ravel(), "taps": [0, 1]}
    series, totals, mapped = scan(step, [pairs], [deep, y[0], None], [y])
    backward = scan(lambda row, state: pt.sin(state) + row, [m], [x], go_backwards=True)
    counted = scan(lambda state: state @ m, outputs_info=[x], n_steps=n)
    outputs = [series, totals[-1], mapped, backward[1:], counted]
    agree(GIVEN, with_gradients(outputs, [x, y, m]), reference=PYTHON)


def test_scans_that_stop_early_or_truncate():
    doubled = scan(lambda s: (s * 2, until(s.sum() > 20)), outputs_info=[x], n_steps=30)
    recent = scan(lambda u, s: s * u + 1, [y], [x[0]], truncate_gradient=2)
    agree(GIVEN, with_gradients([doubled, recent], [x, y]), reference=PYTHON)


def test_scan_buffers_leave_no_copies():
    states = scan(lambda u, s: s * u, [y], [x[0]])
    graph = translated([x, y], [states, states[-1]])
    assert not any(isinstance(node.op, Join | SetSlice) for node in all_nodes(graph))


def test_a_very_deep_graph():
    total = x
    for _ in range(1500):
        total = -total
    assert len(translated([x], [total]).nodes) == 1500
