"""The settings of the genetic operators, in the form that compiled code takes."""

import functools
from typing import NamedTuple

import numpy as np

from neatgpu.config.genetics import ValueSettings
from neatgpu.config.settings import Config
from neatgpu.genome.aggregations import aggregation_code
from neatgpu.genome.attributes import NODE_ATTRIBUTES, WEIGHT
from neatgpu.kernels.activations import activation_code
from neatgpu.kernels.layout import Array

UNIFORM_REACH = 3**0.5  # of a uniform distribution, in standard deviations


class ValueRule(NamedTuple):
    mean: float
    std: float
    rate: float
    power: float
    replace: float
    low: float
    high: float
    uniform: bool


class FunctionRule(NamedTuple):
    default: int
    rate: float
    options: Array


class StructureRule(NamedTuple):
    add_node: float
    delete_node: float
    add_connection: float
    delete_connection: float
    toggle: float
    recurrent_share: float
    toggle_each: bool = False  # pickles of an `Evolution` may lack it


class OperatorRules(NamedTuple):
    weight: ValueRule
    attributes: tuple[ValueRule, ...]  # of a node, in the order of their table
    activation: FunctionRule
    aggregation: FunctionRule
    structure: StructureRule
    values: float
    average: float
    keep_disabled: float
    revive: float
    config: Config | None = None  # for a user's attributes, whose rules depend on the genes. Kernels get None


class Rules:
    """Stands for the rules in the first release's pickles of an `Evolution`, which makes them anew."""

    def __new__(cls, *fields: object) -> "Rules":
        return super().__new__(cls)


def value_rule(settings: ValueSettings) -> ValueRule:
    numbers = {name: getattr(settings, name) for name in ValueRule._fields if name != "uniform"}
    return ValueRule(**numbers, uniform=settings.distribution == "uniform")


@functools.lru_cache(maxsize=16)
def rules_of(config: Config) -> OperatorRules:
    genome, mutation = config.genome, config.mutation
    activations = np.array([activation_code(name) for name in mutation.activations], np.int64)
    aggregations = np.array([aggregation_code(name) for name in mutation.aggregations], np.int64)
    return OperatorRules(
        weight=value_rule(WEIGHT.settings_in(config)),
        attributes=tuple(value_rule(attribute.settings_in(config)) for attribute in NODE_ATTRIBUTES),
        activation=FunctionRule(activation_code(genome.activation), mutation.activation, activations),
        aggregation=FunctionRule(aggregation_code(genome.aggregation), mutation.aggregation, aggregations),
        structure=StructureRule(
            add_node=mutation.add_node,
            delete_node=mutation.delete_node,
            add_connection=mutation.add_connection,
            delete_connection=mutation.delete_connection,
            toggle=mutation.toggle,
            recurrent_share=mutation.recurrent_share if genome.recurrent else 0.0,
            toggle_each=mutation.toggle_each,
        ),
        values=mutation.values,
        average=config.crossover.average,
        keep_disabled=config.crossover.keep_disabled,
        revive=config.crossover.revive,
        config=config,
    )
