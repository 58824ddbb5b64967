"""Each program is compared with its own unrewritten value, and its costly nodes are counted."""

from collections import Counter

import numpy as np
import pytest
from linalg_cases import listed, operand
from numpy.testing import assert_allclose

import tenfold
import tenfold.tensor as pt
from tenfold.compile.mode import get_mode
from tenfold.graph.frozen import Graph
from tenfold.graph.interpreter import interpret
from tenfold.ops.core import CoreOp
from tenfold.rewrite import optimize
from tenfold.tensor import linalg as tl

N = 20


def costly(program, arrays, static=True):
    """The core ops left after rewriting. Those with a vector for a result have a "v" in front."""
    inputs = [pt.tensor(shape=x.shape if static else (None,) * x.ndim) for x in arrays]
    graph = Graph(inputs, listed(program(*inputs)))
    rewritten = optimize(graph, get_mode("FAST_RUN").selection)
    for result, expected in zip(
        interpret(rewritten, arrays), interpret(graph, arrays), strict=True
    ):
        assert result.shape == expected.shape
        assert_allclose(result, expected, rtol=1e-8, atol=1e-10)
    nodes = [node for node in rewritten.nodes if isinstance(node.op, CoreOp)]
    return Counter("v" * (1 in n.outputs[0].type.shape[-2:]) + n.op.name for n in nodes)


def cubic(counts):
    return {name: count for name, count in counts.items() if name[0] != "v"}


def with_gradient(cost):
    return lambda *inputs: [c := cost(*inputs), *tenfold.grad(c, list(inputs))]


def log_diagonal(factor):
    return pt.log(pt.diagonal(factor, axis1=-2, axis2=-1)).sum()


def whitened_density(k, y):
    factor = tl.cholesky(k)
    white = tl.solve_triangular(factor, y, lower=True)
    return -0.5 * (white**2).sum() - log_diagonal(factor)


def solved_density(k, y):
    factor = tl.cholesky(k)
    return -0.5 * y @ tl.cho_solve((factor, True), y) - log_diagonal(factor)


def guarded_density(k, y):
    return pt.switch(pt.all(pt.diagonal(tl.cholesky(k)) > 0), whitened_density(k, y), -np.inf)


def positive_density(k, y):
    return -0.5 * y @ tl.solve(k, y, assume_a="pos") - 0.5 * tl.slogdet(k)[1]


def data(kinds, batch=()):
    return [operand(kind, N, seed, batch) for seed, kind in enumerate(kinds)]


@pytest.mark.parametrize("static", [True, False])
@pytest.mark.parametrize(
    "cost", [whitened_density, solved_density, guarded_density, positive_density]
)
def test_gaussian_gradient_is_one_factor_and_its_inverse(cost, static):
    counts = costly(with_gradient(cost), data("Pv"), static)
    assert cubic(counts) == {"cholesky": 1, "cholesky_inverse": 1}


def test_gaussian_gradient_with_several_observations():
    counts = costly(with_gradient(whitened_density), data("PB"))
    assert (counts["cholesky_inverse"], counts["matmul"]) == (1, 1)


def test_gradient_of_a_batch_of_log_determinants():
    cost = lambda a: log_diagonal(tl.cholesky(a @ a.mT + np.eye(N)))
    counts = costly(with_gradient(cost), data("M", (3,)))
    assert counts == {"matmul": 2, "cholesky": 1, "cholesky_inverse": 1}


@pytest.mark.parametrize(
    "cost",
    [
        lambda k, y: pt.sin(tl.cholesky(k) @ y).sum(),
        lambda k, y: (y * pt.log(pt.diagonal(tl.cholesky(k)))).sum(),
        lambda k, y: pt.sin(tl.solve_triangular(tl.cholesky(k), y, lower=True)).sum(),
        lambda k, y: (y * tl.solve_triangular(tl.cholesky(k), y, lower=True) ** 2).sum(),
    ],
)
def test_other_thin_cotangents_take_no_cubic_product(cost):
    assert cubic(costly(with_gradient(cost), data("Pv"))) == {"cholesky": 1, "solve_half": 1}


