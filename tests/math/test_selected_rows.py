"""A costly function under a constant mask runs on the elements that are read, and no others."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special

import tenfold
import tenfold.tensor as pt

N = 160
RNG = np.random.default_rng(0)
FEW, OTHERS = RNG.random((2, N)) < 0.2
X = RNG.uniform(0.5, 6, N)
a, x = pt.dscalar("a"), pt.tensor("x", shape=(N,))


def sizes(f):
    """Of the results of the incomplete gamma functions."""
    graph, _ = f.inspect()
    return {node.out.type.shape for node in graph.nodes if "gammainc" in str(node.op)}


def rewritten(output):
    """Those sizes after the rules, which must have kept the value."""
    literal = tenfold.function([a, x], output, mode="FAST_COMPILE")
    f = tenfold.function([a, x], output)
    assert_allclose(f(2.5, X), literal(2.5, X), rtol=1e-11)
    return sizes(f)


def test_censoring_on_both_sides_with_its_gradient():
    below = pt.gammainc(a, x)
    terms = pt.switch(FEW, pt.log(below), pt.switch(OTHERS, pt.log(1 - below), -a * x))
    f = tenfold.function([a, x], [terms, *tenfold.grad(terms.sum(), [a, x])])

    def exact(a, x):
        below, above = special.gammainc(a, x), special.gammaincc(a, x)
        return np.where(FEW, np.log(below), np.where(OTHERS, np.log(above), -a * x))

    value, in_a, in_x = f(2.5, X)
    assert_allclose(value, exact(2.5, X), rtol=1e-12)
    assert_allclose(in_a, (exact(2.5 + 1e-6, X) - exact(2.5 - 1e-6, X)).sum() / 2e-6, rtol=1e-7)
    assert_allclose(in_x, (exact(2.5, X + 1e-6) - exact(2.5, X - 1e-6)) / 2e-6, rtol=1e-6)
    read = np.count_nonzero(FEW | OTHERS)
    assert sizes(f) == {(-(-read // 10) * 10,)}
    assert tenfold.explain(f).findings == [f"a special function is read at {read} of {N} elements"]


@pytest.mark.parametrize(
    "use",
    [
        lambda y: pt.switch(FEW, y, 0) + y.sum(),
        lambda y: pt.switch(FEW, y[::-1], 0),
        lambda y: pt.switch(FEW, 0, y),
        lambda y: pt.switch(FEW | (x > 3), y, 0),
        lambda y: pt.switch(np.stack([FEW, OTHERS]), y, 0),
    ],
    ids=["summed", "moved", "mostly", "or a variable", "broadcast"],
)
def test_what_may_be_read_elsewhere_stays_whole(use):
    assert rewritten(use(pt.gammainc(a, x))) == {(N,)}


def test_a_mask_along_one_axis_beside_a_variable_condition():
    table = pt.gammainc(pt.stack([a, 2 * a])[:, None], x)
    ((count,),) = rewritten(pt.switch(FEW & (x > 3), pt.sqrt(table), x))
    assert 2 * FEW.sum() <= count < 2 * FEW.sum() + 20
