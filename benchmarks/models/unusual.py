"""Models that use an op or a form off the common path."""

import numpy as np
import pymc as pm
import pytensor
import pytensor.sparse
import pytensor.tensor as pt
import scipy.sparse
import scipy.special
from pytensor.graph import graph_replace
from pytensor.tensor import fft, optimize

SEED = 2026


def censored_student_t():
    """Assay readings under a detection limit, with unknown tail weight."""
    rng = np.random.default_rng(SEED)
    dose = rng.normal(size=600)
    reading = np.maximum(0.4 * dose + 0.5 * rng.standard_t(4, 600), -0.3)
    with pm.Model() as model:
        b = pm.Normal("b", shape=2)
        latent = pm.StudentT.dist(
            pm.Gamma("nu", 2, 0.1), mu=b[0] + b[1] * dose, sigma=pm.HalfNormal("sigma")
        )
        pm.Censored("reading", latent, lower=-0.3, upper=None, observed=reading)
    return model


def censored_gamma():
    """Repair times, cut off at the end of the study."""
    rng = np.random.default_rng(SEED)
    age = rng.normal(size=1000)
    hours = np.minimum(rng.gamma(3, np.exp(0.3 * age)), 5.0)
    with pm.Model() as model:
        b = pm.Normal("b", shape=2)
        latent = pm.Gamma.dist(pm.LogNormal("shape", 1, 0.5), pt.exp(-b[0] - b[1] * age))
        pm.Censored("hours", latent, lower=None, upper=5.0, observed=hours)
    return model


def rician_decay():
    """Magnitudes of a decaying signal in complex noise."""
    rng = np.random.default_rng(SEED)
    delay = np.tile(np.linspace(0, 2, 20), 100)
    magnitude = np.abs(
        3 * np.exp(-delay) + 0.4 * (rng.normal(size=2000) + 1j * rng.normal(size=2000))
    )
    with pm.Model() as model:
        signal = pm.HalfNormal("start", 3) * pt.exp(-pm.HalfNormal("rate") * delay)
        pm.Rice("magnitude", nu=signal, sigma=pm.HalfNormal("sigma"), observed=magnitude)
    return model


def masked_survival():
    """Events and censored cases picked out by a mask that is itself data."""
    rng = np.random.default_rng(SEED)
    x = rng.normal(size=(400, 3))
    with pm.Model() as model:
        lost = pm.Data("lost", rng.random(400) < 0.3)
        log_time = pm.Data("log_time", x[:, 0] * 0.5 + rng.gumbel(size=400))
        eta, scale = pm.Data("x", x) @ pm.Normal("b", shape=3), pm.HalfNormal("scale", 2)
        seen = pm.logp(pm.Gumbel.dist(eta[~lost], scale), log_time[~lost])
        pm.Potential("seen", seen)
        pm.Potential("unseen", pt.log1mexp(-pt.exp(-(log_time[lost] - eta[lost]) / scale)))
    return model


def interpolated_prior():
    """Last year's posteriors, as tables, serve as this year's priors."""
    rng = np.random.default_rng(SEED)
    x, grid = rng.normal(size=(200, 3)), np.linspace(-4, 4, 200)
    with pm.Model() as model:
        b = [pm.Interpolated(f"b{k}", grid, np.exp(-((grid - k / 3) ** 2))) for k in range(3)]
        pm.Normal("y", x @ pt.stack(b), pm.HalfNormal("sigma"), observed=rng.normal(x[:, 1]))
    return model


def sparse_car():
    """Disease counts on a 30 by 30 map, with a sparse matrix of neighbours."""
    line = scipy.sparse.diags([np.ones(29)] * 2, [-1, 1])
    neighbours = scipy.sparse.csr_matrix(scipy.sparse.kronsum(line, line))
    with pm.Model() as model:
        field = pm.CAR(
            "field",
            np.zeros(900),
            neighbours,
            alpha=pm.Beta("alpha", 2, 2),
            tau=pm.Gamma("tau", 2, 1),
        )
        pm.Poisson(
            "cases",
            pt.exp(pm.Normal("level") + field),
            observed=np.random.default_rng(SEED).poisson(3, 900),
        )
    return model


def sparse_design():
    """Word counts in a sparse matrix predict a label."""
    rng = np.random.default_rng(SEED)
    words = scipy.sparse.random(5000, 800, 0.01, "csr", random_state=1)
    with pm.Model() as model:
        b = pm.Laplace("b", 0, 1, shape=800)
        eta = pytensor.sparse.structured_dot(pytensor.sparse.as_sparse(words), b[:, None])[:, 0]
        pm.Bernoulli("label", logit_p=eta, observed=rng.integers(2, size=5000))
    return model


