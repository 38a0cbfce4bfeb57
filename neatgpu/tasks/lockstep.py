"""Networks playing in a simulator's lanes, a step at a time. Network `g` has `L` lanes, from lane `g * L` on."""

import itertools
import math
from typing import Any

import numpy as np

from neatgpu.kernels.array_coding import Decoder, codec_on, encoded
from neatgpu.kernels.devices import array_module, to_device
from neatgpu.kernels.episodes import Codec, Outcomes
from neatgpu.kernels.exploration import RUNNING, TERMINATED, TRUNCATED, Experience, Noise, Trace, experience_of
from neatgpu.kernels.flat import FlatPopulation, layout_of, memory_slots
from neatgpu.kernels.layout import MEMORY
from neatgpu.tasks.simulator import Simulator, Step
from neatgpu.tasks.task import Trial

_STEPS_BETWEEN_LOOKS = {"cpu": 1, "cuda": 16}  # at whether all episodes have ended, which waits for the GPU


class Team:
    """The networks with their state. Arrays go in and out with a row for each lane."""

    def __init__(self, networks: FlatPopulation, codec: Codec, device: str) -> None:
        self._networks, self.codec, layout = networks.to("cpu"), codec_on(codec, device), layout_of(networks)
        self._decode, self.size = Decoder(codec.heads, layout, device), len(networks)
        self._owners = to_device(np.repeat(np.arange(self.size), np.diff(layout.offsets[:, MEMORY])), device)
        self._state: Any = None

    def outputs(self, observations: Any) -> Any:
        x = self.by_network(encoded(self.codec, observations))
        if memory_slots(self._networks):
            y, self._state = self._networks.step(x, self._state)
        else:
            y = self._networks.forward(x)
        return y.reshape(len(observations), -1)

    def actions(self, outputs: Any) -> Any:
        return self._decode(self.by_network(outputs)).reshape(len(outputs), -1)

    def forget(self, lanes: Any) -> None:
        """Clear the state of the lanes that are marked."""
        if self._state is not None:
            self._state = array_module(lanes).where(self.by_network(lanes)[self._owners], np.float32(0), self._state)

    def by_network(self, rows: Any) -> Any:
        return rows.reshape(self.size, len(rows) // self.size, *rows.shape[1:])


class _Tally:
    """Of each lane's first episode."""

    def __init__(self, first: Any, trial: Trial) -> None:
        (lanes, inputs), self._xp = first.shape, array_module(first)
        self.running = self._xp.ones(lanes, bool)
        self._scores, self._steps = self._xp.zeros(lanes), self._xp.zeros(lanes, np.int32)
        self._sums, self._squares = self._xp.zeros((2, lanes, inputs * trial.track_observations))
        self._reached, self._described = self._xp.zeros((lanes, inputs * trial.behaviours)), None

    @np.errstate(all="ignore")
    def observe(self, observations: Any, mean: Any) -> None:
        offsets = self._xp.where(self.running[:, None], observations - mean, 0.0)
        self._sums += offsets
        self._squares += offsets * offsets

    def describe(self, step: Step, behaviours: Any) -> None:
        running = self.running[:, None]
        self._reached = self._xp.where(running, step.reached, self._reached)
        if behaviours is not None:
            earlier = math.nan if self._described is None else self._described
            self._described = self._xp.where(running, behaviours, earlier)

    @np.errstate(all="ignore")
    def add(self, step: Step, outputs: Any) -> None:
        healthy = self._xp.isfinite(outputs).all(axis=1)
        self._scores += self._xp.where(self.running, self._xp.where(healthy, step.rewards, math.nan), 0.0)
        self._steps += self.running
        self.running &= healthy & ~step.ended

    def outcomes(self) -> Outcomes:
        behaviours = self._reached if self._described is None else self._described
        behaviours = self._xp.where(self._xp.isfinite(self._scores)[:, None], behaviours, math.nan)
        return Outcomes(self._scores, self._steps, behaviours, self._xp.stack([self._sums, self._squares], axis=1))


def scored(team: Team, simulator: Simulator, trial: Trial, max_steps: int) -> Outcomes:
    """On the host."""
    observations, interval = simulator.first_observations, _STEPS_BETWEEN_LOOKS[simulator.device]
    tally = _Tally(observations, trial)
    for count in range(1, max_steps + 1):
        outputs = team.outputs(observations)
        if trial.track_observations:
            tally.observe(observations, team.codec.mean)
        step = simulator.step(team.actions(outputs))
        if trial.behaviours:
            tally.describe(step, simulator.behaviours(step))
        tally.add(step, outputs)
        observations = step.observations
        if count % interval == 0 and not tally.running.any():
            break
    return Outcomes._make(team.by_network(to_device(column, "cpu")) for column in tally.outcomes())


def explored(team: Team, simulator: Simulator, trial: Trial, noise: Noise, max_steps: int | None) -> Experience:
    """A lane that spends a step on its reset falls behind the others, so each has its own place in the tables.

    One lane alone cannot be reset in every mode, so all begin again after each `max_steps`.
    """
    observations, xp = simulator.first_observations, array_module(noise.draws)
    (length, outputs, each), inputs = noise.draws.shape, observations.shape[1]
    lanes, scales = xp.arange(simulator.lanes), noise.scales.repeat(each, axis=0)
    columns, draws = lanes % each, xp.ascontiguousarray(noise.draws.transpose(0, 2, 1))
    trace = Trace._make(xp.zeros((len(lanes), length + 1, width)) for width in (inputs, inputs, outputs, 1, 1))
    places, resetting = xp.zeros_like(lanes), xp.zeros(len(lanes), bool)
    counter = itertools.count(1)
    while left := length - int(places.min()):
        for _ in range(left):
            samples = team.outputs(observations) + scales * draws[places % length, columns]
            trace.observations[lanes, places], trace.samples[lanes, places] = observations, samples
            step, skips = simulator.step(team.actions(samples)), simulator.skips_a_step
            if max_steps is not None and next(counter) % max_steps == 0:
                step, skips = _cut_short(step, simulator), False
            endings = xp.where(step.terminated, TERMINATED, xp.where(step.ended, TRUNCATED, RUNNING))
            trace.following[lanes, places], trace.rewards[lanes, places] = step.reached, step.rewards[:, None]
            trace.endings[lanes, places] = endings[:, None]
            team.forget(step.ended | resetting)
            places = xp.minimum(places + ~resetting, length)  # the last row is for what is not wanted
            observations, resetting = step.observations, step.ended & skips
    seen = Trace._make(team.by_network(table[:, :length]) for table in trace)
    return experience_of(seen, team.codec, trial.track_observations)


def _cut_short(step: Step, simulator: Simulator) -> Step:
    kept = {name: getattr(step, name).copy() for name in ("reached", "rewards", "terminated")}  # from the reset
    return step._replace(
        **kept, ended=array_module(step.ended).ones_like(step.ended), observations=simulator.restarted()
    )
