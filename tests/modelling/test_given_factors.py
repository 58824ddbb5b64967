"""A Cholesky factor, or a promise about a matrix, is used as it was given."""

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
import pytest
from numpy.testing import assert_allclose
from pymc_checks import all_nodes, translated
from scipy import stats

import tenfold
from tenfold.ops.linalg.general import Lu
from tenfold.ops.linalg.triangular import Cholesky
from tenfold.pymc.density import Density, Start

SMALL = 2.0**-30  # its square is lost beside 1
WHITE = np.array([0.5, -1.25])
FACTOR = np.array([[1, 0], [1, SMALL]])
SEEN = FACTOR @ WHITE
NORMAL = stats.norm.logpdf(WHITE).sum() - np.log(SMALL)
STUDENT = stats.multivariate_t(shape=np.eye(2), df=4).logpdf(WHITE) - np.log(SMALL)
ZEROS = np.zeros(2)
TWICE = np.stack([SEEN, SEEN])


def walk(chol):
    start = pm.MvNormal.dist(ZEROS, np.eye(2))
    pm.MvGaussianRandomWalk("y", ZEROS, chol=chol, init_dist=start, observed=[ZEROS, SEEN])


# Each likelihood, its log density, and how many times it sees the point.
CASES = {
    "normal": (lambda c: pm.MvNormal("y", ZEROS, chol=c, observed=SEEN), NORMAL, 1),
    "rows": (lambda c: pm.MvNormal("y", ZEROS, chol=c, observed=TWICE), 2 * NORMAL, 2),
    "upper": (lambda c: pm.MvNormal("y", ZEROS, chol=c.T, lower=False, observed=SEEN), NORMAL, 1),
    "negative": (lambda c: pm.MvNormal("y", ZEROS, chol=c * [1, -1], observed=SEEN), NORMAL, 1),
    "batch": (lambda c: pm.MvNormal("y", ZEROS, chol=[c, -c], observed=TWICE), 2 * NORMAL, 2),
    "walk": (walk, NORMAL + 2 * stats.norm.logpdf(0), 1),
    "student": (lambda c: pm.MvStudentT("y", 4, mu=ZEROS, chol=c, observed=SEEN), STUDENT, 0),
}


@pytest.mark.parametrize("name", CASES)
def test_an_ill_conditioned_factor_on_both_routes(name):
    likelihood, expected, count = CASES[name]
    with pm.Model() as model:
        likelihood(pt.stack([pt.stack([1.0, 0.0]), pt.stack([1.0, SMALL * pt.exp(pm.Flat("b"))])]))
    slope = count * (WHITE[1] ** 2 - 1) if count else 6 * WHITE[1] ** 2 / (4 + WHITE @ WHITE) - 1
    density = Density(model, Start(model))
    sampler = tenfold.function([density.position], [density.value, density.gradient])([0.0])
    mode = [make(mode="TENFOLD")({"b": 0.0}) for make in (model.compile_logp, model.compile_dlogp)]
    for value, gradient in (sampler, mode):
        assert_allclose([value, *gradient], [expected, slope])


@pytest.mark.parametrize("holder", [np.asarray, pytensor.shared])
def test_a_factor_that_is_data_gives_densities_and_draws(holder):
    law = pm.MvNormal.dist(ZEROS, chol=holder(FACTOR))
    assert_allclose(pm.logp(law, SEEN).eval(mode="TENFOLD"), NORMAL)
    draws = pm.draw(law, 200, random_seed=1, mode="TENFOLD")
    assert stats.kstest((draws[:, 1] - draws[:, 0]) / SMALL, "norm").pvalue > 1e-3


def test_a_tag_does_not_change_the_matrix_for_its_other_readers():
    a = pt.dmatrix()
    a.tag.lower_triangular = True
    graph = translated([a], [(a**2).sum()])
    cost, given = graph.outputs[0], np.array([[1.0, 2], [3, 4]])
    value, gradient = tenfold.function(graph.inputs, [cost, tenfold.grad(cost, graph.inputs[0])])(
        given
    )
    assert value == 30 and (gradient == 2 * given).all()


def test_assumptions_spare_factorizations():
    assume = pytest.importorskip("pytensor.assumptions.specify").assume
    a, la = pt.dmatrix(), pt.linalg
    lower, upper = assume(a, lower_triangular=True), assume(a.T, upper_triangular=True)
    twice = 2 * lower
    outputs = [la.cholesky(twice @ twice.T), la.cholesky(upper.T @ upper, lower=False)]
    outputs += [la.solve(lower, SEEN), la.det(lower), la.solve(a, SEEN, assume_a="diagonal")]
    expected = [2 * FACTOR, FACTOR.T, WHITE, SMALL, SEEN / [1, SMALL]]
    positive = la.solve(assume(a, positive_definite=True), SEEN)
    for wanted, results, point, kinds in (
        (outputs, expected, FACTOR, set()),
        ([positive], [SEEN / 2], 2 * np.eye(2), {Cholesky}),
    ):
        graph = translated([a], wanted)
        compiled = tenfold.function(graph.inputs, list(graph.outputs))
        for result, value in zip(compiled(point), results, strict=True):
            assert_allclose(result, value)
        assert {type(node.op) for node in all_nodes(compiled.inspect()[0])} & {
            Lu,
            Cholesky,
        } == kinds
