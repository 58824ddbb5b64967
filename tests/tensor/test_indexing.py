"""Random keys against NumPy, for reading, writing and adding."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import tenfold
import tenfold.tensor as pt
from tenfold.graph.frozen import substitute
from tenfold.graph.traversal import toposort


def random_key(rng, shape):
    """A key, and the same with some of its numbers and arrays as inputs, and their values."""
    inputs = {}

    def maybe_input(value):
        if value is None or rng.random() < 0.6:
            return value
        variable = pt.tensor(dtype=np.asarray(value).dtype, shape=(None,) * np.ndim(value))
        inputs[variable] = value
        return variable

    plain, axis, dotted = [], 0, False
    while axis < len(shape) and rng.random() < 0.85:
        kind, n = rng.choice(["int", "slice", "new", "dots", "array", "mask"]), shape[axis]
        if kind == "int":
            plain.append(int(rng.integers(-n, n)))
        elif kind == "slice":
            ends = [None if rng.random() < 0.4 else int(rng.integers(-6, 7)) for _ in range(2)]
            plain.append(slice(*ends, [None, 1, 2, -1, -3][rng.integers(5)]))
        elif kind == "array":
            plain.append(rng.integers(-n, n, [(2,), (3, 2), (2, 2)][rng.integers(2)]))
        elif kind == "mask":
            covered = shape[axis : axis + rng.integers(1, 3)]
            plain.append(rng.permutation(np.prod(covered)).reshape(covered) < 2)
            axis += len(covered) - 1
        elif kind == "new":
            plain.append(None)
            axis -= 1
        else:
            skipped = 0 if dotted else rng.integers(len(shape) - axis)
            plain += [] if dotted else [Ellipsis]
            axis, dotted = axis + skipped - 1, True
        axis += 1
    plain += [slice(None)] * (len(shape) - axis if dotted else 0)
    symbolic = [
        slice(*map(maybe_input, (item.start, item.stop, item.step)))
        if isinstance(item, slice)
        else item
        if item is Ellipsis
        else maybe_input(item)
        for item in plain
    ]
    return tuple(plain), tuple(symbolic), inputs


def check_random_key(seed, mode):
    rng = np.random.default_rng(seed)
    value = rng.normal(size=rng.integers(2, 5, rng.integers(1, 5)))
    plain, symbolic, inputs = random_key(rng, value.shape)
    part = value[plain]
    new = rng.normal(size=part.shape[rng.integers(part.ndim + 1) :])
    written, added = value.copy(), value.copy()
    written[plain] = new
    np.add.at(added, plain, np.broadcast_to(new, part.shape))

    x = pt.tensor(shape=value.shape if seed % 2 else (None,) * value.ndim)
    y = pt.tensor(shape=(None,) * new.ndim)
    outputs = [x[symbolic], x[symbolic].shape, x[symbolic].set(y), x[symbolic].inc(y)]
    results = tenfold.function([x, y, *inputs], outputs, mode=mode)(value, new, *inputs.values())
    for result, expected in zip(results, [part, part.shape, written, added], strict=True):
        assert np.shape(result) == np.shape(expected), plain
        np.testing.assert_allclose(result, expected, rtol=1e-12, err_msg=str(plain))


def test_random_keys_match_numpy_on_the_interpreter():
    for seed in range(250):
        check_random_key(seed, "FAST_COMPILE")


@pytest.mark.parametrize("seed", range(400, 425))
def test_random_keys_match_numpy_in_the_default_mode(seed):
    check_random_key(seed, None)


@pytest.mark.parametrize(
    "key",
    [
        True,
        False,
        np.s_[:, True],
        np.s_[True, 0],
        [],
        np.s_[:, []],
        (),
        [True, False],
        np.s_[0, ..., [1]],
    ],
    ids=repr,
)
def test_odd_keys_match_numpy(key):
    x, value = pt.dmatrix(), np.arange(6.0).reshape(2, 3)
    written = value.copy()
    written[key] = -1
    results = tenfold.function([x], [x[key], x[key].set(-1)], mode="FAST_COMPILE")(value)
    assert_array_equal(results[0], value[key], strict=True)
    assert_array_equal(results[1], written, strict=True)


def test_one_length_is_read_without_the_rest_of_the_shape():
    assert len(toposort([pt.dtensor3().shape[1]])) == 1


def test_an_entry_of_a_shape_can_be_set():
    x = pt.dmatrix()
    assert x.shape[0].set(7).eval({x: np.zeros((2, 3))}).tolist() == [7, 3]


def test_a_whole_slice_of_a_part_writes_to_the_part():
    x = pt.dvector()
    assert x[1:][:].set(0).eval({x: [1, 2, 3]}).tolist() == [0, 0]


def test_a_copied_part_can_still_be_written_to():
    x, y = pt.dvectors("xy")
    parts = substitute([x[1:], x[[0, 2]]], {x: y})
    assert [part.set(0).eval({y: [1, 2, 3]}).tolist() for part in parts] == [[1, 0, 0], [0, 2, 0]]


def test_duplicates_can_be_ignored():
    x = pt.dvector()
    once = pt.inc_subtensor(x[[0, 0]], 1, ignore_duplicates=True)
    assert once.eval({x: [1, 2]}).tolist() == [2, 2]


@pytest.mark.parametrize(
    ("key", "message"),
    [
        (np.s_[0, 0, 0], "too many indices: 3 for the 2 axes of x"),
        (np.s_[..., ...], "one ellipsis"),
        (1.0, "integers or booleans"),
        (2, "index 2 is out of bounds"),
        (np.ones(3, bool), "does not fit axis 0 of x"),
    ],
)
def test_bad_keys_are_refused(key, message):
    with pytest.raises(IndexError, match=message):
        pt.tensor("x", shape=(2, None))[key]


@pytest.mark.parametrize(
    "use", [lambda x, m: x[m], lambda x, m: x[m].set(0), lambda x, m: x[[True] * 2]]
)
def test_a_mask_of_the_wrong_length_is_refused_at_run_time(use):
    x, mask = pt.dvector(), pt.vector(dtype="bool")
    f = tenfold.function([x, mask], use(x, mask), on_unused_input="ignore")
    with pytest.raises(ValueError, match="do not fit"):
        f([1.0, 2, 3], [True, False])


def test_a_symbolic_step_of_zero_is_refused():
    x, step = pt.dvector(), pt.lscalar()
    with pytest.raises(ValueError, match="step cannot be zero"):
        x[::step].eval({x: [1.0], step: 0})
