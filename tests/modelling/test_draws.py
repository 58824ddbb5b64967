"""Draws through the mode, for the distributions that PyMC and PyTensor draw in Python."""

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pymc.pytensorf import compile as compile_pymc
from pymc_checks import PYTHON, performed, translated
from pytensor.tensor.random.basic import ChoiceWithoutReplacement, PermutationRV
from scipy import stats

import tenfold

COUNT = 2000
POINTS = np.array([0.0, 1, 2, 4])
SPREAD = np.array([[2.0, 0.3, 0.1], [0.3, 1.0, 0.2], [0.1, 0.2, 1.5]])


def truncated(lower, upper):
    law = stats.truncnorm((lower - 1) / 2, (upper - 1) / 2, 1, 2)
    return lambda **size: pm.TruncatedNormal.dist(1, 2, lower=lower, upper=upper, **size), law


LAWS = {
    "middle": truncated(-1.0, 2.0),
    "half": truncated(0.0, np.inf),
    "far right": truncated(200.0, np.inf),
    "far left": truncated(-np.inf, -90.0),
    "narrow": truncated(30.0, 30.001),
    "skew normal": (
        lambda **size: pm.SkewNormal.dist(mu=1, sigma=2, alpha=-3.1, **size),
        stats.skewnorm(-3.1, 1, 2),
    ),
    "skew t": (
        lambda **size: pm.SkewStudentT.dist(2.1, 5.1, mu=1, sigma=2, **size),
        stats.jf_skew_t(2.1, 5.1, 1, 2),
    ),
    "rice": (lambda **size: pm.Rice.dist(3.1, 2, **size), stats.rice(1.55, scale=2)),
    "moyal": (lambda **size: pm.Moyal.dist(1, 2, **size), stats.moyal(1, 2)),
    "interpolated": (
        lambda **size: pm.Interpolated.dist(POINTS, np.array([0.0, 1, 1, 0]), **size),
        stats.trapezoid(0.25, 0.5, 0, 4),
    ),
}


def test_draws_follow_scipy():
    variables = [make(size=COUNT) for make, _ in LAWS.values()]
    for (name, (_, law)), x in zip(LAWS.items(), pm.draw(variables, random_seed=1, mode="TENFOLD")):
        assert stats.kstest(x, law.cdf).pvalue > 1e-3, name


@pytest.mark.filterwarnings("ignore:divide by zero", "ignore:The Wishart")
def test_a_seed_gives_the_draws_of_python_with_no_python():
    means, scales = np.array([[-3.0], [4.0]]), np.array([0.5, 1, 2])
    variables = [
        *(make() for make, _ in LAWS.values()),
        pm.TruncatedNormal.dist(means, scales, lower=-1, upper=scales + 2),
        pm.TruncatedNormal.dist(means, scales, upper=0, size=(4, 2, 3)),
        pm.SkewNormal.dist(mu=means, sigma=scales, alpha=scales - 1),
        pm.SkewStudentT.dist(scales, 3, mu=means, sigma=2),
        pm.Rice.dist(abs(means), scales),
        pm.Moyal.dist(means, scales),
        LAWS["interpolated"][0](size=(2, 5)),
        pm.MatrixNormal.dist(means * scales, rowcov=SPREAD[:2, :2], colcov=SPREAD),
        pm.MatrixNormal.dist(means * scales, rowcov=SPREAD[:2, :2], colcov=SPREAD, size=(4, 2)),
        pm.StickBreakingWeights.dist(scales, 4),
        pm.StickBreakingWeights.dist(2.0, 1, size=(2, 2)),
        pm.Wishart.dist(5, SPREAD),
        pm.Wishart.dist(3, SPREAD, size=(4, 2)),
    ]
    assert performed(translated([], variables)) == []
    ours, theirs = (pm.draw(variables, random_seed=1, mode=mode) for mode in ("TENFOLD", PYTHON))
    for variable, found, expected in zip(variables, ours, theirs):
        assert_allclose(found, expected, 1e-9, 1e-12, err_msg=str(variable), strict=True)


@pytest.mark.filterwarnings("ignore:Scan return signature")
def test_truncation_by_rejection_keeps_only_its_last_round():
    rate = pt.dscalar("rate")
    draws = pm.Truncated.dist(pm.Poisson.dist(rate), 1, 3, size=COUNT)
    f = compile_pymc([rate], draws, mode="TENFOLD", random_seed=1)
    assert stats.chisquare(np.bincount(f(2.0))[1:], COUNT * np.array([3, 3, 2]) / 8)[1] > 1e-3
    report = tenfold.explain(f)
    assert report.python_ops == [] and f", {COUNT}]" not in str(report)


def test_a_truncated_normal_at_its_edges():
    mu, sigma, lower, upper = inputs = pt.dscalars("mu", "sigma", "lower", "upper")
    draws = pm.TruncatedNormal.dist(mu, sigma, lower=lower, upper=upper, size=50)
    f = pytensor.function(inputs, draws, mode="TENFOLD")
    assert_array_equal(f(0, 1e-200, 3, 4), 3)
    assert_array_equal(f(9, 1e-200, 3, 4), 4)
    assert_array_equal(f(3.5, 0, 3, 4), 3.5)
    assert np.isnan(f(np.nan, 1, 3, 4)).all()
    for wrong in [(0, 1, 4, 3), (0, 1, 3, 3), (0, -1, 3, 4), (0, -1, 4, 3)]:
        with pytest.raises(ValueError, match="needs"):
            f(*wrong)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_draws_without_replacement():
    table, p = np.arange(24.0).reshape(2, 4, 3), np.array([[0.7, 0, 0.2, 0.1], [0, 0.5, 0.3, 0.2]])
    weighted = ChoiceWithoutReplacement(signature="(a0,a1),(a0),(1)->(s0,a1)", dtype="float64")
    counted = ChoiceWithoutReplacement(signature="(),(1)->(s0)", dtype="int64")
    variables = [
        pt.random.permutation(5),
        pt.random.permutation(table[0]),
        pt.random.choice(6, size=(2, 3), replace=False),
        pt.random.choice(table[0], size=(3,), replace=False, p=p[0]),
        PermutationRV(signature="(x0)->(x0)", dtype="float64")(table, size=(COUNT, 2, 4)),
        weighted(table, p, [3], size=(COUNT, 2)),
        counted([2, 1000], [2], size=(COUNT, 2)),
    ]
    assert performed(translated([], variables)) == []
    order, rows, numbers, likely, *batches = pm.draw(variables, random_seed=1, mode="TENFOLD")
    assert sorted(order) == [*range(5)] and sorted(numbers.ravel()) == [*range(6)]
    assert_array_equal(np.sort(rows, 0), table[0])
    assert_array_equal(np.sort(likely, 0), table[0, [0, 2, 3]])
    shuffled, picked, pairs = batches
    assert (np.sort(shuffled) == table).all()
    assert stats.chisquare(np.unique(shuffled[:, 1, 2], axis=0, return_counts=True)[1])[1] > 1e-3
    assert (np.sort(picked, 2) == [table[0, [0, 2, 3]], table[1, 1:]]).all()
    assert_allclose((picked[:, :, :1, 0] == table[..., 0]).mean(0), p, atol=0.04)
    assert (np.sort(pairs[:, 0]) == [0, 1]).all() and abs(pairs[:, 1].mean() - 500) < 20
