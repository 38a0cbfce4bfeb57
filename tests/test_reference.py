"""The reference is whole and current: it has every public name, argument, field, setting and option."""

import dataclasses
import functools
import importlib
import inspect
import re
import runpy
import typing

import pytest
import typer

import neatgpu as ng
from neatgpu.cli.app import app

from public_surface import MODULES, members_of
from support import ROOT

GENERATOR = runpy.run_path(str(ROOT / "docs/generate.py"))
MIRROR = "neatgpu.interop.neat"  # its members and arguments are neat-python's, so a line for each name will do


def exported_by(module):
    for name in module.__all__:
        value = getattr(module, name)
        yield from exported_by(value) if inspect.ismodule(value) else [(f"{module.__name__}.{name}", value)]


NAMES = dict(
    each for name in [*MODULES, "neatgpu.interop.sklearn"] for each in exported_by(importlib.import_module(name))
)


def is_mentioned(name, docstring):
    """Whether a name stands in backticks, or heads an entry of a list such as `Args:`."""
    heads = re.findall(r"^ +([\w*, ]+):", docstring, re.MULTILINE)
    return name in re.findall(r"\w+", " ".join(heads + re.findall(r"`([^`]+)`", docstring)))


def arguments_of(function):
    return [name for name in inspect.signature(function).parameters if name != "self" and not name.startswith("_")]


def fields_of(kind):
    hints = {name: hint for base in kind.__mro__ for name, hint in inspect.get_annotations(base).items()}
    return [
        name for name in members_of(kind) if name in hints and typing.get_origin(hints[name]) is not typing.ClassVar
    ]


def gaps_in_function(path, function):
    docstring = inspect.getdoc(function)
    if not docstring:
        return [path]
    return [f"{path}({name})" for name in arguments_of(function) if not is_mentioned(name, docstring)]


def gaps_in_class(path, kind):
    docstring = "\n".join(inspect.getdoc(base) or "" for base in kind.__mro__ if base.__module__.startswith("neatgpu"))
    names = {*fields_of(kind), *(arguments_of(kind.__init__) if inspect.isfunction(kind.__init__) else ())}
    gaps = [f"{path}.{name}" for name in sorted(names) if kind is not ng.Config and not is_mentioned(name, docstring)]
    for name in members_of(kind):
        member = getattr(kind, name, None)
        if isinstance(member, property | functools.cached_property):
            # Sphinx takes what stands before a colon in the first line for the property's type.
            if not member.__doc__ or ":" in member.__doc__.splitlines()[0]:
                gaps.append(f"{path}.{name}")
        elif inspect.isroutine(member) and name not in names and not name.startswith("_"):
            gaps += gaps_in_function(f"{path}.{name}", member)
    return gaps


@pytest.mark.parametrize("path", NAMES)
def test_a_public_name_says_what_it_is_and_what_its_arguments_mean(path):
    value = NAMES[path]
    assert value.__doc__
    assert not value.__doc__.startswith(f"{value.__name__}(")  # the one that a dataclass makes up
    if not path.startswith(MIRROR):
        assert (gaps_in_class if inspect.isclass(value) else gaps_in_function)(path, value) == []


def test_an_argument_is_not_explained_by_a_word_of_the_prose():
    def play(seed, episodes, out, video):
        """Play from a seed, for so many `episodes`.

        Args:
            out, video: Files.
        """

    assert gaps_in_function("play", play) == ["play(seed)"]


def test_the_page_of_the_api_has_every_public_name():
    page = (ROOT / "docs/reference/api.md").read_text("utf-8")
    shown = [
        functools.reduce(getattr, path.split(".")[1:], ng)
        for path in re.findall(r"^\.\. auto\w+:: ([\w.]+)", page, re.M)
    ]
    assert [path for path, value in NAMES.items() if value not in shown] == []


def test_the_page_of_the_api_shows_the_methods_and_properties_of_each_class():
    page = (ROOT / "docs/reference/api.md").read_text("utf-8")
    for path in re.findall(r"^\.\. autoclass:: ([\w.]+).*\n(?! +:members:)", page, re.MULTILINE):
        if path in NAMES and not path.startswith(MIRROR):
            kind = NAMES[path]
            own = {name for name in members_of(kind) if not name.startswith("_")} - set(fields_of(kind))
            assert own <= set(members_of(ng.Task) if issubclass(kind, ng.Task) else ()), path


def test_every_setting_has_a_meaning():
    config = ng.Config()
    for section in [config, *filter(dataclasses.is_dataclass, vars(config).values())]:
        settings = {name for name, value in vars(section).items() if not dataclasses.is_dataclass(value)}
        assert settings - GENERATOR["meanings"](type(section)).keys() == set()
        assert not section.__doc__.startswith(f"{type(section).__name__}(")


def test_every_command_and_option_has_help():
    for name, command in typer.main.get_command(app).commands.items():
        assert command.help, name
        assert [each.name for each in command.params if not each.help] == [], name


def test_the_generated_pages_are_current():
    for path, text in GENERATOR["pages"]().items():
        assert path.read_text("utf-8") == text, f"{path.name} is stale; run python docs/generate.py"
