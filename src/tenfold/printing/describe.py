"""From a function's plan to its `Explanation`. All of it is read off the plan, when asked."""

from __future__ import annotations

import linecache
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from tenfold.compile.function import Function
from tenfold.graph.frozen import Graph
from tenfold.graph.nodes import Apply, Constant, Variable
from tenfold.graph.origin import Origin
from tenfold.plan.data import KernelStep, LearnStep, Plan, PythonStep, RequireStep, Step
from tenfold.plan.memory import Buffer
from tenfold.plan.ops import Copy
from tenfold.printing.explanation import ExplainedStep, Explanation, SourceLine
from tenfold.printing.labels import inner_graphs, op_label, op_name, unwrapped
from tenfold.printing.refusals import refusals


def explain(function: Any) -> Explanation:
    """How a compiled function runs: its kernels, the buffers that it reuses, and its copies.

    It describes the variant of the latest call or, before a first call, the one that takes any
    lengths. The result prints as a report, and holds the same facts as plain data.
    A PyTensor function compiled in the mode `TENFOLD` is accepted too.
    """
    function = unwrapped(function)
    if not isinstance(function, Function):
        raise TypeError(f"explain takes a compiled function, got {type(function).__name__}")
    graph, plan = function.inspect()
    return _interpreted(graph) if plan is None else explained(plan, {})


class _Names:
    """A distinct name for each value: the user's, where it has one that is still free."""

    def __init__(self, inputs: Sequence[Variable]) -> None:
        self.names: dict[Variable, str] = {}
        self.types: dict[str, str] = {}
        self.counts: dict[str, int] = {}
        self.inputs = [self(x) for x in inputs]

    def __call__(self, variable: Variable) -> str:
        if variable not in self.names:
            unnamed = "v" if variable.owner else "c" if variable.fixed else "i"
            stem = f"{variable.name}#" if variable.name else unnamed
            name = str(variable.name or "")
            while not name or name in self.types:
                self.counts[stem] = self.counts.get(stem, 0) + 1
                name = f"{stem}{self.counts[stem] - (stem == unnamed)}"
            self.names[variable], self.types[name] = name, str(variable.type)
        return self.names[variable]

    def of_arrays(self, variables: Iterable[Variable]) -> list[str]:
        """Each name once, leaving out scalar constants, which are part of the code."""
        kept = (x for x in variables if not isinstance(x, Constant) or x.type.ndim)
        return [self(x) for x in dict.fromkeys(kept)]


def _interpreted(graph: Graph) -> Explanation:
    names, steps = _Names(graph.inputs), []
    for number, node in enumerate(graph.nodes, 1):
        step = ExplainedStep(number, "python", _with_inner_ops([node]), sources=_sources([node]))
        step.reads, step.writes = names.of_arrays(node.inputs), names.of_arrays(node.outputs)
        steps.append(step)
    results = [names(x) for x in graph.outputs]
    return Explanation(names.inputs, results, names.types, steps, interpreted=True)


def explained(
    plan: Plan, owners: Mapping[Origin, Sequence[str]], outer: Sequence[str] = ()
) -> Explanation:
    """`owners` names the model's variables that each node serves. `outer` serves for the rest."""
    names = _Names(plan.graph.inputs)
    work = [step for step in plan.steps if not isinstance(step, RequireStep | LearnStep)]
    holders: dict[Buffer, Variable] = {plan.homes[x]: x for x in plan.graph.inputs}
    steps = []
    for number, (step, refused) in enumerate(zip(work, refusals(plan, work)), 1):
        copies = _copies(plan, step)
        nodes = [n for n in step.nodes if type(n.op) is not Copy or n.outputs[0] in copies]
        told = ExplainedStep(number, step.kind, [op_name(node.op) for node in nodes])
        if isinstance(step, PythonStep):
            told.ops, told.reason = _with_inner_ops(nodes), step.reason
        elif isinstance(step, KernelStep):
            told.loops = [str(length) for length in step.domain]
        told.reads = names.of_arrays(plan.layouts[x].root for x in step.reads)
        told.writes = names.of_arrays(step.writes)
        told.sources = _sources(nodes)
        told.copies = {names(value): reason for value, reason in copies.items()}
        told.refusals = {earlier + 1: reason for earlier, reason in refused.items()}
        served = (name for node in nodes for name in owners.get(node.origin, outer))
        told.variables = list(dict.fromkeys(served))
        told.inner = [explained(inner, owners, told.variables) for inner in step.inner]
        for value in step.writes:
            if value not in plan.parts:  # the parts of a join share its buffer side by side
                buffer = plan.homes[value]
                if buffer in holders:
                    told.reuses[names(value)] = names(holders[buffer])
                holders[buffer] = value
        steps.append(told)
    results = [names(plan.layouts[x].root) for x in plan.graph.outputs]
    return Explanation(
        names.inputs, results, names.types, steps, plan.arena, findings=list(plan.findings)
    )


def _with_inner_ops(nodes: Sequence[Apply]) -> list[str]:
    """A loop or branch that runs in Python takes all its ops with it."""
    found = list(nodes)
    for node in found:  # it grows
        found += [inner for graph in inner_graphs(node.op) for inner in graph.nodes]
    return [op_label(node.op) for node in found]


def _copies(plan: Plan, step: Step) -> dict[Variable, str]:
    """The copies that move data: a `Copy` of what the same kernel computes is only its store."""
    inside = set(step.nodes)
    return {
        value: plan.copies[value]
        for node in step.nodes
        for value in node.outputs
        if value in plan.copies
        and not (type(node.op) is Copy and plan.layouts[node.inputs[0]].root.owner in inside)
    }


def _sources(nodes: Iterable[Apply]) -> list[SourceLine]:
    places = sorted({(node.origin.file, node.origin.line) for node in nodes if node.origin.line})
    return [SourceLine(file, line, linecache.getline(file, line).strip()) for file, line in places]
