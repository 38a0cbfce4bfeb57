"""Games between two sets of networks, on either device."""

from neatgpu.kernels.cpu.lanes import simulation_of
from neatgpu.kernels.cpu.matches import play_matches
from neatgpu.kernels.episodes import Codec, Episodes, Outcomes, Pairings, Physics, empty_outcomes
from neatgpu.kernels.flat import FlatPopulation, device_of, layout_of
from neatgpu.kernels.pending import Pending, ready


def matches(
    networks: FlatPopulation,
    opponents: FlatPopulation,
    physics: Physics,
    codec: Codec,
    episodes: Episodes,
    pairings: Pairings,
) -> Pending[Outcomes]:
    """Let every network play every episode against that episode's opponent, on the networks' device."""
    if device_of(networks) == "cuda":
        from neatgpu.kernels.cuda.matches import launch_matches

        return launch_matches(networks._on_gpu, opponents._on_gpu, physics, codec, episodes, pairings)
    scored, opposing = (
        simulation_of(layout_of(side), side._shape.activations, physics, own, episodes)
        for side, own in ((networks, codec), (opponents, pairings.codec))
    )
    outcomes = empty_outcomes((len(networks), len(episodes.starts)), physics, episodes)
    play_matches(scored, opposing, pairings, outcomes)
    return ready(outcomes)
