"""Golden tests of rewriting: one pass, the text before, and the text after."""

from collections import Counter

import numpy as np
from numpy.testing import assert_allclose

from tenfold.graph.frozen import Graph
from tenfold.graph.interpreter import interpret
from tenfold.graph.text import parse, to_text
from tenfold.graph.traversal import graph_inputs
from tenfold.graph.verify import verify
from tenfold.rewrite import Selection, optimize


def arguments_for(graph, seed=0):
    """Values for the inputs. Floats lie between 0.1 and 0.9, and unknown lengths are 5."""
    rng = np.random.default_rng(seed)
    values = []
    for variable in graph.inputs:
        shape = [5 if n is None else n for n in variable.type.shape]
        draw = (
            rng.uniform(0.1, 0.9, shape)
            if "float" in variable.dtype
            else rng.integers(2, size=shape)
        )
        values.append(np.asarray(draw, variable.dtype))
    return values


def checked(graph, *tags, expand=False):
    """The rewritten graph, verified, and compared in value with the original under NumPy."""
    result = optimize(graph, Selection().including(*tags), expand=expand)
    verify(graph)
    verify(result)
    arguments = arguments_for(graph)
    for got, want in zip(interpret(result, arguments), interpret(graph, arguments), strict=True):
        tolerance = 1e-4 if want.dtype == "float32" else 1e-10
        assert_allclose(got, want, rtol=tolerance, atol=tolerance, strict=True)
    return result


def check_pass(stage, before, after):
    stages = [stage] if isinstance(stage, str) else stage
    assert to_text(checked(parse(before), *stages)) == to_text(parse(after))


def closed(*outputs):
    return Graph([x for x in graph_inputs(outputs) if not x.fixed], outputs)


def op_counts(graph, least=0):
    """How many nodes of each op are left to run, of those with `least` elements or more."""
    return Counter(
        node.op.name
        for node in graph.nodes
        if not node.outputs[0].fixed
        and np.prod([5 if n is None else n for n in node.outputs[0].type.shape]) >= least
    )
