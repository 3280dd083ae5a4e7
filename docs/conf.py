"""The documentation site, which `make docs` builds with Sphinx."""

from importlib import metadata

project = "usvm"
release = metadata.version("usvm")

extensions = ["myst_parser", "numpydoc", "sphinx.ext.autodoc", "sphinx.ext.autosummary"]
templates_path = ["_templates"]
myst_heading_anchors = 4
# Curly quotes and long dashes would spoil flags and values that stand in the text.
smartquotes = False

html_theme = "furo"
html_title = f"usvm {release}"
html_show_copyright = False
html_static_path = ["_static"]
html_css_files = ["tables.css"]
highlight_language = "none"

default_role = "py:obj"
autodoc_typehints = "none"
numpydoc_show_class_members = False
numpydoc_attributes_as_param_list = True
# All checks but these: the summary starts on the first line (GL01); See Also and an extended summary are
# optional (SA01, ES01); shared parameters are listed together (PR03). A method needs no example (EX01), and
# tests/test_api.py asks one of every class and function.
numpydoc_validation_checks = {"all", "GL01", "SA01", "ES01", "PR03", "EX01"}
# Results are not made by their users, so they list attributes in place of parameters.
numpydoc_validation_overrides = {"PR01": [r"\A(?![\s\S]*Parameters)[\s\S]*Attributes"]}


def skip_foreign(app, kind, name, member, skip, options):
    """Leave the methods that scikit-learn supplies to its own reference."""
    home = getattr(getattr(member, "fget", member), "__module__", None) or ""
    return skip or not home.startswith("usvm")


def setup(app):
    app.connect("autodoc-skip-member", skip_foreign)
