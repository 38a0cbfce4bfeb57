"""KEY=VALUE options."""

import tomllib
from collections.abc import Iterable
from typing import Any

from neatgpu.errors import UsageError, describe

_PYTHON_WORDS = {"True": True, "False": False, "None": None}


def parsed_value(text: str) -> Any:
    """A number, boolean, list or table as TOML writes it; anything else is the text itself."""
    try:
        return tomllib.loads(f"value = {text}")["value"]
    except (tomllib.TOMLDecodeError, RecursionError):
        pass
    if text.startswith("[") and text.endswith("]"):  # the shell has eaten the quotes around the names
        return [parsed_value(item.strip()) for item in text.strip("[]").split(",")]
    try:
        return float(text)  # ".5" and "5."
    except ValueError:
        return _PYTHON_WORDS.get(text, text)


def parsed_assignments(option: str, assignments: Iterable[str] | None) -> dict[str, Any]:
    values = {}
    for assignment in assignments or ():
        key, equals, text = assignment.partition("=")
        if not equals or not key.strip():
            raise UsageError(f"{option} takes KEY=VALUE, got {describe(assignment)}")
        values[key.strip()] = parsed_value(text.strip())
    return values
