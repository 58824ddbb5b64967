"""The values of the arguments that native NUTS follows, checked before anything is compiled."""

from __future__ import annotations

import multiprocessing
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from pymc.util import get_random_generator

from tenfold.native.system import installed_cores
from tenfold.pymc.arguments import Arguments
from tenfold.pymc.checkpoint import Checkpoint
from tenfold.pymc.flows import adapter_maker
from tenfold.pymc.log import log
from tenfold.pymc.progress import Bars
from tenfold.pymc.store import Store

# The options of `nutpie.sample` that are not passed on, and what to do in their place.
REFUSED = {
    **dict.fromkeys(("draws", "num_draws"), "give draws to sample itself"),
    **dict.fromkeys(("tune", "num_tune"), "give tune to sample itself"),
    **dict.fromkeys(("chains", "num_chains"), "give chains to sample itself"),
    "seed": "give random_seed to sample itself",
    "init_mean": "give initvals to sample itself",
    **dict.fromkeys(
        ("progress_bar", "progress_callback", "progress_rate", "progress_style"),
        "the bars follow progressbar and progressbar_theme",
    ),
    "progress_template": "the bars follow progressbar and progressbar_theme",
    **dict.fromkeys(("blocking", "return_raw_trace"), "sample returns the finished trace"),
}
_ADAPTATIONS = "diag", "draw_diag", "low_rank", "flow"


class Request:
    """One run of native NUTS.

    Attributes:
        settings: nutpie's, under the names of its latest release. `transform_adapt` holds the
            options of a flow.
        initvals: Each chain's. Chains that share them hold the same object.
        jitters: How many jittered starts a chain may try, before the initial values themselves.
        blas_threads: The most for each chain, or None for BLAS's own choice.
        store: The Zarr store that gets the trace, if any.
        checkpoint_every: The draws in a block, which a checkpoint or a store gets at once.
        densities: For "log_likelihood" and "log_prior", where wanted, the names of the variables.
    """

    def __init__(
        self,
        model: Any,
        draws: int,
        arguments: Arguments,
        checkpoint: Any = None,
        checkpoint_every: int | None = None,
    ) -> None:
        given, options, nuts = arguments.given, arguments.trace_options, dict(arguments.nuts)
        self.draws = _count("draws", draws, 1000, least=0)
        self.tune = max(_count("tune", given.get("tune"), 1000, least=0), 1)  # as nutpie needs

        cores = _once("cores", given.get("cores"), nuts.pop("cores", None))
        self.cores = _count("cores", cores, min(4, installed_cores()), least=1)
        self.chains = _count("chains", given.get("chains"), max(2, self.cores), least=1)
        self.blas_threads = _blas_threads(given.get("blas_cores", "auto"), self.cores, self.chains)
        if (context := given.get("mp_ctx")) is not None:
            if not isinstance(context, multiprocessing.context.BaseContext):
                _require_among("mp_ctx", context, multiprocessing.get_all_start_methods())
            log.info("mp_ctx has nothing to start: chains run on threads, or on an executor")

        self.generators = _generators(given.get("random_seed"), self.chains)
        self.initvals = _initvals(given.get("initvals"), self.chains)
        retries = _count("jitter_max_retries", given.get("jitter_max_retries"), 10, least=0)
        self.jitters = 0 if given.get("init") == "adapt_diag" else retries + 1

        self.var_names = _names("var_names", given.get("var_names"), _sampled(model))
        self.densities = _densities(model, options, self.var_names)
        self.transformed = bool(options.get("include_transformed"))
        self.coords, self.dims = options.get("coords") or {}, options.get("dims") or {}
        warmup = _once("save_warmup", options.get("save_warmup"), nuts.pop("save_warmup", None))
        self.warmup = not given.get("discard_tuned_samples", True) if warmup is None else warmup
        store = nuts.pop("zarr_store", None)
        self.store = None if store is None else Store(store)

        quiet = given.get("quiet")
        self.bars = Bars(
            not quiet and given.get("progressbar", True), given.get("progressbar_theme")
        )
        self.convergence_checks = given.get("compute_convergence_checks", True) and not quiet
        self.settings = _settings(nuts) | {"draws": self.draws, "tune": self.tune}

        self.is_nuts = self.settings.get("sampler", "nuts") == "nuts"
        self.checkpoint = None if checkpoint is None else Checkpoint(checkpoint)
        self.checkpoint_every = _count("checkpoint_every", checkpoint_every, 100, least=1)
        if self.checkpoint and not self.is_nuts:
            raise ValueError(f"checkpoint needs NUTS, not the sampler {self.settings['sampler']!r}")
        self._seed = given.get("random_seed")

    def for_checkpoint(self) -> dict[str, Any]:
        """What a call must have in common with the one whose draws it goes on from."""
        stated = {"target_accept": 0.8, "maxdepth": 10} | self.settings
        is_numbers = isinstance(self._seed, int | np.integer | Sequence | np.ndarray)
        stated["random_seed"] = self._seed if is_numbers else None
        free = ("draws", "sampler", "store_")
        return {name: x for name, x in stated.items() if not name.startswith(free)}


