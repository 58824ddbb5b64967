"""`einsum` of several operands takes its order from the lengths of the call."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import tenfold
import tenfold.tensor as pt


def normal(*shapes):
    return [np.random.default_rng(k).normal(size=shape) for k, shape in enumerate(shapes)]


@pytest.mark.parametrize("shapes", [[(40, 40), (40, 40), (40, 2)], [(2, 40), (40, 40), (40, 40)]])
def test_no_product_is_cubic_in_the_value_or_the_gradient(shapes):
    inputs, (a, b, c) = [pt.dmatrix() for _ in shapes], normal(*shapes)
    result = pt.einsum("ij,jk,kl->il", *inputs)
    f = tenfold.function(inputs, [result, *tenfold.grad((result**2).sum() / 2, inputs)])
    g = a @ b @ c
    for ours, expected in zip(f(a, b, c), [g, g @ (b @ c).T, a.T @ g @ c.T, (a @ b).T @ g]):
        assert_allclose(ours, expected, atol=1e-8)
    products = [node for node in f.inspect()[0].nodes if node.op.name == "matmul"]
    assert len(products) == 6
    assert all(any(2 in x.type.shape for x in node.inputs) for node in products)


def test_rows_that_a_switch_leaves_out_give_nothing():
    x, a, kept = pt.dmatrix(), pt.dmatrix(), pt.vector(dtype="bool")
    cost = pt.switch(kept, pt.einsum("ni,ij,nj->n", pt.sqrt(x), a, x), 0).sum()
    f = tenfold.function([x, a, kept], tenfold.grad(cost, [x, a]), mode="FAST_COMPILE")
    in_x, in_a = f([[4, 1], [-1, np.nan]], np.eye(2), [True, False])
    assert_allclose(in_x, [[3, 1.5], [0, 0]])
    assert_allclose(in_a, np.outer([2, 1], [4, 1]))


def test_batches_and_lengths_that_do_not_fit():
    form = lambda u, a, v: pt.einsum("i,ijk,j->", u, a, v)
    inputs, values = [pt.dmatrix(), pt.dtensor3(), pt.drow()], normal((5, 3), (3, 4, 2), (1, 4))
    batched = pt.vectorize(form, signature="(i),(i,j,k),(j)->()")(*inputs)
    f = tenfold.function(inputs, batched)
    assert_allclose(f(*values), np.einsum("bi,ijk,j->b", *values[:2], values[2][0]))
    with pytest.raises(ValueError, match=r"einsum.*(1 and 3|3 and 1)"):
        f(values[0][:, :1], *values[1:])
