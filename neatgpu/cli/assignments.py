"""KEY=VALUE options."""

import contextlib
import re
import tomllib
from collections.abc import Iterable, Iterator
from typing import Any

from neatgpu.errors import UsageError, describe
from neatgpu.storage.toml import require_within_limits

_PYTHON_WORDS = {"True": True, "False": False, "None": None}


def parsed_value(text: str) -> object:
    """A number, boolean, list or table as TOML writes it; anything else is the text itself."""
    require_within_limits(text, "a value on the command line")
    with contextlib.suppress(tomllib.TOMLDecodeError):
        return tomllib.loads(f"value = {text}")["value"]
    if text.startswith("[") and text.endswith("]"):  # the shell has eaten the quotes around the names
        return [parsed_value(item.strip()) for item in text.strip("[]").split(",")]
    try:
        return float(text)  # ".5" and "5."
    except ValueError:
        return _PYTHON_WORDS.get(text, text)


def parsed_assignments(option: str, assignments: Iterable[str] | None) -> dict[str, Any]:
    return {key: parsed_value(text) for key, text in _sides(option, assignments)}


def parsed_choices(option: str, assignments: Iterable[str] | None) -> dict[str, list[Any]]:
    """Parse options of the form KEY=A,B,C. A key that is repeated gains more values."""
    choices: dict[str, list[Any]] = {}
    for key, text in _sides(option, assignments):
        items = re.findall(r"(?:\[[^]]*]|[^,])+", text)  # a comma inside brackets belongs to a list
        if not items:
            raise UsageError(f"{option} needs values for {key}, with commas between them")
        choices.setdefault(key, []).extend(parsed_value(item.strip()) for item in items)
    return choices


def _sides(option: str, assignments: Iterable[str] | None) -> Iterator[tuple[str, str]]:
    for assignment in assignments or ():
        key, equals, text = assignment.partition("=")
        if not equals or not key.strip():
            raise UsageError(f"{option} takes KEY=VALUE, got {describe(assignment)}")
        yield key.strip(), text.strip()
