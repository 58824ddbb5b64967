"""Draw each case's ratios as bars from 1 on a log axis: to the left, a peer is faster."""

import matplotlib
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, NullLocator

AHEAD, BEHIND = "#2b6cb0", "#d1451b"
RACE_PANELS = {"call": "call", "cold": "cold compile"}
SAMPLING_PANELS = {"warm": "warm cache", "cold": "empty cache"}
TICKS = (0.01, 0.03, 0.1, 0.3, 1, 3, 10, 30, 100, 300, 1000)
LEAST = 0.005  # a ratio below this is printed as zero, which a log axis cannot show


def draw_panel(axes, ratios, bounds):
    """One bar for each ratio. None stands for a case that has no confirmed result."""
    axes.set_xscale("log")
    axes.set_xticks(TICKS)
    axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}x"))
    axes.xaxis.set_minor_locator(NullLocator())
    axes.set(xlim=bounds, ylim=(len(ratios) - 0.4, -0.6), axisbelow=True)
    axes.axvspan(bounds[0], 1, color=BEHIND, alpha=0.07, linewidth=0)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.grid(axis="x", color="0.9")
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    for row, ratio in enumerate(ratios):
        end = 1 if ratio is None else max(ratio, LEAST)
        behind = ratio is None or ratio < 1
        axes.barh(row, end - 1, left=1, height=0.7, color=BEHIND if behind else AHEAD)
        axes.annotate(
            "no result" if ratio is None else f"{ratio:.{2 if ratio < 10 else 0}f}",
            (end, row),
            xytext=(-3 if behind else 3, 0),
            textcoords="offset points",
            ha="right" if behind else "left",
            va="center",
            color=BEHIND if behind else "black",
            weight="bold" if behind else "normal",
        )


# The fixed salt and the absent date make equal figures give equal files.
@matplotlib.rc_context({"font.size": 9, "svg.hashsalt": "tenfold"})
def draw(races, titles, path):
    """Write the chart in the format that the path's suffix names."""
    heights = [len(cases) + 0.2 for cases in races.values()]
    figure = Figure(figsize=(9, 0.2 * sum(heights) + 0.6 * len(races) + 0.4), layout="constrained")
    grid = figure.subplots(len(races), 2, squeeze=False, sharey="row", height_ratios=heights)
    panels = {name: SAMPLING_PANELS if name == "sampling" else RACE_PANELS for name in races}
    shown = [1] + [
        max(case.ratios[key], LEAST)
        for section, cases in races.items()
        for case in cases.values()
        for key in panels[section]
        if case.ratios
    ]
    bounds = min(0.25, min(shown) / 2.5), max(shown) * 2
    for pair, (section, cases) in zip(grid, races.items()):
        first = next(iter(panels[section]))
        names = sorted(cases, key=lambda name: -cases[name].ratios.get(first, 0))
        for axes, (key, label) in zip(pair, panels[section].items()):
            draw_panel(axes, [cases[name].ratios.get(key) for name in names], bounds)
            axes.set_yticks(range(len(names)), names)
            axes.set_title(f"{titles[section]}: {label}", loc="left", weight="bold", size=9)
    figure.supxlabel("The fastest peer's time over Tenfold's. Left of 1x, the peer wins.", size=9)
    figure.savefig(path, metadata={"Date": None} if path.suffix == ".svg" else None)
