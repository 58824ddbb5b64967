"""Random variables whose distributions we draw natively. The others run through `perform`."""

from __future__ import annotations

from typing import Any

from tenfold.graph.nodes import Variable
from tenfold.pymc.translate.rules import Site, entry_for, translates
from tenfold.pymc.translate.values import is_opaque
from tenfold.tensor import random

_SAME_NAME = """Uniform Triangular Beta Normal HalfNormal LogNormal Pareto Gumbel Exponential Weibull
    Logistic VonMises Dirichlet Poisson Geometric HyperGeometric Cauchy HalfCauchy InvGamma Wald
    Bernoulli Laplace Binomial GenGamma Multinomial Categorical Integers"""
# Our function for each class, which takes the op's parameters in their order.
_DISTRIBUTIONS = {f"{name}RV": name.lower() for name in _SAME_NAME.split()} | {
    "TruncExponentialRV": "truncexpon",
    "StudentTRV": "t",
    "NegBinomialRV": "negative_binomial",
    "BetaBinomialRV": "betabinom",
    "MvNormalRV": "multivariate_normal",
    "GammaRV": "gamma",
}


@translates("RandomVariable", opaque=True)
def draw(site: Site, generator: Variable, size: Variable, *parameters: Variable) -> Any:
    name = entry_for(site.op, _DISTRIBUTIONS)
    if name is None or any(map(is_opaque, parameters)):
        return None
    options: dict[str, Any] = {"rng": generator, "return_next_rng": True}
    if not is_opaque(size):
        count = site.node.outputs[1].type.ndim - site.op.ndim_supp
        options["size"] = site.translation.entries(size, count)
    if name == "gamma":
        parameters, options["scale"] = parameters[:1], parameters[1]
    elif name == "multivariate_normal":
        options["method"] = site.op.method
    return getattr(random, name)(*parameters, **options)
