"""What a convolution costs."""

import numpy as np
import pytest
import scipy.signal
from numpy.testing import assert_allclose

import tenfold
import tenfold.tensor as pt


@pytest.mark.parametrize("static", [False, True])
@pytest.mark.parametrize("order", [1, -1])
def test_memory_goes_with_the_lower_operand_whichever_comes_first(order, static):
    numbers = np.random.default_rng(0)
    values = [numbers.normal(size=(300, 4)), numbers.normal(size=(2, 3))][::order]
    inputs = [pt.tensor(shape=x.shape if static else (None, None)) for x in values]
    result = pt.signal.convolve2d(*inputs)
    f = tenfold.function(inputs, [result, *tenfold.grad(result.sum(), inputs)])
    found, *slopes = f(*values)
    assert_allclose(found, scipy.signal.convolve2d(*values), atol=1e-12)
    for slope, other in zip(slopes, values[::-1]):
        assert_allclose(slope, other.sum(), atol=1e-12)
    graph, _ = f.inspect()
    assert max(np.prod(x.type.shape) for node in graph.nodes for x in node.outputs) < 300 * 40
