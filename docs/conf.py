"""Builds the manual: `sphinx-build docs build/manual`."""

project = "gluonts-tfc"
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
default_role = "literal"
myst_heading_anchors = 3
autodoc_default_options = {"members": True, "member-order": "bysource"}
autodoc_inherit_docstrings = False
autodoc_typehints = "none"
napoleon_use_ivar = True
html_theme_options = {"page_width": "1100px"}
