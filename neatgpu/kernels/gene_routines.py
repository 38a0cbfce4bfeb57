"""A model's functions and a user's aggregations as programs, each of which works on one connection or one neuron.

Every parameter of such a program is one number, which lies at some distance from one of the `BASES`. A back end passes
those as pointers, so it calls all programs alike, whatever attributes and state they use.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

from neatgpu.compiler.dialect import Dialect, MissingSourceError
from neatgpu.compiler.ir import Buffer, Kind, Place
from neatgpu.compiler.native import Site
from neatgpu.compiler.program import Program
from neatgpu.compiler.translate import Argument, Fields, Number, Option, Signature, parameter, translate
from neatgpu.kernels.dynamics import Dynamics, Field, Fold, Model, Rule
from neatgpu.kernels.layout import SUM

# The first four are rows of a network's values, with a number for each lane. The rest are the same in all lanes.
BASES = VALUE, SOURCE, NODE_STATE, CONNECTION_STATE, NODE_ATTRIBUTES, CONNECTION_ATTRIBUTES, WEIGHT = range(7)


class GeneRoutine(NamedTuple):
    program: Program
    sites: tuple[Site, ...]  # of its parameters


class GeneRoutines(NamedTuple):
    """The steps of a neuron, in their order. Where one is missing, the neuron does what it usually does."""

    gather: Mapping[int, GeneRoutine]  # by aggregation: takes one connection's term into the neuron's value
    finish: Mapping[int, GeneRoutine]  # by aggregation: turns the value into the aggregate
    neuron: GeneRoutine | None  # changes the activation's argument
    update: GeneRoutine | None  # changes one connection's weight, after the activation
    starts: Mapping[int, float]  # by aggregation: the value before the first term


def _added(total: float, term: float) -> float:
    return total + term


def _weighted(weight: float, pre: float, connection: Any, node: Any) -> float:
    return weight * pre


_SUM = Fold("sum", _added)


def gene_routines(dynamics: Dynamics, dialect: Dialect) -> GeneRoutines:
    model = dynamics.model
    folds = dict(dynamics.folds) | ({SUM: _SUM} if model.makes_terms else {})
    return GeneRoutines(
        gather={code: _gather(_Frame(model, dialect), fold.combine) for code, fold in folds.items()},
        finish={code: _finish(_Frame(model, dialect), fold.finish) for code, fold in folds.items() if fold.finish},
        neuron=model.neuron and _neuron(_Frame(model, dialect), model.neuron),
        update=model.update and _update(_Frame(model, dialect), model.update),
        starts={code: fold.start for code, fold in folds.items()},
    )


class _Frame:
    """Makes the arguments of one program, and remembers where each of its parameters lies."""

    def __init__(self, model: Model, dialect: Dialect) -> None:
        self.model, self._dialect = model, dialect
        self._parameters: dict[Site, Buffer] = {}

    def number(self, base: int, index: int = 0, kind: Kind | None = None) -> Number:
        site = Site(base, index, shared=base >= NODE_ATTRIBUTES)
        return Number(self._parameters.setdefault(site, parameter(1)), kind=kind)

    def node(self) -> Fields:
        return self._fields("node", self.model.node_attributes, self.model.node_state, NODE_ATTRIBUTES, NODE_STATE)

    def connection(self) -> Fields:
        attributes, state = self.model.connection_attributes, self.model.connection_state
        return self._fields("connection", attributes, state, CONNECTION_ATTRIBUTES, CONNECTION_STATE)

    def change(self) -> Number:
        return self.number(CONNECTION_STATE, len(self.model.connection_state))

    def require_number(self, function: Rule, *arguments: Argument) -> None:
        """Translate a user's function by itself, so that an error about what it returns points at its own line."""
        self._translated(function, arguments, Buffer(Place.LOCAL, Kind.REAL))

    def routine(self, function: Rule, result: Number, *arguments: Argument) -> GeneRoutine:
        return GeneRoutine(self._translated(function, arguments, result.buffer), tuple(self._parameters))

    def _translated(self, function: Rule, arguments: tuple[Argument, ...], result: Buffer) -> Program:
        signature = Signature(list(self._parameters.values()), arguments, result, "one number")
        try:
            return translate(function, signature, self._dialect)
        except MissingSourceError as error:  # which speaks of the GPU, since other code can fall back on Numba
            raise MissingSourceError(str(error).replace("the GPU", "a model or an aggregation")) from None

    def _fields(self, noun: str, attributes: tuple[Field, ...], state: tuple[str, ...], *bases: int) -> Fields:
        constants: dict[str, Number | Option] = {}
        for i, field in enumerate(attributes):
            number = self.number(bases[0], i, None if field.kind == "real" else Kind.INT)
            constants[field.name] = Option(number, field.options) if field.options else number
        return Fields(noun, constants, {name: self.number(bases[1], i).buffer for i, name in enumerate(state)})


def _gather(frame: _Frame, combine: Rule) -> GeneRoutine:
    transmit = frame.model.transmit or _weighted

    def gather(total: float, weight: float, change: float, pre: float, connection: Any, node: Any) -> float:
        return combine(total, transmit(weight + change, pre, connection, node))

    total, weight, pre = frame.number(VALUE), frame.number(WEIGHT), frame.number(SOURCE)
    change, genes = frame.change() if frame.model.update else 0.0, (frame.connection(), frame.node())
    frame.require_number(transmit, weight, pre, *genes)
    frame.require_number(combine, total, pre)
    return frame.routine(gather, total, total, weight, change, pre, *genes)


def _finish(frame: _Frame, finish: Rule) -> GeneRoutine:
    total, count = frame.number(VALUE), frame.number(NODE_ATTRIBUTES, len(frame.model.node_attributes), Kind.INT)
    return frame.routine(finish, total, total, count)


def _neuron(frame: _Frame, neuron: Rule) -> GeneRoutine:
    return frame.routine(neuron, frame.number(VALUE), frame.number(VALUE), frame.node())


def _update(frame: _Frame, update: Rule) -> GeneRoutine:
    def learn(weight: float, change: float, pre: float, post: float, connection: Any, node: Any) -> float:
        return update(weight + change, pre, post, connection, node) - weight

    weight, change = frame.number(WEIGHT), frame.change()
    others = frame.number(SOURCE), frame.number(VALUE), frame.connection(), frame.node()
    frame.require_number(update, weight, *others)
    return frame.routine(learn, change, weight, change, *others)
