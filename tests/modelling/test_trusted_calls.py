"""Under `trust_input`, a function of the mode runs no Python, and gives what it gives without."""

import copy
import pickle
import sys

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from pytensor.compile import Function, Mode
from scipy import stats

import tenfold.pymc  # noqa: F401

X, Y = np.array([1.0, 2.0, 3.0]), np.array([0.5, 0.25, 2.0])


def trusted(inputs, outputs, **options):
    return pytensor.function(inputs, outputs, mode="TENFOLD", trust_input=True, **options)


def frames(f, *arguments):
    """The Python functions that a call enters."""
    entered = []
    sys.setprofile(lambda frame, event, _: event == "call" and entered.append(frame.f_code.co_name))
    try:
        f(*arguments)
    finally:
        sys.setprofile(None)
    return entered


@pytest.fixture
def pair():
    x, y = pt.dvector("x"), pt.dvector("y")
    return trusted([x, y], [x * y, (x - y).sum()])


def check(results, x, y):
    assert type(results) is list
    assert_allclose(results[0], np.multiply(x, y))
    assert_allclose(results[1], np.subtract(x, y).sum())


def test_calls_enter_no_python_once_their_lengths_have_been_met(pair):
    for n in (3, 2, 1, 3):
        check(pair(X[:n], Y[:n]), X[:n], Y[:n])
        assert frames(pair, X[:n], Y[:n]) == []
        check(pair(Y[:n], X[:n]), Y[:n], X[:n])


def test_other_calls_still_go_by_pytensor(pair):
    pair(X, Y)
    check(pair(y=X, x=Y), Y, X)
    check(pair(Y, y=X), Y, X)
    check(pair(X[::-1], [4, 5, 6]), X[::-1], [4, 5, 6])
    with pytest.raises(ValueError, match="3"):
        pair(X, Y[:2])


def test_trust_can_be_given_and_taken_back(pair):
    pair(X, Y)
    pair.trust_input = False
    with pytest.raises(TypeError, match="Missing"):
        pair(X)
    assert not pair.trust_input and frames(pair, X, Y)
    pair.trust_input = True
    assert frames(pair, X, Y) == []


@pytest.mark.parametrize("twin", [copy.copy, lambda f: pickle.loads(pickle.dumps(f))])
def test_copies_are_as_direct(pair, twin):
    pair(X, Y)
    other = twin(pair)
    other.trust_input = True
    check(other(Y, X), Y, X)
    assert frames(other, X, Y) == []


def test_shared_values_are_read_at_each_call():
    x, scale = pt.dvector("x"), pytensor.shared(Y)
    f = trusted([x], [x * scale])
    for value in (Y, Y, 2 * Y, np.arange(3.0)):
        scale.set_value(value)
        assert_array_equal(f(X), [X * value])


def test_a_single_result_no_result_and_updates():
    x, total = pt.dvector("x"), pytensor.shared(0.0)
    single = trusted([x], x + 1)
    adds = trusted([x], [x + total], updates={total: total + x.sum()})
    nothing = trusted([x], None, on_unused_input="ignore")
    for turn in range(3):
        assert_array_equal(single(X), X + 1)
        assert_array_equal(single(x=Y), Y + 1)
        assert single(X).shape == single(x=Y).shape == (3,)
        assert_array_equal(adds(X), [X + 6 * turn])
        assert not nothing(X)


def test_a_profile_counts_every_call():
    x = pt.dvector("x")
    profile = type(pytensor.function([x], x, mode="TENFOLD", profile=True).profile)(False)
    f = trusted([x], [x + 1], profile=profile)
    for _ in range(3):
        f(X)
    assert profile.fct_callcount == 3


def test_sparse_arguments():
    from pytensor import sparse

    matrix, x = sparse.csr_dmatrix("matrix"), pt.dvector("x")
    f = trusted([matrix, x], [sparse.dot(matrix, x)])
    for scale in (1.0, 2.0):
        assert_allclose(f(scipy.sparse.csr_matrix(np.diag(scale * Y)), X), [scale * X * Y])


def test_another_linker_keeps_pytensors_own_class():
    x = pt.dvector("x")
    assert type(pytensor.function([x], x + 1, mode=Mode("py", None))) is Function


def test_the_function_of_pymcs_own_sampler():
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("mu"), 1, observed=X)
    start = {"mu": np.zeros(())}
    density = model.logp_dlogp_function(ravel_inputs=True, initial_point=start, mode="TENFOLD")
    f = density._pytensor_function
    f.trust_input = True
    for mu in (0.5, -2.0):
        value, slope = f(np.array([mu]))
        assert_allclose(value, stats.norm.logpdf([0, *X], mu).sum())
        assert_allclose(slope, [X.sum() - 4 * mu])
    assert frames(f, np.ones(1)) == []
