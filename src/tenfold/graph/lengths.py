"""Axis lengths: integers, or expressions over what is known only when a function runs.

A `Dim` is a linear form over atoms. An atom is a `Symbol` (an axis of a variable, or the value of
an integer scalar) or a `Call` of a non-linear function. Equal forms compare equal, and a form with
no atoms is always a plain `int`, so static graphs never pay for this module.

Equal calls are one object, which knows its bounds and its symbols. A chain of slices mentions each
length several times in the next, and yet an expression only grows by a few calls for each slice.
Nothing here recurses into a call, and evaluating costs one step for each distinct call.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable
from functools import wraps
from math import inf
from typing import Any, NamedTuple, TypeAlias, TypeVar
from weakref import WeakValueDictionary

from tenfold.graph.passes import in_pass


class Symbol(NamedTuple):
    """The length of `variable` along `axis`, or its integer value where `axis` is None."""

    variable: Any
    axis: int | None


class Call:
    """One of `FUNCTIONS`, applied to two lengths. Made by `_called`, and equal only to itself."""

    __slots__ = (
        "__weakref__",
        "bounds",
        "depth",
        "function",
        "left",
        "right",
        "symbols",
        "variable",
    )

    def __init__(self, function: str, left: Length, right: Length) -> None:
        self.function, self.left, self.right = function, _untraced(left), _untraced(right)
        self.variable: Any = None  # its value in a graph, once that has been built
        self.depth: int = 1 + max(depth(left), depth(right))
        self.symbols: tuple[Symbol, ...] = tuple(dict.fromkeys(symbols(left) + symbols(right)))
        (a, b), (c, d) = bounds(left), bounds(right)
        self.bounds: tuple[float, float] = (0 if a >= 0 and c >= 0 else -inf), inf
        if function == "maximum":
            self.bounds = max(a, c), max(b, d)
        elif function == "minimum":
            self.bounds = min(a, c), min(b, d)


class Derivation(NamedTuple):
    """How a length was come by: "add" or one of `FUNCTIONS`, applied to two others."""

    function: str
    left: Length
    right: Length


_CALLS: WeakValueDictionary[Any, Call] = WeakValueDictionary()
_DEEPEST_SHOWN = 4  # calls within calls; the text of an expression doubles with each


def _called(function: str, left: Length, right: Length) -> Dim:
    key = function, _identity(left), _identity(right)
    return Dim({_CALLS.get(key) or _CALLS.setdefault(key, Call(function, left, right)): 1})


def _identity(length: Length) -> Any:
    """Equal for equal lengths while they live. It holds numbers only, and so keeps no graph."""
    if not isinstance(length, Dim):
        return length
    return length.offset, frozenset(
        (id(atom) if isinstance(atom, Call) else (id(atom.variable), atom.axis), coefficient)
        for atom, coefficient in length.terms.items()
    )


def _untraced(length: Length) -> Length:
    return length.taken_from(None) if isinstance(length, Dim) else length


_Function = TypeVar("_Function", bound=Callable[..., Any])


def source_of(length: Dim) -> Symbol | Derivation | None:
    return None if in_pass.get() else length.source


def _traced(name: str) -> Callable[[_Function], _Function]:
    def decorate(function: Any) -> Any:
        @wraps(function)
        def traced(a: Length, b: Length) -> Any:
            result = function(a, b)
            derived = type(result) is Dim and result is not a and result is not b
            return result.taken_from(Derivation(name, a, b)) if derived else result

        return traced

    return decorate


class Dim:
    """`offset` plus the sum of each atom in `terms` times its coefficient.

    `source`, which equality ignores, is how the length was come by: as a variable's axis or value,
    or from two other lengths. A graph that is built from a length follows that path, so it depends
    on the variable that was asked, and stays right when that variable is replaced.
    """

    __slots__ = ("_hash", "offset", "source", "terms")

    def __init__(self, terms: dict[Symbol | Call, int], offset: int = 0) -> None:
        self.terms = terms
        self.offset = offset
        self.source: Symbol | Derivation | None = None
        self._hash = hash((frozenset(terms.items()), offset))

    def taken_from(self, source: Symbol | Derivation | None) -> Dim:
        copy = object.__new__(Dim)
        copy.terms, copy.offset, copy.source = self.terms, self.offset, source
        copy._hash = self._hash
        return copy

    def __hash__(self) -> int:
        return self._hash

    def __eq__(self, other: object) -> bool:
        return self is other or (
            isinstance(other, Dim) and self.offset == other.offset and self.terms == other.terms
        )

    @_traced("add")
    def __add__(self, other: Length) -> Length:
        if not isinstance(other, Dim):
            return Dim(self.terms, self.offset + other) if other else self
        terms = dict(self.terms)
        for atom, coefficient in other.terms.items():
            terms[atom] = terms.get(atom, 0) + coefficient
        terms = {atom: coefficient for atom, coefficient in terms.items() if coefficient}
        offset = self.offset + other.offset
        return Dim(terms, offset) if terms else offset

    @_traced("mul")
    def __mul__(self, other: Length) -> Length:
        if isinstance(other, Dim):
            return _called("mul", self, other)
        if other in (0, 1):
            return self if other else 0
        return Dim({atom: c * other for atom, c in self.terms.items()}, self.offset * other)

    __radd__ = __add__
    __rmul__ = __mul__

    def __neg__(self) -> Length:
        return self * -1

    def __sub__(self, other: Length) -> Length:
        return self + -other

    def __rsub__(self, other: Length) -> Length:
        return -self + other

    def __floordiv__(self, other: Length) -> Length:
        return quotient(self, other)

    def __rfloordiv__(self, other: Length) -> Length:
        return quotient(other, self)

    def __repr__(self) -> str:
        parts = [("" if c == 1 else f"{c}*") + _atom_text(atom) for atom, c in self.terms.items()]
        return " + ".join(parts + [str(self.offset)] * bool(self.offset)).replace("+ -", "- ")


Length: TypeAlias = int | Dim
Lengths: TypeAlias = tuple[Length, ...]


def _atom_text(atom: Symbol | Call) -> str:
    if isinstance(atom, Call):
        sides = "..." if atom.depth > _DEEPEST_SHOWN else f"{atom.left}, {atom.right}"
        return f"{atom.function}({sides})"
    name = atom.variable.name or "?"
    return name if atom.axis is None else f"{name}.shape[{atom.axis}]"


def symbol(variable: Any, axis: int | None = None) -> Dim:
    return Dim({Symbol(variable, axis): 1})


def depth(length: Length) -> int:
    """How many calls deep the length goes."""
    return max([call.depth for call in _calls(length)], default=0)


def _calls(length: Length) -> list[Call]:
    return [a for a in length.terms if isinstance(a, Call)] if isinstance(length, Dim) else []


def bounds(length: Length) -> tuple[float, float]:
    """An interval that holds the length whatever its symbols are."""
    if not isinstance(length, Dim):
        return length, length
    low: float = length.offset
    high: float = length.offset
    for atom, coefficient in length.terms.items():
        ends = [end * coefficient for end in _atom_bounds(atom)]
        low, high = low + min(ends), high + max(ends)
    return low, high


def _atom_bounds(atom: Symbol | Call) -> tuple[float, float]:
    if isinstance(atom, Symbol):
        return (-inf if atom.axis is None else 0), inf
    return atom.bounds


def at_most(a: Length, b: Length) -> bool:
    """Whether `a <= b` is certain."""
    return bounds(b - a)[0] >= 0


@_traced("maximum")
def larger(a: Length, b: Length) -> Length:
    if at_most(a, b):
        return b
    return a if at_most(b, a) else _called("maximum", _unclamped(a, b), b)


def _unclamped(a: Length, floor: Length) -> Length:
    """`a` without a clamp that `floor` makes needless: max(max(n, 0) - 1, 0) is max(n - 1, 0)."""
    if isinstance(a, Dim) and len(a.terms) == 1:
        ((atom, coefficient),) = a.terms.items()
        clamps = coefficient == 1 and isinstance(atom, Call) and atom.function == "maximum"
        if clamps and at_most(atom.right + a.offset, floor):  # type: ignore[union-attr]
            return atom.left + a.offset  # type: ignore[union-attr]
    return a


@_traced("minimum")
def smaller(a: Length, b: Length) -> Length:
    return a if at_most(a, b) else b if at_most(b, a) else _called("minimum", a, b)


@_traced("floor_div")
def quotient(a: Length, b: Length) -> Length:
    """Floor division, which gives 0 for a divisor of 0 as NumPy does."""
    if isinstance(b, int):
        if b == 0:
            return 0
        if isinstance(a, int):
            return a // b
        if not any(coefficient % b for coefficient in a.terms.values()):
            return Dim({atom: c // b for atom, c in a.terms.items()}, a.offset // b)
    return _called("floor_div", a, b)


def wrapped(index: Length, length: Length) -> Length:
    """The position that `index` names, counting from the end where it is negative."""
    return index - length * larger(smaller(index, 0), -1)


def product(lengths: Iterable[Length]) -> Length:
    total: Length = 1
    for length in lengths:
        total = total * length
    return total


FUNCTIONS: dict[str, Callable[[Any, Any], Any]] = {
    "mul": operator.mul,
    "floor_div": quotient,
    "maximum": larger,
    "minimum": smaller,
}


def evaluate(
    length: Length,
    lookup: Callable[[Symbol], Any],
    functions: dict[str, Callable[[Any, Any], Any]] = FUNCTIONS,
    known: dict[Call, Any] | None = None,
) -> Any:
    """The length with each symbol looked up, in any arithmetic: lengths, graphs or loop IR.

    `known` holds the value of each call so far, for those who evaluate many related lengths.
    """
    if not isinstance(length, Dim):
        return length
    values = {} if known is None else known

    def linear(form: Length) -> Any:
        if not isinstance(form, Dim):
            return form
        total: Any = None
        for atom, coefficient in form.terms.items():
            term = values[atom] if isinstance(atom, Call) else lookup(atom)
            term = term if coefficient == 1 else term * coefficient
            total = term if total is None else total + term
        return total + form.offset if form.offset else total

    stack = _calls(length)[::-1]
    while stack:
        call = stack[-1]
        if call in values:
            stack.pop()
        elif missing := [
            one for one in _calls(call.left) + _calls(call.right) if one not in values
        ]:
            stack += missing[::-1]
        else:
            values[call] = functions[call.function](linear(call.left), linear(call.right))
    return linear(length)


def symbols(length: Length) -> list[Symbol]:
    """The symbols that the length mentions, some perhaps twice."""
    if not isinstance(length, Dim):
        return []
    return [s for a in length.terms for s in (a.symbols if isinstance(a, Call) else (a,))]


class Requirement(NamedTuple):
    """What an op needs of two lengths. `message` has a `{}` for each, or numbered fields."""

    left: Length
    relation: str  # "==", "<=" or "indexes" (-right <= left < right)
    right: Length
    message: str = "lengths {} and {} do not fit"

    @property
    def error(self) -> type[Exception]:
        return IndexError if self.relation == "indexes" else ValueError

    def verdict(self) -> bool | None:
        """Whether it holds, or None where only a call can tell."""
        left, relation, right, _ = self
        if relation == "==":
            holds = left == right
        elif relation == "<=":
            holds = at_most(left, right)
        else:
            holds = at_most(-right, left) and at_most(left + 1, right)
        return holds or (False if isinstance(left, int) and isinstance(right, int) else None)


def broadcast(shapes: Iterable[Lengths], needs: list[Requirement]) -> Lengths:
    """The shape that these broadcast to. Only an axis known to be 1 stretches."""
    result: Lengths = ()
    for shape in shapes:
        if not shape or shape == result:
            continue
        if not result:
            result = shape
            continue
        rank = max(len(shape), len(result))
        pairs = zip((1,) * (rank - len(result)) + result, (1,) * (rank - len(shape)) + shape)
        result = tuple(b if a == 1 else a if b == 1 else same(a, b, needs) for a, b in pairs)
    return result


def same(a: Length, b: Length, needs: list[Requirement]) -> Length:
    """Require two lengths to be equal, and give the better known of them."""
    if a == b:
        return a
    needs.append(Requirement(a, "==", b))
    return b if isinstance(b, int) else a


def stretches(source: Lengths, target: Lengths, needs: list[Requirement]) -> None:
    """Require `source` to broadcast to `target`, leaving `target` as it is."""
    if len(source) > len(target):
        raise ValueError(f"cannot broadcast {len(source)} axes to {len(target)}")
    for have, want in zip(reversed(source), reversed(target)):
        if have != 1:
            same(have, want, needs)
