"""Making Tenfold PyMC's default, and undoing that."""

from __future__ import annotations

import sys
from contextlib import ExitStack
from functools import wraps
from importlib import import_module
from typing import Any

import pymc
import pymc.sampling.mcmc

from tenfold.pymc.arguments import PYMC_UNLESS_NATIVE, pymc_sample
from tenfold.pymc.flags import on_tenfold
from tenfold.pymc.over_draws import NATIVE
from tenfold.pymc.rebinding import redirected, replaced
from tenfold.pymc.statements import statements_kept

_changes = ExitStack()


@wraps(pymc_sample)
def _installed_sample(*args: Any, **kwargs: Any) -> Any:
    caller = sys._getframe(1).f_globals.get("__name__", "")
    if caller.partition(".")[0] == "bambi" and kwargs.get("nuts_sampler") == "pymc":
        kwargs["nuts_sampler"] = PYMC_UNLESS_NATIVE  # Bambi says so when its user says nothing
    return _sampling().sample(*args, **kwargs)


def _sampling() -> Any:
    """It imports nutpie, and that ArviZ, which takes seconds."""
    return import_module("tenfold.pymc.sampling")


def install() -> ExitStack:
    """Make Tenfold the default of PyTensor and PyMC, until `uninstall`.

    Functions that state no mode get "TENFOLD", and `pm.sample` becomes `tenfold.pymc.sample`.
    Log likelihoods, deterministics and predictions each become one native loop over the draws.
    As `with install():` it lasts for the block.
    """
    if "nutpie" in sys.modules:  # so there is nothing to put off until the first run
        _sampling()
    block = ExitStack()
    if pymc.sampling.mcmc.sample is not _installed_sample:
        _changes.enter_context(on_tenfold())
        _changes.enter_context(statements_kept())
        for module in (pymc, pymc.sampling, pymc.sampling.mcmc):
            _changes.enter_context(replaced(module, "sample", _installed_sample))
        for function, native in NATIVE.items():
            _changes.enter_context(redirected(function, native))
        block.callback(uninstall)
    return block


def uninstall() -> None:
    """Restore the default mode and PyMC's functions to what they were before `install`."""
    _changes.close()
