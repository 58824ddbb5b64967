"""PyTensor's rewriter classes and databases. Many rules here are false, so that firing shows."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from tenfold.graph.basic import equal_computations
from tenfold.graph.features import ReplaceValidate
from tenfold.graph.rewriting.basic import (
    EquilibriumGraphRewriter,
    GraphRewriter,
    MergeOptimizer,
    NodeRewriter,
    PatternNodeRewriter,
    SubstitutionNodeRewriter,
    WalkingGraphRewriter,
    copy_stack_trace,
    in2out,
)
from tenfold.graph.rewriting.db import EquilibriumDB, SequenceDB
from tenfold.graph.rewriting.unify import OpPattern
from tenfold.tensor.rewriting.basic import register_specialize
from tenfold.tensor.rewriting.blockwise import blockwise_of

import tenfold
import tenfold.tensor as pt
from tenfold.compile import FAST_COMPILE, FAST_RUN, Mode, optdb
from tenfold.graph import FunctionGraph, Op, RewriteDatabaseQuery, graph_rewriter, node_rewriter
from tenfold.rewrite import RewriteError
from tenfold.tensor import linalg

pytestmark = pytest.mark.usefixtures("forget_registered_rules")

x, y, a, b = pt.dvector("x"), pt.dvector("y"), pt.dmatrix("a"), pt.dmatrix("b")
POINT, MATRIX = np.array([0.25, 0.5]), np.array([[4.0, 1.0], [2.0, 3.0]])
ON_NUMPY = Mode("py", "fast_run")
SIN_TO_COS, COS_TO_TAN = (
    SubstitutionNodeRewriter(pt.sin, pt.cos),
    SubstitutionNodeRewriter(pt.cos, pt.tan),
)


class Cancel(GraphRewriter):
    """`x * y / y` is `x`, in the manner of PyTensor's own: it walks while it edits."""

    def add_requirements(self, fgraph):
        fgraph.attach_feature(ReplaceValidate())

    def apply(self, fgraph):
        for node in fgraph.toposort():
            if node in fgraph.apply_nodes and node.op == pt.true_div and fgraph.clients[node.out]:
                above, below = node.inputs
                if above.owner and above.owner.op == pt.mul and above.owner.inputs[1] is below:
                    fgraph.replace_validate(node.out, above.owner.inputs[0])


def rewritten(rewriter, *outputs):
    fgraph = FunctionGraph(None, outputs, clone=False)
    rewriter.rewrite(fgraph)
    return fgraph.outputs


def becomes(rewriter, output, expected):
    return equal_computations(rewritten(rewriter, output), [expected])


def sine(mode=ON_NUMPY):
    return tenfold.function([x], pt.sin(x), mode=mode)(POINT)


def test_graph_rewriter_may_go_on_with_nodes_found_before_an_edit():
    assert becomes(Cancel(), pt.exp(pt.sin(x * y / y) * y / y), pt.exp(pt.sin(x)))


def test_merging_lets_a_rule_see_equal_values_and_equilibrium_repeats_both():
    output = x * pt.exp(y * x / x) / pt.exp(y)
    assert becomes(Cancel(), output, x * pt.exp(y) / pt.exp(y))
    assert becomes(EquilibriumGraphRewriter([Cancel(), MergeOptimizer()]), output, x)


def test_walking_goes_on_to_new_nodes_unless_told_not_to():
    class Doubling(NodeRewriter):
        def tracks(self):
            return [pt.exp]

        def transform(self, fgraph, node):
            return copy_stack_trace(node.outputs, [pt.exp(node.inputs[0] * 2)])

    assert becomes(in2out(SIN_TO_COS, COS_TO_TAN), pt.sin(x), pt.tan(x))
    assert becomes(WalkingGraphRewriter(Doubling(), ignore_newtrees=True), pt.exp(x), pt.exp(x * 2))
    with pytest.raises(RewriteError, match="Doubling does not stop"):
        rewritten(WalkingGraphRewriter(Doubling()), pt.exp(x))


NAMED_X = {"pattern": "v", "constraint": lambda v: v.name == "x"}
s, narrow, single = pt.dscalar("s"), pt.tensor("n", shape=(1,)), pt.fvector("f")
CANCEL = (pt.true_div, (pt.mul, "v", "w"), "w"), "v"


