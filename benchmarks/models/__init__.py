"""Twenty PyMC models, written as an analyst would write them, on data simulated from fixed seeds.

Listing them does not import PyMC, which takes seconds.
"""

from importlib import import_module

# Each model's name, and the module that holds its function.
MODELS = {
    "eight_schools": "regressions",
    "radon": "regressions",
    "wells_logistic": "regressions",
    "large_glm": "regressions",
    "negbin_glmm": "regressions",
    "irt_2pl": "regressions",
    "ordered_logistic": "regressions",
    "lkj_varying_effects": "regressions",
    "weibull_survival": "regressions",
    "gaussian_mixture": "flexible",
    "gp_regression": "flexible",
    "hsgp": "flexible",
    "neural_net": "flexible",
    "spline_unrolled": "flexible",
    "spline_vectorized": "flexible",
    "ar_k": "series",
    "garch11": "series",
    "hmm_forward": "series",
    "kalman_filter": "series",
    "marketing_mix": "series",
}


def build_model(name):
    return getattr(import_module(f"models.{MODELS[name]}"), name)()
