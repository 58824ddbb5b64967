"""Pictures. Those that are rendered need Graphviz's `dot`."""

import re
import shutil
import sys
from xml.etree import ElementTree

import numpy as np
import pytest

import tenfold
import tenfold.tensor as pt
from tenfold.printing import picture

pytest.importorskip("graphviz")
needs_dot = pytest.mark.skipif(not shutil.which("dot"), reason="Graphviz is not installed")


def boxes(drawing):
    return re.findall(r"^\t+n\d+ \[label=(.*)", drawing.source, re.MULTILINE)


def rendered_text(drawing):
    svg = ElementTree.fromstring(drawing.pipe(format="svg"))
    return [element.text for element in svg.iter("{http://www.w3.org/2000/svg}text")]


def test_a_graph_has_a_box_for_each_input_op_and_result():
    x = pt.dvector("x")
    drawing = picture(2 - pt.exp(x))
    assert len(boxes(drawing)) == 4
    assert drawing.source.count("->") == 3
    assert "sub(2.0, a)" in drawing.source


@needs_dot
@pytest.mark.parametrize("name", ["<b>x</b>", 'a"b', "a\\", '\\"', "\\N\\l", "&amp; é", "a:b|{c}"])
def test_names_stay_text(name):
    x = pt.dvector(name)
    assert name in rendered_text(picture(pt.exp(x)))
    assert name in rendered_text(picture(tenfold.function([x], pt.exp(x))))


def test_a_large_graph_folds_by_source_line():
    x = pt.dvector("x")
    for _ in range(2000):
        x = pt.sin(x)
        x = pt.cos(x)
    labels = boxes(picture(x))
    assert len(labels) == 4
    assert sum("2000 x sin" in label for label in labels) == 1


@pytest.mark.parametrize("limit", [3, 4, 10, 60])
def test_many_inputs_and_results_fold_too(limit):
    results = [pt.exp(pt.dscalar()) for _ in range(200)]
    assert 3 <= len(boxes(picture(results, max_boxes=limit))) <= limit


@needs_dot
def test_a_plan_marks_reuse_and_copies_and_frames_loop_bodies():
    x, state = pt.dvector("x"), tenfold.shared(np.ones(100), name="state")
    steps = tenfold.scan(pt.tanh, outputs_info=[x.sum()], n_steps=50, return_updates=False)
    f = tenfold.function([x], [pt.set_subtensor(x[:50], steps)], updates={state: state * x.max()})
    f(np.ones(100))
    drawing = picture(f)
    lines = [line.strip() for line in rendered_text(drawing)]
    assert any(line.endswith("kernel over 100") for line in lines)
    assert any(line.startswith("COPY: ") for line in lines)
    assert "reused" in lines
    assert "subgraph cluster" in drawing.source
    assert "<svg" in drawing._repr_mimebundle_()["image/svg+xml"]


def test_without_the_package_it_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "graphviz", None)
    with pytest.raises(ImportError, match=r"tenfold\[pictures\]"):
        picture(pt.dvector())
