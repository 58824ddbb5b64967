"""No module of the source imports itself by way of others: not in a function, nor for a type."""

import ast
from graphlib import TopologicalSorter
from pathlib import Path

import tenfold


def imported(path, modules):
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{path} has a relative import"
            names = (f"{node.module}.{alias.name}" for alias in node.names)
            yield from (name if name in modules else node.module for name in names)


def test_imports_form_no_circle():
    root = Path(tenfold.__file__).parent
    modules = {
        ".".join(path.relative_to(root.parent).with_suffix("").parts).removesuffix(
            ".__init__"
        ): path
        for path in root.rglob("*.py")
    }
    imports = {name: set(imported(path, modules)) for name, path in modules.items()}
    assert "tenfold.graph.lengths" in imports["tenfold.graph.nodes"]
    TopologicalSorter(imports).prepare()  # raises, and names the modules of a circle
