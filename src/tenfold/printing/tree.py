"""Graphs as indented trees. Each node is spelled out once, so the text is linear in the graph."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable, Iterator
from typing import Any, Literal, TextIO

from tenfold import console
from tenfold.assumptions import AssumptionFeature, summary
from tenfold.graph.frozen import Graph
from tenfold.graph.nodes import Apply, Variable
from tenfold.printing.labels import inner_graphs, one_line, op_label, roots

_DEEPEST = 40  # a deeper branch starts again at the margin
_ID_TYPES = ("CHAR", "int", "id", "auto", "")


def dprint(
    graph_like: Any,
    depth: int = -1,
    print_type: bool = False,
    print_shape: bool = False,
    file: Literal["str"] | TextIO | None = None,
    id_type: str = "CHAR",
    stop_on_name: bool = False,
    *,
    print_inner_graphs: bool | Literal["auto"] = True,
    print_destroy_map: bool = False,
    print_view_map: bool = False,
    print_memory_map: bool = False,
    print_assumptions: bool = False,
) -> str | TextIO | None:
    """Print a graph as a tree, with each node above its inputs.

    Args:
        graph_like: A variable, a node, a `FunctionGraph`, a compiled function or a list of those.
            A function shows its graph after rewriting.
        depth: How many levels to print. A negative number means all.
        print_type: Show each variable's dtype and static shape.
        print_shape: Show each variable's static shape.
        file: An open text file, or "str" to return the text. The default is standard output.
        id_type: Label nodes with letters ("CHAR"), numbers ("int"), Python's `id` ("id") or
            nothing ("").
        stop_on_name: Do not look behind named variables, other than the results.
        print_inner_graphs: Also print the bodies of loops, branches and `OpFromGraph`.
        print_destroy_map, print_view_map: Show the map of each op that declares one. Tenfold's own
            ops are pure, and `explain` shows which of their buffers are reused.
        print_memory_map: Show both.
        print_assumptions: Show what is known of each variable, from `assume` or from its zeros.

    Returns:
        The text if `file` is "str", and otherwise `file`.
    """
    if id_type not in _ID_TYPES:
        raise ValueError(f"id_type must be one of {_ID_TYPES}, got {id_type!r}")
    if isinstance(file, str) and file != "str":
        raise ValueError(f'file must be an open file, "str" or None, got {file!r}')
    wanted = {"destroy_map": print_destroy_map, "view_map": print_view_map}
    maps = [name for name, shown in wanted.items() if shown or print_memory_map]
    facts = AssumptionFeature() if print_assumptions else None
    tree = _Tree(depth, print_type, print_shape, id_type, stop_on_name, maps, facts)
    lines = list(tree.lines(roots(graph_like)))
    if print_inner_graphs and tree.nested:
        lines += ["", "Inner graphs:", *tree.inner_lines()]
    text = "".join(line + "\n" for line in lines)
    if isinstance(file, str):
        return text
    console.write(text, file)
    return file


class _Tree:
    def __init__(
        self,
        depth: int,
        types: bool,
        shapes: bool,
        id_type: str,
        stop_on_name: bool,
        maps: list[str],
        facts: AssumptionFeature | None,
    ) -> None:
        self.maps, self.facts = maps, facts
        self.depth, self.types, self.shapes = depth, types, shapes
        self.id_type, self.stop_on_name = id_type, stop_on_name
        self.numbers: dict[Variable | Apply, int] = {}
        self.opened: set[Apply] = set()
        self.nested: dict[Apply, None] = {}
        self.parameters: dict[Variable, int] = {}

    def lines(self, results: Iterable[Variable], bullet: str = "") -> Iterator[str]:
        waiting = deque((result, 0) for result in results if self.depth)
        while waiting:
            root, base = waiting.popleft()
            stack = [(root, base, bullet, " " * max(len(bullet), 1))]
            while stack:
                variable, level, head, margin = stack.pop()
                yield head + self.label(variable)
                node = variable.owner
                if node is None or not node.inputs or level + 1 == self.depth:
                    continue
                if node in self.opened or (self.stop_on_name and level and variable.name):
                    yield margin + "└─ ···"
                elif level - base == _DEEPEST:
                    yield margin + "└─ ··· (continued below)"
                    waiting.append((variable, level))
                else:
                    self.opened.add(node)
                    for k, operand in enumerate(reversed(node.inputs)):
                        twig, rail = ("├─ ", "│  ") if k else ("└─ ", "   ")
                        stack.append((operand, level + 1, margin + twig, margin + rail))

    def inner_lines(self) -> Iterator[str]:
        shown: dict[tuple[Graph, ...], Apply] = {}
        done = 0
        while batch := list(self.nested)[done:]:  # printing a body may find more
            done += len(batch)
            for node in batch:
                graphs = inner_graphs(node.op)
                yield ""
                yield op_label(node.op) + self.mark(node)
                if shown.setdefault(graphs, node) is not node:
                    yield f" ← as in {op_label(shown[graphs].op)}{self.mark(shown[graphs])}"
                    continue
                for position, graph in enumerate(graphs):
                    if len(graphs) > 1:
                        yield f" graph {position}:"
                    self.parameters = {x: k for k, x in enumerate(graph.inputs)}
                    yield from self.lines(graph.outputs + graph.checks, " ← ")

    def label(self, variable: Variable) -> str:
        node = variable.owner
        if node is not None:
            if inner_graphs(node.op):
                self.nested[node] = None
            text = op_label(node.op) + (f".{variable.index}" if len(node.outputs) > 1 else "")
        else:
            number = self.parameters.get(variable)
            text = one_line(variable) if number is None else f"i{number}"
        text += self.mark(node or variable)
        if self.types:
            text += f" <{one_line(variable.type)}>"
        if self.shapes:
            text += f" shape={variable.type.shape}".replace("None", "?")
        if variable.name is not None and (node or variable in self.parameters):
            text += f" {str(variable.name)!r}"
        for name in self.maps:
            if declared := getattr(variable.op, name, None):
                text += f" {name[0]}={declared}"
        if self.facts and (known := summary(self.facts, variable)):
            text += f" a={{{one_line(known)}}}"
        return text

    def mark(self, item: Variable | Apply) -> str:
        number = self.numbers.setdefault(item, len(self.numbers))
        if self.id_type in ("CHAR", "auto"):
            return f" [id {_letters(number)}]"
        return f" [id {number if self.id_type == 'int' else id(item)}]" if self.id_type else ""


def _letters(number: int) -> str:
    """The number in base 26, with A for 0."""
    text = ""
    while number or not text:
        number, digit = divmod(number, 26)
        text = chr(ord("A") + digit) + text
    return text
