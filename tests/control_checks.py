"""What the tests of loops and branches share: finite differences, and the rewritten graph."""

import numpy as np

import tenfold
import tenfold.tensor as pt
from tenfold.compile.mode import get_mode
from tenfold.control.lazy import deferred
from tenfold.control.loop import Loop
from tenfold.graph.frozen import Graph
from tenfold.rewrite import optimize

MODES = ("FAST_COMPILE", "FAST_RUN")


def scan(*arguments, **options):
    return tenfold.scan(*arguments, return_updates=False, **options)


def normal(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).normal(size=shape)


def differences(function, values, step=1e-5):
    """The gradient of a scalar function of several arrays, by central differences."""
    gradients = []
    for position, value in enumerate(values):
        gradient = np.zeros(np.shape(value))
        for index in np.ndindex(gradient.shape):
            nudge = np.zeros_like(gradient)
            nudge[index] = step
            up, down = (
                function(*values[:position], value + sign * nudge, *values[position + 1 :])
                for sign in (1, -1)
            )
            gradient[index] = (up - down) / (2 * step)
        gradients.append(gradient)
    return gradients


def variables_like(values, static=False):
    shapes = [np.shape(value) for value in values]
    return [pt.tensor(dtype="float64", shape=s if static else [None] * len(s)) for s in shapes]


def check_derivatives(symbolic, reference, values, second=True):
    """Compare a cost with NumPy's, and its first two derivatives with finite differences."""
    inputs = variables_like(values)
    cost = symbolic(*inputs)
    outputs = [cost, *tenfold.grad(cost, inputs)]
    expected = [reference(*values), *differences(reference, values)]
    if second:
        directions = [normal(*np.shape(value), seed=k + 9) for k, value in enumerate(values)]
        first = tenfold.function(inputs, outputs[1:], mode="FAST_COMPILE", on_unused_input="ignore")
        up, down = (first(*(x + h * d for x, d in zip(values, directions))) for h in (1e-5, -1e-5))
        expected += [(a - b) / 2e-5 for a, b in zip(up, down)]
        slope = sum((g * d).sum() for g, d in zip(outputs[1:], directions))
        outputs += tenfold.grad(slope, inputs, disconnected_inputs="ignore")
    for mode in MODES:
        results = tenfold.function(inputs, outputs, mode=mode)(*values)
        for result, wanted in zip(results, expected, strict=True):
            assert result.shape == np.shape(wanted)
            np.testing.assert_allclose(result, wanted, rtol=2e-6, atol=2e-7, err_msg=mode)


def rewritten(inputs, outputs):
    """The graph after the default rewrites, with composites left whole."""
    return optimize(Graph(inputs, deferred(outputs)), get_mode("FAST_RUN").selection, expand=False)


def loops(graph):
    return [node.op for node in graph.nodes if isinstance(node.op, Loop)]


def op_names(graph):
    return sorted(node.op.name for node in graph.nodes)
