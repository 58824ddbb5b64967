"""PyMC models, written as an analyst would write them, on data simulated from fixed seeds.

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

# The models that keep people waiting, by their kind, which is their module too.
KINDS = {
    "unusual": (
        "censored_student_t",
        "censored_gamma",
        "rician_decay",
        "masked_survival",
        "interpolated_prior",
        "sparse_car",
        "sparse_design",
        "stationary_var",
        "market_clearing",
        "drug_absorption",
        "renewal_epidemic",
        "circulant_field",
        "ranked_losses",
        "correlated_pairs",
    ),
    "redundant": (
        "large_linear",
        "survey_cells",
        "dummy_coded",
        "banded_spline",
        "small_counts",
        "rating_scale",
        "rated_factors",
    ),
    "heavy": ("crossed_effects", "exact_gp", "latent_gp", "surface_hsgp"),
}


def build_model(name):
    module = MODELS.get(name) or next(kind for kind, names in KINDS.items() if name in names)
    return getattr(import_module(f"models.{module}"), name)()
