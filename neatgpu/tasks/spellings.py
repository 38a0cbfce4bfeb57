"""Labels that differ only in case, spacing or Unicode form."""

import collections
import unicodedata
import warnings

from neatgpu.errors import describe
from neatgpu.policy.columns import folded

_MOST_LISTED = 3


def usual_spellings(texts: list[str]) -> dict[str, str]:
    """For each text, the most frequent of those that are like it."""
    counts, usual = collections.Counter(texts), dict[str, str]()
    return {
        text: usual.setdefault(folded(text), text) for text in sorted(counts, key=lambda text: (-counts[text], text))
    }


def checked_spellings(column: str, texts: list[str], merge: bool) -> list[str]:
    """The texts in their usual spelling, or else as they are, with a warning if some are alike."""
    usual = usual_spellings(texts)
    if merge:
        return [usual[text] for text in texts]
    pairs = [_pair(text, other) for text, other in usual.items() if text != other]
    if pairs:
        listed = ", ".join(pairs[:_MOST_LISTED]) + (" and more" if pairs[_MOST_LISTED:] else "")
        warnings.warn(
            f"column {describe(column)} has {listed}, which differ only in case, spacing or Unicode form and are "
            "kept apart; --merge-spellings or merge_spellings=True makes them one",
            stacklevel=2,
        )
    return texts


def _pair(text: str, usual: str) -> str:
    """Two Unicode forms look the same, unless they are escaped."""
    shown = ascii if unicodedata.normalize("NFC", text) == unicodedata.normalize("NFC", usual) else describe
    return f"{shown(text)} beside {shown(usual)}"
