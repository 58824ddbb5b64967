"""Looking inside graphs, functions and calls."""

import shutil

import numpy as np
import pytest
from numpy.testing import assert_allclose

import tenfold
import tenfold.tensor as pt
from tenfold.compile import MonitorMode
from tenfold.graph import FunctionGraph, vectorize_graph
from tenfold.printing import Print, pprint, pydotprint

x, y = pt.dvector("x"), pt.dvector("y")


def test_maker_holds_the_rewritten_graph_over_the_users_inputs():
    total, a = tenfold.shared(1.0), pt.dmatrix("a")
    outputs = [pt.log(1 + x), pt.linalg.solve(a, x)]
    f = tenfold.function([x, a], outputs, updates={total: total + x.sum()})
    fgraph = f.maker.fgraph
    assert fgraph.inputs == [given.variable for given in f.maker.inputs] == [x, a, total]
    assert [result.variable for result in f.maker.outputs] == outputs
    assert fgraph.outputs[0].owner.op == pt.log1p and f.maker.mode == tenfold.get_mode()
    assert sum(isinstance(node.op, pt.linalg.Solve) for node in fgraph.apply_nodes) == 1
    again = tenfold.function([x, a], fgraph.outputs, mode="FAST_COMPILE")([1, 3], 2 * np.eye(2))
    assert_allclose(np.hstack(again), [*np.log([2, 4]), 0.5, 1.5, 5])


def test_all_that_holds_a_graph_prints_it():
    output = pt.exp(x)
    for subject in (output, output.owner, FunctionGraph([x], [output])):
        assert subject.dprint(file="str") == "exp [id A]\n └─ x [id B]\n"
    assert tenfold.function([x], pt.log(1 + x)).dprint(file="str").startswith("log1p")
    assert "Print{m} [id A] v={0: [0]}" in Print("m")(x).dprint(file="str", print_memory_map=True)


def test_formulas():
    assert pprint(-(x**2) + pt.exp(y) / 3 > y) == "(((-(x ** 2.0)) + (exp(y) / 3.0)) > y)"
    assert pprint(pt.maximum(x, y).sum()) == "sum{axes=(0,)}(maximum(x, y))"
    deep = doubled = pt.dvector("a long name" * 10_000)
    for _ in range(1500):
        deep, doubled = pt.exp(pt.sin(y) if deep.name else deep), doubled + doubled
    assert pprint(deep).count("exp(") == 1500
    with pytest.raises(ValueError, match="use dprint"):
        pprint(doubled)


@pytest.mark.parametrize("mode", ["FAST_RUN", "FAST_COMPILE"])
def test_print_shows_each_call_and_changes_nothing(mode, capsys):
    shown = Print("seen", attrs=["max", "shape"])(x)
    f = tenfold.function([x], [shown, tenfold.grad((shown**2).sum(), x)], mode=mode)
    for given in (np.array([1.0, 2.0]), np.array([5.0, 3.0])):
        same, slope = f(given)
        assert_allclose([same, slope], [given, 2 * given])
        assert not np.shares_memory(same, given)
        assert capsys.readouterr().out == f"seen max = {given.max()}\nseen shape = (2,)\n"


def test_print_runs_on_constants_at_each_step_and_in_a_batch():
    seen = []
    note = Print(global_fn=lambda op, value: seen.append(value.tolist()))
    steps = tenfold.scan(lambda v: note(v * 2), outputs_info=1.0, n_steps=3, return_updates=False)
    assert steps[-1].eval() == 8 and seen == [2, 4, 8]
    seen.clear()
    batched = vectorize_graph(note(x), {x: pt.constant(np.eye(2))})
    assert_allclose(batched.eval(mode="FAST_COMPILE"), np.eye(2))
    assert seen == [[1, 0], [0, 1]]


def test_monitor_sees_each_node_before_and_after():
    seen = []

    def note(fgraph, position, node, cells):
        assert fgraph.toposort()[position] is node
        seen.append((node.op, cells.inputs[0][0], cells.outputs[0][0]))

    s = pt.dscalar("s")
    assert tenfold.function([s], pt.cos(pt.sin(s)), mode=MonitorMode(note, note))(0) == 1
    assert seen == [(pt.sin, 0, None), (pt.sin, 0, 0), (pt.cos, 0, None), (pt.cos, 0, 1)]


@pytest.mark.skipif(not shutil.which("dot"), reason="needs Graphviz")
def test_pydotprint_renders(tmp_path):
    pytest.importorskip("graphviz")
    image = pydotprint(pt.exp(x), tmp_path / "graph", format="svg", return_image=True)
    assert b"exp" in image and (tmp_path / "graph.svg").read_bytes() == image
