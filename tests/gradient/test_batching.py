"""`vectorize_graph` against a Python loop over the items."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from primitive_cases import CASES, inputs, interpreted, point

import tenfold
import tenfold.tensor as pt
from tenfold.graph import vectorize_graph
from tenfold.graph.traversal import toposort
from tenfold.transform.blockwise import Blockwise


def batched_input(value, depth):
    shape = [1 if n == 1 and k < depth else None for k, n in enumerate(value.shape)]
    return pt.tensor(dtype=value.dtype, shape=shape)


@pytest.mark.parametrize("batches", [((2,), ()), ((), (3,)), ((2, 1), (3,))], ids=str)
@pytest.mark.parametrize("name", CASES)
def test_each_primitive_and_its_gradient_batch_by_a_rule(name, batches):
    variables = inputs()
    y = CASES[name](*variables)
    outputs = [y, *tenfold.grad(pt.sin(y).sum(), variables)]
    values = [point(k, batch)[k] for k, batch in enumerate(batches)]
    wider = [batched_input(value, len(batch)) for value, batch in zip(values, batches)]
    batched = vectorize_graph(outputs, dict(zip(variables, wider)))
    assert not any(isinstance(node.op, Blockwise) for node in toposort(batched))

    results, one = interpreted(wider, batched)(*values), interpreted(variables, outputs)
    batch = np.broadcast_shapes(*batches)
    items = [np.broadcast_to(x, batch + x.shape[len(b) :]) for x, b in zip(values, batches)]
    for index in np.ndindex(batch):
        for result, want in zip(results, one(*(x[index] for x in items)), strict=True):
            assert_allclose(result[index], want, rtol=1e-12, atol=1e-13, strict=True)


def test_a_result_has_only_the_batch_axes_of_what_it_depends_on():
    x, y = pt.dscalars("x", "y")
    xs, ys = pt.dmatrix("xs"), pt.dvector("ys")
    results = vectorize_graph([x + y, 2 * y, pt.constant(1.0)], {x: xs, y: ys})
    assert [result.ndim for result in results] == [2, 1, 0]


def test_bounds_that_differ_across_the_batch_take_the_general_route():
    x, start, starts = pt.dvector("x"), pt.lscalar("start"), pt.lvector("starts")
    windows = vectorize_graph(x[start : start + 2], {start: starts})
    f = tenfold.function([x, starts], [windows, tenfold.grad(windows.sum(), x)])
    assert [r.tolist() for r in f([5, 6, 7], [1, 0])] == [[[6, 7], [5, 6]], [1, 2, 1]]
    with pytest.raises(ValueError, match="an item has shape"):
        f([5, 6, 7], [0, 2])


def test_a_batched_index_is_checked_against_its_own_item():
    x, i, xs, indices = pt.dvector(), pt.lscalar(), pt.dmatrix(), pt.lvector()
    f = tenfold.function([xs, indices], vectorize_graph(x[i], {x: xs, i: indices}))
    assert f([[1, 2], [3, 4]], [-1, 0]).tolist() == [2, 3]
    with pytest.raises(IndexError):
        f([[1, 2], [3, 4]], [2, 0])


def test_bad_replacements():
    x = pt.fvector("x")
    with pytest.raises(ValueError, match="x has 1 axes"):
        vectorize_graph(x, {x: pt.fscalar()})
    with pytest.raises(TypeError, match="x is float32"):
        vectorize_graph(x, {x: pt.dmatrix()})
    with pytest.raises(ValueError, match="variables by variables"):
        vectorize_graph(x, {x: np.ones((2, 2))})
