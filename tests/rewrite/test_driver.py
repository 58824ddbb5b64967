"""Folding, provenance, errors, selections and modes."""

import pickle

import numpy as np
import pytest
from golden import checked, closed, op_counts

import tenfold
import tenfold.tensor as pt
from tenfold.compile.mode import FAST_COMPILE, FAST_RUN, Mode, get_mode
from tenfold.graph.frozen import Graph
from tenfold.graph.interpreter import interpret
from tenfold.graph.traversal import ancestors
from tenfold.ops.trigonometric import Sin
from tenfold.rewrite import RewriteError, Selection, optimize, stabilized
from tenfold.rewrite.driver import Sweep
from tenfold.rewrite.registry import RULES, Rule


def test_constants_fold_whatever_the_selection_but_never_into_a_large_array():
    x = pt.tensor(shape=(500, 500))
    grid = pt.arange(500.0)[:, None] * pt.ones((500, 500))
    graph = checked(closed(x * pt.exp(pt.constant(0.0)), x + grid))
    assert graph.outputs[0].args[1].data == 1
    assert max(np.size(v.data) for v in ancestors(graph.outputs) if v.fixed and not v.owner) <= 500


def test_node_that_would_raise_is_not_folded():
    graph = optimize(closed(pt.constant([1.0, 2.0])[np.array([0, 7, 1])]), FAST_RUN.selection)
    with pytest.raises(IndexError):
        interpret(graph, [])


def test_replacement_keeps_the_static_length():
    x = pt.dvector()
    assert checked(closed(x + pt.zeros(5)), "canonicalize").outputs[0].type.shape == (5,)


def test_rules_reach_into_loops():
    x = pt.dvector()
    trace = tenfold.scan(
        lambda y, total: pt.log(1 + pt.exp(total + y)), [x], [x[0]], return_updates=False
    )
    graph = checked(closed(trace), "fast_run")
    (loop,) = (node.op for node in graph.nodes if node.op.name == "loop")
    assert op_counts(loop.graphs[0])["softplus"] == 1


def test_new_nodes_come_from_the_line_of_what_they_replace(capsys):
    x = pt.dvector("x")
    y = pt.log(pt.sigmoid(x))
    with tenfold.config.change_flags(optimizer_verbose=True):
        graph = checked(closed(y), "stabilize")
    assert {node.origin.line for node in graph.nodes} == {y.owner.origin.line}
    assert "log_of_probability" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("function", "fault"),
    [
        (lambda value: 1 / 0, "raised ZeroDivisionError"),
        (lambda value: value.args[0][None], "gave a wrong result"),
        (lambda value: pt.sin(value.args[0]), "does not stop"),
        (lambda value: pt.sin(value.args[0] + 1), "does not stop"),
    ],
)
def test_faulty_rule_is_named_with_the_users_line(function, fault):
    sweep = Sweep([Rule("faulty", function, (Sin,), ("canonicalize",))])
    with pytest.raises(RewriteError, match=rf"faulty {fault}.*test_driver\.py, line"):
        sweep(closed(pt.sin(pt.dvector())))


def test_extra_and_watch_see_the_graph():
    x, fired = pt.dvector(), []
    graph = optimize(
        Graph([x], [pt.sin(x * 1)]),
        FAST_RUN.selection,
        extra=lambda node: [pt.cos(node.inputs[0])] if isinstance(node.op, Sin) else None,
        watch=lambda name, node, results: fired.append((name, results[0])),
    )
    assert op_counts(graph) == {"cos": 1}
    assert fired == [("simplify_mul", x)]


def test_stabilizing_leaves_kept_variables_whole_and_distinct():
    x = pt.dvector()
    kept, twin = pt.exp(x), pt.exp(x)
    first, second = stabilized([pt.log(1 + kept), pt.log(1 + twin)], [kept])
    assert (first.op.name, first.args) == ("log1p", (kept,))
    assert (second.op.name, second.args) == ("softplus", (x,))


def test_rules_are_selected_by_stage_and_by_name():
    graph = closed(pt.log(1 + pt.dvector()))

    def has_log1p(mode):
        return "log1p" in op_counts(optimize(graph, mode.selection))

    assert has_log1p(FAST_COMPILE)
    assert not has_log1p(FAST_RUN.excluding("stabilize"))
    assert not has_log1p(FAST_RUN.excluding("log_of_sum"))
    assert has_log1p(FAST_RUN.excluding("stabilize").including("log_of_sum"))
    assert not has_log1p(Mode(optimizer=None))


def test_modes_compare_pickle_and_go_by_pytensors_names():
    mode = get_mode("NUMBA").excluding("fusion")
    assert pickle.loads(pickle.dumps(mode)) == mode != FAST_RUN
    assert mode.including("fusion").selection.key == FAST_RUN.selection.key
    assert [mode.selection.enabled(tag) for tag in ("fusion", "inplace")] == [False, True]
    assert [get_mode(name).linker for name in ("CVM", "JAX", "DebugMode")] == [
        "native",
        "jax",
        "debug",
    ]
    with tenfold.config.change_flags(mode="FAST_COMPILE"):
        assert get_mode(None).linker == "py"


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: get_mode("FASTEST"), "unknown mode 'FASTEST'"),
        (lambda: Mode("llvm"), "unknown linker"),
        (lambda: Mode(optimizer="o9"), "unknown optimizer"),
        (lambda: Selection().excluding("fuson"), "did you mean 'fusion'"),
    ],
)
def test_unknown_names_are_errors(make, message):
    with pytest.raises(ValueError, match=message):
        make()


def test_every_rule_has_a_stage():
    assert set(FAST_RUN.selection.rules) == set(RULES.values())
