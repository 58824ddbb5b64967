"""Arguments, results and state, natively and on the interpreter."""

import runpy
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import tenfold
import tenfold.tensor as pt
from tenfold import In, Out, function, shared


def test_results_come_back_in_the_form_of_the_outputs(mode):
    x = pt.dvector("x")
    assert function([x], x + 1, mode)([1, 2]).tolist() == [2, 3]
    assert [r.tolist() for r in function([x], [x + 1], mode)([1, 2])] == [[2, 3]]
    named = function([x], {"total": x.sum(), "double": 2 * x}, mode)([1, 2])
    assert [(k, v.tolist()) for k, v in named.items()] == [("total", 3), ("double", [2, 4])]
    assert function([], [], mode)() == []
    assert function([], None, mode)() is None
    assert function([], 3, mode)() == 3


def test_keywords_and_defaults(mode):
    x, y, z = pt.dscalars("x", "y", "z")
    f = function([x, In(y, value=2), In(z, name="last", value=3)], 100 * x + 10 * y + z, mode)
    calls = [f(1), f(1, 4), f(1, 4, 5), f(1, last=7), f(last=7, y=8, x=9), f(1)]
    assert calls == [123, 143, 145, 127, 987, 123]


def test_an_input_may_be_named_self(mode):
    x, count = pt.dscalar("self"), shared(0)
    assert function([x], x + 1, mode)(self=1) == 2
    assert function([x], x + 1, mode, updates={count: count + 1})(self=1) == 2


def test_an_input_with_an_update_keeps_its_own_state(mode):
    step, total, start = pt.dvector("step"), pt.dvector("total"), np.zeros(40)
    f = function([step, In(total, value=start, update=total + step)], total.sum(), mode)
    assert [f(np.ones(40)) for _ in range(3)] == [0, 40, 80]
    given = np.full(40, 10.0)
    assert f(np.ones(40), given) == 400
    assert (given == 10).all()
    assert f(np.ones(40)) == 440
    assert not start.any()


def test_a_default_survives_calls_that_may_overwrite_it(mode):
    x = pt.dvector("x")
    f = function([In(x, value=np.ones(40), mutable=True)], x + 1, mode)
    assert [f().sum() for _ in range(3)] == [80] * 3


def test_strict_and_downcast(mode):
    x = pt.fvector("x")
    strict = function([In(x, strict=True)], 2 * x, mode)
    assert strict(np.ones(2, "float32")).tolist() == [2, 2]
    for bad in ([1.0, 1.0], np.ones(2, "int8"), np.ones(2)):
        with pytest.raises(TypeError, match=r"\bx\b.*float32"):
            strict(bad)
    lossy = np.array([0.1, 0.2])
    with pytest.raises(TypeError, match=r"\bx\b.*float32.*float64"):
        function([x], 2 * x, mode)(lossy)
    for f in (
        function([In(x, allow_downcast=True)], 2 * x, mode),
        function([x], 2 * x, mode, allow_input_downcast=True),
        function([In(x, name="other")], 2 * x, mode, allow_input_downcast=True),
    ):
        assert_array_equal(f(lossy), 2 * lossy.astype("float32"), strict=True)


def test_trusted_input_gives_the_same_result():
    x = pt.dvector("x")
    assert function([x], x * x, trust_input=True)(np.arange(3.0)).tolist() == [0, 1, 4]


def test_a_mutable_argument_lends_its_memory_on_every_call():
    x = pt.dvector("x")
    f = function([In(x, mutable=True)], pt.exp(x) + 1)
    for _ in range(3):
        argument = np.zeros(101)
        result = f(argument)
        assert (result == 2).all()
        assert np.shares_memory(result, argument)


def test_a_mutable_argument_is_spared_if_read_only_or_passed_twice():
    x, y = pt.dvectors("x", "y")
    f, value = function([In(x, mutable=True), y], x + y[::-1]), np.arange(101.0)
    for _ in range(2):
        assert (f(value, value) == 100).all()
        assert_array_equal(value, np.arange(101.0))
    value.flags.writeable = False
    assert_array_equal(f(value, np.ones(101)), np.arange(1.0, 102))
    assert_array_equal(value, np.arange(101.0))


def test_only_a_borrowed_result_may_alias():
    x, state, value = pt.dvector("x"), shared(np.ones(30)), np.arange(30.0)
    borrowing = function([x], [Out(x, borrow=True), Out(state, borrow=True)])
    copying = function([x], [x, state, x])
    for _ in range(2):
        lent, copied = borrowing(value), copying(value)
        assert np.shares_memory(lent[0], value)
        assert np.shares_memory(lent[1], state.get_value(borrow=True))
        arrays = [*copied, value, state.get_value(borrow=True)]
        assert not any(np.shares_memory(a, b) for k, a in enumerate(arrays) for b in arrays[:k])
        assert_array_equal([*lent, *copied], [value, np.ones(30)] * 2 + [value])


