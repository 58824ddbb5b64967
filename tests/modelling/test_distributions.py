"""Every distribution of PyMC's, against PyTensor's Python mode, in the bulk and at the edges.

The far tails, where PyTensor is no reference, are in test_tails.py.
"""

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
import pytest
from numpy.testing import assert_allclose
from pymc.distributions.distribution import Distribution
from pymc.logprob.utils import local_check_parameter_to_ninf_switch
from pymc.pytensorf import compile as compile_pymc
from pymc_checks import PYTHON, performed, translated
from pytensor.compile.mode import Mode
from pytensor.graph.rewriting.basic import in2out
from pytensor.graph.rewriting.db import RewriteDatabaseQuery

import tenfold
from tenfold.graph.frozen import Graph
from tenfold.graph.interpreter import interpret

LINE = [0.4, -1.2, 2.5, 0.0, -30.0, 30.0]
POSITIVE = [0.4, 1.2, 2.5, 0.0, -1.0, 1e-9, 60.0]
UNIT = [0.4, 0.1, 0.8, 0.0, 1.0, -0.5, 1.5, 1e-9]
COUNTS = [1, 2, 3, 0, -1, 5, 40]
VECTORS = [[0.3, -0.4, 0.1], [1.0, 2.0, -3.0], [0.0, 0.0, 0.0], [9.0, 30.0, 1.0]]
SIMPLEX = [[0.2, 0.3, 0.5], [0.6, 0.3, 0.1], [0.1, 0.1, 0.8], [0.0, 0.5, 0.5], [1.2, -0.4, 0.2]]
TALLIES = [[1, 2, 2], [3, 1, 1], [5, 0, 0], [1, 1, 1], [6, -1, 0]]
BASE = np.array([[2.0, 0.3, 0.1], [0.3, 1.0, 0.2], [0.1, 0.2, 1.5]])
RING = 1 - np.eye(3, dtype=int)
MATRICES = [BASE, BASE * 2, BASE + np.eye(3)]


def shares(a, b):
    return pt.stack([a, b, 1.0]) / (a + b + 1)


def normal(a, b, **options):
    return pm.Normal.dist(a, b, **options)


def two(name):
    return lambda a, b: getattr(pm, name).dist(a, b)


def one(name):
    return lambda a, b: getattr(pm, name).dist(a * b)


