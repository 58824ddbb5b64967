"""What `assume` states makes a program cheaper, and changes neither its value nor its gradient."""

import pickle
from collections import Counter

import numpy as np
import pytest
from numpy.testing import assert_allclose
from plan_counts import op_names

import tenfold
import tenfold.tensor as pt
from tenfold import assumptions as facts
from tenfold.assumptions import FactState, assume
from tenfold.compile.mode import get_mode
from tenfold.graph import FunctionGraph, node_rewriter, vectorize_graph
from tenfold.graph.frozen import Graph, Nested
from tenfold.graph.interpreter import interpret
from tenfold.ops.core import CoreOp
from tenfold.rewrite import optimize
from tenfold.tensor import linalg as tl

N = 20
RNG = np.random.default_rng(0)
ANY, B = RNG.normal(size=(N, N)) / N + np.eye(N), RNG.normal(size=N)
MATRICES = {
    "diagonal": np.diag(np.diag(ANY)),
    "lower_triangular": np.tril(ANY),
    "upper_triangular": np.triu(ANY),
    "positive_definite": ANY @ ANY.T,
    "symmetric": ANY + ANY.T,
    "orthogonal": np.linalg.qr(ANY)[0],
    "permutation": np.eye(N)[RNG.permutation(N)],
}
WEIGHTS = RNG.normal(size=(N, N))

# Each cost, and its gradient in the matrix by NumPy.
COSTS = {
    "solve": (
        lambda la, a: la.solve(a, B).sum(),
        lambda a: -np.outer(np.linalg.inv(a).sum(0), np.linalg.solve(a, B)),
    ),
    "inv": (
        lambda la, a: (la.inv(a) * WEIGHTS).sum(),
        lambda a: -np.linalg.inv(a).T @ WEIGHTS @ np.linalg.inv(a).T,
    ),
    "slogdet": (lambda la, a: la.slogdet(a)[1], lambda a: np.linalg.inv(a).T),
    "det": (lambda la, a: la.det(a), lambda a: np.linalg.det(a) * np.linalg.inv(a).T),
}


def all_nodes(graph):
    for node in graph.nodes:
        yield node
        if isinstance(node.op, Nested) and node.op.name != "branch":  # for singular matrices only
            yield from (inner for body in node.op.graphs for inner in all_nodes(body))


def rewritten(program, *arrays, static=True):
    """The results of a program after rewriting, and the count of each costly op."""
    inputs = [pt.tensor(shape=x.shape if static else (None,) * x.ndim) for x in arrays]
    graph = optimize(Graph(inputs, program(*inputs)), get_mode("FAST_RUN").selection)
    steps = Counter(node.op.name for node in all_nodes(graph) if isinstance(node.op, CoreOp))
    return interpret(graph, arrays), steps


def close(results, expected):
    for result, value in zip(results, expected, strict=True):
        assert result.shape == np.shape(value)
        assert_allclose(result, value, rtol=1e-9, atol=1e-11)


@pytest.mark.parametrize("static", [True, False])
@pytest.mark.parametrize("name", COSTS)
@pytest.mark.parametrize("fact", MATRICES)
def test_values_gradients_and_factorizations(fact, name, static):
    (cost, slope), matrix = COSTS[name], MATRICES[fact]

    def program(a):
        return [c := cost(tl, assume(a, **{fact: True})), tenfold.grad(c, a)]

    results, steps = rewritten(program, matrix, static=static)
    close(results, [cost(np.linalg, matrix), slope(matrix)])
    needs_sign = name == "det" and fact in ("orthogonal", "permutation")
    assert steps["lu"] == (fact == "symmetric" or needs_sign)
    assert steps["cholesky"] == (fact == "positive_definite")
    if fact in ("diagonal", "orthogonal", "permutation"):
        assert not steps["solve_triangular"]


@pytest.mark.parametrize(
    "fact, change, factors",
    [
        ("positive_definite", lambda a: 2 * a.T + 0.5 * np.eye(N), {"cholesky"}),
        ("positive_definite", lambda a: a / 3 + a, {"cholesky"}),
        ("positive_definite", lambda a: a[None], {"cholesky"}),
        ("positive_definite", lambda a: -2 * a, {"lu"}),
        ("positive_definite", lambda a: a - 5 * np.eye(N), {"lu"}),
        ("positive_definite", lambda a: a + -5 * np.eye(N), {"lu"}),
        ("positive_definite", lambda a: a * B, {"lu"}),
        ("positive_definite", lambda a: a[::-1], {"lu"}),
        ("lower_triangular", lambda a: 3 * a.T, set()),
        ("lower_triangular", lambda a: a @ a, set()),
        ("lower_triangular", lambda a: a[np.arange(N)[::-1]], {"lu"}),
        ("lower_triangular", lambda a: a + a.T, {"lu"}),
        ("orthogonal", lambda a: -a @ a, set()),
        ("orthogonal", lambda a: 2 * a, {"lu"}),
    ],
)
def test_what_an_expression_keeps_of_a_statement(fact, change, factors):
    def program(la, a):
        return [la.solve(a, WEIGHTS), la.slogdet(a)[1], la.inv(a)]

    matrix = MATRICES[fact]
    results, steps = rewritten(lambda a: program(tl, change(assume(a, **{fact: True}))), matrix)
    close(results, program(np.linalg, change(matrix)))
    assert steps.keys() & {"lu", "cholesky"} == factors


