"""Sphinx's settings for the manual."""

import re
import sys
from importlib.metadata import version as installed_version
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent / "api"))
from listing import section

project = "Tenfold"
release = installed_version("tenfold")
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
html_theme = "furo"
html_show_copyright = False
default_role = "code"
myst_heading_anchors = 3
add_module_names = False
autodoc_typehints = "none"
napoleon_use_ivar = True
toc_object_entries_show_parents = "hide"


def expand_listings(app, page, source):
    source[0] = re.sub(r"^\.\. public:: (\S+)$", lambda m: section(m[1]), source[0], flags=re.M)


def end_code_spans(app, kind, name, value, options, lines):
    # Docstrings are plain text, in which a letter may follow code: "the `n`th". Not so in reST.
    for k, line in enumerate(lines):
        lines[k] = re.sub(r"(?<=\s)(`\w+`)(?=\w)", r"\1\\ ", line)


def setup(app):
    app.connect("autodoc-process-docstring", end_code_spans)
    app.connect("source-read", expand_listings)
