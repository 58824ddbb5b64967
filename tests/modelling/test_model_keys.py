"""Models that differ in anything that matters have different keys, or no key at all."""

import numpy as np
import pandas as pd
import pymc as pm
import pytensor
import pytensor.tensor as pt
import pytest
import scipy.sparse
from pymc.distributions import transforms
from pymc.logprob.abstract import _logprob
from pymc.logprob.rewriting import measurable_ir_rewrites_db
from pytensor.compile.builders import OpFromGraph
from pytensor.graph.rewriting.basic import node_rewriter
from pytensor.tensor.random.basic import NormalRV

import tenfold
from tenfold.pymc import libraries
from tenfold.pymc.identity import ModelKey

Y = np.linspace(0.5, 2, 30)


def name_of(model, *extras):
    key = ModelKey(model, *extras)
    return key.for_cache(key.digest)


def modelled(write, **options):
    with pm.Model(**options) as model:
        write(pm.HalfNormal("s"))
    return model


def changed(array, at, value):
    array = array.copy()
    array[at] = value
    return array


def loop(step, count=3):
    return pytensor.scan(step, outputs_info=[pt.ones(())], n_steps=count, return_updates=False)


def tagged(tag):
    matrix = pt.as_tensor(np.eye(2)) * 2
    setattr(matrix.tag, tag, True)
    return matrix


def sparse(matrix):
    return pytensor.sparse.as_sparse_variable(scipy.sparse.csr_matrix(matrix))


