"""neat-python's INI files, from 0.92 to 2.1, as changes to our settings."""

import configparser
import difflib
import math
import re
import warnings
from collections.abc import Callable
from typing import Any, TypeVar

from neatgpu.config.schema import Section, SettingError
from neatgpu.errors import UsageError, describe
from neatgpu.storage.files import StrPath

T = TypeVar("T")
S = TypeVar("S", bound=Section)

# Each of these activations there is one of ours, with its argument multiplied by a hidden scale.
SCALED_ACTIVATIONS = {
    "sigmoid": ("sigmoid", 5.0),
    "tanh": ("tanh", 2.5),
    "sin": ("sin", 5.0),
    "gauss": ("gauss", math.sqrt(5.0)),
    "softplus": ("softplus_steep", 1.0),
}
_HEADER = re.compile(r"^[^\S\n]*+\[(NEAT|DefaultGenome)\]", re.MULTILINE)
_SECTIONS = ("NEAT", "DefaultGenome", "DefaultSpeciesSet", "DefaultStagnation", "DefaultReproduction")
_MOST_NOTES = 60
_LEAST_LIKENESS = 0.75  # of a misspelt name to the one that was meant
_COPIED: dict[str, tuple[str, type]] = {
    "pop_size": ("population", int),
    "num_hidden": ("genome.hidden", int),
    "conn_add_prob": ("mutation.add_connection", float),
    "conn_delete_prob": ("mutation.delete_connection", float),
    "node_add_prob": ("mutation.add_node", float),
    "node_delete_prob": ("mutation.delete_node", float),
    "interspecies_crossover_prob": ("crossover.interspecies", float),
}
_STARTS = {
    "unconnected": "unconnected",
    "fs_neat": "one_input",
    "fs_neat_nohidden": "one_input",
    "fs_neat_hidden": "one_input_to_all",
    **{start + ending: start for start in ("full", "partial") for ending in ("", "_direct", "_nodirect")},
}
_TIME_CONSTANT = "init_mean init_stdev init_type min_value max_value mutate_rate mutate_power replace_rate"
# The keys of neat-python that are not read, and why.
_NO_COUNTERPART = {
    "structural_mutation_surer": "it has no counterpart",
    "enabled_rate_to_true_add": "a flag flips as often either way",
    "enabled_rate_to_false_add": "a flag flips as often either way",
    "compatibility_enable_penalty": "the distance leaves out enabled flags",
    "fitness_sharing": "see the setting selection.sharing",
    "spawn_method": "it has no counterpart",
    **dict.fromkeys(("threshold_adjust_rate", "threshold_min", "threshold_max"), "the threshold has its own rule"),
    **{f"time_constant_{key}": "these networks have no time constants" for key in _TIME_CONSTANT.split()},
    "reset_on_extinction": "the best species never dies",
    "single_structural_mutation": "each structural mutation has its own chance",
    "species_fitness_func": "stagnation looks at a species' best genome",
    "min_species_size": "a species may get no children",
    "num_inputs": "sizes come from the task",
    "num_outputs": "sizes come from the task",
    "enabled_default": "new connections are enabled",
}


def is_neat_python(text: str) -> bool:
    return _HEADER.search(text) is not None


def our_activation(name: str) -> tuple[str, float]:
    return SCALED_ACTIVATIONS.get(name, (name, 1.0))


def boolean(text: str) -> bool:
    return configparser.ConfigParser.BOOLEAN_STATES[text.lower()]


def warn_of_criterion(criterion: object) -> None:
    if criterion == "min":
        warnings.warn(
            "fitness_criterion = min does not minimise here, nor in neat-python before 2.1: higher fitness is always "
            "better. To minimise, negate the fitness and its threshold, and use max",
            stacklevel=3,
        )


def _warn_of(heading: str, lines: list[str]) -> None:
    if len(lines) > _MOST_NOTES:
        lines = [*lines[:_MOST_NOTES], f"and {len(lines) - _MOST_NOTES} more"]
    if lines:
        warnings.warn("\n  ".join([f"{heading}:", *lines]), stacklevel=4)


def _words(text: str) -> list[str]:
    return text.split()


def _count_or_none(text: str) -> int | None:
    return None if text.lower() == "none" else int(text)


