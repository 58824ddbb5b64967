"""Loops, errors and state in the JAX mode, and graphs exported to JAX."""

import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose
from tenfold.raise_op import Assert

import tenfold
import tenfold.tensor as pt
from tenfold.control.loop import Loop
from tenfold.graph.frozen import Graph

x, a, n = pt.dvector("x"), pt.dscalar("a"), pt.lscalar("n")


def on_jax(inputs, outputs, **options):
    return tenfold.function(inputs, outputs, mode="JAX", **options)


def test_it_computes_in_64_bits_and_leaves_the_setting_alone(jax):
    before = jax.config.jax_enable_x64
    result = on_jax([a], a + 1e-12)(1.0)
    assert (type(result), result.dtype, result) == (np.ndarray, "float64", 1 + 1e-12)
    assert jax.config.jax_enable_x64 == before


def test_loop_and_its_gradient():
    levels = tenfold.scan(lambda y, level: a * level + y, [x], a, return_updates=False)
    values, slope = on_jax([x, a], [levels, tenfold.grad(levels[-1], a)])([1.0, 2.0], 3.0)
    assert (values.tolist(), slope) == ([10, 32], 28)


def test_a_number_of_steps_may_be_an_argument():
    powers = tenfold.scan(lambda p: p * a, outputs_info=a, n_steps=n, return_updates=False)
    f = on_jax([a, n], powers)
    assert [f(2.0, steps).tolist() for steps in (2, 0, 3)] == [[4, 8], [], [4, 8, 16]]


def test_the_loop_op_stops_early_and_counts_its_steps():
    state = pt.dscalar("state")
    doubled = 2 * state
    loop = Loop(Graph([state], [doubled, state, doubled > 10]), 1, 0, False, True)
    results = on_jax([a], loop(pt.constant(5, dtype="int64"), a))(2.0)
    assert [result.tolist() for result in results] == [16, [2, 4, 8, 0, 0], 3]


def test_only_the_branch_taken_can_fail():
    f = on_jax([x, n], tenfold.ifelse(n < 5, x[n], x[0]))
    assert [f([1.0, 2.0], k) for k in (1, 7)] == [2, 1]
    with pytest.raises(IndexError, match="out of bounds"):
        f([1.0, 2.0], 3)


def test_a_check_that_fails_in_a_loop_raises_and_changes_no_state():
    total = tenfold.shared(0.0)
    sums = tenfold.scan(
        lambda y, s: Assert("negative")(s + y, y >= 0), [x], total, return_updates=False
    )
    f = on_jax([x], [], updates={total: sums[-1]})
    f([1.0, 2.0])
    with pytest.raises(AssertionError, match="negative"):
        f([-1.0, 2.0])
    assert total.get_value() == 3


def test_what_jax_cannot_run_is_named():
    python = tenfold.wrap_py(pt.dvector, pt.dvector)(np.sort)
    with pytest.raises(
        NotImplementedError, match=r"wrap_py\{sort\}: JAX cannot.*test_jax_programs"
    ):
        on_jax([x], python(x))([1.0])
    with pytest.raises(NotImplementedError, match="depends on the data"):
        on_jax([x], pt.arange(x.argmax()))([1.0, 2.0])


def test_an_exported_function_takes_jaxs_transformations(jax):
    scale = tenfold.shared(2.0)
    f = tenfold.to_jax([x], (scale * pt.softplus(x[1:])).mean() + pt.logsumexp(x))
    assert_allclose(jax.jit(f)(np.zeros(3)), 2 * np.log(2) + np.log(3), 1e-6)
    assert_allclose(jax.grad(f)(np.zeros(3)), np.array([0, 0.5, 0.5]) + 1 / 3, 1e-6)
    assert_allclose(jax.vmap(f)(np.zeros((4, 2))), np.full(4, 3 * np.log(2)), 1e-6)


def test_an_exported_function_checks_its_arguments():
    y = pt.dvector("y")
    f = tenfold.to_jax([x, y], [x + y])
    assert [result.tolist() for result in f([1, 2], [3, 4])] == [[4, 6]]
    with pytest.raises(ValueError, match="lengths 2 and 1 do not fit"):
        f(np.ones(2), np.ones(1))
    with pytest.raises(TypeError, match=r"y is float64\[\?\], but its value has shape \(\)"):
        f(np.ones(2), 1.0)
    with pytest.raises(TypeError, match="expected 2 arguments"):
        f(np.ones(2))


def test_an_exported_log_of_a_sum_of_exponentials_is_smooth_at_a_tie(jax):
    f = tenfold.to_jax([x], pt.log(pt.exp(x[0]) + pt.exp(x[1])))
    assert_allclose(jax.grad(f)(np.full(2, 800.0)), [0.5, 0.5], 1e-4)


def test_one_element_from_each_short_row():
    table, picks = pt.tensor("table", shape=(64, 3)), pt.tensor("picks", shape=(64,), dtype="int64")
    f = on_jax([table, picks], table[np.arange(64), picks])
    values, columns = np.arange(192.0).reshape(64, 3), np.arange(64) % 6 - 3
    assert_allclose(f(values, columns), values[np.arange(64), columns])
    with pytest.raises(IndexError, match="out of bounds"):
        f(values, columns + 1)


def test_a_missing_jax_is_explained(monkeypatch):
    monkeypatch.setitem(sys.modules, "jax", None)
    with pytest.raises(ImportError, match=r"tenfold\[jax\]"):
        tenfold.to_jax([x], x)


def test_a_long_mask_may_follow_from_a_shape():
    f = on_jax([x], x[pt.eq(pt.arange(x.shape[0]) % 3, 0)])
    assert_allclose(f(np.arange(6000.0)), np.arange(0, 6000, 3))


def test_a_row_beyond_the_last_step_raises():
    step = lambda y: (2 * y, tenfold.scan.until(2 * y > 100))
    f = on_jax([a], tenfold.scan(step, outputs_info=a, n_steps=9, return_updates=False)[2])
    assert f(1.0) == 8
    with pytest.raises(IndexError, match="index 2 is out of bounds"):
        f(30.0)
