"""Ordinary differential equations, stiff or not, solved by native loops and differentiable."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from math import inf
from typing import Any

import numpy as np

from tenfold.control import closure
from tenfold.gradient.reverse import prepared
from tenfold.graph.frozen import Graph
from tenfold.graph.nodes import Variable
from tenfold.graph.types import tensor_type
from tenfold.iterative.ode import Integrate
from tenfold.ops.elementwise import cast
from tenfold.ops.undefined import NullTypeGradError
from tenfold.ops.views import reshape, specify_shape
from tenfold.solvers.options import positive_count
from tenfold.tensor.conversion import as_tensor_variable, one_of

__all__ = ["odeint"]

_USUAL_TOLERANCE = 1.49012e-8  # SciPy's
_USUAL_MXSTEP = 100_000


def odeint(
    func: Callable[..., Any],
    y0: Any,
    t: Any,
    args: Sequence[Any] = (),
    *,
    rtol: Any = None,
    atol: Any = None,
    mxstep: int = _USUAL_MXSTEP,
    hmax: float | None = None,
    tfirst: bool = False,
    stiff: bool | None = None,
) -> Variable:
    """The solution of `dy/dt = func(y, t, *args)` at the times `t`, from `y0` at `t[0]`.

    The result has a row for each time, and each row has the shape of `y0`. From where the solver
    fails, the rows are NaN. It can be differentiated in `y0`, in `t`, in `args` and in any other
    variable that `func` reads.

    Args:
        func: Called once, with symbolic `y` and `t`. It gives a tensor like `y`, or a list.
        t: A vector of times, which may rise or fall, and may repeat.
        rtol, atol: A step's error in each state is at most `atol + rtol * abs(y)`. Each is a
            number, or an array like `y0`, and by default 1.49e-8.
        mxstep: The most steps from one time to the next.
        hmax: The longest step. Set it where a longer one could pass over a short pulse.
        tfirst: Call `func(t, y, *args)`, as `scipy.integrate.solve_ivp` does.
        stiff: Whether to take implicit steps. By default it changes to them when that pays.
    """
    y0, t = as_tensor_variable(y0), as_tensor_variable(t)
    if not callable(func):
        raise TypeError(f"odeint needs a function of y and t, not {func!r}")
    if t.ndim != 1:
        raise ValueError(f"odeint needs a vector of times, but {t!r} is {t.type}")
    if not isinstance(args, list | tuple):
        raise TypeError(f"odeint takes `args` as a tuple, not {args!r}")
    if hmax is not None and not hmax >= 0:
        raise ValueError(f"odeint: hmax must be positive, not {hmax!r}")
    one_of("stiff", stiff, (None, True, False))
    start = cast(_real(y0), "float64").ravel()
    state, time = start.type("y"), tensor_type("float64", ())("t")
    y = reshape(state, y0.lengths)
    # Each arg stays one operand, however often `func` reads it: a derivative costs a row for each.
    inner = {x: x.type(x.name) for x in args if isinstance(x, Variable) and closure.is_plain(x)}
    given = [inner.get(x, x) if isinstance(x, Variable) else x for x in args]
    slope = _flat_slope(func(*((time, y) if tfirst else (y, time)), *given), y, state)
    op, captured = integration(
        [state, time, *inner.values()], slope, rtol, atol, mxstep, hmax, stiff
    )
    rows = op(start, cast(_real(t), "float64"), *inner, *captured)
    dtype = y0.dtype if y0.dtype[0] == "f" else "float64"
    return cast(reshape(rows[:, 0], (*t.lengths, *y0.lengths)), dtype)


def integration(
    inputs: Sequence[Variable],
    slope: Variable,
    rtol: Any = None,
    atol: Any = None,
    mxstep: int = _USUAL_MXSTEP,
    hmax: float | None = None,
    stiff: bool | None = None,
) -> tuple[Integrate, list[Variable]]:
    """The op for a slope over a state, a time and parameters; and what else the slope reads."""
    graph, captured = closure.close(inputs, [slope])
    rhs = Graph(graph.inputs, prepared(graph.outputs, ()))
    tolerances = _tolerances("rtol", rtol), _tolerances("atol", atol)
    limit = positive_count("odeint: mxstep", mxstep)
    op = Integrate(rhs, None, (), *tolerances, limit, float(hmax or inf), stiff)
    try:
        return op if stiff is False else op.carrying(()), captured
    except (NullTypeGradError, NotImplementedError) as error:
        raise NullTypeGradError(
            f"odeint needs the derivative of its function in y, unless stiff=False: {error}"
        ) from error


def _real(x: Variable) -> Variable:
    if x.dtype[0] == "c":
        raise TypeError(f"odeint works on real numbers, but {x!r} is {x.type}")
    return x


def _flat_slope(slope: Any, y: Variable, state: Variable) -> Variable:
    if slope is None:
        raise TypeError("the function given to odeint returned None")
    slope = _real(as_tensor_variable(slope))
    pairs = zip(slope.type.shape, y.type.shape)
    fits = slope.ndim == y.ndim and all(a == b or None in (a, b) for a, b in pairs)
    if not fits and not (
        slope.ndim + y.ndim == 1 and {*slope.type.shape, *y.type.shape} <= {1, None}
    ):
        raise ValueError(
            f"the function given to odeint returned the shape {slope.type.shape}, "
            f"but y0 has the shape {y.type.shape}"
        )
    if slope.ndim == y.ndim > 1:
        slope = specify_shape(slope, y.lengths)
    return specify_shape(cast(slope, "float64").ravel(), state.lengths)


def _tolerances(name: str, given: Any) -> tuple[float, ...]:
    if isinstance(given, Variable):
        raise TypeError(f"odeint: {name} must be numbers, not the symbolic {given!r}")
    values = np.ravel(np.asarray(_USUAL_TOLERANCE if given is None else given, float))
    if not values.size or not ((values >= 0) & (values < inf)).all():
        raise ValueError(f"odeint: {name} must be finite and not negative, but is {given!r}")
    # Below these, rounding alone would exceed the tolerance, or zero would be divided by zero.
    return tuple(np.maximum(values, 1e-15 if name == "rtol" else 1e-150).tolist())
