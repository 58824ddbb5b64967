"""The global settings under which PyMC runs on Tenfold, and needs no C compiler.

Emptying PyTensor's flag `cxx` for good would keep the compiler out, but would also turn a mode that
asks for C into Python, in silence. So it is emptied only where PyTensor turns to C unasked.
"""

from __future__ import annotations

import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import pytensor
import pytensor.graph.op
from pytensor.link.vm import VMLinker

from tenfold.pymc import trees
from tenfold.pymc.linker import TENFOLD
from tenfold.pymc.rebinding import replaced
from tenfold.pymc.versions import PYMC_5

_link = VMLinker.make_all
_C_LOOP = "pytensor.link.c.cvm"  # importing it runs the C compiler


@contextmanager
def on_tenfold() -> Iterator[None]:
    """Functions that state no mode get "TENFOLD", and those that state Python get no C."""
    with ExitStack() as changes:
        changes.enter_context(replaced(pytensor.config, "mode", TENFOLD))
        changes.enter_context(replaced(VMLinker, "make_all", _link_in_python))
        for exchange in trees.exchanges():
            changes.enter_context(replaced(*exchange))
        if PYMC_5:  # its variational inference and its Hessians turn on test values
            ops: Any = pytensor.graph.op
            in_python = _without_c()(ops.compute_test_value)
            changes.enter_context(replaced(ops, "compute_test_value", in_python))
        yield


def _link_in_python(linker: VMLinker, *args: Any, **kwargs: Any) -> Any:
    """PyMC states "FAST_COMPILE" for what it runs once, such as initial values.

    That mode's linker builds a loop in C which it never uses, and compiles inner graphs to C.
    """
    link = _link if linker.use_cloop else _without_c()(_link)
    return link(linker, *args, **kwargs)


@contextmanager
def _without_c() -> Iterator[None]:
    # If that module were imported now, it would lack its loop for the rest of the process.
    hidden = _C_LOOP not in sys.modules
    if hidden:
        sys.modules[_C_LOOP] = None  # type: ignore[assignment]  # PyTensor expects an ImportError
    try:
        with replaced(pytensor.config, "cxx", ""):
            yield
    finally:
        if hidden:
            del sys.modules[_C_LOOP]
