"""The table of translation rules, held against the classes of the installed PyTensor and PyMC."""

import ast
import importlib
import importlib.util
import inspect
import textwrap
import warnings

import pytensor
import pytest
from pytensor.graph.op import Op

from tenfold.pymc.translate import classes, rules

ONLY_IN_2 = """AdvancedSubtensor1 AdvancedIncSubtensor1 EighGrad pymc.PosDefMatrix SoftmaxGrad
    GammaU GammaL Iv Deg2Rad Rad2Deg XlogX XlogY0 Angle EigvalshGrad"""
ONLY_IN_3 = """XLogY XLog1PY LogAddExp FusibleSymbolicOpDerivative LazyIfElse LogSumExp NdtriExp
    SpecifyAssumptions Sqrtm"""
COMPARISONS = ["Equal", "NotEqual", "LessThan", "GreaterThan", "LessEqual", "GreaterEqual"]
SPARSE_IN_2 = """AddSS AddSD AddSSData StructuredAddSV SparseSparseMultiply SparseDenseMultiply
    SparseDenseVectorMultiply"""
SPARSE_IN_3 = """AddSparseSparse AddSparseDense AddSparseSparseData StructuredAddSparseDenseVector
    MultiplySparseSparse MultiplySparseDense MultiplySparseDenseVector"""
for name in COMPARISONS:
    SPARSE_IN_2 += f" {name}SS {name}SD"
    SPARSE_IN_3 += f" {name}SparseSparse {name}SparseDense"
ONLY_IN_2 += "".join(f" pytensor.sparse.{name}" for name in SPARSE_IN_2.split())
ONLY_IN_3 += "".join(f" pytensor.sparse.{name}" for name in SPARSE_IN_3.split())
COMPUTING = {"perform", "impl", "rng_fn", "rng_fn_scipy", "make_thunk", "c_code", "_c_all", "name"}


@pytest.fixture(scope="module")
def listed():
    for package, homes in classes._HOMES.items():
        for home in homes.split():
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                try:
                    importlib.import_module(f"{package}.{home}")
                except ModuleNotFoundError:  # it belongs to another release
                    continue
    return classes.classes_named(rules.RULES)


def descendants(kind):
    return {kind}.union(*map(descendants, type.__subclasses__(kind)))


def test_each_name_means_one_class(listed):
    absent = ONLY_IN_3 if pytensor.__version__.startswith("2.") else ONLY_IN_2
    assert sorted(listed.values()) == sorted(set(rules.RULES) - set(absent.split()))


def test_each_property_and_argument_of_an_op_is_read_or_declared_irrelevant(listed):
    unread = {}
    for kind, name in listed.items():
        constructor = inspect.getfullargspec(kind.__init__)
        properties = [
            *getattr(kind, "__props__", ()),
            *constructor.args[1:],
            *constructor.kwonlyargs,
        ]
        if missed := rules.RULES[name].unread(properties):
            unread[name] = missed
    assert unread == {}


def test_each_rule_uses_the_properties_that_it_takes():
    for rule in rules.RULES.values():
        source = textwrap.dedent(inspect.getsource(getattr(rule.build, "func", rule.build)))
        used = {node.id for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Name)}
        assert set(rule.reads) <= used, rule.name


def test_subclasses_that_neither_compute_nor_differentiate_by_themselves_stay_native(listed):
    strays, served = {}, 0
    for kind in descendants(Op):
        base = next((one for one in kind.__mro__ if one in listed), None)
        if base is not None and kind.__module__.startswith(("pytensor.", "pymc.")):
            changes = classes.changes(kind, base)
            if changes.isdisjoint(COMPUTING | rules.DERIVATIVES):
                served += 1
                if rules._rule_for(kind) is not rules.RULES[listed[base]]:
                    strays[kind] = changes
    assert strays == {} and served > len(listed) + 40
