"""What a body remembers of its contacts: their impulses, to start the next step with, and their begins and ends."""

from typing import NamedTuple

import numpy as np

from neatgpu.physics.model import Array
from neatgpu.physics.planar.collision import NO_PIECE, Contact

_NO_EVENT = 1e9


class Touches(NamedTuple):
    """Views of a body's part of the state. All but the flags have a row for each contact."""

    pieces: Array
    features: Array
    impulses: Array
    flags: Array  # see below

    @property
    def is_grounded(self) -> float:
        """1 if the last contact to begin or end has begun. Another may well have ended while one still touches."""
        return float(self.flags[0])

    @property
    def has_ever_touched(self) -> bool:
        return bool(self.flags[1] > 0.0)

    def renew(self, contacts: list[Contact], struck: int) -> None:
        """Take these contacts in place of the old ones. Events come from right to left, but first that of `struck`."""
        pieces = np.array([1.0 * each.piece for each in contacts])
        begin, end = _last_event(pieces, self.pieces, struck), _last_event(self.pieces, pieces, struck)
        self.flags[0] = self.flags[0] if begin == end else 1.0 * (begin < end)
        self.flags[1] = max(self.flags[1], 1.0 * (contacts[0].size > 0))
        impulses = np.array([self._impulses_for(each) for each in contacts])
        self.features[:] = np.array(
            [[each.features[i] if i < each.size else -1.0 for i in range(2)] for each in contacts]
        )
        self.pieces[:], self.impulses[:] = pieces, impulses

    def _impulses_for(self, contact: Contact) -> Array:
        found = np.zeros((2, 2))
        for piece, features, impulses in zip(self.pieces, self.features, self.impulses, strict=True):
            for i in range(2):
                same = (piece == contact.piece) & (features[i] == contact.features)
                found = np.where(same, impulses[:, i : i + 1], found)
        return found


def touches_size(contacts: int) -> int:
    return 7 * contacts + 2


def touches_in(numbers: Array, contacts: int) -> Touches:
    features, impulses = numbers[contacts : 3 * contacts], numbers[3 * contacts : 7 * contacts]
    return Touches(
        numbers[:contacts], features.reshape(contacts, 2), impulses.reshape(contacts, 2, 2), numbers[7 * contacts :]
    )


def _last_event(pieces: Array, others: Array, struck: int) -> float:
    """The lowest rank among the pieces that the others lack."""
    ranks = np.where(pieces == struck, _NO_EVENT / 2, pieces)
    lacking = np.array([piece != NO_PIECE and not (others == piece).any() for piece in pieces])
    return float(np.where(lacking, ranks, _NO_EVENT).min())
