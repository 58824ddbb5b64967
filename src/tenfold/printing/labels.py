"""One-line descriptions of ops, variables and source lines, and the graph behind any subject."""

from __future__ import annotations

import os
from collections.abc import Iterator
from typing import Any

from tenfold.compile.function import Function
from tenfold.editing import FunctionGraph
from tenfold.graph.frozen import Graph, Nested
from tenfold.graph.named import plain
from tenfold.graph.nodes import Apply, Variable
from tenfold.graph.op import Op, Primitive
from tenfold.rewrite.user_rules import GraphView


def one_line(text: object) -> str:
    """The text, with line breaks and control characters spelled out as Python would."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in str(text))


def op_label(op: Op) -> str:
    """The op's name with its settings, leaving out inner graphs and whatever is switched off."""
    if not isinstance(op, Primitive) or type(op).__repr__ is not Primitive.__repr__:
        return one_line(op)
    settings = {key: vars(op).get(key) for key in getattr(op, "__dataclass_fields__", ())}
    shown = [
        f"{key}={value}"
        for key, value in settings.items()
        if value is not None and value is not False and not isinstance(value, Graph)
    ]
    name = op.title if isinstance(op, Nested) else op.name
    return one_line(name + (f"{{{', '.join(shown)}}}" if shown else ""))


def op_name(op: Op) -> str:
    """What messages call the op: no settings, if it is one of ours."""
    return op.title if isinstance(op, Primitive) else str(op)


def file_and_line(file: str, line: int) -> str:
    return f"{os.path.basename(file)}:{line}"


def inner_graphs(op: Op) -> tuple[Graph, ...]:
    return op.graphs if isinstance(op, Nested) else ()


def counted(count: int, noun: str, plural: str | None = None) -> str:
    return f"{count} {noun if count == 1 else plural or noun + 's'}"


def unwrapped(subject: Any) -> Any:
    """Our function behind one that PyTensor compiled in our mode, or else the subject itself."""
    return getattr(getattr(subject, "vm", None), "tenfold_function", subject)


def roots(subject: Any) -> Iterator[Variable]:
    """The results of a variable, node, graph or function, or of a list of those."""
    for item in map(unwrapped, subject if isinstance(subject, list | tuple) else [subject]):
        item = item.inspect()[0] if isinstance(item, Function) else plain(item)
        if isinstance(item, Variable):
            yield item
        elif isinstance(item, Graph):
            yield from item.outputs + item.checks
        elif isinstance(item, Apply | FunctionGraph | GraphView):
            yield from item.outputs
        else:
            raise TypeError(
                "expected a variable, a node, a graph, a function or a list of those, "
                f"got {type(item).__name__}"
            )
