"""Comparing Tenfold with PyTensor's Python mode."""

import numpy as np
import pytensor
from numpy.testing import assert_allclose
from pytensor.compile.mode import Mode
from pytensor.graph import Apply, Op

from tenfold.graph.frozen import Graph, Nested
from tenfold.graph.interpreter import interpret
from tenfold.pymc.translate import Translation
from tenfold.pymc.translate.performed import Perform
from tenfold.pymc.translate.values import own_type

PYTHON = Mode("py", "fast_compile")
UNREWRITTEN = Mode("py", None)


class InPython(Op):
    """A copy, for which Tenfold has no translation."""

    __props__ = ()

    def make_node(self, x):
        return Apply(self, [x], [x.type()])

    def perform(self, node, inputs, outputs):
        outputs[0][0] = inputs[0].copy()

    def pullback(self, inputs, outputs, cotangents):
        return list(cotangents)

    if not hasattr(Op, "pullback"):
        L_op = pullback


def translated(inputs, outputs, checks="raise"):
    own = [own_type(x.type)(x.name) for x in inputs]
    return Graph(own, Translation(dict(zip(inputs, own)), checks)(outputs))


def all_nodes(graph):
    for node in graph.nodes:
        yield node
        for inner in node.op.graphs if isinstance(node.op, Nested) else ():
            yield from all_nodes(inner)


def performed(graph):
    """The ops of PyTensor's that the graph runs through Python."""
    return sorted({str(n.op.foreign.op) for n in all_nodes(graph) if isinstance(n.op, Perform)})


def agree(given, outputs, native=True, reference=UNREWRITTEN):
    """Check dtypes, shapes and values, interpreted and in one native function."""
    inputs, values = list(given), [np.asarray(v, x.dtype) for x, v in given.items()]
    options = {"on_unused_input": "ignore"}
    expected = pytensor.function(inputs, outputs, mode=reference, **options)(*values)
    graph = translated(inputs, outputs)
    assert performed(graph) == []
    runs = [interpret(graph, values)]
    if native:
        runs.append(pytensor.function(inputs, outputs, mode="TENFOLD", **options)(*values))
    for results in runs:
        for k, (output, result, wanted) in enumerate(zip(outputs, results, expected, strict=True)):
            assert (result.dtype, result.shape) == (output.dtype, np.shape(wanted)), (k, output)
            tolerance = 1e-5 if output.dtype == "float32" else 1e-9
            assert_allclose(result, wanted, tolerance, tolerance * 1e-2, err_msg=f"{k}: {output}")
