"""A branch not taken gives nothing to a gradient, wherever the NaN in it was made."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from primitive_cases import differences, interpreted

import tenfold
import tenfold.tensor as pt
from tenfold.gradient import hessian
from tenfold.graph.traversal import ancestors, toposort
from tenfold.ops.reduce import Any_

# Only the second element is outside the domain of `sqrt`, and no case takes it.
POINT = np.array([0.7, -2.0, 1.5, 3.0])
PICKS = np.array([3, 1, 1, 0])


def guarded(x, through):
    """`through(sqrt(x))`, wherever that is a number."""
    value = through(pt.sqrt(x))
    return pt.switch(pt.isnan(value), 0, value**3)


CASES = {
    "direct": lambda x: pt.switch(x > 0, pt.log(x), x * x),
    "other_side": lambda x: pt.switch(x <= 0, x * x, pt.sqrt(x)),
    "nested": lambda x: pt.switch(x > 0, pt.switch(x > 1, pt.sqrt(x - 1), pt.log(x)), 1.0),
    "two_masks": lambda x: (lambda r: pt.switch(x > 0, r, 0) + pt.switch(x > 1, r * x, 0))(x**0.5),
    "both_sides": lambda x: (lambda r: pt.switch(x > 0, pt.switch(x > 1, r, r**3), 0))(x**0.5),
    "scalar_guard": lambda x: pt.switch(pt.all(x > 0), pt.sqrt(x).sum(), (x**3).sum()),
    "elements": lambda x: (lambda r: sum(pt.switch(x[k] > 0, r[k], 0) for k in range(4)))(x**0.5),
    "transpose": lambda x: guarded(x, lambda r: r[None].T),
    "reshape": lambda x: guarded(x, lambda r: r.reshape((2, 2))),
    "slice": lambda x: guarded(x, lambda r: r[:0:-1]),
    "gather": lambda x: guarded(x, lambda r: r[PICKS]),
    "join": lambda x: guarded(x, lambda r: pt.concatenate([x, r])),
    "scatter": lambda x: guarded(x, lambda r: pt.inc_subtensor(x[PICKS], r)),
    "set_slice": lambda x: guarded(x, lambda r: pt.set_subtensor(r[2:], x[:2])),
    "broadcast": lambda x: guarded(x, lambda r: r[:, None] * x),
    "outer": lambda x: guarded(x, lambda r: r[:, None] * r),
    "row_sums": lambda x: guarded(x, lambda r: r.reshape((2, 2)).sum(1)),
    "row_products": lambda x: guarded(x, lambda r: r.reshape((2, 2)).prod(1)),
    "logsumexp": lambda x: guarded(x, lambda r: pt.logsumexp(r.reshape((2, 2)), axis=1)),
    "softmax": lambda x: guarded(x, lambda r: pt.special.softmax(r.reshape((2, 2)), axis=1)),
    "cumsum": lambda x: guarded(x, lambda r: pt.cumsum(r[::-1])),
    "matrix_rows": lambda x: guarded(x, lambda r: r.reshape((2, 2)) @ x[:2]),
    "matrix_columns": lambda x: guarded(x, lambda r: x[:2] @ r.reshape((2, 2))),
    "matrix_product": lambda x: guarded(x, lambda r: r.reshape((2, 2)) @ x.reshape((2, 2))),
    "failed_cholesky": lambda x: guarded(
        x * x, lambda r: pt.linalg.cholesky((r + 2 * x)[:, None, None])
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_first_and_second_derivatives_ignore_what_is_not_taken(name):
    x = pt.dvector("x")
    cost = CASES[name](x).sum()
    value, gradient = interpreted([x], cost), interpreted([x], tenfold.grad(cost, x))
    assert_allclose(gradient(POINT), differences(value, [POINT], 0), 1e-6, 1e-7, equal_nan=False)
    second = interpreted([x], hessian(cost, x))(POINT)
    assert_allclose(second, differences(gradient, [POINT], 0), 1e-6, 1e-6, equal_nan=False)


def test_compiling_keeps_the_masks():
    x = pt.dvector("x")
    cost = sum(case(x).sum() for case in CASES.values())
    expected = differences(interpreted([x], cost), [POINT], 0)
    assert_allclose(tenfold.grad(cost, x).eval({x: POINT}), expected, 1e-6, equal_nan=False)


def test_forward_mode_is_masked_too():
    x = pt.dvector("x")
    tangent = tenfold.pushforward(pt.switch(x > 0, pt.sqrt(x), x), x, np.ones(2))
    assert tangent.eval({x: [4.0, -1.0]}).tolist() == [0.25, 1]


def test_what_a_maximum_leaves_out_gives_nothing():
    x = pt.dvector("x")
    costs = pt.maximum(pt.log(x), -5).sum(), pt.log(x).max()
    results = tenfold.function([x], [tenfold.grad(cost, x) for cost in costs])([0.0, 2.0])
    assert [result.tolist() for result in results] == [[0, 0.5], [0, 0.5]]


def test_rows_of_missing_data_stay_out_of_a_regression():
    data, b = pt.dmatrix("data"), pt.dvector("b")
    cost = pt.switch(pt.isnan(data).any(1), 0, (data @ b) ** 2).sum()
    gradient = tenfold.grad(cost, b).eval({data: [[1, 2], [np.nan, 1]], b: [1, 1]})
    assert gradient.tolist() == [6, 12]


def test_a_nan_in_the_branch_taken_is_not_hidden():
    x = pt.dvector("x")
    gradient = tenfold.grad(pt.switch(x < 5, pt.sqrt(x), 0).sum(), x).eval({x: [-1.0, 4.0, 9.0]})
    assert_allclose(gradient, [np.nan, 0.25, 0])


def test_a_mask_is_reduced_only_where_a_partial_upstream_could_be_infinite():
    x, s = pt.dvector("x"), pt.dscalar("s")

    def reductions(scale):
        gradient = tenfold.grad(pt.switch(x > 0, x * scale, 0).sum(), s)
        return sum(isinstance(node.op, Any_) for node in toposort([gradient]))

    assert (reductions(2 * s + 1), reductions(pt.log(s))) == (0, 1)


@pytest.mark.parametrize("in_loop", [False, True])
def test_the_cost_is_stabilized_first_whatever_the_mode(in_loop):
    x = pt.dvector("x")

    def naive(z):
        return pt.log(1 + pt.exp(z))

    y = tenfold.scan(naive, [x], return_updates=False) if in_loop else naive(x)
    f = tenfold.function([x], tenfold.grad(y.sum(), x), mode=tenfold.Mode("py", None))
    assert f([-800.0, 0.0, 800.0]).tolist() == [0, 0.5, 1]


def test_impossible_states_get_no_gradient_from_logsumexp():
    x = pt.dmatrix("x")
    gradient = tenfold.grad(pt.logsumexp(3 * pt.logsumexp(x, axis=0)), x)
    assert_allclose(gradient.eval({x: [[0, -np.inf], [0, -np.inf]]}), [[1.5, 0], [1.5, 0]])


def test_one_guard_over_many_elements_stays_a_scalar():
    x = pt.dvector("x")
    roots = pt.sqrt(x)
    gradient = tenfold.grad(pt.switch(pt.all(x > 0), sum(roots[k] for k in range(3)), 0), x)
    assert sum(y.ndim and y.dtype == "bool" for y in ancestors([gradient])) == 1  # x > 0
    f = interpreted([x], gradient)
    assert [f([4.0, 1, k]).tolist() for k in (1, -1)] == [[0.25, 0.5, 0.5], [0, 0, 0]]