def test_a_borrowed_result_of_an_updated_variable_is_its_old_value(mode):
    state = shared(np.zeros(50))
    f = function([], Out(state, borrow=True), mode, updates={state: state + 1})
    assert [f()[0] for _ in range(3)] == [0, 1, 2]


def test_a_borrowed_result_keeps_the_layout_of_a_fortran_argument():
    x, value = pt.dmatrix("x"), np.asfortranarray(np.arange(60.0).reshape(6, 10))
    f = function([x], [Out(x, borrow=True), Out(x.T, borrow=True)])
    for _ in range(2):
        same, turned = f(value)
        assert_array_equal(same, value)
        assert_array_equal(turned, value.T)


def test_shared_values_are_copied_unless_borrowed():
    value = np.zeros(3)
    copied, lent = shared(value), shared(value, borrow=True)
    value[0] = 5
    copied.get_value()[1] = 7
    assert copied.get_value().tolist() == [0, 0, 0]
    assert lent.get_value(borrow=True) is value


@pytest.mark.parametrize("n", [3, 101])
def test_all_updates_read_the_old_state(mode, n):
    a, b, c = (shared(np.arange(n) + start) for start in (0.0, 10.0, 20.0))
    f = function([], a, mode, updates=[(a, b), (b, a[::-1] + c), (c, c)])
    p, q, r = (x.get_value() for x in (a, b, c))
    returned, expected = [], []
    for _ in range(4):
        returned.append(f())
        expected.append(p)
        p, q = q, p[::-1] + r
    assert_array_equal(returned, expected)
    assert_array_equal([x.get_value() for x in (a, b, c)], [p, q, r])


def test_one_value_given_to_two_states_and_returned_is_three_arrays(mode):
    a, b = shared(np.zeros(50)), shared(np.zeros(50))
    new = a + 1
    both, bump = function([], new, mode, {a: new, b: new}), function([], [], mode, {a: a + 10})
    for turn in range(3):
        result = both()
        bump()
        result[:] = -1
        assert (a.get_value() == 11 * turn + 11).all()
        assert (b.get_value() == 11 * turn + 1).all()


def test_an_argument_stored_as_state_is_copied(mode):
    x, state = pt.dvector("x"), shared(np.zeros(50))
    f = function([x], [], mode, updates={state: x})
    for _ in range(2):
        value = np.ones(50)
        f(value)
        value[:] = 9
        assert (state.get_value() == 1).all()


def test_updates_may_change_shape(mode):
    history, x = shared(np.zeros(0)), pt.dscalar("x")
    grown = pt.concatenate([history, x[None]])
    f = function([x], history.sum(), mode, updates={history: grown})
    assert [f(k) for k in range(1, 9)] == [0, 1, 3, 6, 10, 15, 21, 28]
    matrix = shared(np.arange(60.0).reshape(3, 20))
    turn = function([], [], mode, updates={matrix: matrix.T + 1})
    for _ in range(3):
        turn()
    assert_array_equal(matrix.get_value(), np.arange(60.0).reshape(3, 20).T + 3)


def test_default_updates(mode):
    count, rate = shared(0, "count"), shared(1, "rate")
    count.default_update, rate.default_update = count + rate, 2 * rate
    f = function([], count, mode)
    assert [f() for _ in range(4)] == [0, 1, 3, 7]
    function([], count, mode, no_default_updates=True)()
    assert (count.get_value(), rate.get_value()) == (15, 16)
    function([], count, mode, no_default_updates=[rate])()
    assert (count.get_value(), rate.get_value()) == (31, 16)
    function([], count, mode, updates={count: 0})()
    assert (count.get_value(), rate.get_value()) == (0, 16)


def test_givens_replace_inputs_intermediates_and_shared_variables(mode):
    x, k, data = pt.dvector("x"), pt.lscalar("k"), shared(np.arange(10.0))
    hidden, total = pt.exp(x), shared(0.0)
    batch = function([k], x.sum(), mode, {total: total + x[0]}, {x: data[2 * k : 2 * k + 2]})
    assert [batch(k) for k in range(3)] == [1, 5, 9]
    assert total.get_value() == 6
    assert function([x], hidden + 1, mode, givens={hidden: 2 * x})([1, 2]).tolist() == [3, 5]
    assert function([x], data.sum(), mode, givens=[(data, x)])([1, 2]) == 3


def test_givens_are_applied_once_however_many_default_updates_follow(mode):
    scale, count = shared(1.0), shared(0)
    count.default_update = count + 1
    assert function([], scale + count, mode, givens={scale: 2 * scale})() == 2


def test_an_intermediate_may_be_an_input(mode):
    hidden = pt.exp(pt.dvector("x"))
    assert function([hidden], hidden + 1, mode)([1, 2]).tolist() == [2, 3]


