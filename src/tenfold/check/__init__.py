"""`python -m tenfold check`: the facts of an installation, and then its trials.

Each title is printed before its work, so even a crash leaves its place in the report.
"""

from __future__ import annotations

import faulthandler
import os
import sys
import tempfile
import textwrap
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

from tenfold import console
from tenfold.check.facts import FACTS
from tenfold.check.trials import TRIALS
from tenfold.compile import cache
from tenfold.configuration import config

_MARGIN, _WIDTH = 18, 100


def run() -> bool:
    """Print the report, and give whether all is well."""
    faulthandler.enable(sys.__stderr__ or 2)
    faults = [title for title, fact in FACTS.items() if not _reported(title, fact)]
    console.write("\n")
    with _empty_cache(), config.change_flags(mode="FAST_RUN", floatX="float64"):
        for title, trial in TRIALS.items():
            if not _reported(title, partial(_timed, trial)):
                faults.append(title)
    console.write(f"\nFAILED: {', '.join(faults)}\n" if faults else "\nAll checks passed.\n")
    return not faults


@contextmanager
def _empty_cache() -> Iterator[None]:
    """So that the compiler runs, and the user's own entries stay as they are."""
    own = cache.folder()
    with tempfile.TemporaryDirectory(prefix="tenfold-check-") as folder:
        os.environ["TENFOLD_CACHE_DIR"] = folder
        try:
            yield
        finally:
            os.environ["TENFOLD_CACHE_DIR"] = str(own)


def _timed(trial: Callable[[], None]) -> str:
    began = time.perf_counter()
    trial()
    return f"ok ({time.perf_counter() - began:.2f} s)"


def _reported(title: str, work: Callable[[], str]) -> bool:
    console.write(title.ljust(_MARGIN))
    sys.stdout.flush()
    try:
        text = work()
    except Exception:  # any fault at all belongs in the report, and must not hide the others
        console.write("FAILED\n" + textwrap.indent(traceback.format_exc(), "    "))
        return False
    lines = textwrap.wrap(text, _WIDTH - _MARGIN, break_long_words=False, break_on_hyphens=False)
    console.write(("\n" + " " * _MARGIN).join(lines) + "\n")
    return True