@pytest.mark.parametrize(
    ("patterns", "output", "expected"),
    [
        (CANCEL, x * y / y, x),
        (CANCEL, x * y / x, None),
        (CANCEL, s * y / y, None),
        (CANCEL, narrow * y / y, None),
        (((pt.abs, (pt.pow, "v", 2)), (pt.pow, "v", 2)), abs(x**2), x**2),
        (((pt.abs, (pt.pow, "v", 2)), (pt.pow, "v", 2)), abs(x**3), None),
        (((pt.exp, NAMED_X), (pt.add, "v", 1)), pt.exp(x) * pt.exp(y), (x + 1) * pt.exp(y)),
        (((pt.exp, "v"), lambda fgraph, node, bound: -bound["v"]), pt.exp(x), -x),
        (((pt.exp, "v"), lambda fgraph, node, bound: None), pt.exp(x), None),
        (((pt.exp, "v"), (pt.gt, "v", 0)), pt.exp(single), (single > 0).astype("float32")),
        (
            ((linalg.MatrixInverse(), (linalg.MatrixInverse, "m")), "m"),
            linalg.inv(linalg.inv(a)),
            a,
        ),
    ],
)
def test_patterns(patterns, output, expected):
    rewriter = in2out(PatternNodeRewriter(*patterns))
    assert becomes(rewriter, output, output if expected is None else expected)


def test_pattern_spares_a_value_that_something_else_reads():
    product = x * y
    for allowed in (False, True):
        rewriter = in2out(PatternNodeRewriter(*CANCEL, allow_multiple_clients=allowed))
        assert (rewritten(rewriter, product / y, product)[0] is x) == allowed


def test_databases_choose_by_tag_and_order_by_position():
    inner, outer = EquilibriumDB(), SequenceDB()
    outer.register("second", in2out(COS_TO_TAN), "all", "late", position=2)
    outer.register("inner", inner, "all", position=1)
    inner.register("first", SIN_TO_COS, "all")
    assert becomes(outer.query("+all"), pt.sin(x), pt.tan(x))
    assert becomes(outer.query("+all", "-late"), pt.sin(x), pt.cos(x))
    assert becomes(outer.query("+all", "&late"), pt.sin(x), pt.sin(x))
    assert becomes(outer.query("+inner"), pt.sin(x), pt.cos(x))
    assert becomes(outer.query("+all", inner=RewriteDatabaseQuery([])), pt.sin(x), pt.sin(x))
    cut_off = RewriteDatabaseQuery(["all"], position_cutoff=2)
    assert becomes(outer.query(cut_off), pt.sin(x), pt.cos(x))
    assert outer["inner"] is inner and "second" in outer and "third" not in outer


def test_tags_decide_the_modes_in_which_a_registered_rule_runs():
    optdb["canonicalize"].register("on_request", SIN_TO_COS)
    assert_allclose(sine(), np.sin(POINT))
    assert_allclose(sine(ON_NUMPY.including("on_request")), np.cos(POINT))
    optdb["canonicalize"].register("mine", SIN_TO_COS, "fast_run", "risky")
    assert_allclose(sine(), np.cos(POINT))
    assert_allclose(sine(ON_NUMPY.requiring("risky")), np.cos(POINT))
    query = RewriteDatabaseQuery(["fast_run"])
    assert_allclose(sine(Mode("py", query)), np.cos(POINT))
    others = [ON_NUMPY.excluding(name) for name in ("risky", "mine", "canonicalize")]
    others += [FAST_COMPILE, ON_NUMPY.requiring("stabilize"), Mode("py", query.excluding("risky"))]
    for mode in others:
        assert_allclose(sine(mode), np.sin(POINT))


@pytest.mark.parametrize(("position", "sees_log1p"), [(0.5, False), (1.7, True), ("last", True)])
def test_position_decides_whether_a_graph_rewriter_sees_the_simplified_graph(position, sees_log1p):
    seen = []
    look = graph_rewriter(lambda fgraph: seen.append(fgraph.outputs[0].owner.op == pt.log1p))
    optdb.register("look", look, "fast_run", position=position)
    tenfold.function([x], pt.log(1 + x), mode=ON_NUMPY)(POINT)
    assert seen == [sees_log1p]