# Each maps a in (0, 1) and b > 1 to a distribution. The first three values lie in its bulk.
CASES = {
    **{name: (two(name), LINE) for name in ["Normal", "Cauchy", "Laplace", "Logistic", "Gumbel"]},
    **{
        name: (two(name), POSITIVE)
        for name in ["Gamma", "InverseGamma", "LogNormal", "Weibull", "Wald"]
    },
    **{name: (one(name), POSITIVE) for name in ["HalfNormal", "HalfCauchy", "Exponential"]},
    **{name: (two(name), UNIT) for name in ["Beta", "Kumaraswamy", "LogitNormal"]},
    **{name: (two(name), COUNTS) for name in ["NegativeBinomial", "DiscreteWeibull"]},
    "Moyal": (two("Moyal"), [*LINE[:4], -6.0, 30.0]),
    "ChiSquared": (one("ChiSquared"), POSITIVE),
    "HalfStudentT": (two("HalfStudentT"), POSITIVE),
    "Rice": (two("Rice"), POSITIVE),
    "PolyaGamma": (two("PolyaGamma"), POSITIVE),
    "Pareto": (lambda a, b: pm.Pareto.dist(b, a / 2), POSITIVE),
    "VonMises": (two("VonMises"), [*LINE, np.pi]),
    "Flat": (lambda a, b: pm.Flat.dist(), LINE),
    "HalfFlat": (lambda a, b: pm.HalfFlat.dist(), POSITIVE),
    "Uniform": (lambda a, b: pm.Uniform.dist(-b, 5 * a), [*LINE, -1.7, 3.0]),
    "Triangular": (lambda a, b: pm.Triangular.dist(-b, b + 1, a), [*LINE, -1.7, 0.6]),
    "StudentT": (lambda a, b: pm.StudentT.dist(b + 1, mu=a, sigma=b), LINE),
    "SkewNormal": (lambda a, b: pm.SkewNormal.dist(alpha=a, mu=a, sigma=b), LINE[:4]),
    "SkewStudentT": (lambda a, b: pm.SkewStudentT.dist(a, b, mu=a, sigma=b), LINE),
    "ExGaussian": (lambda a, b: pm.ExGaussian.dist(a, b, nu=a), LINE),
    "AsymmetricLaplace": (lambda a, b: pm.AsymmetricLaplace.dist(kappa=a, mu=a, b=b), LINE),
    "TruncatedNormal": (lambda a, b: pm.TruncatedNormal.dist(a, b, lower=0, upper=60), POSITIVE),
    "Interpolated": (
        lambda a, b: pm.Interpolated.dist(np.arange(4.0), np.arange(1.0, 5)),
        POSITIVE,
    ),
    "Bernoulli": (lambda a, b: pm.Bernoulli.dist(a), [0, 1, 1, 2, -1]),
    "Binomial": (lambda a, b: pm.Binomial.dist(5, a), COUNTS),
    "BetaBinomial": (lambda a, b: pm.BetaBinomial.dist(a, b, 5), COUNTS),
    "Poisson": (one("Poisson"), COUNTS),
    "Geometric": (lambda a, b: pm.Geometric.dist(a), COUNTS),
    "HyperGeometric": (lambda a, b: pm.HyperGeometric.dist(20, 7, 5), COUNTS),
    "DiscreteUniform": (lambda a, b: pm.DiscreteUniform.dist(0, 5), COUNTS),
    "DiracDelta": (lambda a, b: pm.DiracDelta.dist(2), [2, 2, 2, 1]),
    "Categorical": (lambda a, b: pm.Categorical.dist(shares(a, b)), [0, 1, 2, 3, -1]),
    "OrderedLogistic": (lambda a, b: pm.OrderedLogistic.dist(a, pt.stack([a, b])), [0, 1, 2, 3]),
    "OrderedProbit": (lambda a, b: pm.OrderedProbit.dist(a, pt.stack([a, b])), [0, 1, 2, 3]),
    "ZeroInflatedPoisson": (two("ZeroInflatedPoisson"), COUNTS),
    "ZeroInflatedBinomial": (lambda a, b: pm.ZeroInflatedBinomial.dist(a, 5, 1 / b), COUNTS),
    "ZeroInflatedNegativeBinomial": (
        lambda a, b: pm.ZeroInflatedNegativeBinomial.dist(a, b, b),
        COUNTS,
    ),
    "HurdlePoisson": (two("HurdlePoisson"), COUNTS),
    "HurdleNegativeBinomial": (lambda a, b: pm.HurdleNegativeBinomial.dist(a, b, b), COUNTS),
    "HurdleGamma": (lambda a, b: pm.HurdleGamma.dist(a, b, b), POSITIVE),
    "HurdleLogNormal": (lambda a, b: pm.HurdleLogNormal.dist(a, a, b), POSITIVE),
    "Mixture": (lambda a, b: pm.Mixture.dist([a, 1 - a], [normal(a, b), two("Gamma")(b, b)]), LINE),
    "NormalMixture": (lambda a, b: pm.NormalMixture.dist([a, 1 - a], [a, b], b), LINE),
    "Censored": (lambda a, b: pm.Censored.dist(normal(a, b), 0, 60), POSITIVE),
    "Truncated": (lambda a, b: pm.Truncated.dist(two("Logistic")(a, b), 0, 60), POSITIVE),
    "CustomDist": (
        lambda a, b: pm.CustomDist.dist(
            a, b, dist=lambda a, b, size: normal(a, b, size=size).exp()
        ),
        POSITIVE,
    ),
    "MvNormal": (lambda a, b: pm.MvNormal.dist(a, b * BASE), VECTORS),
    "MvStudentT": (lambda a, b: pm.MvStudentT.dist(b, mu=a * BASE[0], scale=b * BASE), VECTORS),
    "ZeroSumNormal": (lambda a, b: pm.ZeroSumNormal.dist(b, shape=3), VECTORS),
    "KroneckerNormal": (
        lambda a, b: pm.KroneckerNormal.dist(a * BASE[0], covs=[b * BASE, np.eye(1)], sigma=a),
        VECTORS,
    ),
    "MatrixNormal": (lambda a, b: pm.MatrixNormal.dist(a * BASE, b * BASE, colcov=BASE), MATRICES),
    "Wishart": (lambda a, b: pm.Wishart.dist(5, b * BASE), MATRICES),
    "CAR": (lambda a, b: pm.CAR.dist(np.zeros(3), RING, a, b), VECTORS),
    "ICAR": (lambda a, b: pm.ICAR.dist(RING, b), VECTORS),
    "Dirichlet": (lambda a, b: pm.Dirichlet.dist(pt.stack([a, b, 1.0])), SIMPLEX),
    "StickBreakingWeights": (lambda a, b: pm.StickBreakingWeights.dist(b, 2), SIMPLEX),
    "Multinomial": (lambda a, b: pm.Multinomial.dist(5, shares(a, b)), TALLIES),
    "DirichletMultinomial": (lambda a, b: pm.DirichletMultinomial.dist(5, shares(a, b)), TALLIES),
    "OrderedMultinomial": (
        lambda a, b: pm.OrderedMultinomial.dist(a, pt.stack([a, b]), 5),
        TALLIES,
    ),
    "LKJCorr": (
        lambda a, b: pm.LKJCorr.dist(3, 2.0),
        lambda ndim: VECTORS[::2] if ndim == 1 else [np.linalg.cholesky(0.7 * np.eye(3) + 0.3)],
    ),
    "LKJCholeskyCov": (
        lambda a, b: pm.LKJCholeskyCov.dist(2, 2.0, pm.HalfNormal.dist(b), compute_corr=False),
        SIMPLEX,
    ),
    "AR": (lambda a, b: pm.AR.dist([a], b, init_dist=normal(0, 1), steps=2), VECTORS),
    "GARCH11": (lambda a, b: pm.GARCH11.dist(b, a / 2, a / 3, b, steps=2), VECTORS),
    "EulerMaruyama": (
        lambda a, b: pm.EulerMaruyama.dist(
            0.1, lambda x, a, b: (a * x, b), (a, b), init_dist=normal(0, 1), steps=2
        ),
        VECTORS,
    ),
    "RandomWalk": (lambda a, b: pm.RandomWalk.dist(normal(0, 1), normal(a, b), steps=2), VECTORS),
    "GaussianRandomWalk": (
        lambda a, b: pm.GaussianRandomWalk.dist(a, b, init_dist=normal(0, 1), steps=2),
        VECTORS,
    ),
    "MvGaussianRandomWalk": (
        lambda a, b: pm.MvGaussianRandomWalk.dist(
            a * BASE[0], cov=b * BASE, init_dist=pm.MvNormal.dist(0, BASE), steps=2
        ),
        MATRICES,
    ),
    "MvStudentTRandomWalk": (
        lambda a, b: pm.MvStudentTRandomWalk.dist(
            nu=b, mu=a * BASE[0], scale=BASE, init_dist=pm.MvNormal.dist(0, BASE), steps=2
        ),
        MATRICES,
    ),
}
# Base classes, second spellings, and those that have no density of their own to compare.
NOT_DENSITIES = {"Continuous", "Discrete", "Distribution", "DensityDist", "Lognormal", "Simulator"}
NOT_DENSITIES |= {"WishartBartlett"}
THROUGH_PERFORM = {"PolyaGamma"}
# PyTensor's rewrites would cost more than all the rest. Only CAR's graph does not run without them.
CHECKS = in2out(local_check_parameter_to_ninf_switch)
AS_BUILT = Mode("py", RewriteDatabaseQuery([], extra_rewrites=[(CHECKS, 0)]))
# PyTensor's log CDF underflows here. This is the leading term, which is right to 1e-8.
UNDERFLOWS = {("InverseGamma", 1e-9): -1.7e9}


