"""A C function that knows its own data, for callers that pass none. It costs a tiny compile."""

from __future__ import annotations

from math import inf

from tenfold.ir.builder import CodeBuilder
from tenfold.native.executable import Executable
from tenfold.native.jit import Library, assemble


class ScalarClosure:
    """`double f(const double *x, int n)` at `address`, while this object lives.

    It gives the one number that `executable` computes from `x`. If that fails it gives minus
    infinity, and the executable keeps the error.
    """

    def __init__(self, executable: Executable) -> None:
        b = CodeBuilder("closure", ["ptr", "int32"], exported=True)
        run = b.constant(executable.runtime.library["expand"], "ptr")
        table, result = b.constant(executable.table.ctypes.data, "ptr"), b.stack("float64")
        status = b.call(run, [0, 1, b.parameters[0], result, table], "int64")
        with b.when(status.ne(0)):
            b.finish(b.constant(-inf, "float64"))
        b.finish(b.load(result, 0, "float64"))
        self.executable, self._library = executable, Library(assemble([b.function]))
        self.address = self._library["closure"]
