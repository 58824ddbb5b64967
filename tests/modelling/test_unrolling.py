"""Neither the data that index a stack of scalars, nor the delay of a tap, is unrolled."""

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
from control_checks import differences, normal
from numpy.testing import assert_allclose
from pymc_checks import translated
from pytensor.graph.traversal import ancestors

import tenfold
from tenfold.control.loop import Loop
from tenfold.pymc.density import Density, Start


def test_stacked_scalars_indexed_by_many_rows_stay_a_small_graph_on_both_routes():
    rng = np.random.default_rng(0)
    group, y, point = rng.integers(3, size=2000), rng.normal(size=2000), rng.normal(size=3)
    with pm.Model() as model:
        means = pt.stack([pm.Normal(f"mean_{k}") for k in range(3)])
        pm.Normal("y", means[group], 1, observed=y)
    assert max(len(x.owner.inputs) for x in ancestors([model.logp()]) if x.owner) < 20
    expected = np.bincount(group, y - point[group]) - point
    values = {f"mean_{k}": value for k, value in enumerate(point)}
    assert_allclose(model.compile_dlogp(mode="TENFOLD")(values), expected)
    density = Density(model, Start(model))
    assert_allclose(tenfold.function([density.position], density.gradient)(point), expected)


def test_far_taps_and_pytensors_gradient_of_them_take_few_states():
    first, a = pt.dvector(), pt.dscalar()
    ys = pytensor.scan(
        lambda far, near: pt.sin(a * far + near / 2),
        outputs_info=[{"initial": first, "taps": [-60, -2]}],
        n_steps=130,
        return_updates=False,
    )
    outputs = [ys, *pytensor.grad(ys.sum(), [first, a])]
    graph, point = translated([first, a], outputs), [normal(60), np.array(0.7)]
    assert max(node.op.n_states for node in graph.nodes if isinstance(node.op, Loop)) < 10

    def by_hand(first, a):
        values = list(first)
        for _ in range(130):
            values.append(np.sin(a * values[-60] + values[-2] / 2))
        return np.array(values[60:])

    expected = [by_hand(*point), *differences(lambda *at: by_hand(*at).sum(), point)]
    as_written = tenfold.function(graph.inputs, graph.outputs)
    for function in (as_written, pytensor.function([first, a], outputs, mode="TENFOLD")):
        for result, wanted in zip(function(*point), expected):
            assert_allclose(result, wanted, rtol=1e-6, atol=1e-8)
