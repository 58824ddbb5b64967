"""Machine code: making it from loop IR, and loading it into this process."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from functools import cache
from typing import Any, NamedTuple

import llvmlite.binding as llvm

from tenfold.ir.core import Procedure
from tenfold.native.emit import Module
from tenfold.native.locks import llvm_lock
from tenfold.native.symbols import address_of
from tenfold.native.target import Target, host

_machine = cache(Target.machine)


class Code(NamedTuple):
    """A relocatable object file, and the symbols that it needs."""

    image: bytes
    symbols: tuple[str, ...]


def assemble(functions: Sequence[Procedure] | Module, target: Target | None = None) -> Code:
    """Compile exported functions and all that they call.

    The IR is optimized and vectorized already, so only LLVM's code generator runs.
    """
    target = target or host()
    module = functions if isinstance(functions, Module) else Module(functions, target=target)
    with llvm_lock:
        machine = _machine(target, 0 if module.quick else 1)
        header = f'target triple = "{target.triple}"\ntarget datalayout = "{machine.target_data}"\n'
        # A context of its own, because a context never frees the constants made in it.
        with (
            llvm.create_context() as context,
            llvm.parse_assembly(header + module.text, context) as parsed,
            nullcontext() if target.is_arm else _indices_as_written(),
        ):
            return Code(machine.emit_object(parsed), tuple(module.symbols))


@contextmanager
def _indices_as_written() -> Iterator[None]:
    """Leave out LLVM's strength reduction of loops, which takes a quarter of its time.

    An x86 address scales its index for free, and no benchmark's call gained by the pass. The option
    is the whole process's, and Numba shares this LLVM, so it is put back.
    """
    llvm.set_option("", "-disable-lsr=true")
    try:
        yield
    finally:
        llvm.set_option("", "-disable-lsr=false")


class Library:
    """Loaded code, which is freed with this object. `library[name]` is a function's address."""

    def __init__(self, code: Code, runtime: Any = None) -> None:
        """`runtime[name]` is the address of the symbol "runtime.<name>"."""
        addresses = {}
        for symbol in code.symbols:
            prefix, _, name = symbol.partition(".")
            addresses[symbol] = runtime[name] if prefix == "runtime" else address_of(symbol)
        with llvm_lock:
            for name, address in addresses.items():
                llvm.add_symbol(f"tenfold.{name}", address)
            machine = host()._replace(cpu="", features="").machine(0)  # enough to load with
            # Code reaches its constants by 32-bit offsets. llvmlite's memory manager puts all the
            # sections in one mapping, where LLVM's own may leave gigabytes between them.
            with llvm.parse_assembly("") as empty:
                self._engine = llvm.create_mcjit_compiler(empty, machine, use_lmm=True)
                self._engine.remove_module(empty)  # or it would be compiled
            self._engine.add_object_file(llvm.ObjectFileRef.from_data(code.image))
            self._engine.finalize_object()

    def __getitem__(self, name: str) -> int:
        with llvm_lock:
            address = int(self._engine.get_function_address(name))
        if not address:
            raise KeyError(f"the code exports no function {name!r}")
        return address