def test_a_database_within_optdb_runs_what_it_gains_later():
    mine = SequenceDB()
    optdb.register("mine", mine, "fast_run", position=0.5)
    mine.register("swap", in2out(SIN_TO_COS), "fast_run")
    assert_allclose(sine(), np.cos(POINT))
    assert_allclose(sine(ON_NUMPY.excluding("swap")), np.sin(POINT))


def test_a_graph_rewriter_reaches_loops_and_keeps_the_checks():
    optdb.register("swap", in2out(SIN_TO_COS), "fast_run", position=0)
    steps = tenfold.scan(pt.sin, outputs_info=x, n_steps=2, return_updates=False)
    f = tenfold.function([x, y], [steps[-1], (pt.sin(x) + y).shape], mode=ON_NUMPY)
    assert_allclose(f(POINT, POINT)[0], np.cos(np.cos(POINT)))
    with pytest.raises(ValueError, match="lengths"):
        f(POINT, np.ones(3))


def test_no_function_gets_code_made_under_other_rules():
    def native():
        return tenfold.function([x], pt.sin(x))

    earlier = native()
    assert_allclose(native()(POINT), np.sin(POINT))
    for op, expected in [(pt.cos, np.cos), (pt.tan, np.tan)]:  # one name, and two meanings
        register_specialize(SubstitutionNodeRewriter(pt.sin, op), name="mine")
        assert_allclose(native()(POINT), expected(POINT))
    assert_allclose(sine(FAST_RUN.excluding("mine").register(SIN_TO_COS)), np.cos(POINT))
    assert_allclose(sine(FAST_RUN.excluding("mine")), np.sin(POINT))
    assert_allclose(earlier(POINT), np.sin(POINT))
    assert "sin" in tenfold.explain(earlier).kernels[0].ops


def test_a_query_of_optdb_rewrites_by_hand_or_makes_a_mode():
    stable = optdb.query("+stabilize")
    assert becomes(stable, pt.log(1 + x), pt.log1p(x))
    assert becomes(optdb["stabilize"].query("+fast_run"), pt.log(1 + x), pt.log1p(x))
    assert becomes(optdb["log1p_of_exp"], pt.log1p(pt.exp(x)), pt.softplus(x))
    assert tenfold.function([x], pt.log(1 + x), mode=Mode("py", stable))([1e-30]) == 1e-30
    assert_allclose(sine(Mode("py", in2out(SIN_TO_COS))), np.cos(POINT))


def test_op_classes_build_what_their_functions_do():
    square, column = MATRIX @ MATRIX.T, MATRIX[:, 0]
    cases = [
        (linalg.Cholesky()(square), np.linalg.cholesky(square)),
        (linalg.Cholesky(lower=False)(square), np.linalg.cholesky(square).T),
        (linalg.Solve(b_ndim=1)(MATRIX, column), [1, 0]),
        (linalg.Solve(assume_a="pos", lower=True, b_ndim=2)(np.tril(square), square), np.eye(2)),
        (linalg.Solve(assume_a="sym", b_ndim=2)(np.triu(square), square), np.eye(2)),
        (linalg.SolveTriangular(b_ndim=2)(MATRIX, np.triu(MATRIX)), np.eye(2)),
        (linalg.SolveTriangular(lower=True, unit_diagonal=True, b_ndim=1)(MATRIX, column), [4, -6]),
        (linalg.MatrixInverse()(MATRIX), np.linalg.inv(MATRIX)),
        (linalg.Det()(MATRIX), 10),
        (pt.Dot()(pt.constant(MATRIX), pt.constant(MATRIX.T)), square),
        (pt.Sum(axis=0)(MATRIX), [6, 4]),
        (pt.CumOp(1, "mul")(pt.constant(MATRIX)), [[4, 4], [2, 6]]),
        (
            pt.DimShuffle(input_ndim=2, new_order=(1, "x", 0))(pt.constant(MATRIX)),
            MATRIX.T[:, None],
        ),
    ]
    for output, expected in cases:
        assert_allclose(output.eval(mode="FAST_COMPILE"), expected, atol=1e-12)


