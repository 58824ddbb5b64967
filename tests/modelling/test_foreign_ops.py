"""Subclasses, ops in Python, their own gradients, and what NumPy allows of PyTensor's ops."""

import numpy as np
import pymc as pm
import pytensor
import pytensor.scalar as ps
import pytensor.tensor as pt
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pymc_checks import InPython, agree, performed, translated
from pytensor import ifelse, sparse
from pytensor.compile.builders import OpFromGraph
from pytensor.gradient import disconnected_grad, grad_clip, grad_scale, zero_grad
from pytensor.graph.op import Op
from pytensor.tensor.elemwise import Elemwise
from pytensor.tensor.extra_ops import CumOp
from pytensor.tensor.random.basic import NormalRV
from scipy import special, stats

import tenfold
from tenfold.gradient import NullTypeGradError
from tenfold.pymc.translate import rules

x, m = pt.dvector("x"), pt.dmatrix("m")
POINT = np.array([0.4, 1.7, -2.2])
# The name under which each release asks an op for its derivative.
PULLBACK = "pullback" if hasattr(Op, "pullback") else "L_op"
FLOATING = [] if PULLBACK == "pullback" else [ps.upgrade_to_float]  # how a scalar op is made


def function(*args, **kwargs):
    return pytensor.function(*args, mode="TENFOLD", **kwargs)


def our_gradient(cost, variable=x, point=POINT):
    """As the sampler takes it: of the translated graph."""
    graph = translated([variable], [cost])
    gradient = tenfold.grad(graph.outputs[0], graph.inputs[0], disconnected_inputs="ignore")
    return tenfold.function(list(graph.inputs), gradient, on_unused_input="ignore")(point)


def straight_through(base):
    return type("Straight", (base,), {PULLBACK: lambda self, inputs, outputs, given: list(given)})


def test_a_subclass_is_differentiated_by_its_own_rule():
    rounding = Elemwise(straight_through(ps.Floor)(*FLOATING))
    wrapped = straight_through(OpFromGraph)([x], [pt.floor(x)])
    for op, values in [
        (straight_through(CumOp)(axis=0), POINT.cumsum()),
        (rounding, np.floor(POINT)),
        (wrapped, np.floor(POINT)),
    ]:
        assert_allclose(our_gradient((op(2 * x / 2) ** 2).sum()), 2 * values)
    assert performed(translated([x], [wrapped(x)])) == []


def test_a_stated_gradient_holds_in_loops_and_batches_and_the_values_stay_native():
    keyword = "pullback" if PULLBACK == "pullback" else "lop_overrides"
    a = pt.dscalar()
    op = OpFromGraph([a], [pt.floor(a)], **{keyword: lambda inputs, _, given: [3 * given[0]]})
    looped = pytensor.scan(op, [x], return_updates=False)
    for mapped in (looped, pt.vectorize(op, "()->()")(x)):
        assert performed(translated([x], [mapped])) == []
        assert_allclose(our_gradient((mapped**2).sum()), 6 * np.floor(POINT))


def test_hints_and_truncated_loops_shape_our_gradient():
    cost = grad_clip(x, -1, 1) ** 2 + grad_scale(x, 5) + zero_grad(x) + disconnected_grad(x)
    assert_allclose(our_gradient(cost.sum()), np.clip(2 * POINT, -1, 1) + 5)
    options = {"truncate_gradient": 2, "return_updates": False}
    totals = pytensor.scan(lambda u, total: total + u, [x], [pt.zeros(())], **options)
    assert_array_equal(our_gradient(totals[-1]), [0, 1, 1])


def test_beside_an_op_in_python_the_gradient_is_still_ours():
    """PyTensor's has a NaN from the side of the switch that is not taken."""
    copy = InPython()(x)
    assert performed(translated([x], [copy]))
    cost = (copy * pt.switch(x > 0, pt.sqrt(x), 0)).sum()
    assert_allclose(our_gradient(cost), 1.5 * np.sqrt(np.maximum(POINT, 0)))


