"""What a champion stores so that its task can be made again."""

import json
import os
from collections.abc import Mapping
from typing import Any, NamedTuple

from neatgpu.config.run import EvaluationSettings
from neatgpu.errors import UsageError
from neatgpu.genome.document import opened_document
from neatgpu.policy.policy import Policy, load
from neatgpu.storage.files import StrPath
from neatgpu.tasks.pettingzoo_games import names_a_pettingzoo_game
from neatgpu.tasks.registry import names_a_file, own_task


class Recipe(NamedTuple):
    name: str
    env_args: dict[str, Any]
    max_steps: int | None


def recipe_of(task: object, settings: EvaluationSettings, env_args: Mapping[str, Any]) -> dict[str, Any] | None:
    """What is needed to make a task again, or None if text cannot hold it."""
    name = os.path.abspath(str(task)) if names_a_file(task) else task
    if isinstance(model := env_args.get("xml_file"), str) and model.startswith("."):  # how Gymnasium tells a path
        env_args = {**env_args, "xml_file": os.path.abspath(model)}
    recipe = {"name": name, "env_args": dict(env_args), "max_steps": settings.max_steps}
    try:
        stored: dict[str, Any] = json.loads(json.dumps(recipe, allow_nan=False))
    except (TypeError, ValueError):
        return None
    return stored


def parsed_recipe(stored: object) -> Recipe | None:
    match stored:
        case {"name": str(name), "env_args": dict(env_args), "max_steps": int() | None as max_steps}:
            return Recipe(name, env_args, max_steps)
    return None


def imported(recipe: Recipe | None, instead: str | None) -> Recipe:
    """The task to use, with its module imported, since that may register the genome's activations.

    A file alone never makes us import a module, which would run code: the user has to name it.
    """
    if instead is None and recipe is None:
        raise UsageError("the file does not say which task it evolved on; name one with --task or task=")
    if recipe is not None and names_a_file(recipe.name) and (instead is None or names_a_file(instead)):
        return recipe._replace(name=instead or recipe.name)  # a file that has moved is read as before
    if instead is None and recipe is not None and ":" in recipe.name and not names_a_pettingzoo_game(recipe.name):
        raise UsageError(f"the file's task is in a module; to import that, pass --task {recipe.name!r} or task=")
    chosen = recipe if recipe is not None and instead in (None, recipe.name) else Recipe(str(instead), {}, None)
    if not names_a_file(chosen.name):
        own_task(chosen.name)
    return chosen


def policy_and_task(path: StrPath, instead: str | None) -> tuple[Policy, Recipe]:
    with opened_document(path) as document:
        stored = parsed_recipe(document.get("recipe"))
    recipe = imported(stored, instead)
    return load(path), recipe
