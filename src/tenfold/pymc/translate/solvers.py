"""PyTensor's roots and minima, and PyMC's differential equations.

A method or an option that we lack leaves its op to SciPy. Either way a failure gives NaN.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from math import nan
from typing import Any

from pytensor.tensor import TensorType

from tenfold.graph.frozen import substitute
from tenfold.graph.nodes import Variable, constant
from tenfold.graph.traversal import toposort
from tenfold.ops.elementwise import cast
from tenfold.ops.join import join
from tenfold.ops.logic import switch
from tenfold.ops.undefined import NullTypeGradError
from tenfold.ops.views import filled, specify_shape, swap_last
from tenfold.pymc.translate.performed import Perform
from tenfold.pymc.translate.rules import translates
from tenfold.pymc.translate.translation import Site
from tenfold.solvers import optimize
from tenfold.solvers.integrate import integration
from tenfold.solvers.options import Unsupported

# The inner graph, and which derivatives SciPy is given: ours are always exact.
_SPENT = "x variables objective equation equations jac hess hessp use_vectorized_jac"
_SOLVERS: dict[str, Callable[..., Any]] = {
    "RootScalarOp": optimize.root_scalar,
    "RootOp": optimize.root,
    "MinimizeScalarOp": optimize.minimize_scalar,
    "MinimizeOp": optimize.minimize,
}


def _solver(solve: Callable[..., Any]) -> Callable[..., Sequence[Variable]]:
    def solved(
        site: Site,
        start: Variable,
        *operands: Variable,
        method: Any,
        optimizer_kwargs: Any,
        bound_kwargs: Sequence[str] = (),
    ) -> Sequence[Variable]:
        op, translation, x = site.op, site.translation, start.type()
        count = len(op.inner_inputs) - 1
        (value,) = translation.inner(op.inner_inputs, [x, *operands[:count]], op.inner_outputs[:1])
        bounds = dict(zip(bound_kwargs, operands[count:]))
        try:
            found = solve(value, x, method=method, optimizer_kwargs=optimizer_kwargs, **bounds)
        except (Unsupported, NullTypeGradError, NotImplementedError):
            solution, success = translation.performed(site.node, [start, *operands])
            return switch(success, solution, nan), success
        return substitute(found, {x: start, **{operand: operand for operand in operands}})

    return solved


for _name, _solve in _SOLVERS.items():
    translates(_name, ignores=_SPENT)(_solver(_solve))


@translates("pymc.DifferentialEquation", ignores="func")
def differential_equation(
    site: Site, y0: Variable, theta: Variable, *, times: Any, t0: Any, n_states: int, n_theta: int
) -> list[Variable] | None:
    """The right-hand side is the graph that the op compiled: `func` may have changed since."""
    graph = site.op._augmented_func.maker.fgraph
    hidden, shared = site.translation.hidden, graph.inputs[4:]
    if shared and (hidden is None or any(type(x.type) is not TensorType for x in shared)):
        return None
    start = specify_shape(cast(y0, "float64"), [n_states])
    theta = specify_shape(cast(theta, "float64"), [n_theta])
    y, t, parameters = start.type(), filled([], 0, "float64").type(), theta.type()
    unread = [filled([n], 0, "float64") for n in (n_states, n_states * (n_states + n_theta))]
    arguments = [y, t, join([unread[0], parameters]), unread[1]]
    arguments += map(hidden, shared) if hidden else ()
    (slope,) = site.translation.inner(graph.inputs, arguments, graph.outputs[:1])
    if any(type(node.op) is Perform for node in toposort([slope])):
        return None  # its derivative is in the op's own compiled function
    op, captured = integration([y, t, parameters], specify_shape(slope, [n_states]))
    operands = start, constant([t0, *times], dtype="float64"), theta, *captured
    return [op(*operands)[1:, 0], swap_last(op.carrying((0, 2))(*operands)[1:, 1:])]
