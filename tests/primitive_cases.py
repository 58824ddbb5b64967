"""Small programs that between them use each core primitive, for tests of whole-graph transforms."""

import numpy as np

import tenfold
import tenfold.tensor as pt

ROWS, COLUMNS = np.array([[2, 0], [2, -1]]), np.array([1, 3])

# Each takes a 3 by 4 matrix and a vector of 4.
CASES = {
    "arithmetic": lambda a, v: (a * v - v / (3 + a * a) + -abs(a)) % 7.0,
    "roots": lambda a, v: pt.sqrt(pt.square(a) + 1) * pt.floor(v),
    "choice": lambda a, v: pt.maximum(a, v) * pt.minimum(v, a * a) + pt.switch(a > v, a * a, v),
    "transpose": lambda a, v: a.T[:, None] * v[:, None, None],
    "broadcast": lambda a, v: pt.broadcast_to(v, (2, 3, 4)) * a,
    "reshape": lambda a, v: (a * v).reshape((2, -1)) * pt.specify_shape(v, (4,))[:2, None],
    "diagonal": lambda a, v: pt.diagonal(a[:, 1:] * v[1:]),
    "slice": lambda a, v: a[::-2, 1:] * v[-1] * a[1, : v.shape[0] - 1],
    "set_slice": lambda a, v: pt.set_subtensor(a[1:, ::2], v[:2] ** 2),
    "add_to_slice": lambda a, v: pt.inc_subtensor(a[1], v[0] ** 2),
    "join": lambda a, v: pt.concatenate([a, v[None] ** 2, a[:1]]),
    "gather": lambda a, v: a[ROWS, COLUMNS] * v[ROWS],
    "gather_rows": lambda a, v: a[ROWS] * v,
    "computed_index": lambda a, v: a[pt.argmax(v[:3])] * v[pt.argmin(a, axis=1)].sum(),
    "scatter": lambda a, v: pt.set_subtensor(a[np.array([0, 2, 0])], a * v),
    "scatter_add": lambda a, v: pt.inc_subtensor(a[ROWS, COLUMNS], v[:2] ** 2),
    "computed_scatter": lambda a, v: pt.inc_subtensor(v[pt.argmax(a, axis=1)], a[:, 0] ** 2),
    "sums": lambda a, v: a.sum(0) * v.sum() + (a * v).mean(),
    "extremes": lambda a, v: (a * v).max(1) * a.min() * pt.any(a > 0) * pt.all(v < 9),
    "product": lambda a, v: (a + v).prod(0) + a.prod(),
    "running": lambda a, v: pt.cumsum(a, 0) * pt.cumprod(a + v, 1),
    "products": lambda a, v: (a.T @ a) @ v + v @ v,
    "stacked_products": lambda a, v: (
        a @ (a[:, :, None] * v[:2]) + (v[:3, None, None] * a) @ a.T[:, :2]
    ),
    "softmax": lambda a, v: pt.special.softmax(a * v, axis=0) * pt.special.log_softmax(a, axis=1),
    "logsumexp": lambda a, v: pt.logsumexp(a * v, axis=1),
    "lengths": lambda a, v: pt.arange(a.shape[1]) * v * a.shape[0] + a[0],
    "check": lambda a, v: tenfold.raise_op.Assert()(a * v, v[0] < 100),
}


def inputs(static=False):
    shapes = [(3, 4), (4,)] if static else [(None, None), (None,)]
    return [pt.tensor(name, dtype="float64", shape=shape) for name, shape in zip("av", shapes)]


def point(seed=0, batch=()):
    rng = np.random.default_rng(seed)
    return [rng.normal(size=(*batch, 3, 4)), rng.normal(size=(*batch, 4))]


def interpreted(inputs, outputs):
    return tenfold.function(inputs, outputs, mode="FAST_COMPILE", on_unused_input="ignore")


def differences(f, arguments, position, step=1e-6):
    """The Jacobian of `f` in one argument, by central differences."""
    x = arguments[position]
    columns = []
    for index in np.ndindex(x.shape):
        shift = np.zeros_like(x)
        shift[index] = step
        above, below = (
            f(*arguments[:position], x + s, *arguments[position + 1 :]) for s in (shift, -shift)
        )
        columns.append((above - below) / (2 * step))
    return np.stack(columns, -1).reshape(columns[0].shape + x.shape)
