"""Time series: recurrences, filters and convolutions."""

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
import scipy.signal
from pymc.distributions import transforms


def ar_k() -> pm.Model:
    """Fifth-order autoregression on 200 points, conditional on the first five."""
    order = 5
    shocks = np.random.default_rng(112).normal(0, 0.15, 200)
    y = scipy.signal.lfilter([1], [1, -0.7, -0.4, -0.1, 0.05, 0.3], shocks)
    with pm.Model() as model:
        alpha = pm.Normal("alpha", 0, 10)
        beta = pm.Normal("beta", 0, 10, shape=order)
        sigma = pm.HalfCauchy("sigma", 2.5)
        pm.AR(
            "y",
            rho=pt.concatenate([alpha[None], beta]),
            sigma=sigma,
            constant=True,
            ar_order=order,
            init_dist=pm.Normal.dist(0, 10, shape=order),
            observed=y,
        )
    return model


def garch11() -> pm.Model:
    """GARCH(1,1) on 200 returns: a scalar scan, with flat priors and so no prior predictive."""
    returns, true_variance = np.random.default_rng(113).normal(size=200), 0.25
    for t in range(returns.size):
        returns[t] *= np.sqrt(true_variance)
        true_variance = 1.5 + 0.5 * returns[t] ** 2 + 0.3 * true_variance
    returns += 5

    def step(shock, variance, alpha0, alpha1, beta1):
        return alpha0 + alpha1 * shock**2 + beta1 * variance

    with pm.Model() as model:
        mu = pm.Flat("mu")
        alpha0 = pm.HalfFlat("alpha0")
        # Together these two are uniform on the stationary triangle alpha1 + beta1 < 1.
        alpha1 = pm.Beta("alpha1", 1, 2)
        beta1 = pm.Uniform("beta1", 0, 1 - alpha1)

        first = pt.constant(0.25, dtype="float64")
        later = pytensor.scan(
            step,
            sequences=[returns[:-1] - mu],
            outputs_info=[first],
            non_sequences=[alpha0, alpha1, beta1],
            strict=True,
            return_updates=False,
        )
        pm.Normal("y", mu, pt.sqrt(pt.concatenate([first[None], later])), observed=returns)
    return model


def hmm_forward() -> pm.Model:
    """Two-state hidden Markov model on 100 points, summed out by the forward algorithm."""
    rng = np.random.default_rng(114)
    state = np.cumsum(rng.random(100) < 0.15) % 2
    y = rng.normal(3 + 6 * state)

    def step(log_emission, log_forward, log_transition):
        return log_emission + pt.logsumexp(log_forward[:, None] + log_transition, axis=0)

    with pm.Model() as model:
        transition = pm.Dirichlet("transition", np.ones((2, 2)))
        mu = pm.Normal("mu", [3, 10], 1, transform=transforms.Ordered(positive=True))
        log_emission = pm.logp(pm.Normal.dist(mu, 1), y[:, None])
        log_forward = pytensor.scan(
            step,
            sequences=[log_emission[1:]],
            outputs_info=[log_emission[0]],
            non_sequences=[pt.log(transition)],
            strict=True,
            return_updates=False,
        )
        pm.Potential("likelihood", pt.logsumexp(log_forward[-1]))
    return model


