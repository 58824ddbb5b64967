"""Running others' code in a child process: offline, against the clock, and free to crash."""

import os
import pickle
import signal
import sys
import tempfile
import traceback
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from report import CRASH, SLOW

# PyTensor with no compiler at all.
PYTHON_FLAGS = "linker=vm,cxx=,optimizer_excluding=fusion"
_TIMERS = (signal.ITIMER_PROF, signal.ITIMER_VIRTUAL, signal.ITIMER_REAL)


class OutOfTime(BaseException):
    """No `Exception`, so that the code in hand does not catch it."""


def _refuse_network(event: str, arguments: tuple[Any, ...]) -> None:
    addressed = event in ("socket.connect", "socket.sendto") and isinstance(arguments[1], tuple)
    if addressed or event in ("urllib.Request", "socket.getaddrinfo", "socket.gethostbyname"):
        raise OSError("the network is not used here")


def _interrupt(*_: Any) -> None:
    raise OutOfTime


@contextmanager
def limited(seconds: float) -> Iterator[None]:
    """Raise `OutOfTime` after this much CPU time. Code that ignores it, or sleeps, is killed."""
    signal.signal(signal.SIGPROF, _interrupt)
    for timer, factor in zip(_TIMERS, (1, 3, 50)):
        signal.setitimer(timer, factor * seconds)
    try:
        yield
    finally:
        for timer in _TIMERS:
            signal.setitimer(timer, 0)


def in_child(work: Callable[[], Iterable[Any]]) -> tuple[list[Any], str | None]:
    """What `work` yields in a silent child process, and why that ended early, if it did."""
    sys.stdout.flush()
    with tempfile.TemporaryFile() as journal:
        if not (child := os.fork()):
            _serve(work, journal)
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        results, end = [], journal.seek(0, os.SEEK_END)
        journal.seek(0)
        while journal.tell() < end:
            results.append(pickle.load(journal))
    if status == 0:
        return results, None
    return results, SLOW if -status in (signal.SIGVTALRM, signal.SIGALRM) else CRASH


def _serve(work: Callable[[], Iterable[Any]], journal: Any) -> None:
    errors, status = os.fdopen(os.dup(2), "w"), 1
    try:
        for stream in range(3):
            os.dup2(os.open(os.devnull, os.O_RDWR), stream)
        sys.addaudithook(_refuse_network)
        for result in work():
            journal.write(pickle.dumps(result))
            journal.flush()
        status = 0
    except BaseException:  # the child must never return into its parent's code
        traceback.print_exc(file=errors)
        errors.flush()
    finally:
        os._exit(status)
