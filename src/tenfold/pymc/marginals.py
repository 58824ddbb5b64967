"""Telling the user which discrete variables pymc-extras could sum out, so that NUTS takes the rest.

Only that library knows for sure, so it is asked where it is installed. It is imported only for a
model that has a variable of finitely many values.
"""

from __future__ import annotations

import logging
import sys
import warnings
from collections.abc import Sequence
from importlib import import_module
from importlib.util import find_spec
from typing import Any

from pymc import Bernoulli, Categorical, DiscreteUniform
from pytensor.graph.traversal import ancestors

from tenfold.pymc.log import log


def suggest_marginalizing(model: Any) -> None:
    """Log the call that does it, or else what stands in the way."""
    names = _candidates(model) if log.isEnabledFor(logging.INFO) else []
    if not names:
        return
    if find_spec("pymc_extras") is None:
        opening = "pymc-extras (pip install pymc-extras) may be able to"
    else:
        opening, names = "pymc-extras can", _accepted(model, names)
        if not names:
            return
    left = [x.name for x in model.free_RVs if x.dtype[0] != "f" and x.name not in names]
    gain = f"{', '.join(left)} would still be discrete" if left else "native NUTS takes the rest"
    log.info(
        "%s marginalize %s, and then %s: pm.sample(model=pymc_extras.marginalize(model, %r))",
        *(opening, ", ".join(names), gain, names),
    )


def _candidates(model: Any) -> list[str]:
    """The variables of finitely many values that other random variables read."""
    finite = [x for x in model.free_RVs if _is_finite(x.owner.op)]
    if not finite or len(finite) == len(model.free_RVs):  # nothing would be left to sample
        return []
    read = set(ancestors(x for variable in model.basic_RVs for x in variable.owner.inputs))
    return [x.name for x in finite if x in read]


def _is_finite(op: Any) -> bool:
    series = sys.modules.get("pymc_extras.distributions.timeseries")  # imported, if it is in use
    chains = [series.DiscreteMarkovChainRV] if series else []
    return isinstance(op, (Bernoulli, Categorical, DiscreteUniform, *chains))


def _accepted(model: Any, names: Sequence[str]) -> list[str]:
    """All of them if they go together, or else as many as do."""
    if len(names) > 1 and _obstacle(model, names) is None:
        return list(names)
    accepted: list[str] = []
    for name in names:
        if obstacle := _obstacle(model, [*accepted, name]):
            log.info("pymc-extras cannot marginalize %s as the model stands: %s", name, obstacle)
        else:
            accepted.append(name)
    return accepted


def _obstacle(model: Any, names: Sequence[str]) -> str | None:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # they concern a call that the user has not made
            import_module("pymc_extras").marginalize(model, list(names))
    except Exception as error:  # whatever another library raises, advice must not end the run
        return f"{type(error).__name__}: {error}"
    return None
