"""The JSON file that holds a genome and, for a policy, what surrounds it. docs/formats.md describes it."""

import contextlib
import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from neatgpu.config.files import StrPath, read_text, write_text
from neatgpu.errors import UsageError

FORMAT, VERSION = "neatgpu-network", 1
CHAMPION_FILE = "champion.json"
_MAX_BYTES = 2**29


def write_document(path: StrPath, sections: Mapping[str, Any]) -> None:
    write_text(path, json.dumps({"format": FORMAT, "version": VERSION, **sections}, indent=1, allow_nan=False) + "\n")


@contextlib.contextmanager
def opened_document(path: StrPath) -> Iterator[dict[str, Any]]:
    """The file's sections; a run folder stands for its champion. Faults found inside the block name the file."""
    file = Path(path, CHAMPION_FILE) if Path(path).is_dir() else Path(path)
    text = read_text(file, _MAX_BYTES)
    try:
        document = json.loads(text)
        if not isinstance(document, dict) or document.get("format") != FORMAT:
            raise UsageError("it is not a genome or policy saved by neatgpu")
        if document["version"] != VERSION:
            raise UsageError(f"it has format version {document['version']}, and this release reads version {VERSION}")
        yield document
    except json.JSONDecodeError as error:
        raise UsageError(f"cannot load {file}: it is cut short or is not JSON ({error})") from None
    except KeyError as error:
        raise UsageError(f"cannot load {file}: the field {error} is missing") from None
    except (ValueError, TypeError, AttributeError, AssertionError, OverflowError, RecursionError) as error:
        raise UsageError(f"cannot load {file}: {error}") from None
