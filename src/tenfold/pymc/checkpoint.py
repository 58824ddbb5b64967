"""A checkpoint's folder. Every later release must open what this writes.

Format 1, in JSON and in NumPy's archives, without pickles:

    checkpoint.json         The format, the run's settings, and the model as `likeness` describes it
    probes.npz              `positions`, with the model's `gradients` there and their `errors`
    chain-C/FFFFFFFFF.npz   The draws of chain C from number F on, tuning included: `positions`,
                            and a record of `statistics` for each
    lock                    Held through the system, which lets go however a process ends

A file gets its name only once it is whole and on the disk, and then never changes.
"""

from __future__ import annotations

import json
import os
import re
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any
from zipfile import BadZipFile

import filelock
import numpy as np

from tenfold.native import system
from tenfold.pymc.likeness import Likeness
from tenfold.pymc.nuts import Block

FORMAT = 1
_KIND = "tenfold checkpoint"
_MANIFEST, _PROBES = "checkpoint.json", "probes.npz"
_BLOCK = re.compile(r"\d{9,}\.npz")


class Checkpoint:
    """The draws of one run. Each chain's thread reads and writes only that chain's files."""

    def __init__(self, folder: Any) -> None:
        if not isinstance(folder, str | os.PathLike) or not os.fspath(folder):
            raise TypeError(f"checkpoint is the path of a folder, not {folder!r}")
        self.folder = Path(folder).expanduser().absolute()

    @contextmanager
    def held(self) -> Iterator[None]:
        """Keep other runs out."""
        if self.folder.exists() and not self.folder.is_dir():
            raise NotADirectoryError(f"checkpoint is a folder, but {self.folder} is a file")
        self.folder.mkdir(parents=True, exist_ok=True)
        lock = filelock.FileLock(self.folder / "lock")
        try:
            lock.acquire(timeout=0)
        except filelock.Timeout:
            raise RuntimeError(f"another run is using the checkpoint {self.folder}") from None
        try:
            yield
        finally:
            lock.release()

    def claim(self, likeness: Likeness, run: Mapping[str, Any], start: np.ndarray) -> bool:
        """Whether there are draws to go on from. Those of any other run are refused."""
        run = json.loads(json.dumps(run, default=_plain))
        manifest = self._manifest()
        chains = [files for folder in self.folder.glob("chain-*") if (files := _files(folder))]
        if not chains:
            probes: dict[str, Any] = likeness.probes(start)
            self._write(self.folder / _PROBES, lambda file: np.savez(file, **probes))
            manifest = {"kind": _KIND, "format": FORMAT, "run": run, "model": likeness.description}
            text = json.dumps(manifest, indent=1) + "\n"
            self._write(self.folder / _MANIFEST, lambda file: file.write(text.encode()))
            return False
        if manifest is None:
            raise ValueError(f"the checkpoint {self.folder} has draws, but has lost {_MANIFEST}")
        probes = _read(self.folder / _PROBES, "Restore it from a copy, or use another folder")
        fault = likeness.difference(manifest["model"], probes)
        if not fault and not likeness.explains(_block(max(chains, key=len)[-1])):
            fault = "another model or other data: the log density differs at its draws"
        if fault := fault or _other_setting(manifest["run"], run):
            raise ValueError(
                f"the checkpoint {self.folder} is of {fault}. It is unchanged; to fit this model "
                "afresh, name another folder"
            )
        return True

    def blocks(self, chain: int) -> Iterator[Block]:
        """Those that follow each other from the chain's first draw."""
        count, files = 0, _files(self.folder / f"chain-{chain}")
        for k, path in enumerate(files):
            if int(path.stem) != count:
                message = f"chain {chain} of the checkpoint lacks draw {count}, and goes on from it"
                warnings.warn(message, stacklevel=1)
                for stranded in reversed(files[k:]):
                    stranded.unlink()
                return
            block = _block(path)
            count += len(block.positions)
            yield block

    def append(self, chain: int, first: int, block: Block) -> None:
        columns = {
            name: x.astype(str) if x.dtype.hasobject else x for name, x in block.statistics.items()
        }
        layout = [(name, x.dtype, x.shape[1:]) for name, x in columns.items()]
        table = np.empty(len(block.positions), layout)
        for name, column in columns.items():
            table[name] = column
        path = self.folder / f"chain-{chain}" / f"{first:09}.npz"
        self._write(path, lambda file: np.savez(file, positions=block.positions, statistics=table))

    def _manifest(self) -> Any:
        path = self.folder / _MANIFEST
        if not path.exists():
            return None
        try:
            manifest = json.loads(path.read_bytes())
        except ValueError as error:
            raise ValueError(f"{path} is damaged, or is not Tenfold's: {error}") from error
        if not isinstance(manifest, dict) or manifest.get("kind") != _KIND:
            raise ValueError(f"{path} is not Tenfold's; give checkpoint another folder")
        if manifest.get("format") != FORMAT:
            raise ValueError(
                f"the checkpoint {self.folder} has format {manifest.get('format')}, and this "
                f"Tenfold reads format {FORMAT}; upgrade Tenfold"
            )
        return manifest

    def _write(self, path: Path, write: Callable[[IO[bytes]], Any]) -> None:
        unfinished = path.with_name("unfinished")  # one name, so that kills leave no litter
        try:
            path.parent.mkdir(exist_ok=True)
            with unfinished.open("wb") as file:
                write(file)
                file.flush()
                os.fsync(file.fileno())
            system.replace_file(unfinished, path)
            system.sync_folder(path.parent)
        except OSError as error:
            error.add_note(
                f"The checkpoint {self.folder} keeps the draws that were saved before. Once it "
                "can be written, the same call goes on from them."
            )
            system.remove_file(unfinished)
            raise


def _files(folder: Path) -> list[Path]:
    found = (path for path in folder.glob("*.npz") if _BLOCK.fullmatch(path.name))
    return sorted(found, key=lambda path: int(path.stem))


def _read(path: Path, remedy: str) -> dict[str, np.ndarray]:
    """An archive has a checksum for each array."""
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
            return dict(archive)
    except (BadZipFile, EOFError, ValueError, FileNotFoundError) as error:
        raise ValueError(f"the checkpoint's file {path} is damaged: {error}. {remedy}") from error


def _block(path: Path) -> Block:
    arrays = _read(path, "Delete it, and its chain goes on from the draws before it")
    table: Any = arrays["statistics"]
    columns = {name: table[name].copy() for name in table.dtype.names}
    texts = {name: x.astype(object) for name, x in columns.items() if x.dtype.kind == "U"}
    return Block(arrays["positions"], columns | texts)


def _plain(value: Any) -> Any:
    """A setting as JSON holds it. Of a function, that is the name."""
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    return getattr(value, "__name__", type(value).__name__)


def _other_setting(stored: Mapping[str, Any], present: Mapping[str, Any]) -> str | None:
    for name in sorted({*stored, *present}):
        before, now = stored.get(name), present.get(name)
        if before != now and not (name == "random_seed" and None in (before, now)):
            was, has = ("its default" if x is None else repr(x) for x in (before, now))
            return f"a run with other settings: {name} was {was}, and is now {has}"
    return None
