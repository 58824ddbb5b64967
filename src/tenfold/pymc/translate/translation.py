"""The walk that rebuilds a graph of PyTensor's in our ops.

It is iterative, and applies one rule to each node. Every result has the dtype and at least the
static lengths that PyTensor declares, so an axis broadcasts here wherever it did there. Every
result can be differentiated here: a node whose derivative is PyTensor's is asked for it then.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from pytensor.graph.basic import Constant as ForeignConstant
from pytensor.graph.null_type import NullType as ForeignNullType
from pytensor.tensor import as_tensor
from pytensor.tensor.elemwise import DimShuffle, Elemwise

from tenfold.graph.nodes import Constant, Variable, constant, literal
from tenfold.graph.origin import Origin
from tenfold.graph.sparse import SparseVariable
from tenfold.ops.elementwise import cast, is_inexact
from tenfold.ops.join import stack
from tenfold.ops.markers import Rederived
from tenfold.ops.shape import length_variable
from tenfold.ops.slicing import take_slice
from tenfold.ops.sparse_parts import without_parts
from tenfold.ops.undefined import NullType
from tenfold.ops.views import Reshape, specify_shape
from tenfold.pymc.translate.assumptions import with_tags
from tenfold.pymc.translate.origins import caller, noted_origin
from tenfold.pymc.translate.performed import Failing, Perform
from tenfold.pymc.translate.regions import cut_loose, pulled_back, sources_of
from tenfold.pymc.translate.rules import OpRule, rule_for
from tenfold.pymc.translate.values import conformed, is_opaque, own_constant, own_type

LONGEST_SHAPE = 8  # integer vectors up to this length are followed entry by entry
_COMPLEX = frozenset({"complex64", "complex128"})


class Site(NamedTuple):
    """The node that a rule translates. Under an Elemwise or a Blockwise, `op` is the inner op."""

    translation: Translation
    op: Any
    node: Any

    @property
    def dtype(self) -> str:
        """The dtype that PyTensor declares for the first output."""
        dtype: str = self.node.outputs[0].type.dtype
        return dtype


@dataclass
class Findings:
    """What a translation learns, shared with the translations of its inner graphs.

    Attributes:
        entries: The scalars in short integer vectors, so that shapes stay length expressions.
        histories: The parts of each output of a scan, so that slices of it need no copy.
        sealed: The sparse matrices through which only PyTensor can take a derivative.
    """

    entries: dict[Variable, list[Variable]] = field(default_factory=dict)
    histories: dict[Variable, Any] = field(default_factory=dict)
    sealed: set[Variable] = field(default_factory=set)


class Translation:
    """Our variable for each of PyTensor's.

    Args:
        given: Our variables for inputs. A shared variable that is not given is frozen at its
            present value.
        checks: What a failed parameter check of PyMC's does: "raise", "minus_infinity" or "ignore".
        outer: The translation of the graph that holds this one.
        hidden: Gives our variable for a shared one that an op reads without having it as an input.
            Without this, such an op runs in Python.
    """

    def __init__(
        self,
        given: Mapping[Any, Variable],
        checks: str = "raise",
        outer: Translation | None = None,
        hidden: Callable[[Any], Variable] | None = None,
    ) -> None:
        self.values = {x: with_tags(value, x) for x, value in given.items()}
        self.checks, self.hidden = checks, hidden
        self.findings: Findings = outer.findings if outer else Findings()
        # The origin of the node in hand, and the line of a node with none of the user's behind it.
        self.origin: Origin = outer.origin if outer else caller()
        self._caller = self.origin.file, self.origin.line

    def __call__(self, outputs: Iterable[Any]) -> list[Variable]:
        outputs, values = list(outputs), self.values
        pending = outputs[::-1]
        while pending:
            variable = pending[-1]
            node = variable.owner
            if variable in values:
                pending.pop()
            elif node is None:
                values[variable] = with_tags(frozen(variable), variable)
            else:
                sources = node.inputs
                if type(node.op) is Elemwise:
                    sources = [self._unpadded(source) for source in sources]
                missing = [source for source in sources if source not in values]
                if missing:
                    pending += missing[::-1]
                else:
                    self._visit(node, [values[source] for source in sources])
        return [values[output] for output in outputs]

    def inner(
        self, inputs: Iterable[Any], arguments: Iterable[Variable], outputs: Iterable[Any]
    ) -> list[Variable]:
        """The outputs of an inner graph, over our `arguments` in place of its `inputs`."""
        given = {x: conformed(value, x.type) for x, value in zip(inputs, arguments, strict=True)}
        return Translation(given, self.checks, self, self.hidden)(outputs)

    def _unpadded(self, variable: Any) -> Any:
        """`variable` without the leading unit axes that PyTensor adds and we do not need."""
        node = variable.owner
        padded = node is not None and type(node.op) is DimShuffle and node.op.is_left_expand_dims
        return node.inputs[0] if padded and variable not in self.values else variable

    def _visit(self, node: Any, inputs: list[Variable]) -> None:
        origin = self.origin = noted_origin(node) or self._origin_behind(inputs)
        try:
            results = self.by_rule(node.op, node, inputs)
        except (ValueError, IndexError) as error:
            # We know more lengths than PyTensor, and have found that they cannot fit. The error
            # is only put off, since the node may lie in a branch that is never taken.
            failing = Failing(error, [own_type(y.type) for y in node.outputs])
            results = failing(*inputs, return_list=True)
        is_open = results is not None and self._sees_through(node, inputs)
        if results is None:
            results = self.performed(node, self(node.inputs))
        elif not is_open and self._reads_opaque_result(node, inputs):
            results = self.rederived(node, results)
        for output, result in zip(node.outputs, results, strict=True):
            result = conformed(result, output.type)
            if result._owner and result not in inputs:
                result._owner.origin = origin
            if not is_open and isinstance(result, SparseVariable):
                self.findings.sealed.add(result)
            self.values.setdefault(output, with_tags(result, output))

    def _origin_behind(self, inputs: Sequence[Variable]) -> Origin:
        """An input's line. Each node has its own copy, by which it is traced to its variable."""
        lines = ((x._owner.origin.file, x._owner.origin.line) for x in inputs if x._owner)
        return Origin(*next((line for line in lines if line != self._caller), self._caller))

    def by_rule(self, op: Any, node: Any, inputs: Sequence[Variable]) -> list[Variable] | None:
        """The node's outputs in our ops, or None where it has to run in Python."""
        rule = rule_for(op)
        if rule is None or not (rule.opaque or all(_suits(rule, x) for x in inputs)):
            return None
        dtypes = {getattr(x.type, "dtype", None) for x in (*node.inputs, *node.outputs)}
        if "float16" in dtypes or (rule.real and not dtypes.isdisjoint(_COMPLEX)):
            return None
        properties = {name: getattr(op, name) for name in rule.reads if hasattr(op, name)}
        results = rule.build(Site(self, op, node), *inputs, **properties)
        if results is None:
            return None
        results = [results] if isinstance(results, Variable) else list(results)
        return without_parts(results, set(inputs)) if rule.sparse else results

    def performed(self, node: Any, inputs: Sequence[Variable]) -> list[Variable]:
        """The node's outputs through Python, with the lengths that its op can state unrun."""
        op = Perform(node)
        outputs: list[Variable] = op(*inputs, return_list=True)
        outputs[0].node.origin = self.origin
        # A sparse matrix carries its own shape, and reshaping it would make it dense.
        are_open = [None in y.type.shape and not is_opaque(y) for y in outputs]
        for k, shape in enumerate(op.stated_shapes() if any(are_open) else ()):
            if shape is not None and are_open[k]:
                stated = self.inner(op.foreign.inputs, inputs, map(as_tensor, shape))
                pairs = zip(outputs[k].type.shape, stated)
                lengths = [length_variable(n if static is None else static) for static, n in pairs]
                outputs[k] = Reshape()(outputs[k], *lengths)
        return self.rederived(node, outputs)

    def _sees_through(self, node: Any, inputs: Sequence[Variable]) -> bool:
        """Whether the node is one on sparse matrices whose derivative is ours all the way."""
        rule = rule_for(node.op)
        return rule is not None and rule.sparse and self.findings.sealed.isdisjoint(inputs)

    def _reads_opaque_result(self, node: Any, inputs: Sequence[Variable]) -> bool:
        """Whether a derivative could reach the node through a value that is no tensor."""
        opaque = [x for x, own in zip(node.inputs, inputs) if is_opaque(own)]
        return bool(opaque) and any(map(_varies, self(sources_of(opaque))))

    def rederived(self, node: Any, results: Sequence[Variable]) -> list[Variable]:
        """The node's outputs with these values, and with the derivative that PyTensor gives."""
        sources = sources_of(node.inputs)
        operands = self(sources)
        pairs = zip(node.outputs, results, strict=True)
        smooth = {y: conformed(own, y.type) for y, own in pairs if _is_smooth(own)}
        if smooth and any(map(_varies, operands)):
            op = Rederived(len(smooth), partial(_pullback, self.checks, list(smooth), sources))
            smooth = dict(zip(smooth, op(*smooth.values(), *operands, return_list=True)))
        return [smooth.get(y, own) for y, own in zip(node.outputs, results)]

    def vector(self, entries: Sequence[Variable], dtype: str = "int64") -> Variable:
        """The vector of these scalars."""
        entries = [cast(entry, dtype) for entry in entries]
        if all(isinstance(entry, Constant) for entry in entries):
            return constant(np.array([entry.data for entry in entries], dtype))
        result = stack(entries)
        if dtype[0] in "biu" and len(entries) <= LONGEST_SHAPE:
            self.findings.entries[result] = entries
        return result

    def known_entries(self, vector: Variable) -> list[Variable] | None:
        """The scalars of a short integer vector, where they are at hand."""
        if not isinstance(vector, Constant):
            return self.findings.entries.get(vector)
        if vector.ndim == 1 and vector.dtype[0] in "biu" and vector.data.size <= LONGEST_SHAPE:
            return [literal(value, vector.dtype) for value in vector.data.tolist()]
        return None

    def entries(self, vector: Variable, count: int) -> list[Variable]:
        """The scalars of a vector that must have `count` of them."""
        found = self.known_entries(vector)
        if found is not None and len(found) == count:
            return found
        vector = specify_shape(vector, [count])
        return [take_slice(vector, [k]) for k in range(count)]


