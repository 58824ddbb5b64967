"""A graph built from a variable's lengths follows that variable when it is replaced."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import tenfold
import tenfold.tensor as pt

CASES = {
    "zeros": (lambda h: pt.zeros_like(h), np.zeros_like),
    "gradient of a sum": (lambda h: tenfold.grad(h.sum(), h), np.ones_like),
    "gradient of a slice": (
        lambda h: tenfold.grad((h[1:] ** 2).sum(), h),
        lambda v: np.r_[0, 2 * v[1:]],
    ),
    "gradient of a join": (
        lambda h: tenfold.grad((pt.concatenate([h, h, 2 * h]) ** 2).sum(), h),
        lambda v: 12 * v,
    ),
    "tile": (lambda h: pt.tile(h, 2), lambda v: np.tile(v, 2)),
    "repeat": (lambda h: pt.repeat(h, 3), lambda v: np.repeat(v, 3)),
    "diag": (lambda h: pt.diag(h), np.diag),
    "roll": (lambda h: pt.roll(h, 1), lambda v: np.roll(v, 1)),
    "flattened outer": (lambda h: pt.outer(h, h).ravel(), lambda v: np.outer(v, v).ravel()),
    "variance": (lambda h: h.var(), np.var),
}


@pytest.mark.parametrize("name", CASES)
def test_the_ancestors_of_a_replaced_variable_do_not_return_through_its_lengths(name):
    build, reference = CASES[name]
    x, other, value = pt.vector("x"), pt.vector("other"), np.array([1.0, -2.0, 4.0])
    h = pt.exp(x)[1:]
    output = build(h)
    assert_allclose(tenfold.function([h], output)(value), reference(value))
    f = tenfold.function([x, other], [output, x], givens={h: other})
    assert_allclose(f(np.zeros(9), value)[0], reference(value))


def test_a_replaced_integer_decides_the_lengths_that_were_made_from_it():
    n, m = pt.lscalar("n"), pt.lscalar("m")
    count = n + 1
    assert tenfold.function([m], pt.ones((count, 2)), givens={count: m})(3).shape == (3, 2)


def test_a_side_of_a_branch_is_not_run_for_its_lengths():
    x, where, taken = pt.vector("x"), pt.lvector("where"), pt.scalar("taken", dtype="bool")
    picked = x[where]
    f = tenfold.function([x, where, taken], tenfold.ifelse(taken, picked, pt.zeros_like(picked)))
    assert_allclose(f([1.0, 2.0], [7, 0, 0], False), [0, 0, 0])
