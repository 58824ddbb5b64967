"""Reverse mode as users call it: checked arguments, a stabilized graph, and no missing results."""

from __future__ import annotations

import warnings
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

from tenfold.control.lazy import deferred
from tenfold.gradient.sparse import OpenedMatrices
from tenfold.graph.frozen import Graph, Nested
from tenfold.graph.named import named_like, plain, plain_pairs
from tenfold.graph.nodes import Variable, literal
from tenfold.graph.passes import collection_paused
from tenfold.graph.traversal import ancestors, toposort
from tenfold.graph.types import TensorType
from tenfold.ops.elementwise import as_variable, is_inexact
from tenfold.ops.markers import Anchored
from tenfold.ops.undefined import disconnected_type, is_null
from tenfold.ops.views import filled, specify_shape
from tenfold.tensor.conversion import one_of
from tenfold.transform.backprop import backpropagate, gradient_dtype
from tenfold.transform.rules import sources


class DisconnectedInputError(ValueError):
    """A gradient was asked for in a variable that the cost does not depend on."""


@collection_paused()
def grad(
    cost: Variable | None,
    wrt: Any,
    consider_constant: Iterable[Variable] | None = None,
    disconnected_inputs: str = "raise",
    add_names: bool = True,
    known_grads: Mapping[Variable, Any] | None = None,
    return_disconnected: str = "zero",
    null_gradients: str = "raise",
) -> Any:
    """The gradient of the scalar `cost` in `wrt`, which is a variable, a list or a tuple.

    The cost is stabilized first, and a branch not taken gives nothing to the result, not even NaN.

    Args:
        consider_constant: Variables through which nothing flows back.
        disconnected_inputs: "raise", "warn" or "ignore", if the cost does not depend on a `wrt`.
        add_names: Name each result "(dcost/dx)", where both have names.
        known_grads: The gradient in some variables, used in place of what the cost would give
            them. With it, `cost` may be None.
        return_disconnected: What stands for a disconnected gradient: "zero", "none", or
            "disconnected" for a variable of `DisconnectedType`.
        null_gradients: "raise" if a gradient is undefined, or "return" a marker.
    """
    one_of("null_gradients", null_gradients, ("raise", "return"))
    seeds = {y: fitting(g, y, "known gradient") for y, g in plain_pairs(known_grads)}
    cost = plain(cost)
    if cost is None and known_grads is None:
        raise ValueError("grad needs a cost, or known_grads")
    # Only a known gradient that lies behind another output must keep its place in the graph.
    behind = [
        x for y in (*seeds, *([] if cost is None else [cost])) for x in getattr(y, "args", ())
    ]
    known = set(seeds).intersection(ancestors(behind)) if seeds else set()
    if cost is not None:
        if not isinstance(cost, Variable) or not isinstance(cost.type, TensorType):
            raise TypeError(f"the cost must be a tensor variable, not {cost!r}")
        if cost.ndim:
            raise TypeError(
                f"the cost must be a scalar, but {cost!r} is {cost.type}; sum it, or use jacobian"
            )
        seeds.setdefault(cost, literal(1, gradient_dtype(cost)))
    asked = _listed(wrt)
    inputs = variables([*map(plain, asked)], "wrt")
    held = [] if consider_constant is None else _listed(consider_constant)
    blockers = variables([*map(plain, held)], "consider_constant")
    results = _gradients(
        OpenedMatrices(list(seeds), inputs, blockers, list(known)),
        list(seeds.values()),
        disconnected_inputs,
        return_disconnected,
        return_null=null_gradients == "return",
    )
    if add_names and cost is not None and cost.name is not None:
        for x, result in zip(inputs, results):
            if result is not None and x.name is not None:
                result.name = f"(d{cost.name}/d{x.name})"
    for k, (x, result) in enumerate(zip(asked, results)):
        if result is not None and isinstance(result.type, TensorType):
            results[k] = named_like(x, result)
    return like(wrt, results)


