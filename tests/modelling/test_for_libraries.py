"""What the libraries built on PyMC need of Tenfold, shown without them."""

import ctypes
import logging
import sys
from contextlib import nullcontext
from types import SimpleNamespace
from unittest import mock

import numpy as np
import pymc as pm
import pytensor
import pytensor.sparse as ps
import pytensor.tensor as pt
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pymc_checks import performed, translated
from pytensor.compile.builders import OpFromGraph
from pytensor.graph import Apply, Op
from pytensor.tensor.blockwise import Blockwise
from scipy import sparse, stats

import tenfold.pymc
from tenfold.pymc import marginals, sampling, trees

BRIEF = {"draws": 10, "tune": 10, "chains": 1, "random_seed": 1, "progressbar": False}
BRIEF["compute_convergence_checks"] = False
SEEN = np.array([0.3, -1.2, 2.0])


@pytest.fixture
def pymc_sample(monkeypatch, caplog):
    caplog.set_level(logging.INFO, "pymc")
    monkeypatch.setattr(sampling, "pymc_sample", spy := mock.Mock())
    return spy


@pytest.mark.parametrize(
    ("module", "options", "is_native"),
    [
        ("bambi.backend.pymc", {}, True),
        ("bambi.backend.pymc", {"init": "adapt_full"}, False),
        ("bambi.backend.pymc", {"compile_kwargs": {"mode": "FAST_COMPILE"}}, False),
        ("bambi_analysis", {}, False),
    ],
)
def test_only_bambi_names_pymcs_sampler_by_default(module, options, is_native, pymc_sample):
    names = {"__name__": module, "pm": pm, "options": BRIEF | options}
    with tenfold.pymc.install(), pm.Model():
        pm.Normal("x")
        trace = eval("pm.sample(nuts_sampler='pymc', **options)", names)
    if is_native:
        assert trace.posterior.attrs["backend"] == "tenfold" and not pymc_sample.called
    else:
        assert pymc_sample.call_args.kwargs["nuts_sampler"] == "pymc"


def curve():
    with pm.Model() as model:
        rows = pm.Data("rows", np.arange(3))
        values, noise = pm.Flat("values", shape=3), pm.Flat("noise", initval=2.0)
        pm.Normal("y", values[rows], noise, observed=SEEN)
    return model


def test_the_likelihood_of_trees_is_a_c_function_that_follows_its_shared_variables():
    model, x = curve(), np.array([0.5, 0.0, -1.0])
    likelihood = trees.TreeLikelihood(model, [model.rvs_to_values[model["values"]]])
    kind = ctypes.CFUNCTYPE(ctypes.c_double, ctypes.c_void_p, ctypes.c_int)
    (noise,) = likelihood.shared.values()

    def stepped():
        likelihood.update_shared_arrays()
        return kind(likelihood.get_function_pointer())(x.ctypes.data, 3)

    assert_allclose(stepped(), stats.norm.logpdf(SEEN, x, 2).sum())
    noise.set_value(np.array(0.5))
    model["rows"].set_value([2, 2, 0])
    assert_allclose(stepped(), stats.norm.logpdf(SEEN, x[[2, 2, 0]], 0.5).sum())
    noise.set_value(np.array(-1.0))
    assert stepped() == -np.inf

    model["rows"].set_value([0, 1])
    with pytest.raises(ValueError, match=r"rows had the shape \(3,\)"):
        stepped()
    model["rows"].set_value([0, 1, 3])
    assert stepped() == -np.inf
    with pytest.raises(IndexError):
        stepped()


@pytest.mark.parametrize("extra", [[], ["reset"]], ids=["known", "unknown"])
def test_the_compiler_of_pymc_bart_is_exchanged_while_installed(extra, monkeypatch, caplog):
    methods = dict.fromkeys(["get_function_pointer", "update_shared_arrays", *extra])
    theirs = type("CompiledPyMCModel", (), methods | {"__init__": lambda *_: None})
    module = SimpleNamespace(CompiledPyMCModel=theirs)
    monkeypatch.setitem(sys.modules, "bartrs.pgbart", module)
    model = curve()
    with tenfold.pymc.install():
        made = module.CompiledPyMCModel(model, [model.rvs_to_values[model["values"]]])
    assert type(made) is (theirs if extra else trees.TreeLikelihood)
    assert ("use Numba" in caplog.text) == bool(extra)
    assert module.CompiledPyMCModel is theirs


def discrete(counted=False):
    with pm.Model() as model:
        on, kind = pm.Bernoulli("on", 0.4, shape=3), pm.Categorical("kind", [0.2, 0.3, 0.5])
        more = pm.Poisson("count", 1) if counted else 0
        pm.Normal("y", on * pm.Normal("shift") + kind + more, observed=SEEN)
    return model


