"""Read the benchmarks' printed text back into figures.

A line such as `== pymc` names the section of the rows below it. Without one, rows up to the next
summary line are array programs if all of their names are, and PyMC models otherwise. A case that
appears again replaces its earlier rows, and lines of any other form are passed over.
"""

import re
from dataclasses import dataclass, field

from contenders import CONTENDERS
from workloads import WORKLOADS

HEADING = re.compile(r"== (\w+)$")
SUMMARY = re.compile(r"\d+ of \d+ (cases|models|checks) ")
ROW = re.compile(rf"(\w+) +({'|'.join(CONTENDERS)}|numba|ratio) +(.+)")
DIFFERENCE = re.compile(r"(\w+) +((?:RESULTS|POSTERIOR) DIFFER.*)")
FIGURE = re.compile(r"(cold|warm|call) +([\d.]+)(?: s| us|x)")
FINDING = re.compile(r"(pass|FAIL|note)  (\w+) +(.+?)  +(.+)")


@dataclass
class Case:
    """Compile times are in seconds and calls in microseconds, as printed."""

    times: dict[str, dict[str, float]] = field(default_factory=dict)  # by contender, then figure
    failures: dict[str, str] = field(default_factory=dict)
    ratios: dict[str, float] = field(default_factory=dict)


def blocks(text):
    """Yield each run of lines that belong together, with its section if a heading gave one."""
    section, lines = None, []
    for line in map(str.rstrip, text.splitlines()):
        if (heading := HEADING.match(line)) or SUMMARY.match(line):
            yield section, lines
            section, lines = heading and heading[1], []
        else:
            lines.append(line)
    yield section, lines


def read_cases(lines):
    cases = {}
    for line in lines:
        if row := ROW.match(line):
            name, contender, rest = row.groups()
            case = cases.setdefault(name, Case())
            figures = {key: float(value) for key, value in FIGURE.findall(rest)}
            if contender == "ratio":
                case.ratios = figures
            elif figures:
                case.times[contender] = figures
            else:
                case.failures[contender] = rest
        elif difference := DIFFERENCE.match(line):
            cases.setdefault(difference[1], Case()).failures["tenfold"] = difference[2]
    return cases


def section_of(cases):
    if any("numba" in case.times | case.failures for case in cases.values()):
        return "sampling"
    return "arrays" if cases.keys() <= WORKLOADS.keys() else "pymc"


def read(texts):
    """The races' cases by section and name, and the checks' (figures, verdict) by their subject."""
    races, findings = {"arrays": {}, "pymc": {}, "sampling": {}}, {}
    for text in texts:
        for section, lines in blocks(text):
            for verdict, check, subject, figures in (
                finding.groups() for finding in map(FINDING.match, lines) if finding
            ):
                findings[check, subject] = figures, verdict
            if section in (None, *races) and (cases := read_cases(lines)):
                races[section or section_of(cases)] |= cases
    for case in races["sampling"].values():  # this section prints no ratios for a case
        if len(case.times) == 2 and not case.failures:
            ours, theirs = case.times["tenfold"], case.times["numba"]
            case.ratios = {key: theirs[key] / ours[key] for key in ours}
    return {section: cases for section, cases in races.items() if cases}, findings
