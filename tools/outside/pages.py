"""The Python statements of a manual's pages, from reStructuredText and from notebooks."""

import ast
import doctest
import json
import re
import textwrap
from collections.abc import Iterator
from pathlib import Path

_CODE = re.compile(r"( *)\.\. (testcode::.*|testsetup::.*|code(-block)?:: *(python)?)\s*$")


def statements(page: Path) -> list[str]:
    """Each top-level statement, in order. A block that is not Python gives none."""
    text, found = page.read_text(encoding="utf-8"), []
    for block in _cells(text) if page.suffix == ".ipynb" else _blocks(text):
        try:
            found += map(ast.unparse, ast.parse(block).body)
        except SyntaxError:
            continue
    return found


def _cells(text: str) -> Iterator[str]:
    for cell in json.loads(text)["cells"]:
        if cell["cell_type"] == "code":
            yield re.sub(r"(?m)^[%!].*$", "", "".join(cell["source"]))


def _blocks(text: str) -> Iterator[str]:
    lines, at = text.expandtabs().splitlines(), 0
    while at < len(lines):
        line, start = lines[at], at
        at += 1
        if directive := _CODE.match(line):
            inside = directive[1] + " "
            while at < len(lines) and (lines[at].startswith(inside) or not lines[at].strip()):
                at += 1
            body = [x for x in lines[start + 1 : at] if not re.match(r" *:[\w-]+:( |$)", x)]
        elif line.lstrip().startswith(">>>"):
            while at < len(lines) and lines[at].lstrip().startswith("... "):
                at += 1
            body = lines[start:at]
        else:
            continue
        block = textwrap.dedent("\n".join(body)).strip("\n")
        if block.startswith(">>>"):
            yield from (example.source for example in doctest.DocTestParser().get_examples(block))
        else:
            yield block
