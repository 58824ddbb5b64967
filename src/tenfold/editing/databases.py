"""Users' own collections of rewriters, and queries that choose among them by tag."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from copy import copy
from typing import Any

from tenfold.editing.rewriters import (
    EquilibriumGraphRewriter,
    GraphRewriter,
    SequentialGraphRewriter,
    as_rule,
)
from tenfold.rewrite import Selection
from tenfold.rewrite.registry import POSITIONS, Rule, specialize


class RewriteDatabaseQuery:
    """Chooses the rewrites with a tag in `include`, all in `require`, and none in `exclude`.

    Args:
        subquery: By its name, the query for a database within the one that is asked.
        position_cutoff: Leave out users' rewrites from this position on.
        extra_rewrites: Further rewriters, each perhaps paired with its position.
    """

    def __init__(
        self,
        include: Iterable[str | None],
        require: Iterable[str] | None = None,
        exclude: Iterable[str] | None = None,
        subquery: Mapping[str, RewriteDatabaseQuery] | None = None,
        position_cutoff: float = math.inf,
        extra_rewrites: Iterable[Any] | None = None,
    ) -> None:
        self.include, self.require, self.exclude = map(_tag_set, (include, require, exclude))
        self.subquery, self.position_cutoff = dict(subquery or {}), position_cutoff
        self.extra_rewrites = [
            x if isinstance(x, tuple) else (x, POSITIONS[specialize]) for x in extra_rewrites or ()
        ]

    def including(self, *tags: str) -> RewriteDatabaseQuery:
        """A query that also takes the rewrites with these tags."""
        return self._but(include=self.include.union(tags))

    def excluding(self, *tags: str) -> RewriteDatabaseQuery:
        """A query that leaves out the rewrites with these tags."""
        return self._but(exclude=self.exclude.union(tags))

    def requiring(self, *tags: str) -> RewriteDatabaseQuery:
        """A query that takes only rewrites with all these tags."""
        return self._but(require=self.require.union(tags))

    def register(self, *rewrites: Any) -> RewriteDatabaseQuery:
        """A query with these among its `extra_rewrites`."""
        more = RewriteDatabaseQuery((), extra_rewrites=rewrites).extra_rewrites
        return self._but(extra_rewrites=self.extra_rewrites + more)

    def _but(self, **changes: Any) -> RewriteDatabaseQuery:
        query = copy(self)
        vars(query).update(changes)
        return query

    def _takes(self, rule: Rule) -> bool:
        labels = {rule.name, *rule.tags}
        return bool(labels & self.include) and self.require <= labels and not labels & self.exclude

    def __repr__(self) -> str:
        include, require, exclude = map(sorted, (self.include, self.require, self.exclude))
        return f"RewriteDatabaseQuery({include=}, {require=}, {exclude=})"


def _tag_set(tags: Iterable[str | None] | None) -> frozenset[str]:
    return frozenset([tags] if isinstance(tags, str) else filter(None, tags or ()))


class RewriteDatabase:
    """Rewriters and further databases, each under a name and some tags."""

    name: str | None = None

    def __init__(self) -> None:
        self._rules: dict[str, Rule] = {}

    def register(
        self,
        name: str,
        rewriter: Any,
        *tags: str,
        position: float | str = "last",
        use_db_name_as_tag: bool = True,
        overwrite_existing: bool = False,
    ) -> None:
        """Add a rewriter or a database. A query finds it by its name or by any of `tags`.

        Args:
            position: Lower ones run first.
            use_db_name_as_tag: Tag it with the name under which this database is registered.
            overwrite_existing: Let it take the place of another of that name.
        """
        if strange := [x for x in (name, *tags) if not isinstance(x, str)]:
            raise TypeError(f"names and tags are text, not {strange[0]!r}; is it a `position=`?")
        known = self._rules.get(name)
        if known and not (known.by_user and overwrite_existing):
            raise ValueError(f"a rewrite is named {name} already")
        if position == "last":
            position = self._last_position()
        if not isinstance(position, int | float):
            raise TypeError(f'a position is a number or "last", not {position!r}')
        tags += (self.name,) if self.name and use_db_name_as_tag else ()
        self._rules[name] = self._entry(rewriter, name, tags, position)

    def _last_position(self) -> float:
        return max((rule.position for rule in self._rules.values()), default=-1) + 1

    def _entry(self, rewriter: Any, name: str, tags: tuple[str, ...], position: float) -> Rule:
        if not isinstance(rewriter, RewriteDatabase):
            return as_rule(rewriter, name, tags, position)

        def chosen(selection: Selection) -> Rule:
            query = RewriteDatabaseQuery(selection.asked, exclude=selection.exclude)
            return as_rule(rewriter.query(query), name, tags, position)

        rewriter.name, parts = name, rewriter._rules
        return Rule(name, chosen, (), tags, False, True, position, True, rewriter, parts)

    def query(self, *tags: Any, **subqueries: RewriteDatabaseQuery) -> GraphRewriter:
        """A rewriter that runs what a `RewriteDatabaseQuery` chooses.

        Text will do too: "+tag" includes, "&tag" requires and "-tag" excludes.
        """
        if len(tags) == 1 and isinstance(tags[0], RewriteDatabaseQuery) and not subqueries:
            return self._answer(tags[0])
        if not all(isinstance(tag, str) and tag.startswith(("+", "&", "-")) for tag in tags):
            raise ValueError(f"expected one query, or tags that start with +, & or -: {tags}")
        include, require, exclude = ([x[1:] for x in tags if x[0] == sign] for sign in "+&-")
        return self._answer(RewriteDatabaseQuery(include, require, exclude, subqueries))

    def _answer(self, query: RewriteDatabaseQuery) -> GraphRewriter:
        raise NotImplementedError

    def _chosen(self, query: RewriteDatabaseQuery) -> list[Any]:
        inner = query._but(extra_rewrites=[], position_cutoff=math.inf)
        found = list(query.extra_rewrites)
        for rule in filter(query._takes, self._rules.values()):
            subquery = query.subquery.get(rule.name, inner)
            rewriter = rule.source if rule.parts is None else rule.source.query(subquery)
            found.append((rewriter, rule.position))
        found.sort(key=lambda pair: pair[1])
        return [rewriter for rewriter, position in found if position < query.position_cutoff]

    def __getitem__(self, name: str) -> Any:
        return self._rules[name].source

    def __contains__(self, name: str) -> bool:
        return name in self._rules


class SequenceDB(RewriteDatabase):
    """A database whose rewrites run once each, in the order of their positions."""

    def _answer(self, query: RewriteDatabaseQuery) -> GraphRewriter:
        return SequentialGraphRewriter(self._chosen(query))


class EquilibriumDB(RewriteDatabase):
    """A database whose rewrites run until none changes the graph."""

    def _answer(self, query: RewriteDatabaseQuery) -> GraphRewriter:
        return EquilibriumGraphRewriter(self._chosen(query._but(position_cutoff=math.inf)))
