"""The rows of the op tables for functions that make, move and pick elements."""

import numpy as np
from op_tables_runner import ALL, expression, floats, row

import tenfold.tensor as pt

CUBE = "2,n,3"
FEW = ("float64", "float32", "int8")  # enough for what only moves elements


def moves(name, arguments, call=None, reference=None, **settings):
    return row(name, arguments, call, reference, dtypes=FEW, **settings)


SHAPES = [
    moves("shape", CUBE, reference=lambda x: np.array(x.shape)),
    expression(
        "lengths",
        CUBE,
        lambda x: [x.shape[1], x.shape[-1], x.size, x[1:, ::2].shape[1]],
        dtypes=FEW,
    ),
    moves("reshape", CUBE, lambda f, x: [f(x, -1), f(x, (3, -1, 2)), f(x, x.shape[::-1])]),
    moves("flatten", CUBE, lambda f, x: [f(x), f(x, 2)], lambda x: [x.ravel(), x.reshape(2, -1)]),
    moves(
        "join_dims",
        CUBE,
        lambda f, x: [f(x, 0, 2), f(x, 1, 0)],
        lambda x: [x.reshape(-1, 3), x[:, None]],
    ),
    moves("split_dims", "n,6", lambda f, x: f(x, (2, -1), -1), lambda x: x.reshape(-1, 2, 3)),
    moves("transpose", CUBE, lambda f, x: [f(x), f(x, (1, -1, 0))]),
    moves("matrix_transpose", CUBE),
    moves("swapaxes", CUBE, lambda f, x: f(x, 0, -2)),
    moves("moveaxis", CUBE, lambda f, x: [f(x, 0, -1), f(x, (2, 0), (0, 1))]),
    moves("expand_dims", "n,3", lambda f, x: [f(x, 1), f(x, (0, -1))]),
    moves("squeeze", "1,n,1", lambda f, x: [f(x, 0), f(x, (0, -1)), f(x[:, 0])], least=1),
    moves("shape_padleft", "n", lambda f, x: f(x, 2), lambda x: x[None, None]),
    moves("shape_padright", "n", lambda f, x: f(x, 2), lambda x: x[:, None, None]),
    moves("shape_padaxis", "n,3", lambda f, x: f(x, -2), lambda x: x[:, None]),
    *(moves(name, "-;n,3", lambda f, a, b: [f(a), f(b)]) for name in ("atleast_1d", "atleast_2d")),
    moves("atleast_3d", "n", reference=lambda x: x[None, None]),
    moves("atleast_Nd", "n", lambda f, x: f(x, n=2, left=False), lambda x: x[:, None]),
    moves("flip", CUBE, lambda f, x: [f(x), f(x, 1), f(x, (0, -1))]),
    moves("broadcast_to", "n,1", lambda f, x: f(x, (2, x.shape[0], 3))),
    moves("broadcast_arrays", "n,1;3;-"),
    moves("broadcast_shape", "n,1;3", reference=lambda a, b: np.broadcast(a, b).shape),
    moves("specify_shape", "n,3", lambda f, x: f(x, (None, 3)), lambda x: x),
    moves(
        "specify_broadcastable",
        "n;3",
        lambda f, a, b: f(a[:1], 0) + b,
        lambda a, b: a[:1] + b,
        least=1,
    ),
    moves("identity", "n", reference=lambda x: x),
    expression(
        "shape methods",
        CUBE,
        lambda x: [
            x.T,
            x.mT,
            x.reshape(6, -1),
            x.reshape((-1,)),
            x.ravel(),
            x.transpose(1, 0, 2),
            x.copy(),
        ],
        dtypes=FEW,
    ),
    expression(
        "dimshuffle",
        "1,n,3",
        lambda x: x.dimshuffle(2, "x", 1),
        lambda x: x[0].T[:, None],
        dtypes=FEW,
    ),
    expression("unpacking", "2,n", lambda x: [*x], dtypes=FEW),
]

