"""What the arguments of `function` mean: one closed graph, and where its inputs come from."""

from __future__ import annotations

import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from tenfold.compile.io import In, Out
from tenfold.gradient.mentions import without_mentions
from tenfold.graph.frozen import Graph, substitute
from tenfold.graph.named import Named, fitted, plain, plain_pairs, stand_in
from tenfold.graph.nodes import Constant, Variable
from tenfold.graph.shared import SharedVariable
from tenfold.graph.sparse import SparseVariable
from tenfold.graph.traversal import ancestors
from tenfold.graph.types import TensorType
from tenfold.ops.elementwise import as_variable, cast
from tenfold.ops.views import specify_shape
from tenfold.sparse.creation import with_shape

MOST_NODES = 2_000_000

Pairs = Mapping[Variable, Any] | Iterable[tuple[Variable, Any]] | None


@dataclass(frozen=True)
class Definition:
    """A function, apart from how it runs.

    The graph's inputs are the arguments and then the shared variables. Its outputs are the
    results and then the new values of the inputs at the positions `updated`.
    """

    graph: Graph
    arguments: tuple[In, ...]
    shared: tuple[SharedVariable, ...]
    borrowed: tuple[bool, ...]
    updated: tuple[int, ...]


def define(
    inputs: Sequence[Variable | In],
    outputs: Sequence[Any],
    updates: Pairs,
    givens: Pairs,
    no_default_updates: bool | Sequence[Variable],
    on_unused_input: str,
) -> Definition:
    arguments = tuple(_without_names(x if isinstance(x, In) else In(x)) for x in inputs)
    variables = [argument.variable for argument in arguments]
    _check_variables(variables, "among the inputs")
    if held := [x for x in variables if isinstance(x, Constant | SharedVariable)]:
        raise TypeError(f"{held[0]!r} has a value of its own, and so cannot be an input")
    results = [x if isinstance(x, Out) else Out(x) for x in outputs]
    changes: dict[Variable, Variable] = {}
    for old, new in _pairs(givens, "given"):
        new = _conformed(old, new, "the given")
        changes[old] = substitute([new], changes)[0] if new.owner else new  # by earlier givens
    if clash := [x for x in variables if x in changes]:
        raise ValueError(f"{clash[0]!r} is an input, and so cannot be replaced through givens")
    changes |= {x: stand_in(x) for x in variables if x.owner}
    variables = [changes.get(x, x) for x in variables]

    states = dict(_pairs(updates, "updated"))
    for state in states:
        if not isinstance(state, SharedVariable):
            raise TypeError(f"only a shared variable can be updated, and {state!r} is not one")
    states |= {x: a.update for x, a in zip(variables, arguments) if a.update is not None}
    states = {x: _conformed(x, new, "the update") for x, new in states.items()}
    roots = [as_variable(plain(result.variable)) for result in results] + list(states.values())
    skipped = () if isinstance(no_default_updates, bool) else [*map(plain, no_default_updates)]
    roots = substitute(roots, changes) if changes else roots
    while True:  # a default update may bring in more shared variables
        leaves = [x for x in ancestors(roots) if x.owner is None and not isinstance(x, Constant)]
        defaults: dict[Variable, Variable] = {
            x: _conformed(x, x.default_update, "the default update")
            for x in leaves
            if isinstance(x, SharedVariable) and x.default_update is not None
            if no_default_updates is not True and x not in states and x not in skipped
        }
        if not defaults:
            break
        states |= defaults
        roots += substitute(list(defaults.values()), changes)

    shared = [x for x in dict.fromkeys([*leaves, *states]) if isinstance(x, SharedVariable)]
    places = {x: k for k, x in enumerate([*variables, *shared])}
    if missing := {x for x in leaves if x not in places}:
        roots = without_mentions(roots, missing)
        if needed := [x for x in ancestors(roots) if x in missing]:
            raise MissingInputError(f"the outputs depend on {needed[0]!r}, which is not an input")
    used = set(leaves)
    for position, variable in enumerate(variables):
        if variable not in used and variable not in states:
            _report_unused(variable, position, on_unused_input)
    borrowed = tuple(bool(result.borrow) for result in results)
    updated = tuple(places[state] for state in states)
    graph = Graph(places, roots)
    if len(graph.nodes) > MOST_NODES:
        raise ValueError(f"a function has at most {MOST_NODES:,} ops, not {len(graph.nodes):,}")
    return Definition(graph, arguments, tuple(shared), borrowed, updated)


class MissingInputError(ValueError):
    """The outputs of a function depend on a variable that it is not given."""


class UnusedInputError(ValueError):
    """Nothing that a function computes depends on one of its inputs."""


def _without_names(argument: In) -> In:
    x, update = argument.variable, argument.update
    if isinstance(x, Named) or isinstance(update, Named):
        return replace(argument, variable=plain(x), update=fitted(x, update))
    return argument


def _check_variables(variables: Sequence[Any], role: str) -> None:
    seen = set()
    for variable in variables:
        if not isinstance(variable, Variable):
            raise TypeError(f"only a variable can be {role}, not a {type(variable).__name__}")
        if variable in seen:
            raise ValueError(f"{variable!r} is {role} twice")
        seen.add(variable)


def _report_unused(variable: Variable, position: int, policy: str) -> None:
    message = (
        f"input {position}, {variable!r}, is not used by the outputs; "
        'pass on_unused_input="ignore" to allow that'
    )
    if policy == "warn":
        warnings.warn(message, stacklevel=5)
    elif policy == "raise":
        raise UnusedInputError(message)
    elif policy != "ignore":
        raise ValueError(f'on_unused_input is "raise", "warn" or "ignore", not {policy!r}')


def _pairs(given: Pairs, role: str) -> list[tuple[Variable, Any]]:
    pairs = plain_pairs(given)
    _check_variables([variable for variable, _ in pairs], role)
    return pairs


def _conformed(old: Variable, new: Any, role: str) -> Variable:
    """`new` with the dtype and the static lengths of `old`, whose place it takes."""
    value = cast(new, old.dtype) if type(new) in (bool, int, float) else as_variable(new)
    if old.type.is_super(value.type):
        return value
    pairs = list(zip(old.type.shape, value.type.shape))
    fits = all(None in pair or pair[0] == pair[1] for pair in pairs)
    same_kind = (type(old.type), old.dtype, old.ndim) == (type(value.type), value.dtype, value.ndim)
    if isinstance(old, SparseVariable) and same_kind and fits and old.format == value.format:
        return with_shape(value, old.type.shape)
    if not (isinstance(old.type, TensorType) and same_kind and fits):
        raise TypeError(f"{role} of {old!r} must be {old.type}, but is {value.type}")
    return specify_shape(
        value, [n if want is None else want for want, n in zip(old.type.shape, value.lengths)]
    )
