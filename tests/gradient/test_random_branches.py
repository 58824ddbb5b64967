"""Random programs full of branches: masks must drop every NaN, and nothing else."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from primitive_cases import differences, interpreted

import tenfold
import tenfold.tensor as pt

PICKS = np.array([2, 0, 2])

# Each maps 3 by 3 matrices to one. Those that can make a NaN come with the branch that avoids it.
STEPS = [
    lambda a, b: a * b,
    lambda a, b: a - b.T,
    lambda a, b: pt.tanh(a) + b[0],
    lambda a, b: pt.sin(a @ b),
    lambda a, b: a.sum(0) * pt.cos(b),
    lambda a, b: a.max(1, keepdims=True) + b.mean(0),
    lambda a, b: pt.maximum(a, b[1, 1] + 0.1),
    lambda a, b: a[PICKS] + b[::-1],
    lambda a, b: pt.set_subtensor(a[1], b[:, 2]),
    lambda a, b: pt.inc_subtensor(a[PICKS], b),
    lambda a, b: pt.concatenate([a[:1], b[1:]]),
    lambda a, b: pt.cumsum(a, 1) * pt.special.softmax(b, axis=0),
    lambda a, b: pt.logsumexp(a, axis=1) + pt.diagonal(b)[:, None],
    lambda a, b: pt.switch(a > 0.2, b, a),
    lambda a, b: pt.switch(a[0] > 0.2, b, 0),
    lambda a, b: pt.switch(a[:, 0, None] < 0.2, 0, b),
    lambda a, b: pt.switch(a.sum() > 0.2, a, b),
    lambda a, b: pt.switch(a > 0.3, pt.log(a), b),
    lambda a, b: pt.switch(a.T > 0.3, pt.sqrt(a).T * b, 0),
    lambda a, b: pt.switch(a[0] < 0.3, b, pt.sqrt(a)[0] * b),
    lambda a, b: pt.switch(pt.all(a > -0.5, axis=1)[:, None], pt.log(a + 0.7) @ b, a),
    lambda a, b: pt.switch(a[1, 2] > 0.3, pt.sqrt(a)[1, 2] * b, b),
]


def check(seed, mode):
    rng, x = np.random.default_rng(seed), pt.dmatrix("x")
    values = [x, pt.sin(2 * x.T + 1)]
    for _ in range(8):
        operands = values[-1], values[rng.integers(len(values))]
        values.append(STEPS[rng.integers(len(STEPS))](*operands[:: rng.choice([1, -1])]))
    cost = (pt.sin(values[-1]) * rng.normal(size=(3, 3))).sum()
    point, direction = rng.normal(size=(2, 3, 3))
    first = tenfold.grad(cost, x)
    f = tenfold.function([x], [first, tenfold.grad((first * direction).sum(), x)], mode=mode)
    slope, curve = f(point)
    expected = differences(interpreted([x], cost), [point], 0)
    assert_allclose(slope, expected, 1e-4, 1e-6, equal_nan=False)
    above, below = (f(point + step * direction)[0] for step in (1e-7, -1e-7))
    assert_allclose(curve, (above - below) / 2e-7, 1e-3, 1e-4, equal_nan=False)


@pytest.mark.parametrize("seed", range(30))
def test_two_orders_of_derivatives(seed):
    check(seed, "FAST_RUN" if seed < 3 else "FAST_COMPILE")
