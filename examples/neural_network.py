"""Train a small network to tell two rings apart. Its weights live in shared variables."""

import numpy as np

import tenfold
import tenfold.tensor as pt


def rings(n, rng):
    """Points on two noisy circles, and which circle each is from."""
    labels, angle = rng.integers(2, size=n), rng.uniform(0, 2 * np.pi, n)
    radius = 1 + labels + rng.normal(0, 0.15, n)
    return radius[:, None] * np.column_stack([np.cos(angle), np.sin(angle)]), labels


def compile_network(rng, hidden=16, rate=0.1, momentum=0.9):
    """A function that takes one step of training, and one that predicts labels."""
    shapes = [(2, hidden), (hidden,), (hidden, 2), (2,)]
    w1, b1, w2, b2 = weights = [tenfold.shared(rng.normal(0, 0.5, shape)) for shape in shapes]

    points, labels = pt.matrix("points"), pt.lvector("labels")
    scores = pt.tanh(points @ w1 + b1) @ w2 + b2
    # Written naively: the logarithm of a softmax is rewritten to a form that cannot overflow.
    loss = -pt.log(pt.special.softmax(scores, axis=1))[pt.arange(labels.shape[0]), labels].mean()

    updates = {}
    for weight, gradient in zip(weights, tenfold.grad(loss, weights)):
        velocity = tenfold.shared(np.zeros_like(weight.get_value()))
        updates[velocity] = momentum * velocity - rate * gradient
        updates[weight] = weight + updates[velocity]
    train = tenfold.function([points, labels], loss, updates=updates)
    return train, tenfold.function([points], scores.argmax(axis=1))


def main():
    rng = np.random.default_rng(0)
    train, predict = compile_network(rng)
    losses = [train(*rings(64, rng)) for _ in range(300)]
    points, labels = rings(1000, rng)
    accuracy = (predict(points) == labels).mean()
    print(f"loss {losses[0]:.3f} -> {losses[-1]:.3f}, accuracy on new points {accuracy:.1%}")
    return accuracy


if __name__ == "__main__":
    main()
