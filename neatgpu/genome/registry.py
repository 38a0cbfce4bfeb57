"""The attributes and models that users register, by name. Files store only the names."""

import importlib
import inspect
import keyword
from collections.abc import Iterable, Sequence
from typing import Any, Literal, NamedTuple

from neatgpu.config.genetics import ValueSettings
from neatgpu.errors import UsageError, describe, real_number
from neatgpu.genome.aggregations import Aggregation, add_aggregations, added_aggregations, adopt_aggregations
from neatgpu.genome.attributes import ATTRIBUTE_NAMES, WEIGHT, Attribute
from neatgpu.kernels.dynamics import Fold, Model, Rule

# By the model's name, a module whose `register()` uses the public API, and is called when the name is first needed.
_BUILT_IN = {"hebbian": "neatgpu.environments.hebbian"}
# The fields of genes, and what networkx takes for itself.
_TAKEN = {*ATTRIBUTE_NAMES, WEIGHT.name, "id", "kind", "activation", "aggregation", "birth", "source", "target"}
_TAKEN |= {"enabled", "recurrent", "innovation", "model", "attributes", "key", "node", "connection"}
_CHOICE_RATE = 0.05

_attributes: dict[str, Attribute] = {}
_models: dict[str, Model] = {}


def register_attribute(
    name: str,
    of: Literal["node", "connection"],
    *,
    integer: bool = False,
    options: Sequence[str] | None = None,
    distance: float = 0.0,
    **settings: Any,
) -> None:
    """Declare a value of your own that each node or connection gene carries, inherits and mutates.

    A run's genomes have it if `genome.attributes` lists it or their model reads it. Files store only its name, so
    register it again before loading a genome that has it.

    Args:
        name: An identifier, under which it appears in a gene's `attributes`.
        of: `"node"` or `"connection"`.
        integer: Whether it is a whole number. By default it is a real one.
        options: Two or more names, to make it a choice among those.
        distance: This times its mean difference over matching genes is added to the compatibility distance. Two options
            differ by 1.
        **settings: How it starts and mutates, with the keys and defaults of the section `bias`. With only `low`
            and `high`, it starts spread over that range. A choice takes only `rate`, which is 0.05 by default. A run
            records them, and can change them, under `attributes.NAME`.
    """
    _require_name("an attribute", name, taken=_TAKEN)
    if of not in ("node", "connection"):
        raise UsageError(f"an attribute is of a 'node' or a 'connection', got {describe(of)}")
    if real_number("distance", distance) < 0:
        raise UsageError(f"distance must be at least 0, got {distance}")
    attribute = Attribute(name, 0.0, of=of, distance=float(distance), settings=ValueSettings())
    if options is not None:
        attribute = _as_choice(attribute, options, integer)
    elif integer:
        attribute = attribute._replace(kind="integer")
    values = attribute.changed_by(settings, f"{name}.")
    if {"low", "high"} <= settings.keys() and not settings.keys() & {"mean", "std", "power"}:
        quarter = (values.high - values.low) / 4
        power = max(quarter / 2, float(integer))
        values = values.updated({"mean": values.low + 2 * quarter, "std": quarter, "power": power})
    usual = min(max(values.mean, values.low), values.high)
    old = _attributes.get(name, attribute)
    if (old.of, old.field) != (of, attribute.field):
        why = "genomes may hold it already, so only its settings can change"
        raise UsageError(f"the attribute {name!r} is registered with another gene, kind or options, and {why}")
    _attributes[name] = attribute._replace(default=float(round(usual)) if integer else usual, settings=values)


def _as_choice(attribute: Attribute, options: Sequence[str], integer: bool) -> Attribute:
    listed = tuple(options) if isinstance(options, list | tuple) else ()
    if not all(isinstance(each, str) for each in listed) or not 2 <= len(set(listed)) == len(listed):
        raise UsageError(f"options must be a list of two or more different names, got {describe(options)}")
    if integer:
        raise UsageError("an attribute is an integer or has options, not both")
    settings = ValueSettings(rate=_CHOICE_RATE, low=0, high=len(listed) - 1)
    return attribute._replace(kind="choice", options=listed, settings=settings)


