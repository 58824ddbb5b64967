"""`assume`, and PyTensor's way of asking what is known of a variable.

A statement is a node of the graph. The compiler's rules read it by themselves, and the keys and
queries here are for users' rules. Nodes never change, so an answer is never worked out twice.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import IntFlag
from typing import Any, TypeVar

from tenfold import aliases
from tenfold.graph.nodes import Apply, Variable
from tenfold.graph.op_patterns import blockwise_of, names
from tenfold.graph.traversal import toposort
from tenfold.graph.types import TensorType
from tenfold.ops.markers import Stated
from tenfold.rewrite.matrix_facts import BATCH_VIEWS, follows, is_square, same_matrices
from tenfold.rewrite.matrix_structure import occupied, ruled_out
from tenfold.tensor.conversion import as_tensor_variable

__all__ = [
    "ALL_KEYS", "DIAGONAL", "IMPLIES", "LOWER_TRIANGULAR", "ORTHOGONAL", "PERMUTATION",
    "POSITIVE_DEFINITE", "SELECTION", "SYMMETRIC", "TRIDIAGONAL", "UNIQUE_INDICES",
    "UNIT_MAGNITUDE", "UPPER_TRIANGULAR", "AssumptionFeature", "AssumptionKey",
    "ConflictingAssumptionsError", "FactState", "assume", "check_assumption",
    "register_assumption", "register_implies", "register_matrix_property_rules",
]  # fmt: skip
__getattr__ = aliases.resolver(__name__)

_Inference = TypeVar("_Inference", bound=Callable[..., Sequence["FactState"]])
_KEYS: dict[str, AssumptionKey] = {}
_RULES: dict[AssumptionKey, list[tuple[Any, Callable[..., Sequence[FactState]]]]] = {}
ALL_KEYS = _KEYS.values()
IMPLIES: dict[AssumptionKey, list[AssumptionKey]] = {}


class FactState(IntFlag):
    """What is known of one property of one variable. Compare it with `is`; it has no truth."""

    UNKNOWN = 0
    TRUE = 1
    FALSE = 2
    CONFLICT = 3

    def __bool__(self) -> bool:
        raise TypeError("a FactState has no truth; compare it, as in `state is FactState.TRUE`")


class ConflictingAssumptionsError(ValueError):
    """A variable is known both to have a property and to lack it."""


@dataclass(frozen=True, repr=False)
class AssumptionKey:
    """A property. Once it is made, `assume` takes its `name`, and `dprint` shows `short_name`."""

    name: str
    short_name: str = ""

    def __post_init__(self) -> None:
        if _KEYS.setdefault(self.name, self) != self:
            raise ValueError(f"the assumption {self.name!r} exists, with another short name")

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.name, self.short_name)

    def __repr__(self) -> str:
        return self.name

    def assume(self, x: Any, *, state: bool = True) -> Variable:
        """`x`, stated to have this property, or to lack it."""
        return assume(x, **{self.name: state})

    def holds(self, var: Variable, fgraph: Any = None) -> bool:
        """Whether `var` is known to have this property."""
        if fgraph is None:
            return AssumptionFeature().check(var, self)
        return check_assumption(fgraph, var, self)


DIAGONAL = AssumptionKey("diagonal", "diag")
LOWER_TRIANGULAR = AssumptionKey("lower_triangular", "tril")
UPPER_TRIANGULAR = AssumptionKey("upper_triangular", "triu")
SYMMETRIC = AssumptionKey("symmetric", "sym")
TRIDIAGONAL = AssumptionKey("tridiagonal", "tridiag")
POSITIVE_DEFINITE = AssumptionKey("positive_definite", "pd")
ORTHOGONAL = AssumptionKey("orthogonal", "orth")
SELECTION = AssumptionKey("selection", "sel")
PERMUTATION = AssumptionKey("permutation", "perm")
_OF_MATRICES = frozenset(_KEYS)
UNIQUE_INDICES = AssumptionKey("unique_indices", "uniq")
UNIT_MAGNITUDE = AssumptionKey("unit_magnitude", "unit")
IMPLIES.update({_KEYS[a]: [_KEYS[b] for b in weaker] for a, weaker in Stated.implied.items()})


def assume(
    x: Any,
    diagonal: bool | None = None,
    lower_triangular: bool | None = None,
    upper_triangular: bool | None = None,
    symmetric: bool | None = None,
    positive_definite: bool | None = None,
    orthogonal: bool | None = None,
    selection: bool | None = None,
    permutation: bool | None = None,
    unique_indices: bool | None = None,
    tridiagonal: bool | None = None,
    unit_magnitude: bool | None = None,
    **assumptions: bool | None,
) -> Variable:
    """`x`, with properties that the compiler may rely on. Its values are never checked.

    True states a property, False denies it, and None says nothing. That of a matrix holds for each
    one in a stack. Only what reads the result gains: `x` itself stays as it was.

    Args:
        assumptions: Further properties, each by the name of its `AssumptionKey`.
    """
    x = as_tensor_variable(x)
    if unknown := [name for name in assumptions if name not in _KEYS]:
        raise ValueError(f"{unknown[0]!r} is no assumption; there are {', '.join(_KEYS)}")
    given = dict(
        assumptions,
        diagonal=diagonal,
        lower_triangular=lower_triangular,
        upper_triangular=upper_triangular,
        symmetric=symmetric,
        positive_definite=positive_definite,
        orthogonal=orthogonal,
        selection=selection,
        permutation=permutation,
        unique_indices=unique_indices,
        tridiagonal=tridiagonal,
        unit_magnitude=unit_magnitude,
    )
    for name, state in given.items():
        if state is not None and (isinstance(state, Variable) or state not in (True, False)):
            raise TypeError(f"{name} of {x!r} must be True, False or None, not {state!r}")
        if state and name in _OF_MATRICES and x.ndim < 2:
            raise ValueError(f"only a matrix can be {name}, but {x!r} is {x.type}")
    facts = sorted((name, bool(state)) for name, state in given.items() if state is not None)
    result: Variable = Stated(tuple(facts))(x) if facts else x
    return result


def register_implies(stronger: AssumptionKey, *weaker: AssumptionKey) -> None:
    """Say that whatever has the first property has the others."""
    IMPLIES.setdefault(stronger, []).extend(weaker)


def register_assumption(
    key: AssumptionKey, *op_types: Any, prepend: bool = False
) -> Callable[[_Inference], _Inference]:
    """A decorator for a function that infers `key` for the outputs of some ops, batched or not.

    It takes `(key, op, feature, fgraph, node, input_states)`, and returns a `FactState` for each
    output. The first such function that knows anything counts, and `prepend` puts this one first.
    """
    tracked = [*map(blockwise_of, op_types)]

    def register(function: _Inference) -> _Inference:
        rules = _RULES.setdefault(key, [])
        place = 0 if prepend else len(rules)
        rules[place:place] = [(name, function) for name in tracked]
        return function

    return register


def register_matrix_property_rules(key: AssumptionKey) -> None:
    """Let `key` pass through the views that leave the last two axes as they are."""

    @register_assumption(key, *BATCH_VIEWS)
    def through_view(*arguments: Any) -> list[FactState]:
        *_, node, states = arguments
        is_kept = states[0] is FactState.TRUE and same_matrices(node.out) is not None
        return [FactState.TRUE if is_kept else FactState.UNKNOWN]


class AssumptionFeature:
    """Answers questions about variables, and keeps the answers. A `FunctionGraph` may attach it."""

    def __init__(self) -> None:
        self._fgraph: Any = None
        self._evidence: dict[tuple[Variable, AssumptionKey], FactState] = {}
        self._seen: dict[AssumptionKey, set[Variable]] = {}

    def on_attach(self, fgraph: Any) -> None:
        """Become the graph's `assumption_feature`."""
        self._fgraph, fgraph.assumption_feature = fgraph, self

    def get(self, var: Variable, key: AssumptionKey) -> FactState:
        """What is known of `key` for `var`. A contradiction is a `ConflictingAssumptionsError`."""
        if not isinstance(key, AssumptionKey):
            raise TypeError(f"expected an AssumptionKey, got {key!r}")
        is_true, is_false = (
            any(state in self._direct(var, k) for k in _related(key, var, state is FactState.TRUE))
            for state in (FactState.TRUE, FactState.FALSE)
        )
        if is_true and is_false:
            raise ConflictingAssumptionsError(f"{var!r} is known both to be {key} and not to be")
        return FactState.TRUE if is_true else FactState.FALSE if is_false else FactState.UNKNOWN

    def check(self, var: Variable, key: AssumptionKey) -> bool:
        """Whether `var` is known to have the property."""
        return self.get(var, key) is FactState.TRUE

    def _direct(self, var: Variable, key: AssumptionKey) -> FactState:
        """The evidence for `key` itself, without what other keys imply."""
        seen = self._seen.setdefault(key, set())
        if var.owner is None:
            return _shown(var, key)
        # Users' rules ask about inputs, which therefore go first, so that nothing recurses far.
        for node in toposort([var], seen):
            if node.outputs[0] not in seen:
                seen.update(node.outputs)
                for x, state in zip(node.outputs, self._inferred(node, key)):
                    self._evidence[x, key] = state | _shown(x, key)
        return self._evidence.get((var, key), FactState.UNKNOWN)

    def _inferred(self, node: Apply, key: AssumptionKey) -> Sequence[FactState]:
        if type(node.op) is Stated:
            stated = dict(node.op.facts).get(key.name)
            own = {True: FactState.TRUE, False: FactState.FALSE, None: FactState.UNKNOWN}[stated]
            return [own | self._direct(node.inputs[0], key)]
        for name, rule in _RULES.get(key, ()):
            if names(name, node):
                given = [self.get(x, key) for x in node.inputs]
                states = rule(key, node.op, self, self._fgraph, node, given)
                if not isinstance(states, list | tuple) or len(states) != len(node.outputs):
                    raise ValueError(
                        f"a rule for {key} returned {states!r} on {node.op}, "
                        f"not a list of {len(node.outputs)} states"
                    )
                if any(state is not FactState.UNKNOWN for state in states):
                    return states
        return [FactState.UNKNOWN] * len(node.outputs)


