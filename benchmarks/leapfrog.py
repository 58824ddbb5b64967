"""Race the function that a sampler calls: a model's log density and gradient, with its data frozen.

Tenfold's and Numba's are the C pointers that each hands to nutpie, and JAX's is its own gradient,
jitted. *Ready* is the time from the finished model to that function, on an empty cache and without
imports. Each has one core, as a chain has when chains fill the machine.
"""

import contextlib
import ctypes
import statistics
import sys
import tempfile
import time
from functools import partial
from importlib import import_module
from unittest import mock

import numpy as np
from models import build_model
from processes import ONE_THREAD, Failure, run_function
from timing import seconds_per_call

POINTER = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_size_t, *[ctypes.c_void_p] * 4)


class Reported(BaseException):
    """Carries the figures out of a sampler, which is never let run."""


def through_nutpie(start_sampling, point, report):
    def capture(address, data, _owner):
        gradient, value = np.empty_like(point), np.empty(1)
        addresses = [array.ctypes.data for array in (point, gradient, value)]
        call = partial(POINTER(address), point.size, *addresses, data)
        raise Reported(report(call, lambda: [*value, *gradient]))

    try:
        with mock.patch("nutpie._lib.LogpFunc", capture):
            start_sampling()
    except Reported as reported:
        return reported.args[0]
    raise RuntimeError("nutpie was given no pointer")


def run_tenfold(model, point, report):
    import tenfold.pymc

    sample = partial(tenfold.pymc.sample, model=model, chains=1, cores=1, quiet=True)
    return through_nutpie(sample, point, report)


def run_numba(model, point, report):
    import nutpie

    sample = lambda: nutpie.sample(nutpie.compile_pymc_model(model), chains=1, progress_bar=False)
    return through_nutpie(sample, point, report)


def run_jax(model, point, report):
    import jax
    from pymc.model.transform.optimization import freeze_dims_and_data
    from pymc.sampling.jax import get_jaxified_graph

    names = [variable.name for variable in model.free_RVs]  # freezing changes their order
    with contextlib.suppress(NotImplementedError):  # for a model with initial values of its own
        model = freeze_dims_and_data(model)
    values = [model.rvs_to_values[model[name]] for name in names]
    shapes = model.eval_rv_shapes()
    shapes = [tuple(shapes[value.name]) for value in values]
    cuts = np.cumsum([np.prod(shape, dtype=int) for shape in shapes])[:-1]
    density = get_jaxified_graph(values, [model.logp()])
    parts = lambda x: [p.reshape(s) for p, s in zip(jax.numpy.split(x, cuts), shapes)]
    call = partial(
        jax.jit(jax.value_and_grad(lambda x: density(*parts(x))[0])), jax.device_put(point)
    )
    return report(lambda: call()[1].block_until_ready(), lambda: np.hstack(call()))


CONTENDERS = {"tenfold": run_tenfold, "numba": run_numba, "jax": run_jax}


def python_calls(call):
    events = []
    sys.setprofile(lambda frame, event, _: events.append(event))
    call()
    sys.setprofile(None)
    return events.count("call")


def work(name, contender):
    import tenfold.pymc

    for module in ("arviz", "nutpie", "tenfold.pymc.sampling"):  # before the clock starts
        import_module(module)
    with tenfold.pymc.install():  # so that nobody waits for Numba while the model is built
        model = build_model(name)
        start = model.initial_point(0)
    flat = np.hstack([start[model.rvs_to_values[rv].name].ravel() for rv in model.free_RVs])
    point = flat + np.random.default_rng(0).uniform(-0.1, 0.1, flat.size)
    began = time.perf_counter()

    def report(call, results):
        call()
        row = {"ready": time.perf_counter() - began, "results": [float(x) for x in results()]}
        [seconds] = seconds_per_call(call, batch=0.02)
        return row | {"call": seconds, "python": contender != "jax" and python_calls(call)}

    return CONTENDERS[contender](model, point, report)


def agree(ours, theirs):
    (value, *gradient), (expected, *slopes) = ours["results"], theirs["results"]
    scale = np.abs(slopes).max()
    return np.isclose(value, expected, 1e-7) and np.allclose(gradient, slopes, 1e-6, 1e-6 * scale)


def race(name, limit):
    """Print one model's rows. Return its ratio, or None where no peer confirms Tenfold's answer."""
    rows = {}
    for contender in CONTENDERS:
        try:
            with tempfile.TemporaryDirectory() as folder:
                row = run_function(work, (name, contender), folder, limit, **ONE_THREAD)
        except Failure as failure:
            print(f"{name:24}{contender:10}{failure}")
            continue
        rows[contender] = row
        figures = f"ready {row['ready']:7.2f} s  call {row['call'] * 1e6:10.1f} us"
        print(f"{name:24}{contender:10}{figures}{'  enters Python' if row['python'] else ''}")
    ours = rows.pop("tenfold", None)
    if not (peers := [peer for peer in rows.values() if ours and agree(ours, peer)]):
        print(f"{name:24}NO PEER CONFIRMS the results")
        return None
    ratio = min(peer["call"] for peer in peers) / ours["call"]
    print(f"{name:24}{'ratio':10}{ratio:.2f}x")
    return ratio


def run(cases, options):
    """Race on each model. Return whether a peer confirmed every one of Tenfold's answers."""
    ratios = [ratio for name in cases if (ratio := race(name, options.limit))]
    mean, worst = (statistics.geometric_mean(ratios), min(ratios)) if ratios else (0, 0)
    print(f"{len(ratios)} of {len(cases)} models right; call {mean:.2f}x, worst {worst:.2f}x")
    return len(ratios) == len(cases)
