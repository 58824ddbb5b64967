"""What becomes of each argument of `pm.sample`.

None is dropped. It is followed by native NUTS, or is a reason to leave the run to PyMC, or is
refused by name. An argument that a later PyMC adds is such a reason until it is listed here.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from difflib import get_close_matches
from inspect import signature
from typing import Any

import pymc
import pytensor
from pymc.sampling.mcmc import assign_step_methods
from pymc.step_methods.hmc.base_hmc import BaseHMC
from pytensor.compile.mode import get_mode

from tenfold.pymc.linker import TENFOLD
from tenfold.pymc.versions import PYMC_5

pymc_sample = pymc.sample  # as it is before `install`


class _Unchosen(str):
    """A value that a library passes for its user, who has made no choice."""


# Native NUTS takes a run with this `nuts_sampler`. Should it be left to PyMC, that sees "pymc".
PYMC_UNLESS_NATIVE = _Unchosen("pymc")


def _parameters(function: Callable[..., Any]) -> set[str]:
    parameters = signature(function).parameters.values()
    return {p.name for p in parameters if p.kind is not p.VAR_KEYWORD} - {"self"}


# Native NUTS follows these at any value. `n_init` concerns only an `init` that it does not follow.
FOLLOWED = {
    *("draws", "tune", "chains", "cores", "blas_cores", "mp_ctx", "random_seed", "model"),
    *("initvals", "jitter_max_retries", "n_init", "var_names", "discard_tuned_samples"),
    *("progressbar", "progressbar_theme", "quiet", "compute_convergence_checks"),
}
# It follows these at the given values only.
RESTRICTED: dict[str, Sequence[Any]] = {
    "init": ("auto", "jitter+adapt_diag", "adapt_diag"),
    "nuts_sampler": (None, "nutpie", PYMC_UNLESS_NATIVE),
    "step": (None,),
    "trace": (None,),
    "callback": (None,),
    "backend": (None,),
    "return_inferencedata": (True,),
    "keep_warning_stat": (False,),
}
# These are dictionaries, which are judged entry by entry.
NESTED = ("nuts", "nuts_sampler_kwargs", "idata_kwargs", "compile_kwargs")

_PYMC_NUTS = _parameters(pymc.NUTS.__init__) | _parameters(BaseHMC.__init__)
_EITHER_NUTS = {"target_accept", "max_treedepth"}
_KEYWORDS = _parameters(pymc_sample) | _PYMC_NUTS | {"nuts"} | ({"start"} if PYMC_5 else set())
_TRACE_OPTIONS = {
    *("coords", "dims", "include_transformed", "save_warmup"),
    *("log_likelihood", "log_prior"),
}
# PyMC 6 hands these entries of `compile_kwargs` to nutpie's own compiler, which is Numba or JAX.
_NUTPIE_COMPILER = {
    *("backend", "gradient_backend"),
    *("initial_points", "jitter_rvs", "default_initialization_strategy"),
}


class Arguments:
    """The keywords of one call, all of them known.

    Attributes:
        given: As the user gave them, less those that only ask for what Tenfold does anyway.
        nuts: The options of NUTS, wherever they were given.
    """

    def __init__(self, model: Any, keywords: Mapping[str, Any]) -> None:
        given = self.given = dict(keywords)
        for name in NESTED:
            if not isinstance(given.get(name) or {}, Mapping):
                raise TypeError(f"{name} is a dictionary, not {given[name]!r}")
        self.trace_options = dict(given.get("idata_kwargs") or {})
        self._compiling = dict(given.get("compile_kwargs") or {})
        if given.get("backend") is not None and "mode" in self._compiling:
            raise ValueError("backend and the mode of compile_kwargs were both given")
        if str(given.get("backend")).lower() in ("none", "tenfold"):
            given.pop("backend", None)
        self.nuts = _nuts_options(given)

        _refuse_unknown_keywords(model, given)
        _refuse_unknown("idata_kwargs", self.trace_options, _parameters(pymc.to_inference_data))
        if not self._other_back_end():
            if not PYMC_5:
                self._compiling.pop("freeze_model", None)  # a run never sees its data change
            known = _parameters(pytensor.function) | {"random_seed"}
            _refuse_unknown("compile_kwargs", self._compiling, known)

    def _nutpie_compiler(self) -> set[str]:
        """The options that only nutpie's own compiler follows."""
        return _NUTPIE_COMPILER & {*self.nuts, *(() if PYMC_5 else self._compiling)}

    def _other_back_end(self) -> str | None:
        if "backend" in self.given:
            return f"backend={self.given['backend']!r} was given"
        if self.given.get("nuts_sampler") not in (None, "nutpie", "pymc"):
            return f"nuts_sampler={self.given['nuts_sampler']!r} was given"
        if get_mode(self._compiling.get("mode") or TENFOLD) is not TENFOLD:
            return "compile_kwargs states another mode"
        if options := self._nutpie_compiler():
            return f"the option {min(options)} is for nutpie's own compiler"
        return None

    def reason_for_pymc(self) -> str | None:
        """Why native NUTS cannot follow these arguments, if it cannot."""
        if reason := self._other_back_end():
            return reason
        for name, value in self.given.items():
            if name in RESTRICTED:
                followed = any(type(value) is type(x) and value == x for x in RESTRICTED[name])
            else:
                followed = name in FOLLOWED or name in NESTED or name in _PYMC_NUTS
            if not followed:
                return f"the argument {name} was given"
        others = {
            "NUTS": self.nuts.keys() & (_PYMC_NUTS - _EITHER_NUTS),
            "idata_kwargs": self.trace_options.keys() - _TRACE_OPTIONS,
            "compile_kwargs": self._compiling.keys() - {"mode"},
        }
        for place, options in others.items():
            if options:
                return f"the option {min(options)} of {place} was given"
        return None

    def for_pymc(self, reason: str) -> dict[str, Any]:
        """The keywords with which PyMC's `sample` takes over, for that reason."""
        keywords = dict(self.given)
        sampler = keywords.get("nuts_sampler")
        if not self._other_back_end():
            sampler = "pymc"  # PyMC would give nutpie a density from Numba
            keywords["compile_kwargs"] = self._compiling
        elif sampler is None and PYMC_5:
            sampler = "pymc"
        elif sampler is None and self._nutpie_compiler():
            sampler = "nutpie"  # which PyMC would not choose while the default mode is ours
        if sampler == "pymc":
            # PyMC would pass over an option that its NUTS lacks, and PyMC 5 over this dictionary.
            _refuse_unknown(f"PyMC's own NUTS, which runs as {reason},", self.nuts, _PYMC_NUTS)
            for name in ("nuts", "nuts_sampler_kwargs", *_PYMC_NUTS):
                keywords.pop(name, None)
            keywords |= {"nuts": self.nuts} if self.nuts else {}
        return keywords | {"nuts_sampler": sampler}


def _nuts_options(given: Mapping[str, Any]) -> dict[str, Any]:
    options = {name: x for name, x in given.items() if name in _PYMC_NUTS and x is not None}
    for place in ("nuts", "nuts_sampler_kwargs"):
        for name, value in (given.get(place) or {}).items():
            if name in options:
                raise ValueError(f"{name} was given twice, the second time in {place}")
            options[name] = value
    return options


def _refuse_unknown_keywords(model: Any, given: Mapping[str, Any]) -> None:
    """Any other keyword names a step method. PyMC ignores it where NUTS takes all variables."""
    if given.keys() - _KEYWORDS:
        _, assigned = assign_step_methods(model, given.get("step"))
        known = _KEYWORDS | {method.name for method in assigned}
        _refuse_unknown("sample, on this model,", given, known)


def _refuse_unknown(place: str, names: Iterable[str], known: Collection[str]) -> None:
    for name in names:
        if name not in known:
            hints = [f". Did you mean {x}?" for x in get_close_matches(name, sorted(known), 1)]
            raise TypeError(f"{place} has no option {name}{''.join(hints)}")
