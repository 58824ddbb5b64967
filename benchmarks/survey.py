"""A search for cliffs: whatever runs at less than half the speed of its peer.

  ops            every public op and its gradient, small and large, beside NumPy or SciPy
  distributions  every PyMC distribution, on both routes, beside Numba

A ratio is the peer's time over Tenfold's, on one thread. The exit status is 1 if a case fails.
"""

import argparse
import importlib
import os
import statistics
import sys
from fnmatch import fnmatch
from pathlib import Path

BEHIND = 0.5


def survey(cases):
    """Print each measure. Return the ratios, and the errors of the cases that gave none."""
    ratios, failures = {}, {}
    for name, case in cases.items():
        try:
            for what, ours, theirs in case():
                ratio = ratios[f"{name}: {what}"] = theirs / ours
                figures = f"{ours * 1e6:11.1f} us {theirs * 1e6:11.1f} us {ratio:8.2f}x"
                print(f"{name:50}{what:20}{figures}", flush=True)
        except Exception as error:  # each is reported, and counts in the exit status
            failures[name] = " ".join(repr(error).split())[:200]
            print(f"{name:50}FAILED: {failures[name]}", flush=True)
    return ratios, failures


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("section", choices=["ops", "distributions"])
    parser.add_argument("patterns", nargs="*", default=["*"], help="of names, such as 'sort*'")
    options = parser.parse_args()
    os.environ["TENFOLD_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"
    sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))  # for its tables
    cases = importlib.import_module(f"survey_{options.section}").cases()
    chosen = {k: case for k, case in cases.items() if any(fnmatch(k, p) for p in options.patterns)}
    if not chosen:
        parser.error("no case has such a name")
    ratios, failures = survey(chosen)
    behind = sorted((ratio, name) for name, ratio in ratios.items() if ratio < BEHIND)
    if ratios:
        mean = statistics.geometric_mean(ratios.values())
        print(f"{len(ratios)} measures, geometric mean {mean:.2f}x; {len(behind)} under {BEHIND}x")
    for ratio, name in behind:
        print(f"{ratio:8.3f}x  {name}")
    for name, error in failures.items():
        print(f"  failed  {name}: {error}")
    return int(bool(failures))


if __name__ == "__main__":
    sys.exit(main())
