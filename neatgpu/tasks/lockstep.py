"""The episode loop for a vector environment. Network `g` has `L` lanes, from lane `g * L` on.

The GPU replays a step's work from a recording, so whatever lasts from step to step must change in place.
"""

import itertools
import math
from collections.abc import Callable, Iterator
from typing import Any, Protocol

import numpy as np

from neatgpu.kernels.array_coding import Encoder, masked
from neatgpu.kernels.cpu.actions import CpuDecoder
from neatgpu.kernels.devices import array_module, is_gpu_array, to_device
from neatgpu.kernels.episodes import Codec, Outcomes
from neatgpu.kernels.exploration import RUNNING, TERMINATED, TRUNCATED, Experience, Noise, Trace, experience_of
from neatgpu.kernels.flat import FlatPopulation, layout_of, memory_slots
from neatgpu.kernels.layout import MEMORY, Array, Layout
from neatgpu.tasks.old_gym import naming_old_methods
from neatgpu.tasks.simulator import Simulator, Step
from neatgpu.tasks.task import Trial


class Recorder(Protocol):
    """Chooses the actions in a vector environment, and keeps what its caller wants of each step."""

    def steps(self) -> Iterator[bool]:
        """An item for each step to take, which says whether every lane begins again after it."""

    def act(self, observations: Array, allowed: Array | None) -> Array:
        """The actions of all lanes, among the options that are allowed."""

    def recording(self, device: str) -> Callable[[Step, bool], None]:
        """The function that takes note of what a step led to. The caller holds it, and with it the GPU's graphs."""


def play(simulator: Simulator, recorder: Recorder) -> None:
    """Step the simulator for as long as the recorder wants."""
    observations, device = simulator.first_observations, simulator.device
    act, record = _repeatable(recorder.act, device), recorder.recording(device)
    with naming_old_methods(simulator.env):
        for last in recorder.steps():
            step = simulator.step(act(observations, simulator.allowed), last)
            record(step, last)
            observations = step.observations


