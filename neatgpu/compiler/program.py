"""A finished program: its dead code removed, its values and buffers numbered, and known by its hash."""

import collections
import hashlib
from collections.abc import Iterator, Sequence

from neatgpu.compiler.ir import (
    Block,
    Branch,
    Buffer,
    Fault,
    Instruction,
    Loop,
    Operand,
    Place,
    Store,
    Value,
    blocks_of,
    inputs_of,
    walk,
)


class Program:
    """Code that reads and writes its parameters. If `result` is set, it is a local variable that holds the answer.

    Programs with the same instructions and tables are equal, so a cache that is keyed by them cannot go stale.
    """

    def __init__(self, body: Block, parameters: Sequence[Buffer], result: Buffer | None, bits: int, relaxed: bool):
        self.parameters, self.result, self.bits, self.relaxed = tuple(parameters), result, bits, relaxed
        kept = [*parameters, *filter(None, [result])]
        self.body = _pruned(body, _live(body, kept))
        instructions = list(walk(self.body))
        used = [each.buffer for each in instructions if isinstance(each, Value | Store) and each.buffer]
        self.buffers = {buffer: number for number, buffer in enumerate(dict.fromkeys([*kept, *used]))}
        self.values = {each: number for number, each in enumerate(instructions) if isinstance(each, Value)}
        self.size = len(instructions)
        self.digest = hashlib.sha256(repr([bits, relaxed, *self._facts()]).encode()).hexdigest()

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Program) and self.digest == other.digest

    def __hash__(self) -> int:
        return hash(self.digest)

    def buffers_in(self, place: Place) -> list[Buffer]:
        return [buffer for buffer in self.buffers if buffer.place is place]

    def escaping(self) -> list[Value]:
        """The values that are used outside the block that computes them, as when only one branch sets a variable."""
        return list(dict.fromkeys(_escaping(self.body, False, set())))

    def _facts(self) -> Iterator[object]:
        for buffer in self.buffers:
            contents = buffer.contents is not None and hashlib.sha256(buffer.contents.tobytes()).hexdigest()
            yield buffer.place.value, buffer.kind.value, buffer.size, buffer.by_value, buffer is self.result, contents
        for each in walk(self.body):
            inputs = [(self.values[one],) if type(one) is Value else one for one in inputs_of(each)]
            if isinstance(each, Value):
                yield each.operation, each.kind.value, inputs, each.buffer and self.buffers[each.buffer]
            else:
                details = (self.buffers[each.buffer], each.first) if isinstance(each, Store) else ()
                yield type(each).__name__, inputs, details, [len(block) for block in blocks_of(each)]


def _live(body: Block, kept: Sequence[Buffer]) -> set[int]:
    """The ids of the instructions that a fault, or a store to a kept buffer, depends on."""
    parents: dict[int, Instruction] = {}
    stores: dict[Buffer, list[Instruction]] = collections.defaultdict(list)
    wanted: list[Instruction] = []
    for instruction in walk(body):
        parents.update((id(inner), instruction) for block in blocks_of(instruction) for inner in block)
        if isinstance(instruction, Store):
            (wanted if instruction.buffer in kept else stores[instruction.buffer]).append(instruction)
        elif isinstance(instruction, Fault):
            wanted.append(instruction)
    live: set[int] = set()
    while wanted:
        instruction = wanted.pop()
        if id(instruction) not in live:
            live.add(id(instruction))
            wanted += [each for each in inputs_of(instruction) if type(each) is Value]
            if isinstance(instruction, Value) and instruction.buffer:
                wanted += stores.pop(instruction.buffer, ())
            if id(instruction) in parents:
                wanted.append(parents[id(instruction)])
    return live


def _pruned(block: Block, live: set[int]) -> Block:
    kept: Block = []
    for each in block:
        if id(each) not in live:
            continue
        if isinstance(each, Branch):
            kept.append(Branch(each.condition, _pruned(each.chosen, live), _pruned(each.otherwise, live)))
        else:
            kept.append(Loop(_pruned(each.body, live), each.again) if isinstance(each, Loop) else each)
    return kept


def _escaping(block: Block, last_use: Operand, visible: set[Value]) -> Iterator[Value]:
    for instruction in block:
        again = instruction.again if isinstance(instruction, Loop) else None
        inputs = inputs_of(instruction) if again is None else ()
        yield from (each for each in inputs if type(each) is Value and each not in visible)
        for inner in blocks_of(instruction):
            yield from _escaping(inner, again, visible)
        if isinstance(instruction, Value):
            visible.add(instruction)
    if type(last_use) is Value and last_use not in visible:
        yield last_use
    visible.difference_update(each for each in block if isinstance(each, Value))
