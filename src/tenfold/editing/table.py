"""The compiler's own table of rules, as the database that PyTensor calls `optdb`."""

from __future__ import annotations

from typing import Any

from tenfold.editing.databases import RewriteDatabase, RewriteDatabaseQuery
from tenfold.editing.function_graph import FunctionGraph
from tenfold.editing.rewriters import GraphRewriter, NodeRewriter, as_rule, in2out, name_of
from tenfold.rewrite import Selection, optimize
from tenfold.rewrite.registry import (
    POSITIONS,
    RULES,
    Rule,
    canonicalize,
    specialize,
    stabilize,
)

# They keep values, but forget how the user asked for something to be differentiated.
_CHANGE_DERIVATIVES = frozenset(["remove_marker", "inline_graph"])
# PyTensor's further stages, and the one of ours that each is part of.
_SAME_STAGE = {"useless": canonicalize, "uncanonicalize": specialize}


class Selected(GraphRewriter):
    """Runs the compiler's rules by hand, so that the result can still be differentiated."""

    def __init__(self, selection: Selection) -> None:
        self.selection = selection.closed()

    def apply(self, fgraph: FunctionGraph) -> None:
        selection = self.selection.excluding(*_CHANGE_DERIVATIVES - self.selection.include)
        fgraph._graph = optimize(fgraph._graph, selection, expand=False)


def selection_of(given: RewriteDatabaseQuery | GraphRewriter | NodeRewriter) -> Selection:
    """The rules that a query of `optdb` chooses, or those of one rewriter."""
    if isinstance(given, Selected):
        return given.selection
    if not isinstance(given, RewriteDatabaseQuery):
        return Selection().adding(as_rule(given))
    if given.subquery:
        raise ValueError("a query of optdb takes no subquery: exclude rules by their names")
    cutoff = given.position_cutoff
    late = [name for name, position in POSITIONS.items() if position >= cutoff]
    late += [name for name, rule in RULES.items() if rule.by_user and rule.position >= cutoff]
    selection = Selection().including(*given.include).excluding(*given.exclude, *late)
    extra = (as_rule(x, position=at) for x, at in given.extra_rewrites if at < cutoff)
    return selection.requiring(*given.require).adding(*extra)


class _Table(RewriteDatabase):
    """All of the compiler's rules, or with `stage` those of one."""

    def __init__(self, stage: str | None = None) -> None:
        self._rules, self.name = RULES, stage

    def _last_position(self) -> float:
        return max(POSITIONS[specialize] + 1, super()._last_position())

    def _entry(self, rewriter: Any, name: str, tags: tuple[str, ...], position: float) -> Rule:
        if self.name:
            position = POSITIONS[self.name]
        elif isinstance(rewriter, NodeRewriter):
            rewriter = in2out(rewriter)
        return super()._entry(rewriter, name, tags, position)

    def _answer(self, query: RewriteDatabaseQuery) -> GraphRewriter:
        return Selected(selection_of(query.requiring(self.name) if self.name else query))

    def __getitem__(self, name: str) -> Any:
        if (stage := _SAME_STAGE.get(name, name)) in POSITIONS:
            return _Table(stage)
        return RULES[name].source if RULES[name].by_user else self.query(f"+{name}")

    def __contains__(self, name: str) -> bool:
        return name in RULES or _SAME_STAGE.get(name, name) in POSITIONS


optdb: RewriteDatabase = _Table()


def _register(stage: str, rewriter: Any, tags: tuple[str, ...], name: str | None) -> Any:
    if isinstance(rewriter, str):
        return lambda given: _register(stage, given, (rewriter, *tags), name)
    name, position = name or name_of(rewriter), POSITIONS[stage]
    known = RULES.get(name)
    if known and not known.by_user:
        raise ValueError(f"a built-in rule is named {name} already")
    # The same rewriter gains a stage; another of that name, as in a notebook, takes its place.
    if known and known.source is rewriter:
        tags, position = known.tags + tags, min(position, known.position)
    modes = ("fast_run",) if stage == specialize else ("fast_run", "fast_compile")
    RULES[name] = as_rule(rewriter, name, (stage, *modes, *tags), position)
    return rewriter


def register_canonicalize(node_rewriter: Any, *tags: str, name: str | None = None) -> Any:
    """Run a rule wherever `canonicalize` runs. Its name and `tags` select it too."""
    return _register(canonicalize, node_rewriter, tags, name)


def register_stabilize(node_rewriter: Any, *tags: str, name: str | None = None) -> Any:
    """Run a rule wherever `stabilize` runs. Its name and `tags` select it too."""
    return _register(stabilize, node_rewriter, tags, name)


def register_specialize(node_rewriter: Any, *tags: str, name: str | None = None) -> Any:
    """Run a rule wherever `specialize` runs. Its name and `tags` select it too."""
    return _register(specialize, node_rewriter, tags, name)