def masked_density(k, y):
    """The gradient of `whitened_density` in `k`, with products for masks, as PyTensor has it."""
    factor = tl.cholesky(k)
    back = lambda x: tl.solve_triangular(factor.T, x)
    tril = lambda x: x * np.tri(N)
    white = tl.solve_triangular(factor, y, lower=True)
    g = tril(-pt.outer(back(-white), white)) + pt.diag(-1 / pt.diagonal(factor))
    p = factor.T @ g
    s = back(back((tril(p) - pt.diag(pt.diagonal(p) / 2)).T).T)
    return tril(s + s.T) - pt.diag(pt.diagonal(s))


def test_a_written_out_pullback_is_recognized():
    assert cubic(costly(masked_density, data("Pv"))) == {"cholesky": 1, "cholesky_inverse": 1}


def packed(v):
    return pt.zeros((3, 3))[np.tril_indices(3)].set(v[:6])


STRUCTURED = {
    "shared_lu": (
        "Gv",
        with_gradient(lambda a, b: tl.solve(a, b).sum() + tl.solve(a.T, b) @ b),
        {"lu": 1},
    ),
    "lu_for_determinant": (
        "Gv",
        lambda a, b: [tl.solve(a, b), *tl.slogdet(a), tl.det(a.T)],
        {"lu": 1},
    ),
    "no_inverse": (
        "Gv",
        with_gradient(lambda a, b: pt.sin(tl.inv(a) @ b).sum() + b @ tl.inv(a) @ b),
        {"lu": 1},
    ),
    "factor": (
        "Pv",
        lambda a, b: [tl.solve(f := tl.cholesky(a), b), tl.solve(f.T, b), tl.det(f)],
        {"cholesky": 1},
    ),
    "triangle": ("Dv", lambda a, b: [tl.solve(pt.triu(a), b), *tl.slogdet(-pt.tril(a))], {}),
    "diagonal": (
        "vM",
        lambda v, b: [tl.solve(d := pt.diag(v), b), tl.inv(d), tl.det(d), d @ b, b @ d],
        {},
    ),
    "scaled_identity": (
        "vM",
        lambda v, b: [tl.solve(d := v[0] ** 2 * pt.eye(N), b), tl.cholesky(d)],
        {},
    ),
    "indefinite_diagonal": ("v", lambda v: tl.cholesky(pt.diag(v)), {}),
    "factor_of_square": ("v", lambda v: tl.cholesky((f := packed(v)) @ f.T), {}),
    "double_inverse": (
        "GB",
        lambda a, b: [tl.inv(tl.inv(a)), tl.solve(tl.inv(a), b)],
        {"matmul": 1},
    ),
    "determinant_of_inverse": (
        "G",
        lambda a: [tl.det(tl.inv(a)), *tl.slogdet(tl.inv(a))],
        {"lu": 1},
    ),
    "positive_inverse": (
        "P",
        lambda a: tl.solve(a, pt.eye(N), assume_a="pos"),
        {"cholesky": 1, "cholesky_inverse": 1},
    ),
    "low_rank": ("Mv", lambda a, v: a @ (pt.outer(v, v) - pt.outer(a[0], v)).T @ a.T, {}),
    "eigenvalues": (
        "P",
        with_gradient(lambda a: pt.sin(tl.eigvalsh(a)).sum()),
        {"eigh": 1, "matmul": 1},
    ),
    "singular_values": ("T", with_gradient(lambda a: tl.norm(a, "nuc")), {"svd": 1, "matmul": 1}),
    "dense": ("GG", lambda a, b: tl.det(pt.tril(a) + pt.triu(b, 1)), {"lu": 1}),
}


@pytest.mark.parametrize("name", STRUCTURED)
def test_structure_is_used(name):
    kinds, program, expected = STRUCTURED[name]
    assert cubic(costly(program, data(kinds))) == expected


