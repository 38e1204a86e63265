"""Sphinx's settings for `make docs`.

The source is the whole repository, so a link means the same in the site as on a git host, and the
links of the README and the changelog are checked with the rest.
"""

from importlib import metadata

project = "streamnb"
release = metadata.version(project)
root_doc = "docs/index"
include_patterns = ["README.md", "CHANGELOG.md", "docs/**"]
exclude_patterns = [".*", "build"]  # or it would walk all of .venv
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon", "sphinx_click"]

myst_heading_anchors = 6
smartquotes = False  # it would make a dash of an option's two hyphens

default_role = "literal"  # docstrings put code in single backticks
napoleon_google_docstring = False
autodoc_member_order = "bysource"
autodoc_inherit_docstrings = False  # what classifiers share is shown once, under Model
python_use_unqualified_type_names = True
maximum_signature_line_length = 88
autodoc_default_options = {
    "members": True,
    # The engine's side of a model, which programs have no use for.
    "exclude-members": "kind, reads, fixed, features_version, lesson_type, label_field, "
    "has_reporters, is_in_river, explains_as_it_learns, largest_lesson, recipe, counts, defaults, "
    "from_settings, from_nodes, emptied, restore, share_lock, warm_up, read_ahead, read_label, "
    "check_teachable, knows, trusts, facts, named, has_value, window_ms, heeded_reporter_field",
}
toc_object_entries_show_parents = "hide"

html_theme = "furo"
html_title = f"{project} {release}"
html_show_copyright = html_copy_source = False
html_static_path = ["static"]
html_favicon = "static/icon.svg"
html_css_files = ["manual.css"]
html_extra_path = ["index.html"]


def give_no_type(app, what, name, obj, options, lines):
    """Napoleon takes what stands before the first colon of a property's docstring for its type."""
    if what in ("property", "attribute") and lines:
        lines[0] = f": {lines[0]}"


def leave_out_variables(app, context, lines):
    """One sentence gives the rule for their names, so no command needs to list them."""
    lines.clear()


def setup(app):
    app.connect("autodoc-process-docstring", give_no_type, priority=0)
    app.connect("sphinx-click-process-envvars", leave_out_variables)
