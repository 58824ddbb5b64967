"""Race Tenfold against its peers: time to compile, time per call, and agreement of results.

Each measurement has its own process, first on an empty cache (cold), then on the cache that left
(warm). A process compiles one unrelated function before its clock starts, so nobody is charged for
imports or one-time set-up. For a PyMC model the clock starts once PyMC has built and differentiated
the graph, which no back end can change. Results are compared at the timed arguments and at others.
A ratio is the fastest agreeing peer's time over Tenfold's: above 1, Tenfold is ahead.
"""

import statistics
import tempfile
import time
from importlib import import_module
from pathlib import Path
from unittest import mock

import numpy as np
from contenders import CONTENDERS
from models import build_model
from processes import Failure, run_function
from timing import agree, seconds_per_call
from workloads import WORKLOADS

PYMC_MODES = {"tenfold": "TENFOLD", "pytensor-numba": "NUMBA", "pytensor-c": "CVM", "jax": "JAX"}
FIGURES = {"cold": ("s", 1), "warm": ("s", 1), "call": ("us", 1e6)}


def prepare_workload(name, contender):
    player = CONTENDERS[contender]()
    player.compile(lambda x: x - 1, [np.ones(3)], gradient=False)([np.ones(3)])()
    workload = WORKLOADS[name]
    program, arguments = workload.build(player.xp)
    return (lambda: player.compile(program, arguments, workload.gradient)), arguments


def prepare_model(name, contender):
    import pymc
    import pytensor
    from pymc.blocking import DictToArrayBijection

    if contender == "tenfold":
        import_module("tenfold.pymc")  # registers the mode

    mode = PYMC_MODES[contender]
    x = pytensor.tensor.vector()
    pytensor.function([x], x - 1, mode=mode)(np.ones(3))
    with pytensor.config.change_flags(mode="FAST_COMPILE"):
        model = build_model(name)
        start = model.initial_point(0)
    flat = DictToArrayBijection.map({v.name: start[v.name] for v in model.continuous_value_vars})
    point = flat.data + np.random.default_rng(0).uniform(-0.1, 0.1, flat.data.size)
    # PyMC builds the graph now, and its request to compile is replayed under the clock.
    with mock.patch("pymc.model.core.compile") as held_back:
        model.logp_dlogp_function(ravel_inputs=True, initial_point=start, mode=mode)

    def compile_():
        request = held_back.call_args
        function = pymc.pytensorf.compile(*request.args, **request.kwargs)
        function.trust_input = True  # as PyMC's own integrator sets it
        if contender == "jax":
            return lambda values: lambda: [np.asarray(result) for result in function(*values)]
        return lambda values: lambda: function(*values)

    return compile_, [point]


def work(section, name, contender, folder):
    for module in ("scipy.linalg", "scipy.special"):
        import_module(module)  # before the clock starts
    prepare = prepare_model if section == "pymc" else prepare_workload
    compile_, arguments = prepare(name, contender)
    began = time.perf_counter()
    bind = compile_()
    call = bind(arguments)
    first = call()
    compiled = time.perf_counter() - began
    [per_call] = seconds_per_call(call)
    for argument in arguments:
        argument *= 0.9
    np.savez(Path(folder, "results.npz"), *map(np.asarray, [*first, *bind(arguments)()]))
    return {"compile": compiled, "call": per_call}


def measure(section, name, contender, limit):
    """One contender's figures and results on one case."""
    runs, results = [], []
    with tempfile.TemporaryDirectory() as folder:
        for _ in range(2):
            runs.append(run_function(work, (section, name, contender, folder), folder, limit))
            with np.load(Path(folder, "results.npz")) as saved:
                results += saved.values()
    cold, warm = (run["compile"] for run in runs)
    call = min(run["call"] for run in runs)
    return {"cold": cold, "warm": warm, "call": call, "results": results}


def race(section, name, options):
    """Print one case's rows. Return its ratios, or None where no peer confirms Tenfold's answer."""
    rows = {}
    for contender in options.contenders:
        try:
            rows[contender] = row = measure(section, name, contender, options.limit)
        except Failure as failure:
            figures = str(failure)
        else:
            figures = "  ".join(
                f"{key} {row[key] * scale:9.2f} {unit}" for key, (unit, scale) in FIGURES.items()
            )
        print(f"{name:24}{contender:16}{figures}")
    ours = rows.pop("tenfold", None)
    if ours is None or not rows:
        return None
    peers = [peer for peer in rows.values() if agree(ours["results"], peer["results"])]
    if not peers:
        print(f"{name:24}RESULTS DIFFER from every peer's")
        return None
    ratios = {key: min(peer[key] for peer in peers) / ours[key] for key in FIGURES}
    print(f"{name:24}{'ratio':16}" + "  ".join(f"{k} {r:10.2f}x" for k, r in ratios.items()))
    return ratios | {"absent": len(options.contenders) - 1 - len(peers)}


def run(section, cases, options):
    """Race on each case. Return whether a peer confirmed every one of Tenfold's answers."""
    right = [ratios for name in cases if (ratios := race(section, name, options))]
    if not right:
        print(f"0 of {len(cases)} cases compared")
        return False
    means = {key: statistics.geometric_mean(r[key] for r in right) for key in FIGURES}
    print(
        f"{len(right)} of {len(cases)} cases right; geometric means: "
        + ", ".join(f"{key} {mean:.2f}x" for key, mean in means.items())
        + f"; worst call {min(r['call'] for r in right):.2f}x"
        + f"; {sum(r['absent'] for r in right)} peer runs failed or differed"
    )
    return len(right) == len(cases)
