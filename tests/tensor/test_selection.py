"""Masks, and other lengths that depend on values: learned in the call, or static from data."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import tenfold
import tenfold.tensor as pt

rng = np.random.default_rng(0)


def op_names(f):
    return [node.op.name for node in f.inspect()[0].nodes]


def test_masks_of_every_density_and_length():
    x, keep = pt.dvector("x"), pt.tensor("keep", dtype="bool", shape=(None,))
    cost = (x[keep] ** 2).sum()
    f = tenfold.function([x, keep], [x[x > 0], pt.flatnonzero(keep), tenfold.grad(cost, x)])
    for n in (200, 0, 1, 63, 64, 65, 128, 1000):
        for share in (0, 0.01, 0.5, 0.99, 1):
            mask = rng.random(n) < share
            value = np.where(mask, 1, -1) * (1 + rng.random(n))
            wanted = value[mask], np.flatnonzero(mask), 2 * value * mask
            for found, expected in zip(f(value, mask), wanted):
                assert_array_equal(found, expected, strict=True)
    assert not tenfold.explain(f).python_ops


@pytest.mark.parametrize("dtype", ["float32", "int8", "bool"])
def test_a_mask_of_several_axes_needs_no_division_and_no_positions(dtype):
    x = pt.tensor("x", dtype=dtype, shape=(None,) * 3)
    f = tenfold.function([x], x[x > 0])
    value = np.asfortranarray(rng.integers(-2, 2, (9, 5, 7)).astype(dtype))
    assert_array_equal(f(value), value[value > 0], strict=True)
    assert "compress" in op_names(f)
    assert not {"floor_div", "true_positions"} & set(op_names(f))


def test_a_mask_over_some_axes_reads_and_writes():
    x = pt.dtensor3("x")
    rows, columns = x[:, :, 0] > 0, x[0] > 0
    outputs = [x[rows], x[:, columns], x[rows].inc(x[rows] ** 2), *pt.nonzero(x > 1)]
    f = tenfold.function([x], outputs)
    for shape in [(4, 5, 3), (2, 0, 3), (3, 1, 2)]:
        v = rng.normal(size=shape)
        chosen = v[:, :, 0] > 0
        wanted = v[chosen], v[:, v[0] > 0], v + chosen[..., None] * v**2, *np.nonzero(v > 1)
        for found, expected in zip(f(v), wanted, strict=True):
            assert_allclose(found, expected, strict=True)


def test_lengths_that_data_decide_are_static():
    x = pt.tensor("x", shape=(100,))
    for seed in range(3):  # the cache must tell apart data with other counts
        draw = np.random.default_rng(seed)
        times, groups = draw.normal(size=100), draw.integers(5 + seed, size=100)
        late = pt.constant(times) > 0.3
        outputs = [x[late] * pt.constant(times)[late], x[~late].sum(), pt.bincount(groups, x)]
        f = tenfold.function([x], [*outputs, pt.repeat(x, pt.constant(groups) + 1)])
        v = draw.normal(size=100)
        wanted = (v * times)[times > 0.3], v[times <= 0.3].sum(), np.bincount(groups, v)
        for found, expected in zip(f(v), [*wanted, np.repeat(v, groups + 1)], strict=True):
            assert_allclose(found, expected, strict=True)
        graph, plan = f.inspect()
        assert not any(None in y.type.shape for node in graph.nodes for y in node.outputs)
        assert {type(step).__name__ for step in plan.steps} == {"KernelStep"}
