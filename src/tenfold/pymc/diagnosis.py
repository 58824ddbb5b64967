"""Saying which of a model's variables is at fault, by interpreting them one at a time.

This is slow, and runs only once something has failed.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np
from pymc.logprob.utils import ParameterValueError
from pytensor.graph.traversal import ancestors

from tenfold.pymc.evaluation import Evaluation, lowered, translated
from tenfold.pymc.starts import initial_values

# What lengths that do not fit, an index out of range and a failed assertion raise.
_MISFITS = (ValueError, IndexError, AssertionError)


def not_finite(model: Any, point: Mapping[Any, Any]) -> list[str]:
    """A phrase for each term of the log density that is not finite, given the value variables."""
    faults = []
    for variable, term in _terms(model):
        total = _values([term], point)[0].sum()
        if not np.isfinite(total):
            faults.append(f"the log density of {variable.name} is {total}{_broken(term, point)}")
    return faults


def initial_point(model: Any, initvals: Mapping[Any, Any] | None) -> dict[Any, np.ndarray]:
    values = _values(initial_values(model, initvals), {})
    return {model.rvs_to_values[x]: value for x, value in zip(model.free_RVs, values)}


@contextmanager
def misfit_explained(model: Any) -> Iterator[None]:
    """Such an error gets a note on the first variable that raises one by itself, and its data."""
    try:
        yield
    except _MISFITS as error:
        if (variable := _first_misfit(model)) is not None:
            error.add_note(_described(model, variable))
        raise


def _terms(model: Any) -> Iterator[tuple[Any, Any]]:
    owners = model.free_RVs + model.observed_RVs + model.potentials
    return zip(owners, lowered(model.logp(owners, sum=False)))


def _broken(term: Any, point: Mapping[Any, Any]) -> str:
    try:
        _values([term], point, "raise")
    except ParameterValueError as error:
        return f", as its parameters break the constraint {error}"
    return ""


def _first_misfit(model: Any) -> Any:
    point: dict[Any, np.ndarray] = {}
    variable = None
    try:
        for variable, value in zip(model.free_RVs, initial_values(model)):
            (point[model.rvs_to_values[variable]],) = _values([value], {})
        recorded = lowered(model.replace_rvs_by_values(model.deterministics))
        for variable, output in [*zip(model.deterministics, recorded), *_terms(model)]:  # noqa: B007
            _values([output], point)
    except _MISFITS:
        return variable
    return None


def _described(model: Any, variable: Any) -> str:
    observed = [model.rvs_to_values[variable]] if variable in model.observed_RVs else []
    read = set(ancestors([variable, *observed]))
    facts = [f"the data {x.name} have the shape {_shape(x)}" for x in model.data_vars if x in read]
    facts += [f"its observed values have the shape {_shape(x)}" for x in observed]
    return "; ".join([f"The fault is in the model's variable {variable.name}", *facts]) + "."


def _shape(data: Any) -> tuple[int, ...]:
    return _values(lowered([data]), {})[0].shape


def _values(outputs: Any, point: Mapping[Any, Any], checks: str = "minus_infinity") -> Any:
    return Evaluation(translated(outputs, point, checks))()
