"""Running a test in a process of its own, under a cap on time and memory."""

import functools
import os
import runpy
import signal
import subprocess
import sys
import tempfile
from ast import literal_eval
from pathlib import Path

import pytest

if sys.platform == "linux":
    import resource

_END = "<the end>"  # under Wine, a process that is killed has the exit status 0
needs_posix = pytest.mark.skipif(os.name != "posix", reason="needs fork, signals or mmap's flags")


@functools.cache
def _bytecode():
    return tempfile.TemporaryDirectory(prefix="tenfold-bytecode-")


def command(function, **arguments):
    """The command that calls a function of a test file. Its arguments must be literals."""
    function = getattr(function, "__wrapped__", function)
    place = function.__code__.co_filename, function.__name__
    return [sys.executable, "-X", "faulthandler", __file__, *place, repr(arguments)]


def run(function, seconds=180, gigabytes=4, environment=(), **arguments):
    """Call the function in a new process, and give what it printed."""
    settings = {
        "OPENBLAS_NUM_THREADS": "1",
        "MALLOC_ARENA_MAX": "2",  # each arena takes address space, which is what is capped
        "TENFOLD_NUM_THREADS": "2",
        # Compiling the modules anew would be most of each process's work.
        "PYTHONDONTWRITEBYTECODE": "",
        "PYTHONPYCACHEPREFIX": sys.pycache_prefix or _bytecode().name,
        "MEMORY_CAP": str(gigabytes << 30),
        **dict(environment),
    }
    with subprocess.Popen(
        command(function, **arguments),
        env=os.environ | settings,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        errors="replace",
        start_new_session=True,
    ) as process:
        try:
            output, _ = process.communicate(timeout=seconds)
        except subprocess.TimeoutExpired:
            os.killpg(process.pid, signal.SIGKILL) if os.name == "posix" else process.kill()
            output = f"{process.communicate()[0]}\nstill running after {seconds} s"
    assert process.returncode == 0, f"exit status {process.returncode}\n{output}"
    assert _END in output, f"the process ended early\n{output}"
    return output.replace(_END, "")


def isolated(test=None, **options):
    """Make a test run as `run` does. Its fixtures and parameters arrive as literals."""
    if test is None:
        return functools.partial(isolated, **options)

    @functools.wraps(test)
    def outside(**arguments):
        run(
            test,
            **options,
            **{k: str(v) if isinstance(v, Path) else v for k, v in arguments.items()},
        )

    return outside


def each(*cases):
    """Run every case, so that one failure hides no other."""
    errors = []
    for case in cases:
        try:
            case()
        except BaseException as error:  # pytest's own failures are no `Exception`
            error.add_note(f"in {getattr(case, '__name__', case)}")
            errors.append(error)
    if errors:
        raise BaseExceptionGroup(f"{len(errors)} of {len(cases)} cases failed", errors)


if __name__ == "__main__":
    if sys.platform == "linux":
        resource.setrlimit(resource.RLIMIT_AS, (int(os.environ["MEMORY_CAP"]),) * 2)
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job inherits "ignore"
    file, name, arguments = sys.argv[1:]
    function = runpy.run_path(file)[name]
    getattr(function, "__wrapped__", function)(**literal_eval(arguments))
    print(end=_END)
