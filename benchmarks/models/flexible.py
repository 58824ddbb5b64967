"""Mixtures, Gaussian processes, splines and a neural network."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions import transforms


def _standardize(values: np.ndarray) -> np.ndarray:
    return (values - values.mean()) / values.std()


def _motorcycle() -> tuple[np.ndarray, np.ndarray]:
    """Standardized time (one column) and acceleration: a damped swing, noisiest in the middle."""
    rng = np.random.default_rng(109)
    time = np.sort(rng.uniform(-2, 2, 133))
    acceleration = np.exp(-(time**2)) * rng.normal(np.sin(3 * time), 0.3) + rng.normal(0, 0.05, 133)
    return _standardize(time)[:, None], _standardize(acceleration)


def _hinge_data() -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """500 noisy points on a broken line, a label out of 3 groups for each, and 50 knots."""
    rng = np.random.default_rng(119)
    x = np.linspace(0.0, 10.0, 500)
    y = rng.normal(np.interp(x, [0.0, 3.0, 7.0, 10.0], [0.0, 1.5, 2.3, 2.0]), 0.2)
    return x, y, rng.integers(3, size=x.size), np.linspace(0.0, 10.0, 50)


def gaussian_mixture() -> pm.Model:
    """Two normal components with ordered means, marginalized over 1000 labels."""
    rng = np.random.default_rng(108)
    y = rng.normal(rng.choice([-2.75, 2.75], 1000, p=[0.6, 0.4]))
    with pm.Model() as model:
        mu = pm.Normal("mu", 0, 2, shape=2, transform=transforms.ordered, initval=[-1.0, 1.0])
        sigma = pm.HalfNormal("sigma", 2, shape=2)
        theta = pm.Beta("theta", 5, 5)
        pm.NormalMixture("y", w=pt.stack([theta, 1 - theta]), mu=mu, sigma=sigma, observed=y)
    return model


def gp_regression() -> pm.Model:
    """Exact Gaussian process regression on 133 points, one Cholesky factor per evaluation."""
    time, acceleration = _motorcycle()
    with pm.Model() as model:
        lengthscale = pm.InverseGamma("lengthscale", 5, 2.5)
        amplitude = pm.HalfNormal("amplitude", 1.5)
        sigma = pm.HalfNormal("sigma", 1)
        gp = pm.gp.Marginal(cov_func=amplitude**2 * pm.gp.cov.Matern52(1, ls=lengthscale))
        gp.marginal_likelihood("acceleration", X=time, y=acceleration, sigma=sigma)
    return model


def hsgp() -> pm.Model:
    """Hilbert-space approximate Gaussian processes for both the mean and the log noise scale."""
    time, acceleration = _motorcycle()

    def smooth(name, kernel, n_basis):
        lengthscale = pm.InverseGamma(f"{name}_lengthscale", 5, 2.5)
        amplitude = pm.HalfNormal(f"{name}_amplitude", 1)
        gp = pm.gp.HSGP(m=[n_basis], c=1.5, cov_func=amplitude**2 * kernel(1, ls=lengthscale))
        return gp.prior(name, X=time)

    with pm.Model() as model:
        signal = smooth("signal", pm.gp.cov.Matern52, 40)
        noise = smooth("noise", pm.gp.cov.ExpQuad, 20)
        noise_level = pm.Normal("noise_level", -1, 1)
        pm.Normal("acceleration", signal, pt.exp(noise_level + noise), observed=acceleration)
    return model


def neural_net() -> pm.Model:
    """Classifier with two hidden tanh layers of 16 units, on 500 points with 4 features."""
    rng = np.random.default_rng(118)
    features = rng.normal(size=(500, 4))
    score = 3 * np.sin(2 * features[:, 0]) + 2 * features[:, 1] * features[:, 2]
    labels = (score + rng.logistic(size=score.size) > 0).astype(int)

    def dense(name, inputs, n_in, n_out):
        # Equal starting weights would leave every hidden unit with the same gradient.
        start = rng.normal(0, n_in**-0.5, (n_in, n_out))
        weights = pm.Normal(f"w_{name}", 0, 2 * n_in**-0.5, shape=(n_in, n_out), initval=start)
        return inputs @ weights + pm.Normal(f"b_{name}", 0, 1, shape=n_out)

    with pm.Model() as model:
        X = pm.Data("X", features)
        hidden = pt.tanh(dense("1", X, 4, 16))
        hidden = pt.tanh(dense("2", hidden, 16, 16))
        pm.Bernoulli("label", p=pt.sigmoid(dense("out", hidden, 16, 1)[:, 0]), observed=labels)
    return model


def spline_unrolled() -> pm.Model:
    """Concave hinge splines for 3 groups, built knot by knot in Python: a very large graph."""
    x, y, group, knots = _hinge_data()
    with pm.Model() as model:
        slope_scale = pm.HalfNormal("slope_scale", 10)
        sigma = pm.HalfCauchy("sigma", 1)
        for g in range(3):
            rows = group == g
            first_slope = pm.HalfNormal(f"first_slope_{g}", slope_scale)
            logits = pm.Normal(f"logits_{g}", 0, 2, shape=knots.size)

            # Every knot after the first gives up a share of the starting slope.
            share = pm.Deterministic(f"share_{g}", pt.special.softmax(logits))
            remaining = 1 - pm.Deterministic(f"given_up_{g}", pt.cumsum(share[:-1]))
            pieces = [first_slope]
            for k in range(knots.size - 1):
                pieces.append(first_slope * remaining[k])
            slopes = pm.Deterministic(f"slopes_{g}", pt.stack(pieces))
            bends = pm.Deterministic(f"bends_{g}", pt.concatenate([[first_slope], pt.diff(slopes)]))

            basis = pt.stack([pt.maximum(0, x[rows] - knot) for knot in knots], axis=1)
            pm.Normal(f"y_{g}", pt.dot(basis, bends), sigma, observed=y[rows])
    return model


def spline_vectorized() -> pm.Model:
    """The same posterior as `spline_unrolled`, with array operations over groups and knots."""
    x, y, group, knots = _hinge_data()
    with pm.Model() as model:
        slope_scale = pm.HalfNormal("slope_scale", 10)
        sigma = pm.HalfCauchy("sigma", 1)
        first_slope = pm.HalfNormal("first_slope", slope_scale, shape=3)[:, None]
        logits = pm.Normal("logits", 0, 2, shape=(3, knots.size))

        share = pt.special.softmax(logits, axis=1)
        remaining = 1 - pt.cumsum(share[:, :-1], axis=1)
        slopes = pt.concatenate([first_slope, first_slope * remaining], axis=1)
        bends = pt.concatenate([first_slope, pt.diff(slopes, axis=1)], axis=1)

        basis = pt.maximum(0, x[:, None] - knots)
        for g in range(3):
            rows = group == g
            pm.Normal(f"y_{g}", pt.matvec(basis[rows], bends[g]), sigma, observed=y[rows])
    return model
