"""Launching the games between two sets of networks on the GPU."""

from typing import Any

import cupy
import numpy as np

from neatgpu.kernels.cuda import card, launching
from neatgpu.kernels.cuda.grouping import HUGE, Group, solo_bytes
from neatgpu.kernels.cuda.networks import DeviceNetworks, _when_done
from neatgpu.kernels.cuda.program import (
    Activations,
    WithDynamics,
    _file,
    activations_to_compile,
    compiled,
    rollout_source,
)
from neatgpu.kernels.cuda.transfer import Upload, downloading, record
from neatgpu.kernels.episodes import Codec, Episodes, Outcomes, Pairings, Physics, empty_outcomes
from neatgpu.kernels.layout import Array
from neatgpu.kernels.pending import Pending

_SAVED_COUNTS = 3  # that each side of a paused game keeps, beside the state and its memory


def matches_source(activations: Activations, physics: Physics, teams: bool = True) -> str:
    return f"#define TWO_PLAYERS 1\n{rollout_source(activations, physics, False, teams)}{_file('matches.cu')}"


def launch_matches(
    networks: DeviceNetworks,
    opponents: DeviceNetworks,
    physics: Physics,
    codec: Codec,
    episodes: Episodes,
    pairings: Pairings,
) -> Pending[Outcomes]:
    """Launch the games. The outcomes arrive on the host."""
    games, groups = len(episodes.starts), [_with_room_for(opponents, group) for group in networks._groups]
    ours, theirs = networks._activations, opponents._activations
    assert not isinstance(ours, WithDynamics)
    assert not isinstance(theirs, WithDynamics)
    activations = activations_to_compile(dict(ours) | dict(theirs))
    module = compiled(matches_source, activations, physics, any(group.kind == HUGE for group in groups))
    flag = module.get_global("index_fault")
    fault: Array = cupy.ndarray(1, np.float32, flag)
    flag.memset_async(0, fault.nbytes)

    outcomes = empty_outcomes((networks._count, games), physics, episodes, cupy)
    playing = Upload([episodes.starts, episodes.constants.astype(np.float32), episodes.noise])
    coding, opposing = Upload(codec), Upload([*pairings.codec, pairings.opponents, pairings.seats, pairings.draws])
    terms: tuple[Any, ...] = (
        *(*coding.pointers, len(codec.limit)),
        *(*playing.pointers, games, episodes.max_steps, episodes.track_observations),
        *outcomes,
        *(*opposing.pointers[:4], len(pairings.codec.limit), *opposing.pointers[4:], pairings.random_moves),
    )
    memory = max(networks._most_memory, opponents._most_memory)
    saved = 2 * (_SAVED_COUNTS + physics.state_size + memory) if card.has_watchdog() else 0
    for own, group in zip(networks._groups, groups, strict=True):
        if group.kind == HUGE:
            launch, quads = launching.in_teams(module.get_function("team"), group, games), None
        else:
            launch = launching.alone(module.get_function("solo"), group, games, networks._written_quads(module))
            quads = opponents._written_quads(module)
        match = record(*terms, quads, own.values_each + 1)
        launch.run(networks._layout, networks._order, opponents._layout, match, saved_each=saved)
    return _when_done(Outcomes._make(map(downloading, outcomes)), fault)


def _with_room_for(opponents: DeviceNetworks, group: Group) -> Group:
    """The group with room for an opponent's values and their zero. What then fits no warp goes to teams."""
    values = group.values_each + 1 + max(each.values_each for each in opponents._groups)
    is_huge = opponents._groups[-1].kind == HUGE or solo_bytes(values) > card.most_shared_bytes()
    return group._replace(values_each=values, kind=HUGE if is_huge else group.kind)