def test_a_gradient_passes_through_sparse_matrices_and_a_branch_between_them():
    first, second = sparse.csr_from_dense(m), sparse.csr_from_dense(3 * m)
    chosen = sparse.dense_from_sparse(ifelse(m[0, 0] > 0, first, second))
    point = np.array([[-1.0, 2], [3, 4]])
    assert_array_equal(function([m], chosen)(point), 3 * point)
    dense = sparse.dense_from_sparse(sparse.transpose(second))
    assert_allclose(our_gradient((dense**2).sum() + m.sum(), m, point), 18 * point + 1)


def test_an_op_with_no_gradient_says_so_and_is_no_obstacle_to_others():
    class Halved(Op):
        itypes, otypes = [pt.dvector], [pt.dscalar]

        def perform(self, node, inputs, outputs):
            outputs[0][0] = inputs[0].sum(keepdims=True) / 2  # an axis too many, as PyTensor allows

    assert_allclose(our_gradient(x.sum() * Halved()(disconnected_grad(x))), [POINT.sum() / 2] * 3)
    with pytest.raises((NotImplementedError, NullTypeGradError)):
        our_gradient(Halved()(x))


def test_a_subclass_or_an_instance_that_computes_otherwise_runs_its_own_code():
    class Doubled(OpFromGraph):
        def perform(self, node, inputs, outputs):
            outputs[0][0] = 2 * inputs[0]

    class Shifted(ps.Exp):
        nfunc_spec = None

        def impl(self, value):
            return value + 1

    class Thunked(CumOp):
        def make_thunk(self, node, storage_map, *_, **__):
            (source,), (target,) = (
                [storage_map[v] for v in vs] for vs in (node.inputs, node.outputs)
            )
            return lambda: target.__setitem__(0, -source[0])

    patched = CumOp(axis=0, mode="mul")
    patched.perform = lambda node, inputs, outputs: outputs[0].__setitem__(0, inputs[0] ** 2)
    ops = [Doubled([x], [x + 1]), Elemwise(Shifted(*FLOATING)), Thunked(axis=0), patched]
    expected = [2 * POINT, POINT + 1, -POINT, POINT**2]
    assert_allclose(function([x], [op(x) for op in ops])(POINT), expected)


def test_a_draw_is_what_its_name_and_its_class_make_it():
    class Constantly(NormalRV):
        def rng_fn(self, rng, loc, scale, size):
            return np.full(size, 7.0)

    rng = pytensor.shared(np.random.default_rng(0))
    nodes = [op.make_node(rng, (4,), 0.0, 1.0) for op in (NormalRV(name="laplace"), Constantly())]
    laplace, sevens = function([], [node.outputs[1] for node in nodes])()
    assert_array_equal(laplace, np.random.default_rng(0).laplace(size=4))
    assert_array_equal(sevens, 7)


def test_an_op_with_a_property_that_its_rule_does_not_know_runs_in_python(monkeypatch):
    running = CumOp(axis=0)(x)
    monkeypatch.setattr(CumOp, "__props__", (*CumOp.__props__, "reverse"))
    rules._rule_for.cache_clear()
    try:
        assert rules.rule_for(running.owner.op) is None
    finally:
        rules._rule_for.cache_clear()


def test_reductions_accumulate_in_their_own_dtype():
    small = pt.bvector()
    outputs = [x.sum(dtype="float32", acc_dtype="float64"), x.sum(dtype="int64")]
    outputs += [(x * 1e25).prod(dtype="float32", acc_dtype="float64") / 1e30]
    outputs += [small.sum(dtype="float64", acc_dtype="int8"), small.prod(acc_dtype="int16")]
    agree({x: [1e8 + 1.5, -1e8, 1e-80, 0.6], small: [100, 100, 100]}, outputs)


