"""In the mode, a gradient of PyTensor's is taken again from its cost, if the graph is that one."""

import pickle

import numpy as np
import pytensor
import pytensor.tensor as pt
import pytest
from numpy.testing import assert_allclose
from pytensor.compile.builders import OpFromGraph
from pytensor.graph import FunctionGraph, graph_replace
from scipy import special

import tenfold.pymc  # noqa: F401

FAR = np.array([-40.0, 0.3])


def tail(x):
    return pt.log(0.5 * pt.erfc(-x / np.sqrt(2))).sum()


def slope(x):
    return np.exp(-x * x / 2 - special.log_ndtr(x)) / np.sqrt(2 * np.pi)


def run(inputs, outputs, *values, **options):
    return pytensor.function(inputs, outputs, mode="TENFOLD", **options)(*values)


@pytest.mark.parametrize("module", [pytensor, pt, pytensor.gradient])
def test_gradient_is_safe_under_each_name_of_grad(module):
    x = pt.dvector("x")
    cost = tail(x)
    value, gradient = run([x], [cost, module.grad(cost, x)], FAR)
    assert_allclose([value, *gradient], [special.log_ndtr(FAR).sum(), *slope(FAR)])


def test_gradient_follows_what_has_replaced_its_inputs():
    x, scale, flat = pt.dvector("x"), pt.dscalar("scale"), pt.dvector("flat")
    gradient = pytensor.grad(scale * tail(x), x)
    # The scale now depends on the position, but the gradient was not taken through it.
    moved = graph_replace(gradient, {x: 2 * flat, scale: flat.sum()})
    assert_allclose(run([flat], moved, FAR / 2), FAR.sum() / 2 * slope(FAR))


def test_two_copies_of_a_gradient_each_keep_their_own_point():
    x = pt.dvector("x")
    gradient = pytensor.grad(tail(x), x)
    second = graph_replace(gradient, {x: x + 0.01 * gradient})
    assert_allclose(run([x], second, FAR), slope(FAR + 0.01 * slope(FAR)))


def test_gradient_through_inner_graphs_is_safe_after_they_are_copied():
    x, y, item = pt.dvector("x"), pt.dvector("y"), pt.dscalar("item")
    doubled = OpFromGraph([item], [2 * item])
    terms = pytensor.scan(lambda row: tail(doubled(row)), [x], return_updates=False)
    gradient = graph_replace(pytensor.grad(terms.sum(), x), {x: y / 2})
    assert_allclose(run([y], gradient, FAR), 2 * slope(FAR))


def test_inputs_that_have_become_one_keep_their_own_shares():
    x, y, z = pt.dscalars("x", "y", "z")
    gradients = pytensor.grad(x * y**2, [x, y])
    assert run([z], graph_replace(gradients, {x: z, y: z}), 3.0) == [9, 18]


@pytest.mark.parametrize("in_place", [False, True])
def test_gradient_that_was_edited_is_taken_as_it_stands(in_place):
    x, other = pt.dscalars("x", "other")
    inner = pt.sin(x)
    gradient = pytensor.grad(inner**2, x)
    if in_place:
        FunctionGraph([x, other], [gradient], clone=False).replace(inner, other)
    else:
        gradient = graph_replace(gradient, {inner: other})
    assert_allclose(run([x, other], gradient, 0.5, 7.0), 14 * np.cos(0.5))


def test_options_of_grad_keep_their_meaning():
    x = pt.dscalar("x")
    inner = pt.sin(x)
    gradients = [
        pytensor.grad(inner * x, x, [inner]),
        pytensor.grad(inner * x, x, known_grads={inner: pt.constant(5.0, dtype="float64")}),
        pytensor.grad(pytensor.gradient.zero_grad(inner) * x, x),
        pytensor.grad(pytensor.gradient.grad_scale(inner, 3), x),
        pytensor.grad(pytensor.grad(inner, x), x),
    ]
    sine, cosine = np.sin(0.5), np.cos(0.5)
    assert_allclose(run([x], gradients, 0.5), [sine, sine + 5 * cosine, sine, 3 * cosine, -sine])


def test_pickled_function_is_as_safe_and_a_pickled_graph_does_not_need_tenfold():
    x = pt.dvector("x")
    gradient = pytensor.grad(tail(x), x)
    f = pytensor.function([x], gradient, mode="TENFOLD")
    assert_allclose(pickle.loads(pickle.dumps(f))(FAR), slope(FAR))
    assert b"tenfold.pymc" not in pickle.dumps(gradient)


def test_a_gradient_in_a_constant():
    x, three = pt.dscalar("x"), pt.constant(3.0, dtype="float64")
    slopes = pytensor.grad(three**2 * x, [three, x])
    assert pytensor.function([x], slopes, mode="TENFOLD")(2.0) == [12, 9]


def test_a_second_copy_of_the_cost_is_shared_only_over_the_same_inputs():
    x, flat, other = pt.dvector("x"), pt.dvector("flat"), pt.dvector("other")
    cost = tail(x)
    gradient = graph_replace(pytensor.grad(cost, x), {x: flat[1:]})
    costs = [graph_replace(cost, {x: at}) for at in (flat[1:], other[1:], flat[:-1], flat[:1])]
    a, b = np.array([1.0, *FAR]), np.array([0.5, 2.0, -3.0])
    *values, slopes = run([flat, other], [*costs, gradient], a, b)
    assert_allclose(values, [special.log_ndtr(at).sum() for at in (a[1:], b[1:], a[:-1], a[:1])])
    assert_allclose(slopes, slope(FAR))
