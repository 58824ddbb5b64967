"""The text form, and the verifier."""

import numpy as np
import pytest
from golden import closed

import tenfold
import tenfold.tensor as pt
from tenfold.graph.frozen import Graph
from tenfold.graph.nodes import Apply
from tenfold.graph.text import parse, to_text
from tenfold.graph.verify import MalformedGraph, verify
from tenfold.ops.check import CheckAndRaise
from tenfold.ops.exponential import exp

TEXT = """graph(x: f32[?, 3], i: i64[2]):
  a = mul x, f32(0.5)
  b = sum{(0,)} a
  c = gather b, i
  return c, -inf"""


def test_text_survives_a_round_trip():
    assert to_text(parse(TEXT)) == TEXT


def test_graph_with_a_loop_a_check_and_odd_names_survives_a_round_trip():
    x, y = pt.dvector("two words"), pt.dscalar("inf")
    trace = tenfold.scan(lambda a, b: a * b, [x], [y], return_updates=False)
    safe = CheckAndRaise(ValueError, "x, {y} = 1")(y, y > 0)
    graph = closed(trace[1:] * safe, pt.join(0, x, np.zeros(0), [np.nan, -0.0]))
    assert parse(to_text(graph)) == graph


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("graph(x: f64[]):\n a = nonesuch x\n return a", "line 2.*'nonesuch' is not known"),
        ("graph(x: f64[]):\n return y", "line 2.*'y' is not known"),
        ("graph(x: f64[]):\n return print(1)", "line 2.*'print' is not known"),
        ("graph(x):\n return x", "an input is written like"),
        ("graph(x: f64[]):\n a = exp x", "ends with a `return`"),
    ],
)
def test_bad_text_is_refused(text, message):
    with pytest.raises(ValueError, match=message):
        parse(text)


def test_verifier_finds_each_kind_of_fault():
    x, y = pt.dvector("x"), pt.dvector("y")
    verify(Graph([x, y], [x + y]))
    with pytest.raises(MalformedGraph, match="reads y, which is not an input"):
        verify(Graph([x], [x + y]))
    with pytest.raises(MalformedGraph, match="listed twice"):
        verify(Graph([x, x], [x]))
    with pytest.raises(MalformedGraph, match="its inputs give"):
        verify(Graph([x], Apply(exp, [x], [pt.dmatrix()]).outputs))
