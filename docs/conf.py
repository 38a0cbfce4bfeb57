"""The settings of the site. It builds without a network.

From the root of the project:

    pip install -e ".[docs]"
    sphinx-build -W --keep-going docs docs/_build
"""

import importlib.metadata

project = "neatgpu"
release = importlib.metadata.version("neatgpu")

extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
exclude_patterns = ["_build"]
myst_heading_anchors = 3  # so that a plain link to a heading works, and is checked

default_role = "literal"  # docstrings put code in single backticks, as Markdown does
autodoc_member_order = "bysource"
autodoc_inherit_docstrings = False
autodoc_typehints = "none"  # they name private aliases, and the docstrings say what each argument takes
napoleon_use_param = False  # keeps several arguments that share a description on one line
napoleon_use_ivar = True
napoleon_attr_annotations = False

html_theme = "furo"
html_title = project
html_show_copyright = False
