"""Turn saved benchmark output into the tables and the chart of docs/performance.md.

python benchmarks/run.py | tee bench.log
python benchmarks/report.py bench.log --chart docs/performance.svg
"""

import argparse
import statistics
from pathlib import Path

import logs

TITLES = {
    "arrays": "Array programs",
    "pymc": "PyMC log density and gradient",
    "sampling": "From model to posterior",
}
CONTENDERS = {
    "tenfold": "Tenfold",
    "pytensor-numba": "PyTensor, Numba",
    "pytensor-c": "PyTensor, C",
    "jax": "JAX",
    "numba": "nutpie, Numba",
}
FIGURES = {"call": "Call", "cold": "Cold", "warm": "Warm"}
RACE_TABLES = {
    "Microseconds per call:": ["call"],
    "Seconds to compile and make the first call, cold / warm:": ["cold", "warm"],
}
SAMPLING_TABLES = {"Seconds to compile and sample, cold / warm:": ["cold", "warm"]}


def table(header, rows, align="--:"):
    rule = ["---"] + [align] * (len(header) - 1)
    return "\n".join(
        "|" + "|".join(cell.replace("|", "\\|") for cell in row) + "|"
        for row in [header, rule, *rows]
    )


def number(value):
    if value == 0:  # the logs have two decimals
        return "<0.01"
    return f"{value:,.{2 if value < 10 else 1 if value < 100 else 0}f}"


def ratio(value):
    return f"**{number(value)}x**" if value < 1 else f"{number(value)}x"


def summary(races):
    rows = []
    for section, cases in races.items():
        right = [case.ratios for case in cases.values() if case.ratios]
        row = [TITLES[section], f"{len(right)} of {len(cases)}"]
        for key in FIGURES:
            values = [max(ratios[key], 0.005) for ratios in right if key in ratios]
            row.append(ratio(statistics.geometric_mean(values)) if values else "")
        calls = [ratios["call"] for ratios in right if "call" in ratios]
        rows.append([*row, ratio(min(calls)) if calls else ""])
    return table(["Geometric means", "Cases right", *FIGURES.values(), "Worst call"], rows)


def times(cases, keys):
    ran = {name for case in cases.values() for name in case.times | case.failures}
    contenders = [name for name in CONTENDERS if name in ran]

    def cell(case, contender):
        if contender in case.times:
            return " / ".join(number(case.times[contender][key]) for key in keys)
        return "failed" if contender in case.failures else ""

    rows = [
        [
            f"`{name}`",
            *(cell(case, contender) for contender in contenders),
            " / ".join(ratio(case.ratios[key]) for key in keys) if case.ratios else "none",
        ]
        for name, case in cases.items()
    ]
    return table(["Case", *(CONTENDERS[name] for name in contenders), "Ratio"], rows)


def remarks(cases):
    """The cases where Tenfold is not ahead, and the runs that failed."""
    lines = []
    for key in FIGURES:
        if behind := [f"`{name}`" for name, case in cases.items() if case.ratios.get(key, 2) <= 1]:
            lines.append(f"- Not ahead, {key}: {', '.join(behind)}.")
    for name, case in cases.items():
        lines += [f"- `{name}` on {CONTENDERS[who]}: {why}" for who, why in case.failures.items()]
    return "\n".join(lines)


def markdown(races, findings):
    parts = [summary(races)] if races else []
    for section, cases in races.items():
        parts.append(f"## {TITLES[section]}")
        for caption, keys in (SAMPLING_TABLES if section == "sampling" else RACE_TABLES).items():
            parts += [caption, times(cases, keys)]
        parts.append(remarks(cases))
    if findings:
        rows = [
            [f"`{check}`", subject, figures, "" if verdict == "note" else verdict.lower()]
            for (check, subject), (figures, verdict) in findings.items()
        ]
        parts += ["## Tenfold alone", table(["Check", "Case", "Measured", "Target"], rows, "---")]
    return "\n\n".join(filter(None, parts))


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("logs", nargs="+", type=Path, help="later files override earlier ones")
    parser.add_argument("--chart", type=Path, metavar="FILE", help="write the chart: .svg or .png")
    options = parser.parse_args()
    try:
        races, findings = logs.read(path.read_text(encoding="utf-8") for path in options.logs)
    except OSError as error:
        parser.error(str(error))
    if not races and (options.chart or not findings):
        parser.error("the files hold no rows of a race")
    print(markdown(races, findings))
    if options.chart:
        import chart

        chart.draw(races, TITLES, options.chart)


if __name__ == "__main__":
    main()
