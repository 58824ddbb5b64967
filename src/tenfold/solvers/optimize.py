"""Roots and minima, found by native loops and differentiated at the solution.

Each function takes an expression and the variable to solve for, whose value is the starting point.
It returns the solution and a boolean, `success`. A solution without success is NaN.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import accumulate, pairwise
from math import inf
from typing import Any

import numpy as np

from tenfold.control import closure
from tenfold.gradient.reverse import prepared
from tenfold.graph.frozen import substitute
from tenfold.graph.lengths import product
from tenfold.graph.nodes import Constant, Variable, constant
from tenfold.graph.traversal import ancestors
from tenfold.iterative import minima, roots, scalar_minima, simplex
from tenfold.iterative.building import Found, as_function, derivative, epsilon, jacobian
from tenfold.iterative.implicit import implicit
from tenfold.iterative.roots import Tolerance
from tenfold.ops.elementwise import cast
from tenfold.ops.join import join
from tenfold.ops.logic import switch
from tenfold.ops.slicing import take_slice
from tenfold.ops.views import broadcast_to, reshape, specify_shape
from tenfold.solvers.options import Options, Unsupported
from tenfold.tensor.conversion import as_tensor_variable

__all__ = ["minimize", "minimize_scalar", "root", "root_scalar"]

_BRACKETING = ("bisect", "brentq", "brenth", "ridder", "toms748")
_FOR_SYSTEMS = (
    *("hybr", "lm", "broyden1", "broyden2", "anderson", "linearmixing", "diagbroyden"),
    *("excitingmixing", "krylov", "df-sane"),
)
_LIMITED_MEMORY = ("L-BFGS-B", "CG", "TNC", "SLSQP", "trust-constr")
_DERIVATIVE_FREE = ("Nelder-Mead", "Powell", "COBYLA", "COBYQA")
_NEWTON_LIKE = ("Newton-CG", "dogleg", "trust-ncg", "trust-krylov", "trust-exact")


def root_scalar(
    equation: Variable,
    variable: Variable,
    method: str = "secant",
    jac: bool = False,
    hess: bool = False,
    bracket: Any = None,
    optimizer_kwargs: dict[str, Any] | None = None,
) -> tuple[Variable, Variable]:
    """The value of the scalar `variable` at which `equation` is zero, and whether it was found.

    Args:
        method: "secant", "newton" or "halley", which start at the value of `variable`; or
            "bisect", "brentq", "brenth", "ridder" or "toms748", which need a bracket.
        jac, hess: Without effect: a method gets the exact derivatives that it can use.
        bracket: Two numbers, perhaps symbolic, between which the equation changes sign.
        optimizer_kwargs: `xtol`, `rtol`, `maxiter`, and for "secant" the second point `x1`.
    """
    methods = ("secant", "newton", "halley", *_BRACKETING)
    options = Options("root_scalar", method, methods, optimizer_kwargs)
    problem, method = _Problem.of_scalar(options.title, equation, variable), options.method
    x, value, bracket = problem.x, problem.value, _points(options, "bracket", bracket, variable)
    xtol, iterations = (2e-12, 100) if method in _BRACKETING else (1.48e-8, 50)
    tolerance = Tolerance(
        options.tolerance("xtol", default=xtol),
        options.tolerance("rtol", default=0.0),
        options.count("maxiter", default=iterations),
    )
    second = options.take("x1") if method == "secant" else None
    options.finish()
    if method in _BRACKETING:
        ends = problem.operand(_pair(options, "bracket", bracket))
        found = roots.bracketed(as_function(x, value), ends, tolerance, method == "bisect")
    elif method == "secant":
        found = roots.secant(as_function(x, value), x, second, tolerance)
    else:
        values = [value, derivative(value, x)]
        values += [derivative(values[1], x)] if method == "halley" else []
        found = roots.newton(as_function(x, *values), x, tolerance)
    return problem.solved(found, lambda: value)


def root(
    equations: Variable,
    variables: Variable | Sequence[Variable],
    method: str = "hybr",
    jac: bool = True,
    use_vectorized_jac: bool = False,
    optimizer_kwargs: dict[str, Any] | None = None,
) -> tuple[Any, Variable]:
    """The values of `variables` at which all `equations` are zero, and whether they were found.

    `variables` is a tensor or a list of them, with as many elements in all as `equations` has. The
    solution has the same form.

    Args:
        method: Any of SciPy's. All are one trust-region method on the exact Jacobian.
        jac, use_vectorized_jac: Without effect.
        optimizer_kwargs: `tol` or `xtol`, `maxfev` or `maxiter`, and `factor`.
    """
    options = Options("root", method, _FOR_SYSTEMS, optimizer_kwargs)
    problem, unpacked = _Problem.of_tensors(options.title, equations, variables)
    x, values = problem.x, problem.value.ravel()
    counts = values.type.shape[0], x.type.shape[0]
    if None not in counts and counts[0] != counts[1]:
        raise Unsupported("root has {} equations for {} unknowns; try minimize".format(*counts))
    values = specify_shape(values, x.lengths)
    xtol = options.tolerance("xtol", "tol", default=epsilon(x) ** 0.5)
    limit = options.count("maxfev", "maxiter")
    factor = options.tolerance("factor", default=100.0)
    options.finish()
    function = as_function(x, values, jacobian(values, x))
    found = roots.dogleg(function, x, xtol, limit or 200 * (x.lengths[0] + 1), factor)
    solution, success = problem.solved(found, lambda: values)
    return unpacked(solution), success


def minimize_scalar(
    objective: Variable,
    x: Variable,
    method: str = "brent",
    bracket: Any = None,
    bounds: Any = None,
    optimizer_kwargs: dict[str, Any] | None = None,
) -> tuple[Variable, Variable]:
    """The value of the scalar `x` at a local minimum of `objective`, and whether it was found.

    The value that `x` is given is not read.

    Args:
        method: "brent", "golden", or "bounded", which needs `bounds`.
        bracket: Two points from which to walk downhill, by default 0 and 1; or three, of which the
            middle is the lowest. They may be symbolic, as may `bounds`.
        optimizer_kwargs: `maxiter`, and `tol` or `xtol` (`xatol` for "bounded").
    """
    options = Options("minimize_scalar", method, ("brent", "golden", "bounded"), optimizer_kwargs)
    problem, method = _Problem.of_scalar(options.title, objective, x), options.method
    bracket, bounds = _points(options, "bracket", bracket, x), _points(options, "bounds", bounds, x)
    x, value, resolution = problem.x, problem.value, epsilon(x) ** 0.5
    function, iterations = as_function(x, value), options.count("maxiter", default=500)
    if method == "bounded":
        xatol = options.tolerance("xatol", "tol", default=3e-11)
        options.finish()
        ends = problem.operand(_pair(options, "bounds", bounds))
        found = scalar_minima.bounded(function, ends, Tolerance(xatol / 3, resolution, iterations))
        return problem.solved(found, lambda: _stationary(x, derivative(value, x), [*ends]))
    tolerance = Tolerance(1e-11, options.tolerance("xtol", "tol", default=resolution), iterations)
    options.finish()
    if bounds is not None:
        raise ValueError(f"minimize_scalar takes bounds with method 'bounded', not {method!r}")
    points = problem.operand(constant([0, 1], dtype=x.dtype) if bracket is None else bracket)
    if points.type.shape == (3,):
        found = scalar_minima.within(function, points, tolerance, method == "golden")
    else:
        a, b = _pair(options, "bracket", points)
        found = scalar_minima.downhill(function, a, b, tolerance, method == "golden")
    return problem.solved(found, lambda: derivative(value, x))


def minimize(
    objective: Variable,
    x: Variable | Sequence[Variable],
    method: str = "BFGS",
    jac: bool = True,
    hess: bool = False,
    use_vectorized_jac: bool = False,
    optimizer_kwargs: dict[str, Any] | None = None,
) -> tuple[Any, Variable]:
    """The value of `x` at a local minimum of `objective`, and whether it was found.

    `x` is a tensor or a list of them. The solution has the same form.

    Args:
        method: Any of SciPy's. "Nelder-Mead", "Powell", "COBYLA" and "COBYQA" read values alone,
            and the others need a smooth objective.
        jac, hess, use_vectorized_jac: Without effect.
        optimizer_kwargs: `tol`, `maxiter` (or `maxfun`, `maxfev`), `xtol` (or `xrtol`, `xatol`)
            and `ftol` (or `fatol`). With gradients also `gtol`, `maxls` and, for "L-BFGS-B",
            `maxcor`. `bounds`, except with "BFGS" and with the methods that use the Hessian.
    """
    methods = ("BFGS", *_LIMITED_MEMORY, *_NEWTON_LIKE, *_DERIVATIVE_FREE)
    options = Options("minimize", method, methods, optimizer_kwargs)
    _require_scalar(options.title, as_tensor_variable(objective))
    problem, unpacked = _Problem.of_tensors(options.title, objective, x)
    x, value, method, bounds = problem.x, problem.value, options.method, None
    if (
        method in _LIMITED_MEMORY + _DERIVATIVE_FREE
        and (given := options.take("bounds")) is not None
    ):
        sides = (problem.operand(constant(side, dtype=x.dtype)) for side in _sides(given))
        low, high = (broadcast_to(side, x.lengths) for side in sides)
        bounds = low, high
    if method in _DERIVATIVE_FREE:
        found = simplex.nelder_mead(as_function(x, value), x, bounds, _stopping(options, x))
    else:
        gradient = derivative(value, x)
        model, stopping = _curvature(options, x, gradient), _stopping(options, x)
        found = minima.descend(as_function(x, value, gradient), model, x, bounds, stopping)
    options.finish()
    solution, success = problem.solved(found, lambda: _stationary(x, derivative(value, x), bounds))
    return unpacked(solution), success


def _curvature(options: Options, x: Variable, gradient: Variable) -> minima.Model:
    if options.method in _NEWTON_LIKE:
        return minima.Newton(as_function(x, jacobian(gradient, x)))
    if options.method in _LIMITED_MEMORY:
        return minima.LimitedBfgs(options.count("maxcor", default=10))
    return minima.DenseBfgs()


def _stopping(options: Options, x: Variable) -> minima.Stopping:
    tol, smooth = options.tolerance("tol"), options.method not in _DERIVATIVE_FREE
    iterations = (200 if smooth else 5000) * (x.lengths[0] + 1)
    if options.method in _LIMITED_MEMORY:
        iterations = 15_000
    return minima.Stopping(
        options.tolerance("gtol", default=tol) if smooth else None,
        options.tolerance("xtol", "xrtol", "xatol", default=None if smooth else tol) or None,
        options.tolerance("ftol", "fatol", default=None if smooth else tol),
        options.count("maxiter", "maxfun", "maxfev", default=iterations),
        options.count("maxls", default=50) if smooth else 0,
    )


class _Problem:
    """An expression cut loose from its graph: `value`, stabilized, over `x` and further inputs."""

    def __init__(self, expression: Variable, unknown: Variable) -> None:
        graph, captured = closure.close([unknown], [cast(expression, unknown.dtype)])
        self.inputs, self.operands = list(graph.inputs), [unknown, *captured]
        self.x, (self.value,) = self.inputs[0], prepared(graph.outputs, ())

    @classmethod
    def of_scalar(cls, title: str, expression: Any, unknown: Any) -> _Problem:
        expression = as_tensor_variable(expression)
        _require_unknowns(title, expression, [unknown])
        _require_scalar(title, unknown)
        _require_scalar(title, expression)
        return cls(expression, unknown)

    @classmethod
    def of_tensors(
        cls, title: str, expression: Any, unknowns: Any
    ) -> tuple[_Problem, Callable[[Variable], Any]]:
        """The problem over one vector, and what gives such a vector the form of `unknowns`."""
        several, expression = isinstance(unknowns, list | tuple), as_tensor_variable(expression)
        parts = list(unknowns) if several else [unknowns]
        _require_unknowns(title, expression, parts)
        if not several and unknowns.ndim == 1:
            return cls(expression, unknowns), lambda solution: solution
        starts = list(accumulate((product(x.lengths) for x in parts), initial=0))

        def pieces(vector: Variable) -> list[Variable]:
            spans = (take_slice(vector, [slice(a, b)]) for a, b in pairwise(starts))
            return [cast(reshape(span, x.lengths), x.dtype) for span, x in zip(spans, parts)]

        packed = join([x.ravel() for x in parts])
        if packed in parts:  # a list of one vector
            return cls(expression, packed), lambda solution: [solution]
        (expression,) = substitute([expression], dict(zip(parts, pieces(packed))))
        return cls(expression, packed), pieces if several else lambda vector: pieces(vector)[0]

    def operand(self, value: Variable) -> Variable:
        """A further input, which takes `value`."""
        self.operands.append(value)
        self.inputs.append(value.type())
        return self.inputs[-1]

    def solved(self, found: Found, condition: Callable[[], Variable]) -> Found:
        return implicit(self.inputs, self.operands, found, condition)


def _require_unknowns(title: str, expression: Variable, unknowns: Sequence[Any]) -> None:
    if not unknowns:
        raise ValueError(f"{title} needs a variable to solve for")
    for x in unknowns:
        if not isinstance(x, Variable) or isinstance(x, Constant) or x.dtype[0] != "f":
            kind = x.type if isinstance(x, Variable) else type(x).__name__
            raise TypeError(f"{title} solves for a symbolic real variable, not for {x!r} ({kind})")
    if len(set(unknowns)) < len(unknowns):
        raise ValueError(f"{title} was given one variable twice")
    if expression.dtype[0] == "c":
        raise TypeError(f"{title} needs a real expression, but {expression!r} is {expression.type}")
    read = set(ancestors([expression], unknowns))
    for x in unknowns:
        if x not in read:
            raise ValueError(f"{title} solves for {x!r}, on which {expression!r} does not depend")


def _require_scalar(title: str, x: Variable) -> None:
    if x.ndim:
        raise ValueError(f"{title} needs a scalar, but {x!r} is {x.type}")


def _points(options: Options, name: str, given: Any, x: Variable) -> Variable | None:
    """A bracket or bounds as a vector. Older programs pass them among the options."""
    if (option := options.take(name)) is not None:
        if given is not None:
            raise ValueError(f"{options.title} was given {name} twice")
        given = option
    return None if given is None else cast(as_tensor_variable(given, ndim=1), x.dtype)


def _pair(options: Options, name: str, points: Variable | None) -> Variable:
    if points is None or points.type.shape not in ((2,), (None,)):
        has = "none" if points is None else points.lengths[0]
        raise ValueError(
            f"{options.title} with method {options.method!r} needs two numbers as `{name}`, "
            f"and has {has}"
        )
    return specify_shape(points, [2])


def _sides(bounds: Any) -> Any:
    """The lower and the upper bounds, from pairs with None for no bound, or SciPy's `Bounds`."""
    if hasattr(bounds, "lb"):
        low, high = np.broadcast_arrays(bounds.lb, bounds.ub)
    else:
        low = np.array([-inf if a is None else a for a, _ in bounds], float)
        high = np.array([inf if b is None else b for _, b in bounds], float)
    if not (low <= high).all():
        raise ValueError(f"minimize: a lower bound exceeds its upper bound in {bounds!r}")
    return low, high


def _stationary(x: Variable, gradient: Variable, bounds: Any) -> Variable:
    """What is zero at a minimum: the gradient, or where a bound holds, the distance from that."""
    if bounds is None:
        return gradient
    distance = x - switch(gradient > 0, *bounds)
    result: Variable = switch(minima.held(x, gradient, tuple(bounds)), distance, gradient)
    return result
