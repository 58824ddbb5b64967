"""What a rule is, and the table of all rules.

A rule is a function that returns an equivalent of what it is given, or None. It never edits a
graph: the driver owns replacement, types and provenance.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from tenfold.graph.nodes import Apply, Variable
from tenfold.graph.op import Op
from tenfold.graph.op_patterns import names

canonicalize, stabilize, specialize = STAGES = ("canonicalize", "stabilize", "specialize")
data = "data"  # the tag of rules that look at constant data. Beside a stage, both must be selected
POSITIONS = {canonicalize: 1, stabilize: 1.5, specialize: 2}  # as in PyTensor's `optdb`

Results = Sequence[Variable] | None  # what a rule gives for a node of several outputs
_Function = TypeVar("_Function", bound=Callable[..., Any])


class Clients(dict[Variable, list[Apply | None]]):
    """The readers of each variable of a finished graph, once for each read. None is the caller.

    Attributes:
        notes: What rules have worked out so far. They meet nodes in order, inputs first.
    """

    def __init__(self, readers: Mapping[Variable, list[Apply | None]]) -> None:
        super().__init__(readers)
        self.notes: dict[Any, Any] = {}

    def __missing__(self, variable: Variable) -> list[Apply | None]:
        return []


@dataclass(frozen=True, eq=False)
class Rule:
    """A named function, tried on the nodes whose op is one of `roots`.

    Attributes:
        roots: Op classes, which cover their subclasses. A user's may be ops or patterns too.
        tags: Its stages, and any other names that select it.
        readers: It also takes the clients of a finished graph.
        by_user: It takes `(fgraph, node)`, and its results are checked, never converted.
        position: When a user's rule runs, on the scale of `POSITIONS`.
        whole: A user's rule that takes a graph instead, and gives a graph.
        source: The user's object. If that is a database, `parts` are its rules, and `function`
            takes a selection and gives the rule that runs the chosen ones.
    """

    name: str
    function: Callable[..., Any]
    roots: tuple[Any, ...]
    tags: tuple[str, ...]
    readers: bool = False
    by_user: bool = False
    position: float = 0
    whole: bool = False
    source: Any = None
    parts: Mapping[str, Rule] | None = None

    def tracks(self, node: Apply) -> bool:
        return any(names(root, node) for root in self.roots)


RULES: dict[str, Rule] = {}  # tried in this order


def node_of(subject: Variable | Apply) -> Apply:
    """The node that a rule is tried on, whether it has one output or several."""
    return subject if isinstance(subject, Apply) else subject.node


def rewrite(
    *roots: type[Op], stage: str | tuple[str, ...], readers: bool = False
) -> Callable[[_Function], _Function]:
    """Register a built-in rule under its function's name.

    The function takes a node's output, or the node if it has several, and with `readers` the
    graph's clients too. Its result may lack broadcast axes or have another dtype. Rules of
    `stabilize` do not see expansions, and those of `specialize` run only beside them.
    """

    def register(function: _Function) -> _Function:
        name = function.__name__
        if name in RULES:
            raise ValueError(f"two rules are named {name}")
        tags = (stage,) if isinstance(stage, str) else stage
        RULES[name] = Rule(name, function, roots, tags, readers)
        return function

    return register
