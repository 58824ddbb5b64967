"""Walking and copying graphs."""

import pickle

from tenfold.graph.basic import equal_computations

import tenfold
import tenfold.tensor as pt
from tenfold.graph import FunctionGraph, clone
from tenfold.graph.traversal import (
    applys_between,
    get_var_by_name,
    truncated_graph_inputs,
    variable_depends_on,
    vars_between,
    walk,
)

x, y = pt.dvector("x"), pt.dvector("y")
left, right = pt.exp(x), pt.sin(y)
middle = left * right
top = middle + right


def test_walk_meets_each_item_once_in_either_order():
    children = {1: [2, 3], 2: [4], 3: [4, 5]}.get
    assert list(walk([1], children)) == [1, 2, 3, 4, 5]
    assert list(walk([1], children, bfs=False)) == [1, 3, 5, 4, 2]
    assert list(walk([2], children, return_children=True)) == [(2, [4]), (4, None)]


def test_what_lies_between():
    assert set(vars_between([left], [top])) == {top, middle, left, right, y}
    assert list(applys_between([left, right], [top])) == [top.owner, middle.owner]
    values, vectors = pt.linalg.eigh(pt.dmatrix())
    assert vectors in set(vars_between([], [values]))
    assert variable_depends_on(top, x) and variable_depends_on(left, [y, left])
    assert not variable_depends_on(right, [x, top])


def test_truncated_inputs():
    assert truncated_graph_inputs([top, top]) == [top]
    assert set(truncated_graph_inputs([top], [left])) == {left, right}
    assert set(truncated_graph_inputs([top], [middle, y])) == {middle, left, y}


def test_names_are_found_within_loops():
    steps = tenfold.scan(lambda v: (2 * v).copy("twice"), sequences=x, return_updates=False)
    assert get_var_by_name([top], "y") == (y,) and get_var_by_name([top], "z") == ()
    assert [found.ndim for found in get_var_by_name([steps], "twice")] == [0]


def test_clone_copies_what_it_is_told_to():
    (new,), (copy,) = clone([left], [top])
    assert new.owner is None and not variable_depends_on(copy, [x, y, left])
    (same,), (copy,) = clone([x], [top], copy_inputs=False)
    assert same is x and copy is not top and equal_computations([copy], [top])


def test_memo_leads_into_a_copy_which_can_be_pickled():
    memo = {}
    fgraph = FunctionGraph([x, y], [top], memo=memo)
    assert fgraph.inputs == [memo[x], memo[y]] and memo[middle.owner] in fgraph
    fgraph.replace(memo[left], memo[x])
    assert memo[middle] in fgraph and memo[left] not in fgraph
    loaded = pickle.loads(pickle.dumps(fgraph))
    assert equal_computations(loaded.outputs, [x * right + right], loaded.inputs, [x, y])
    assert len(loaded.clients[loaded.inputs[1]]) == 1
