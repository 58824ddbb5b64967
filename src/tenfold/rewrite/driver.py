"""One sweep: a copy of a graph, with rules applied as each node is made.

Rules that need a value's readers look at the finished graph that the sweep starts from, and their
results are then copied in place of the old values. Any failure is an error that names the rule.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Any, TypeAlias

from tenfold import console
from tenfold.configuration import config
from tenfold.control.branch import Branch
from tenfold.graph.builder import Builder, EndlessRewrite, Rewrite
from tenfold.graph.frozen import Graph, Nested
from tenfold.graph.lengths import symbol
from tenfold.graph.nodes import Apply, Constant, Variable
from tenfold.graph.op import Op, Primitive
from tenfold.graph.sparse import SparseVariable
from tenfold.graph.traversal import toposort
from tenfold.graph.types import TensorType
from tenfold.ops.arithmetic import Add, Mul
from tenfold.ops.elementwise import cast
from tenfold.ops.logic import And, Eq, Neq, Or
from tenfold.ops.views import broadcast_to, specify_shape
from tenfold.rewrite.folding import fold, uniform
from tenfold.rewrite.registry import Clients, Rule

Watch: TypeAlias = Callable[[str, Apply, Sequence[Variable]], None]
Replacements: TypeAlias = dict[Apply, Sequence[Variable]]

_LARGEST_SCANNED_CONSTANT = 4096
_COMMUTATIVE = {Add, Mul, And, Or, Eq, Neq}


class RewriteError(RuntimeError):
    """A rule raised, gave a result of the wrong type, or did not stop."""

    @classmethod
    def of(cls, rule: str, node: Apply, fault: str) -> RewriteError:
        return cls(f"the rewrite rule {rule} {fault}, on {node.op} (at {node.origin})")


def conformed(new: Variable, old: Variable) -> Variable:
    """`new` with the dtype and the axes of `old`, and all that was known of its lengths."""
    if new.type is old.type or new.type == old.type:
        return new
    if isinstance(old, SparseVariable) and old.type.is_super(new.type):
        return new
    if not isinstance(old.type, TensorType) or new.ndim > old.ndim:
        raise TypeError(f"{new.type} cannot stand for {old.type}")
    new = cast(new, old.dtype)
    pairs = list(zip(new.type.shape, old.type.shape))
    if new.ndim < old.ndim:
        return broadcast_to(new, old.lengths)
    # A length that only computing `old` would tell is not one to broadcast to.
    learned = [old.owner and n == symbol(old, k) for k, n in enumerate(old.lengths)]
    if any(have == 1 != want and not own for (have, want), own in zip(pairs, learned)):
        lengths = zip(new.lengths, old.lengths, learned)
        return broadcast_to(new, [have if own else want for have, want, own in lengths])
    if any(want not in (None, have) for have, want in pairs):
        stated = zip(new.lengths, old.type.shape)
        return specify_shape(new, [have if want is None else want for have, want in stated])
    return new


class _Index(dict[type, tuple[Rule, ...]]):
    """The rules to try, by the class of a node's op."""

    def __init__(self, rules: tuple[Rule, ...]) -> None:
        self.rules = rules

    def __missing__(self, kind: type) -> tuple[Rule, ...]:
        kinds = set() if kind.opaque else set(kind.__mro__)  # type: ignore[attr-defined]
        self[kind] = tuple(rule for rule in self.rules if not kinds.isdisjoint(rule.roots))
        return self[kind]


_index = lru_cache(maxsize=64)(_Index)


class _Builder(Builder):
    """Also merges `a + b` with `b + a`, and turns uniform constants into broadcast scalars."""

    def __init__(self, rewrite: Rewrite, patience: int) -> None:
        def merge_or_rewrite(node: Apply) -> Sequence[Variable] | None:
            if type(node._op) in _COMMUTATIVE:
                twin = self._nodes.get((type(node._op), *node._inputs[::-1]))
                if twin is not None:
                    return twin
            return rewrite(node)

        super().__init__(merge_or_rewrite, patience=patience)

    def _leaf(self, variable: Variable) -> Variable:
        if type(variable) is Constant and variable.type.ndim:
            small = variable.data.size <= _LARGEST_SCANNED_CONSTANT
            if small and (lazy := uniform(variable.data)) is not None:
                return self.copy([lazy])[0]
        return super()._leaf(variable)


