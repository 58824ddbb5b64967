"""Pictures of graphs and of plans."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from tenfold.compile.function import Function
from tenfold.graph.nodes import Constant, Variable
from tenfold.graph.traversal import toposort
from tenfold.printing.describe import explain
from tenfold.printing.diagram import Arrow, Box, Diagram, drawn, tally
from tenfold.printing.explanation import Explanation
from tenfold.printing.labels import file_and_line, inner_graphs, op_label, op_name, roots, unwrapped


def picture(subject: Any, max_boxes: int = 60) -> Any:
    """Draw a graph, or the plan of a compiled function.

    Args:
        subject: A variable, a node, a `FunctionGraph` or a list of those, for its graph; a
            compiled function or its `Explanation`, for its plan.
        max_boxes: A larger graph is folded into this many boxes, by source line where it can be.
            Each inner graph has the same allowance.

    Returns:
        A `graphviz.Digraph`, which displays in Jupyter, and whose `render` writes a file.
    """
    if max_boxes < 3:
        raise ValueError(f"max_boxes must be at least 3, got {max_boxes}")
    if isinstance(unwrapped(subject), Function):
        subject = explain(subject)
    if isinstance(subject, Explanation):
        return drawn(_plan_diagram(subject), max_boxes)
    return drawn(_graph_diagram(list(roots(subject))), max_boxes)


def _plan_diagram(plan: Explanation) -> Diagram:
    """Steps as boxes. An arrow is marked where its value's buffer is overwritten."""
    diagram = Diagram()
    makers: dict[str, Box] = {}

    def link(name: str, target: Box, overwritten: bool = False) -> None:
        if name not in makers:
            makers[name] = diagram.add(Box([name, plan.types[name]], "input", [name]))
        notes = [] if makers[name].style == "input" else [f"{name}: {plan.types[name]}"]
        label = ", ".join(notes + ["reused"] * overwritten)
        diagram.arrows.append(Arrow(makers[name], target, label, overwritten))

    for step in plan.steps:
        lines = [step.heading, *tally(step.ops)]
        lines += [f"COPY: {reason}" for reason in dict.fromkeys(step.copies.values())]
        lines += tally([file_and_line(source.file, source.line) for source in step.sources], 3)
        slow = step.kind == "python" or step.copies
        style = "slow" if slow else "kernel" if step.kind == "kernel" else "routine"
        box = Box(lines, style, step.ops, inner=[_plan_diagram(inner) for inner in step.inner])
        overwritten = dict.fromkeys(old for old in step.reuses.values() if old not in step.writes)
        for name in dict.fromkeys([*step.reads, *overwritten]):
            link(name, box, name in overwritten)
        makers |= dict.fromkeys(step.writes, diagram.add(box))
    for k, name in enumerate(plan.results):
        link(name, diagram.add(Box([f"result {k}"], "result")))
    return diagram


def _graph_diagram(results: Sequence[Variable], parameters: Sequence[Variable] = ()) -> Diagram:
    diagram, boxes = Diagram(), {}
    numbers = {parameter: k for k, parameter in enumerate(parameters)}

    def box_of(variable: Variable) -> Box:
        if variable not in boxes:
            name = f"i{numbers[variable]}" if variable in numbers else variable.name
            name = name or ("constant" if isinstance(variable, Constant) else "input")
            boxes[variable] = diagram.add(Box([name, str(variable.type)], "input", [name]))
        return boxes[variable]

    def link(variable: Variable, target: Box, notes: list[str]) -> None:
        if variable.owner and len(variable.owner.outputs) > 1:
            notes = [f"output {variable.index}", *notes]
        diagram.arrows.append(Arrow(box_of(variable), target, " as ".join(notes)))

    for node in toposort(results):
        title = op_label(node.op)
        # Scalar constants are written into their reader, and letters stand for the arrows.
        linked = [x for x in node.inputs if not isinstance(x, Constant) or x.type.ndim]
        letters = {x: _letter(k) for k, x in enumerate(dict.fromkeys(linked))}
        if len(node.inputs) > 1:
            title += f"({', '.join(letters.get(x) or str(x) for x in node.inputs)})"
        elif node.inputs and not linked:
            title += f"({node.inputs[0]})"
        types = [f"{x.name}: {x.type}" if x.name else str(x.type) for x in node.outputs[:4]]
        box = Box(
            [title, *types],
            "op",
            [op_name(node.op)],
            file_and_line(node.origin.file, node.origin.line),
            [_graph_diagram(graph.outputs, graph.inputs) for graph in inner_graphs(node.op)],
        )
        for variable, letter in letters.items():
            link(variable, box, [letter] if len(letters) > 1 else [])
        boxes |= dict.fromkeys(node.outputs, diagram.add(box))
    for k, result in enumerate(results):
        link(result, diagram.add(Box([f"result {k}"], "result")), [])
    return diagram


def _letter(position: int) -> str:
    return chr(ord("a") + position) if position < 26 else f"a{position}"


def pydotprint(
    fct: Any,
    outfile: str | None = None,
    *,
    format: str = "png",
    return_image: bool = False,
    var_with_name_simple: bool = False,
) -> bytes | None:
    """Render `picture(fct)` into the file `outfile`, or with `return_image` to bytes.

    Args:
        var_with_name_simple: Accepted for PyTensor's sake.
    """
    if outfile is None and not return_image:
        raise ValueError("give an outfile, or return_image=True")
    image: bytes = picture(fct).pipe(format=format)
    if outfile is not None:
        name = str(outfile)
        Path(name if name.endswith(f".{format}") else f"{name}.{format}").write_bytes(image)
    return image if return_image else None
