"""Builds the manual: `sphinx-build docs build/manual`."""

from typing import Any

project = "gluonts-tfc"
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
default_role = "literal"
myst_heading_anchors = 3
suppress_warnings = ["myst.xref_missing"]  # links to the repository; the tests check all links
autodoc_default_options = {"members": True, "member-order": "bysource"}
autodoc_inherit_docstrings = False
autodoc_typehints = "none"
napoleon_use_ivar = True
html_theme_options = {"page_width": "1100px"}


def setup(app: Any) -> None:
    """Leave out the methods that scikit-learn generates, such as `set_fit_request`."""
    app.connect(
        "autodoc-skip-member", lambda _app, _kind, name, *_: name.endswith("_request") or None
    )