def _count(name: str, value: Any, default: int, least: int) -> int:
    if value is None:
        return default
    if isinstance(value, bool) or not isinstance(value, int | np.integer) or value < least:
        raise ValueError(f"{name} is a whole number of at least {least}, not {value!r}")
    return int(value)


def _once(name: str, one: Any, other: Any) -> Any:
    """The value of an option that has two spellings."""
    if one is not None and other is not None:
        raise ValueError(f"{name} was given twice")
    return other if one is None else one


def _require_among(name: str, value: Any, choices: Sequence[str]) -> None:
    if value not in choices:
        raise ValueError(f"{name} holds {value!r}, which is none of {', '.join(choices)}")


def _blas_threads(blas_cores: Any, cores: int, chains: int) -> int | None:
    if blas_cores is None:
        return None
    total = cores if blas_cores == "auto" else _count("blas_cores", blas_cores, cores, least=1)
    return max(total // min(cores, chains), 1)


def _generators(seed: Any, chains: int) -> list[np.random.Generator]:
    if isinstance(seed, int | np.integer) and seed < 0:
        raise ValueError(f"random_seed cannot be negative, as {seed} is; None gives a fresh one")
    return list(get_random_generator(seed).spawn(chains))


def _initvals(initvals: Any, chains: int) -> list[Mapping[Any, Any] | None]:
    if initvals is None or isinstance(initvals, Mapping):
        return [initvals] * chains
    if len(initvals) != chains:
        raise ValueError(f"initvals has {len(initvals)} entries, for {chains} chains")
    return list(initvals)


def _sampled(model: Any) -> list[Any]:
    return [*model.free_RVs, *model.deterministics]


def _names(option: str, names: Any, variables: Sequence[Any]) -> list[str]:
    """Those of `variables`, or the user's choice among them."""
    choices = [variable.name for variable in variables]
    if names is None or names is True:
        return choices
    names = [names] if isinstance(names, str) else list(names)
    for name in names:
        _require_among(option, name, choices)
    return names


def _densities(model: Any, options: Mapping[str, Any], kept: Sequence[str]) -> dict[str, list[str]]:
    owners = {"log_likelihood": model.observed_RVs, "log_prior": model.free_RVs}
    wanted = {group: _names(group, options[group], owners[group]) for group in owners
              if options.get(group)}  # fmt: skip
    missing = [variable.name for variable in model.free_RVs if variable.name not in kept]
    if wanted and missing:
        raise ValueError(f"{min(wanted)} needs the draws of {missing[0]}, which var_names omits")
    return wanted


def _settings(nuts: Mapping[str, Any]) -> dict[str, Any]:
    """nutpie itself refuses, by name, a setting that it lacks."""
    settings = dict(nuts)
    for name in settings:
        if name in REFUSED:
            raise TypeError(f"nuts cannot hold {name}: {REFUSED[name]}")
    settings.update(_adaptation(settings))
    depth = _once(
        "max_treedepth", settings.pop("max_treedepth", None), settings.pop("maxdepth", None)
    )
    if depth is not None:
        settings["maxdepth"] = _count("max_treedepth", depth, 10, least=0)
    if not 0 < settings.get("target_accept", 0.8) < 1:
        raise ValueError(f"target_accept lies between 0 and 1, not {settings['target_accept']}")
    return settings


def _adaptation(settings: dict[str, Any]) -> dict[str, Any]:
    """Takes out of `settings` each way that some nutpie has to name it, and gives one way."""
    _require_among("adaptation", settings.get("adaptation", "diag"), _ADAPTATIONS)
    named = {settings.pop("adaptation", "diag")}
    options = settings.pop("transform_adapt", None)
    if options or isinstance(options, Mapping):
        named.add("flow")
    if settings.pop("low_rank_modified_mass_matrix", False):
        named.add("low_rank")
    if not settings.pop("use_grad_based_mass_matrix", True):
        named.add("draw_diag")
    named.discard("diag")
    if len(named) > 1:
        raise ValueError(f"nuts asks for two adaptations: {' and '.join(sorted(named)[:2])}")
    chosen: dict[str, Any] = {"adaptation": min(named)} if named else {}
    if "flow" in named:
        chosen["transform_adapt"] = dict(options) if isinstance(options, Mapping) else {}
        adapter_maker(chosen["transform_adapt"])  # refuses now what it would refuse later
    return chosen
