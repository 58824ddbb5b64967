"""Named variables in `function`, `grad` and `scan`, and named draws."""

import pickle

import numpy as np
import pytest
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal

import tenfold
import tenfold.tensor as pt
import tenfold.xtensor as ptx

SQUARE = xr.DataArray([[1.0, 2.0], [3.0, 5.0]], dims=("a", "b"))


def test_data_arrays_are_matched_by_name_at_every_call():
    x = ptx.xtensor("x", dims=("a", "b"))
    f = tenfold.function([x], x.sum("b"))
    for g in (f, f.copy(), pickle.loads(pickle.dumps(f)), lambda v: x.sum("b").eval({"x": v})):
        for value in (SQUARE.values, SQUARE.T, SQUARE, SQUARE.T):
            assert g(value).tolist() == [3, 8]
    with pytest.raises(TypeError, match=r"input 0, x.*expected the dims"):
        f(SQUARE.rename(a="z"))


def test_an_intermediate_value_is_an_input():
    plain = pt.matrix("plain")
    x = ptx.as_xtensor(plain, ("a", "b"))
    result = ptx.concat([x.stack(z=("a", "b")), x.sum()], "z")
    assert tenfold.function([x], result)(SQUARE.T).tolist() == [1, 2, 3, 5, 11]
    assert result.eval({"plain": SQUARE.values}).tolist() == [1, 2, 3, 5, 11]


def test_updates_givens_and_defaults_are_matched_by_name():
    x, state = ptx.xtensor("x", dims=("b", "a")), ptx.xtensor_shared(SQUARE, name="state")
    tenfold.function([tenfold.In(x, value=SQUARE)], updates={state: x + state})()
    assert_array_equal(state.get_value(), 2 * SQUARE)
    state.set_value(SQUARE.T)
    assert_array_equal(tenfold.function([], tenfold.Out(x), givens={x: state})(), SQUARE.T)
    f = tenfold.function([tenfold.In(x, value=SQUARE, update=state + x)], x)
    assert_array_equal([f(), f()], [SQUARE.T, 2 * SQUARE.T])
    with pytest.raises(TypeError, match="state has the dims"):
        tenfold.function([x], updates={state: x.rename(a="z")})


def test_gradients_have_the_dims_of_their_variables():
    x, w = ptx.xtensor("x", dims=("a", "b")), pt.vector("w")
    cost = (ptx.as_xtensor(w, "b") * x**2).sum()
    dx, dw = tenfold.grad(cost, [x, w])
    assert dx.dims == x.dims
    results = tenfold.function([x, w], [dx, dw, tenfold.grad(dx.sum(), x)])(SQUARE, [1, 10])
    for result, wanted in zip(results, [2 * SQUARE * [1, 10], [10, 29], [[2, 20]] * 2]):
        assert_allclose(result, wanted)
    seeded = tenfold.grad(None, x, known_grads={x.T * 2: SQUARE})
    assert_allclose(seeded.eval({x: SQUARE}), 2 * SQUARE)


def test_a_renamed_variable_has_its_own_gradient():
    x = ptx.xtensor("x", dims="a")
    y = x.rename(a="b")
    cost = x.sum() + 3 * y.sum()
    slopes = [*tenfold.grad(cost, [x, y]), tenfold.grad(cost, x, consider_constant=[y])]
    assert_array_equal(tenfold.function([x], slopes)([0.0]), [[4], [3], [1]])


def test_lowering_first_is_allowed():
    x = ptx.xtensor("x", dims="a")
    cost = tenfold.graph.rewrite_graph((x * x).sum(), include=("lower_xtensor",))
    assert tenfold.grad(cost, x).eval({x: [1, 2]}).tolist() == [2, 4]


def test_gradients_through_indexing_and_writing():
    x, rows = ptx.xtensor("x", dims=("a", "b")), ptx.as_xtensor([1, 1, 0], "point")
    cost = (x.isel(b=0).set(0).isel(a=rows) ** 2).sum() + x.stack(z=("b", "a"))[1]
    assert tenfold.grad(cost, x).eval({x: SQUARE}).tolist() == [[0, 4], [1, 20]]