CREATION = [
    *(
        moves(name, "n", lambda f, x: [f((x.shape[0], 2)), f(3, "int8"), f(x.shape)], order=0)
        for name in ("zeros", "ones")
    ),
    *(
        moves(name, "n,3", lambda f, x: [f(x), f(x, "bool")])
        for name in ("zeros_like", "ones_like")
    ),
    moves("empty", "n", lambda f, x: f(x.shape, x.dtype)[:].set(x), lambda x: x),
    moves("empty_like", "n", lambda f, x: f(x)[:].set(x), lambda x: x),
    moves("full", "n", lambda f, x: [f((2, x.shape[0]), x), f((2,), 1.5), f(x.shape, 2, "int8")]),
    moves("full_like", "n;-"),
    moves("alloc", "n", lambda f, x: f(x, 2, x.shape[0]), lambda x: np.stack([x, x])),
    moves("fill", "n,1;3", reference=lambda a, b: np.broadcast_arrays(a, b)[1]),
    moves(
        "arange",
        "n",
        lambda f, x: [f(x.shape[0]), f(2, x.shape[0], 3), f(x.shape[0], -2, -2), f(0.5, 3, 0.7)],
        order=0,
    ),
    moves(
        "arange",
        "- index;- index;- count",
        lambda f, a, b, c: [f(a, b, c), f(a, b, -c), f(a, b, c / 4)],
    ),
    row("arange", "- unit;- unit", lambda f, a, b: f(a, 5.0, b), dtypes=("float64",)),
    floats(
        "linspace",
        "-;-;n",
        lambda f, a, b, x: [f(a, b, x.shape[0]), *f(a, b, 4, False, True)],
        exact_dtype=False,
    ),
    floats("linspace", "n;-", lambda f, a, b: f(a, b, 3, axis=1)),
    floats(
        "logspace", "n;-", lambda f, a, b: [f(a, b, 3), f(a, b, 3, base=2, axis=-1, endpoint=False)]
    ),
    floats(
        "geomspace",
        "n positive;- positive",
        lambda f, a, b: [f(a, b, 4), f(-a, -b, 3, axis=1)],
        exact_dtype=False,
    ),
    moves("bartlett", "n", lambda f, x: f(x.shape[0]), order=0),
    *(
        moves(name, "n", lambda f, x: [*f[: x.shape[0], 1:6:2], f[0:1:4j]], order=0)
        for name in ("ogrid", "mgrid")
    ),
    *(
        moves(name, "n", lambda f, x: [f(x.shape[0]), f(x.shape[0], 3, -1, "int8")], order=0)
        for name in ("eye", "tri")
    ),
    moves("identity_like", "n,3", reference=lambda x: np.eye(*x.shape, dtype=x.dtype)),
    row(
        "constant",
        "",
        lambda f: [f([1.5, 2]), f(3), f([[True]])],
        like=np.array,
        dtypes=("float64",),
    ),
    moves("as_tensor_variable", "-;-", lambda f, a, b: f([[a, b], [b, a]]), like=np.array),
    moves("stacklists", "n;n", lambda f, a, b: f([[a, b], [b, a]]), like=np.array),
]


def with_diagonal(x, value, offset=0):
    return np.where(np.eye(*x.shape, offset, bool), value, x)


DIAGONALS = [
    moves("diag", "n;n,3", lambda f, v, m: [f(v), f(v, 2), f(v, -1), f(m), f(m, 1), f(m, -2)]),
    *(
        moves(name, CUBE, lambda f, x: [f(x), f(x, 1, 2, 1), f(x, -1, 0, -1), f(x, 7)])
        for name in ("diagonal", "trace")
    ),
    moves("diagonal", "n,3;- index"),
    *(
        row(name, CUBE, lambda f, x: [f(x), f(x, 1), f(x, -2)], dtypes=ALL)
        for name in ("tril", "triu")
    ),
    *(
        moves(name, "n", lambda f, x: [*f(x.shape[0]), *f(x.shape[0], -1, 3), *f(3, 1)])
        for name in ("tril_indices", "triu_indices")
    ),
    *(
        moves(name, "n,3", lambda f, x: f(x, 1))
        for name in ("tril_indices_from", "triu_indices_from")
    ),
    moves("fill_diagonal", "n,3;-", reference=with_diagonal),
    moves("fill_diagonal_offset", "n,3;-;- index", reference=with_diagonal),
]


