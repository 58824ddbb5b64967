"""What is exact as written stays exact for a reader that can tell, and products stay in range."""

import numpy as np
import pytest
import scipy.special
from golden import checked, op_counts
from numpy.testing import assert_allclose, assert_array_equal

import tenfold
import tenfold.tensor as pt
from tenfold.graph.frozen import Graph
from tenfold.ops.arithmetic import roughly

STEPS = np.arange(40.0)
EDGE = np.arange(10.0, 50.0)  # it ends at 49, and 49 * (1 / 49) is less than 1


def results(programs, *values):
    """Each program, on inputs of its own so that none protects another, compiled and by NumPy."""
    values = [np.asarray(value) for value in values]
    inputs = [[pt.tensor(dtype=v.dtype, shape=v.shape) for v in values] for _ in programs]
    outputs = [program(pt, *own) for program, own in zip(programs, inputs)]
    flat = [x for own in inputs for x in own]
    found = tenfold.function(flat, outputs, on_unused_input="ignore")(*values * len(programs))
    with np.errstate(all="ignore"):
        return [(got, program(np, *values)) for got, program in zip(found, programs)]


def assert_as_numpy(programs, *values, rtol=0.0):
    for k, (got, wanted) in enumerate(results(programs, *values)):
        assert_allclose(got, wanted, rtol=rtol, err_msg=f"program {k}")


@pytest.mark.parametrize("dtype, divisor", [("float64", 49), ("float32", 41)])
def test_readers_that_step_see_an_exact_quotient(dtype, divisor):
    programs = [
        lambda xp, x, d: xp.where(x / d < 1, 0.0, -100.0).sum(),
        lambda xp, x, d: xp.floor(xp.maximum(x / d, 0)).sum(),
        lambda xp, x, d: xp.floor(xp.concatenate([x / d, x])[::-1].reshape((8, 10)).T).sum(),
        lambda xp, x, d: xp.sign(x / d - 1).sum(),
        lambda xp, x, d: (x / divisor).astype("int32").sum(),
        lambda xp, x, d: (x / d - 1).astype("bool").sum(),
        lambda xp, x, d: (x / d % 1).sum(),
        lambda xp, x, d: xp.argmax(xp.minimum(x / d, 1)),
        lambda xp, x, d: xp.searchsorted(x / d, 1),
        lambda xp, x, d: (xp.exp(x / d - 1) >= 1).sum(),
        lambda xp, x, d: (xp.log(x / d) >= 0).sum(),
        lambda xp, x, d: (xp.tanh(1 - x / d) > 0).sum(),
        lambda xp, x, d: xp.floor((xp.minimum(x, d) / d).sum()),
        lambda xp, x, d: xp.floor(xp.minimum(x, d) / d @ xp.ones_like(x)),
        lambda xp, x, d: xp.floor((x / d).astype("float64")).sum(),
        lambda xp, x, d: xp.floor(x / d * (d / (d + 0 * x).max())).sum(),
        lambda xp, x, d: xp.floor((d / xp.sqrt(d * d + 0 * x)) ** 2).sum(),
    ]
    assert_as_numpy(programs, (divisor * STEPS).astype(dtype), np.array(divisor, dtype))


def test_edges_of_domains_see_an_exact_quotient():
    programs = [
        lambda xp, x, d: xp.sqrt(1 - (x / d) ** 2)[::-1].cumsum(),
        lambda xp, x, d: xp.sqrt(x[::-1] / d - 1)[:1].sum(),
        lambda xp, x, d: xp.log(1 - x / d).sum(),
        lambda xp, x, d: xp.log1p(-x / d).sum(),
        lambda xp, x, d: xp.arccos(x / d).sum(),
        lambda xp, x, d: xp.arctanh(x / d).sum(),
        lambda xp, x, d: ((1 - x / d) ** 0.1).sum(),
        lambda xp, x, d: (1 / (1 - x / d)).sum(),
        lambda xp, x, d: ((-x) ** (x / d))[-1:].sum(),
        lambda xp, x, d: (pt.gammaln if xp is pt else scipy.special.gammaln)(-x / d).sum(),
    ]
    assert_as_numpy(programs, EDGE, 49.0, rtol=1e-13)


def test_returned_elements_are_computed_as_written():
    programs = [
        lambda xp, x, d: x / d - 1,
        lambda xp, x, d: (3 * x / d)[::-1],
        lambda xp, x, d: (x / d).max(),
        lambda xp, x, d: xp.where(x > 20, x / 49, 0),
        lambda xp, x, d: x * 0.1 * 10,
        lambda xp, x, d: x / 7 + d * 1e15 - 49e15,
        lambda xp, x, d: xp.log(x / d)[-1],
    ]
    assert_as_numpy(programs, EDGE, 49.0)


