"""The public names, arguments, commands, flags and settings. tests/released/test_surface.py holds them to their record.

At a release, record them again:

    python tests/public_surface.py tests/fixtures/surface.json
"""

import dataclasses
import importlib
import inspect
import json
import re
import sys
from pathlib import Path

import typer

import neatgpu as ng
from neatgpu.cli.app import app

MODULES = ["neatgpu", "neatgpu.learning", "neatgpu.planar", "neatgpu.plots", "neatgpu.interop.neat"]
OPERATORS = {"__add__", "__call__", "__enter__", "__exit__", "__getitem__", "__len__"}


def arguments_of(function):
    """Each as "name kind", and its default if it has one."""

    def described(parameter):
        default = parameter.default
        shown = repr(default) if isinstance(default, int | float | str | tuple | None) else "..."
        return f"{parameter.name} {parameter.kind.name}" + (f" = {shown}" if default is not parameter.empty else "")

    return list(map(described, inspect.signature(function).parameters.values()))


def members_of(kind):
    ours = [base for base in kind.__mro__ if base.__module__.startswith("neatgpu")]
    names = {name for base in ours for name in (*vars(base), *inspect.get_annotations(base))}
    return sorted(name for name in names if not name.startswith("_") or name in OPERATORS)


def names_in(path, value):
    """Each public name below `path`, with its arguments if it can be called."""
    if inspect.ismodule(value):
        for name in value.__all__:
            yield from names_in(f"{path}.{name}", getattr(value, name))
    elif inspect.isclass(value):
        yield path, arguments_of(value.__init__)[1:] if inspect.isfunction(value.__init__) else []
        for name in members_of(value):
            member = getattr(value, name, None)
            is_method = inspect.isfunction(member) or inspect.ismethod(member)
            yield f"{path}.{name}", arguments_of(member) if is_method else None
    else:
        yield path, arguments_of(value)


def settings_in(values, prefix=""):
    for key, value in values.items():
        yield from settings_in(value, f"{prefix}{key}.") if isinstance(value, dict) else [prefix + key]


def flags_of(command):
    flags = (flag for each in command.params if each.param_type_name == "option" for flag in each.opts)
    arguments = [each.name for each in command.params if each.param_type_name == "argument"]
    return {"arguments": arguments, "flags": sorted(flags), "required": sum(each.required for each in command.params)}


def surface():
    return {
        "names": dict(each for name in MODULES for each in names_in(name, importlib.import_module(name))),
        "commands": {name: flags_of(command) for name, command in typer.main.get_command(app).commands.items()},
        "settings": list(settings_in(dataclasses.asdict(ng.Config()))),
    }


if __name__ == "__main__":
    text = json.dumps(surface(), indent=1)
    Path(sys.argv[1]).write_text(re.sub(r"\n {3,}(?!\"\w+\":)|\n +(?=])", "", text) + "\n")  # a list on one line
