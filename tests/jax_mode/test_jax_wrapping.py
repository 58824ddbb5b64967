"""JAX functions as ops."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import tenfold
import tenfold.tensor as pt

jnp = pytest.importorskip("jax.numpy")
x, k = pt.tensor("x", shape=(3,)), pt.lscalar("k")


@pytest.mark.parametrize("mode", ["FAST_RUN", "JAX"])
def test_trees_and_derivatives_of_two_orders(mode):
    @tenfold.wrap_jax
    def terms(given, power, *, label):
        y, times = given["pair"]
        return {"cost": times * (y**power).sum(), "rest": [jnp.argmax(y), jnp.sin(y), label]}

    found = terms({"pair": (x, k)}, 3, label="cubes")
    assert (found["rest"][2], found["rest"][1].type) == ("cubes", x.type)
    slope = tenfold.grad(found["cost"], x)
    outputs = [found["cost"], found["rest"][0], slope, tenfold.grad(slope.sum(), x)]
    y = np.array([1, 3, 2]) + 1e-10
    expected = [2 * (y**3).sum(), 1, 6 * y**2, 12 * y]
    for result, want in zip(tenfold.function([x, k], outputs, mode)(y, 2), expected):
        assert_allclose(result, want, 1e-14)


def test_a_shape_may_come_from_a_shared_variable_and_then_change():
    data = tenfold.shared(np.ones(2), "data")
    sums = tenfold.wrap_jax(jnp.cumsum)(2 * data)
    f = tenfold.function([], [sums, tenfold.grad(sums.sum(), data)], "FAST_COMPILE")
    data.set_value(np.ones(3))
    assert [result.tolist() for result in f()] == [[2, 4, 6], [6, 4, 2]]
    with pytest.raises(ValueError, match="shape of data"):
        tenfold.wrap_jax(allow_eval=False)(jnp.cumsum)(data)
    with pytest.raises(ValueError, match=r"shape of y.*specify_shape"):
        tenfold.wrap_jax(jnp.cumsum)(pt.dvector("y"))
