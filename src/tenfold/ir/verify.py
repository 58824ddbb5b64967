"""The invariants of the loop IR.

- Each operand is a constant, or is defined earlier in the same block or one around it.
- The operands of arithmetic have the dtype and the lanes of its result.
- A condition is a boolean, an address is a pointer, and a loop's bounds are int64 scalars.
- A block yields what its loop carries, or what its `if` gives.
- A call of a function of this IR matches its parameters, and each `return` matches the function.
- Several values at once are read only by `part`, which names one of them.
"""

from __future__ import annotations

from collections.abc import Iterable

from tenfold.ir.core import COMPARISONS, Block, Procedure, Value

_UNIFORM = frozenset(
    ("add", "sub", "mul", "div", "quotient", "remainder", "mulhi", "and", "or", "xor", "shl", "shr")
    + ("neg", "abs", "sqrt", "floor", "ceil", "trunc", "rint", "fma", "muladd", "copysign", "pin")
    + ("maximum", "minimum", "at_least", "at_most")
)
_INDEX, _POINTER, _TRUTH = ("int64", 1), ("ptr", 1), ("bool", 1)


class BadCode(AssertionError):
    """Lowering made code that breaks an invariant: a fault in Tenfold."""


def verify(function: Procedure) -> None:
    _verify(function, function.block, set())


def _types(values: Iterable[Value]) -> list[tuple[str, int]]:
    return [(x.dtype, x.lanes) for x in values]


def _verify(function: Procedure, block: Block, visible: set[Value]) -> None:
    def defined(values: Iterable[Value], user: str) -> None:
        for x in values:
            if x not in visible and x.op != "constant":
                raise BadCode(f"in {function.name}, {user} uses a {x.op} where it is not defined")

    visible.update(block.parameters)
    for value in block.body:
        defined(value.args, value.op)
        if not _well_typed(function, value):
            raise BadCode(f"in {function.name}, {value.op} has operands of {_types(value.args)}")
        for inner in value.blocks:
            _verify(function, inner, visible)
        visible.add(value)
        visible.update(value.results)
    defined(block.yields, "yield")
    visible.difference_update(
        block.parameters, block.body, *(x.results for x in block.body if x.results)
    )


def _well_typed(function: Procedure, value: Value) -> bool:
    op, own, args = value.op, (value.dtype, value.lanes), _types(value.args)
    if op == "part":
        dtypes, lanes = args[0][0].split(","), args[0][1]
        return len(dtypes) > max(value.setting, 1) and own == (dtypes[value.setting], lanes)
    for dtype, _ in args:
        if "," in dtype:
            return False
    if op in _UNIFORM:
        return args.count(own) == len(args)
    if op in COMPARISONS:
        return args[0] == args[1] and own == ("bool", args[0][1])
    if op == "select":
        return args == [("bool", value.lanes), own, own]
    if op == "offset":
        return args == [_POINTER, _INDEX]
    if op in ("load", "store", "prefetch", "atomic"):
        return args[0] == _POINTER
    if op == "loop":
        (body,), carried = value.blocks, args[3:]
        fits = _types(body.yields) in (carried, [*carried, _TRUTH])
        return fits and args[:3] == [_INDEX] * 3 and _types(body.parameters) == [_INDEX, *carried]
    if op == "if":
        return args == [_TRUTH] and all(
            _types(b.yields) == _types(value.results) for b in value.blocks
        )
    if op == "call" and isinstance(value.setting, Procedure):
        callee = value.setting
        return args == _types(callee.block.parameters) and own == (callee.dtype, callee.lanes)
    if op == "return":
        return (args or [("void", 1)]) == [(x, function.lanes) for x in function.dtype.split(",")]
    return True
