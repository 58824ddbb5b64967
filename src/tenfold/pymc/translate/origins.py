"""The user's line for a node of PyTensor's: the innermost one outside the libraries beneath."""

from __future__ import annotations

import os
import sys
import sysconfig
import traceback
from collections.abc import Iterable
from functools import cache
from typing import Any

import pymc
import pytensor

import tenfold
from tenfold.graph.origin import Origin, here

_LIBRARIES = tuple(os.path.dirname(x.__file__ or "") + os.sep for x in (pymc, pytensor, tenfold))
_PATHS = sysconfig.get_paths()
_STANDARD = _PATHS["stdlib"] + os.sep
_INSTALLED = _PATHS["purelib"], _PATHS["platlib"]  # these may lie within the standard library


def noted_origin(node: Any) -> Origin | None:
    """From the frames that PyTensor noted as it made the node."""
    traces = vars(node.outputs[0].tag).get("trace")
    return _first_of_user(reversed(traces[0])) if traces else None


def caller() -> Origin:
    frames = traceback.walk_stack(sys._getframe())
    return _first_of_user((frame.f_code.co_filename, line) for frame, line in frames) or here()


def _first_of_user(frames: Iterable[Any]) -> Origin | None:
    return next((Origin(frame[0], frame[1]) for frame in frames if _is_users(frame[0])), None)


@cache
def _is_users(path: str) -> bool:
    standard = path.startswith((_STANDARD, "<frozen")) and not path.startswith(_INSTALLED)
    return not standard and not path.startswith(_LIBRARIES)
