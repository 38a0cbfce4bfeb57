"""A program written against a release keeps working: its names, arguments, commands and settings are all there."""

import json

import pytest

from public_surface import surface
from support import ROOT

RELEASED = json.loads((ROOT / "tests/fixtures/surface.json").read_text())


@pytest.fixture(scope="module")
def today():
    return surface()


def accepts_old_calls(old, new):
    """Arguments keep their place, kind and default, and a new one has a default."""
    if old is None or new is None:
        return old == new
    positional = [each for each in old if "POSITIONAL" in each]
    added = [each for each in new if each not in old]
    return new[: len(positional)] == positional and set(old) <= set(new) and all(" = " in each for each in added)


@pytest.mark.parametrize(
    ("new", "accepted"),
    [
        (["a POSITIONAL_OR_KEYWORD", "c KEYWORD_ONLY = 2", "b KEYWORD_ONLY = 1"], True),
        (["a POSITIONAL_OR_KEYWORD", "b KEYWORD_ONLY = 2"], False),
        (["a POSITIONAL_OR_KEYWORD", "b KEYWORD_ONLY = 1", "c KEYWORD_ONLY"], False),
        (["c POSITIONAL_OR_KEYWORD = 0", "a POSITIONAL_OR_KEYWORD", "b KEYWORD_ONLY = 1"], False),
    ],
)
def test_the_comparison_of_arguments(new, accepted):
    assert accepts_old_calls(["a POSITIONAL_OR_KEYWORD", "b KEYWORD_ONLY = 1"], new) == accepted


def test_names_and_their_arguments(today):
    assert RELEASED["names"].keys() - today["names"].keys() == set()
    assert [name for name, old in RELEASED["names"].items() if not accepts_old_calls(old, today["names"][name])] == []


@pytest.mark.parametrize("name", RELEASED["commands"])
def test_commands_and_their_flags(name, today):
    old, new = RELEASED["commands"][name], today["commands"][name]
    assert new["arguments"][: len(old["arguments"])] == old["arguments"]
    assert set(old["flags"]) - set(new["flags"]) == set()
    assert new["required"] <= old["required"]


def test_settings(today):
    assert set(RELEASED["settings"]) - set(today["settings"]) == set()
