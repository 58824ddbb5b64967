"""The sweep of tails: log densities and log CDFs with their slopes, on both routes, against mpmath.

One model holds all the forms of a distribution, each with parameters of its own, so that a route
compiles once. One form at a time moves into a tail while the others stay in the bulk.

    python tests/tail_sweep.py [NAME ...]            what is wrong, with the numbers
    python tests/tail_sweep.py --write [NAME ...]    also renew those rows of lost_tails.txt
"""

import argparse
import ctypes
import logging
import warnings
from functools import cache
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
from mpmath import mp
from nutpie import _lib
from pymc.exceptions import SamplingError
from pymc.pytensorf import gradient, rewrite_pregrad
from pytensor.graph.replace import graph_replace
from tail_cases import CASES, TAILS

import tenfold.pymc
from tenfold.graph.passes import collection_paused

RELATIVE, ABSOLUTE = 1e-6, 1e-8
FORMS = ("density", "logcdf", "logccdf", "censored", "from", "up to", "between")  # three truncated
TABLE = Path(__file__).with_name("lost_tails.txt")
RELEASE = pm.__version__.split(".")[0]

_LOGP = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_size_t, *[ctypes.c_void_p] * 4)


class Place(NamedTuple):
    release: str
    name: str
    form: str
    route: str
    tail: str


def linked(case, library, raw):
    links = {"x": lambda x: x, "e": library.exp, "s": library.sigmoid}
    return [links[link](raw[k]) for k, link in enumerate(case.links)]


def values_of(case, form):
    """A log CDF is read where neither it nor its complement is certain."""
    values = {"density": case.data + case.ends, "logccdf": case.data[:2]}.get(form, case.data)
    return values[-1:] if case.scalar and form != "density" else values


def bounds_of(case, form):
    return None if form == "up to" else case.data[0], None if form == "from" else case.data[-1]


def add_form(case, form, raw):
    values = np.array(values_of(case, form))
    values = values[0] if len(values) == 1 else values
    if form in ("density", "logcdf", "logccdf"):
        function = pm.logp if form == "density" else getattr(pm, form)
        given = [x.type() for x in raw]  # PyMC may copy the graph, and the model's variable with it
        term = function(case.make(*linked(case, pt, given)), values)
        pm.Potential(form, graph_replace(term, dict(zip(given, raw))))
    else:
        kind = pm.Censored if form == "censored" else pm.Truncated
        kind(form, case.make(*linked(case, pt, raw)), *bounds_of(case, form), observed=values)


def model_of(case, forms):
    """The model, and those of `forms` that PyMC has for this distribution."""
    kept = []
    with pm.Model() as model:
        start = np.tile(case.points[0], (len(forms), 1)).astype(float)
        raw = pm.Flat("raw", shape=start.size, initval=start.ravel())
        for form in forms:
            first = len(kept) * len(case.links)
            try:
                add_form(case, form, [raw[first + k] for k in range(len(case.links))])
            except NotImplementedError:
                if form == "density":
                    raise
                if form == "logcdf":  # the later forms are made of it
                    break
            else:
                kept.append(form)
    return model, kept, start


def exact_log(case, form, at):
    """`at(x)` is the exact form at the parameters."""
    values = values_of(case, form)
    if form in ("density", "logcdf", "logccdf"):
        return mp.fsum(mp.log(at(x)[FORMS.index(form)]) for x in values)
    lower, upper = bounds_of(case, form)
    step = int(isinstance(case.data[0], int))  # a bound on counts is itself included
    if form == "censored":
        ends = {lower: at(lower)[1], upper: at(upper - step)[2]}
        return mp.fsum(mp.log(ends.get(x, at(x)[0])) for x in values)
    low = (0, 0, 1) if lower is None else at(lower - step)
    high = (0, 1, 0) if upper is None else at(upper)
    mass = high[1] - low[1] if low[1] < 0.5 else low[2] - high[2]
    return mp.fsum(mp.log(at(x)[0] / mass) for x in values)


def exact_results(case, forms):
    """For each form and tail, the value followed by the slopes."""

    @cache
    def at(x, point):
        return case.exact(np.frompyfunc(mp.mpf, 1, 1)(x), *linked(case, mp, point))

    def results(form, point):
        def moved(k, step):
            there = tuple(mp.mpf(x) + step * (j == k) for j, x in enumerate(point))
            return exact_log(case, form, lambda x: at(x, there))

        h = mp.mpf("1e-25")
        value = moved(0, 0)
        found = np.array([value, *((moved(k, h) - value) / h for k in range(len(point)))], float)
        assert np.isfinite(found).all(), (form, point)
        return found

    with mp.workdps(70):
        return {(f, t): results(f, point) for f in forms for t, point in zip(TAILS, case.points)}


