"""The text form of a closed graph, for tests and for reading.

    graph(x: f64[n, 3], i: i64[2]):
      a = mul x, 0.5
      b = sum{(0,)} a
      c = gather b, i
      return c

A length that is not a number is unknown. A bare number is a float64, an int64 or a bool, and other
constants are written `f32(0.5)` or `f64([1.0, 2.0])`. A line `check a` lists the checks. An inner
graph comes first, as `graph NAME(...):`, and settings mention it by that name.
"""

from __future__ import annotations

import ast
import builtins
import re
from collections.abc import Iterator, Mapping
from itertools import count, product
from keyword import iskeyword
from math import inf, nan
from string import ascii_lowercase
from typing import Any

import numpy as np

from tenfold.graph.frozen import Graph
from tenfold.graph.nodes import Constant, Variable, constant
from tenfold.graph.op import Primitive
from tenfold.graph.origin import Origin
from tenfold.graph.types import DTYPES, TensorType, Type

_SHORT = {name: re.sub(r"(?<=\w)[a-z]+(?=\d)", "", name) for name in DTYPES}
_LONG = {short: name for name, short in _SHORT.items()}
_NUMBERS = {"inf": inf, "nan": nan}
_RESERVED = {*_NUMBERS, *_LONG}
_HEADER = re.compile(r"graph *(\w*)\((.*)\):")
_INPUT = re.compile(r"(\w+): *(\w+)\[([^\]]*)\]")
_STEP = re.compile(r"([\w, ]+?) *= *(\w+)(?:\{(.*)\})?(.*)")


def to_text(graph: Graph) -> str:
    """The text of `graph`. Inputs keep their names where they can; other variables get letters."""
    blocks: dict[Graph, tuple[str, str]] = {}
    last = _block(graph, "", blocks)
    return "\n".join([*(text for _, text in blocks.values()), last])


def _block(graph: Graph, title: str, blocks: dict[Graph, tuple[str, str]]) -> str:
    names: dict[Variable, str] = {}
    taken = set(_RESERVED)
    for variable in graph.inputs:
        name = variable.name
        if isinstance(name, str) and name.isascii() and name.isidentifier() and name not in taken:
            names[variable] = name
            taken.add(name)
    fresh = (name for name in _letters() if name not in taken and not iskeyword(name))

    def mention(variables: Any) -> str:
        for variable in variables:
            if variable not in names:
                known = isinstance(variable, Constant)
                names[variable] = _constant_text(variable.data) if known else next(fresh)
        return ", ".join(names[variable] for variable in variables)

    def setting(value: Any) -> str:
        if isinstance(value, Graph):
            if value not in blocks:
                text = _block(value, " @", blocks)
                blocks[value] = f"g{len(blocks)}", text.replace("@", f"g{len(blocks)}", 1)
            return blocks[value][0]
        return value.__name__ if isinstance(value, type) else repr(value)

    inputs = ", ".join(f"{mention([x])}: {_type_text(x.type)}" for x in graph.inputs)
    lines = [f"graph{title}({inputs}):"]
    for node in graph.nodes:
        op = str(node.op)
        if isinstance(node.op, Primitive):
            settings = ", ".join(map(setting, node.op.settings))
            op = node.op.name + (f"{{{settings}}}" if settings else "")
        lines.append(f"  {mention(node.outputs)} = {op} {mention(node.inputs)}".rstrip())
    lines += [f"  check {mention(graph.checks)}"] if graph.checks else []
    return "\n".join([*lines, f"  return {mention(graph.outputs)}".rstrip()])


def _letters() -> Iterator[str]:
    for width in count(1):
        yield from map("".join, product(ascii_lowercase, repeat=width))


def _type_text(kind: Type) -> str:
    if not isinstance(kind, TensorType):
        return repr(kind)
    return f"{_SHORT[kind.dtype]}[{', '.join('?' if n is None else str(n) for n in kind.shape)}]"


def _constant_text(data: Any) -> str:
    if not isinstance(data, np.ndarray):
        return repr(data)
    bare = not data.ndim and data.dtype.name in ("float64", "int64", "bool")
    shape = f", {data.shape}" if not data.size else ""
    return repr(data.item()) if bare else f"{_SHORT[data.dtype.name]}({data.tolist()}{shape})"


def parse(text: str) -> Graph:
    """The last graph in `text`. Raises `ValueError`, with the line, if it cannot be read."""
    graphs: dict[str, Graph] = {}
    scope: dict[str, Any] = {}
    inputs: list[Variable] = []
    checks: list[Variable] = []
    title = None
    for number, line in enumerate(map(str.strip, text.splitlines()), 1):
        try:
            word, _, rest = line.partition(" ")
            if header := _HEADER.fullmatch(line):
                title, inputs, checks = header[1], _inputs(header[2]), []
                scope = {str(variable.name): variable for variable in inputs}
            elif not line:
                continue
            elif title is None:
                raise ValueError("expected `graph(...):`")
            elif word == "check":
                checks += _operands(rest, scope)
            elif word == "return":
                graphs[title], title = Graph(inputs, _operands(rest, scope), checks), None
            elif step := _STEP.fullmatch(line):
                op = Primitive.by_name[step[2]](*_values(step[3] or "", graphs))
                node = op.apply(_operands(step[4], scope), Origin("<graph text>", number))
                scope.update(zip(re.findall(r"\w+", step[1]), node.outputs, strict=True))
            else:
                raise ValueError("expected `name = op operands`")
        except (KeyError, SyntaxError, TypeError, ValueError) as error:
            cause = f"{error} is not known" if isinstance(error, KeyError) else error
            raise ValueError(f"cannot read line {number}, {line!r}: {cause}") from error
    if title is not None or not graphs:
        raise ValueError("the text of a graph ends with a `return` line")
    return list(graphs.values())[-1]


def _inputs(text: str) -> list[Variable]:
    if _INPUT.sub("", text).strip(", "):
        raise ValueError("an input is written like `x: f64[n, 3]`")
    inputs = []
    for name, dtype, lengths in _INPUT.findall(text):
        shape = [int(n) if n.isdigit() else None for n in re.findall(r"[\w?]+", lengths)]
        inputs.append(TensorType(_LONG[dtype], shape)(name))
    return inputs


def _operands(text: str, scope: Mapping[str, Any]) -> list[Variable]:
    return [x if isinstance(x, Variable) else constant(np.array(x)) for x in _values(text, scope)]


def _values(text: str, scope: Mapping[str, Any]) -> list[Any]:
    values: list[Any] = _value(ast.parse(f"[{text}]", mode="eval").body, scope)
    return values


def _value(tree: ast.expr, scope: Mapping[str, Any]) -> Any:
    """Literals, names and typed constants. Nothing in the text is ever run."""
    match tree:
        case ast.Name(name) if name in scope or name in _NUMBERS:
            return scope[name] if name in scope else _NUMBERS[name]
        case ast.Name(name):
            found = getattr(builtins, name, None)
            if isinstance(found, type) and issubclass(found, Exception):
                return found
            raise KeyError(name)
        case ast.List(items):
            return [_value(item, scope) for item in items]
        case ast.Tuple(items):
            return tuple(_value(item, scope) for item in items)
        case ast.UnaryOp(ast.USub(), operand):
            return -_value(operand, scope)
        case ast.Call(ast.Name(dtype), [data, *shape]):
            array = np.array(_value(data, scope), _LONG[dtype])
            return array.reshape(_value(shape[0], scope)) if shape else array
    return ast.literal_eval(tree)
