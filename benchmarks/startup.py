"""What a process pays once: importing Tenfold, and compiling its first function.

The programs are text, so that nothing but NumPy is imported before their clocks start.
"""

import statistics
import tempfile

from checks import Finding
from processes import run_source

MOST_IMPORT_SECONDS = 0.15

IMPORT = """
import time, numpy
began = time.perf_counter()
import tenfold.tensor
print(time.perf_counter() - began)
"""

TWO_FUNCTIONS = """
import time, numpy, tenfold, tenfold.tensor as pt
def timed(program):
    began = time.perf_counter()
    x = pt.vector()
    tenfold.function([x], program(x))(numpy.ones(3))
    return time.perf_counter() - began
print([timed(lambda x: x - 1), timed(lambda x: x * 3)])
"""


def importing(limit):
    with tempfile.TemporaryDirectory() as folder:
        run_source(IMPORT, folder, limit)  # writes the bytecode
        seconds = statistics.median(run_source(IMPORT, folder, limit) for _ in range(7))
    figures = f"adds {seconds:.3f} s to NumPy's; at most {MOST_IMPORT_SECONDS} s"
    yield Finding("import tenfold.tensor", figures, seconds <= MOST_IMPORT_SECONDS)


def first_function(limit):
    runs = {"empty cache": [], "warm cache": []}
    for _ in range(3):
        with tempfile.TemporaryDirectory() as folder:
            for times in runs.values():
                times.append(run_source(TWO_FUNCTIONS, folder, limit))
    for cache, times in runs.items():
        first, second = map(statistics.median, zip(*times))
        yield Finding(
            cache, f"first {first:.3f} s, next {second:.3f} s: {first - second:.3f} s once"
        )
