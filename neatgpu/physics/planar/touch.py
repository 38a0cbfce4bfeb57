"""What a body remembers of its contacts: their impulses, to start the next step with, and their begins and ends."""

from typing import NamedTuple

import numpy as np

from neatgpu.physics.model import Array
from neatgpu.physics.planar.collision import NO_PIECE, Contact
from neatgpu.physics.planar.geometry import clamped

_NO_EVENT = 1e9
_GROUNDED, _EVER_TOUCHED, _ANCHOR, _LEFTWARD, _FLAGS = range(5)
_LEASH = 0.1  # metres. Box2D's broad phase looks this far around a body


class Touches(NamedTuple):
    """Views of a body's part of the state. All but the flags have a row for each contact."""

    pieces: Array
    features: Array
    impulses: Array
    flags: Array

    @property
    def is_grounded(self) -> float:
        """1 if the last contact to begin or end has begun. Another may well have ended while one still touches."""
        return float(self.flags[_GROUNDED])

    @property
    def has_ever_touched(self) -> bool:
        return bool(self.flags[_EVER_TOUCHED] > 0.0)

    def follow(self, x: float) -> None:
        """Note which way the body travels, by an anchor that it drags along."""
        anchor = clamped(self.flags[_ANCHOR], x - _LEASH, x + _LEASH)
        self.flags[_LEFTWARD] = self.flags[_LEFTWARD] if anchor == self.flags[_ANCHOR] else 1.0 * (anchor > x)
        self.flags[_ANCHOR] = anchor

    def renew(self, contacts: list[Contact], struck: int) -> None:
        """Take these contacts in place of the old ones.

        The event of `struck` comes first, and then those of the pieces ahead, which Box2D has come across last.
        """
        pieces = np.array([1.0 * each.piece for each in contacts])
        begin, end = self._last_event(pieces, self.pieces, struck), self._last_event(self.pieces, pieces, struck)
        self.flags[_GROUNDED] = self.flags[_GROUNDED] if begin == end else 1.0 * (begin < end)
        self.flags[_EVER_TOUCHED] = max(self.flags[_EVER_TOUCHED], 1.0 * (contacts[0].size > 0))
        impulses = np.array([self._impulses_for(each) for each in contacts])
        self.features[:] = np.array(
            [[each.features[i] if i < each.size else -1.0 for i in range(2)] for each in contacts]
        )
        self.pieces[:], self.impulses[:] = pieces, impulses

    def _last_event(self, pieces: Array, others: Array, struck: int) -> float:
        """The lowest rank among the pieces that the others lack."""
        ranks = np.where(pieces == struck, _NO_EVENT / 2, pieces * (1.0 - 2.0 * self.flags[_LEFTWARD]))
        lacking = np.array([piece != NO_PIECE and not (others == piece).any() for piece in pieces])
        return float(np.where(lacking, ranks, _NO_EVENT).min())

    def _impulses_for(self, contact: Contact) -> Array:
        found = np.zeros((2, 2))
        for piece, features, impulses in zip(self.pieces, self.features, self.impulses, strict=True):
            for i in range(2):
                same = (piece == contact.piece) & (features[i] == contact.features)
                found = np.where(same, impulses[:, i : i + 1], found)
        return found


def touches_size(contacts: int) -> int:
    return 7 * contacts + _FLAGS


def touches_in(numbers: Array) -> Touches:
    contacts = len(numbers) // 7
    features, impulses = numbers[contacts : 3 * contacts], numbers[3 * contacts : 7 * contacts]
    return Touches(
        numbers[:contacts], features.reshape(contacts, 2), impulses.reshape(contacts, 2, 2), numbers[7 * contacts :]
    )
