"""Making variables, reading users' arguments, and refusing bad ones."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from tenfold.tensor.exceptions import NotScalarConstantError

import tenfold
import tenfold.tensor as pt


def test_constructors_give_their_dtype_shape_and_name():
    made = [pt.scalar("a"), pt.lvector("b"), pt.fmatrix(), pt.row(dtype="int8"), pt.ztensor3()]
    assert [(x.dtype, x.type.shape, x.name) for x in made] == [
        ("float64", (), "a"),
        ("int64", (None,), "b"),
        ("float32", (None, None), None),
        ("int8", (1, None), None),
        ("complex128", (None, None, None), None),
    ]
    assert pt.vector(shape=(3,)).type == pt.TensorType("float64", (3,))
    assert [x.name for x in (*pt.dscalars("ab"), *pt.matrices("x1", "x2"))] == [
        "a",
        "b",
        "x1",
        "x2",
    ]
    assert [x.type for x in pt.ivectors(2)] == [pt.ivector] * 2


def test_floats_that_state_no_dtype_follow_floatx():
    with tenfold.config.change_flags(floatX="float32"):
        made = [
            pt.vector(),
            pt.constant(0.5),
            pt.zeros(2),
            pt.eye(2),
            pt.arange(0.5, 2),
            pt.linspace(0, 1),
        ]
        assert {x.dtype for x in made} == {"float32"}
        assert pt.constant(np.float64(0.5)).dtype == "float64"


def test_python_numbers_defer_to_the_precision_of_variables():
    x = pt.fscalar()
    made = [x * 2.5, pt.stack([x, 1.5]), pt.dot(x, 2), pt.clip(x, 0, 1.5), pt.logaddexp(x, 0)]
    assert {y.dtype for y in made} == {"float32"}


def test_lists_and_pandas_serve_as_arrays():
    x = pt.dvector()
    for other in ([1, 2], (1, 2), pd.Series([1, 2], index=[5, 4])):
        assert (other * x).eval({x: [3, 4]}).tolist() == [3, 8]
        assert pt.dot(x, other).eval({x: [3, 4]}) == 11
    assert (pd.DataFrame({"a": [1, 2], "b": [0.5, 0]}) + x).eval({x: [1, 1]}).sum() == 7.5


def test_a_length_of_minus_one_may_arrive_at_run_time():
    x, shape = pt.dvector(), pt.lvector()
    f = tenfold.function([x, shape], x.reshape(shape, ndim=2))
    assert [f(np.zeros(6), s).shape for s in ([-1, 2], [2, -1], [1, 6])] == [(3, 2), (2, 3), (1, 6)]
    with pytest.raises(ValueError, match="cannot reshape"):
        f(np.zeros(6), [-1, 4])


def test_static_lengths_survive_the_surface():
    x = pt.tensor(shape=(4, 6))
    shapes = {
        x.reshape((x.shape[1], -1)): (6, 4),
        pt.zeros(x.shape[::-1]): (6, 4),
        pt.zeros(pt.concatenate([x.shape, [2]])): (4, 6, 2),
        pt.arange(1, x.shape[1], 2): (3,),
        pt.repeat(x, [1, 2, 0, 2], 0): (5, 6),
        x[pt.tril_indices(4)]: (10,),
        x[np.arange(4) > 1]: (2, 6),
        pt.pad(x, 1, "wrap"): (6, 8),
        pt.signal.convolve1d(x, np.ones(3), "valid"): (4, 4),
    }
    assert [y.type.shape for y in shapes] == list(shapes.values())
    assert pt.get_vector_length(x.shape) == 2


def test_a_shape_follows_the_variable_that_it_was_asked_of():
    x, y = pt.dvectors("xy")
    z = x + 1
    f = tenfold.function(
        [y],
        [z.shape[0], z.mean(), pt.ones_like(z), z.reshape(-1, 1), pt.arange(z.size)],
        givens={z: y},
    )
    assert [r.tolist() for r in f([2.0, 4.0])] == [2, 3, [1, 1], [[2], [4]], [0, 1]]


def test_the_one_number_in_a_variable_is_found():
    find, x = pt.get_underlying_scalar_constant_value, pt.tensor(shape=(3, None))
    assert [find(v) for v in (2.5, pt.ones_like(x) * 4, x.shape[0], pt.stack([7, 7]))] == [
        2.5,
        4,
        3,
        7,
    ]
    for unknown in (x, x.shape[1], pt.constant([1, 2]), pt.arange(3)):
        with pytest.raises(NotScalarConstantError):
            find(unknown)
    assert find(x, raise_not_constant=False) is x


def test_compositions_stay_accurate_at_the_extremes():
    x = pt.dvector()
    assert_allclose(pt.logaddexp(x, 0).eval({x: [-50, 900]}), [np.exp(-50), 900], rtol=1e-14)
    rounded = pt.round(x, "half_away_from_zero").eval(
        {x: [np.nextafter(0.5, 0), -2.5, 2.0**52 + 1]}
    )
    assert_array_equal(rounded, [0, -3, 2.0**52 + 1])
    assert pt.linspace(x[0], x[1], 7).eval({x: [0.1, 0.7]})[-1] == 0.7


X, V = pt.tensor("x", shape=(2, None)), pt.dvector("v")
REFUSED = [
    (lambda: bool(V > 0), TypeError, "neither true nor false"),
    (lambda: list(V), TypeError, "length of v is not static"),
    (lambda: V.__setitem__(0, 1), TypeError, "never changes"),
    (lambda: pt.vector(shape=(2, 3)), ValueError, "shape of a vector"),
    (lambda: pt.tensor("x"), TypeError, "needs a shape"),
    (lambda: pt.as_tensor("text"), TypeError, "expected numbers"),
    (lambda: X.sum(2), np.exceptions.AxisError, "axis 2"),
    (lambda: X.sum((0, -2)), ValueError, "repeated"),
    (lambda: X.sum(pt.lscalar("k")), TypeError, "constant integer, not k"),
    (lambda: X.reshape(-1, -1), ValueError, "only one length"),
    (lambda: X.reshape(pt.lvector("s")), ValueError, "length of s is not static"),
    (lambda: pt.zeros(V[0]), TypeError, "integer scalar"),
    (lambda: pt.zeros(-1), ValueError, "at least 0, not -1"),
    (lambda: X.squeeze(0), ValueError, "cannot drop an axis of length 2"),
    (lambda: pt.concatenate([]), ValueError, "at least one"),
    (lambda: pt.stack([X, V]), TypeError, "cannot stack"),
    (lambda: pt.as_tensor([V[0], V]), TypeError, "cannot"),
    (lambda: pt.split(X, [1, 2]), ValueError, "do not fit"),
    (lambda: X.T @ np.ones(3), ValueError, "dot: lengths 2 and 3"),
    (lambda: V @ 2, ValueError, "axes or more"),
    (lambda: pt.einsum("ij->i", V), ValueError, "2 axes to v"),
    (lambda: pt.arange(0, 3, 0), ValueError, "step cannot be zero"),
    (lambda: pt.set_subtensor(V + 1, 0), TypeError, "result of indexing"),
    (lambda: V[1:].set(X), ValueError, "cannot write x"),
    (lambda: pt.take(V, [0.5]), TypeError, "expected integers"),
    (lambda: pt.pad(V, 1, "edge", end_values=1), ValueError, "takes no end_values"),
    (lambda: pt.where(V, 1), ValueError, "both"),
]


@pytest.mark.parametrize(("build", "error", "message"), REFUSED, ids=[case[2] for case in REFUSED])
def test_bad_arguments_are_refused_as_the_graph_is_built(build, error, message):
    with pytest.raises(error, match=message):
        build()


@pytest.mark.parametrize(
    "build",
    [
        pt.bincount,
        lambda i: pt.repeat([1.0, 2.0], i),
        lambda i: pt.choose(i, [1, 2, 3]),
        lambda i: pt.unravel_index(i, (2, 2))[0],
        lambda i: pt.ravel_multi_index((i, i), (3, 3)),
        lambda i: pt.split(pt.ones(1), i, n_splits=2)[0],
        lambda i: pt.pad(pt.ones(2), pt.specify_shape(i, 2)),
    ],
)
def test_negative_counts_and_positions_are_refused_at_run_time(build):
    i = pt.lvector()
    with pytest.raises(ValueError, match=r"negative|out of bounds|do not fit"):
        build(i).eval({i: [2, -1]})


def test_linspace_takes_its_count_from_a_float_variable():
    n = pt.dscalar("n")
    assert pt.linspace(0, 1, n + 1).eval({n: 2}, mode="FAST_COMPILE").tolist() == [0, 0.5, 1]