@pytest.mark.parametrize(
    "fact, product, count",
    [
        ("diagonal", lambda a, b: [a @ b, b @ a], 0),
        ("orthogonal", lambda a, b: [a @ a.T, a.T @ a], 0),
        ("symmetric", lambda a, b: [a @ b, a.T @ b], 1),
    ],
)
def test_products(fact, product, count):
    matrix = MATRICES[fact]
    results, steps = rewritten(lambda a, b: product(assume(a, **{fact: True}), b), matrix, ANY)
    close(results, product(matrix, ANY))
    assert steps["matmul"] == count


def test_a_tall_matrix_gives_one_identity_and_the_gradient_of_the_product():
    tall = MATRICES["orthogonal"][:, :15]

    def program(a):
        q = assume(a, orthogonal=True)
        return [q.T @ q, q @ q.T, tenfold.grad((q.T @ q).sum(), a)]

    close(rewritten(program, tall)[0], [np.eye(15), tall @ tall.T, 2 * tall @ np.ones((15, 15))])


def test_a_statement_binds_only_its_readers_and_a_denial_changes_nothing():
    def program(a):
        return [assume(a, diagonal=True), tl.inv(a), tl.det(assume(a, diagonal=False))]

    close(rewritten(program, ANY)[0], [ANY, np.linalg.inv(ANY), np.linalg.det(ANY)])


def test_a_singular_triangle_has_the_gradient_of_its_determinant():
    def program(a):
        return [tenfold.grad(tl.det(assume(a, lower_triangular=True)), a)]

    close(rewritten(program, np.array([[0.0, 0], [3, 2]]))[0], [[[2, -3], [0, 0]]])


def test_a_branch_not_taken_gives_nothing_through_a_statement():
    def program(a):
        return [tenfold.grad(pt.where(a > 0, assume(pt.sqrt(a), symmetric=True), 0).sum(), a)]

    close(rewritten(program, np.array([[4.0, -1], [-1, 1]]))[0], [[[0.25, 0], [0, 0.5]]])


@pytest.mark.parametrize("mode", ["FAST_RUN", "FAST_COMPILE"])
def test_a_stored_and_batched_graph_compiles(mode):
    a, stack = pt.dmatrix("a"), pt.dtensor3("stack")
    stated = assume(a, positive_definite=True)
    cost = B @ tl.inv(stated) @ B + pt.log(tl.det(stated))
    stack, cost = pickle.loads(pickle.dumps((stack, vectorize_graph(cost, {a: stack}).sum())))
    f = tenfold.function([stack], [cost, tenfold.grad(cost, stack)], mode=mode)
    given = np.stack([ANY @ ANY.T, ANY.T @ ANY])
    inverse = np.linalg.inv(given)
    x = inverse @ B
    value = (x @ B + np.linalg.slogdet(given)[1]).sum()
    close(f(given), [value, inverse - x[:, None] * x[..., None]])
    if mode == "FAST_RUN":
        assert (op_names(f).count("cholesky"), op_names(f).count("lu")) == (1, 0)


@pytest.mark.parametrize("static", [True, False])
@pytest.mark.parametrize("fact", ["orthogonal", "positive_definite", "upper_triangular"])
def test_a_statement_reaches_into_a_loop_and_its_gradient(fact, static):
    def program(a, b):
        def step(x):
            return tl.solve(assume(a, **{fact: True}), x)

        cost = tenfold.scan(step, None, b, n_steps=2, return_updates=False)[-1].sum()
        return [cost, tenfold.grad(cost, a)]

    results, steps = rewritten(program, MATRICES[fact], B, static=static)
    w = np.linalg.inv(MATRICES[fact])
    slope = -np.outer(w.sum(0), w @ w @ B) - np.outer((w @ w).sum(0), w @ B)
    close(results, [(w @ w @ B).sum(), slope])
    assert (steps["lu"], steps["cholesky"]) == (0, fact == "positive_definite")