def pullback(
    f: Any,
    wrt: Any,
    cotangents: Any,
    consider_constant: Iterable[Variable] | None = None,
    disconnected_inputs: str = "raise",
    return_disconnected: str = "zero",
) -> Any:
    """The vector-Jacobian product: the gradient in `wrt` of `sum(f * cotangents)`.

    `f` and `cotangents` are variables, or lists of one length. The options are those of `grad`.
    """
    outputs, inputs = variables(f, "f"), variables(wrt, "wrt")
    blockers = variables(consider_constant, "consider_constant")
    seeds = paired(cotangents, outputs, isinstance(f, list | tuple), "cotangent")
    given = OpenedMatrices(outputs, inputs, blockers, ())
    return like(wrt, _gradients(given, seeds, disconnected_inputs, return_disconnected))


def Lop(
    f: Any,
    wrt: Any,
    eval_points: Any,
    consider_constant: Iterable[Variable] | None = None,
    disconnected_inputs: str = "raise",
    return_disconnected: str = "zero",
) -> Any:
    """`pullback`, under its older names."""
    options = consider_constant, disconnected_inputs, return_disconnected
    return pullback(f, wrt, eval_points, *options)


def _gradients(
    given: OpenedMatrices,
    seeds: Sequence[Variable],
    policy: str,
    stand_in: str,
    return_null: bool = False,
) -> list[Any]:
    inputs, blockers, known = given.inputs, given.blockers, set(given.known)
    wrt, count = [*inputs, *given.unstored], len(inputs)
    stable = prepared(given.outputs, {*wrt, *blockers, *known})
    results = backpropagate(
        stable, seeds, wrt, blockers, known=known, integer_inputs=True, return_null=return_null
    )
    own = anchored(results[:count], stable)
    own = completed(own, given.outputs, inputs, blockers, policy, stand_in)
    return given.gradients(own, results[count:])


def subgraph_grad(
    wrt: list[Variable],
    end: list[Variable],
    start: Mapping[Variable, Variable] | None = None,
    cost: Variable | None = None,
    details: bool = False,
) -> tuple[Any, ...]:
    """One stage of a backward pass: from `start` and `cost`, back as far as `end`.

    Returns the gradients in `wrt` and those in `end`, which can `start` the next stage. With
    `details` there follow the shares of `start` and of `cost`, each over `wrt` and then `end`.
    """
    if cost is None and start is None:
        raise ValueError("subgraph_grad needs a cost, or start")
    wrt, end = variables(wrt, "wrt"), variables(end, "end")
    both = list(dict.fromkeys(wrt + end))
    from_start = None if start is None else grad(None, both, end, "ignore", known_grads=start)
    from_cost = None if cost is None else grad(cost, both, end, "ignore")
    shares = [share for share in (from_start, from_cost) if share is not None]
    totals = {x: sum(others, first) for x, first, *others in zip(both, *shares)}
    results = [totals[x] for x in wrt], [totals[x] for x in end]
    return (*results, from_start, from_cost) if details else results


def prepared(outputs: Sequence[Variable], keep: Collection[Variable]) -> list[Variable]:
    """`outputs` in the form to differentiate: branches lazy, and expressions stable."""
    return _stable(deferred(outputs, keep), keep)


def _stable(outputs: Sequence[Variable], keep: Collection[Variable]) -> list[Variable]:
    from tenfold.rewrite import stabilized  # the rules would add a third to the time of importing

    nodes = toposort(outputs, keep)
    if any(isinstance(node.op, Nested) for node in nodes):
        new: dict[Variable, Variable] = {}
        for node in nodes:
            op = node.op
            if isinstance(op, Nested):
                graphs = [_stable_graph(graph) for graph in op.graphs]
                op = op if graphs == list(op.graphs) else op.with_graphs(graphs)
            if op is not node.op or any(x in new for x in node.inputs):
                copy = op.remake(node, [new.get(x, x) for x in node.inputs])
                new.update((a, b) for a, b in zip(node.outputs, copy.outputs) if a not in keep)
        outputs = [new.get(output, output) for output in outputs]
    return stabilized(outputs, keep)


def _stable_graph(graph: Graph) -> Graph:
    roots = _stable(graph.outputs + graph.checks, ())
    return Graph(graph.inputs, roots[: len(graph.outputs)], roots[len(graph.outputs) :])


