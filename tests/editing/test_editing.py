"""Replacing variables, and users' own rules."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import tenfold
import tenfold.tensor as pt
from tenfold.compile.mode import FAST_COMPILE
from tenfold.editing import (
    FunctionGraph,
    clone_replace,
    equal_computations,
    explicit_graph_inputs,
    graph_replace,
    node_rewriter,
    register_canonicalize,
    register_specialize,
    rewrite_graph,
)
from tenfold.rewrite import RewriteError

pytestmark = pytest.mark.usefixtures("forget_registered_rules")

x, y, z = pt.dvector("x"), pt.dvector("y"), pt.dvector("z")


def test_equal_computations():
    assert equal_computations([pt.exp(x) + 1], [pt.exp(x) + 1])
    assert not equal_computations([pt.exp(x) + 1], [pt.exp(x) + 2])
    assert not equal_computations([pt.exp(x)], [pt.exp(y)])
    assert equal_computations([pt.exp(x)], [pt.exp(y)], [x], [y])
    assert equal_computations([pt.constant([1.0, np.nan])], [np.array([1, np.nan])])


def test_explicit_inputs_leave_out_constants_and_shared_variables():
    assert list(explicit_graph_inputs(x * 2 + tenfold.shared(1.0) + y)) == [x, y]


def test_graph_replace_shares_what_it_does_not_change():
    left = pt.exp(x)
    result = graph_replace(left + pt.sin(y), {y: z})
    assert result.owner.inputs[0] is left
    assert equal_computations([result], [left + pt.sin(z)])


def test_graph_replace_swaps_inputs_and_follows_dependent_replacements():
    assert equal_computations([graph_replace(x - y, {x: y, y: x})], [y - x])
    inner = pt.exp(x)
    outer = pt.sin(inner)
    result = graph_replace(outer + inner, {inner: z, outer: pt.cos(inner)})
    assert equal_computations([result], [pt.cos(z) + z])


def test_graph_replace_refuses_unused_and_ill_typed_replacements():
    with pytest.raises(ValueError, match="not used"):
        graph_replace(pt.exp(x), {y: z})
    assert equal_computations([graph_replace(pt.exp(x), {y: z}, strict=False)], [pt.exp(x)])
    with pytest.raises(TypeError, match="cannot replace x"):
        graph_replace(pt.exp(x), {x: pt.dmatrix()})


def test_clone_replace_copies_every_node_and_may_change_types():
    out = pt.exp(x) + y
    copy = clone_replace(out, {y: [1.0, 2.0]})
    assert copy.owner.inputs[0] is not out.owner.inputs[0]
    assert copy.type.shape == (2,)
    assert clone_replace(out, {y: pt.dmatrix()}, rebuild_strict=False).ndim == 2


def test_function_graph_knows_its_readers():
    shared_term = pt.exp(x)
    out = shared_term * shared_term
    fgraph = FunctionGraph([x], [out], clone=False)
    assert fgraph.clients[shared_term] == [(out.owner, 0), (out.owner, 1)]
    assert fgraph.clients[out] == [("output", 0)]
    assert fgraph.toposort() == [shared_term.owner, out.owner]
    assert not fgraph.clone().apply_nodes & fgraph.apply_nodes


def test_variables_found_before_an_edit_can_be_named_after_it():
    first = pt.exp(x)
    second = pt.sin(first)
    fgraph = FunctionGraph([x, y], [second + 1], clone=False)
    fgraph.replace(first, pt.log(y))
    fgraph.replace(second, second * 2)
    assert equal_computations(fgraph.outputs, [pt.sin(pt.log(y)) * 2 + 1])


def test_refused_replacement_changes_nothing():
    inner = pt.exp(x)
    out = inner + 1
    fgraph = FunctionGraph([x], [out], clone=False)
    with pytest.raises(TypeError, match="cannot replace"):
        fgraph.replace_all([(inner, x), (out, x.astype("float32"))])
    with pytest.raises(ValueError, match="y is needed"):
        fgraph.replace(inner, y)
    assert fgraph.outputs == [out]
    fgraph.replace(inner, y, import_missing=True)
    assert fgraph.inputs == [x, y]


def test_replaced_variable_does_not_return_through_a_shape():
    inner = x[x > 0]
    fgraph = FunctionGraph([x, y], [pt.zeros_like(inner) + inner.shape[0]], clone=False)
    fgraph.replace(inner, y)
    f = tenfold.function([x, y], fgraph.outputs[0], mode="FAST_COMPILE", on_unused_input="ignore")
    assert_allclose(f([1.0], [5.0, 6.0, 7.0]), [3, 3, 3])


def test_rewritten_graph_keeps_its_composites_and_its_derivative():
    cost = rewrite_graph(pt.log(1 + pt.exp(x * y / y)).sum(), include=("canonicalize", "stabilize"))
    assert equal_computations([cost], [pt.softplus(x).sum()])
    assert_allclose(tenfold.function([x], tenfold.grad(cost, x), mode="FAST_COMPILE")([0.0]), [0.5])


@pytest.mark.parametrize("count", [2, 5, 60])
def test_stacked_scalars_can_be_rewritten_and_then_differentiated(count):
    scalars = [pt.dscalar() for _ in range(count)]
    cost = rewrite_graph((pt.diff(pt.stack([2 * s for s in scalars])) ** 2).sum())
    point = np.random.default_rng(0).normal(size=count)
    f = tenfold.function(scalars, tenfold.grad(cost, scalars), mode="FAST_COMPILE")
    assert_allclose(f(*point), -8 * np.diff(np.pad(np.diff(point), 1)), atol=1e-12)


def test_registered_rule_runs_in_its_stage_and_sees_clients():
    @register_specialize
    @node_rewriter([pt.sin(x).owner.op])
    def lone_sine_is_cosine(fgraph, node):
        return [pt.cos(node.inputs[0])] if len(fgraph.clients[node.outputs[0]]) == 1 else None

    def run(output, mode):
        return tenfold.function([x], output, mode=mode)([0.0])

    special = FAST_COMPILE.including("specialize")
    assert special.settled().selection.extra and not FAST_COMPILE.settled().selection.extra
    assert run(pt.sin(x), special) == 1
    assert run(pt.sin(x) + pt.exp(pt.sin(x)), special) == 1
    assert run(pt.sin(x), FAST_COMPILE) == 0
    assert run(pt.sin(x), special.excluding("lone_sine_is_cosine")) == 0


@pytest.mark.parametrize(
    ("result", "fault"),
    [
        (lambda node: [node.inputs[0].astype("float32")], "gave the wrong type"),
        (lambda node: node.inputs[0], "returned x, not a list"),
        (lambda node: [pt.sin(node.inputs[0])], "does not stop"),
        (lambda node: [pt.sin(node.outputs[0]) + pt.sin(node.inputs[0] + 1)], "does not stop"),
        (lambda node: [1 / 0], "raised ZeroDivisionError"),
        (lambda node: [y], "needs y"),
    ],
)
def test_faulty_rule_is_an_error_that_names_it(result, fault):
    @register_canonicalize
    @node_rewriter([type(pt.sin(x).owner.op)])
    def faulty(fgraph, node):
        return result(node)

    with pytest.raises(RewriteError, match=f"faulty {fault}"):
        rewrite_graph(pt.sin(x))


def test_rule_can_be_applied_without_registering_it():
    @node_rewriter(None)
    def drop_exp(fgraph, node):
        return list(node.inputs) if node.op.name == "exp" else None

    assert rewrite_graph(pt.exp(pt.exp(x)), include=(), custom_rewrite=drop_exp) is x


def test_rewriting_by_hand_keeps_what_the_user_said_of_derivatives():
    cost = rewrite_graph((tenfold.gradient.zero_grad(x) * x).sum())
    assert_allclose(tenfold.function([x], tenfold.grad(cost, x), mode="FAST_COMPILE")([3.0]), [3])


def test_a_type_takes_a_variable_whose_lengths_it_can_check():
    pair = pt.TensorType("float64", (2,))
    checked = pair.filter_variable(x)
    assert checked.type == pair and x.type.filter_variable(checked) is checked
    assert_allclose(pair.filter_variable([1, 2]).data, [1, 2])
    with pytest.raises(ValueError, match="lengths"):
        checked.eval({x: [1.0]}, mode="FAST_COMPILE")
    with pytest.raises(TypeError, match="cannot be made"):
        pair.filter_variable(pt.fvector())