def frozen(variable: Any) -> Variable:
    """The constant for one of PyTensor's, or for the present value of a shared variable."""
    if isinstance(variable, ForeignConstant):
        return own_constant(variable.type, variable.data)
    if hasattr(variable, "get_value"):
        return own_constant(variable.type, variable.get_value(borrow=True))
    raise TypeError(f"the graph depends on {variable}, which is not among its inputs")


def _suits(rule: OpRule, x: Variable) -> bool:
    """A rule on sparse matrices also takes None, which is how PyTensor leaves a bound open."""
    if not is_opaque(x) or not rule.sparse:
        return not is_opaque(x)
    return isinstance(x, SparseVariable) or (isinstance(x, Constant) and x.data is None)


def _is_smooth(variable: Variable) -> bool:
    return is_inexact(variable.dtype) and not is_opaque(variable)


def _varies(variable: Variable) -> bool:
    return _is_smooth(variable) and not variable.fixed


def _pullback(
    checks: str,
    results: Sequence[Any],
    sources: Sequence[Any],
    inputs: Sequence[Variable],
    outputs: Sequence[Variable],
    cotangents: Sequence[Variable | None],
    wanted: Sequence[bool],
) -> list[Variable | None]:
    """PyTensor's pullback from `results` to `sources`, over our `outputs` and `inputs`."""
    results, sources = cut_loose(results, sources)
    given = {y: g for y, g in zip(results, cotangents) if g is not None}
    seeds = {y: y.type() for y in given}
    asked = [x for x, want in zip(sources, wanted) if want]
    pairs = zip([*sources, *results, *seeds.values()], [*inputs, *outputs, *given.values()])
    translation = Translation({x: conformed(own, x.type) for x, own in pairs}, checks)
    found = {}
    for x, g in zip(asked, pulled_back(seeds, asked)):
        if g is not None:
            is_null = isinstance(g.type, ForeignNullType)
            found[x] = NullType(g.type.why_null)() if is_null else translation([g])[0]
    return [found.get(x) for x in sources]
