"""Random variables. Those of the table are drawn natively, and the others in Python."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from tenfold.graph.nodes import Variable
from tenfold.ops.arithmetic import maximum, minimum
from tenfold.ops.elementwise import cast
from tenfold.pymc.translate.rules import translates
from tenfold.pymc.translate.stretching import stretched, stretched_together
from tenfold.pymc.translate.translation import Site
from tenfold.pymc.translate.values import is_opaque
from tenfold.rewrite.linalg import given_factor
from tenfold.tensor import broadcast_arrays, random
from tenfold.tensor.random.vectors import factored_normal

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


def _multivariate_normal(mean: Variable, cov: Variable, method: str, **options: Any) -> Any:
    if method == "cholesky" and (factor := given_factor(cov)) is not None:
        return factored_normal(mean, factor, **options)
    return random.multivariate_normal(mean, cov, method=method, **options)


# Each takes the op's parameters in their order, and gives the next generator and the draws.
_DISTRIBUTIONS: dict[str, Callable[..., Any]] = {
    **{f"{name}RV": getattr(random, name.lower()) for name in _SAME_NAME.split()},
    "TruncExponentialRV": random.truncexpon,
    "StudentTRV": random.t,
    "NegBinomialRV": random.negative_binomial,
    "BetaBinomialRV": random.betabinom,
    "MvNormalRV": _multivariate_normal,
    "GammaRV": lambda shape, scale, **options: random.gamma(shape, scale=scale, **options),
    "pymc.WaldRV": _shifted_wald,
    "pymc.BetaClippedRV": _open_beta,
    "pymc.DiscreteUniformRV": _closed_integers,
}


def _native_draw(
    distribution: Callable[..., Any],
    site: Site,
    generator: Variable,
    size: Variable,
    *parameters: Variable,
    name: str,
    signature: str,
    ndim_supp: int,
    ndims_params: Sequence[int],
    method: str | None = None,
) -> Any:
    # The name chooses NumPy's method, so an op that was given another is another distribution.
    kind, declared = type(site.op), site.node.outputs[1].type
    if (name, signature) != (kind.name, kind.signature) or any(map(is_opaque, parameters)):
        return None
    if (declared.dtype[0] == "f") != (kind.dtype[0] == "f"):
        return None
    options = {"rng": generator, "return_next_rng": True, "dtype": declared.dtype}
    if is_opaque(size):
        fitted = stretched_together(parameters, ndims_params)
    else:
        options["size"] = entries = site.translation.entries(size, declared.ndim - ndim_supp)
        lengths = [cast(entry, "int64").as_length for entry in entries]
        fitted = [stretched(x, lengths, core) for x, core in zip(parameters, ndims_params)]
    return distribution(*fitted, *[method] * (method is not None), **options)


for _name, _distribution in _DISTRIBUTIONS.items():
    translates(_name, opaque=True, real=True)(partial(_native_draw, _distribution))


@translates("RandomVariable", opaque=True, ignores="signature ndim_supp", allows=lambda _: True)
def python_draw(
    site: Site, generator: Variable, size: Variable, *given: Variable, ndims_params: Sequence[int]
) -> list[Variable]:
    """The op draws by itself. The shape that it states refuses what its NumPy would broadcast."""
    if is_opaque(size) and len(given) == len(ndims_params) and not any(map(is_opaque, given)):
        given = tuple(stretched_together(given, ndims_params))
    return site.translation.performed(site.node, [generator, size, *given])
