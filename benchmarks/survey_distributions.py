"""The log density and gradient of every PyMC distribution, on both routes, beside Numba's.

The distributions are those of the tests' table. Each has two unknown parameters and many observed
values. Numba's time is that of a PyTensor function, so it holds a few microseconds of overhead.
"""

import ctypes
import importlib.util
import warnings
from functools import partial

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import timing
from modelling.test_distributions import CASES
from pytensor.graph import graph_replace

import tenfold.pymc
from tenfold.compile.pointer import c_function
from tenfold.pymc.density import Density
from tenfold.pymc.starts import Start

OBSERVED = 1000
SINGLE = {"CAR", "ICAR", "KroneckerNormal", "MatrixNormal", "LKJCholeskyCov", "LKJCorr", "Wishart"}
POINTER = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_size_t, *[ctypes.c_void_p] * 4)


def model_of(name):
    make, values = CASES[name]
    with pm.Model() as model:
        a, b = pt.dscalars("a", "b")  # PyMC would clone random variables as it derives a density
        variable = make(pt.sigmoid(a), 1 + pt.exp(b))
        bulk = np.asarray((values(variable.ndim) if callable(values) else values)[:3])
        rng = np.random.default_rng(0)
        observed = bulk[0] if name in SINGLE else rng.choice(bulk, OBSERVED)
        if variable.dtype == "float64" and observed.ndim == 1 and name not in SINGLE:
            observed = observed * rng.uniform(0.9, 1.1, observed.shape)  # or the rows would merge
        density = pm.logp(variable, observed.astype(variable.dtype))
        priors = {a: pm.Normal("a"), b: pm.Normal("b")}
        pm.Potential("observed", graph_replace(density, priors, strict=False))
    return model


def through_mode(model, mode, point):
    start = {"a": np.zeros(()), "b": np.zeros(())}
    made = model.logp_dlogp_function(ravel_inputs=True, initial_point=start, mode=mode)
    made._pytensor_function.trust_input = True  # as PyMC's own integrator sets it
    return partial(made._pytensor_function, point)


def distribution(name):
    point, gradient, value = np.array([0.4, -0.3]), np.empty(2), np.empty(1)
    with warnings.catch_warnings(action="ignore"):
        with tenfold.pymc.install():
            model = model_of(name)
        density = Density(model, Start(model, None))
        function = c_function(density.position, [density.gradient, density.value])
        addresses = [array.ctypes.data for array in (point, gradient, value)]
        sampler = partial(POINTER(function.address), point.size, *addresses, function.data)
        mode, numba = (through_mode(model, mode, point) for mode in ("TENFOLD", "NUMBA"))
        sampler()
        expected = numba()
        for route, found in {"mode": mode(), "sampler": [value[0], gradient]}.items():
            for got, wanted in zip(found, expected):
                if not np.allclose(got, wanted, 1e-6, 1e-8):
                    raise AssertionError(f"the {route} gives {got}, and Numba {wanted}")
        theirs, *ours = timing.seconds_per_call(numba, mode, sampler, batch=0.002, rounds=5)
    yield from zip(("mode", "sampler"), ours, (theirs, theirs))


def cases():
    usable = (x for x in CASES if x != "PolyaGamma" or importlib.util.find_spec("polyagamma"))
    return {name: partial(distribution, name) for name in usable}
