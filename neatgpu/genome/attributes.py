"""The attributes of genes, built in or a user's. Columns, first values and the genetic operators follow these rows.

A built-in one is also a field of `Node` or `Connection`, and a section of `Config` that says how it starts and mutates.
"""

from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

from neatgpu.config.frozen import EMPTY
from neatgpu.config.genetics import ValueSettings
from neatgpu.config.schema import SettingError
from neatgpu.config.settings import Config
from neatgpu.errors import UsageError, describe, real_number, whole_number
from neatgpu.kernels.dynamics import Field

LARGEST_INTEGER = 2**24  # that a float32 holds together with all below it


class Attribute(NamedTuple):
    name: str
    default: float  # of a gene that is built by hand, and of every gene where the attribute does not evolve
    positive: bool = False
    encoding: str | None = None  # the only one under which it evolves
    of: Literal["node", "connection"] = "node"
    kind: Literal["real", "integer", "choice"] = "real"
    options: tuple[str, ...] = ()  # of a choice, whose column holds an index
    distance: float = 0.0  # the coefficient of its mean difference over matching genes
    settings: ValueSettings | None = None  # a user's attribute brings its own

    @property
    def field(self) -> Field:
        return Field(self.name, self.kind, self.options)

    def evolves_under(self, encoding: str) -> bool:
        return self.encoding in (None, encoding)

    def settings_in(self, config: Config) -> ValueSettings:
        """How it starts and mutates in a run."""
        if self.settings is not None:
            return self.changed_by(config.attributes.get(self.name, EMPTY), f"attributes.{self.name}.")
        if self.evolves_under(config.encoding):
            built_in: ValueSettings = getattr(config, self.name)
            return built_in
        return ValueSettings(mean=self.default, rate=0.0)

    def changed_by(self, changes: Mapping[str, Any], prefix: str) -> ValueSettings:
        """A user's attribute's settings after some changes. An error puts `prefix` before the key."""
        assert self.settings is not None
        try:
            settings = self.settings.updated(changes) if changes else self.settings
        except SettingError as error:
            raise SettingError(prefix + error.key, error.problem) from None
        for key in sorted(changes.keys() - {"rate"}) if self.kind == "choice" else ():
            raise SettingError(prefix + key, "does not apply to a choice, which has only a rate")
        for key in ("low", "high") if self.kind == "integer" else ():
            if (bound := getattr(settings, key)) % 1 or abs(bound) > LARGEST_INTEGER:
                raise SettingError(prefix + key, f"must be a whole number within {LARGEST_INTEGER:,} of 0, got {bound}")
        return settings

    def coded(self, value: object, owner: str) -> float:
        """A value that a user gave for the gene `owner`, checked, as the column holds it."""
        name = f"the {self.name if self.settings else self.name.replace('_', ' ')} of {owner}"
        if self.kind == "integer":
            return whole_number(name, value, low=-LARGEST_INTEGER, high=LARGEST_INTEGER)
        if self.kind == "choice":
            if not isinstance(value, str) or value not in self.options:
                raise UsageError(f"{name} must be one of {', '.join(map(repr, self.options))}, got {describe(value)}")
            return self.options.index(value)
        number = real_number(name, value)
        if self.positive and number <= 0:
            raise UsageError(f"{name} must be above 0, got {value}")
        return number


WEIGHT = Attribute("weight", 1.0, of="connection")
# Random numbers are drawn in this order, so a new row goes last.
NODE_ATTRIBUTES = (
    Attribute("bias", 0.0),
    Attribute("response", 1.0),
    Attribute("time_constant", 1.0, positive=True, encoding="ctrnn"),
)
ATTRIBUTE_NAMES = tuple(attribute.name for attribute in NODE_ATTRIBUTES)
ATTRIBUTE_COUNT = len(NODE_ATTRIBUTES)
