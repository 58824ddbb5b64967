"""Gradients that PyTensor has taken, taken again from their cost.

PyTensor's gradient of a tail probability is a quotient of numbers that underflow, and no local rule
can undo that. So `pytensor.grad` is made to leave a note on its results, which changes no graph.
The note is never trusted: a result counts as the gradient only if the graph that is being compiled
equals the noted one, node for node, but for what has replaced its inputs. Any other graph is
translated as it stands. Noting and matching are linear in the graph.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import reduce, wraps
from math import inf
from typing import Any

import pymc.pytensorf
import pytensor
import pytensor.tensor
from pytensor.graph.basic import Constant
from pytensor.graph.op import HasInnerGraph
from pytensor.graph.traversal import toposort
from pytensor.tensor import TensorType

from tenfold.gradient.reverse import absent, prepared
from tenfold.graph.nodes import literal
from tenfold.ops.elementwise import cast
from tenfold.ops.logic import and_, switch
from tenfold.ops.markers import Anchored
from tenfold.ops.undefined import is_null
from tenfold.pymc.guards import unguarded
from tenfold.pymc.translate import Translation
from tenfold.transform.backprop import backpropagate

_TAG = "tenfold_gradients"


def note_gradients() -> None:
    """Have `grad` leave its notes, under each name by which users and PyMC call it."""
    noting = _noting(pytensor.gradient.grad)
    for module in (pytensor, pytensor.gradient, pytensor.tensor, pymc.pytensorf):
        vars(module)["grad"] = noting


def _noting(grad: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(grad)
    def noting(cost: Any, wrt: Any, consider_constant: Any = None, *more: Any, **named: Any) -> Any:
        results = grad(cost, wrt, consider_constant, *more, **named)
        known_grads = more[2] if len(more) > 2 else named.get("known_grads")
        if not consider_constant and not known_grads and _is_real(cost):
            several = isinstance(wrt, list | tuple)
            _note(cost, list(zip(wrt, results)) if several else [(wrt, results)])
        return results

    return noting


def _is_real(variable: Any) -> bool:
    kind = getattr(variable, "type", None)
    return type(kind) is TensorType and kind.dtype in ("float32", "float64")


def _note(cost: Any, pairs: Sequence[tuple[Any, Any]]) -> None:
    """Notes are plain tuples, so that a pickled graph opens without Tenfold."""
    pairs = [
        (x, gradient)
        for x, gradient in pairs
        if _is_real(x) and not (x.owner or isinstance(x, Constant))
        if _is_real(gradient) and gradient.owner
    ]
    # PyTensor's rewrites edit nodes, so what each read is copied now.
    reads = {node: tuple(node.inputs) for node in toposort([gradient for _, gradient in pairs])}
    for x, gradient in pairs:
        tags = vars(gradient.owner.tag)
        tags[_TAG] = (*tags.get(_TAG, ()), (reads, cost, x, gradient))


@dataclass
class _Copy:
    """One copy of a noted cost in the graph that is being compiled.

    Attributes:
        counterparts: For each noted variable, the one that stands for it.
        gradients: For each variable that is a gradient of the cost, the noted input that it is in.
    """

    cost: Any
    counterparts: dict[Any, Any] = field(default_factory=dict)
    gradients: dict[Any, Any] = field(default_factory=dict)

    def takes(self, reads: dict[Any, Any], x: Any, noted: Any, variable: Any) -> bool:
        """Adopt `variable` as the gradient in `x`, if it is a copy of `noted` over these inputs."""
        found, before = self.counterparts, len(self.counterparts)
        if _matches(reads, noted, variable, found) and self.cost in found and x in found:
            self.gradients[variable] = x
            return True
        while len(found) > before:
            found.popitem()
        return False


def _matches(reads: dict[Any, Any], noted: Any, variable: Any, found: dict[Any, Any]) -> bool:
    """Whether the two graphs are alike. `found` gains the counterpart of each noted variable."""
    pending = [(noted, variable)]
    while pending:
        old, new = pending.pop()
        if old in found:
            if found[old] is not new:
                return False
            continue
        found[old] = new
        was, node = old.owner, new.owner
        if was is None:
            if old is not new and isinstance(old, Constant) and not old.equals(new):
                return False
            continue
        if node is None or old.index != new.index or len(node.inputs) != len(reads[was]):
            return False
        if was.op is not node.op and was.op != node.op and not _is_clone(was.op, node.op):
            return False
        pending += zip(reads[was], node.inputs)
    return True


def _is_clone(noted: Any, op: Any) -> bool:
    """PyTensor 2 copies an op that holds a graph, and the copy is not equal to it."""
    if type(op) is not type(noted) or not isinstance(op, HasInnerGraph):
        return False
    counts = [(len(x.inner_inputs), len(x.inner_outputs), vars(x).get("info")) for x in (noted, op)]
    found = dict(zip(noted.inner_inputs, op.inner_inputs))
    pairs = zip(noted.inner_outputs, op.inner_outputs)
    return counts[0] == counts[1] and all(_matches(_Inputs(), *pair, found) for pair in pairs)


def differentiate_again(translation: Translation, outputs: Sequence[Any]) -> None:
    """Give `translation` our own value for each noted gradient behind `outputs`, and its cost."""
    copies: list[_Copy] = []
    # In order, since one gradient may be taken at a point that another has led to.
    for node in toposort(outputs):
        for reads, cost, x, gradient in vars(node.tag).get(_TAG, ()):
            for variable in node.outputs[gradient.index : gradient.index + 1]:
                note = reads, x, gradient, variable
                if not any(copy.cost is cost and copy.takes(*note) for copy in copies):
                    copy = _Copy(cost)
                    copies += [copy] * copy.takes(*note)
    for copy in copies:
        _differentiate(copy, translation)
        # PyMC copies each output by itself, so the cost is there twice.
        cost = copy.counterparts[copy.cost]
        if cost in translation.values:
            twins = [y for y in outputs if y not in translation.values and _is_twin(cost, y)]
            translation.values.update(dict.fromkeys(twins, translation.values[cost]))


def _is_twin(variable: Any, other: Any) -> bool:
    """Whether the two are computed alike from the very same inputs."""
    if other.type != variable.type:
        return False
    found: dict[Any, Any] = {}
    if not _matches(_Inputs(), variable, other, found):
        return False
    return all(x.owner or isinstance(x, Constant) or x is new for x, new in found.items())


class _Inputs(dict[Any, Any]):
    """What each node reads now."""

    def __missing__(self, node: Any) -> Any:
        return node.inputs


def _differentiate(copy: _Copy, translation: Translation) -> None:
    counterparts = copy.counterparts
    if len(set(counterparts.values())) < len(counterparts):
        return  # two variables have become one, and their shares cannot be told apart
    inputs = {x: new for x, new in counterparts.items() if not (x.owner or isinstance(x, Constant))}
    given = dict(zip(inputs.values(), translation(inputs.values())))
    # Each gets a variable of its own: one input may have been replaced by a function of another.
    wrt = {x: Anchored()(given[inputs[x]]) for x in copy.gradients.values()}
    given |= {inputs[x]: own for x, own in wrt.items()}

    cost = counterparts[copy.cost]
    anchored = Translation(given, translation.checks, hidden=translation.hidden)
    terms, conditions = unguarded([cost], anchored)
    (total,) = prepared(terms, set(wrt.values()))
    slopes = backpropagate([total], [literal(1, total.dtype)], [*wrt.values()], return_null=True)
    if any(slope is not None and is_null(slope) for slope in slopes):
        return  # PyTensor has a derivative that we lack
    own = {x: absent(wrt[x], "zero") if g is None else g for x, g in zip(wrt, slopes)}
    for variable, x in copy.gradients.items():
        translation.values[variable] = cast(own[x], variable.dtype)
    valid = reduce(and_, conditions, literal(True, "bool"))
    translation.values[cost] = switch(valid, total, -inf) if conditions else total