KINDS = [
    lambda s: pm.Normal("x", 0, s),
    lambda s: pm.Normal("z", 0, s),
    lambda s: pm.Normal("x", 1, s),
    lambda s: pm.Normal("x", 1e-300, s),
    lambda s: pm.Normal("x", s, 1),
    lambda s: pm.Normal("x", 0, tau=s),
    lambda s: pm.Laplace("x", 0, s),
    lambda s: pm.Normal("x", 0, s, shape=2),
    lambda s: pm.Normal("x", 0, s, shape=3),
    lambda s: pm.Normal("x", 0, s, initval=1.0),
    lambda s: pm.Normal("x", 0, s, initval=2.0),
    lambda s: pm.Normal("x", 0, s, initval="prior"),
    lambda s: pm.Normal("x", 0, s, shape=2, initval=[1.0, 2.0]),
    lambda s: pm.Normal("x", 0, s, shape=2, initval=pd.Series([1.0, 3.0])),
    lambda s: pm.Normal("x", 0, s, shape=2, initval=pd.Series([1.0, 4.0])),
    lambda s: pm.Normal("x", 0, s, shape=2, transform=transforms.ordered),
    lambda s: pm.Normal("x", 0, s, shape=2, transform=transforms.Ordered(positive=True)),
    lambda s: pm.Normal("x", 0, s, transform=transforms.Interval(-1, 1)),
    lambda s: pm.Normal("x", 0, s, transform=transforms.Interval(-1, 2)),
    lambda s: pm.Normal("x", 0, s, transform=transforms.Interval(-1, None)),
    lambda s: pm.Gamma("x", 2, s),
    lambda s: pm.Gamma("x", 2, s, default_transform=None),
    lambda s: pm.Gamma("x", 2, s, default_transform=transforms.log_exp_m1),
    lambda s: pm.Normal("x", 0, s, observed=0.0),
    lambda s: pm.Normal("x", 0, s, observed=Y),
    lambda s: pm.Normal("x", 0, s, observed=Y[:-1]),
    lambda s: pm.Normal("x", 0, s, observed=Y[::-1]),
    lambda s: pm.Normal("x", 0, s, observed=Y.reshape(5, 6)),
    lambda s: pm.Normal("x", 0, s, observed=Y.reshape(6, 5)),
    lambda s: pm.Normal("x", 0, s, observed=changed(Y, 13, np.nextafter(Y[13], 9))),
    lambda s: pm.Normal("x", 0, s, observed=pm.Data("y", Y)),
    lambda s: pm.Normal("x", 0, s, observed=pm.Data("y", changed(Y, 13, 0))),
    lambda s: pm.Normal("x", pm.Data("m", 1.0), s),
    lambda s: pm.Normal("x", pm.Data("m", 2.0), s),
    lambda s: pm.Truncated("x", pm.Gamma.dist(2, s), upper=3),
    lambda s: pm.Truncated("x", pm.Weibull.dist(2, s), upper=3),
    lambda s: pm.Truncated("x", pm.Gamma.dist(2, s), lower=3),
    lambda s: pm.AR("x", [0.1, 0.2], s, init_dist=pm.Normal.dist(), steps=4),
    lambda s: pm.AR("x", [0.1, 0.2], s, init_dist=pm.Normal.dist(), steps=4, constant=True),
    lambda s: pm.ZeroSumNormal("x", s, shape=(2, 2)),
    lambda s: pm.ZeroSumNormal("x", s, shape=(2, 2), n_zerosum_axes=2),
    lambda s: pm.Potential("x", s + 1),
    lambda s: pm.Deterministic("x", s + 1),
    lambda s: pm.Potential("x", s - 1),
    lambda s: pm.Potential("x", 1 - s),
    lambda s: pm.Potential("x", s.astype("float32")),
    lambda s: pm.Potential("x", s.astype("int32")),
    lambda s: pm.Potential("x", (s * Y.reshape(5, 6)).sum(0)),
    lambda s: pm.Potential("x", (s * Y.reshape(5, 6)).sum(1)),
    lambda s: pm.Potential("x", (s * Y)[1:]),
    lambda s: pm.Potential("x", (s * Y)[:1]),
    lambda s: pm.Potential("x", (s * Y)[1].set(0)),
    lambda s: pm.Potential("x", (s * Y)[1].inc(0)),
    lambda s: pm.Potential("x", pt.linalg.cholesky(s * np.eye(2), lower=True)),
    lambda s: pm.Potential("x", pt.linalg.cholesky(s * np.eye(2), lower=False)),
    lambda s: pm.Potential("x", s * tagged("lower_triangular")),
    lambda s: pm.Potential("x", s * tagged("upper_triangular")),
    lambda s: pm.Potential("x", loop(lambda a: a * s + 1)),
    lambda s: pm.Potential("x", loop(lambda a: a * s + 2)),
    lambda s: pm.Potential("x", loop(lambda a: a * s + 2, 4)),
    lambda s: pm.Potential("x", pytensor.sparse.dot(sparse([[1.0, 0]]), pt.full((2, 1), s))),
    lambda s: pm.Potential("x", pytensor.sparse.dot(sparse([[0, 1.0]]), pt.full((2, 1), s))),
    lambda s: pm.Potential("x", pytensor.sparse.dot(sparse([[0, 2.0]]), pt.full((2, 1), s))),
]


def test_models_have_equal_keys_only_if_they_are_the_same():
    names = [name_of(modelled(write)) for write in KINDS]
    assert None not in names
    assert [names.index(name) for name in names] == list(range(len(KINDS)))
    assert names == [name_of(modelled(write)) for write in KINDS]
    assert name_of(modelled(KINDS[0], check_bounds=False)) not in names


def test_a_key_ignores_lines_layouts_and_what_pymc_has_built_since():
    def write(s, y):
        return pm.Truncated("x", pm.Gamma.dist(2, s), upper=3, observed=y)

    model = modelled(lambda s: write(s, Y.reshape(5, 6)))
    before = ModelKey(model).digest
    model.dlogp()
    assert ModelKey(model).digest == before
    assert (
        ModelKey(modelled(lambda s: write(s, np.asfortranarray(Y.reshape(5, 6))))).digest == before
    )


def test_a_key_ignores_whether_equal_inner_graphs_are_one_object():
    def structure(ops):
        return ModelKey(modelled(lambda s: pm.Potential("x", ops[0](s) * ops[1](s)))).structure

    x = pt.dscalar()
    first, second = (OpFromGraph([x], [pt.exp(x)]) for _ in range(2))
    assert structure([first, first]) == structure([first, second])
    assert structure([first, first]) != structure([first, OpFromGraph([x], [pt.sin(x)])])


