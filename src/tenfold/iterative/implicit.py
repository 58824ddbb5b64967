"""A solution as one op, which is differentiated at the solution and not through the iterations.

If `condition(x, p) == 0` there, a cotangent `g` of `x` gives `p` the pullback through `condition`
of `-inv(J).T @ g`, where `J` is its Jacobian in `x`. That reads the op's own output, so derivatives
of any order follow. A method that has not converged gives NaN.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from math import nan

from tenfold.control import closure
from tenfold.control.inlined import Inlined
from tenfold.graph.frozen import Graph
from tenfold.graph.nodes import Variable
from tenfold.graph.types import tensor_type
from tenfold.iterative.building import Found, derivative, is_finite, jacobian
from tenfold.ops.elementwise import is_inexact
from tenfold.ops.linalg.general import Solve
from tenfold.ops.logic import eq, switch
from tenfold.ops.markers import UndefinedGrad
from tenfold.ops.undefined import NullTypeGradError, is_null
from tenfold.ops.views import zeros_like
from tenfold.transform.backprop import backpropagate


def implicit(
    inputs: Sequence[Variable],
    operands: Sequence[Variable],
    found: Found,
    condition: Callable[[], Variable],
) -> Found:
    """`found`, a function of `inputs`, at `operands`. The first of each is the starting point.

    `condition` builds what is zero at a solution, with the first input standing for that.
    """
    x, parameters = inputs[0], inputs[1:]
    success = found[1] & is_finite(found[0])
    body = Graph(inputs, [switch(success, found[0], nan), success])
    g, succeeded = x.type(), success.type()
    real = [k for k, p in enumerate(inputs) if k and is_inexact(p.dtype) and closure.is_plain(p)]
    try:
        pulled = dict(zip(real, _pullback(condition(), x, g, [inputs[k] for k in real])))
        undefined = {k for k, share in pulled.items() if is_null(share)}
    except (NullTypeGradError, NotImplementedError):  # not lost: `grad` reports it, if asked
        pulled, undefined = {}, set(real)
    # An item that has failed and is masked out must not spoil the gradient of its whole batch.
    idle = ~succeeded & eq(g, 0).all()
    shares = {k: switch(idle, 0, s) for k, s in pulled.items() if s is not None and not is_null(s)}
    shares |= {k: zeros_like(inputs[k]) for k in undefined}
    ends = [x, succeeded, g, tensor_type("float64", ())()]
    backward = Graph([x.type(), *parameters, *ends], shares.values())
    marked = [UndefinedGrad()(p) if k in undefined else p for k, p in enumerate(operands)]
    solution, success = Inlined(body, backward, tuple(shares))(*marked)
    return solution, success


def _pullback(
    condition: Variable, x: Variable, g: Variable, parameters: Sequence[Variable]
) -> list[Variable | None]:
    if x.ndim:
        multipliers = Solve(True)(jacobian(condition, x), -g[:, None])[:, 0]
    else:
        multipliers = -g / derivative(condition, x)
    return backpropagate([condition], [multipliers], parameters, return_null=True)
