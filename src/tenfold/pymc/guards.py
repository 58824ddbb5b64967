"""Taking PyMC's parameter checks out of a log density, before it is differentiated.

A failed check makes its value minus infinity. Where that value reaches the total through sums and
switches alone, the total is minus infinity as soon as one element is selected, and no gradient is
wanted. Such checks become conditions on the total, so they cost no mask and no second pass.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce
from typing import Any

import pytensor.tensor as pt
from pymc.logprob.utils import CheckParameterValue
from pytensor.tensor.elemwise import DimShuffle
from pytensor.tensor.math import Sum as ForeignSum

from tenfold.data.rulers import is_positive
from tenfold.graph.nodes import Variable
from tenfold.ops.elementwise import cast
from tenfold.ops.logic import and_
from tenfold.ops.reduce import Any_
from tenfold.ops.reduce import reduce as reduce_axes
from tenfold.pymc.translate import Translation

Path = tuple[tuple[Any, bool], ...]  # the conditions of switches, and the side taken at each


def unguarded(
    terms: Sequence[Any], translation: Translation
) -> tuple[list[Variable], list[Variable]]:
    """The terms without those checks, and the conditions under which their total is the same."""
    if translation.checks != "minus_infinity":
        return translation(terms), []
    paths: dict[Any, Path] = {}
    kept, conditions = [], []  # `kept` are translated in the ordinary way
    pending: list[tuple[Any, Path]] = [(term, ()) for term in terms]
    while pending:
        variable, path = pending.pop()
        if variable in paths:
            kept += [variable] * (paths[variable] != path)
            continue
        paths[variable] = path
        op: Any
        op, inputs = (variable.owner.op, variable.owner.inputs) if variable.owner else (None, [])
        if not all(map(is_positive, translation([variable])[0].lengths)):
            kept.append(variable)  # perhaps empty, and then no check has any effect
        elif type(op) is CheckParameterValue and op.can_be_replaced_by_ninf:
            conditions.append(_condition(inputs[1:], path, translation))
            kept += inputs[1:]
            pending.append((inputs[0], path))
        elif op == pt.switch:
            kept.append(inputs[0])
            pending += [(inputs[k], (*path, (inputs[0], k == 1))) for k in (1, 2)]
        elif op == pt.add or _keeps_alignment(op, path):
            pending += [(x, path) for x in inputs]
        else:
            kept.append(variable)
    given = dict(zip(kept, translation(kept)))
    return Translation(given, "ignore", hidden=translation.hidden)(terms), conditions


def _keeps_alignment(op: Any, path: Path) -> bool:
    """Whether this is a sum or a transposition below which the path's conditions still line up."""
    if type(op) is DimShuffle:
        return not path or bool(op.is_left_expand_dims)
    return type(op) is ForeignSum and not path


def _condition(required: Sequence[Any], path: Path, translation: Translation) -> Variable:
    """That the check holds, or that none of its elements is selected."""
    valid: Variable = reduce(and_, [cast(x, "bool") for x in translation(required)])
    if not path:
        return valid
    switches = [cast(x, "bool") for x in translation(condition for condition, _ in path)]
    selected = reduce(and_, [x if side else ~x for x, (_, side) in zip(switches, path)])
    return valid | ~reduce_axes(Any_, selected)
