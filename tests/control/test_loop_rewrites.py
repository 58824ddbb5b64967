"""What is left inside a loop after rewriting, by count, and that the values stay the same."""

import numpy as np
from control_checks import loops, normal, op_names, rewritten, scan, variables_like
from numpy.testing import assert_allclose

import tenfold
import tenfold.tensor as pt
from tenfold.graph.frozen import Graph
from tenfold.graph.interpreter import interpret
from tenfold.scan import until


def optimized(build, *values, gradient=False):
    inputs = variables_like(values, static=True)
    outputs = [build(*inputs)]
    if gradient:
        outputs += tenfold.grad(outputs[0], inputs)
    graph, arrays = rewritten(inputs, outputs), [np.asarray(value) for value in values]
    for new, old in zip(interpret(graph, arrays), interpret(Graph(inputs, outputs), arrays)):
        assert_allclose(new, old, rtol=1e-10, atol=1e-12)
    return graph


def emitted(loop):
    return len(loop.body.outputs) - loop.n_states - loop.until


def test_only_the_recurrence_stays_in_either_direction():
    def cost(y, p):
        return pt.log(scan(lambda y, v: pt.exp(p[0]) + p[1] * y**2 + p[2] * v, y, p[0])).sum()

    forward, backward = loops(optimized(cost, normal(20), [0.1, 0.2, 0.3], gradient=True))
    assert (forward.reverse, backward.reverse) == (False, True)
    for loop in (forward, backward):
        assert (op_names(loop.body), loop.n_states, loop.n_sequences) == (["add", "mul"], 1, 1)


def test_the_backward_loop_computes_no_exponential():
    def cost(emit, move):
        alphas = scan(lambda e, a: e + pt.logsumexp(a[:, None] + move, axis=0), emit[1:], emit[0])
        return pt.logsumexp(alphas[-1])

    _, backward = loops(optimized(cost, normal(9, 4), normal(4, 4), gradient=True))
    assert backward.n_states == 1
    assert set(op_names(backward.body)) <= {"add", "mul", "sum", "transpose"}


def test_products_with_weights_become_whole_matrix_products():
    def cost(x, u, w):
        return scan(lambda x, h: pt.tanh(x @ u + h @ w), x, pt.zeros(300)).sum()

    graph = optimized(cost, normal(6, 20), normal(20, 300), normal(300, 300) / 20, gradient=True)
    assert [op_names(loop.body).count("matmul") for loop in loops(graph)] == [1, 1]
    assert {node.out.ndim for node in graph.nodes if node.op.name == "matmul"} == {2}
    assert max(np.prod(x.type.shape) for node in graph.nodes for x in node.outputs) == 300 * 300


def test_maps_and_sums_need_no_loop():
    assert not loops(optimized(lambda x: scan(lambda r: pt.exp(r).sum(), x), normal(5, 700)))
    assert not loops(optimized(lambda x: scan(lambda v, s: s - pt.sin(v), x, 1.0)[-1], normal(5)))


def test_a_map_whose_temporaries_are_large_stays_a_loop():
    x = pt.tensor(shape=(5000, 1000))
    (loop,) = loops(rewritten([x], [scan(lambda r: pt.sin(r[:, None] * r).max(), x)]))
    assert "sin" in op_names(loop.body)


def test_a_long_loop_without_a_trace_gets_none():
    x = pt.dscalar()
    _, total = scan(lambda s, total: (pt.cos(s), total + s * s), None, [x, 0.0], n_steps=10**9)
    (loop,) = loops(rewritten([x], [total[-1]]))
    assert (loop.n_states, emitted(loop)) == (2, 0)


def test_unread_states_traces_and_operands_go():
    def last(x, y):
        step = lambda x, y, a, b: (pt.sin(a) + x, pt.cos(b) * y, a * b)
        return scan(step, [x, y], [1.0, 2.0, None])[0][-1]

    (loop,) = loops(optimized(last, normal(5), normal(5, seed=1)))
    assert (loop.n_states, loop.n_sequences, emitted(loop)) == (1, 1, 0)


def test_the_last_row_of_a_loop_that_stops_early_is_a_state():
    def last(x):
        return scan(lambda s: ([s / 2, s * 3], until(s < 1)), None, [x, None], n_steps=50)[1][-1]

    (loop,) = loops(optimized(last, 37.0))
    assert emitted(loop) == 0


def test_steady_states_and_broadcast_sequences_are_invariants():
    def levels(a, b):
        step = lambda row, s, c: (pt.sin(s * row) + pt.exp(c), c)
        return scan(step, pt.broadcast_to(a, (6,)), [1.0, b])[0]

    (loop,) = loops(optimized(levels, 0.3, 0.4))
    assert (loop.n_states, loop.n_sequences, op_names(loop.body)) == (1, 0, ["add", "mul", "sin"])


def test_loops_with_other_starts_or_steps_are_not_merged():
    def three(x, a):
        starts = [(pt.sin, a), (pt.sin, a * 2), (pt.cos, a)]
        return pt.stack([scan(lambda x, s, f=f: f(s) + x, x, start) for f, start in starts])

    assert len(loops(optimized(three, normal(5), 0.3))) == 3


def test_an_inner_loop_whose_one_step_is_learned_by_rewriting():
    s = pt.dscalar("s")
    inner = lambda n: tenfold.scan(lambda: 2 * s, n_steps=n, return_updates=False)
    for rows in (1, 3):
        steps = tenfold.scan(inner, sequences=pt.ones(rows, "int64"), return_updates=False)
        assert tenfold.function([s], steps, mode="FAST_COMPILE")(4).tolist() == [[8]] * rows
