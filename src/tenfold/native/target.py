"""The machine that code is made for."""

from __future__ import annotations

import os
from collections.abc import Mapping
from functools import cache
from typing import NamedTuple

import llvmlite.binding as llvm

from tenfold.native import neon, system

LLVM_VERSION = llvm.llvm_version_info
_ARM = "aarch64", "arm64"
# What an x86-64 CPU may be without. Every 64-bit ARM CPU has all of these.
_FEATURE_OF = dict.fromkeys(("fma", "muladd"), "fma")
_FEATURE_OF |= dict.fromkeys(("floor", "ceil", "trunc", "rint"), "sse4.1")
_ON_ARM_ALONE = frozenset(("maximum", "minimum", "at_least", "at_most"))


class Target(NamedTuple):
    """`vector_bits` is the width that code is shaped for, as if there were sixteen such registers.

    NEON has 32 of 128 bits, so there a vector is a pair of them. One instruction loads or stores a
    pair, and it takes that many sums in flight to keep two to four units of arithmetic busy.
    """

    triple: str
    cpu: str
    features: str
    vector_bits: int

    @classmethod
    def of(cls, triple: str, cpu: str, features: Mapping[str, bool]) -> Target:
        """From what a CPU and its system report."""
        bits = 512 if features.get("avx512dq") else 256 if features.get("avx2") else 128
        if triple.startswith(_ARM):
            # The CPU's name may imply SVE, which a virtual machine or a kernel can have turned off.
            bits, features = 2 * neon.REGISTER_BITS, {"sve": False, **features}
        flags = ",".join("-+"[present] + name for name, present in sorted(features.items()))
        return cls(triple, cpu, flags, bits)

    @property
    def is_arm(self) -> bool:
        return self.triple.startswith(_ARM)

    @property
    def lacking(self) -> frozenset[str]:
        """The ops of the loop IR for which this CPU has no instruction."""
        features = self.features.split(",")
        absent = frozenset(op for op, needed in _FEATURE_OF.items() if f"-{needed}" in features)
        return absent if self.is_arm else absent | _ON_ARM_ALONE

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
    triple = system.loadable(llvm.get_process_triple())
    return Target.of(triple, llvm.get_host_cpu_name(), llvm.get_host_cpu_features())
