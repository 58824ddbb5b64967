"""A batch of loops that stop apart gives what each gives alone."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import tenfold
import tenfold.tensor as pt
from tenfold.control.lockstep import suits_lockstep
from tenfold.control.loop import Loop
from tenfold.graph import vectorize_graph
from tenfold.graph.frozen import Graph


def halving(limit, start, floor, dtype="float64"):
    """The last value, and the number of steps."""
    x, bound = pt.scalar(dtype=dtype), pt.dscalar()
    return Loop(Graph([x, bound], [x // 2, x // 2 < bound]), 1, 0, False, True)(limit, start, floor)


@pytest.mark.parametrize("mode", ["FAST_RUN", "FAST_COMPILE"])
def test_each_item_stops_at_its_own_step_or_at_the_limit(mode):
    start, floor, starts, floors = *pt.dscalars("x", "y"), *pt.dmatrices("xs", "ys")
    alone = halving(pt.constant(6, dtype="int64"), start, floor)
    assert suits_lockstep(alone[0].owner)
    batch = vectorize_graph(alone, {start: starts, floor: floors})
    f = tenfold.function([starts, floors], batch, mode=mode)
    for count in (13, 0):
        xs, ys = np.broadcast_arrays(2.0 ** np.arange(count), [[1.0], [5.0]])
        steps = np.clip(np.floor(np.log2(xs / ys)) + 1, 1, 6)
        assert_array_equal(f(xs, ys), [xs // 2**steps, steps])


def test_long_loops_and_steps_on_integers_run_apart():
    limit, floor = pt.constant(6, dtype="int64"), pt.dscalar()
    assert not suits_lockstep(halving(pt.lscalar(), pt.dscalar(), floor)[0].owner)
    assert not suits_lockstep(halving(limit, pt.lscalar(), floor, "int64")[0].owner)
