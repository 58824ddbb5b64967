"""Graphs as text."""

import io
from textwrap import dedent

import numpy as np
import pytest

import tenfold
import tenfold.tensor as pt
from tenfold.graph import FunctionGraph


def text(subject, **options):
    return tenfold.dprint(subject, file="str", **options)


@pytest.fixture
def x():
    return pt.dvector("x")


@pytest.fixture
def total(x):
    e = pt.exp(x)
    e.name = "e"
    return e + e * 2


def test_a_shared_node_is_spelled_out_once(total):
    assert text(total) == dedent("""\
        add [id A]
         ├─ exp [id B] 'e'
         │  └─ x [id C]
         └─ mul [id D]
            ├─ exp [id B] 'e'
            │  └─ ···
            └─ 2.0 [id E]
        """)


def test_options(total):
    assert text(total, depth=1, print_type=True) == "add [id A] <float64[?]>\n"
    assert text(total, depth=1, print_shape=True, id_type="int") == "add [id 0] shape=(?,)\n"
    assert text(total, depth=2, id_type="") == "add\n ├─ exp 'e'\n └─ mul\n"
    assert text(total, depth=0) == ""
    assert "─ x " not in text(total, stop_on_name=True)


def test_destinations(total, capsys):
    file = io.StringIO()
    assert tenfold.dprint(total, file=file) is file
    assert total.dprint() is None
    assert capsys.readouterr().out == file.getvalue() == text(total)


def test_nodes_lists_and_function_graphs_print_alike(x, total):
    assert text(total.owner) == text([total]) == text(FunctionGraph([x], [total])) == text(total)


def test_the_outputs_of_one_node_share_its_id():
    lines = text(pt.linalg.eigh(pt.dmatrix("m"))).splitlines()
    heads = [line for line in lines if not line.startswith(" ")]
    assert [head[-9:] for head in heads] == [".0 [id A]", ".1 [id A]"]


def test_a_function_shows_its_rewritten_graph(x):
    f = tenfold.function([x], pt.log(1 + x))
    assert text(f, print_type=True).splitlines()[0] == "log1p [id A] <float64[?]>"
    f(np.ones(5))
    assert text(f, print_type=True).splitlines()[0] == "log1p [id A] <float64[5]>"


def test_inner_graphs_nest(x):
    def row(start):
        steps = tenfold.scan(pt.tanh, outputs_info=[start], n_steps=3, return_updates=False)
        return steps.sum()

    result = tenfold.scan(row, sequences=[x], return_updates=False)
    outer, inner = text(result).split("Inner graphs:")
    assert "tanh" not in outer
    assert sum(line.startswith("scan") for line in inner.splitlines()) == 2
    assert " ← tanh" in inner
    assert text(result, print_inner_graphs=False) == outer[:-1]


def test_a_deep_graph_gives_text_of_linear_size(x):
    for _ in range(5000):
        x = pt.sin(x)
    printed = text(x)
    assert len({line.split("[id ")[1] for line in printed.splitlines() if "sin" in line}) == 5000
    assert max(map(len, printed.splitlines())) < 160


def test_a_name_stays_on_its_line():
    assert text(pt.dvector("σ\nb\x1b[0m")) == "σ\\nb\\x1b[0m [id A]\n"  # noqa: RUF001


def test_bad_arguments_are_named(x):
    with pytest.raises(TypeError, match="got ndarray"):
        tenfold.dprint(np.ones(3))
    with pytest.raises(ValueError, match=r"out\.txt"):
        tenfold.dprint(x, file="out.txt")
    with pytest.raises(ValueError, match="id_type"):
        tenfold.dprint(x, id_type="roman")
