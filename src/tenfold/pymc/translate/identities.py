"""Ops that pass a value on: changes of type, hints, promises, and checks."""

from __future__ import annotations

from functools import reduce
from typing import Any

import numpy as np

from tenfold.graph.generator import random_generator_type
from tenfold.graph.nodes import Constant, Variable
from tenfold.ops import markers
from tenfold.ops.check import CheckAndRaise
from tenfold.ops.elementwise import cast
from tenfold.ops.logic import and_, switch
from tenfold.pymc.translate.assumptions import stated
from tenfold.pymc.translate.rules import translates
from tenfold.pymc.translate.translation import Site
from tenfold.pymc.translate.values import own_type


@translates("TensorFromScalar ScalarFromTensor TypeCastingOp ViewOp DeepCopyOp CpuContiguous")
@translates("TensorFromXTensor XTensorFromTensor Rename", ignores="dims new_dims")
@translates("pymc.DiracDelta", ignores="rtol atol")  # these serve its log density
@translates("pymc.MinibatchRandomVariable")
def identity(site: Site, x: Variable, *_: Variable) -> Variable | None:
    kinds = [type(own_type(output.type)) for output in site.node.outputs]
    return x if kinds == [type(x.type)] else None


@translates("SpecifyAssumptions")
def promise(site: Site, x: Variable, *, assumptions: Any) -> Variable:
    return stated(x, [key.name for key, state in assumptions if state is type(state).TRUE])


@translates("ZeroGrad")
def without_slope(site: Site, x: Variable) -> Any:
    return _hinted(x, markers.ZeroGrad())


@translates("DisconnectedGrad")
def disconnected(site: Site, x: Variable) -> Any:
    return _hinted(x, markers.DisconnectedGrad())


@translates("UndefinedGrad")
def undefined(site: Site, x: Variable) -> Any:
    return _hinted(x, markers.UndefinedGrad())


@translates("GradClip")
def clipped(site: Site, x: Variable, *, clip_lower_bound: Any, clip_upper_bound: Any) -> Any:
    return _hinted_by_numbers(site, x, markers.GradClip, clip_lower_bound, clip_upper_bound)


@translates("GradScale")
def scaled(site: Site, x: Variable, *, multiplier: Any) -> Any:
    return _hinted_by_numbers(site, x, markers.GradScale, multiplier)


def _hinted_by_numbers(site: Site, x: Variable, kind: Any, *settings: Any) -> Any:
    if all(isinstance(setting, int | float) for setting in settings):
        return _hinted(x, kind(*settings))
    return site.translation.rederived(site.node, [x])


def _hinted(x: Variable, marker: markers.Marker) -> Any:
    return marker(x) if x.dtype[0] in "fc" else x


@translates("CheckAndRaise")
def check(site: Site, value: Variable, *conditions: Variable, exc_type: Any, msg: str) -> Any:
    if all(isinstance(condition, Constant) and condition.data for condition in conditions):
        return value
    if value.type == random_generator_type:
        return None
    return CheckAndRaise(exc_type, msg)(value, *conditions)


@translates("pymc.CheckParameterValue")
def parameter_check(
    site: Site,
    value: Variable,
    *conditions: Variable,
    exc_type: Any,
    msg: str,
    can_be_replaced_by_ninf: bool,
) -> Any:
    policy = site.translation.checks
    if policy == "ignore":
        return value
    if policy == "raise" or not can_be_replaced_by_ninf:
        return check(site, value, *conditions, exc_type=exc_type, msg=msg)
    valid = reduce(and_, [cast(condition, "bool") for condition in conditions])
    return switch(valid, value, -np.inf)