def through_the_mode(model, positions):
    density = model.logp()
    outputs = [density, gradient(rewrite_pregrad(density), model.value_vars)]  # as `dlogp` does
    function = model.compile_fn(outputs, inputs=model.value_vars, mode="TENFOLD")
    return [function({"raw": position}) for position in positions]


class _Captured(Exception):
    """Stops the sampler, and carries the results."""


def through_the_sampler(model, positions):
    def capture(address, data, _owner):
        results = [(np.full(1, np.nan), np.full_like(x, np.nan)) for x in positions]
        for x, (value, slopes) in zip(positions, results):
            _LOGP(address)(x.size, *(y.ctypes.data for y in (x, slopes, value)), data)
        raise _Captured([(value[0], slopes) for value, slopes in results])

    quiet = {"progressbar": False, "compute_convergence_checks": False, "random_seed": 1}
    try:
        with mock.patch.object(_lib, "LogpFunc", capture):
            tenfold.pymc.sample(1, tune=1, chains=1, model=model, init="adapt_diag", **quiet)
    except _Captured as captured:
        return captured.args[0]
    except SamplingError:  # not finite in the bulk
        return [(np.nan, np.full_like(x, np.nan)) for x in positions]
    raise AssertionError("the model did not reach nutpie")


ROUTES = {"mode": through_the_mode, "sampler": through_the_sampler}


@collection_paused()  # graphs are many small objects
def sweep(name, forms=FORMS):
    """What is wrong: for each place, the value and slopes found, and the exact ones."""
    case = CASES[name]
    model, forms, start = model_of(case, [form for form in forms if form not in case.skipped])
    exact = exact_results(case, forms)
    bulk = sum(exact[form, "bulk"][0] for form in forms)
    positions = []
    for form, tail in exact:
        position = start.copy()
        position[forms.index(form)] = case.points[TAILS.index(tail)]
        positions.append(position.ravel())
    wrong = {}
    for route, run in ROUTES.items():
        for (form, tail), (total, slopes) in zip(exact, run(model, positions), strict=True):
            value = total - (bulk - exact[form, "bulk"][0])
            found = np.array([value, *slopes.reshape(start.shape)[forms.index(form)]])
            if not np.allclose(found, exact[form, tail], RELATIVE, ABSOLUTE):
                wrong[Place(RELEASE, name, form, route, tail)] = found, exact[form, tail]
    if len(forms) > 1 and any(place.tail == "bulk" for place in wrong):  # one spoils the others
        return {place: both for form in forms for place, both in sweep(name, [form]).items()}
    return wrong


def lost_tails():
    """The places that the table lists."""
    lines = [line for line in TABLE.read_text().splitlines() if not line.startswith("#")]
    rows = [[cell.strip().split(", ") for cell in line.split("|")] for line in lines]
    return {
        Place(release, name, form, route, tail)
        for releases, names, forms, routes, tails in rows
        for release in releases
        for name in names
        for form in forms
        for route in routes
        for tail in tails
    }


def write_table(places):
    """Rows that differ in one column are joined."""
    orders = [sorted({place.release for place in places}), list(CASES), FORMS, list(ROUTES), TAILS]
    rows = {tuple((order.index(x),) for order, x in zip(orders, place)) for place in places}
    for column in (4, 3, 0, 2):
        joined = {}
        for row in sorted(rows):
            joined.setdefault((row[:column], row[column + 1 :]), []).extend(row[column])
        rows = {(*before, tuple(cell), *after) for (before, after), cell in joined.items()}
    lines = [line for line in TABLE.read_text().splitlines() if line.startswith("#")]
    for row in sorted(rows, key=lambda row: (row[1], row[2], row)):
        cells = [", ".join(order[k] for k in cell) for order, cell in zip(orders, row)]
        lines.append("{:4} | {:28} | {:33} | {:13} | {}".format(*cells))
    TABLE.write_text("\n".join(lines) + "\n")


def main():
    parser = argparse.ArgumentParser(description="Print the tails that are wrong.")
    parser.add_argument("names", nargs="*", metavar="NAME", default=list(CASES))
    parser.add_argument("--write", action="store_true", help=f"renew their rows in {TABLE.name}")
    arguments, places = parser.parse_args(), set()
    warnings.simplefilter("ignore")
    logging.getLogger("pymc").setLevel(logging.WARNING)
    for name in arguments.names:
        with pytensor.config.change_flags(mode="FAST_COMPILE", cxx=""):
            wrong = sweep(name)
        places |= wrong.keys()
        for place, both in sorted(wrong.items(), key=lambda item: item[0][2::2]):
            found, exact = (" ".join(f"{x:.8g}" for x in numbers) for numbers in both)
            print(*place[1:], f"{found} for {exact}", sep=" | ", flush=True)
    if arguments.write:
        kept = {x for x in lost_tails() if x.release != RELEASE or x.name not in arguments.names}
        write_table(kept | places)


if __name__ == "__main__":
    main()
