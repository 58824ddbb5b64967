"""Whether PyMC would give all of a model's variables to NUTS.

PyMC lets every registered step method bid for each variable, given whether the log density has a
gradient in it. To learn that, it differentiates the whole model, which takes longer than Tenfold's
whole compile. So the bids are taken as if there were one, and `Density` says if there is none.
"""

from __future__ import annotations

from typing import Any

import pymc
from pymc.sampling import mcmc

from tenfold.graph.frozen import Graph
from tenfold.graph.op import Primitive
from tenfold.pymc.versions import PYMC_5


def other_step_method(model: Any) -> str | None:
    """A phrase that names a variable which is not for NUTS, if there is one."""
    if discrete := model.discrete_value_vars:
        return f"{discrete[0].name} is discrete"
    # Libraries add to the list, or bind its name anew, so it is read where `pm.sample` reads it.
    methods = (pymc if PYMC_5 else mcmc).STEP_METHODS
    for variable in model.free_RVs:
        bids = [method._competence(variable, True) for method in methods]
        method = methods[bids.index(max(bids))]
        if method is not pymc.NUTS:
            return _assignment(variable, method)
    return None


def other_step_method_for(model: Any, graph: Graph) -> str | None:
    """The same, now that the model has a `graph` with a gradient, which may not tell all.

    An integer from an op in Python has a slope of zero here. To PyMC it has none, unless the op
    says so. Only for such a model is PyMC left to differentiate.
    """
    performed = (node for node in graph.nodes if not isinstance(node.op, Primitive))
    if any(y.dtype[0] in "biu" for node in performed for y in node.outputs):
        for method, (value, *_) in mcmc.assign_step_methods(model)[1].items():
            if method is not pymc.NUTS:
                return _assignment(model.values_to_rvs[value], method)
    return None


def _assignment(variable: Any, method: type) -> str:
    return f"the step method of {variable.name} is {method.__name__}"