def test_one_matrix_is_factored_and_solved_once_for_a_batch():
    a, b = pt.tensor(shape=(N, N)), pt.tensor(shape=(7, 2, N))
    program = lambda a, b: tl.solve(pt.broadcast_to(a, (7, 2, N, N)), b, b_ndim=1)
    costly(program, [operand("G", N), operand("v", N, batch=(7, 2))])
    nodes = optimize(Graph([a, b], [program(a, b)]), get_mode("FAST_RUN").selection).nodes
    assert {node.outputs[0].ndim for node in nodes if isinstance(node.op, CoreOp)} == {2}


@pytest.mark.parametrize("static", [True, False])
def test_gradient_in_a_shared_matrix_is_one_product(static):
    cost = lambda a, b: pt.sin(tl.solve_triangular(a, b, b_ndim=1)).sum()
    counts = costly(with_gradient(cost), [operand("D", N), operand("v", N, batch=(7, 2))], static)
    assert counts == {"solve_triangular": 2, "matmul": 1}


def test_a_small_system_with_many_columns_becomes_a_batch():
    counts = costly(tl.solve_triangular, [operand("D", 3), operand("M", N)[:3]])
    assert counts == {"vsolve_triangular": 1}


def test_random_expressions_keep_their_values_and_gradients():
    rng = np.random.default_rng(0)

    def matrix(a, v, n, depth):
        if not depth:
            leaves = [a, a.mT, pt.eye(n), pt.diag(v), pt.outer(v, pt.cos(v)), np.tri(n), a * v[0]]
            return pt.as_tensor(leaves[rng.integers(len(leaves))])
        x, y = (matrix(a, v, n, rng.integers(depth)) for _ in range(2))
        safe = 0.2 * pt.tanh(x) / n + pt.eye(n)
        builders = [
            lambda: x @ y,
            lambda: x @ y + x.mT @ y,
            lambda: x * y - y,
            lambda: pt.tril(x) + pt.triu(y, int(rng.integers(-1, 3))),
            lambda: -pt.triu(x).mT / 2,
            lambda: tl.cholesky(x @ x.mT + pt.eye(n)),
            lambda: tl.cholesky(pt.tril(-safe) @ pt.tril(safe).mT * -1),
            lambda: tl.solve(pt.tril(safe).mT, y),
            lambda: tl.solve_triangular(pt.tril(safe), y, trans=1, lower=bool(rng.integers(2))),
            lambda: y @ tl.inv(safe).mT,
            lambda: x * tl.det(pt.triu(y))[..., None, None],
            lambda: x * tl.solve(safe, 2 * v, b_ndim=1)[..., None],
        ]
        return builders[rng.integers(len(builders))]()

    for trial in range(20):
        n, batch = (1, 2, 3, 8)[trial % 4], [(), (1,), (2,)][trial % 3]
        arrays = [operand("S", n, trial, batch), operand("v", n, trial) / 2]
        cost = lambda a, v, n=n: pt.sin(matrix(a, v, n, 3)).sum() + a.sum() + v.sum()
        costly(with_gradient(cost), arrays, static=trial % 5 > 0)


@pytest.mark.parametrize(("n", "batch"), [(2, ()), (4, (11,)), (30, ())])
def test_native_gradients_are_the_interpreter_s(n, batch):
    arrays = [operand("P", n, batch=batch), operand("B", n, batch=batch)]
    k, y = (pt.tensor(shape=(None,) * x.ndim) for x in arrays)
    general = (
        pt.sin(tl.solve(k, y)).sum() + tl.slogdet(k)[1].sum() + pt.sin(tl.cholesky(2 * k)).sum()
    )
    outputs = [*with_gradient(whitened_density)(k, y), *tenfold.grad(general, [k, y])]
    expected = interpret(Graph([k, y], outputs), arrays)
    for result, wanted in zip(tenfold.function([k, y], outputs)(*arrays), expected, strict=True):
        assert_allclose(result, wanted, rtol=1e-9, atol=1e-12)


def test_a_product_of_empty_matrices_is_not_regrouped_for_ever():
    a, b = pt.matrix(), pt.matrix()
    assert tenfold.function([a, b], b @ (a @ a))(np.zeros((0, 0)), np.zeros((9, 0))).shape == (9, 0)
