"""A function of a derivative needs only the inputs that the derivative's value does."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import tenfold
import tenfold.tensor as pt
from tenfold.compile import MissingInputError
from tenfold.gradient import jacobian

x, v, w = pt.dvector("x"), pt.dvector("v"), pt.dmatrix("w")


def test_pullback_of_a_product_does_without_the_other_factor():
    back = tenfold.pullback(x @ w, w, v)
    assert_allclose(tenfold.function([v, x], back)([1, 2, 3], [4, 5]), np.outer([4, 5], [1, 2, 3]))
    with pytest.raises(ValueError, match="lengths"):  # given, it still checks the cotangent
        tenfold.function([v, x, w], back, mode="FAST_COMPILE")([1, 2, 3], [4, 5], np.eye(2))


def test_derivatives_of_a_convolution_do_without_a_kernel_of_static_length():
    kernel = pt.vector("kernel", shape=(2,))
    full = pt.signal.convolve1d(x, kernel)
    f = tenfold.function(
        [x, v], [jacobian(full, kernel), tenfold.pullback(full, kernel, v)], mode="FAST_COMPILE"
    )
    matrix, back = f([1, 2, 3], [1, 0, 2, 5])
    assert_allclose(matrix, [[1, 0], [2, 1], [3, 2], [0, 3]])
    assert_allclose(back, [7, 19])


@pytest.mark.parametrize("cost", [(x @ w).sum(), (x @ w**2).sum()])
def test_an_input_whose_values_or_lengths_count_is_still_missing(cost):
    with pytest.raises(MissingInputError, match="depend on w"):
        tenfold.function([x], tenfold.grad(cost, w))
