"""Making Tenfold PyMC's default, and undoing that."""

from __future__ import annotations

from contextlib import ExitStack
from functools import wraps
from typing import Any

import pymc
import pymc.sampling.mcmc
import pytensor

from tenfold.pymc.linker import TENFOLD
from tenfold.pymc.sampling import pymc_sample, sample

_replaced: list[tuple[Any, str, Any]] = []  # each owner, attribute and former value


@wraps(pymc_sample)
def _installed_sample(*args: Any, **kwargs: Any) -> Any:
    return sample(*args, **kwargs)


def install() -> ExitStack:
    """Make Tenfold the default of PyTensor and PyMC, until `uninstall`.

    Functions that state no mode get "TENFOLD", and `pm.sample` becomes `tenfold.pymc.sample`.
    As `with install():` it lasts for the block.
    """
    block = ExitStack()
    if not _replaced:
        changes: list[Any] = [(pytensor.config, "mode", TENFOLD)]
        modules = (pymc, pymc.sampling, pymc.sampling.mcmc)
        changes += [(module, "sample", _installed_sample) for module in modules]
        for owner, name, value in changes:
            _replaced.append((owner, name, getattr(owner, name)))
            setattr(owner, name, value)
        block.callback(uninstall)
    return block


def uninstall() -> None:
    """Restore the default mode and `pm.sample` to what they were before `install`."""
    while _replaced:
        setattr(*_replaced.pop())
