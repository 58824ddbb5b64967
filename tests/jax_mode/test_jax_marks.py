"""The rewriter's marks on exact values run on JAX."""

import numpy as np
from numpy.testing import assert_array_equal

import tenfold
import tenfold.tensor as pt


def test_a_product_that_a_rounding_reads_runs():
    x = pt.dvector()
    f = tenfold.function([x], pt.floor(3 * x + 0.5), mode="JAX")
    assert_array_equal(f(np.arange(20.0)), 3 * np.arange(20.0))