def anchored(results: Sequence[Variable | None], anchors: Sequence[Variable]) -> list[Any]:
    """New variables for `results`, which count as functions of all that `anchors` depend on."""
    return [g if g is None or is_null(g) else Anchored()(g, *anchors) for g in results]


def completed(
    results: Sequence[Variable | None],
    outputs: Sequence[Variable],
    inputs: Sequence[Variable],
    blockers: Sequence[Variable],
    policy: str,
    stand_in: str,
) -> list[Any]:
    """`results`, with zeros for the missing ones, unless their input is disconnected."""
    one_of("disconnected_inputs", policy, ("raise", "warn", "ignore"))
    one_of("return_disconnected", stand_in.lower(), ("zero", "none", "disconnected"))
    flat = [x for x, result in zip(inputs, results) if result is None]
    if not flat:
        return list(results)
    reached = connected(outputs, set(blockers))
    for x in flat:
        if x not in reached:
            report_disconnected(x, policy)
    zeros = {x: anchored([absent(x, "zero")], outputs)[0] for x in flat if x in reached}
    zeros |= {x: absent(x, stand_in) for x in flat if x not in reached}
    return [zeros[x] if result is None else result for x, result in zip(inputs, results)]


def connected(outputs: Iterable[Variable], blockers: Collection[Variable] = ()) -> set[Variable]:
    """The variables whose values, and not just whose lengths, `outputs` depend on."""
    seen: set[Variable] = set()
    stack = list(outputs)
    while stack:
        variable = stack.pop()
        if variable not in seen:
            seen.add(variable)
            if variable.owner is not None and variable not in blockers:
                stack += sources(variable.owner, variable)
    return seen


def report_disconnected(x: Variable, policy: str) -> None:
    message = (
        f"nothing that is being differentiated depends on the value of {x!r}; "
        'pass "ignore" as the option for disconnected variables to get zeros'
    )
    if policy == "raise":
        raise DisconnectedInputError(message)
    if policy == "warn":
        warnings.warn(message, stacklevel=5)


def absent(x: Variable, stand_in: str) -> Any:
    """What stands for a derivative, shaped like `x`, that nothing contributes to."""
    if stand_in.lower() == "zero":
        return anchored([filled(x.lengths, 0, gradient_dtype(x))], [x])[0]
    return None if stand_in.lower() == "none" else disconnected_type()


def variables(given: Any, role: str) -> list[Variable]:
    """A variable, or several, as a list."""
    if given is None and role == "consider_constant":
        return []
    items = _listed(given)
    for item in items:
        if not isinstance(item, Variable):
            raise TypeError(f"{role} must hold variables, not a {type(item).__name__}")
    return items


def _listed(given: Any) -> list[Any]:
    return list(given) if isinstance(given, list | tuple | set | frozenset) else [given]


def like(given: Any, results: Sequence[Any]) -> Any:
    """`results` as a tuple, a list or one item, whichever `given` is."""
    if isinstance(given, tuple):
        return tuple(results)
    return list(results) if isinstance(given, list | set | frozenset) else results[0]


def paired(given: Any, primals: Sequence[Variable], several: bool, role: str) -> list[Variable]:
    """One tangent or cotangent for each of `primals`."""
    is_list = isinstance(given, list | tuple)
    wrapped = is_list and (several or (len(given) == 1 and isinstance(given[0], Variable)))
    items = list(given) if wrapped else [given]
    if len(items) != len(primals):
        raise ValueError(f"{len(primals)} variables need as many {role}s, not {len(items)}")
    return [fitting(item, primal, role) for item, primal in zip(items, primals)]


def fitting(given: Any, primal: Variable, role: str) -> Variable:
    """A tangent or cotangent as a variable, required to have the lengths of `primal`."""
    value = as_variable(given)
    if not isinstance(value.type, TensorType):
        return value
    if value.ndim != primal.ndim:
        raise ValueError(
            f"{primal!r} has {primal.ndim} axes, but its {role} {value!r} has {value.ndim}"
        )
    value = value if is_inexact(value.dtype) else value.astype(gradient_dtype(primal))
    return specify_shape(value, primal.lengths)