@pytest.mark.parametrize("fact", ["diagonal", "orthogonal", "positive_definite"])
def test_statements_about_data(fact):
    matrix, rows, b = MATRICES[fact], np.arange(N)[::-1], pt.dvector("b")
    stated = assume(matrix, **{fact: True})
    f = tenfold.function([b], [tl.solve(stated, b), (stated @ b)[rows], tl.det(stated)])
    close(f(B), [np.linalg.solve(matrix, B), (matrix @ B)[rows], np.linalg.det(matrix)])


def test_bad_statements():
    a = pt.dmatrix("a")
    assert assume(a) is a
    with pytest.raises(ValueError, match="'diagnal' is no assumption"):
        assume(a, diagnal=True)
    with pytest.raises(TypeError, match="diagonal of a must be True, False or None"):
        assume(a, diagonal="yes")
    with pytest.raises(ValueError, match="only a matrix can be symmetric, but v is"):
        assume(pt.dvector("v"), symmetric=True)
    with pytest.raises(ValueError, match="assume: a 2 by 3 matrix is not square"):
        assume(np.ones((2, 3)), positive_definite=True)
    with pytest.raises(ValueError, match="assume: a 2 by 3 matrix is not square"):
        assume(a, symmetric=True).eval({a: np.ones((2, 3))})


def test_queries():
    a, feature = pt.dmatrix("a"), facts.AssumptionFeature()
    upper, denied = assume(a, upper_triangular=True), assume(a, symmetric=False)
    FunctionGraph(outputs=[upper], clone=False).attach_feature(feature)
    assert feature.get(upper.T, facts.LOWER_TRIANGULAR) is FactState.TRUE
    assert feature.get(upper.T, facts.UPPER_TRIANGULAR) is FactState.UNKNOWN
    assert feature.get(denied, facts.DIAGONAL) is FactState.FALSE
    assert facts.SYMMETRIC.holds(assume(a, positive_definite=True) * 2)
    assert facts.SYMMETRIC.holds(pt.eye(3)) and not facts.SYMMETRIC.holds(pt.eye(3, 4))
    assert not facts.SYMMETRIC.holds(assume(pt.zmatrix(), positive_definite=True))
    with pytest.raises(facts.ConflictingAssumptionsError, match="diagonal"):
        feature.get(assume(pt.eye(5), diagonal=False), facts.DIAGONAL)
    text = tenfold.dprint([assume(a, diagonal=True), denied], print_assumptions=True, file="str")
    assert [line.partition(" a=")[2] for line in text.splitlines()] == ["{diag}", "", "{!sym}", ""]


@pytest.fixture
def stochastic():
    key = facts.AssumptionKey("stochastic", "stoch")
    yield key
    del facts._KEYS[key.name]
    facts._RULES.pop(key, None)
    facts.IMPLIES[facts.PERMUTATION] = [k for k in facts.IMPLIES[facts.PERMUTATION] if k != key]


def test_a_users_property_reaches_a_users_rule(stochastic):
    facts.register_matrix_property_rules(stochastic)
    facts.register_implies(facts.PERMUTATION, stochastic)

    @facts.register_assumption(stochastic, pt.Dot)
    def of_product(key, op, feature, fgraph, node, states):
        return [FactState.TRUE if set(states) == {FactState.TRUE} else FactState.UNKNOWN]

    @node_rewriter([pt.Sum])
    def rows_sum_to_one(fgraph, node):
        if node.op.axis == (1,) and facts.check_assumption(fgraph, node.inputs[0], stochastic):
            return [pt.ones_like(node.inputs[0][:, 0])]

    p, q = pt.dtensor3("p"), pt.dmatrix("q")
    chain = assume(p, stochastic=True)[0] @ assume(q, permutation=True)
    assert stochastic in facts.ALL_KEYS and not stochastic.holds(chain.T)
    graph = FunctionGraph([p, q], [chain.sum(1), (p[0] @ q).sum(1)], clone=False)
    assert [bool(rows_sum_to_one.transform(graph, x.owner)) for x in graph.outputs] == [True, False]
    for _ in range(1500):
        chain = chain @ stochastic.assume(q)
    assert stochastic.holds(chain)
    with pytest.raises(ValueError, match="exists, with another short name"):
        facts.AssumptionKey("stochastic")


def test_pytensors_paths():
    from tenfold.assumptions.core import DIAGONAL
    from tenfold.assumptions.specify import assume as by_path

    assert by_path is tenfold.assumptions.assume and DIAGONAL is facts.DIAGONAL
