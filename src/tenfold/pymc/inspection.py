"""How a model's density runs in the sampler, and which of its variables each step is for."""

from __future__ import annotations

from typing import Any

import pymc

from tenfold.compile.pointer import CFunction, c_function
from tenfold.control.branch import Fail
from tenfold.graph.origin import Origin
from tenfold.graph.traversal import toposort
from tenfold.lower.registry import REGISTRY
from tenfold.printing.describe import explained
from tenfold.printing.explanation import Explanation
from tenfold.pymc.density import Density, Unsuited
from tenfold.pymc.diagnosis import misfit_explained
from tenfold.pymc.log import log
from tenfold.pymc.starts import Start


def explain(model: Any = None) -> Explanation:
    """How `sample` runs a model's log density and gradient, with the data frozen.

    The result is that of `tenfold.explain`, and each step names the variables that it is for.

    Args:
        model: By default, that of the enclosing `with` block.
    """
    model = pymc.modelcontext(model)
    if discrete := [x.name for x in model.free_RVs if x.dtype[0] != "f"]:
        raise ValueError(f"native NUTS cannot sample the discrete variables {discrete}")
    if not model.free_RVs:
        raise ValueError("the model has no free variables to sample")
    try:
        with misfit_explained(model):
            density = Density(model, Start(model, None))
            function = c_function(density.position, [density.gradient, density.value])
    except Unsuited as error:
        raise ValueError(f"native NUTS cannot sample this model: {error}") from error
    return _explained(density, function)


def log_python_steps(density: Density, function: CFunction) -> None:
    """Warn of each op that enters Python in a leapfrog step. Without any, this costs nothing."""
    if not function.enters_python:
        return
    steps = [step for step in _explained(density, function).walk() if step.kind == "python"]
    phrases = (
        ", ".join(step.ops) + (f" for {', '.join(step.variables)}" if step.variables else "")
        for step in steps
        if step.reason != REGISTRY[Fail].reason  # it runs only to raise an error
    )
    if listed := "; ".join(dict.fromkeys(phrases)):
        log.warning("Each leapfrog step enters Python, and holds the GIL there: %s", listed)


def _explained(density: Density, function: CFunction) -> Explanation:
    owners: dict[Origin, list[str]] = {}
    for name, term in density.terms:
        for origin in {node.origin for node in toposort([term])}:
            owners.setdefault(origin, []).append(name)
    return explained(function.code.build.inspect()[1], owners)
