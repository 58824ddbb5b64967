"""The disk cache, which can cost a recompile but never give a wrong answer or block.

An entry is one file: a checksum over its key and contents, then the contents. It is written under
another name and renamed, so nobody waits on a lock or sees half of one. `python -m tenfold
clear-cache` empties the cache.
"""

from __future__ import annotations

import hashlib
import logging
import os
import pickle
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import TypeVar

import numpy as np
import scipy

from tenfold.native import system
from tenfold.native.target import LLVM_VERSION, host

LARGEST_SIZE = 512 << 20
_SUFFIXES = (".entry", ".partial")
_Kept = TypeVar("_Kept")
_log = logging.getLogger("tenfold")


def folder() -> Path:
    return Path(os.environ.get("TENFOLD_CACHE_DIR") or system.cache_folder())


@cache
def _compiler() -> str:
    digest = hashlib.sha256()
    folders = [os.path.dirname(os.path.dirname(__file__))]
    for folder in folders:  # by hand, which is quicker than sorting what `Path.rglob` gives
        for name, entry in sorted((entry.name, entry) for entry in os.scandir(folder)):
            if name.endswith(".py"):
                digest.update(Path(entry).read_bytes())
            elif name != "__pycache__" and entry.is_dir():
                folders.append(entry.path)
    versions = sys.version, np.__version__, scipy.__version__, LLVM_VERSION
    blas = scipy.show_config("dicts")["Build Dependencies"]["blas"]  # whose integers vary in width
    return f"{digest.hexdigest()} {versions} {blas}"


def key(*parts: object) -> str:
    """A key over `parts`, and over the compiler, its libraries and the CPU."""
    return hashlib.sha256(repr((_compiler(), host(), parts)).encode()).hexdigest()


def _checksum(name: str, contents: bytes) -> bytes:
    return hashlib.sha256(name.encode() + contents).digest()


def load(name: str) -> bytes | None:
    path = folder() / f"{name}.entry"
    try:
        with path.open("rb") as file:
            status, raw = os.fstat(file.fileno()), file.read()
    except OSError as error:
        _log.debug("cache miss: %s", error)
        return None
    # An entry is machine code, so only the user's own counts.
    trusted = system.is_private(status)
    return raw[32:] if trusted and raw[:32] == _checksum(name, raw[32:]) else None


def store(name: str, contents: bytes) -> None:
    """Keep an entry if the folder allows it. A compile does not fail for want of a cache."""
    root = folder()
    try:
        root.mkdir(mode=0o700, parents=True, exist_ok=True)
        # Not by `tempfile`, which on Windows tries name after name in a folder that refuses it.
        partial = root / f"{os.urandom(8).hex()}.partial"
        partial.touch(mode=0o600, exist_ok=False)
        try:
            partial.write_bytes(_checksum(name, contents) + contents)
            system.replace_file(partial, root / f"{name}.entry")
        finally:
            system.remove_file(partial)
        # Listing the folder is slow, so it is done about once for each sixteenth of the limit.
        if int(name[:8], 16) / 2**32 < 16 * len(contents) / LARGEST_SIZE:
            trim(LARGEST_SIZE * 3 // 4)
    except OSError as error:
        _log.info("compiled code was not cached: %s", error)


def discard(name: str) -> None:
    system.remove_file(folder() / f"{name}.entry")


def fetched(name: str, make: Callable[[], _Kept]) -> _Kept:
    """What the entry holds, which is made and stored if there is none."""
    stored = load(name)
    kept: _Kept = make() if stored is None else pickle.loads(stored)
    if stored is None:
        store(name, pickle.dumps(kept))
    return kept


def trim(size: int) -> int:
    """Remove the oldest entries until `size` bytes are left. Gives the number removed."""
    paths = [path for suffix in _SUFFIXES for path in folder().glob("*" + suffix)]
    entries = sorted(((path.stat(), path) for path in paths), key=lambda pair: -pair[0].st_mtime)
    total = removed = 0
    for status, path in entries:
        total += status.st_size + 1
        if total > size:
            removed += system.remove_file(path)
    return removed
