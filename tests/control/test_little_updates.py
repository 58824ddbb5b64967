"""An update costs what it touches: of a shared table, of a loop's buffer, and in a derivative."""

import numpy as np
import pytest
from control_checks import check_derivatives, normal, scan
from numpy.testing import assert_allclose
from plan_counts import heavy_work

import tenfold
import tenfold.tensor as pt
from tenfold.plan.checker import BadPlan, check_plan
from tenfold.scan import until

ROWS, COLUMNS, STEPS = 90, 70, 20
i, j, picks = pt.lscalar("i"), pt.lscalar("j"), pt.lvector("picks")


def put(x, key, y, add=False):
    """`x[key].set(y)` or `.inc(y)`, in either library."""
    if not isinstance(x, np.ndarray):
        return x[key].inc(y) if add else x[key].set(y)
    x = x.copy()
    np.add.at(x, key, y) if add else x.__setitem__(key, y)
    return x


def descend(xp, w, i, j, picks):
    if xp is np:
        return put(w, picks, -0.2 * w[picks], add=True)
    return w - 0.1 * tenfold.grad((w[picks] ** 2).sum(), w)


def descend_on_pair(xp, w, i, j, picks):
    if xp is np:
        return put(put(w, i, -0.1 * w[j], add=True), j, -0.1 * w[i], add=True)
    return w - 0.1 * tenfold.grad(w[i] @ w[j], w)


def lazily(xp, condition, then, otherwise):
    return (np.where if xp is np else tenfold.ifelse)(condition, then, otherwise)


def write_lazily(xp, w, i, j, picks):
    new = put(put(w, (picks, j), w[i, :3], add=True), 2, w[j] + 1)
    return lazily(xp, i >= j, w, put(put(new, i, 7), np.s_[3, 1:5], 1.5, add=True))


TABLE_UPDATES = {
    "element": lambda xp, w, i, j, picks: put(w, (i, j), w[j, i] + 1),
    "row": lambda xp, w, i, j, picks: put(w, i, xp.tanh(w[j]) + w[i]),
    "fixed_rows": lambda xp, w, i, j, picks: put(w, 1, w[0] + w[1]),
    "swap": lambda xp, w, i, j, picks: put(put(w, i, w[j]), j, w[i]),
    "fixed_swap": lambda xp, w, i, j, picks: put(put(w, 0, w[1]), 1, w[0]),
    "column": lambda xp, w, i, j, picks: put(w, np.s_[:, i], 2 * w[:, j]),
    "part_of_column": lambda xp, w, i, j, picks: put(w, np.s_[70:3:-2, i], w[j, 0], add=True),
    "part_of_row": lambda xp, w, i, j, picks: put(w, np.s_[i, 2:40], w[j, 3:41]),
    "window": lambda xp, w, i, j, picks: put(w, np.s_[i : i + 2], w[j : j + 2] / 2),
    "rows": lambda xp, w, i, j, picks: put(w, picks, xp.sin(w[picks]), add=True),
    "conditional": lambda xp, w, i, j, picks: xp.where(i < j, put(w, i, w[j] + 1), w),
    "descent": descend,
    "descent_on_pair": descend_on_pair,
    "lazy_row": lambda xp, w, i, j, picks: lazily(xp, i < j, put(w, i, w[j]), w),
    "lazy_chain": write_lazily,
}


