"""The table of translation rules, and the choice of one for an op.

Rules are listed by the name of a class, since releases move classes between modules; PyMC's have
the prefix "pymc.". A rule serves subclasses too, unless they compute in a way of their own.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import cache
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

if TYPE_CHECKING:
    from tenfold.pymc.translate.translation import Translation

T = TypeVar("T")
Function = TypeVar("Function", bound=Callable[..., Any])


class Site(NamedTuple):
    """The node of PyTensor's that a rule translates. Under a Blockwise, `op` is the core op."""

    translation: Translation
    op: Any
    node: Any

    @property
    def dtype(self) -> str:
        """The dtype that PyTensor declares for the first output."""
        dtype: str = self.node.outputs[0].type.dtype
        return dtype


class Rule(NamedTuple):
    """`build(site, *inputs)` gives the output, a list of outputs, or None to decline."""

    build: Callable[..., Any]
    batched: bool  # whether the inputs may have leading batch axes
    opaque: bool  # whether it looks at inputs that are not tensors


RULES: dict[str, Rule] = {}
_COMPUTING_METHODS = frozenset({"perform", "impl", "rng_fn", "rng_fn_scipy"})


def translates(
    *names: str, batched: bool = False, opaque: bool = False
) -> Callable[[Function], Function]:
    """Make the decorated function the rule for the op classes of these names."""

    def register(build: Function) -> Function:
        RULES.update(dict.fromkeys(names, Rule(build, batched, opaque)))
        return build

    return register


def entry_for(op: Any, table: Mapping[str, T]) -> T | None:
    """The entry of the nearest class of `op` that computes as `op` does."""
    for name in _names(type(op)):  # type: ignore[arg-type]
        if name in table:
            return table[name]
    return None


@cache
def _names(kind: type) -> tuple[str, ...]:
    names = []
    for base in kind.__mro__:
        if base.__module__.startswith("pymc."):
            names.append(f"pymc.{base.__name__}")
        elif base.__module__.startswith("pytensor.") and ".sparse" not in base.__module__:
            names.append(base.__name__)
        if not _COMPUTING_METHODS.isdisjoint(vars(base)):
            # An abstract class of scalar ops or of draws stands for all that derive from it.
            names += [b.__name__ for b in kind.__mro__ if b.__name__ in _FAMILIES]
            break
    return tuple(names)


_FAMILIES = ("ScalarOp", "RandomVariable")
