"""The steps from one version of a format to the next. Each edits plain data in place.

A step must do the same for ever, so it imports nothing from the rest of the package.
"""

from typing import Any

Section = dict[str, Any]  # a table of a stored file


def name_the_search(config: Section) -> None:
    """Config 1 to 2. It must go on meaning NEAT, even over a preset that names another search."""
    config.setdefault("search", "neat")


def record_the_config_version(study: Section) -> None:
    """Study 1 to 2: the variants' settings follow the config's versions, so that the study's need not change."""
    study["config_version"] = 1


def name_the_variants_code(study: Section) -> None:
    """Study 2 to 3: variants may hold hooks and an encoding, which none did before."""
    study["code"] = {name: {} for name in study["variants"]}
