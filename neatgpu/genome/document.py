"""The JSON file that holds a genome and, for a policy, what surrounds it."""

import contextlib
import json
import zipfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from neatgpu.errors import UsageError
from neatgpu.genome.neat_python import section_from_export
from neatgpu.storage.files import StrPath, loading, read_text, write_text
from neatgpu.storage.formats import NETWORK
from neatgpu.storage.run_folder import CHAMPION_FILE

_MAX_BYTES = 2**29


def write_document(path: StrPath, sections: Mapping[str, Any]) -> None:
    write_text(path, json.dumps({**NETWORK.header(), **sections}, indent=1, allow_nan=False) + "\n")


@contextlib.contextmanager
def opened_document(path: StrPath) -> Iterator[dict[str, Any]]:
    """The file's sections; a run folder stands for its champion. Faults found inside the block name the file."""
    file = Path(path, CHAMPION_FILE) if Path(path).is_dir() else Path(path)
    if zipfile.is_zipfile(file):
        raise UsageError(f"{file} is an archive; ng.Population.load and ng.Evolution.load read those")
    text = read_text(file, _MAX_BYTES)
    with loading(file):
        document = json.loads(text)
        if isinstance(document, dict) and "network_type" in document:
            document = {**NETWORK.header(), "genome": section_from_export(document)}
        meaning = "a genome or policy saved by neatgpu, or exported by neat-python"
        NETWORK.migrate(document, NETWORK.version_in(document, meaning))
        yield document


def activations_in(document: Mapping[str, Any]) -> list[str]:
    genomes = (document[part] for part in ("genome", "genotype") if part in document)
    return [node.get("activation", "tanh") for genome in genomes for node in genome["nodes"]]