def test_a_difference_of_equal_products_is_zero_at_a_root_and_in_a_comparison():
    programs = [
        lambda xp, x, y: xp.sqrt(x * x - y * y),
        lambda xp, x, y: xp.sqrt(x * 0.3 + y * -0.3).sum(),
        lambda xp, x, y: (x * x[0] - y * y[0] > 0).sum(),
        lambda xp, x, y: xp.floor(x * 10 - 1),
        lambda xp, x, y: xp.sqrt(1 / (1 + xp.exp(x)) - 1 / (1 + xp.exp(y))),
        lambda xp, x, y: xp.sqrt(x.reshape((20, 2)).prod(1) - y.reshape((20, 2)).prod(1)),
    ]
    assert_as_numpy(programs, EDGE / 100, EDGE / 100)


def test_a_reader_tells_across_loops_branches_and_inlined_graphs():
    def scan(step, **options):
        return tenfold.scan(step, return_updates=False, **options)

    def emitted(x, d):
        return scan(lambda s: (x * s / d).sum(), outputs_info=[pt.ones(())], n_steps=1)[0]

    def fed_back(x, d):
        def step(total, _):
            return (x * (total > -1) / d).sum(), pt.floor(total)

        return scan(step, outputs_info=[pt.zeros(()), pt.zeros(())], n_steps=2)[1][-1]

    def passed_in(x, d):
        return scan(lambda q, s: s / 2 + pt.floor(q), sequences=[x / d], outputs_info=[d * 0])[0]

    def branch(x, d):
        return tenfold.ifelse(d > 0, (x * x[0] / d).sum() / x[0], d)

    def inlined(x, d):
        a, b = x.type(), d.type()
        return tenfold.OpFromGraph([a, b], [(a / b).sum()])(x, d)

    programs = [emitted, fed_back, passed_in, branch, inlined]
    inputs = [(pt.tensor(shape=(20,)), pt.dscalar()) for _ in programs]
    outputs = [pt.floor(program(*own)) for program, own in zip(programs, inputs)]
    f = tenfold.function([x for own in inputs for x in own], outputs)
    assert f(*[49.0 * (STEPS[:20] == 0), 49.0] * len(programs)) == [1] * len(programs)


def test_gradient_of_a_clipped_quotient_takes_the_written_side():
    x, d = pt.dvector(), pt.dscalar()
    f = tenfold.function([x, d], tenfold.grad(pt.maximum(x / d, 1).sum(), x))
    assert_array_equal(f(EDGE, 49.0), (EDGE == 49) / 49)


def test_products_stay_in_the_range_that_they_have_as_written():
    programs = [
        lambda xp, big, small, s: (small * s * s).sum(),
        lambda xp, big, small, s: (big / s * big / s).sum(),
        lambda xp, big, small, s: ((big / s) * (big / s) / (big / s + 1)).sum(),
        lambda xp, big, small, s: (small * s * small * s).sum(),
        lambda xp, big, small, s: (big * 1e-200 * big).sum(),
        lambda xp, big, small, s: (small * 1e200 * 1e200).sum(),
        lambda xp, big, small, s: ((big / s) * (big[::-1] / s) / ((big / s) ** 2 + 1)).sum(),
        lambda xp, big, small, s: ((big / s * big[::-1]) * (s / (2 * big + 1))).sum(),
        lambda xp, big, small, s: ((small / s + big) * small * s).sum(),
        lambda xp, big, small, s: xp.outer(big, big[:2] / s).T @ (xp.abs(big + 1) / s),
        lambda xp, big, small, s: xp.stack([big, big]) @ ((big + 1) / s),
    ]
    assert_as_numpy(programs, EDGE * 1e200, EDGE * 1e-200, 1e200, rtol=1e-14)


def test_sum_of_scaled_huge_values_and_a_subnormal_divisor_stay_finite():
    programs = [
        lambda xp, x, n, tiny: (x / n).sum(),
        lambda xp, x, n, tiny: (x / 40).sum(),
        lambda xp, x, n, tiny: (xp.abs(x) * (1 / n)).sum(),
        lambda xp, x, n, tiny: xp.sin(tiny / tiny.max()).sum(),
        lambda xp, x, n, tiny: (tiny / tiny.sum() * EDGE).sum(),
        lambda xp, x, n, tiny: ((tiny[::-1] / tiny) ** 2 + tiny[0] / tiny).sum(),
    ]
    assert_as_numpy(programs, EDGE * 3e306, 40.0, EDGE * 1e-315, rtol=1e-14)


@pytest.mark.parametrize("mode", ["FAST_COMPILE", "FAST_RUN"])
def test_exponentials_that_meet_do_not_overflow(mode):
    a, b = pt.dvector(), pt.dvector()
    quotient = pt.exp(a) / pt.exp(b)
    outputs = [quotient, pt.exp(a) * pt.exp(-b), b * pt.exp(a) / pt.exp(b) / b]
    outputs += [tenfold.grad(quotient.sum(), a), pt.exp(a) ** 2 / pt.exp(a + b)]
    outputs += [(pt.exp(a) / pt.exp(b[0]))[0], (pt.exp(a) * pt.exp(-b[0]))[0]]
    found = tenfold.function([a, b], outputs, mode=mode)([800.0, -800.0], [799.0, -802.0])
    assert_allclose(np.hstack(found), np.exp([1, 2] * 5 + [1, 1]), rtol=1e-14)