class NeatFile:
    """A config file of neat-python.

    Keys are looked up whatever their section, since custom genome classes rename the sections.
    """

    def __init__(self, text: str, path: StrPath) -> None:
        parser = configparser.ConfigParser(interpolation=None, strict=False, inline_comment_prefixes=(";",))
        try:
            parser.read_string(re.sub("#.*", "", text), str(path))
        except configparser.Error as error:
            raise UsageError(f"{path} is not a neat-python config: {' '.join(str(error).split())[:200]}") from None
        if not parser.has_section("NEAT"):
            raise UsageError(f"{path} is not a neat-python config: it has no [NEAT] section")
        own_last = sorted(parser.sections(), key=lambda name: name in _SECTIONS)
        usable = [
            name for name in own_last if name in _SECTIONS or name.endswith(("Genome", "Reproduction", "Stagnation"))
        ]
        self._values = {key: value for name in usable for key, value in parser[name].items()}
        self.sections = {name: dict(parser[name]) for name in parser.sections()}
        self._other_sections, self._path = [name for name in own_last if name not in usable], path
        self._asked_for, self._notes = set(_COPIED), list[str]()

    def get(self, key: str, parse: Callable[[str], T], default: T) -> T:
        self._asked_for.add(key)
        try:
            return parse(self._values[key]) if key in self._values else default
        except (ValueError, KeyError):
            raise UsageError(f"{self._path}: cannot read {key} = {describe(self._values[key])}") from None

    def translated(self, base: S, *, ends_runs: bool = True) -> S:
        """The file's settings as ours. One warning lists what is ignored or means something else here.

        Likely mistakes get warnings of their own.

        `ends_runs` is False for a caller that reads the fitness criterion and threshold itself.
        """
        changes = {ours: self.get(key, kind, None) for key, (ours, kind) in _COPIED.items() if key in self._values}
        functions, scale = self._functions()
        changes |= self._ending() if ends_runs else {}
        changes |= {} if (seed := self.get("seed", _count_or_none, None)) is None else {"seed": seed}
        changes |= functions | self._start() | self._selection() | self._speciation()
        for name in ("weight", "bias", "response"):
            changes |= self._value_rule(name, 1.0 if name == "weight" else scale)
        try:
            config = base.updated(changes)
        except SettingError as error:
            source = next((key for key, (ours, _) in _COPIED.items() if ours == error.key), None)
            raise UsageError(f"{self._path}: {f'from {source}, ' if source else ''}{error}") from None
        notes, misspelt = self._ignored()
        _warn_of(f"settings in {self._path} that differ here", [*self._notes, *notes])
        _warn_of(f"{self._path} has names that look misspelt", misspelt)
        if ends_runs:
            warn_of_criterion(self.get("fitness_criterion", str, "max"))
        return config

    def _ignored(self) -> tuple[list[str], list[str]]:
        """A line for each section and key that was not read: the routine ones, and those close to a known name."""
        known = sorted({*self._asked_for, *_NO_COUNTERPART, *(f"[{name}]" for name in _SECTIONS)})
        reasons = {f"[{name}]": "neat-python has no such section" for name in self._other_sections}
        for key in sorted(self._values.keys() - self._asked_for):
            reasons[key] = _NO_COUNTERPART.get(key, "it has no counterpart")
        routine, misspelt = list[str](), list[str]()
        for name, reason in reasons.items():
            worth_a_search = name not in _NO_COUNTERPART and len(routine) + len(misspelt) <= 2 * _MOST_NOTES
            if worth_a_search and (meant := difflib.get_close_matches(name, known, n=1, cutoff=_LEAST_LIKENESS)):
                misspelt.append(f"{name} is ignored: did you mean {meant[0]}?")
            else:
                routine.append(f"{name} is ignored: {reason}")
        return routine, misspelt

    def _note(self, key: str, difference: str) -> None:
        if key in self._values:
            self._notes.append(f"{key}: {difference}")

    def _ending(self) -> dict[str, Any]:
        endless, threshold = (
            self.get("no_fitness_termination", boolean, False),
            self.get("fitness_threshold", float, math.inf),
        )
        if self.get("fitness_criterion", str, "max") != "max":
            self._note("fitness_criterion", "higher is always better, and ng.evolve stops on its champion's score")
        stop_at = None if endless or not math.isfinite(threshold) else threshold
        if stop_at is not None:
            self._note("fitness_threshold", "ng.evolve compares it with the champion's score on unseen episodes")
        return {"limits.stop_at": stop_at}

    def _start(self) -> dict[str, Any]:
        kind, *fraction = self.get("initial_connection", _words, list[str]()) or ["unconnected"]
        start = _STARTS.get(kind)
        if start is None or (start == "partial") != bool(fraction):
            raise UsageError(f"{self._path}: cannot read initial_connection = {self._values['initial_connection']!r}")
        recurrent = not self.get("feed_forward", boolean, True)
        changes: dict[str, Any] = {
            "genome.start": start,
            "genome.recurrent": recurrent,
            "genome.direct": kind.endswith("_direct"),
            "genome.self_loops": recurrent,
        }
        if start == "partial":
            changes["genome.density"] = self.get("initial_connection", lambda text: float(text.split()[1]), 1.0)
            self._note("initial_connection", "the fraction is each connection's chance, so their number varies")
        if recurrent:
            self._note("feed_forward", "only the connections flagged recurrent are delayed; the others act at once")
        return changes

    def _functions(self) -> tuple[dict[str, Any], float]:
        """The settings for activations and aggregations, and the hidden scale that biases and responses take over."""
        changes, scales = {}, {1.0}
        for kind, fallback in (("activation", "sigmoid"), ("aggregation", "sum")):
            options, rate = (
                self.get(f"{kind}_options", _words, list[str]()),
                self.get(f"{kind}_mutate_rate", float, 0.0),
            )
            default = self.get(f"{kind}_default", str, "random")
            if default.lower() in ("random", "none"):
                default = (options or [fallback])[0]
                if len(options) > 1:
                    self._note(f"{kind}_default", f"new nodes get the first option, {default}")
            options = options if rate else []
            if set(options) - {default}:
                self._note(f"{kind}_mutate_rate", "only hidden nodes mutate")
            if kind == "activation":
                scales = {our_activation(name)[1] for name in [default, *options]}
                default, options = our_activation(default)[0], [our_activation(name)[0] for name in options]
                changes["genome.output_activation"] = default
            changes |= {f"genome.{kind}": default, f"mutation.{kind}": rate, f"mutation.{kind}s": options}  # type: ignore[dict-item]
        if len(scales) > 1:
            self._note(
                "activation_options", "sigmoid, tanh, sin and gauss have no hidden scale here, so they are gentler"
            )
        elif scales != {1.0}:
            self._note(
                "activation_default", f"its hidden scale, {min(scales):.3g}, moves into the biases and responses"
            )
        return changes, scales.pop() if len(scales) == 1 else 1.0

    def _value_rule(self, name: str, scale: float) -> dict[str, Any]:
        neutral = float(name == "response")
        theirs = {"mean": ("init_mean", neutral), "std": ("init_stdev", 1 - neutral), "power": ("mutate_power", 0.5)}
        theirs |= {"low": ("min_value", -30.0), "high": ("max_value", 30.0)}
        rule = {ours: scale * self.get(f"{name}_{key}", float, default) for ours, (key, default) in theirs.items()}
        nudged, replaced = self.get(f"{name}_mutate_rate", float, 0.0), self.get(f"{name}_replace_rate", float, 0.0)
        if not 0 <= min(nudged, replaced) <= max(nudged, replaced) <= 1:
            raise UsageError(f"{self._path}: {name}_mutate_rate and {name}_replace_rate must lie from 0 to 1")
        rule["rate"] = min(nudged + replaced, 1.0)
        rule["replace"] = 1 - nudged / rule["rate"] if rule["rate"] else 0.0
        if self.get(f"{name}_init_type", str.lower, "gaussian") not in ("gaussian", "normal"):
            self._note(f"{name}_init_type", "fresh values are always normal")
        return {name: rule}

    def _selection(self) -> dict[str, Any]:
        protected = self.get("species_elitism", int, 0)
        if protected < 1:
            self._note("species_elitism", "the best species is always protected")
        selection = {
            "elitism": self.get("elitism", int, 0),
            "elite_species_size": 1,
            "survival": self.get("survival_threshold", float, 0.2),
            "stagnation": self.get("max_stagnation", int, 15),
            "protected_species": max(protected, 1),
        }
        # neat-python draws the flag anew at this rate, which changes it half of the time.
        mutation = {"toggle": self.get("enabled_mutate_rate", float, 0.0) / 2, "toggle_each": True}
        return {"selection": selection, "mutation": mutation, "crossover.rate": 1.0, "crossover.average": 0.0}

    def _speciation(self) -> dict[str, Any]:
        disjoint = self.get("compatibility_disjoint_coefficient", float, 1.0)
        excess = self.get(
            "compatibility_excess_coefficient", lambda text: disjoint if text == "auto" else float(text), disjoint
        )
        self._note(
            "compatibility_threshold", "the distance leaves out biases and enabled flags, so there are fewer species"
        )
        speciation = {
            "threshold": self.get("compatibility_threshold", float, 3.0),
            "target": self.get("target_num_species", _count_or_none, None),
            "disjoint": disjoint,
            "excess": excess,
            "node": disjoint * self.get("compatibility_include_node_genes", boolean, True),
            "weight": self.get("compatibility_weight_coefficient", float, 0.5),
            "by_size": True,
        }
        return {"speciation": speciation}