class Sweep:
    """Copies graphs under `rules`, inner graphs included.

    Args:
        extra: Tried on each node that no rule changes.
        watch: Told of each firing.
        expand: Whether to replace composites by their expansions.
    """

    def __init__(
        self,
        rules: Iterable[Rule],
        extra: Rewrite | None = None,
        watch: Watch | None = None,
        expand: bool = False,
    ) -> None:
        rules = tuple(rules)
        self._local = _index(tuple(rule for rule in rules if not rule.readers))
        self._reading = _index(tuple(rule for rule in rules if rule.readers))
        self._extra, self._watch, self._expand = extra, watch, expand
        self._recent: deque[str] = deque(maxlen=8)
        self._swept: set[Op] = set()
        # The nodes of the graph in hand that have met some rules already, and the other rules.
        self._settled: tuple[Collection[Apply], _Index] = (), self._local

    def __call__(self, graph: Graph, settled: bool = False) -> Graph:
        """The rewritten graph. `settled` says that its nodes have all met the local rules."""
        replacements = self._read(graph)
        met, extra = graph.settled or ((), None)
        if settled:
            met, extra = self._local.rules, self._extra
        known = (settled or graph.settled) and extra == self._extra
        fresh = _index(tuple(rule for rule in self._local.rules if rule not in met))
        if known and not replacements and not any(self._may_change(n, fresh) for n in graph.nodes):
            return graph
        before, self._settled = self._settled, (set(graph.nodes) if known else (), fresh)
        try:
            result = self.replaced(graph, replacements)
        finally:
            self._settled = before
        result.settled = frozenset(self._local.rules), self._extra
        return result

    def _may_change(self, node: Apply, rules: _Index) -> bool:
        kind = type(node._op)
        expands = self._expand and getattr(kind, "expand", Primitive.expand) is not Primitive.expand
        return expands or bool(rules[kind]) or _is_nested(node)

    def replaced(self, graph: Graph, replacements: Replacements) -> Graph:
        """The copy of `graph`, given new outputs for some of its nodes, in their order."""
        builder = _Builder(self._rewrite, patience=2000 + 4 * len(graph.nodes))
        known = set(graph.clients) if replacements else set()
        try:
            for node, results in replacements.items():
                for made in toposort(results, known):
                    made.origin = node.origin
                    known.update(made.outputs)
                builder.final.update(zip(node.outputs, builder.copy(results)))
            return builder.graph(graph)
        except EndlessRewrite as error:
            raise self._endless(error.node) from None

    def local(self, outputs: Sequence[Variable], changes: Mapping[Variable, Variable]) -> Any:
        """`outputs` under the local rules alone: nothing is folded, and no inner graph entered."""
        try:
            return Builder(self._first_rule, changes).copy(outputs)
        except EndlessRewrite as error:
            raise self._endless(error.node) from None

    def fired(self, name: str, node: Apply, results: Sequence[Variable]) -> Sequence[Variable]:
        """Record a firing."""
        self._recent.append(name)
        if config.optimizer_verbose:
            made = ", ".join(repr(result.owner or result) for result in results)
            console.write(f"rewriting: {name} replaces {node!r} with {made} (at {node.origin})\n")
        if self._watch:
            self._watch(name, node, results)
        return results

    def _endless(self, node: Apply) -> RewriteError:
        return RewriteError.of(" or ".join(dict.fromkeys(self._recent)), node, "does not stop")

    def _read(self, graph: Graph) -> Replacements:
        replacements: Replacements = {}
        if not self._reading.rules:
            return replacements
        clients = Clients(graph.clients)
        for node in graph.nodes:
            for rule in self._reading[type(node._op)]:
                subject = node._outputs[0] if len(node._outputs) == 1 else node
                if results := self.tried(rule.name, node, rule.function, subject, clients):
                    replacements[node] = results
                    break
        return replacements

    def _rewrite(self, node: Apply) -> Sequence[Variable] | None:
        op = node._op
        nested = _is_nested(node)
        settled, fresh = self._settled
        if not nested and node in settled:
            results = self._first_rule(node, fresh)
        elif folded := fold(node):
            results = self.fired("constant_folding", node, folded)
        else:
            results = self._first_rule(node)
            if not results and nested and op not in self._swept:
                results = self._descended(node)
            if not results and self._extra:
                results = self._extra(node)
        if results:
            return results
        if self._expand and hasattr(op, "expand"):
            return self.tried(f"expand_{node.op.name}", node, op.expand, *node._inputs)
        return None

    def _descended(self, node: Apply) -> Sequence[Variable] | None:
        if isinstance(node.op, Branch):  # an error in one side must wait until that side is taken
            op = node.op.transformed(self)
        else:
            op = node.op.with_graphs([self(graph) for graph in node.op.graphs])
        if op == node.op:
            self._swept.add(op)
            return None
        copy = op.apply(node.inputs, node.origin)
        self._swept.add(copy.op)
        return [conformed(new, old) for new, old in zip(copy.outputs, node.outputs, strict=True)]

    def _first_rule(self, node: Apply, rules: _Index | None = None) -> Sequence[Variable] | None:
        subject = node._outputs[0] if len(node._outputs) == 1 else node
        for rule in (self._local if rules is None else rules)[type(node._op)]:
            try:
                result = rule.function(subject)
            except Exception as error:
                raise RewriteError.of(rule.name, node, f"raised {error!r}") from error
            if result is not None:
                return self.accepted(rule.name, node, result)
        return None

    def tried(
        self, name: str, node: Apply, function: Callable[..., Any], *arguments: Any
    ) -> Sequence[Variable] | None:
        try:
            result = function(*arguments)
        except Exception as error:
            raise RewriteError.of(name, node, f"raised {error!r}") from error
        return None if result is None else self.accepted(name, node, result)

    def accepted(self, name: str, node: Apply, result: Any) -> Sequence[Variable]:
        try:
            results = (result,) if isinstance(result, Variable) else result
            results = [conformed(new, old) for new, old in zip(results, node._outputs, strict=True)]
        except (TypeError, ValueError, AttributeError) as error:
            raise RewriteError.of(name, node, f"gave a wrong result ({error})") from error
        return self.fired(name, node, results)


def _is_nested(node: Apply) -> bool:
    return Nested in type(node._op).__mro__