def stationary_var():
    """A vector autoregression that starts from its stationary covariance."""
    series = np.random.default_rng(SEED).normal(size=(200, 3))
    with pm.Model() as model:
        a, sd = pm.Normal("a", 0, 0.2, shape=(3, 3)), pm.HalfNormal("sd", shape=3)
        start = pt.linalg.solve_discrete_lyapunov(a, pt.diag(sd**2))
        pm.MvNormal("first", np.zeros(3), start, observed=series[0])
        pm.Normal("rest", series[:-1] @ a.T, sd, observed=series[1:])
    return model


def market_clearing():
    """Each week's price is the root of supply less demand."""
    rng = np.random.default_rng(SEED)
    income = rng.normal(size=50)
    with pm.Model() as model:
        b = pm.Normal("b", 0, 0.5, shape=2)

        def price(shift, b):
            p = pt.dscalar("p")
            excess = pt.exp(b[0]) * p + p**3 - pt.exp(b[1] * shift)
            root, _ = optimize.root_scalar(
                excess, p, method="newton", optimizer_kwargs={"xtol": 1e-12}
            )
            return graph_replace(root, {p: pt.constant(1.0, dtype="float64")})

        prices = pytensor.scan(
            price, [pt.as_tensor(income)], non_sequences=[b], return_updates=False
        )
        pm.Normal("price", prices, pm.HalfNormal("sigma"), observed=0.7 + 0.1 * income)
    return model


def drug_absorption():
    """A two-compartment differential equation, through `pm.ode`."""
    hours = np.arange(1.0, 13.0)
    flows = lambda y, t, p: [-p[0] * y[0], p[0] * y[0] - p[1] * y[1] / (p[2] + y[1])]
    body = pm.ode.DifferentialEquation(flows, hours, n_states=2, n_theta=3, t0=0)
    with pm.Model() as model:
        blood = body(y0=[10.0, 0.0], theta=pm.LogNormal("rates", 0, 0.3, shape=3))[:, 1]
        pm.Normal("level", blood, pm.HalfNormal("sigma"), observed=7 * np.exp(-hours / 8))
    return model


def renewal_epidemic():
    """Each day's infections are written into a buffer, and read back through a delay kernel."""
    days, kernel = 300, np.diff(scipy.special.gammainc(3, np.arange(15) / 2))[::-1]
    with pm.Model() as model:
        growth = pt.exp(
            pm.GaussianRandomWalk("log_r", 0, 0.002, init_dist=pm.Normal.dist(0, 0.1), shape=days)
            * 0.1
        )
        seeded = pt.zeros(days + 14)[:14].set(pm.LogNormal("seed", 3, 0.5))
        step = lambda day, r, past: past[day + 14].set(r * (past[day + pt.arange(14)] @ kernel))
        infections = pytensor.scan(step, [pt.arange(days), growth], [seeded], return_updates=False)
        pm.Poisson(
            "cases", infections[-1][14:], observed=np.random.default_rng(SEED).poisson(20, days)
        )
    return model


def circulant_field():
    """A stationary random field, made from white noise by Fourier transform."""
    frequency = np.arange(513) / 1024
    with pm.Model() as model:
        white = pm.Normal("white", shape=(1, 1024))
        spectrum = pt.exp(-((pm.LogNormal("length", 2, 0.3) * frequency) ** 2))
        field = fft.irfft(fft.rfft(white) * spectrum[None, :, None])[0]
        pm.Poisson("counts", pt.exp(field), observed=np.random.default_rng(SEED).poisson(1, 1024))
    return model


def ranked_losses():
    """A risk measure that weights the sorted losses of a portfolio."""
    rng = np.random.default_rng(SEED)
    returns, weights = rng.normal(size=(250, 8)), np.linspace(0, 1, 250) ** 4 / 50
    with pm.Model() as model:
        risk = pt.sort(returns @ pm.Dirichlet("share", np.ones(8))) @ weights
        pm.Normal("reported", risk, 0.1, observed=[0.4, 0.5])
    return model


def correlated_pairs():
    """Two measurements a row, with an unknown covariance."""
    with pm.Model() as model:
        spread = pm.Exponential.dist(1, shape=2)
        chol, _, _ = pm.LKJCholeskyCov("chol", n=2, eta=2, sd_dist=spread)
        pm.MvNormal(
            "y",
            pm.Normal("mu", shape=2),
            chol=chol,
            observed=np.random.default_rng(SEED).normal(size=(2000, 2)),
        )
    return model
