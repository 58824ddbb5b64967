"""Rules for differential equations."""

from __future__ import annotations

from tenfold.graph.nodes import Variable
from tenfold.iterative.ode import Integrate
from tenfold.rewrite.registry import Clients, canonicalize, rewrite


@rewrite(Integrate, stage=canonicalize, readers=True)
def integrate_once(value: Variable, clients: Clients) -> Variable | None:
    """An equation that is solved with derivatives need not be solved without them too."""
    if value.op.along:
        return None
    for other in clients[value.args[0]]:
        twin = other and type(other.op) is Integrate and other.inputs == value.args
        if other and twin and other.op.along and other.op.problem == value.op.problem:
            return other.out[:, :1]
    return None
