"""Printing to a stream that may not hold all of Unicode, such as a pipe on Windows."""

from __future__ import annotations

import sys
from typing import TextIO

_PLAIN = str.maketrans({"├": "|", "│": "|", "└": "`", "─": "-", "·": ".", "←": "<", "…": "..."})


def write(text: str, file: TextIO | None = None) -> None:
    """If the encoding lacks a character, trees are drawn in ASCII and names get escapes."""
    file = file or sys.stdout
    if encoding := getattr(file, "encoding", None):
        try:
            text.encode(encoding)
        except UnicodeEncodeError:
            text = text.translate(_PLAIN).encode(encoding, "backslashreplace").decode(encoding)
    if file is not None:  # pythonw.exe has no standard output
        file.write(text)