def test_the_table_has_every_distribution():
    exported = {name for name in pm.distributions.__all__ if hasattr(getattr(pm, name), "dist")}
    assert issubclass(pm.Normal, Distribution) and "Normal" in exported
    assert exported - NOT_DENSITIES == set(CASES)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", CASES)
def test_density_gradient_and_cdf(name):
    if name == "PolyaGamma":
        pytest.importorskip("polyagamma")
    make, values = CASES[name]
    a, b = pt.dscalars("a", "b")
    variable = make(a, b)
    values = values(variable.ndim) if callable(values) else values
    value = variable.type("value")
    density = pm.logp(variable, value).sum()
    wrt = [a, b, value] if value.dtype == "float64" else [a, b]
    outputs = [density, *pytensor.grad(density, wrt, disconnected_inputs="ignore")]
    try:
        outputs.append(pm.logcdf(variable, value))
    except NotImplementedError:
        outputs.append(density)
    inputs = [a, b, value]
    theirs, ours = (
        compile_pymc(inputs, outputs, mode=mode, on_unused_input="ignore")
        for mode in (PYTHON if name == "CAR" else AS_BUILT, "TENFOLD")
    )
    graph = translated(inputs, outputs, "minus_infinity")
    assert bool(performed(graph)) == (name in THROUGH_PERFORM), performed(graph)
    # `sample` takes our own gradient of the translated density.
    own = None
    if name not in THROUGH_PERFORM:
        slopes = tenfold.grad(graph.outputs[0], list(graph.inputs[: len(wrt)]), None, "ignore")
        own = Graph(graph.inputs, slopes)

    compared = 0
    for point in [(0.6, 1.7, v) for v in values] + [(-0.6, -1.7, values[0])]:
        arguments = [np.asarray(given, x.dtype) for given, x in zip(point, inputs)]
        try:
            expected = theirs(*arguments)
        except (ValueError, AssertionError, IndexError):
            assert point[0] < 0  # some parameters are checked by raising
            continue
        if np.ndim(point[2]) == 0:
            expected[-1] = UNDERFLOWS.get((name, point[2]), expected[-1])
        found = ours(*arguments)
        for k in (0, -1):
            if np.isneginf(expected[k]) or (point[0] > 0 and not np.isnan(expected[k])):
                assert_allclose(found[k], expected[k], 1e-6, 1e-9, err_msg=f"{k} at {point}")
        if np.isfinite(expected[0]):
            for gradients in (found[1:-1], interpret(own, arguments) if own else ()):
                for k, (got, wanted) in enumerate(zip(gradients, expected[1:-1])):
                    if np.isfinite(wanted).all():
                        assert_allclose(got, wanted, 1e-5, 1e-7, err_msg=f"slope {k} at {point}")
                        compared += 1
    assert compared