def test_the_log_says_how_to_marginalize(pymc_sample, monkeypatch, caplog):
    monkeypatch.setattr(marginals, "find_spec", lambda _: None)
    tenfold.pymc.sample(model=discrete(), quiet=True)
    assert not caplog.text
    tenfold.pymc.sample(model=discrete())
    assert "(pip install pymc-extras) may be able to marginalize on, kind" in caplog.text
    assert (
        "the rest: pm.sample(model=pymc_extras.marginalize(model, ['on', 'kind']))" in caplog.text
    )


def test_the_log_says_what_cannot_be_marginalized(pymc_sample, monkeypatch, caplog):
    def marginalize(model, names):
        if "on" in names:
            raise NotImplementedError("too tangled")

    monkeypatch.setattr(marginals, "find_spec", lambda _: True)
    monkeypatch.setitem(sys.modules, "pymc_extras", SimpleNamespace(marginalize=marginalize))
    tenfold.pymc.sample(model=discrete(counted=True))
    assert "cannot marginalize on as the model stands: NotImplementedError: too" in caplog.text
    assert "can marginalize kind, and then on, count would still be discrete" in caplog.text
    assert pymc_sample.called


def test_nothing_is_said_of_a_count(pymc_sample, caplog):
    with pm.Model():
        pm.Normal("y", pm.Poisson("count", pm.HalfNormal("rate")), observed=1.0)
        tenfold.pymc.sample()
    assert "count is discrete" in caplog.text and "marginalize" not in caplog.text


def test_a_sweep_checks_its_arguments_once_and_draws_the_same(monkeypatch):
    model = discrete()

    def sweep():
        with tenfold.pymc.install(), model:
            steps = [pm.BinaryGibbsMetropolis(model["on"], rng=1)]
            steps.append(pm.CategoricalGibbsMetropolis(model["kind"], rng=2))
            trace = pm.sample(step=steps, quiet=True, **BRIEF)
        return [step.fs[0].f.trust_input for step in steps], trace.posterior

    trusted, posterior = sweep()
    monkeypatch.setattr(sampling, "checked_once", nullcontext)
    checked, expected = sweep()
    assert all(trusted) and not any(checked)
    for name in ("on", "kind", "shift"):
        assert_array_equal(posterior[name], expected[name])


def test_a_batch_of_an_op_that_narrows_its_input_is_native():
    item, batch = pt.tensor(shape=(2,)), pt.dmatrix()
    y = Blockwise(OpFromGraph([item], [pt.diag(item)]), signature="(n)->(n,n)")(batch)
    assert performed(translated([batch], [y])) == []
    values = np.arange(6.0).reshape(3, 2)
    assert_array_equal(y.eval({batch: values}, mode="TENFOLD"), values[..., None] * np.eye(2))


class SparseDiagonal(Op):
    __props__ = ()

    def make_node(self, x):
        return Apply(self, [x], [ps.SparseTensorType("csr", "float64")()])

    def perform(self, node, inputs, outputs):
        outputs[0][0] = sparse.csr_matrix(np.diag(inputs[0]))

    def infer_shape(self, *arguments):
        return [2 * tuple(arguments[-1][0])]


def test_a_sparse_result_from_python_stays_sparse_although_its_op_states_a_shape():
    x = pt.dvector()
    square = pytensor.function([x], ps.dot(SparseDiagonal()(x), x), mode="TENFOLD")
    assert_allclose(square(SEEN), SEEN**2)


def test_a_sparse_result_that_data_decide_is_a_constant():
    basis = lambda x: ps.dot(SparseDiagonal()(pt.as_tensor(SEEN)), x)
    x = pt.dvector()
    product = pytensor.function([x], basis(x), mode="TENFOLD")
    assert_allclose(product(SEEN), SEEN**2)
    assert tenfold.explain(product).python_ops == []
    with pm.Model():
        pm.Normal("y", basis(pm.Normal("weights", shape=3)), observed=SEEN)
        assert tenfold.pymc.explain().python_ops == []


def test_cutpoints_out_of_order_can_be_drawn_from():
    draws = pm.draw(
        pm.OrderedLogistic.dist(0.0, [1.0, -1.0], size=2000), mode="TENFOLD", random_seed=1
    )
    assert set(draws) == {0, 2} and abs(draws.mean() - 1) < 0.1
    p = pt.dvector()
    with pytest.raises(ValueError, match="not negative"):
        pm.Categorical.dist(p).eval({p: [0.5, -0.2, 0.5]}, mode="TENFOLD")
