"""Which rules and passes a compile uses, by tag or by rule name."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from difflib import get_close_matches

from tenfold.configuration import config
from tenfold.rewrite.registry import RULES, STAGES, Rule, canonicalize, data, stabilize

_GROUPS = {
    "fast_run": ("fast_run", *STAGES, "fusion", "inplace", data),
    "fast_compile": ("fast_compile", canonicalize, stabilize),
    "local_elemwise_fusion": ("fusion",),
    "elemwise_fusion": ("fusion",),
}
# PyTensor's tags for work that is always done here, or that has no counterpart.
_INERT = frozenset(
    ["merge", "useless", "uncanonicalize", "constant_folding", "ShapeOpt", "BlasOpt", "cxx_only"]
    + ["shape_unsafe", "minimum_compile", "numba", "jax", "lower_xtensor"]
)


@dataclass(frozen=True)
class Selection:
    """The rules that have a tag or name in `include`, and none in `exclude`.

    Attributes:
        extra: Users' rules that run whatever their tags are.
        is_closed: No other rule of a user's runs, even one that is registered later.
    """

    include: frozenset[str] = frozenset()
    exclude: frozenset[str] = frozenset()
    extra: tuple[Rule, ...] = ()
    is_closed: bool = False

    def including(self, *names: str) -> Selection:
        tags = _tags(names)
        return replace(self, include=self.include | tags, exclude=self.exclude - tags)

    def excluding(self, *names: str) -> Selection:
        tags = _tags(names)
        return replace(self, include=self.include - tags, exclude=self.exclude | tags)

    def requiring(self, *names: str) -> Selection:
        """Without the rules that any one of `names` would leave out."""
        each = [Selection().including(name) for name in names]
        lacking = (name for name, rule in RULES.items() if not all(x.selects(rule) for x in each))
        return self.excluding(*lacking)

    def adding(self, *rules: Rule) -> Selection:
        return replace(self, extra=self.extra + rules)

    def closed(self) -> Selection:
        """With the users' rules of this moment, for good."""
        return replace(self, extra=self._users_rules(), is_closed=True)

    def configured(self) -> Selection:
        """Without the rules that the user's settings turn off just now."""
        return self if config.data_rules else self.excluding(data)

    def enabled(self, tag: str) -> bool:
        return tag in self.include

    def selects(self, rule: Rule) -> bool:
        if rule.name in self.include or rule.name in self.exclude:
            return rule.name in self.include
        # A rule of two stages runs with either; any other tag of its can shut it out.
        barred = any(tag in self.exclude for tag in rule.tags if tag not in STAGES)
        if rule.by_user:
            stages = set(STAGES).intersection(rule.tags)
            barred |= bool(stages) and stages <= self.exclude
            return not barred and not self.asked.isdisjoint(rule.tags)
        if data in rule.tags:
            return not barred and self.include.issuperset(rule.tags)
        return not barred and not self.include.isdisjoint(rule.tags)

    @property
    def asked(self) -> frozenset[str]:
        """The included names, but for those that "fast_run" or "fast_compile" brought along."""
        implied = (_GROUPS[name][1:] for name in ("fast_run", "fast_compile") if self.enabled(name))
        return self.include.difference(*implied)

    @property
    def rules(self) -> tuple[Rule, ...]:
        own = (rule for rule in RULES.values() if not rule.by_user and self.selects(rule))
        return (*own, *self._users_rules())

    def _users_rules(self) -> tuple[Rule, ...]:
        if self.is_closed:
            return self.extra
        chosen = (rule for rule in RULES.values() if rule.by_user and self.selects(rule))
        return (*(r if r.parts is None else r.function(self) for r in chosen), *self.extra)

    @property
    def key(self) -> str:
        """Equal for equal selections, in any process."""
        return f"+{','.join(sorted(self.include))} -{','.join(sorted(self.exclude))}"


def _labels(rules: Mapping[str, Rule]) -> Iterator[str]:
    for name, rule in rules.items():
        yield name
        yield from rule.tags
        if rule.parts:
            yield from _labels(rule.parts)


def _tags(names: Iterable[str]) -> frozenset[str]:
    known = {*_GROUPS, *_GROUPS["fast_run"], *_INERT, *_labels(RULES)}
    tags: set[str] = set()
    for name in names:
        if not isinstance(name, str):
            raise TypeError(f"a rewrite is selected by its name or tag, not by {name!r}")
        if name not in known:
            close = get_close_matches(name, sorted(known), 1)
            hint = f"; did you mean {close[0]!r}?" if close else ""
            raise ValueError(f"no rewrite rule or tag is named {name!r}{hint}")
        tags.update(_GROUPS.get(name, (name,)))
    return frozenset(tags - _INERT)
