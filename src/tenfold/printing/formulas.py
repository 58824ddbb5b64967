"""Graphs as formulas on one line."""

from __future__ import annotations

from tenfold.graph.nodes import Variable
from tenfold.ops import arithmetic, core, exponential, logic
from tenfold.printing.labels import one_line, op_label

_LONGEST = 1_000_000  # a value is written out at each use, so the text can grow exponentially
_INFIX = {
    type(op): sign
    for sign, op in {
        "+": arithmetic.add, "-": arithmetic.sub, "*": arithmetic.mul, "/": arithmetic.true_div,
        "//": arithmetic.floor_div, "%": arithmetic.mod, "**": exponential.power,
        "@": core.Matmul(), "<": logic.lt, "<=": logic.le, ">": logic.gt, ">=": logic.ge,
        "&": logic.and_, "|": logic.or_, "^": logic.xor,
    }.items()
}  # fmt: skip


def pprint(variable: Variable) -> str:
    """The formula for a variable, such as `(x + exp(y))`. It stops at inputs and constants."""
    if not isinstance(variable, Variable):
        raise TypeError(f"pprint takes a variable, not a {type(variable).__name__}")
    pieces, size = [], 0
    stack: list[Variable | str] = [variable]
    while stack:
        item = stack.pop()
        if isinstance(item, Variable) and item.owner:
            stack += reversed(_spelled(item))
            continue
        pieces.append(one_line(item))
        if (size := size + len(pieces[-1])) > _LONGEST:
            raise ValueError(f"the formula for {variable!r} is too long to write out; use dprint")
    return "".join(pieces)


def _spelled(x: Variable) -> list[Variable | str]:
    if sign := _INFIX.get(type(x.op)):
        return ["(", x.args[0], f" {sign} ", x.args[1], ")"]
    if x.op == arithmetic.neg:
        return ["(-", x.args[0], ")"]
    parts: list[Variable | str] = [f"{op_label(x.op)}("]
    for position, operand in enumerate(x.args):
        parts += [", ", operand] if position else [operand]
    return [*parts, f")[{x.index}]" if len(x.node.outputs) > 1 else ")"]
