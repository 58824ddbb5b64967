"""The C structures that the boundary reads: Python's, NumPy's, and the table of a function.

Each is a NumPy dtype, so Python fills it and code in the loop IR reads it by the same names.
"""

from __future__ import annotations

import sys
from typing import Any

import numpy as np

from tenfold.ir.core import Value

Structure = np.dtype[np.void]


def _structure(start: int = 0, /, **fields: str) -> Structure:
    """Fields from the byte `start` on, by NumPy's codes. "P" is a pointer."""
    return np.dtype([("head", f"V{start}"), *fields.items()], align=True)


class Fields:
    """A structure at a pointer of the loop IR. Reading a field loads it, and setting one stores."""

    structure: Any
    pointer: Value

    def __init__(self, structure: Structure, pointer: Value, index: Value | int = 0) -> None:
        pointer = pointer.builder.offset(pointer, index * structure.itemsize)
        vars(self).update(structure=structure, pointer=pointer)

    def address(self, name: str) -> Value:
        return self.pointer.builder.offset(self.pointer, self.structure.fields[name][1])

    def __getattr__(self, name: str) -> Value:
        dtype, address = self.structure[name], self.address(name)
        return address.builder.load(address, 0, "ptr" if dtype == "P" else dtype.name)

    def __setattr__(self, name: str, x: Value | int) -> None:
        address = self.address(name)
        address.builder.store(address, 0, address.builder.value(x))


def filled(structure: Structure, **values: Any) -> np.ndarray[Any, Any]:
    """One structure, whose other fields are 0."""
    result = np.zeros((), structure)
    for name, value in values.items():
        result[name] = value
    return result


FREE_THREADED = "free-threading" in sys.version  # a build of Python that may run without the GIL
_HEAD = object.__basicsize__  # of every Python object. It ends with the object's type
LIST = _structure(_HEAD, length="i8", items="P")
METHOD = _structure(name="P", code="P", flags="i4", doc="P")
OBJECT = _structure(_HEAD - 8, type="P")
# Such a build counts the references of an object's own thread apart. `shared` ends in two flags.
COUNTS = _structure(12, local="u4", shared="i8") if FREE_THREADED else _structure(local="u4")
SCALAR = _structure(_HEAD, value="f8")  # a Python float, or where a NumPy scalar's value begins
ARRAY = _structure(_HEAD, data="P", rank="i4", shape="P", unread="2P", dtype="P", flags="i4")
C_CONTIGUOUS, F_CONTIGUOUS, OWNS_DATA, ALIGNED, WRITEABLE = 0x1, 0x2, 0x4, 0x100, 0x400
DTYPE = _structure(_HEAD, scalar_type="P", code="u2", byte_order="u1")  # `code` is kind and char

# The tuple that is the builtin's `self`. A call passes the first `count` inputs, and unless
# `direct` is None the code may write them. While the list `callers` holds anything, a call goes to
# the fallback, there to wait for its turn.
BOUND = _structure(
    tuple.__basicsize__, table="P", fallback="P", raiser="P", direct="P", callers="P", count="P"
)

N_IDLE, LINE = 16, 64  # places for idle frames, and the bytes of the cache line that each has
TABLE = _structure(
    entry="P",
    inputs="P",  # an INPUT for each, the arguments first
    outputs="P",  # an OUTPUT for each, the results first
    n_inputs="i8",
    n_results="i8",
    n_outputs="i8",
    single="i8",  # whether the one result is returned without a list
    silent="i8",  # whether None is returned, for want of results
    brief="i8",  # whether the call keeps the GIL
    arena="i8",  # bytes below a frame
    template="P",  # the slots of a new frame
    n_slots="i8",
    heap="P",  # the numbers of the slots that may hold memory to free
    n_heap="i8",
    took_last_call="i8",
    guarded="P",  # an idle frame, for callers that hold the GIL
    last_failure="3i8",  # of a call from C: a status and its two details
    apart=f"V{LINE}",  # so that threads which write `idle` leave the rest in each other's caches
    idle=f"{N_IDLE * LINE // 8}i8",  # frames between calls
)
# `slot` is the first in the frame, and `cell` the list that holds a shared value, or null.
_PORT = {"slot": "i8", "cell": "P", "rank": "i8", "shape": "P"}  # a length of -1 is any
# The array must have this dtype code and these flags, and its one element must be `guard` if
# `guard_bytes` is 4 or 8.
# Where `scalar_type` is set, a NumPy scalar of that type serves too, and so does a Python number
# that converts exactly: an int from `least` to `most`, or a float if `float_bytes` is 4 or 8.
INPUT = _structure(
    **_PORT,
    **{"code": "u2", "flags": "i4", "exclusive": "i8", "guard_bytes": "i8", "guard": "i8"},
    **{"scalar_type": "P", "least": "i8", "most": "i8", "float_bytes": "i8"},
)
OUTPUT = _structure(**_PORT, dtype="P", kind="i8", source="i8")  # `source`: the slot of an alias
# The slots of an input or output, as `ir.frame` numbers them. `held` is its array,
# or the value of an argument that came as a Python number.
PLACE = _structure(data="P", held="P", shape="i8")
