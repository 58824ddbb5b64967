"""Fit the noise levels of a moving object by maximum likelihood, through a Kalman filter."""

import numpy as np
import scipy.optimize

import tenfold
import tenfold.tensor as pt

MOVE = np.array([[1.0, 1.0], [0.0, 1.0]])  # the state is a position and a velocity
SEE = np.array([[1.0, 0.0]])  # only the position is observed
PUSH = np.diag([0.0, 1.0])  # only the velocity is disturbed


def step(observed, mean, cov, drift, noise):
    """Correct the prediction by one observation, and predict the next state."""
    error = observed - SEE @ mean
    variance = SEE @ cov @ SEE.T + noise
    gain = pt.linalg.solve(variance, SEE @ cov, assume_a="pos").T
    surprise = error @ pt.linalg.solve(variance, error, assume_a="pos")
    loglik = -0.5 * (surprise + pt.linalg.slogdet(2 * np.pi * variance)[1])
    mean, cov = mean + gain @ error, cov - gain @ SEE @ cov
    return MOVE @ mean, MOVE @ cov @ MOVE.T + drift, loglik


def compile_cost():
    """A function from two log standard deviations and the data, to the cost and its gradient."""
    log_sd, observations = pt.vector("log_sd"), pt.tensor("observations", shape=(None, 1))
    variances = pt.exp(2 * log_sd)
    _, _, loglik = tenfold.scan(
        step,
        sequences=observations,
        outputs_info=[pt.zeros(2), pt.eye(2), None],  # None: not fed back
        non_sequences=[variances[0] * PUSH, variances[1]],
        return_updates=False,
    )
    cost = -loglik.sum()
    return tenfold.function([log_sd, observations], [cost, tenfold.grad(cost, log_sd)])


def simulate(n_steps, push_sd=0.1, noise_sd=0.5):
    rng = np.random.default_rng(0)
    position = rng.normal(0, push_sd, n_steps).cumsum().cumsum()
    return (position + rng.normal(0, noise_sd, n_steps))[:, None]


def main():
    fit = scipy.optimize.minimize(compile_cost(), np.zeros(2), (simulate(300),), jac=True)
    push_sd, noise_sd = np.exp(fit.x)
    print(f"push {push_sd:.3f} (truly 0.1), noise {noise_sd:.3f} (truly 0.5)")
    return push_sd, noise_sd


if __name__ == "__main__":
    main()