def _related(key: AssumptionKey, x: Variable, stronger: bool) -> list[AssumptionKey]:
    """`key`, and those that imply it for `x`, or else those that it implies."""
    links = [(a, b) for a, weaker in IMPLIES.items() for b in weaker]
    if getattr(x.type, "dtype", "").startswith("complex"):  # then it is Hermitian instead
        links = [link for link in links if link != (POSITIVE_DEFINITE, SYMMETRIC)]
    links = [(b, a) for a, b in links] if stronger else links
    found = [key]
    for known in found:
        found += {b: None for a, b in links if a == known and b not in found}
    return found


def _shown(x: Variable, key: AssumptionKey) -> FactState:
    """What the compiler's own rules would find."""
    if not isinstance(x.type, TensorType) or x.ndim < 2:
        return FactState.UNKNOWN
    empty = ruled_out([key.name])
    if empty:
        is_shown = empty.isdisjoint(occupied(x)) and (key != DIAGONAL or is_square(x))
    else:
        is_shown = key in (SYMMETRIC, POSITIVE_DEFINITE, ORTHOGONAL) and follows(key.name, x)
    return FactState.TRUE if is_shown else FactState.UNKNOWN


def check_assumption(fgraph: Any, var: Variable, key: AssumptionKey) -> bool:
    """Whether `var` is known to have the property. `fgraph`, as a rule gets it, keeps answers."""
    if fgraph is None:
        return False
    if not hasattr(fgraph, "assumption_feature"):
        AssumptionFeature().on_attach(fgraph)
    return bool(fgraph.assumption_feature.check(var, key))


def summary(feature: AssumptionFeature, x: Variable) -> str:
    """For `dprint`: the short names of what is known of `x`, less what the others imply."""
    states = {}
    for key in tuple(ALL_KEYS):
        try:
            states[key] = feature.get(x, key)
        except ConflictingAssumptionsError:
            states[key] = FactState.CONFLICT
    forms = {FactState.TRUE: "{}", FactState.FALSE: "!{}", FactState.CONFLICT: "{}=CONFLICT"}
    labels = []
    for key, state in states.items():
        causes = _related(key, x, stronger=state is FactState.TRUE)[1:]
        if state in forms and not any(states[cause] is state for cause in causes):
            labels.append(forms[state].format(key.short_name or key.name))
    return ", ".join(labels)