def test_changes_in_place_change_the_key():
    with pm.Model() as model:
        x = pm.Normal("x", shape=2, transform=transforms.Ordered(), initval=np.array([0.0, 1]))
        y = pm.Normal("y", x[0] * pm.Data("d", Y.copy()), observed=Y.copy())
    edits = [
        lambda: model["d"].get_value(borrow=True).put(7, 0),
        lambda: model.rvs_to_values[y].data.put(7, 0),
        lambda: model.rvs_to_initial_values[x].put(1, 5),
        lambda: model.set_initval(x, np.array([1.0, 2])),
        lambda: setattr(model.rvs_to_transforms[x], "positive", True),
        lambda: model.rvs_to_transforms.update({x: None}),
        lambda: y.owner.inputs.__setitem__(-1, pt.as_tensor([2.0])),
        lambda: setattr(model, "check_bounds", False),
        lambda: model.potentials.append(x.sum()),
    ]
    names = {name_of(model)}
    for edit in edits:
        edit()
        names.add(name_of(model))
    assert len(names - {None}) == len(edits) + 1


def test_options_settings_and_libraries_change_the_key(monkeypatch):
    model = modelled(KINDS[0])
    names = [name_of(model), name_of(model, {"x": 1.0}), name_of(model, {model["x"]: 2.0})]
    with pytensor.config.change_flags(floatX="float32"):
        names.append(name_of(model))
    with tenfold.config.change_flags(floatX="float32"):
        names.append(name_of(model))
    monkeypatch.setattr(libraries, "_files", libraries._files.__wrapped__)
    assert name_of(model) == names[0]
    for library in (pm, pytensor):
        monkeypatch.setattr(library, "__version__", "99")
        names.append(name_of(model))
    assert len(set(names) - {None}) == len(names)


class Shifted(transforms.LogTransform):
    pass


class Doubling(pytensor.graph.Op):
    __props__ = ()
    itypes = otypes = [pt.dscalar]

    def perform(self, node, inputs, outputs):
        outputs[0][0] = 2 * inputs[0]


@pytest.mark.parametrize(
    "write",
    [
        lambda s: pm.CustomDist("x", s, logp=lambda x, s: -s * x**2),
        lambda s: pm.CustomDist("x", s, dist=lambda s, size: pm.Normal.dist(s, size=size)),
        lambda s: pm.Normal("x", transform=transforms.Interval(bounds_fn=lambda *_: (0, 1))),
        lambda s: pm.Gamma("x", 2, s, default_transform=Shifted()),
        lambda s: pm.Potential("x", Doubling()(s)),
        lambda s: pm.Potential("x", loop(lambda a: Doubling()(a * s))),
        lambda s: pm.EulerMaruyama(
            "x", 0.1, lambda x, s: (-x, s), (s,), init_dist=pm.Normal.dist(), steps=3
        ),
    ],
)
def test_a_model_with_code_of_the_users_has_no_key(write):
    assert name_of(modelled(write)) is None


def test_a_model_with_a_density_of_its_own_has_no_key():
    class Tempered(pm.Model):
        def logp(self, *args, **kwargs):
            return [term / 2 for term in super().logp(*args, **kwargs)]

    with Tempered() as model:
        pm.Normal("x")
    assert name_of(model) is None


def test_no_model_has_a_key_while_the_user_has_changed_pymcs_code():
    model, original = modelled(KINDS[0]), _logprob.registry[NormalRV]
    before = name_of(model)
    try:

        class Flatter(pm.Normal):
            rv_op = pm.Normal.rv_op

            def logp(value, mu, sigma):
                return -abs(value)

        assert name_of(model) is None
    finally:
        _logprob.register(NormalRV, original)
    rewrite = node_rewriter([NormalRV])(lambda fgraph, node: None)
    measurable_ir_rewrites_db.register("of_the_user", rewrite)
    try:
        assert name_of(model) is None
    finally:
        measurable_ir_rewrites_db._names.remove("of_the_user")
        for rewrites in measurable_ir_rewrites_db.__db__.values():
            rewrites.discard(rewrite)
    assert name_of(model) == before
