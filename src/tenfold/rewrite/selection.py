"""Which rules and passes a compile uses, by tag or by rule name."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from difflib import get_close_matches

from tenfold.configuration import config
from tenfold.rewrite.registry import RULES, STAGES, Rule, canonicalize, data, stabilize

_GROUPS = {
    "fast_run": (*STAGES, "fusion", "inplace", data),
    "fast_compile": (canonicalize, stabilize),
    "local_elemwise_fusion": ("fusion",),
    "elemwise_fusion": ("fusion",),
}
# PyTensor's tags for work that is always done here, or that has no counterpart.
_INERT = frozenset(
    ["merge", "useless", "uncanonicalize", "constant_folding", "ShapeOpt", "BlasOpt", "cxx_only"]
    + ["shape_unsafe", "minimum_compile", "numba", "jax"]
)


@dataclass(frozen=True)
class Selection:
    """The rules that have a tag or name in `include`, and none in `exclude`."""

    include: frozenset[str] = frozenset()
    exclude: frozenset[str] = frozenset()

    def including(self, *names: str) -> Selection:
        tags = _tags(names)
        return Selection(self.include | tags, self.exclude - tags)

    def excluding(self, *names: str) -> Selection:
        tags = _tags(names)
        return Selection(self.include - tags, self.exclude | tags)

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
        if data in rule.tags and not rule.by_user:
            return not barred and self.include.issuperset(rule.tags)
        return not barred and not self.include.isdisjoint(rule.tags)

    @property
    def rules(self) -> tuple[Rule, ...]:
        return tuple(rule for rule in RULES.values() if self.selects(rule))

    @property
    def key(self) -> str:
        """Equal for equal selections, in any process."""
        return f"+{','.join(sorted(self.include))} -{','.join(sorted(self.exclude))}"

    @property
    def has_user_rules(self) -> bool:
        return any(rule.by_user and self.selects(rule) for rule in RULES.values())


def _tags(names: Iterable[str]) -> frozenset[str]:
    known = {*_GROUPS, *_GROUPS["fast_run"], *_INERT, *RULES}
    known.update(tag for rule in RULES.values() for tag in rule.tags)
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
