"""Run checks that hold Tenfold to a figure of its own, with no peer.

A check takes a time limit for each of its processes, and yields a `Finding` for each row.
"""

from typing import NamedTuple

from processes import Failure

VERDICTS = {True: "pass", False: "FAIL", None: "note"}


class Finding(NamedTuple):
    subject: str
    figures: str
    passed: bool | None = None  # None where there is no target


def findings(check, limit):
    try:
        yield from check(limit)
    except Failure as failure:
        yield Finding("process", str(failure), False)


def run(checks, cases, options):
    """Print the rows of the named checks. Return whether all of them passed."""
    verdicts = []
    for name in cases:
        for subject, figures, passed in findings(checks[name], options.limit):
            print(f"{VERDICTS[passed]}  {name:16}{subject:28}  {figures}")
            if passed is not None:
                verdicts.append(passed)
    print(f"{sum(verdicts)} of {len(verdicts)} checks pass")
    return all(verdicts)
