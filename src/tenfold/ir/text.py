"""The loop IR as text, for people and for golden tests."""

from __future__ import annotations

from collections.abc import Iterable

from tenfold.ir.core import Block, Procedure, Value


def to_text(function: Procedure) -> str:
    names: dict[Value, str] = {}
    lines: list[str] = []

    def define(values: Iterable[Value]) -> str:
        for value in values:
            names[value] = f"v{len(names)}"
        return ", ".join(f"{names[x]}: {x.dtype}{f' x{x.lanes}' * (x.lanes > 1)}" for x in values)

    def mention(values: Iterable[Value]) -> str:
        return ", ".join(repr(x.setting) if x.op == "constant" else names[x] for x in values)

    def write(block: Block, indent: str) -> None:
        for value in block.body:
            setting = getattr(value.setting, "name", value.setting)
            op = value.op + ("" if setting is None or setting is True else f".{setting}")
            use = f"{op} {mention(value.args)}".rstrip()
            outputs = value.results or (value,) * (value.dtype != "void")
            lines.append(indent + (f"{define(outputs)} = {use}" if outputs else use))
            for k, inner in enumerate(value.blocks):
                if inner.parameters:
                    lines[-1] += f" as ({define(inner.parameters)})"
                if k and (inner.body or inner.yields):
                    lines.append(indent + "else")
                write(inner, indent + "  ")
        if block.yields:
            lines.append(f"{indent}yield {mention(block.yields)}")

    lines.append(f"{function.name}({define(function.block.parameters)})")
    write(function.block, "  ")
    return "\n".join(lines)
