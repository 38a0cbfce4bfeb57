"""Taking Gymnasium's registry along to a worker, which does not run the script that has added to it."""

import contextlib
import dataclasses
import functools
import pickle
import sys
import warnings
from collections.abc import Callable
from typing import Any, NoReturn

import gymnasium as gym
from gymnasium.envs.registration import EnvSpec

from neatgpu.errors import UsageError

_IN_THE_SCRIPT = "__main__:"


def packed_registry(pickled: Callable[[object], bytes]) -> list[bytes]:
    """Each registration by itself, so that one which cannot travel troubles only those who use it."""
    packed = []
    for spec in gym.registry.values():
        try:
            packed.append(pickled((spec, _script_names(spec))))
        except UsageError as error:
            refusal = functools.partial(_refuse, f"{spec.id}: {error}")
            stand_in = dataclasses.replace(
                spec, entry_point=refusal, vector_entry_point=refusal, kwargs={}, additional_wrappers=()
            )
            packed.append(pickled((stand_in, {})))
    return packed


def adopt_registry(packed: list[bytes]) -> None:
    warnings.filterwarnings("ignore", ".*Overriding environment")  # by the modules that the worker imports later
    for each in packed:
        with contextlib.suppress(ImportError, AttributeError):  # its module may be missing on another machine
            spec, names = pickle.loads(each)
            vars(sys.modules["__main__"]).update(names)
            gym.registry[spec.id] = spec


def _script_names(spec: EnvSpec) -> dict[str, Any]:
    """What entry points such as "__main__:Maze" stand for."""
    points = [spec.entry_point, spec.vector_entry_point, *(each.entry_point for each in spec.additional_wrappers)]
    names = [each.removeprefix(_IN_THE_SCRIPT) for each in map(str, points) if each.startswith(_IN_THE_SCRIPT)]
    script = vars(sys.modules["__main__"])
    return {name: script[name] for name in names if name in script}


def _refuse(message: str, **arguments: object) -> NoReturn:
    raise UsageError(message)
