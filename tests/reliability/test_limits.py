"""Large graphs work at Python's default recursion limit, and the stated limits are refused."""

import numpy as np
import pytest
from isolation import each, isolated
from numpy.testing import assert_allclose, assert_array_equal

import tenfold
import tenfold.tensor as pt
from tenfold import function
from tenfold.compile import definition
from tenfold.control.lazy import NestingError


@isolated
def test_twenty_thousand_ops_in_depth():
    x = y = pt.dscalar("x")
    expected = 0.3
    for _ in range(10_000):
        y, expected = pt.sqrt(y) + x, expected**0.5 + 0.3
    assert_allclose(function([x], y)(0.3), expected)


def two_thousand_inputs():
    xs, values = [pt.dscalar() for _ in range(2000)], np.arange(2000.0)
    assert function(xs, sum(xs[::2]) - sum(xs[1::2]))(*values) == -1000


def rank():
    value = np.arange(8.0).reshape((2, *[1] * 29, 2, 2))
    x = pt.tensor(shape=value.shape)
    assert_array_equal(function([x], (x + x.T).sum(0))(value), (value + value.T).sum(0))
    for make in (lambda: pt.tensor(shape=(1,) * 33), lambda: x[None], lambda: pt.stack([x, x])):
        with pytest.raises(ValueError, match="32"):
            make()


def size():
    assert definition.MOST_NODES == 2_000_000
    x = y = pt.dscalar("x")
    for _ in range(101):
        y = pt.sin(y)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(definition, "MOST_NODES", 100)
        function([x], y.owner.inputs[0])
        with pytest.raises(ValueError, match="100"):
            function([x], y)


def nested_loops():
    def nest(depth, start):
        if not depth:
            return start + 1
        step = lambda level: nest(depth - 1, level) + 1
        return tenfold.scan(step, outputs_info=start, n_steps=turns, return_updates=False)[-1]

    x, turns = pt.dscalar("x"), pt.lscalar("turns")
    for depth in (33, 100):
        with pytest.raises(ValueError, match="32"):
            nest(depth, x)
    assert function([x, turns], nest(32, x))(0.5, 1) == 33.5


def a_long_chain_of_branches():
    def chain(depth):
        y = x
        for level in range(depth):
            y = tenfold.ifelse(x > level, y + 1, -x)
        return y

    x = pt.dscalar("x")
    assert function([x], chain(32))(100) == 132
    with pytest.raises(NestingError, match="32"):
        function([x], chain(500))(1000)


@isolated(seconds=100)
def test_stated_limits():
    each(two_thousand_inputs, rank, size, nested_loops, a_long_chain_of_branches)
