"""Gaussian process regression: fit the kernel by its marginal likelihood, then predict."""

import numpy as np
import scipy.optimize

import tenfold
import tenfold.tensor as pt


def compile_model():
    """Two functions of the log parameters and the data: the cost, and the prediction."""
    log_parameters, x, y, x_new = pt.vectors("log_parameters", "x", "y", "x_new")
    height, width, noise = (pt.exp(log_parameters[k]) for k in range(3))

    def kernel(a, b):
        return height**2 * pt.exp(-0.5 * ((a[:, None] - b) / width) ** 2)

    factor = pt.linalg.cholesky(kernel(x, x) + noise**2 * pt.eye(x.shape[0]))
    white = pt.linalg.solve_triangular(factor, y, lower=True)
    cost = 0.5 * (white @ white + x.shape[0] * np.log(2 * np.pi)) + pt.log(pt.diag(factor)).sum()

    cross = pt.linalg.solve_triangular(factor, kernel(x, x_new), lower=True)
    mean, sd = white @ cross, pt.sqrt(height**2 - (cross**2).sum(axis=0))
    return (
        tenfold.function([log_parameters, x, y], [cost, tenfold.grad(cost, log_parameters)]),
        tenfold.function([log_parameters, x, y, x_new], [mean, sd]),
    )


def main():
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 10, 80)
    y = np.sin(x) + rng.normal(0, 0.1, 80)
    cost, predict = compile_model()
    fit = scipy.optimize.minimize(cost, np.zeros(3), (x, y), "L-BFGS-B", True, bounds=[(-4, 3)] * 3)
    x_new = np.linspace(1, 9, 5)
    mean, sd = predict(fit.x, x, y, x_new)
    for row in zip(x_new, mean, sd, np.sin(x_new)):
        print("f({:.0f}) = {:6.3f} +- {:.3f} (truly {:6.3f})".format(*row))
    return x_new, mean, sd


if __name__ == "__main__":
    main()
