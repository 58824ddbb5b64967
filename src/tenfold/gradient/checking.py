"""Checking a symbolic gradient against finite differences."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tenfold.configuration import config
from tenfold.gradient.reverse import grad
from tenfold.graph.nodes import Variable
from tenfold.graph.types import TensorType, as_array


class GradientError(Exception):
    """A symbolic gradient differs from finite differences."""


def verify_grad(
    fun: Callable[..., Any],
    pt: Sequence[Any],
    n_tests: int = 2,
    rng: Any = None,
    eps: float | None = None,
    out_type: str | None = None,
    abs_tol: float | None = None,
    rel_tol: float | None = None,
    mode: Any = None,
    cast_to_output_type: bool = False,
    no_debug_ref: bool = True,
) -> None:
    """Raise `GradientError` unless the gradient of `fun` at `pt` agrees with central differences.

    An element fails only if it is outside both tolerances. The defaults suit the least precise
    dtype among the inputs, the output and `out_type`.

    Args:
        fun: A function, or an op, from variables to one variable.
        pt: A float array for each of its arguments.
        n_tests: How many random weightings of the output to try.
        rng: A NumPy generator for the weights. By default they are the same on each call.
        eps: The step.
        mode: The mode to compile in.
        cast_to_output_type, no_debug_ref: Accepted, and without effect.
    """
    if not isinstance(pt, list | tuple):
        raise TypeError(f"pt must be a list of arrays, not a {type(pt).__name__}")
    points = [np.array(as_array(point)) for point in pt]
    for position, point in enumerate(points):
        if point.dtype.kind != "f":
            raise TypeError(f"verify_grad needs floats, but input {position} is {point.dtype}")
    inputs = [
        TensorType(point.dtype, [1 if n == 1 else None for n in point.shape])(f"input {position}")
        for position, point in enumerate(points)
    ]
    output = fun(*inputs)
    if not isinstance(output, Variable):
        raise TypeError(f"verify_grad needs a function that gives one variable, not {output!r}")
    single = "float32" in (out_type, output.dtype, *(x.dtype for x in inputs))
    step = eps or (3e-3 if single else 1e-6)
    absolute, relative = (
        (1e-2 if single else 1e-4) if t is None else t for t in (abs_tol, rel_tol)
    )
    rng = np.random.default_rng(0) if rng is None else rng
    weights = TensorType("float64", output.type.shape)("weights")
    gradients = grad((output * weights).sum(), inputs, disconnected_inputs="ignore")

    def computed(variable: Variable, arguments: dict[Variable, Any]) -> Any:
        # `eval` keeps its compiled function only if it is given no options.
        with config.change_flags(mode=mode or config.mode, on_unused_input="ignore"):
            return variable.eval(arguments)

    def value() -> Any:
        return computed(output, dict(zip(inputs, points)))

    for _ in range(n_tests):
        weighting = np.asarray(rng.random(value().shape) + 0.5)
        arguments = {weights: weighting, **dict(zip(inputs, points))}
        for position, (point, gradient) in enumerate(zip(points, gradients)):
            symbolic = computed(gradient, arguments)
            numeric = _differences(value, weighting, point, step)
            if symbolic.shape != numeric.shape:
                raise GradientError(
                    f"input {position} has shape {numeric.shape}, its gradient {symbolic.shape}"
                )
            allowed = np.maximum(absolute, relative * (abs(symbolic) + abs(numeric)))
            wrong = np.argwhere(~(abs(symbolic - numeric) <= allowed))
            if len(wrong):
                index = tuple(map(int, wrong[0]))
                raise GradientError(
                    f"the gradient in input {position} is {symbolic[index]} at {index}, but finite "
                    f"differences give {numeric[index]}; {len(wrong)} of {point.size} are wrong"
                )


def _differences(value: Callable[[], Any], weights: Any, point: np.ndarray, step: float) -> Any:
    """The gradient of the weighted `value` in `point`, which is moved in place and put back."""
    result = np.empty(point.shape)
    for index in np.ndindex(point.shape):
        centre, ends = point[index], []
        for shift in (step, -step):
            point[index] = centre + shift
            ends.append((float(point[index]), value()))
        point[index] = centre
        (right, above), (left, below) = ends
        result[index] = np.sum((1.0 * above - below) * weights) / (right - left)
    return result
