"""Tenfold's benchmarks. Save what this prints, and report.py makes tables and a chart of it.

  arrays     array programs against PyTensor (Numba, C) and JAX: cold and warm compile, call
  pymc       the same for the log density and gradient of PyMC models
  sampling   from a PyMC model to its posterior, against nutpie on Numba
  unusual    the function that a sampler calls, against Numba and JAX: models off the common path
  redundant  the same, for models whose data has structure
  heavy      the same, for models that are bound by arithmetic and memory
  cliffs     array programs off the common path, against NumPy and SciPy
  workflow   a modeller's round of prior, fit, predictions and refits, against nutpie on Numba
  own        import time, first function, symbolic lengths and threads (about a minute)
  large      a graph of 100,000 ops

The exit status is 1 if one of Tenfold's answers is wrong or unconfirmed, or a check fails.
"""

import argparse
import importlib.util
import sys
from functools import partial

import checks
import cliffs
import leapfrog
import race
import sampling
import workflow
from contenders import CONTENDERS
from large import deep_graph
from lengths import symbolic_lengths
from models import KINDS, MODELS
from startup import first_function, importing
from threads import two_threads
from workloads import WORKLOADS

OWN = {
    "import": importing,
    "first_function": first_function,
    "lengths": symbolic_lengths,
    "threads": two_threads,
}
LARGE = {"deep_graph": deep_graph}

# Each section's cases, and the function that runs some of them.
SECTIONS = {
    "arrays": (WORKLOADS, partial(race.run, "arrays")),
    "pymc": (MODELS, partial(race.run, "pymc")),
    "sampling": (sampling.CASES, sampling.run),
    **{kind: (names, leapfrog.run) for kind, names in KINDS.items()},
    "cliffs": (cliffs.CASES, cliffs.run),
    "workflow": (workflow.CASES, workflow.run),
    "own": (OWN, partial(checks.run, OWN)),
    "large": (LARGE, partial(checks.run, LARGE)),
}


def select(names, parser):
    """The cases that the names stand for, by section."""
    chosen = {}
    for name in names:
        found = [
            (section, case)
            for section, (cases, _) in SECTIONS.items()
            for case in cases
            if name in (section, case, f"{section}/{case}")
        ]
        if not found:
            parser.error(f"no section or case is named {name!r}; --list shows them")
        for section, case in found:
            chosen.setdefault(section, {})[case] = None
    return {section: list(cases) for section, cases in chosen.items()}


def require_packages(sections, contenders, parser):
    peers = [contender.partition("-")[0] for contender in contenders]
    needs = {"arrays": peers, "pymc": [*peers, "pymc"]}
    needs |= dict.fromkeys(["sampling", "workflow"], ("pymc", "nutpie"))
    needs |= dict.fromkeys(KINDS, ("pymc", "nutpie", "jax"))
    for section in sections:
        for package in needs.get(section, ()):
            if not importlib.util.find_spec(package):
                parser.error(f"{package} is not installed; `make bench` installs the peers")


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument(
        "names", nargs="*", metavar="NAME", help="SECTION, CASE or SECTION/CASE (default: all)"
    )
    parser.add_argument(
        "--contenders",
        type=lambda text: list(dict.fromkeys(text.split(","))),
        default=list(CONTENDERS),
        help=f"for arrays and pymc (default: {','.join(CONTENDERS)})",
    )
    parser.add_argument("--limit", type=int, default=240, help="seconds for one process")
    parser.add_argument("--list", action="store_true", help="name the cases, and run none")
    options = parser.parse_intermixed_args()
    if unknown := [name for name in options.contenders if name not in CONTENDERS]:
        parser.error(f"no contender is named {unknown[0]!r}; choose from {', '.join(CONTENDERS)}")
    chosen = select(options.names or SECTIONS, parser)
    if options.list:
        print("\n".join(f"{section}: {' '.join(cases)}" for section, cases in chosen.items()))
        return 0
    require_packages(chosen, options.contenders, parser)
    sys.stdout.reconfigure(line_buffering=True)
    passed = True
    for section, cases in chosen.items():
        print(f"== {section}")
        passed &= SECTIONS[section][1](cases, options)
    return int(not passed)


if __name__ == "__main__":
    sys.exit(main())