def test_eval(compiles):
    x, y = pt.dscalars("x", "y")
    z = x - 2 * y
    assert [z.eval({x: 5, y: 1}), z.eval({"x": 7, "y": 1})] == [3, 5]
    assert len(compiles) == 1
    assert z.eval({y: 5, x: 1}) == -9
    assert z.eval({x: 5, y: 1}, mode="FAST_COMPILE") == 3
    state = shared(2.0)
    square = state**2
    assert square.eval() == 4
    state.set_value(3.0)
    assert square.eval() == 9
    with pytest.raises(ValueError, match="'w'"):
        z.eval({"w": 1})


def test_copies_share_swap_or_drop_state(mode):
    x, total, other = pt.dscalar("x"), shared(0.0, "total"), shared(100.0, "other")
    f = function([x], total + x, mode, updates={total: total + x})
    assert [f(1), f.copy()(2), f.copy(delete_updates=True)(4), f(0)] == [1, 3, 7, 3]
    swapped = f.copy(swap={total: other}, name="twin")
    assert [swapped(1), swapped(1), f(0)] == [101, 102, 3]
    assert (swapped.name, swapped.get_shared()) == ("twin", [other])
    with pytest.raises(ValueError, match="other"):
        f.copy(swap={other: total})
    with pytest.raises(TypeError, match="total"):
        f.copy(swap={total: shared(np.zeros(2))})


def test_a_copy_has_its_own_defaults(mode):
    x = pt.dscalar("x")
    f = function([In(x, value=0, update=x + 1)], x, mode)
    assert f() == 0
    twin = f.copy()
    assert [twin(), twin(), f()] == [1, 2, 1]


def test_the_example_fits_what_scikit_learn_fits(capsys):
    datasets = pytest.importorskip("sklearn.datasets")
    from sklearn.linear_model import LogisticRegression

    example = runpy.run_path(str(Path(__file__).parents[2] / "examples/logistic_regression.py"))
    data, labels = datasets.load_breast_cancer(return_X_y=True)
    data = (data - data.mean(0)) / data.std(0)
    # The example penalizes its intercept too, so that is an ordinary column here.
    model = LogisticRegression(fit_intercept=False, tol=1e-10, max_iter=1000)
    model.fit(np.column_stack([np.ones(len(data)), data]), labels)
    assert_allclose(example["fit"](data, labels, penalty=1.0), model.coef_[0], atol=1e-4)
    assert "569 rows" in capsys.readouterr().out
    assert not tenfold.explain(example["compile_loss"](1.0)).python_ops


def test_an_empty_result_of_changing_shape_is_allocated_before_an_update_is_written():
    state, x, y = tenfold.shared(np.zeros(0)), pt.vector(), pt.matrix()
    f = tenfold.function([x, y], [x, 2 * y], updates={state: x})
    for width in (7, 5):
        assert f(np.zeros(0), np.zeros((0, width)))[1].shape == (0, width)


def test_a_borrowed_result_is_read_only_if_its_argument_is():
    x, value = pt.vector(), np.arange(3.0)
    f = function([x], Out(x, borrow=True))
    assert f(value).flags.writeable
    value.flags.writeable = False
    assert np.shares_memory(f(value), value)
    assert not f(value).flags.writeable


@pytest.mark.parametrize(
    ("dtype", "taken", "refused"),
    [
        ("int64", [-(2**63), 2**63 - 1, np.int64(5), np.int8(-3), 2.0, True], [2**63, 2**70, 0.5]),
        ("int8", [-128, 127, np.int8(-3)], [128, -129]),
        ("uint32", [0, 2**32 - 1, np.uint32(7)], [-1, 2**32]),
        ("float64", [0.1, -(2**53), np.float64(2.5), np.float32(0.5), np.inf], [2**53 + 1]),
        ("float32", [0.5, 2**24, np.float32(0.1)], [2**24 + 1, np.float64(0.1), 1e300]),
        ("bool", [True, np.False_, 1], [2]),
    ],
)
def test_numbers_as_arguments(dtype, taken, refused):
    number = pt.scalar(dtype=dtype)
    f = tenfold.function([number], pt.stack([number, number]))
    for value in taken * 2:
        assert f(value).tolist() == [value] * 2
    for value in refused:
        with pytest.raises(TypeError, match="bad value"):
            f(value)


def test_a_number_is_no_array_to_lend_or_to_a_strict_input():
    number = pt.dscalar()
    lend = tenfold.function([number], tenfold.Out(number, borrow=True))
    strict = tenfold.function([tenfold.In(number, strict=True)], number + 1)
    assert (lend(1.0), lend(2.0), lend(np.float64(3)), strict(np.array(1.0))) == (1, 2, 3, 2)
    with pytest.raises(TypeError, match="exactly an array"):
        strict(1.0)
