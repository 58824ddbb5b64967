"""Regressions, with and without varying effects."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions import transforms


def eight_schools() -> pm.Model:
    """Non-centred meta-analysis of coaching effects in eight schools."""
    rng = np.random.default_rng(101)
    error = rng.uniform(9, 18, 8)
    effect = rng.normal(rng.normal(8, 5, 8), error)
    with pm.Model(coords={"school": list("ABCDEFGH")}) as model:
        mu = pm.Normal("mu", 0, 5)
        tau = pm.HalfCauchy("tau", 5)
        z = pm.Normal("z", dims="school")
        theta = pm.Deterministic("theta", mu + tau * z, dims="school")
        pm.Normal("y", theta, error, observed=effect, dims="school")
    return model


def radon() -> pm.Model:
    """Log radon in 919 homes, with an intercept and a floor slope for each county."""
    rng = np.random.default_rng(102)
    n_homes, n_counties = 919, 85
    home_county = np.sort(rng.choice(n_counties, n_homes, p=rng.dirichlet(np.ones(n_counties))))
    home_floor = rng.binomial(1, 0.17, n_homes)
    uranium = rng.normal(0, 0.35, n_counties)
    level = rng.normal(1.5 + 0.7 * uranium, 0.15)[home_county]
    log_radon = rng.normal(
        level + rng.normal(-0.65, 0.3, n_counties)[home_county] * home_floor, 0.75
    )

    with pm.Model(coords={"county": range(n_counties), "home": range(n_homes)}) as model:
        county = pm.Data("county_idx", home_county, dims="home")
        floor = pm.Data("floor", home_floor, dims="home")

        mu_a = pm.Normal("mu_a", 0, 5)
        b_uranium = pm.Normal("b_uranium", 0, 2)
        sigma_a = pm.Exponential("sigma_a", 1)
        z_a = pm.Normal("z_a", dims="county")
        a = pm.Deterministic("a", mu_a + b_uranium * uranium + sigma_a * z_a, dims="county")

        mu_b = pm.Normal("mu_b", 0, 2)
        sigma_b = pm.Exponential("sigma_b", 1)
        z_b = pm.Normal("z_b", dims="county")
        b = pm.Deterministic("b", mu_b + sigma_b * z_b, dims="county")

        sigma = pm.Exponential("sigma", 1)
        expected = a[county] + b[county] * floor
        pm.Normal("log_radon", expected, sigma, observed=log_radon, dims="home")
    return model


def wells_logistic() -> pm.Model:
    """Logistic regression for whether 3020 households switched away from an unsafe well."""
    rng = np.random.default_rng(103)
    n = 3020
    distance, log_arsenic = rng.gamma(1.6, 0.3, n) - 0.48, rng.normal(0, 0.6, n)
    columns = {
        "distance": distance,
        "log_arsenic": log_arsenic,
        "distance:log_arsenic": distance * log_arsenic,
        "education": rng.normal(size=n),
        "association": rng.binomial(1, 0.4, n),
    }
    X = np.column_stack(list(columns.values()))
    switched = (0.4 + X @ [-1, 0.9, -0.2, 0.2, -0.1] + rng.logistic(size=n) > 0).astype(int)

    with pm.Model(coords={"predictor": list(columns)}) as model:
        alpha = pm.StudentT("alpha", nu=4, sigma=2.5)
        beta = pm.StudentT("beta", nu=4, sigma=2.5, dims="predictor")
        p = pm.math.invlogit(alpha + pm.math.dot(X, beta))
        pm.Bernoulli("switched", p=p, observed=switched)
    return model


def large_glm() -> pm.Model:
    """Poisson regression with an exposure offset on 100,000 rows and 20 predictors."""
    rng = np.random.default_rng(104)
    n_rows, n_predictors = 100_000, 20
    design = rng.normal(size=(n_rows, n_predictors))
    years = rng.uniform(0.2, 2.0, n_rows)
    claims = rng.poisson(years * np.exp(-0.5 + design @ rng.normal(0, 0.15, n_predictors)))

    with pm.Model() as model:
        X = pm.Data("X", design)
        exposure = pm.Data("exposure", years)
        alpha = pm.Normal("alpha", 0, 2)
        beta = pm.Normal("beta", 0, 0.5, shape=n_predictors)
        rate = pm.math.exp(alpha + X @ beta + pm.math.log(exposure))
        pm.Poisson("claims", rate, observed=claims, shape=X.shape[0])
    return model


def negbin_glmm() -> pm.Model:
    """Overdispersed counts with crossed random effects for 120 sites and 15 years."""
    rng = np.random.default_rng(105)
    n, n_sites, n_years = 3000, 120, 15
    site = rng.integers(n_sites, size=n)
    year = rng.integers(n_years, size=n)
    X = rng.normal(size=(n, 3))
    log_mean = 1.5 + X @ [0.4, -0.25, 0.1]
    log_mean += rng.normal(0, 0.6, n_sites)[site] + rng.normal(0, 0.25, n_years)[year]
    counts = rng.negative_binomial(3, 3 / (3 + np.exp(log_mean)))

    with pm.Model() as model:
        intercept = pm.Normal("intercept", 1, 2)
        beta = pm.Normal("beta", 0, 1, shape=3)
        sd_site = pm.HalfNormal("sd_site", 1)
        sd_year = pm.HalfNormal("sd_year", 0.5)
        u_site = pm.Normal("u_site", 0, sd_site, shape=n_sites)
        z_year = pm.Normal("z_year", shape=n_years)
        dispersion = pm.Gamma("dispersion", 2, 0.2)
        eta = intercept + X @ beta + u_site[site] + sd_year * z_year[year]
        pm.NegativeBinomial("count", mu=pt.exp(eta), alpha=dispersion, observed=counts)
    return model


def irt_2pl() -> pm.Model:
    """Two-parameter logistic item response model for 20 items and 100 people."""
    rng = np.random.default_rng(106)
    score = rng.lognormal(0, 0.4, (20, 1)) * (rng.normal(size=100) - rng.normal(size=(20, 1)))
    correct = (score + rng.logistic(size=score.shape) > 0).astype(int)
    with pm.Model(coords={"item": range(20), "person": range(100)}) as model:
        sd_ability = pm.HalfCauchy("sd_ability", 2)
        ability = pm.Normal("ability", 0, sd_ability, dims="person")

        sd_discrimination = pm.HalfCauchy("sd_discrimination", 2)
        discrimination = pm.LogNormal("discrimination", 0, sd_discrimination, dims="item")

        mean_difficulty = pm.Normal("mean_difficulty", 0, 5)
        sd_difficulty = pm.HalfCauchy("sd_difficulty", 2)
        difficulty = pm.Normal("difficulty", mean_difficulty, sd_difficulty, dims="item")

        eta = discrimination[:, None] * (ability[None, :] - difficulty[:, None])
        pm.Bernoulli("correct", logit_p=eta, observed=correct, dims=("item", "person"))
    return model


def ordered_logistic() -> pm.Model:
    """Four-point survey answers from 392 people to 7 questions, with shared cutpoints."""
    rng = np.random.default_rng(107)
    n_questions, n_people = 7, 392
    question, person = np.divmod(np.arange(n_questions * n_people), n_people)
    leaning = rng.normal(0, 0.6, n_questions)[question] + rng.normal(0, 0.8, n_people)[person]
    answers = np.digitize(leaning + rng.logistic(size=leaning.size), [-3, -1, 1.5])
    with pm.Model() as model:
        cutpoints = pm.Normal("cutpoints", [-2, 0, 2], 2, transform=transforms.ordered)
        question_effect = pm.Normal("question_effect", 0, 1, shape=n_questions)
        sd_person = pm.HalfNormal("sd_person", 1)
        z_person = pm.Normal("z_person", shape=n_people)
        eta = question_effect[question] + sd_person * z_person[person]
        pm.OrderedLogistic("answer", eta, cutpoints, compute_p=False, observed=answers)
    return model


def lkj_varying_effects() -> pm.Model:
    """Growth curves for 60 subjects whose three coefficients are correlated under an LKJ prior."""
    rng = np.random.default_rng(111)
    n_subjects, n_visits = 60, 10
    subject = np.repeat(np.arange(n_subjects), n_visits)
    time = np.tile(np.linspace(-1, 1, n_visits), n_subjects)
    X = np.column_stack([np.ones_like(time), time, rng.integers(2, size=time.size)])
    true_chol = np.array([[1.0, 0.0, 0.0], [0.3, 0.5, 0.0], [-0.2, 0.1, 0.4]])
    true_coefs = [2.0, 1.0, -0.5] + rng.normal(size=(n_subjects, 3)) @ true_chol.T
    y = rng.normal((X * true_coefs[subject]).sum(axis=1), 0.5)

    coords = {"subject": range(n_subjects), "term": ["intercept", "time", "treated"]}
    with pm.Model(coords=coords) as model:
        population = pm.Normal("population", 0, 3, dims="term")
        chol, _, _ = pm.LKJCholeskyCov("chol", n=3, eta=2, sd_dist=pm.Exponential.dist(1, shape=3))
        z = pm.Normal("z", dims=("term", "subject"))
        coefs = pm.Deterministic("coefs", population + (chol @ z).T, dims=("subject", "term"))
        sigma = pm.HalfNormal("sigma", 1)
        pm.Normal("y", (X * coefs[subject]).sum(axis=1), sigma, observed=y)
    return model


def weibull_survival() -> pm.Model:
    """Weibull accelerated failure time regression for 1500 patients with right censoring."""
    rng = np.random.default_rng(117)
    n = 1500
    X = np.column_stack([rng.integers(2, size=n), rng.normal(size=(n, 3))])
    event_time = np.exp(1 + X @ [0.5, -0.3, 0.2, 0.0]) * rng.weibull(1.4, n)
    follow_up = rng.uniform(1, 8, n)

    with pm.Model() as model:
        intercept = pm.Normal("intercept", 1, 1.5)
        beta = pm.Normal("beta", 0, 1, shape=X.shape[1])
        shape = pm.LogNormal("shape", 0, 0.5)
        lifetime = pm.Weibull.dist(alpha=shape, beta=pt.exp(intercept + X @ beta))
        observed = np.minimum(event_time, follow_up)
        pm.Censored("time", lifetime, lower=None, upper=follow_up, observed=observed)
    return model