class Actors:
    """The networks that act in a vector environment, with their state.

    Arrays go in and out with a row for each lane.
    """

    def __init__(self, networks: FlatPopulation, codec: Codec, device: str) -> None:
        self._networks, self.encoder, layout = networks.to("cpu"), Encoder(codec, device), layout_of(networks)
        self._decode, self.size = _decoder(codec.heads, layout, device), len(networks)
        self._owners = to_device(np.repeat(np.arange(self.size), np.diff(layout.offsets[:, MEMORY])), device)
        self._state: Any = None

    def outputs(self, observations: Array) -> Any:
        x = self.encoder(self.by_network(observations))
        if not memory_slots(self._networks):
            y = self._networks.forward(x)
        elif self._state is None:
            y, self._state = self._networks.step(x)
        else:
            y, self._state[...] = self._networks.step(x, self._state)
        return y.reshape(len(observations), -1)

    def actions(self, outputs: Array) -> Array:
        return self._decode(self.by_network(outputs)).reshape(len(outputs), -1)

    def forget(self, lanes: Array) -> None:
        """Clear the state of the lanes that are marked."""
        if self._state is not None:
            array_module(lanes).copyto(self._state, np.float32(0), where=self.by_network(lanes)[self._owners])

    def by_network(self, rows: Array) -> Array:
        return rows.reshape(self.size, len(rows) // self.size, *rows.shape[1:])


class Scorer:
    """The recorder that keeps a tally of each lane's first episode."""

    def __init__(self, actors: Actors, simulator: Simulator, trial: Trial, max_steps: int) -> None:
        (lanes, inputs), xp = simulator.first_observations.shape, array_module(simulator.first_observations)
        self._actors, self._xp, self._max_steps = actors, xp, max_steps
        self._behaviours = simulator.behaviours if trial.behaviours else None
        self.running, self._finite = xp.ones((2, lanes), bool)
        self._scores, self._steps = xp.zeros(lanes), xp.zeros(lanes, np.int32)
        self._sums, self._squares = xp.zeros((2, lanes, inputs * trial.track_observations))
        self._reached, self._described = xp.zeros((lanes, inputs * trial.behaviours)), None

    def steps(self) -> Iterator[bool]:
        return (False for _ in _steps_while_any(self.running, self._max_steps))

    def recording(self, device: str) -> Callable[[Step, bool], None]:
        describe, add = _repeatable(self._describe, device), _repeatable(self._add, device)

        def record(step: Step, last: bool) -> None:
            if self._behaviours is not None:
                describe(step.reached, self._behaviours(step))
            add(step.rewards, step.ended)

        return record

    @np.errstate(all="ignore")
    def act(self, observations: Array, allowed: Array | None) -> Array:
        outputs = self._actors.outputs(observations)
        self._xp.isfinite(outputs).all(axis=1, out=self._finite)
        if self._sums.size:
            centred = self._actors.encoder.centred(self._actors.by_network(observations)).reshape(observations.shape)
            offsets = self._xp.where(self.running[:, None], centred, 0.0)
            self._sums += offsets
            self._squares += offsets * offsets
        return self._actors.actions(outputs if allowed is None else masked(outputs, allowed))

    def _describe(self, reached: Array, behaviours: Any) -> None:
        self._xp.copyto(self._reached, reached, where=self.running[:, None])
        if behaviours is not None:
            if self._described is None:
                self._described = self._xp.full(behaviours.shape, math.nan)
            self._xp.copyto(self._described, behaviours, where=self.running[:, None])

    @np.errstate(all="ignore")
    def _add(self, rewards: Array, ended: Array) -> None:
        self._scores += self._xp.where(self.running, self._xp.where(self._finite, rewards, math.nan), 0.0)
        self._steps += self.running
        self.running &= self._finite & ~ended

    def outcomes(self) -> Outcomes:
        """The results of the episodes, on the host."""
        behaviours = self._reached if self._described is None else self._described
        behaviours = self._xp.where(self._xp.isfinite(self._scores)[:, None], behaviours, math.nan)
        columns = self._scores, self._steps, behaviours, self._xp.stack([self._sums, self._squares], axis=1)
        return Outcomes._make(self._actors.by_network(to_device(column, "cpu")) for column in columns)


class Explorer:
    """The recorder that gathers experience.

    A lane that spends a step on its reset falls behind the others, so each has its own place in the tables.
    """

    def __init__(self, actors: Actors, simulator: Simulator, noise: Noise, max_steps: int | None) -> None:
        first = simulator.first_observations
        (lanes, inputs), (self._length, outputs, each), xp = first.shape, noise.draws.shape, array_module(first)
        self._max_steps, self._skips_a_step = max_steps, simulator.skips_a_step
        self._actors, self._xp, self._lanes = actors, xp, xp.arange(lanes)
        self._scales, self._columns = noise.scales.repeat(each, axis=0), self._lanes % each
        self._draws = xp.ascontiguousarray(noise.draws.transpose(0, 2, 1))
        rows = self._length + 1  # the last is for what is not wanted
        self._trace = Trace._make(xp.zeros((lanes, rows, width)) for width in (inputs, inputs, outputs, 1, 1))
        self._places, self._resetting = xp.zeros_like(self._lanes), xp.zeros(lanes, bool)

    def steps(self) -> Iterator[bool]:
        # One lane alone cannot be reset in every mode, so all begin again after each `max_steps`.
        counter = itertools.count(1)
        while left := int(self._length - self._places.min()):
            for _ in range(left):
                yield self._max_steps is not None and next(counter) % self._max_steps == 0

    def recording(self, device: str) -> Callable[[Step, bool], None]:
        note = _repeatable(self._note, device)

        def record(step: Step, last: bool) -> None:
            note(step.reached, step.rewards, step.terminated, step.ended, self._skips_a_step and not last)

        return record

    def act(self, observations: Array, allowed: Array | None) -> Array:
        trace, here = self._trace, (self._lanes, self._places)
        draws = self._draws[self._places % self._length, self._columns]
        samples = self._actors.outputs(observations) + self._scales * draws
        samples = samples if allowed is None else masked(samples, allowed)
        trace.observations[here], trace.samples[here] = observations, samples
        return self._actors.actions(samples)

    def _note(self, reached: Array, rewards: Array, terminated: Array, ended: Array, skips: bool) -> None:
        """Store a step's results. `skips` says that the lanes which ended spend the next step on their reset."""
        trace, here, xp = self._trace, (self._lanes, self._places), self._xp
        trace.following[here], trace.rewards[here] = reached, rewards[:, None]
        trace.endings[here] = xp.where(terminated, TERMINATED, xp.where(ended, TRUNCATED, RUNNING))[:, None]
        self._actors.forget(ended | self._resetting)
        xp.minimum(self._places + ~self._resetting, self._length, out=self._places)
        self._resetting[...] = ended & skips

    def experience(self, track_observations: bool) -> Experience:
        trace = Trace._make(self._actors.by_network(table[:, : self._length]) for table in self._trace)
        return experience_of(trace, self._actors.encoder, track_observations)


def _decoder(heads: Array, layout: Layout, device: str) -> Callable[[Array], Array]:
    if device == "cpu":
        return CpuDecoder(heads, layout)
    from neatgpu.kernels.cuda.actions import GpuDecoder

    return GpuDecoder(heads, layout)


def _repeatable(function: Callable[..., Any], device: str) -> Callable[..., Any]:
    if device == "cpu":
        return function
    from neatgpu.kernels.cuda.replay import Replayed

    return Replayed(function)


def _steps_while_any(running: Array, most: int) -> Iterator[int]:
    if not is_gpu_array(running):
        return itertools.takewhile(lambda _: running.any(), range(most))
    from neatgpu.kernels.cuda.polling import rounds_while_any

    return rounds_while_any(running, most)