def test_names_add_nothing_to_the_plan():
    x, w = ptx.xtensor("x", dims=("row", "k")), ptx.xtensor("w", dims="k")
    named = ptx.math.softplus(w @ x.T.rename(row="i")).sum("i")
    plain = pt.softplus(x.values @ w.values).sum()
    summaries = []
    for cost in (named, plain):
        f = tenfold.function([x, w], [cost, tenfold.grad(cost, w)])
        f(np.ones((100, 3)), np.ones(3))
        summaries.append(str(tenfold.explain(f)).splitlines()[0])
    assert summaries[0] == summaries[1]
    assert summaries[0].startswith("1 kernel, 0 library calls, 0 Python calls, 0 copies")


def test_python_numbers_keep_the_precision():
    x = ptx.xtensor(dims="a", dtype="float32")
    assert {y.dtype for y in (x * 0.1, 1 - x, x.where(x > 0), x[0].set(0.1))} == {"float32"}


def test_variables_are_stored_and_printed():
    x = ptx.xtensor("x", dims=("a", "b"))
    x, y, rng = pickle.loads(pickle.dumps((x, x.max("a"), ptx.random.shared_rng(seed=1))))
    assert (y.dims, y.eval({x: SQUARE.T}).tolist()) == (("b",), [3, 5])
    assert rng.normal(y)[1].dims == ("b",)
    assert tenfold.dprint(y, file="str") == y.values.dprint(file="str")


def test_draws_are_numpys_with_aligned_parameters():
    rng, reference = ptx.random.shared_rng(seed=3, name="rng"), np.random.default_rng(3)
    scale = xr.DataArray([1.0, 2.0, 3.0], dims="c")
    after, normal = rng.normal(SQUARE, scale, extra_dims={"draw": 4})
    after, gamma = ptx.random.gamma(SQUARE, SQUARE.T, rng=after, return_next_rng=True)
    assert (normal.dims, gamma.dims) == (("draw", "a", "b", "c"), ("a", "b"))
    f = tenfold.function([], [normal, gamma], updates={rng: after})
    for drawn in (f(), f()):
        assert_allclose(drawn[0], reference.normal(SQUARE.values[..., None], scale, (4, 2, 2, 3)))
        assert_allclose(drawn[1], reference.gamma(SQUARE, SQUARE))


def test_draws_with_core_dims():
    certain = xr.DataArray([[0.0, 1.0], [0.0, 0.0], [1.0, 0.0]], dims=("k", "a"))
    cov = xr.DataArray(1e-20 * np.eye(3), dims=("l", "k"))
    counts = xr.DataArray([2, 7], dims="a")
    draws = [
        ptx.random.categorical(certain, core_dims="k"),
        ptx.random.multinomial(counts, certain, core_dims="k"),
        ptx.random.dirichlet(1 + 1e14 * certain, core_dims="k"),
        ptx.random.multivariate_normal(certain, cov, core_dims=("l", "k")),
    ]
    assert [x.dims for x in draws] == [("a",), *[("a", "k")] * 3]
    wanted = [[2, 0], counts * certain, certain.T, certain.T]
    for result, value in zip(tenfold.function([], draws)(), wanted):
        assert_allclose(result, value, atol=1e-8)


def test_a_loop_carries_named_states_and_generators():
    rng, start = ptx.random.shared_rng(seed=5), ptx.xtensor("start", dims=("a", "b"))

    def step(state, rng, scale):
        rng, noise = rng.normal(0, scale)
        return noise + state, rng

    scale = ptx.as_xtensor([1.0, 2.0], "b")
    states, last = tenfold.scan(step, None, [start, rng], [scale], 3, return_updates=False)
    f, reference = tenfold.function([start], states, updates={rng: last}), np.random.default_rng(5)
    for _ in range(2):
        assert_allclose(f(SQUARE), SQUARE.values + reference.normal(0, [1, 2], (3, 1, 2)).cumsum(0))
    assert last.uniform(scale, 3)[1].dims == ("b",)