def register_model(
    name: str,
    *,
    attributes: Sequence[str] = (),
    node_state: Sequence[str] = (),
    connection_state: Sequence[str] = (),
    transmit: Rule | None = None,
    neuron: Rule | None = None,
    update: Rule | None = None,
) -> None:
    """Declare how neurons and weights behave. The setting `genome.model` chooses a model by its name.

    The functions must keep to the Python that compiles, and at least one is needed. Their arguments `node` and
    `connection` have the attributes, to read, and the state, to read and assign, as fields. `pre` is the value of the
    connection's source, and `node` is the one that it feeds. Files store only the model's name.

    Args:
        name: An identifier.
        attributes: The names of the attributes from `register_attribute` that the functions read.
        node_state: The names of numbers that each node keeps from step to step. They are 0 when an episode starts.
        connection_state: The same for each connection.
        transmit: `transmit(weight, pre, connection, node)` returns the connection's term in the node's aggregation. By
            default that is `weight * pre`.
        neuron: `neuron(z, node)` returns what the activation takes, in place of `z`, which is
            `bias + response * aggregation`.
        update: `update(weight, pre, post, connection, node)` returns the weight for the next step, where `post` is the
            node's new value. The genome's own weight does not change.
    """
    _require_name("a model", name, taken={"none"})
    if transmit is neuron is update is None:
        raise UsageError(f"the model {name!r} needs a function for at least one of transmit, neuron and update")
    if connection_state and transmit is update is None:
        raise UsageError("connection_state is of no use without transmit or update, which alone see a connection")
    read = [attribute_named(each) for each in _names("attributes", attributes)]
    _models[name] = Model(
        name,
        node_attributes=tuple(each.field for each in read if each.of == "node"),
        connection_attributes=tuple(each.field for each in read if each.of == "connection"),
        node_state=_names("node_state", node_state, taken=attributes),
        connection_state=_names("connection_state", connection_state, taken=attributes),
        transmit=transmit and _function("transmit", transmit, "weight, pre, connection, node"),
        neuron=neuron and _function("neuron", neuron, "z, node"),
        update=update and _function("update", update, "weight, pre, post, connection, node"),
    )


def register_aggregation(name: str, combine: Rule, *, start: float = 0.0, finish: Rule | None = None) -> None:
    """Declare a way for a node to combine its weighted inputs. The functions must keep to the Python that compiles.

    Args:
        name: What nodes and settings call it. Files store only this, so register it again before loading one.
        combine: `combine(total, term)` returns the total with one more weighted input taken in.
        start: The total before the first input.
        finish: `finish(total, count)` returns the result, given the total and the number of inputs. By default the
            result is the total.
    """
    last = finish and _function("finish", finish, "total, count")
    add_aggregations(
        {name: Fold(name, _function("combine", combine, "total, term"), real_number("start", start), last)}
    )


def _require_name(role: str, name: object, taken: Iterable[str]) -> None:
    if not isinstance(name, str) or not name.isidentifier() or keyword.iskeyword(name):
        raise UsageError(f"the name of {role} must be an identifier such as 'decay', got {describe(name)}")
    if name in taken:
        raise UsageError(f"{name!r} has a meaning already, so it cannot be the name of {role}")


def _names(role: str, names: Sequence[str], taken: Iterable[str] = ()) -> tuple[str, ...]:
    if not isinstance(names, list | tuple):
        raise UsageError(f"{role} must be a list of names, got {describe(names)}")
    for i, name in enumerate(names):
        _require_name(f"a field in {role}", name, [*taken, *names[:i]])
    return tuple(names)


def _function(role: str, function: Rule, arguments: str) -> Rule:
    if not inspect.isfunction(function) or function.__code__.co_argcount != len(arguments.split(",")):
        raise UsageError(f"{role} must be a def or lambda of ({arguments}), got {describe(function)}")
    return function


def _register_built_ins() -> None:
    """What a user has registered under one of their names stays."""
    for name, module in _BUILT_IN.items():
        if name not in _models:
            own = dict(_attributes)
            _attributes.clear()
            try:
                importlib.import_module(module).register()
            finally:
                _attributes.update(own)


def find_attribute(name: object) -> Attribute | None:
    if name not in _attributes:
        _register_built_ins()
    return _attributes.get(name) if isinstance(name, str) else None


def attribute_named(name: str) -> Attribute:
    if (attribute := find_attribute(name)) is None:
        advice = f"declare it with ng.register_attribute first. There are {', '.join(_attributes)}"
        raise UsageError(f"the attribute {describe(name)} is not registered; {advice}")
    return attribute


def model_named(name: str) -> Model:
    if not isinstance(name, str) or name not in _models:
        _register_built_ins()
    if not isinstance(name, str) or name not in _models:
        advice = f"declare it with ng.register_model first. There are {', '.join(_models)}"
        raise UsageError(f"the model {describe(name)} is not registered; {advice}")
    return _models[name]


def read_constants_anew() -> None:
    """Have models and aggregations translated again, since the globals that their functions read may have changed."""
    _models.update({name: model.renewed() for name, model in _models.items()})
    add_aggregations({name: each.renewed() for name, each in added_aggregations().items() if isinstance(each, Fold)})


class Registered(NamedTuple):
    """All that a worker needs to read this process's genes."""

    attributes: dict[str, Attribute]
    models: dict[str, Model]
    aggregations: dict[str, Aggregation]


def registered_genes() -> Registered:
    return Registered(dict(_attributes), dict(_models), added_aggregations())


def adopt_genes(registered: Registered) -> None:
    _attributes.update(registered.attributes)
    _models.update(registered.models)
    adopt_aggregations(registered.aggregations)