@pytest.mark.parametrize("name", TABLE_UPDATES)
def test_a_shared_table_is_updated_where_it_lies(name):
    update, expected = TABLE_UPDATES[name], normal(ROWS, COLUMNS)
    w = tenfold.shared(expected)
    updates = {w: update(pt, w, i, j, picks)}
    f = tenfold.function([i, j, picks], updates=updates, on_unused_input="ignore")
    for arguments in [(3, 7, [1, 5, 1]), (-3, 2, [-1, 0, 4]), (8, 8, [2, 2, 2]), (9, 4, [0, 1, 2])]:
        handed_out, before = w.get_value(), expected
        assert f(*arguments[:2], np.array(arguments[2])) is None
        expected = update(np, expected, *arguments)
        assert_allclose(w.get_value(), expected, rtol=1e-13)
        assert_allclose(handed_out, before, rtol=1e-13)
    assert heavy_work(f.inspect()[1], ROWS * COLUMNS // 4) == []


def test_tables_of_any_length_are_written_in_place_once_nothing_can_fail():
    a, b = tenfold.shared(np.zeros((80, 20))), tenfold.shared(np.zeros((80, 30)))
    f = tenfold.function([i, j], a[i], updates={a: a[i].set(a[0] + 1), b: b[j].inc(b[i] + 2)})
    f(0, 0)
    a.set_value(np.zeros((300, 20)))
    b.set_value(np.zeros((200, 30)))
    first = f(1, 2)
    with pytest.raises(IndexError, match="250"):
        f(3, 250)
    assert not first.any() and (a.get_value().sum(), b.get_value().sum()) == (20, 60)
    assert heavy_work(f.inspect()[1], 1000, unknown=100) == []


def test_a_write_in_a_branch_fails_only_if_it_is_taken():
    x = pt.dvector()
    steps = scan(lambda k, b: tenfold.ifelse(k < j, b[k].set(b[0] + k), b), [picks], [x])
    f = tenfold.function([x, picks, j], steps[-1])
    f(np.ones(200), [2], 3)
    bodies = [body for step in f.inspect()[1].steps for body in step.inner]
    assert [heavy_work(body, 100) for body in bodies] == [[]]
    for n in range(200, 206):  # the last take the variant for any length
        assert f(np.ones(n), [2, 900, -1], 900)[[1, 2, -1]].tolist() == [1, 3, 0]
    assert f([], [5], 0).size == 0
    with pytest.raises(IndexError, match="900"):
        f(np.ones(200), [2, 900], 901)


def test_a_borrowed_value_is_not_changed():
    w = tenfold.shared(np.zeros(500))
    f = tenfold.function([i], [], updates={w: w[i].inc(1)})
    f(0)
    held = w.get_value(borrow=True)
    assert f(1) == [] and held.sum() == 1 and w.get_value().sum() == 2


def test_the_checker_refuses_a_scatter_over_what_its_loop_gathers():
    x = pt.tensor(shape=(100,))
    order = pt.tensor(dtype="int64", shape=(100,))
    source = x.cumsum()
    plan = tenfold.function([x, order], source[order].set(source[order[::-1]])).inspect()[1]
    plan.homes[plan.steps[-1].writes[0]] = plan.home(plan.steps[-1].writes[0].args[0])
    with pytest.raises(BadPlan, match="its own step reads"):
        check_plan(plan)


def renewal(xp, t, x, w, past):
    return put(past, t + 3, x * (past[t + xp.arange(3)] @ w))


def read_back(xp, t, x, w, past):
    written = put(past, t, x * past[t - 1])
    return put(written, t + 1, xp.sin(written[t] * w[1] + past[t] ** 2))


def chosen_by_its_values(xp, t, x, w, past):
    where = (past[t] > 0) * 5 + t
    return put(past, where, xp.sin(past[t + 1]) * x + w[0])


STEP_FUNCTIONS = {
    "renewal": renewal,
    "window": lambda xp, t, x, w, b: put(b, t + 3, xp.tanh(x * (b[t : t + 3] @ w))),
    "spread": lambda xp, t, x, w, b: put(b, np.s_[t + 1 : t + 4], b[t] * x * w, add=True),
    "own_window": lambda xp, t, x, w, b: put(b, np.s_[t : t + 3], xp.sin(b[t : t + 3] * x) + w[0]),
    "ring": lambda xp, t, x, w, b: put(b, 7 * t % b.shape[0], x * b[0] * w[t % 3]),
    "repeats": lambda xp, t, x, w, b: put(b, t + np.array([0, 2, 0]), w * b[t + 1] * x),
    "read_back": read_back,
    "choice": lambda xp, t, x, w, b: put(b, t + 2, xp.maximum(b[t + 1], b[t] + x) * w[0]),
    "conditional": lambda xp, t, x, w, b: xp.where(x > 0, put(b, t, b[t + 1] * x * w[2]), b),
    "chosen_by_its_values": chosen_by_its_values,
}
MATRIX_STEP_FUNCTIONS = {
    "rows": lambda xp, t, x, w, b: put(b, t + 1, xp.tanh(b[t] * x) + w[0]),
    "columns": lambda xp, t, x, w, b: put(b, np.s_[:, t + 1], xp.tanh(b[:, t] * x) + w[0]),
    "parts": lambda xp, t, x, w, b: put(b, np.s_[t + 1, 1:4], b[t, :3] * w * x),
}


def cost_of(xp, step, xs, w, start):
    if xp is np:
        for t, x in enumerate(xs):
            start = step(np, t, x, w, start)
    else:
        sequences = [pt.arange(xs.shape[0]), xs]
        start = scan(lambda t, x, b: step(pt, t, x, w, b), sequences, [start])[-1]
    return xp.where(start > -0.5, xp.sin(start), start).sum()


@pytest.mark.parametrize("name", STEP_FUNCTIONS | MATRIX_STEP_FUNCTIONS)
def test_a_buffer_and_its_gradient_cost_what_a_step_touches(name):
    step = (STEP_FUNCTIONS | MATRIX_STEP_FUNCTIONS)[name]
    shape = (2000,) if name in STEP_FUNCTIONS else (ROWS, COLUMNS)
    values = normal(STEPS), normal(3) / 2, normal(*shape)
    inputs = [pt.tensor(shape=(None,) * value.ndim) for value in values]
    cost = cost_of(pt, step, *inputs)
    f = tenfold.function(inputs, [cost, *tenfold.grad(cost, inputs)])
    total, *slopes = f(*values)
    assert_allclose(total, cost_of(np, step, *values))
    for k, slope in enumerate(slopes):
        direction = normal(*slope.shape, seed=1)
        up, down = (
            cost_of(np, step, *values[:k], values[k] + h * direction, *values[k + 1 :])
            for h in (1e-6, -1e-6)
        )
        assert_allclose((slope * direction).sum(), (up - down) / 2e-6, rtol=1e-5, atol=1e-6)
    plan, size = f.inspect()[1], values[2].size
    loops = [step for step in plan.steps if step.kind == "loop"]
    assert len(loops) == 2 and [heavy_work(loop.body, size // 4) for loop in loops] == [[], []]
    assert max(buffer.size for buffer in plan.homes.values()) <= 8 * size


@pytest.mark.parametrize("name", ["window", "own_window", "repeats", "read_back", "conditional"])
def test_second_derivatives_through_a_buffer(name):
    step = STEP_FUNCTIONS[name]
    check_derivatives(
        lambda *xs: cost_of(pt, step, *xs),
        lambda *xs: cost_of(np, step, *xs),
        [normal(4), normal(3), normal(7)],
    )


def test_a_window_that_the_end_cuts_short_is_restored():
    def step(xp, t, x, w, b):
        return put(b, np.s_[t : t + 3], xp.sin(b[t : t + 3]) * x + w[0])

    values = [normal(5), normal(3), normal(5)]
    costs = [lambda *xs, xp=xp: cost_of(xp, step, *xs) for xp in (pt, np)]
    check_derivatives(*costs, values, second=False)


def test_a_loop_that_stops_early_and_emits_a_part():
    xs, start = pt.dvector(), pt.dvector()

    def step(t, x, b):
        return (b[t + 1].set(b[t] * x), b[0] + b[t]), until(t >= 2)

    buffers, seen = scan(step, [pt.arange(STEPS), xs], [start, None])
    cost = buffers[-1][:5].sum() + seen.sum()
    f = tenfold.function([xs, start], tenfold.grad(cost, xs))
    assert f(np.full(STEPS, 2.0), np.ones(2000)).tolist() == [10, 8, 4] + [0] * 17
    plan = f.inspect()[1]
    assert max(x.size for x in plan.homes.values() if isinstance(x.size, int)) <= 8 * 2000
    assert not any(heavy_work(body, 500) for step in plan.steps for body in step.inner)


def test_the_gradient_in_a_table_gains_the_rows_that_steps_read():
    table, value, order = pt.dmatrix(), normal(ROWS, COLUMNS), np.arange(STEPS) % 7

    def step(k, level):
        return pt.tanh(level) + pt.maximum(table[k, 3], 0) + table[k].sum()

    cost = scan(step, [picks], [pt.zeros(())])[-1]
    f, plain = (
        tenfold.function([table, picks], [cost, tenfold.grad(cost, table)], mode)
        for mode in ("FAST_RUN", "FAST_COMPILE")
    )
    slope, direction = f(value / 20, order)[1], normal(ROWS, COLUMNS, seed=1)
    up, down = (plain(value / 20 + h * direction, order)[0] for h in (1e-7, -1e-7))
    assert_allclose((slope * direction).sum(), (up - down) / 2e-7, rtol=1e-5)
    bodies = [body for step in f.inspect()[1].steps for body in step.inner]
    assert not any(heavy_work(body, value.size // 4) for body in bodies)