def test_imaginary_parts_are_kept():
    z, a = pt.zvector(), pt.zmatrix()
    values, hermitian = np.array([1 + 2j, 0.5 - 1j]), np.array([[2, 1 - 1j], [1 + 1j, 3]])
    names = ["erf", "gamma", "digamma"]
    outputs = [getattr(pt, name)(z) for name in names] + [pt.sort(z), z.max()]
    *results, w, v = function([z, a], [*outputs, *pt.linalg.eigh(a)])(values, hermitian)
    assert_allclose(results[:3], [getattr(special, name)(values) for name in names])
    assert_array_equal(np.r_[tuple(results[3:])], [*np.sort(values), values.max()])
    assert_allclose(hermitian @ v, v * w)
    la = pt.linalg
    outputs = [z.sum(), z.prod(), z.cumsum(), a @ z, pt.exp(z) ** z, abs(z)]
    outputs += [la.det(a), la.inv(a), la.cholesky(a), la.cholesky(a, lower=False), la.solve(a, z)]
    outputs += [la.solve(a, z, assume_a=kind) for kind in ("sym", "her", "pos")]
    outputs += [la.cho_solve((a, lower), z) for lower in (True, False)]
    outputs += [la.solve_triangular(a, z), la.expm(a), la.pinv(a), pt.signal.convolve1d(z, z)]
    agree({z: values, a: hermitian}, outputs)


@pytest.mark.parametrize("lengths", [(2, 1, 3), (1, 1, 1), (0, 1, 3)])
def test_indices_and_written_values_broadcast_as_they_run(lengths):
    i, j, y = pt.lmatrix("i"), pt.lmatrix("j"), pt.dmatrix("y")
    rows, one, columns = lengths
    given = {m: np.arange(12).reshape(3, 4), y: np.full((one, one), 0.5)}
    given |= {i: np.arange(rows)[:, None], j: np.arange(columns)[None]}
    outputs = [m[i, j], m[i, j].inc(y), m[i, j].set(y), m[1:].set(y), m[:, 1:3].inc(y)]
    outputs += [pt.choose(i, m), pt.choose(j, m[:, None, :1]), pt.ravel_multi_index((i, j), (3, 4))]
    outputs += [m[pt.eq(pt.arange(m.shape[0]), 1), j[0]]]
    agree(given, [*outputs, pt.repeat(m, j[0, :1] + 2, axis=1)], native=rows == 2)


def test_lengths_that_do_not_broadcast_are_still_refused():
    i, j = pt.lvector(), pt.lvector()
    with pytest.raises(ValueError, match="do not fit"):
        function([m, i, j], m[i, j])(np.eye(3), [0, 1], [0, 1, 2])


def test_parameters_of_draws_broadcast_as_they_run():
    means, spread = pytensor.shared(np.array([0.0, 10, 20])), pytensor.shared(np.array([1e-6]))
    draws = [
        pm.Normal.dist(means, spread),
        pm.Normal.dist(means, spread, size=(2, 3)),
        pm.TruncatedNormal.dist(means, spread, lower=-1),
        pm.SkewNormal.dist(mu=means, sigma=1e-6, alpha=3),
        *(
            pm.MvNormal.dist(means, pt.diag(means * 0 + 1e-12), method=method)
            for method in ("cholesky", "svd", "eigh")
        ),
    ]
    for result in pm.draw(draws, random_seed=1, mode="TENFOLD"):
        assert_allclose(result - [0, 10, 20], 0, atol=1e-4)


def test_a_generator_with_named_dimensions_draws_and_advances():
    named = pytest.importorskip("pytensor.xtensor.random.variable")
    rng = named.shared_rng(seed=1)
    following, draws = rng.normal(2, 0.5, extra_dims={"site": 400})
    compiled = function([], draws, updates={rng: following})
    first, second = compiled(), compiled()
    assert stats.kstest(first, stats.norm(2, 0.5).cdf).pvalue > 1e-3 and (first != second).all()


def test_lengths_that_cannot_fit_raise_only_in_the_branch_that_is_taken():
    fixed, c = pt.tensor(shape=(3,)), pt.lscalar()
    graph = translated([fixed, c], [ifelse(c, fixed[fixed.shape.sum() + 2], fixed[0])])
    compiled = tenfold.function(list(graph.inputs), graph.outputs[0])
    assert compiled(POINT, 0) == POINT[0] and performed(graph) == []
    with pytest.raises(IndexError, match="out of bounds"):
        compiled(POINT, 1)


def test_a_fault_in_a_rule_is_an_error(monkeypatch):
    def broken(*_, **__):
        raise TypeError("a fault")

    monkeypatch.setattr("tenfold.tensor.argmax", broken)
    with pytest.raises(TypeError, match="a fault"):
        translated([x], [x.argmax()])
