"""The order of sweeps.

1. The local rules of `canonicalize` and `stabilize`.
2. Their rules that need readers. This sweep is skipped if none fires.
3. The rules that look at constant data, if there is any.
4. `specialize`, and the expansion of composites. `stabilize` would undo those, so it sits out.

Users' rules run before 1 and before 3, in passes of their own.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import cache

from tenfold.graph.builder import Rewrite
from tenfold.graph.frozen import Graph, substitute
from tenfold.graph.nodes import Constant, Variable
from tenfold.rewrite.data_rules import apply_data_rules, is_data_rule
from tenfold.rewrite.driver import Sweep, Watch
from tenfold.rewrite.exactness import with_products_kept, with_roots_kept, without_marks
from tenfold.rewrite.registry import RULES, STAGES, Rule, canonicalize, specialize, stabilize
from tenfold.rewrite.selection import Selection
from tenfold.rewrite.user_rules import after_simplifying, before_simplifying


def optimize(
    graph: Graph,
    selection: Selection,
    extra: Rewrite | None = None,
    watch: Watch | None = None,
    expand: bool = True,
) -> Graph:
    """An equivalent graph over the same inputs, merged, folded and rewritten.

    Args:
        extra: Tried on each node that no rule changes.
        watch: Called with the rule's name, the node and its replacement, at each firing.
        expand: Whether composites give way to their expansions.
    """
    rules = selection.rules
    own = [rule for rule in rules if not (rule.by_user or is_data_rule(rule))]
    users = [rule for rule in rules if rule.by_user]
    early = [rule for rule in own if _in(rule, canonicalize, stabilize)]
    late = [r for r in own if _in(r, specialize) or not (r.readers or _in(r, stabilize))]

    graph = before_simplifying(graph, users, watch)
    graph = with_roots_kept(graph)
    local = Sweep([rule for rule in early if not rule.readers], extra, watch)
    graph = local(graph)
    graph = Sweep(early, extra, watch)(graph, settled=True)
    graph = after_simplifying(graph, users, watch)
    graph = apply_data_rules(graph, [*filter(is_data_rule, rules)], local)
    if expand or users or any(rule.tags == (specialize,) for rule in late):
        graph = Sweep(late, extra, watch, expand)(with_products_kept(graph))
    return graph if expand else without_marks(graph)


@cache
def _in(rule: Rule, *stages: str) -> bool:
    return any(stage in rule.tags for stage in stages) or not set(rule.tags) & set(STAGES)


def stabilized(outputs: Sequence[Variable], keep: Iterable[Variable]) -> list[Variable]:
    """`outputs` in stable forms. No rule looks into a variable in `keep`, or merges one."""
    stand_ins = {}
    for variable in keep:
        if variable.owner or isinstance(variable, Constant):
            stand_ins[variable] = variable.type(variable.name)
    rules = (r for r in RULES.values() if stabilize in r.tags and not (r.readers or r.by_user))
    results: list[Variable] = Sweep(rules).local(outputs, stand_ins)
    if not stand_ins:
        return results
    return substitute(results, {new: old for old, new in stand_ins.items()})
