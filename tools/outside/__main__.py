"""Run PyTensor's or PyMC's own manual and tests on Tenfold, and report what fails, by cause.

    python tools/outside manual CHECKOUT [PATTERN...] [--baseline FILE]
    python tools/outside tests CHECKOUT [PATH...] [--every N]

Each is run on the installed PyTensor too, in its Python mode, and only what works there counts.
The exit status is 1 if there is a wrong value or a crash. It needs `fork`.
"""

import argparse
import sys
from pathlib import Path

import manual
import suite


def main() -> int:
    parser = argparse.ArgumentParser(
        prog="outside", description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("what", choices=["manual", "tests"])
    parser.add_argument("checkout", type=Path, help="a source tree of PyTensor or PyMC")
    parser.add_argument("only", nargs="*", help="parts of pages' paths, or paths of tests")
    parser.add_argument("--baseline", type=Path, help="keeps the manual's results on PyTensor")
    parser.add_argument("--every", type=int, default=1, help="run about one test in this many")
    parser.add_argument("--seconds", type=float, default=60, help="of CPU, for each item")
    parser.add_argument("--verbose", action="store_true", help="list every failure")
    given = parser.parse_args()
    checkout = given.checkout.resolve()
    library = next((name for name in ("pytensor", "pymc") if (checkout / name).is_dir()), None)
    if library is None:
        parser.error(f"{checkout} has no folder named pytensor or pymc")
    if given.what == "manual":
        report = manual.run(checkout, library, given.only, given.baseline, given.seconds)
    else:
        report = suite.run(checkout, library, given.only, given.every, given.seconds)
    print(report.text(given.verbose))
    return int(report.is_alarming)


if __name__ == "__main__":
    sys.exit(main())
