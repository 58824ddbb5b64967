"""What a bug report should say of an installation, each fact as one text."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable
from importlib import metadata
from pathlib import Path

import scipy

from tenfold.compile import cache
from tenfold.native import system
from tenfold.native.runtime import thread_count
from tenfold.native.target import LLVM_VERSION, host

_SETTINGS = ("TENFOLD_", "OPENBLAS_", "MKL_NUM_", "OMP_NUM_", "VECLIB_")


def _versions(*packages: str) -> str:
    def version(package: str) -> str:
        try:
            return metadata.version(package)
        except metadata.PackageNotFoundError:
            return "(not installed)"

    return ", ".join(f"{package} {version(package)}" for package in packages)


def _cpu() -> str:
    return f"{host().cpu}, with {host().vector_bits}-bit vectors, as {host().triple}"


def _features() -> str:
    present = [name[1:] for name in host().features.split(",") if name.startswith("+")]
    return " ".join(present) or "those that the CPU's name implies"


def _cores() -> str:
    caches = (f"L{level} {size >> 10} KiB" for level, size in system.cache_sizes().items())
    return ", ".join([f"{system.usable_cores()} usable", f"{thread_count()} for a call", *caches])


def _blas() -> str:
    """SciPy's, since that is the one which compiled code calls."""
    built_with = scipy.show_config(mode="dicts")["Build Dependencies"]["blas"]
    return f"{built_with['name']} {built_with.get('version', '')}"


def _cache() -> str:
    name, sample = cache.key("check", os.getpid()), b"sample"
    cache.store(name, sample)
    works = cache.load(name) == sample
    if works:
        cache.discard(name)
    return str(cache.folder()) + ("" if works else " (unusable, so each process compiles anew)")


def _settings() -> str:
    stated = [f"{name}={text}" for name, text in os.environ.items() if name.startswith(_SETTINGS)]
    return " ".join(sorted(stated)) or "none"


FACTS: dict[str, Callable[[], str]] = {
    "Tenfold": lambda: f"{_versions('tenfold')}, in {Path(__file__).parents[1]}",
    "Python": lambda: sys.version,
    "System": system.description,
    "Libraries": lambda: _versions("numpy", "scipy", "llvmlite"),
    "Optional": lambda: _versions("pymc", "pytensor", "nutpie", "jax"),
    "LLVM": lambda: ".".join(map(str, LLVM_VERSION)),
    "CPU": _cpu,
    "CPU features": _features,
    "Cores": _cores,
    "BLAS": _blas,
    "Cache": _cache,
    "Environment": _settings,
}
