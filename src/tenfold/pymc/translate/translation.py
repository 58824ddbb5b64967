"""The walk that rebuilds a graph of PyTensor's in our ops.

It is iterative, and applies one rule to each node. Every result has the dtype and at least the
static lengths that PyTensor declares, so an axis broadcasts here wherever it did there.
"""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pymc
from pytensor.graph.basic import Constant as ForeignConstant
from pytensor.tensor import TensorType as ForeignTensorType
from pytensor.tensor.elemwise import DimShuffle, Elemwise

from tenfold.graph.nodes import Constant, Variable, constant, literal
from tenfold.graph.origin import Origin, here
from tenfold.graph.types import TensorType
from tenfold.ops.elementwise import Elementwise, cast
from tenfold.ops.join import stack
from tenfold.ops.slicing import take_slice
from tenfold.ops.views import expand_dims, specify_shape
from tenfold.pymc.translate.performed import perform
from tenfold.pymc.translate.rules import RULES, Site, entry_for
from tenfold.pymc.translate.values import is_opaque, own_constant, own_type

LONGEST_SHAPE = 8  # integer vectors up to this length are followed entry by entry
_PYMC = os.path.dirname(pymc.__file__) + os.sep


@dataclass
class Findings:
    """What a translation learns, shared with the translations of its inner graphs.

    Attributes:
        entries: The scalars in short integer vectors, so that shapes stay length expressions.
        histories: The parts of each output of a scan, so that slices of it need no copy.
        foreign_gradient: Whether some op has a derivative that only PyTensor knows.
    """

    entries: dict[Variable, list[Variable]] = field(default_factory=dict)
    histories: dict[Variable, Any] = field(default_factory=dict)
    foreign_gradient: bool = False


class Translation:
    """Our variable for each of PyTensor's.

    Args:
        given: Our variables for inputs. A shared variable that is not given is frozen at its
            present value.
        checks: What a failed parameter check of PyMC's does: "raise", "minus_infinity" or "ignore".
    """

    def __init__(
        self,
        given: Mapping[Any, Variable],
        checks: str = "raise",
        findings: Findings | None = None,
    ) -> None:
        self.values = dict(given)
        self.checks = checks
        self.findings = findings or Findings()
        self.origin = self._caller = here()  # that of the node in hand, and of one with no trace

    def __call__(self, outputs: Iterable[Any]) -> list[Variable]:
        outputs, values = list(outputs), self.values
        pending = outputs[::-1]
        while pending:
            variable = pending[-1]
            node = variable.owner
            if variable in values:
                pending.pop()
            elif node is None:
                values[variable] = _leaf(variable)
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
        return Translation(given, self.checks, self.findings)(outputs)

    def _unpadded(self, variable: Any) -> Any:
        """`variable` without the leading unit axes that PyTensor adds and we do not need."""
        node = variable.owner
        padded = node is not None and type(node.op) is DimShuffle and node.op.is_left_expand_dims
        return node.inputs[0] if padded and variable not in self.values else variable

    def _visit(self, node: Any, inputs: list[Variable]) -> None:
        origin = self.origin = _origin(node) or self._caller
        results = self.by_rule(node.op, node, inputs)
        if results is None:
            results = perform(self, node, self(node.inputs))
        for output, result in zip(node.outputs, results, strict=True):
            result = self.values.setdefault(output, conformed(result, output.type))
            if result._owner and result not in inputs:
                result._owner.origin = origin

    def by_rule(self, op: Any, node: Any, inputs: Sequence[Variable]) -> list[Variable] | None:
        """The node's outputs in our ops, or None where it has to run through `perform`."""
        rule = entry_for(op, RULES)
        if rule is None or (not rule.opaque and any(map(is_opaque, inputs))):
            return None
        if any(getattr(output.type, "dtype", None) == "float16" for output in node.outputs):
            return None
        try:
            results = rule.build(Site(self, op, node), *inputs)
        except (ValueError, IndexError, TypeError):
            # Our op does not take these dtypes, or lengths cannot fit. PyTensor reports the
            # latter only if the node runs, as its `perform` will.
            return None
        if results is None:
            return None
        return [results] if isinstance(results, Variable) else list(results)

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


def _leaf(variable: Any) -> Variable:
    if isinstance(variable, ForeignConstant):
        return own_constant(variable.type, variable.data)
    if hasattr(variable, "get_value"):
        return own_constant(variable.type, variable.get_value(borrow=True))
    raise TypeError(f"the graph depends on {variable}, which is not among its inputs")


def conformed(value: Variable, foreign: Any) -> Variable:
    """`value` with the dtype, rank and static lengths of a type of PyTensor's."""
    kind = own_type(foreign)
    if value.type is not kind and type(kind) is TensorType:
        value = cast(value, kind.dtype)
        if isinstance(foreign, ForeignTensorType) and value.type.shape != kind.shape:
            value = expand_dims(value, range(kind.ndim - value.ndim))
            pairs = list(zip(kind.shape, value.lengths, strict=True))
            if any(want is not None and not isinstance(have, int) for want, have in pairs):
                value = specify_shape(value, [have if n is None else n for n, have in pairs])
    return settled(value)


def settled(value: Variable) -> Variable:
    """A constant in place of a scalar that is known already: it may decide a length."""
    node = value._owner
    if node is None or value.type.ndim:
        return value
    if isinstance(value._as_length, int):
        return literal(value._as_length, "int64")
    if isinstance(node.op, Elementwise) and all(isinstance(x, Constant) for x in node.inputs):
        (result,) = node.op.compute(node, [x.data for x in node.inputs])
        return literal(result.item(), value.dtype)
    return value


def _origin(node: Any) -> Origin | None:
    """The innermost line outside PyMC among those that PyTensor noted for the node."""
    traces = vars(node.outputs[0].tag).get("trace")
    if not traces or not traces[0]:
        return None
    for frame in reversed(traces[0]):
        if not frame[0].startswith(_PYMC):
            break
    return Origin(frame[0], frame[1])
