"""Keeping the elements at which a mask holds, in one pass with no branch for each element.

Nothing is written beyond the result, even if the mask holds more often than was counted.
"""

from __future__ import annotations

from collections.abc import Callable

from tenfold.ir.core import Value
from tenfold.lower.routines.call import Item, RoutineCall

_BLOCK, _UNROLLED = 64, 8  # elements that are skipped at once, and that one turn handles


def true_positions(call: RoutineCall) -> None:
    _compact(call, call.inputs[0], lambda at: at)


def compress(call: RoutineCall) -> None:
    values, mask = call.inputs
    _compact(call, mask, lambda at: call.b.load(values.pointer, at, values.dtype))


def _compact(call: RoutineCall, mask: Item, element: Callable[[Value], Value]) -> None:
    b, (output,), n = call.b, call.outputs, mask.size
    with b.loop(0, n, [b.value(0)], _BLOCK) as block:
        start, (done,) = block.index, block.carried
        whole = start + _BLOCK <= n
        with b.when(whole, [b.constant(True, "bool")]) as occupied:
            occupied.give(b.any(b.load(mask.pointer, start, "bool", _BLOCK)))
        with b.when(occupied.results[0], [done]) as some:
            with b.when(whole & (done + _BLOCK <= output.size)) as way:
                # Every element is stored, and the next one covers it unless it is kept.
                with b.loop(start, start + _BLOCK, [done], _UNROLLED) as quick:
                    (place,) = quick.carried
                    for at in [quick.index + k for k in range(_UNROLLED)]:
                        b.store(output.pointer, place, element(at))
                        place = place + b.cast(b.load(mask.pointer, at, "bool"), "int64")
                    quick.next(place)
                way.give(*quick.results)
                way.otherwise()
                with b.loop(start, b.lesser(start + _BLOCK, n), [done]) as careful:
                    (place,) = careful.carried
                    with b.when(place < output.size, [place]) as room:
                        b.store(output.pointer, place, element(careful.index))
                        kept = b.load(mask.pointer, careful.index, "bool")
                        room.give(place + b.cast(kept, "int64"))
                    careful.next(*room.results)
                way.give(*careful.results)
            some.give(*way.results)
        block.next(*some.results)
