"""The sampler says which op of which variable runs in Python, and `explain` says the same."""

import logging

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
import pytest
from pytensor.graph.op import Op

import tenfold.pymc


class Scaled(Op):
    __props__ = ("factor",)
    itypes, otypes = [pt.dscalar], [pt.dscalar]

    def __init__(self, factor):
        self.factor = factor

    def perform(self, node, inputs, outputs):
        outputs[0][0] = np.asarray(self.factor * inputs[0])

    def grad(self, inputs, cotangents):
        return [Scaled(-self.factor)(-cotangents[0])]


def warnings_of(model, caplog):
    with caplog.at_level(logging.WARNING, "pymc.tenfold"):
        quick = {"tune": 5, "chains": 1, "progressbar": False, "compute_convergence_checks": False}
        tenfold.pymc.sample(5, model=model, random_seed=1, **quick)
    return [record.getMessage() for record in caplog.records if record.name == "pymc.tenfold"]


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_each_op_in_python_is_named_with_its_variable(caplog):
    with pm.Model() as model:
        level = pm.Normal("level")
        pm.Normal("native", level, observed=[0.1, 0.3])
        pm.Normal("doubled", Scaled(2.0)(level), observed=[0.2, 0.5])
        step = lambda x: pt.sin(Scaled(3.0)(x))
        walk = pytensor.scan(step, outputs_info=[level], n_steps=3, return_updates=False)
        pm.Potential("looped", -walk.sum())
    steps = [step for step in tenfold.pymc.explain(model).walk() if step.kind == "python"]
    found = {(*step.ops, *step.variables) for step in steps}
    assert found == {
        (f"perform{{Scaled{{factor={factor}}}}}", name)
        for size, name in [(2.0, "doubled"), (3.0, "looped")]
        for factor in (size, -size)
    }
    (message,) = warnings_of(model, caplog)
    assert all(f"{op} for {name}" in message for op, name in found)


def test_a_native_model_is_explained_and_gets_no_warning(caplog):
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("level"), observed=np.arange(40.0))
        report = tenfold.pymc.explain()
    assert report.python_ops == [] and "for    " in repr(report)
    assert {name for step in report.steps for name in step.variables} == {"level", "y"}
    assert warnings_of(model, caplog) == []


def test_a_model_that_nuts_cannot_sample_is_refused_by_name():
    with pm.Model() as model:
        pm.Poisson("count", 3)
    with pytest.raises(ValueError, match="count"):
        tenfold.pymc.explain(model)
