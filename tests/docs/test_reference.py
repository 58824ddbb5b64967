"""Every name that a user can reach as public is in the API reference, with a description."""

import inspect
import re
import runpy
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

import pytest

import tenfold
from tenfold import aliases

API = Path(__file__).parents[2] / "docs" / "api"
LISTING = runpy.run_path(str(API / "listing.py"))
ON_PAGES = [
    module
    for page in sorted(API.glob("*.rst"))
    for module in re.findall(r"^\.\. public:: (\S+)$", page.read_text(), re.M)
]


def exported(module):
    """The names in `__all__`, and those of the modules among them."""
    for name in getattr(module, "__all__", ()):
        value = getattr(module, name)
        if inspect.ismodule(value):
            yield from exported(value)
        else:
            yield f"{module.__name__}.{name}", value


def test_each_listed_module_is_on_one_page():
    assert sorted(ON_PAGES) == sorted(LISTING["MODULES"])


def test_each_public_object_is_listed():
    modules = [module for module in ON_PAGES if module != "tenfold.pymc"]
    listed = {id(value) for module in modules for value in LISTING["public_names"](module).values()}
    behind_paths = [import_module(f"tenfold.{target}") for target in aliases.PATHS.values()]
    public = dict(pair for module in [tenfold, *behind_paths] for pair in exported(module))
    assert {"tenfold.tensor.exp", "tenfold.tensor.linalg.solve"} <= public.keys()
    assert [name for name, value in public.items() if id(value) not in listed] == []


@pytest.mark.parametrize("module", ON_PAGES)
def test_each_name_has_an_entry_and_a_description(module):
    if module == "tenfold.pymc" and find_spec("pymc") is None:
        pytest.skip("pymc is not installed")
    names = LISTING["public_names"](module)
    entries = re.findall(
        r"^\.\. (?:auto\w+|py:data|py:function):: (\w+)", LISTING["section"](module), re.M
    )
    assert names and entries == list(names)
    assert [n for n, x in names.items() if not LISTING["description"](f"{module}.{n}", x)] == []
