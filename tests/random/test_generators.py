import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from tenfold.graph.replace import vectorize_graph

import tenfold
import tenfold.tensor as pt
from tenfold.gradient import NullTypeGradError
from tenfold.ops.random import Draw
from tenfold.tensor.random.op import RandomVariable


def test_a_shared_generator_continues_numpy_s_stream_across_calls():
    rng, twin = pt.random.shared_rng(seed=5), np.random.default_rng(5)
    after, small = rng.integers(10, size=3)  # leaves half a word buffered
    after, normal = after.normal(size=2)
    f = tenfold.function([], [small, normal], updates={rng: after})
    for _ in range(3):
        first, second = f()
        assert_array_equal(first, twin.integers(10, size=3))
        assert_array_equal(second, twin.normal(size=2))
    assert rng.get_value().bit_generator.state == twin.bit_generator.state
    rng.set_value(seed=5)
    assert_array_equal(
        pickle.loads(pickle.dumps(f))()[0], np.random.default_rng(5).integers(10, size=3)
    )


def test_a_generator_as_input_and_output():
    rng, n, given = pt.random.rng("rng"), pt.lscalar(), np.random.default_rng(1)
    after, x = tenfold.function([rng, n], list(rng.uniform(size=(n, 2))))(given, 3)
    assert_array_equal(x, given.uniform(size=(3, 2)))
    assert after.random() == given.random()


def test_default_rng_takes_a_symbolic_seed():
    seed = pt.lscalar()
    f = tenfold.function([seed], pt.random.default_rng(seed).normal()[1])
    assert f(4) == np.random.default_rng(4).normal()
    first, second = tenfold.function([], [pt.random.default_rng().normal()[1] for _ in range(2)])()
    assert first != second


def test_draws_in_a_loop_continue_the_stream_and_call_no_python(monkeypatch):
    def step(x, rng):
        rng, noise = rng.normal(x)
        return noise, rng

    rng, twin = pt.random.shared_rng(seed=2), np.random.default_rng(2)
    walk, after = tenfold.scan(
        step, outputs_info=[pt.zeros(()), rng], n_steps=20, return_updates=False
    )
    f = tenfold.function([], walk, updates={rng: after})
    monkeypatch.delattr(Draw, "reference")
    for _ in range(2):
        np.testing.assert_allclose(f(), twin.normal(size=20).cumsum())


def test_batched_draws_are_independent():
    loc, locs = pt.dscalar(), pt.dvector()
    x = pt.random.shared_rng(seed=0).normal(loc, size=3)[1]
    result = tenfold.function([locs], vectorize_graph(x, {loc: locs}))([0, 100])
    assert_array_equal(result, np.random.default_rng(0).normal([[0], [100]], size=(2, 3)))


COMPOSED = {
    "cauchy": lambda rng, x: rng.cauchy(x),
    "t": lambda rng, x: rng.t(3, x),
    "multivariate_normal": lambda rng, x: rng.multivariate_normal(x, np.eye(20)),
    "permutation": lambda rng, x: rng.permutation(x),
    "choice": lambda rng, x: rng.choice(x, size=9),
    "weighted": lambda rng, x: rng.choice(20, size=9, replace=False, p=x),
}


@pytest.mark.parametrize("name", COMPOSED)
def test_items_of_a_batch_do_not_share_the_noise_beneath_their_draws(name):
    x, rows, batches = pt.dvector(), pt.dmatrix(), pt.dtensor3()
    draws = COMPOSED[name](pt.random.shared_rng(seed=0), x)[1]
    draws = vectorize_graph(vectorize_graph(draws, {x: rows}), {rows: batches})
    f = tenfold.function([batches], draws, mode="FAST_COMPILE")
    assert len(np.unique(f(np.tile(np.arange(1.0, 21), (2, 3, 1))).reshape(6, -1), axis=0)) == 6


def test_types_and_empty_draws():
    assert pt.random.normal(np.zeros((2, 1)), np.ones(3)).type.shape == (2, 3)
    assert pt.random.dirichlet(np.ones(4), size=5).type.shape == (5, 4)
    assert pt.random.normal(dtype="float32").dtype == "float32"
    with tenfold.config.change_flags(floatX="float32"):
        assert pt.random.gamma(1, scale=2).dtype == "float32"
    assert pt.random.poisson(3, size=(0, 2)).eval().shape == (0, 2)


def test_random_stream_advances_by_itself():
    stream = pt.random.RandomStream(3)
    f = tenfold.function([], [stream.normal(size=2), stream.normal(size=2)])
    first = f()
    assert np.unique([first, f()]).size == 8
    stream.seed(3)
    assert_array_equal(f(), first)


def test_a_user_s_distribution():
    class Jitter(RandomVariable):
        name, signature, dtype = "jitter", "(n),()->(n)", "floatX"

        @classmethod
        def rng_fn(cls, rng, centre, width, size):
            return centre + width * rng.random((*(size or ()), centre.shape[-1]))

    rng, twin = pt.random.shared_rng(seed=0), np.random.default_rng(0)
    after, x = Jitter()([1.0, 2.0], 0.5, size=3, rng=rng, return_next_rng=True)
    after, y = RandomVariable("zipf", dtype="int64", signature="()->()")(
        2, rng=after, return_next_rng=True
    )
    assert (x.type.shape, y.type.shape) == ((3, 2), ())
    f = tenfold.function([], [x, y], updates={rng: after})
    for _ in range(2):
        first, second = f()
        assert_array_equal(first, [1, 2] + 0.5 * twin.random((3, 2)))
        assert second == twin.zipf(2)


def test_misuse_is_explained():
    with pytest.raises(TypeError, match="MT19937"):
        tenfold.shared(np.random.Generator(np.random.MT19937(0)))
    with pytest.raises(TypeError, match="symbolic generator"):
        pt.random.normal(rng=np.random.default_rng(0))
    with pytest.raises(ValueError, match="size has 1 axes"):
        pt.random.normal(np.zeros((2, 2)), size=2)
    with pytest.raises(ValueError, match="2 and 3"):
        pt.random.normal(np.zeros(2), size=3)
    rng, scale = pt.random.rng("noise"), pt.dscalar()
    with pytest.raises(TypeError, match="random draw"):
        tenfold.grad(rng.normal(0, scale)[1], scale)
    with pytest.warns(UserWarning, match="noise has already been used"):
        rng.normal()


@pytest.mark.parametrize(
    "draw",
    [
        lambda x: pt.random.cauchy(loc=x),
        lambda x: pt.random.t(3.0, scale=x),
        lambda x: pt.random.halfnormal(loc=x),
        lambda x: pt.random.rayleigh(x),
        lambda x: pt.random.multivariate_normal(pt.stack([x, x]), np.eye(2)).sum(),
        lambda x: pt.random.multivariate_normal(np.zeros(2), x * np.eye(2)).sum(),
    ],
)
def test_a_composed_draw_has_no_derivative_in_its_parameters(draw):
    x, weight = pt.dscalars("x", "weight")
    value = draw(x)
    with pytest.raises(NullTypeGradError, match="no gradient in x"):
        tenfold.grad(weight * value, x)
    slope = tenfold.grad(weight * value, weight)
    assert_array_equal(*tenfold.function([x, weight], [slope, value])(2.0, 3.0))
