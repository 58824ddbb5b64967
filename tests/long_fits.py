"""A model whose posterior is known, and a process that samples it until it is killed."""

import errno
import os
import threading

import numpy as np
import pymc as pm
from numpy.testing import assert_allclose

import tenfold.pymc
from tenfold.native import system

QUIET = {"random_seed": 1, "progressbar": False, "compute_convergence_checks": False}
LONG = QUIET | {"draws": 1000, "tune": 400, "chains": 2, "cores": 2, "checkpoint_every": 50}
DOSES = np.arange(100.0, 112.0)  # far from zero, so that the two coefficients are correlated
SEEN = np.array([51, 49, 53, 52, 55, 51, 54, 56, 53, 57, 55, 58.0])
NOISE, PRIOR = 2.0, 10.0


def regression(seen=SEEN, doses=DOSES, prior=PRIOR, name=""):
    with pm.Model(name, coords={"term": ["level", "slope"]}) as model:
        line = pm.Normal("line", 0, prior, dims="term")
        pm.Gamma("rate", 3.0, 2.0)
        pm.Normal("response", line[0] + line[1] * doses, NOISE, observed=seen)
    return model


def assert_right(posterior):
    """Whitened by the exact posterior, the coefficients are standard normal."""
    design = np.stack([np.ones_like(DOSES), DOSES], 1) / NOISE
    precision = design.T @ design + np.eye(2) / PRIOR**2
    mean = np.linalg.solve(precision, design.T @ SEEN / NOISE)
    white = (posterior["line"].values.reshape(-1, 2) - mean) @ np.linalg.cholesky(precision)
    assert_allclose(white.mean(0), 0, atol=0.25)
    assert_allclose(np.cov(white.T), np.eye(2), atol=0.3)
    rate = posterior["rate"].values
    assert_allclose([rate.mean(), rate.std()], [3 / 2, 3**0.5 / 2], atol=0.15)


def sample_until(moment, files, folder, parent):
    """Stall at a moment in the writing of a file, after so many others, and tell the parent."""
    fsync, replace, written = os.fsync, system.replace_file, []

    def stall(now):
        if moment == now and len(written) >= files:
            parent.send(now)
            threading.Event().wait()

    def cut_short(descriptor):
        if moment in ("half written", "disk full") and len(written) >= files:
            os.ftruncate(descriptor, os.fstat(descriptor).st_size // 2)
            stall("half written")
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        fsync(descriptor)

    def counted(source, target):
        stall("unnamed")
        replace(source, target)
        written.append(target)
        if len(written) == files and moment == "drawing":
            parent.send(moment)

    os.fsync, system.replace_file, system.sync_folder = cut_short, counted, lambda folder: None
    try:
        with tenfold.pymc.install(), regression():
            pm.sample(checkpoint=folder, **LONG | {"draws": 10**6})
    except OSError as error:
        parent.send(f"{moment} {error.errno} {error.__notes__}")
        threading.Event().wait()
