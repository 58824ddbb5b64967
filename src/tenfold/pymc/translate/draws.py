"""Random variables whose distributions we draw natively. The others run through `perform`."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from tenfold.graph.nodes import Variable
from tenfold.ops.arithmetic import maximum, minimum
from tenfold.ops.elementwise import cast
from tenfold.pymc.translate.rules import Site, entry_for, translates
from tenfold.pymc.translate.values import is_opaque
from tenfold.tensor import broadcast_arrays, random

_SAME_NAME = """Uniform Triangular Beta Normal HalfNormal LogNormal Pareto Gumbel Exponential
    Weibull Logistic VonMises Dirichlet Poisson Geometric HyperGeometric Cauchy HalfCauchy InvGamma
    Wald Bernoulli Laplace Binomial GenGamma Multinomial Categorical Integers"""


def _shifted_wald(mean: Variable, scale: Variable, shift: Variable, **options: Any) -> Any:
    generator, draws = random.wald(*broadcast_arrays(mean, scale, shift)[:2], **options)
    return generator, draws + shift


def _open_beta(a: Variable, b: Variable, **options: Any) -> Any:
    """PyMC keeps its draws off 0 and 1."""
    generator, draws = random.beta(a, b, **options)
    zero, one = np.array([0, 1], options["dtype"])
    return generator, minimum(maximum(draws, np.nextafter(zero, one)), np.nextafter(one, zero))


def _closed_integers(low: Variable, high: Variable, **options: Any) -> Any:
    return random.integers(low, cast(high, "int64") + 1, **options)


# Each takes the op's parameters in their order, and gives the next generator and the draws.
_DISTRIBUTIONS: dict[str, Callable[..., Any]] = {
    **{f"{name}RV": getattr(random, name.lower()) for name in _SAME_NAME.split()},
    "TruncExponentialRV": random.truncexpon,
    "StudentTRV": random.t,
    "NegBinomialRV": random.negative_binomial,
    "BetaBinomialRV": random.betabinom,
    "MvNormalRV": random.multivariate_normal,
    "GammaRV": lambda shape, scale, **options: random.gamma(shape, scale=scale, **options),
    "pymc.WaldRV": _shifted_wald,
    "pymc.BetaClippedRV": _open_beta,
    "pymc.DiscreteUniformRV": _closed_integers,
}


@translates("RandomVariable", opaque=True)
def draw(site: Site, generator: Variable, size: Variable, *parameters: Variable) -> Any:
    distribution, kind = entry_for(site.op, _DISTRIBUTIONS), site.node.outputs[1].type
    if distribution is None or any(map(is_opaque, parameters)):
        return None
    options: dict[str, Any] = {"rng": generator, "return_next_rng": True, "dtype": kind.dtype}
    if not is_opaque(size):
        options["size"] = site.translation.entries(size, kind.ndim - site.op.ndim_supp)
    if distribution is random.multivariate_normal:
        options["method"] = site.op.method
    return distribution(*parameters, **options)
