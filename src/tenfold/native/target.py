"""The machine that code is made for."""

from __future__ import annotations

import os
from functools import cache
from typing import NamedTuple

import llvmlite.binding as llvm

from tenfold.native import system

LLVM_VERSION = llvm.llvm_version_info
# What an x86-64 CPU may be without. Every 64-bit ARM CPU has all of these.
_FEATURE_OF = dict.fromkeys(("fma", "muladd"), "fma")
_FEATURE_OF |= dict.fromkeys(("floor", "ceil", "trunc", "rint"), "sse4.1")


class Target(NamedTuple):
    triple: str
    cpu: str
    features: str
    vector_bits: int

    @property
    def lacking(self) -> frozenset[str]:
        """The ops of the loop IR for which this CPU has no instruction."""
        features = self.features.split(",")
        return frozenset(op for op, needed in _FEATURE_OF.items() if f"-{needed}" in features)

    def machine(self, effort: int) -> llvm.TargetMachine:
        _initialize()
        return llvm.Target.from_triple(self.triple).create_target_machine(
            self.cpu, self.features, opt=effort, reloc="pic", codemodel="small", jit=True
        )


@cache
def _initialize() -> None:
    llvm.check_jit_execution()  # the loader would pass over a refusal, and the first call crash
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    llvm.initialize_native_asmparser()


def host() -> Target:
    """This machine. `TENFOLD_VECTOR_BITS` chooses another vector width, which any CPU can run."""
    target = _host()
    bits = os.environ.get("TENFOLD_VECTOR_BITS", str(target.vector_bits))
    if bits not in ("128", "256", "512"):
        raise ValueError(f"TENFOLD_VECTOR_BITS is 128, 256 or 512, not {bits!r}")
    return target._replace(vector_bits=int(bits))


@cache
def _host() -> Target:
    features = llvm.get_host_cpu_features()
    bits = 512 if features.get("avx512dq") else 256 if features.get("avx2") else 128
    triple = system.loadable(llvm.get_process_triple())
    return Target(triple, llvm.get_host_cpu_name(), features.flatten(), bits)