def kalman_filter() -> pm.Model:
    """Animal track of 200 noisy fixes, filtered with four states and two observed coordinates."""
    rng = np.random.default_rng(115)
    n_steps = 200
    true_velocity = np.zeros((n_steps, 2))
    for t in range(1, n_steps):
        true_velocity[t] = 0.85 * true_velocity[t - 1] + rng.normal(0, 0.3, 2)
    fixes = true_velocity.cumsum(axis=0) + rng.normal(0, [0.5, 0.8], (n_steps, 2))
    H = np.eye(2, 4)  # The state is (east, north, east velocity, north velocity).

    def step(fix, mean, cov, F, Q, R):
        error = fix - H @ mean
        chol = pt.linalg.cholesky(H @ cov @ H.T + R)
        white = pt.linalg.solve_triangular(chol, error, lower=True)
        loglik = -0.5 * white @ white - pt.log(pt.diag(chol)).sum() - np.log(2 * np.pi)

        gain = pt.linalg.cho_solve((chol, True), H @ cov).T
        kept = pt.eye(4) - gain @ H
        mean = mean + gain @ error
        cov = kept @ cov @ kept.T + gain @ R @ gain.T
        return F @ mean, F @ cov @ F.T + Q, loglik

    with pm.Model() as model:
        persistence = pm.Beta("persistence", 4, 2)
        sd_velocity = pm.HalfNormal("sd_velocity", 1)
        sd_fix = pm.HalfNormal("sd_fix", 1, shape=2)

        F = pt.as_tensor(np.eye(4) + np.eye(4, k=2))[[2, 3], [2, 3]].set(persistence)
        Q = sd_velocity**2 * np.diag([0.0, 0.0, 1.0, 1.0])
        R = pt.diag(sd_fix**2)
        _, _, loglik = pytensor.scan(
            step,
            sequences=[pt.as_tensor(fixes)],
            outputs_info=[pt.zeros(4), 4 * pt.eye(4), None],
            non_sequences=[F, Q, R],
            return_updates=False,
        )
        pm.Potential("likelihood", loglik.sum())
    return model


def marketing_mix() -> pm.Model:
    """Three years of weekly sales from five channels, with geometric adstock and saturation."""
    rng = np.random.default_rng(116)
    n_weeks, n_channels, n_lags = 156, 5, 8
    week, lags = np.arange(n_weeks), np.arange(n_lags)
    weekly_spend = rng.gamma(2, 1, (n_channels, n_weeks)) * rng.binomial(
        1, 0.7, (n_channels, n_weeks)
    )
    weekly_spend /= weekly_spend.max(axis=1, keepdims=True)
    angle = 2 * np.pi * np.outer(week, [1, 2]) / 52.18
    controls = np.column_stack([week / n_weeks, np.sin(angle), np.cos(angle)])
    sales = 1 + controls @ [0.3, 0.1, -0.05, 0.15, 0.0] + rng.normal(0, 0.05, n_weeks)
    for row, rate in zip(weekly_spend, np.linspace(0.2, 0.7, n_channels), strict=True):
        stock = np.convolve(row, rate**lags / (rate**lags).sum())[:n_weeks]
        sales += rng.uniform(0.2, 0.7) * np.tanh(1.5 * stock)

    coords = {"week": week, "channel": ["tv", "radio", "search", "social", "print"]}
    with pm.Model(coords=coords) as model:
        spend = pm.Data("spend", weekly_spend, dims=("channel", "week"))
        retention = pm.Beta("retention", 1, 3, dims="channel")
        steepness = pm.Gamma("steepness", 3, 1, dims="channel")
        ceiling = pm.HalfNormal("ceiling", 1, dims="channel")

        weights = retention[:, None] ** lags
        weights = weights / weights.sum(axis=1, keepdims=True)
        padded = pt.concatenate([pt.zeros((n_channels, n_lags - 1)), spend], axis=1)
        adstock = pt.signal.convolve1d(padded, weights, mode="valid")
        headroom = pt.exp(-steepness[:, None] * adstock)
        contribution = pm.Deterministic(
            "contribution",
            ceiling[:, None] * (1 - headroom) / (1 + headroom),
            dims=("channel", "week"),
        )

        baseline = pm.Normal("baseline", 1, 1)
        gamma = pm.Laplace("gamma", 0, 0.3, shape=controls.shape[1])
        sigma = pm.HalfNormal("sigma", 0.5)
        expected = baseline + controls @ gamma + contribution.sum(axis=0)
        pm.Normal("sales", expected, sigma, observed=sales, dims="week")
    return model
