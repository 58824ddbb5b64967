"""PyMC's step methods for discrete variables, which call the log density once for each element.

PyTensor checks the arguments of each call in Python, and on a small model that takes longer than
the density. Our functions check theirs in native code, so PyTensor is told not to. No draw changes.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import AbstractContextManager
from typing import Any

from pymc.sampling import mcmc
from pymc.step_methods import (
    BinaryGibbsMetropolis,
    BinaryMetropolis,
    CategoricalGibbsMetropolis,
    CompoundStep,
)

from tenfold.pymc.linker import TenfoldLinker
from tenfold.pymc.rebinding import replaced

# Each gives every input in every call. PyMC's other methods turn the checks off themselves.
_SWEEPING = (BinaryGibbsMetropolis, BinaryMetropolis, CategoricalGibbsMetropolis)


def checked_once() -> AbstractContextManager[None]:
    """Within the block, this holds for the step methods that `pm.sample` makes or is given."""
    instantiate = mcmc.instantiate_steppers

    def instantiate_steppers(*args: Any, **kwargs: Any) -> Any:
        steps = instantiate(*args, **kwargs)
        for step in _methods(steps):
            for density in step.fs if type(step) in _SWEEPING else ():
                if isinstance(density.f.maker.linker, TenfoldLinker):
                    density.f.trust_input = True
        return steps

    return replaced(mcmc, "instantiate_steppers", instantiate_steppers)


def _methods(steps: Any) -> Iterator[Any]:
    pending = list(steps) if isinstance(steps, list) else [steps]
    while pending:
        step = pending.pop()
        if isinstance(step, CompoundStep):
            pending += step.methods
        else:
            yield step
