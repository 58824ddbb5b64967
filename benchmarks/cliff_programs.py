"""Array programs off the common path, each with the plain NumPy or SciPy way to do the same."""

import numpy as np
import scipy.special

import tenfold
import tenfold.tensor as pt


def normal(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape)


def uniform(low, high, size, seed=0):
    return np.random.default_rng(seed).uniform(low, high, size)


def integers(high, size, seed=0):
    return np.random.default_rng(seed).integers(high, size=size)


def pair(ours, theirs, *values, view=lambda result: result):
    """A case: the two calls, and the `view` of their results in which they must agree."""
    values = [np.asarray(value) for value in values]
    inputs = [pt.tensor(dtype=v.dtype.name, shape=(None,) * v.ndim) for v in values]
    f = tenfold.function(inputs, ours(*inputs))
    return lambda: f(*values), lambda: theirs(*values), view


def both(program, *values, **options):
    """A case whose text is the same in the two libraries. `program` takes the module first."""
    return pair(lambda *xs: program(pt, *xs), lambda *xs: program(np, *xs), *values, **options)


def special(name, *values):
    return pair(getattr(pt, name), getattr(scipy.special, name), *values)


def scan(step, **options):
    return tenfold.scan(step, return_updates=False, **options)


def magnitudes(factors):
    return [abs(factor) for factor in factors]  # the signs of vectors are arbitrary


def update_shared():
    plain = normal(1_000_000)
    x, i, j = tenfold.shared(plain.copy()), pt.lscalar(), pt.lscalar()
    f = tenfold.function([i, j], [], updates={x: x[i].set(x[j] + 1)})

    def ours():
        f(3, 7)

    def theirs():
        plain[3] = plain[7] + 1

    ours(), theirs()
    np.testing.assert_array_equal(x.get_value(), plain)
    return ours, theirs, lambda _: []


def update_in_scan():
    def ours(x, to, of):
        return scan(lambda i, j, x: x[i].set(x[j] + 1), sequences=[to, of], outputs_info=[x])[-1]

    def theirs(x, to, of):
        x = x.copy()
        for i, j in zip(to, of):
            x[i] = x[j] + 1
        return x

    n = 200_000
    return pair(ours, theirs, normal(n), integers(n, 1000), integers(n, 1000, seed=1))


def row_writes_gradient():
    def ours(rows):
        def step(t, row, buffer):
            return buffer[t].set(pt.tanh(row))

        steps, start = pt.arange(rows.shape[0]), pt.zeros_like(rows)
        filled = scan(step, sequences=[steps, rows], outputs_info=[start])[-1]
        return tenfold.grad((filled**2).sum(), rows)

    def theirs(rows):
        buffer, gradient = np.zeros_like(rows), np.zeros_like(rows)
        for t, row in enumerate(rows):
            buffer[t] = np.tanh(row)
        for t in reversed(range(len(rows))):
            gradient[t] = 2 * buffer[t] * (1 - buffer[t] ** 2)
        return gradient

    return pair(ours, theirs, normal(500, 100))


def draws(ours, theirs, value, n, distinct):
    """A case that draws numbers below `n`. Streams may differ, so only rough figures must agree."""
    x = pt.tensor(dtype=value.dtype.name, shape=(None,) * value.ndim)
    state, generator = tenfold.shared(np.random.default_rng(0)), np.random.default_rng(0)
    following, drawn = ours(x, rng=state, return_next_rng=True)
    f = tenfold.function([x], drawn, updates={state: following})

    def view(drawn):
        return [drawn.size, round(4 * drawn.mean() / n), distinct and np.unique(drawn).size]

    return lambda: f(value), lambda: theirs(generator, value), view


def rising(n):
    return np.arange(n) ** 2.0 / (np.arange(n) ** 2.0).sum()  # a draw has the mean 3 n / 4


def few_of_many(n=1_000_000):
    def ours(x, **options):
        return pt.random.choice(x, size=(100,), replace=False, **options)

    return draws(ours, lambda g, x: g.choice(x, 100, replace=False), np.arange(n), n, True)


def weighted_few_of_many(n=100_000):
    def ours(p, **options):
        return pt.random.choice(n, size=(100,), replace=False, p=p, **options)

    return draws(ours, lambda g, p: g.choice(n, 100, replace=False, p=p), rising(n), n, True)


def broadcast_categorical(n=2000):
    def ours(p, **options):
        return pt.random.categorical(pt.broadcast_to(p, (5000, n)), **options)

    return draws(ours, lambda g, p: g.choice(n, 5000, p=p), rising(n), n, False)


def three_operand_einsum():
    operands = normal(800, 800), normal(800, 800, seed=1), normal(800, 4)
    return pair(lambda *xs: pt.einsum("ij,jk,kl->il", *xs), lambda a, b, c: a @ (b @ c), *operands)


def real_fft():
    def as_complex(result):
        return result if np.iscomplexobj(result) else result[..., 0] + 1j * result[..., 1]

    return pair(pt.fft.rfft, np.fft.rfft, normal(4, 256), view=as_complex)


N = 200_000
CASES = {
    "update_shared": update_shared,
    "update_in_scan": update_in_scan,
    "row_writes_gradient": row_writes_gradient,
    "few_of_many": few_of_many,
    "weighted_few_of_many": weighted_few_of_many,
    "broadcast_categorical": broadcast_categorical,
    "three_operand_einsum": three_operand_einsum,
    "sort": lambda: both(lambda m, x: m.sort(x), normal(N)),
    "small_svds": lambda: both(lambda m, a: m.linalg.svd(a), normal(3000, 3, 3), view=magnitudes),
    "small_qrs": lambda: both(lambda m, a: m.linalg.qr(a), normal(3000, 3, 3), view=magnitudes),
    "small_eighs": lambda: both(
        lambda m, a: m.linalg.eigh(a + a.swapaxes(1, 2)), normal(3000, 3, 3), view=magnitudes
    ),
    "searchsorted": lambda: both(
        lambda m, a, v: m.searchsorted(a, v), np.sort(normal(10_000)), normal(N, seed=1)
    ),
    "interp": lambda: both(
        lambda m, *xs: m.interp(*xs), np.linspace(-3, 3, N), np.sort(normal(5000)), normal(5000)
    ),
    "mask_selection": lambda: both(lambda m, x: x[x > -2], normal(500, 400)),
    "real_fft": real_fft,
    "gammainc": lambda: special("gammainc", uniform(1, 9, 50_000), uniform(0, 12, 50_000, 1)),
    "betainc": lambda: special("betainc", 2.5, uniform(1, 9, 50_000), uniform(0, 1, 50_000, 1)),
    "iv": lambda: special("iv", 1.5, uniform(0, 20, 50_000)),
    "unique": lambda: both(lambda m, x: m.unique(x), integers(1000, N)),
    "bincount": lambda: both(lambda m, x: m.bincount(x), integers(1000, N)),
    # Controls, which have no cliff.
    "fused_sum": lambda: both(lambda m, x: (m.exp(-x * x) * (x + 1)).sum(), normal(N)),
    "matrix_product": lambda: both(lambda m, a, b: a @ b, normal(300, 300), normal(300, 300)),
    "gather_sum": lambda: both(lambda m, x, i: (x[i] ** 2).sum(), normal(1000), integers(1000, N)),
}
