"""What a script is told when it uses a part of neat-python that has no stand-in."""

import warnings
from typing import TYPE_CHECKING, Any, ClassVar, NoReturn

from neatgpu.errors import UsageError


class NotCoveredError(UsageError, AttributeError):
    """It is an `AttributeError` too, so that `hasattr` and `getattr` with a default go on working."""


def refuse(what: str, advice: str = "docs/guides/neat-python.md lists what is") -> NoReturn:
    raise NotCoveredError(f"{what} is not covered by neatgpu.interop.neat; {advice}")


def refuse_member(module: str, name: str) -> NoReturn:
    """The `__getattr__` of a module."""
    homes = {
        "reproduction": "neat.DefaultReproduction",
        "species": "neat.DefaultSpeciesSet",
        "stagnation": "neat.DefaultStagnation",
        "feed_forward": "neat.nn.FeedForwardNetwork",
        "recurrent": "neat.nn.RecurrentNetwork",
    }
    if name in homes:
        refuse(f"the module {module}.{name}", f"its class is {homes[name]}")
    refuse(f"{module}.{name}")


class StandIn:
    """An object of neat-python's that names the members which it lacks. A script may give it attributes of its own."""

    if not TYPE_CHECKING:  # or any misspelt attribute would pass the type check

        def __getattr__(self, name: str) -> NoReturn:
            refuse(f"{type(self).__name__}.{name}")


class Steering(StandIn):
    """A stand-in on which a script sets attributes to steer the run."""

    _WITHOUT_EFFECT: ClassVar[frozenset[str]] = frozenset()  # attributes that neat-python reads, and nothing here

    def __setattr__(self, name: str, value: Any) -> None:
        if name in self._WITHOUT_EFFECT:
            warnings.warn(f"setting {type(self).__name__}.{name} has no effect in neatgpu.interop.neat", stacklevel=2)
        super().__setattr__(name, value)