def packed_and_unpacked(unpack, a, b):
    packed, shapes = pt.pack(a, b, keep_axes=-1)
    return unpack(packed * 2, shapes, keep_axes=-1)


JOINING = [
    row(
        "concatenate",
        "n,3;2,3",
        lambda f, a, b: [f([a, b, a]), f([a, a], -1), f([a, b], None)],
        dtypes=ALL,
    ),
    moves("join", "n,3;n,1", lambda f, a, b: f(1, a, b), lambda a, b: np.hstack([a, b])),
    moves("stack", "n,3;n,3", lambda f, a, b: [f([a, b]), f([a, b], -1), f([a], 1)]),
    moves("horizontal_stack", "n,3;n,2", reference=lambda *parts: np.hstack(parts)),
    moves("vertical_stack", "n,3;2,3", reference=lambda *parts: np.vstack(parts)),
    moves(
        "concat_with_broadcast",
        "n,3;2,1",
        lambda f, a, b: f([a, b]),
        lambda a, b: np.vstack([a, b.repeat(3, 1)]),
    ),
    moves(
        "split",
        "3,n",
        lambda f, x: f(x, [1, 0, x.shape[1] - 1], axis=1),
        lambda x: np.split(x, [1, 1], 1),
        least=1,
    ),
    moves("pack", "n,3;-", lambda f, a, b: f(a, b)[0], np.append),
    moves("unpack", CUBE + ";3", packed_and_unpacked, lambda a, b: [a * 2, b * 2]),
    moves("repeat", "n,3", lambda f, x: [f(x, 2), f(x, 3, 0), f(x, [2, 0, 1], -1), f(x, [2], 0)]),
    moves("repeat", "n,3;n position;- position", lambda f, x, r, s: [f(x, r, 0), f(x, s, 1)]),
    moves("tile", "n,3;- position", lambda f, x, r: [f(x, 2), f(x, (2, 1)), f(x, (r, 1, 2))]),
    moves(
        "roll",
        "n,3;- index",
        lambda f, x, s: [f(x, 2), f(x, -4, 0), f(x, s, 0), f(x, (1, 2), (0, 1))],
    ),
    moves(
        "pad",
        "n,3;-",
        lambda f, x, v: [
            f(x, 1),
            f(x, ((1, 0), (2, 3)), constant_values=v),
            f(x, (0, 2), constant_values=(1, 2)),
        ],
    ),
    *(
        moves("pad", "n,3", lambda f, x, mode=mode: f(x, ((1, 2), (7, 4)), mode), least=1)
        for mode in [
            "edge",
            "wrap",
            "reflect",
            "symmetric",
            "linear_ramp",
            "maximum",
            "minimum",
            "mean",
            "median",
        ]
    ),
    floats(
        "pad",
        "n,3",
        lambda f, x: [
            f(x, 2, "mean", stat_length=(1, 2)),
            f(x, 2, "linear_ramp", end_values=(1, -1)),
        ],
        least=1,
    ),
    moves("pad", "n;2 position", lambda f, x, widths: f(x, widths, "edge"), least=1),
]


def written(x, key, y, add=False):
    x = x.copy()
    (np.add.at if add else np.ndarray.__setitem__)(x, key, y)
    return x


