"""Fit a logistic regression with a compiled gradient, and time it beside NumPy."""

import time
import timeit

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

import tenfold
import tenfold.tensor as pt


def compile_loss(penalty):
    X, y, b = pt.matrix("X"), pt.vector("y"), pt.vector("b")
    eta = X @ b
    loss = (pt.softplus(eta) - y * eta).sum() + penalty / 2 * (b**2).sum()
    return tenfold.function([X, y, b], [loss, tenfold.grad(loss, b)])


def numpy_loss(X, y, b, penalty):
    eta = X @ b
    loss = (np.logaddexp(0, eta) - y * eta).sum() + penalty / 2 * b @ b
    return loss, X.T @ (expit(eta) - y) + penalty * b


def fit(features, labels, penalty=0.0):
    """Print the fit and the times. Gives the intercept, followed by the coefficients."""
    X = np.column_stack([np.ones(len(features)), features])
    y, start = np.asarray(labels, "float64"), np.zeros(X.shape[1])
    began = time.perf_counter()
    loss = compile_loss(penalty)
    loss(X, y, start)
    compiled = time.perf_counter() - began

    b = minimize(lambda b: tuple(loss(X, y, b)), start, jac=True, method="BFGS").x
    print(f"{X.shape[0]} rows, {X.shape[1]} coefficients")
    print("coefficients:", np.array2string(b, precision=3, suppress_small=True))
    print(f"loss {loss(X, y, b)[0]:.4f}, accuracy {((X @ b > 0) == y).mean():.1%}")
    print(f"compile and first call: {1e3 * compiled:.0f} ms")
    calls = {"Tenfold": lambda: loss(X, y, b), "NumPy": lambda: numpy_loss(X, y, b, penalty)}
    for name, call in calls.items():
        print(f"{name}: {1e4 * min(timeit.repeat(call, number=100)):.1f} us a call")
    return b


if __name__ == "__main__":
    from sklearn.datasets import load_breast_cancer

    data, benign = load_breast_cancer(return_X_y=True)
    print("Wisconsin diagnostic breast cancer data (Wolberg, Street and Mangasarian)")
    fit((data - data.mean(0)) / data.std(0), benign, penalty=1.0)
