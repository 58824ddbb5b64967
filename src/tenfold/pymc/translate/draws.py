"""Random variables. Those of the table are drawn natively, and the others in Python."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from tenfold.graph.lengths import product
from tenfold.graph.nodes import Variable
from tenfold.ops.elementwise import cast
from tenfold.ops.gather import gather
from tenfold.ops.shape import iota, length_variable
from tenfold.ops.views import expand_dims, reshape, specify_shape
from tenfold.pymc.translate import distributions
from tenfold.pymc.translate.rules import translates
from tenfold.pymc.translate.stretching import stretched, stretched_together
from tenfold.pymc.translate.translation import Site
from tenfold.pymc.translate.values import is_opaque
from tenfold.pymc.versions import PYMC_5
from tenfold.rewrite.linalg import given_factor
from tenfold.tensor import random
from tenfold.tensor.random.source import Source, batch_lengths
from tenfold.tensor.random.vectors import distinct, factored_normal

_SAME_NAME = """Uniform Triangular Beta Normal HalfNormal LogNormal Pareto Gumbel Exponential
    Weibull Logistic VonMises Dirichlet Poisson Geometric HyperGeometric Cauchy HalfCauchy InvGamma
    Wald Bernoulli Laplace Binomial GenGamma Multinomial Integers"""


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
    "CategoricalRV": distributions.categorical,
    "MvNormalRV": _multivariate_normal,
    "GammaRV": lambda shape, scale, **options: random.gamma(shape, scale=scale, **options),
    "pymc.WaldRV": distributions.shifted_wald,
    "pymc.BetaClippedRV": distributions.open_beta,
    "pymc.DiscreteUniformRV": distributions.closed_integers,
    "pymc.TruncatedNormalRV": distributions.truncated_normal,
    "pymc.SkewNormalRV": distributions.skew_normal,
    "pymc.SkewStudentTRV": distributions.skew_t,
    "pymc.RiceRV": distributions.rice,
    "pymc.MoyalRV": distributions.moyal,
    "pymc.InterpolatedRV": distributions.interpolated,
    "pymc.MatrixNormalRV": distributions.matrix_normal,
    "pymc.StickBreakingWeightsRV": distributions.stick_breaking,
}
if PYMC_5:  # the class of this name in PyMC 6 holds a graph
    _DISTRIBUTIONS["pymc.WishartRV"] = distributions.wishart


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
    if distribution is distributions.interpolated and not all(_is_one(x, 1) for x in parameters):
        return None
    options["size"], fitted = _fitted(site, size, parameters, ndims_params, ndim_supp)
    return distribution(*fitted, *[method] * (method is not None), **options)


def _fitted(
    site: Site, size: Variable, parameters: Sequence[Variable], ranks: Sequence[int], support: int
) -> tuple[list[Variable] | None, list[Variable]]:
    """The entries of the size, if there is one, and parameters that broadcast as NumPy's would."""
    if is_opaque(size):
        return None, stretched_together(parameters, ranks)
    entries = site.translation.entries(size, site.node.outputs[1].type.ndim - support)
    lengths = [cast(entry, "int64").as_length for entry in entries]
    return entries, [stretched(x, lengths, core) for x, core in zip(parameters, ranks)]


def _is_one(x: Variable, core: int) -> bool:
    """Whether a parameter is the same for all of a batch."""
    return all(n == 1 for n in x.lengths[: x.ndim - core])


for _name, _distribution in _DISTRIBUTIONS.items():
    translates(_name, opaque=True, real=True)(partial(_native_draw, _distribution))


@translates("ChoiceWithoutReplacement PermutationRV", opaque=True, ignores="signature")
def draw_without_replacement(
    site: Site,
    generator: Variable,
    size: Variable,
    *given: Variable,
    ndim_supp: int,
    ndims_params: Sequence[int],
) -> Any:
    """The parameters are the items or their number, and for a choice any weights and its shape."""
    rank, shape = ndims_params[0], None
    if len(given) > 1:
        *_, core = given
        if not _is_one(core, 1):
            return None
        if core.ndim > 1:
            core = reshape(core, core.lengths[-1:])
        shape = batch_lengths(site.translation.entries(core, ndim_supp - max(rank - 1, 0)), [])
        given, ndims_params = given[:-1], ndims_params[:-1]
    entries, (items, *weights) = _fitted(site, size, given, ndims_params, ndim_supp)
    own = items.lengths[: items.ndim - rank]
    batch = batch_lengths(entries, [own, *(p.lengths[:-1] for p in weights)])
    if rank:
        count = length_variable(items.lengths[len(own)])
    elif _is_one(items, 0):
        count = cast(reshape(items, ()), "int64")
    elif shape is not None and not weights:
        count = cast(items, "int64")
    else:
        return None
    p = specify_shape(weights[0], [*weights[0].lengths[:-1], count]) if weights else None
    wanted, source = count if shape is None else length_variable(product(shape)), Source(generator)
    picks = distinct(source, count, wanted, p, batch)
    if shape is not None:
        picks = reshape(picks, batch + shape)
    if rank:
        ends = range(picks.ndim - len(batch) + len(own), 0, -1)
        owners = [expand_dims(iota(n), range(1, end)) for n, end in zip(own, ends)]
        picks = gather(items, [*owners, picks])
    return source.rng, picks


@translates("RandomVariable", opaque=True, ignores="signature ndim_supp", allows=lambda _: True)
def python_draw(
    site: Site, generator: Variable, size: Variable, *given: Variable, ndims_params: Sequence[int]
) -> list[Variable]:
    """The op draws by itself. The shape that it states refuses what its NumPy would broadcast."""
    if is_opaque(size) and len(given) == len(ndims_params) and not any(map(is_opaque, given)):
        given = tuple(stretched_together(given, ndims_params))
    return site.translation.performed(site.node, [generator, size, *given])