def test_long_products_are_taken_in_order():
    x = np.r_[0.0, np.full(39_999, 10.0)]
    seesaw = np.tile([1e200, 1e-200], 20_000)
    programs = [
        lambda xp, x, y: xp.prod(x),
        lambda xp, x, y: xp.prod(y),
        lambda xp, x, y: xp.prod(y[:8]),
        lambda xp, x, y: xp.prod(y.reshape((200, 200))),
        lambda xp, x, y: xp.prod(x.reshape((2, 20_000)), axis=1),
        lambda xp, x, y: xp.prod(x.reshape((10_000, 4)), axis=0),
        lambda xp, x, y: xp.cumprod(y)[-1],
        lambda xp, x, y: xp.prod(x[:0]),
    ]
    assert_as_numpy(programs, x, seesaw, rtol=1e-11)
    v = pt.dvector()
    f = tenfold.function([v], [pt.prod(v), tenfold.grad(pt.prod(v), v)])
    assert_array_equal(np.hstack(f(x)), np.r_[0, np.inf, np.zeros(39_999)])
    assert [f(x[1:n])[0] for n in range(1, 14)] == [10.0**k for k in range(13)]


def test_integers_of_any_two_kinds_compare_exactly():
    a = np.array([2**63, 2**53 + 1, 5, 2**64 - 1, 0, 7], "uint64")
    b = np.array([2**63 - 1, 2**53, -1, -1, -(2**63), 7], "int64")
    programs = [
        lambda xp, a, b: a > b,
        lambda xp, a, b: b >= a,
        lambda xp, a, b: a <= b.astype("int8"),
        lambda xp, a, b: pt.eq(a, b) if xp is pt else a == b,
        lambda xp, a, b: a > np.int64(2**53),
        lambda xp, a, b: b < 2**63,
        lambda xp, a, b: a < 2**64,
        lambda xp, a, b: a > -(10**400),
    ]
    for got, wanted in results(programs, a, b):
        assert_array_equal(got, wanted)


def test_midpoints_and_interpolation_keep_extreme_and_given_values():
    x = pt.dvector()
    median = tenfold.function([x], pt.median(x), mode="FAST_COMPILE")
    assert median([1.7e308, 1e308, 1.5e308]) == 1.5e308
    assert median([1.7e308, 1.5e308]) == 1.6e308
    assert median([5e-324]) == 5e-324
    knots = np.array([0.0, 49.0, 50.0, 99.0])
    line = tenfold.function([x], pt.interp(knots, knots, x))
    for heights in ([0.0, 1.0, 0.0, 1.0], [1.0, np.inf, 2.0, -np.inf]):
        assert_array_equal(line(heights), heights)


def test_checks_that_lie_beside_a_quotient_or_see_only_its_sign_cost_no_division():
    p, x = pt.tensor(shape=(2,)), pt.tensor(shape=(100,))
    sigma = pt.exp(p[1])
    z = (x - p[0]) / sigma
    chance = pt.sigmoid(z)
    terms = pt.log1p(z**2 / 4) + pt.sqrt(x / sigma) + pt.switch(z > 0, z, 0) + pt.log(chance)
    cost = pt.switch((sigma > 0) & pt.all(chance <= 1), terms, -np.inf).sum()
    counts = op_counts(checked(Graph([p, x], [cost]), "fast_run"), least=100)
    assert counts["true_div"] == 0


def test_a_choice_between_equal_formulas_and_a_summed_logarithm_cost_no_division():
    p, x = pt.dscalar(), pt.tensor(shape=(100,))
    z = x / pt.exp(p)
    cost = (pt.switch(roughly(z) < 0.5, pt.expm1(z), pt.tanh(z)) + pt.log(3 / abs(x))).sum()
    assert op_counts(checked(Graph([p, x], [cost]), "fast_run"), least=100)["true_div"] == 0
    told = checked(Graph([x], [pt.log(3 / abs(x)) >= 0]), "fast_run")
    assert op_counts(told)["true_div"] == 1


def test_a_recurrence_of_variances_is_left_free_to_contract():
    p, y = pt.tensor(shape=(2,)), pt.tensor(shape=(50,))

    def marks(weight):
        variances = tenfold.scan(
            lambda shock, v: shock**2 + weight * v, y, pt.exp(p[0]), return_updates=False
        )
        graph = checked(Graph([p, y], [pt.log(variances).sum()]), "fast_run", expand=True)
        (loop,) = (node for node in graph.nodes if node.op.name == "loop")
        return op_counts(loop.op.body)["rounded"]

    assert (marks(pt.sigmoid(p[1])), marks(p[1])) == (0, 1)
