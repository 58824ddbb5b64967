"""The table of translation rules, and the choice of one for an op.

A rule serves an op only where it can tell all that the op means:
- the op's class is the rule's own, or a subclass that overrides nothing that matters;
- each of that class's properties is a keyword of the rule, or is declared irrelevant to it.

Any other op runs in Python. The choice is made once for each class.
"""

from __future__ import annotations

import inspect
import sys
from collections.abc import Callable
from functools import lru_cache
from typing import Any, NamedTuple, TypeVar

from tenfold.pymc.translate.classes import changes, classes_named

Build = TypeVar("Build", bound=Callable[..., Any])

# A label, what the types of the node's variables repeat, and PyTensor's plans for memory.
_IRRELEVANT = """name dtype o_type output_types_preference input_types
    inplace inplace_pattern overwrite_a overwrite_b view as_view destroy_map
    destroyhandler_tolerate_aliased"""
DERIVATIVES = frozenset({"pullback", "L_op", "grad", "connection_pattern"})
_METHODS = DERIVATIVES | {"perform", "make_thunk", "impl", "rng_fn"}


class OpRule(NamedTuple):
    """`build(site, *inputs, **properties)` gives the output, a list of them, or None to decline.

    Attributes:
        name: That of the class which it serves.
        reads: Its keywords. One with a default is a property that some releases lack.
        ignores: The properties that have no bearing on the result.
        batched: Whether the inputs may have leading batch axes.
        opaque: Whether it takes inputs that are not tensors.
        sparse: Whether it takes sparse matrices, of the formats that we have.
        real: Whether it declines complex numbers.
        allows: Whether a subclass may override a given attribute, which the rule then honours.
    """

    name: str
    build: Callable[..., Any]
    reads: tuple[str, ...]
    ignores: str = ""
    batched: bool = False
    opaque: bool = False
    sparse: bool = False
    real: bool = False
    allows: Callable[[str], bool] = frozenset().__contains__

    def unread(self, properties: Any) -> set[str]:
        """Those of `properties` that it neither reads nor declares irrelevant."""
        return set(properties) - {*self.reads, *self.ignores.split(), *_IRRELEVANT.split()}


RULES: dict[str, OpRule] = {}


def translates(names: str, **traits: Any) -> Callable[[Build], Build]:
    """Make the decorated function the rule, with these traits, for the classes of these names."""

    def register(build: Build) -> Build:
        reads = tuple(inspect.getfullargspec(build).kwonlyargs)
        RULES.update({name: OpRule(name, build, reads, **traits) for name in names.split()})
        return build

    return register


def rule_for(op: Any) -> OpRule | None:
    return _rule_for(type(op)) if _METHODS.isdisjoint(vars(op)) else None  # type: ignore[arg-type]


def listed_as(op: Any) -> str | None:
    """The name of the class whose rule serves `op`."""
    rule = rule_for(op)
    return None if rule is None else rule.name


@lru_cache(maxsize=1024)  # PyMC makes a class for each custom distribution
def _rule_for(kind: type) -> OpRule | None:
    listed = _listed(len(sys.modules))
    for base in kind.__mro__:
        if base in listed:
            rule = RULES[listed[base]]
            understood = not rule.unread(getattr(base, "__props__", ()))
            if understood and all(map(rule.allows, changes(kind, base))):
                return rule
    return None


@lru_cache(maxsize=1)
def _listed(_modules_loaded: int) -> dict[type, str]:
    return classes_named(RULES)
