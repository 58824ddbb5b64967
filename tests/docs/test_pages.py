"""Every Python block of the manual runs, in the order of its page."""

import re
import runpy
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
BLOCK = re.compile(r"^```python\n(.*?)^```$", re.M | re.S)
CHANGES_GLOBAL_STATE = re.compile(r"register_\w+|config\.\w+ = |\bpymc\b|\bjax\b", re.I)
EXTRAS = {
    "pymc": r"\bpymc\b",
    "jax": r"\bjax\b|JAX",
    "graphviz": r"picture\(",
    "sklearn": "sklearn",
    "xarray": "xarray",
}
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def script(page):
    """The page with all but its code blanked, so that a traceback gives the page's own lines."""
    text, code = page.read_text(encoding="utf-8"), ""
    for block in BLOCK.finditer(text):
        code += "\n" * (text.count("\n", 0, block.start(1)) - code.count("\n")) + block[1]
    return code


@pytest.mark.parametrize("page", [p for p in PAGES if script(p)], ids=lambda page: page.stem)
def test_the_code_runs(page, tmp_path, monkeypatch):
    code = script(page)
    for extra, use in EXTRAS.items():
        if re.search(use, code) and find_spec(extra) is None:
            pytest.skip(f"{extra} is not installed")
    path = tmp_path / f"{page.stem}_page.py"
    path.write_text(code, encoding="utf-8")
    monkeypatch.chdir(tmp_path)
    if CHANGES_GLOBAL_STATE.search(code):
        done = subprocess.run([sys.executable, path], capture_output=True, text=True, timeout=300)
        assert done.returncode == 0, done.stderr
    else:
        runpy.run_path(str(path), run_name="__main__")


def test_links_lead_to_files():
    broken = [
        f"{page.name}: {target}"
        for page in [*PAGES, ROOT / "CONTRIBUTING.md"]
        for target in re.findall(r"\]\(([\w./-]+\.\w+)[#)]", page.read_text(encoding="utf-8"))
        if not (page.parent / target).exists()
    ]
    assert broken == []