def test_op_classes_name_only_nodes_with_their_meaning():
    def tracks(name, output):
        return node_rewriter([name])(lambda fgraph, node: True).transform(None, output.owner)

    stack, positive = pt.dtensor3(), linalg.solve(a, b, assume_a="pos")
    assert isinstance(positive.owner.op, linalg.Solve) and not isinstance(pt.exp, linalg.Solve)
    assert tracks(OpPattern(linalg.Solve, assume_a="pos", b_ndim=2), positive)
    assert not tracks(OpPattern(linalg.Solve, assume_a="gen"), positive)
    assert not tracks(linalg.Solve, linalg.solve(a, b, transposed=True))
    assert not tracks(linalg.SolveTriangular, linalg.solve_triangular(a, b, trans=1))
    assert tracks(linalg.Cholesky, linalg.cholesky(a))
    assert not tracks(linalg.Cholesky, linalg.cholesky(stack))
    assert tracks(blockwise_of(OpPattern(linalg.Cholesky, lower=True)), linalg.cholesky(stack))
    assert tracks(OpPattern(pt.Sum, axis=(1,)), a.sum(-1))
    assert tracks(OpPattern(pt.CumOp, mode="add", axis=0), x.cumsum())
    assert tracks(OpPattern(pt.DimShuffle, new_order=("x", 0)), x[None])


def test_a_rule_on_an_op_class_takes_part_in_a_native_function():
    @register_specialize
    @node_rewriter([blockwise_of(linalg.Det)])
    def all_are_diagonal(fgraph, node):
        assert node.op.core_op == linalg.Det()
        return [pt.diagonal(node.inputs[0], axis1=-2, axis2=-1).prod(-1)]

    assert tenfold.function([a], linalg.det(a))(MATRIX) == 12


def registered_and_run(function):
    optdb.register("faulty", graph_rewriter(function), "fast_run")
    return sine()


class Watcher:
    def on_prune(self, fgraph, node, reason):
        raise AssertionError


@pytest.mark.parametrize(
    ("attempt", "error", "message"),
    [
        (lambda: registered_and_run(lambda g: 1 / 0), RewriteError, "faulty raised ZeroDiv"),
        (lambda: registered_and_run(lambda g: g.outputs.clear()), RewriteError, "its outputs"),
        (lambda: registered_and_run(lambda g: g.replace(g.outputs[0], y)), RewriteError, "y is"),
        (lambda: optdb.register("log1p_of_exp", Cancel()), ValueError, "named log1p_of_exp"),
        (lambda: optdb.register("mine", Cancel(), 0.5), TypeError, "position="),
        (lambda: optdb.register("mine", print), TypeError, "expected a rewriter"),
        (lambda: optdb.query("fast_run"), ValueError, "start with"),
        (lambda: optdb.query("+fast_rum"), ValueError, "did you mean 'fast_run'"),
        (lambda: WalkingGraphRewriter(Cancel()), TypeError, "Cancel rewrites graphs"),
        (lambda: PatternNodeRewriter((pt.exp, "v"), "w"), ValueError, "uses 'w'"),
        (lambda: PatternNodeRewriter((pt.sum, "v"), "v"), TypeError, "tracks ops"),
        (lambda: FunctionGraph([x], [x], features=[Watcher()]), TypeError, "Watcher.on_prune"),
        (lambda: type("Mine", (linalg.Det,), {}), TypeError, "Det cannot be subclassed"),
        (
            lambda: rewritten(
                EquilibriumGraphRewriter([in2out(SIN_TO_COS), graph_rewriter(grow)]), pt.sin(x)
            ),
            RewriteError,
            "grow does not stop",
        ),
        (
            lambda: pickle.dumps(tenfold.function([x], x, mode=FAST_RUN.register(Cancel()))),
            TypeError,
            "its mode holds Cancel",
        ),
    ],
)
def test_misuse_is_named(attempt, error, message):
    with pytest.raises(error, match=message):
        attempt()


def grow(fgraph):
    fgraph.replace(fgraph.outputs[0], pt.exp(fgraph.outputs[0]))


def test_blockwise_of_names_a_users_op_in_a_batch():
    class Reversed(Op):
        __props__, itypes, otypes = (), [pt.dvector], [pt.dvector]

    rule = node_rewriter([blockwise_of(Reversed)])(lambda g, node: [node.inputs[0][..., ::-1]])
    batched = tenfold.extend.Blockwise(Reversed(), signature="(n)->(n)")(a)
    assert becomes(rule, batched, a[..., ::-1]) and becomes(rule, Reversed()(x), x[::-1])
