"""The pass that removes instructions whose values nothing reads."""

from __future__ import annotations

from tenfold.ir.core import EFFECTS, Block, Procedure, Value


def prune(function: Procedure) -> None:
    _prune(function.block, set())


def _prune(block: Block, live: set[Value]) -> None:
    live.update(block.yields)
    kept = []
    for value in reversed(block.body):
        if value in live or value.op in EFFECTS:
            for inner in value.blocks:
                _prune(inner, live)
            live.update(value.args)
            kept.append(value)
    block.body = kept[::-1]
