"""The mode "TENFOLD", in `pytensor.function` and under PyMC's own routines."""

import pickle
import subprocess
import sys
from importlib import metadata

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pymc.logprob.utils import ParameterValueError
from pymc.pytensorf import compile as compile_pymc
from pymc_checks import performed, translated
from pytensor.graph.basic import Apply
from pytensor.graph.op import Op
from pytensor.link.c.type import Generic
from scipy import stats

import tenfold
import tenfold.pymc
from tenfold.pymc import versions


def function(*args, **kwargs):
    return pytensor.function(*args, mode="TENFOLD", **kwargs)


class Reversed(Op):
    """Returns a view."""

    __props__ = ()
    view_map = {0: [0]}

    def make_node(self, x):
        return Apply(self, [x], [x.type()])

    def perform(self, node, inputs, outputs):
        outputs[0][0] = inputs[0][::-1]


class Doubled(Reversed):
    """Overwrites its input."""

    view_map = {}
    destroy_map = {0: [0]}

    def perform(self, node, inputs, outputs):
        inputs[0] *= 2
        outputs[0][0] = inputs[0]


class Boxed(Op):
    def make_node(self, x):
        return Apply(self, [x], [Generic()()])

    def perform(self, node, inputs, outputs):
        outputs[0][0] = {"total": float(inputs[0].sum())}


class Unboxed(Op):
    def make_node(self, box):
        return Apply(self, [box], [pt.dscalar()])

    def perform(self, node, inputs, outputs):
        outputs[0][0] = np.asarray(inputs[0]["total"])


def test_unknown_ops_run_through_perform_and_are_named():
    x, given = pt.dvector(), np.array([1.0, 2.0])
    outputs = [Reversed()(x), Doubled()(x + 1) + x, Unboxed()(Boxed()(x)) * 2]
    compiled = function([x], outputs, accept_inplace=True)
    backward, doubled, total = compiled(given)
    assert (backward.tolist(), doubled.tolist(), total) == ([2, 1], [5, 8], 6)
    assert given.tolist() == [1, 2] and not np.shares_memory(backward, given)
    assert "perform{Reversed}" in str(tenfold.explain(compiled))


@pytest.mark.filterwarnings("ignore:.*deprecated `fgraph`")
@pytest.mark.parametrize("applies_itself", [False, True])
def test_an_op_states_its_shape_in_the_form_that_takes_a_graph(applies_itself):
    class Sorted(Op):
        def make_node(self, x):
            return Apply(self, [x], [pt.dvector()])

        def perform(self, node, inputs, outputs):
            outputs[0][0] = np.sort(inputs[0])

        def infer_shape(self, fgraph, node, shapes):
            return [tuple(Sorted()(*node.inputs).shape)] if applies_itself else shapes

    x = pt.dvector()
    assert function([x], Sorted()(x) + 1)([3, 1, 2]).tolist() == [2, 3, 4]
    length = function([x], Sorted()(x).shape[0])
    assert length([3, 1, 2]) == 3
    assert ("perform{" in str(tenfold.explain(length))) == applies_itself


def test_a_subclass_that_computes_otherwise_is_not_mistaken_for_its_base():
    class Shifted(pt.extra_ops.CumOp):
        def perform(self, node, inputs, outputs):
            outputs[0][0] = inputs[0].cumsum() + 1

    x = pt.dvector()
    assert function([x], Shifted(axis=0)(x))([1, 2]).tolist() == [2, 4]


def test_shared_values_are_read_at_each_call_and_results_are_fresh():
    x, data, count = pt.dscalar(), pytensor.shared(np.arange(3.0)), pytensor.shared(0)
    compiled = function([x], [data * x, data], updates={count: count + 1})
    first, alias = compiled(2)
    data.get_value(borrow=True)[0] = 5
    assert compiled(1)[0].tolist() == [5, 1, 2]
    data.set_value(np.ones(2))
    assert compiled(3)[0].tolist() == [3, 3]
    assert (first.tolist(), alias.tolist(), count.get_value()) == ([0, 2, 4], [0, 1, 2], 3)


def test_parameter_checks_follow_pymc_through_copies_and_pickles():
    scale = pt.dscalar()
    density = pm.logp(pm.Normal.dist(0, scale), 0.0)
    with pytest.raises(ParameterValueError, match="sigma > 0"):
        function([scale], density)(-1.0)
    compiled = compile_pymc([scale], density, mode="TENFOLD")
    for version in (compiled, compiled.copy(), pickle.loads(pickle.dumps(compiled))):
        assert version(-1.0) == -np.inf
        assert_allclose(version(2.0), stats.norm.logpdf(0, 0, 2))
    with pm.Model(check_bounds=False):
        assert np.isnan(compile_pymc([scale], density, mode="TENFOLD")(-1.0))


def test_lengths_that_cannot_fit_raise_at_the_call():
    x = pt.tensor(shape=(3,))
    compiled = function([x], x[x.shape.sum() + 2])
    with pytest.raises(IndexError, match="out of bounds"):
        compiled(np.ones(3))


