"""The settings for tasks in which networks play each other."""

from dataclasses import dataclass

from neatgpu.config.schema import Section, bounded, probability


@dataclass(frozen=True, kw_only=True)
class SelfPlaySettings(Section):
    """Whom the networks play in a game of two, or in any task with `self_play`."""

    opponents: int = bounded(8, 1, 10_000)
    """The opponents of a generation in training. Each is met in both seats, so there are at most half as many as
    `evaluation.episodes`. About half come from the hall of fame, and the rest from the best fifth of the last
    generation.
    """
    hall_of_fame: int = bounded(100, 0, 100_000)
    """The size of the hall of fame, which is an even sample of each generation's best genome. With 0 there is none."""
    random_moves: float = probability(0.25)
    """The chance that an opponent's move is a random one, in training and in the `panel`. It makes games differ."""
    panel: tuple[str, ...] = ()
    """The files or run folders of saved policies that validation and the test play against. With an empty list they
    play the task's own panel, which in a game of two is a random player.
    """