SELECTING = [
    expression(
        "slices",
        CUBE,
        lambda x: [x[1], x[:, 1:], x[..., ::-2], x[None, -1, :-2:3, None]],
        dtypes=ALL,
    ),
    expression(
        "gathers",
        "3,n,3;4 index;2,1 index",
        lambda x, i, j: [x[i], x[i, :, j], x[..., j], x[i[0], 1:]],
        dtypes=ALL,
    ),
    expression("masks", "n,3;n mask;n,3 mask", lambda x, a, b: [x[a], x[b], x[a, 1:]], dtypes=FEW),
    expression(
        "symbolic slices",
        "n;- index;- count",
        lambda x, a, b: [x[a:], x[:a], x[a::b], x[:a:-b]],
        dtypes=FEW,
    ),
    *(
        moves(
            name,
            "3,n,3;n,1;4 index",
            lambda f, x, y, i: [
                f(x[1:], y),
                f(x[i, :, 1], y[:, 0]),
                f(x[:, :, i], y),
                f(x[x > 1], 2),
            ],
            lambda x, y, i, add=add: [
                written(x, np.s_[1:], y, add),
                written(x, np.s_[i, :, 1], y[:, 0], add),
                written(x, np.s_[:, :, i], y, add),
                written(x, x > 1, 2, add),
            ],
        )
        for name, add in (("set_subtensor", False), ("inc_subtensor", True))
    ),
    moves(
        "set_subtensor",
        "3;n;n index",
        lambda f, x, y, i: f(x[i], y),
        lambda x, y, i: written(x, i, y),
    ),
    moves(
        "inc_subtensor",
        "3;n;n index",
        lambda f, x, y, i: f(x[i], y),
        lambda x, y, i: written(x, i, y, True),
    ),
    moves(
        "take",
        "3,n;2,2 index",
        lambda f, x, i: [f(x, i, 0), f(x, i * 5, mode="wrap"), f(x, i * 5, 1, mode="clip")],
        least=1,
    ),
    moves("take_along_axis", "n,3;n,2 index", lambda f, x, i: f(x, i, 1)),
    moves(
        "choose",
        "n position;3,n;-",
        lambda f, i, x, s: [f(i, x), f(i - 1, [x[0], s], mode="clip"), f(i + 4, x, mode="wrap")],
    ),
    moves("compress", "n mask;n,3", lambda f, m, x: [f(m, x, 0), f(m, x)]),
    *(moves(name, CUBE + " position") for name in ("nonzero", "flatnonzero", "where")),
    moves("nonzero_values", "n,3", reference=lambda x: x[x != 0]),
    floats(
        "bincount",
        "n position;n",
        lambda f, i, w: [f(i), f(i, minlength=5), f(i, w, 2) + 0.0],
        exact_dtype=False,
    ),
    moves(
        "inverse_permutation",
        "2,n",
        lambda f, x: f(pt.argsort(x)),
        lambda x: np.argsort(np.argsort(x, stable=True)),
    ),
    moves(
        "permute_row_elements",
        "2,n;n halves",
        lambda f, x, key: [
            f(x, pt.argsort(key)),
            f(x, pt.argsort(key), True),
            f(x[0], pt.argsort(x)),
        ],
        lambda x, key: [
            x[:, np.argsort(key, stable=True)],
            x[:, np.argsort(np.argsort(key, stable=True))],
            x[0][np.argsort(x, stable=True)],
        ],
    ),
    moves(
        "to_one_hot",
        "n index",
        lambda f, i: [f(i, 3), f(i, 4, "int8")],
        lambda i: [np.eye(3)[i], np.eye(4, dtype="int8")[i]],
    ),
    moves(
        "slice_at_axis",
        "2,n,3",
        lambda f, x: [x[f(slice(1, None), axis)] for axis in (0, 1, -1, -2)],
        lambda x: [x[1:], x[:, 1:], x[..., 1:], x[:, 1:]],
    ),
    moves(
        "unravel_index",
        "n position",
        lambda f, i: [*f(i * 5, (2, 3, 2)), *f(i * 5, (4, 3), "F")],
        least=1,
    ),
    moves(
        "ravel_multi_index",
        "n position;n index",
        lambda f, i, j: [f((i, i), (3, 4)), f((i, j), (2, 2), ("clip", "wrap"), "F")],
    ),
]


ROWS = SHAPES + CREATION + DIAGONALS + JOINING + SELECTING