def test_draws_are_native_advance_their_generators_and_follow_the_seed():
    walk = pm.AR.dist([0.5], 1.0, init_dist=pm.Normal.dist(), steps=3, size=2000)
    cases = [
        (pm.Normal.dist(1, 2, size=2000), stats.norm(1, 2)),
        (pm.Gamma.dist(3, 2, size=2000), stats.gamma(3, scale=0.5)),
        (pm.InverseGamma.dist(3, 2, size=2000), stats.invgamma(3, scale=2)),
        (pm.StudentT.dist(4, mu=1, sigma=2, size=2000), stats.t(4, 1, 2)),
        (pm.Pareto.dist(3, 2, size=2000), stats.pareto(3, scale=2)),
        (pm.MvNormal.dist([0, 1], [[4, 1], [1, 9]], size=2000)[:, 1], stats.norm(1, 3)),
        (pm.Dirichlet.dist([1, 2, 3], size=2000)[:, 1], stats.beta(2, 4)),
        (pm.Wald.dist(2, 3, alpha=1, size=2000), stats.invgauss(2 / 3, 1, 3)),
        (pm.Beta.dist(2, 3, size=2000), stats.beta(2, 3)),
        (
            pm.DiscreteUniform.dist(1, 3, size=2000) - pm.Uniform.dist(size=2000),
            stats.uniform(0, 3),
        ),
        (walk[:, 1], stats.norm(0, 1.25**0.5)),
    ]
    variables = [variable for variable, _ in cases]
    generators = pm.pytensorf.find_rng_nodes(variables)
    assert performed(translated(generators, variables)) == []
    compiled = compile_pymc([], variables, random_seed=1, mode="TENFOLD")
    first, second = compiled(), compiled()
    for a, b, (_, law) in zip(first, second, cases):
        assert stats.kstest(a, law.cdf).pvalue > 1e-3 and not np.allclose(a, b)
    assert_array_equal(compile_pymc([], variables, random_seed=1, mode="TENFOLD")()[0], first[0])


def test_other_draws_run_through_perform_and_their_shapes_need_no_draw():
    custom = pm.CustomDist.dist(
        random=lambda rng, size: stats.moyal.rvs(size=size, random_state=rng), size=500
    )
    draws = pm.draw(custom, draws=2, random_seed=1, mode="TENFOLD")
    assert (
        stats.kstest(draws.ravel(), stats.moyal.cdf).pvalue > 1e-3 and len(np.unique(draws)) == 1000
    )
    n = pt.lscalar()
    flat = pm.Flat.dist(size=(n, 2)) + 1
    shape, ones = function([n], [flat.shape, pt.ones_like(flat)])(3)
    assert shape.tolist() == [3, 2] and ones.tolist() == [[1, 1]] * 3


def regression():
    x = np.linspace(-1, 1, 20)
    with pm.Model(coords={"row": range(20)}) as model:
        slope = pm.Normal("slope", 0, 10)
        mean = slope * pm.Data("x", x, dims="row")
        pm.Normal("y", mean, 0.5, observed=pm.Data("seen", 2 * x, dims="row"), dims="row")
    precision = (x @ x) * 4 + 0.01
    return model, 8 * (x @ x) / precision, precision**-0.5


def test_a_whole_workflow():
    model, mean, spread = regression()
    options = {"random_seed": 1, "progressbar": False}
    with model, tenfold.pymc.install():
        assert_allclose(pm.find_MAP(progressbar=False)["slope"], mean, rtol=1e-5)
        prior = pm.sample_prior_predictive(200, random_seed=1)
        trace = pm.sample(150, tune=150, chains=2, cores=2, nuts_sampler="pymc", **options)
        pm.compute_log_likelihood(trace, progressbar=False)
        fitted = pm.fit(1500, obj_optimizer=pm.adam(learning_rate=0.02), **options)
        pm.set_data({"x": [0.0, 1, 2], "seen": np.zeros(3)}, coords={"row": range(3)})
        predicted = pm.sample_posterior_predictive(trace, **options).posterior_predictive["y"]
        assert_allclose(fitted.mean.eval(), mean, atol=spread)
    slopes, x = trace.posterior["slope"].values, np.linspace(-1, 1, 20)
    assert 8 < prior.prior["slope"].std() < 12
    assert_allclose([slopes.mean(), slopes.std()], [mean, spread], atol=0.3 * spread)
    expected = stats.norm.logpdf(2 * x, slopes[..., None] * x, 0.5)
    assert_allclose(trace.log_likelihood["y"], expected)
    assert_allclose(predicted.mean(("chain", "draw")), mean * np.arange(3), atol=0.2)


def test_named_dimensions():
    dims = pytest.importorskip("pymc.dims")
    with pm.Model(coords={"group": range(3)}) as model:
        effect = dims.Normal("effect", dims="group")
        dims.Deterministic("total", effect.sum("group"))
    point = {"effect": np.array([0.1, 0.2, 0.3])}
    assert_allclose(
        model.compile_logp(mode="TENFOLD")(point), stats.norm.logpdf(point["effect"]).sum()
    )
    posterior = tenfold.pymc.sample(20, tune=20, model=model, quiet=True, random_seed=1).posterior
    assert_allclose(posterior["total"], posterior["effect"].sum("group"))


@pytest.mark.parametrize("found", ["5.27.1", "7.0.0"])
def test_an_unsupported_release_is_refused_with_the_range(monkeypatch, found):
    monkeypatch.setattr(metadata, "version", lambda _: found)
    with pytest.raises(ImportError, match=rf"pymc>=5.28,<7, but {found}"):
        versions.require("pymc")


def test_without_pymc_the_import_says_what_to_install():
    script = (
        "from importlib import metadata\n"
        "def missing(name): raise metadata.PackageNotFoundError(name)\n"
        "import tenfold; metadata.version = missing; import tenfold.pymc"
    )
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert 'pip install "tenfold[pymc]"' in run.stderr
