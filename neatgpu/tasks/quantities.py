"""Text that stands for a size or a time, and would lose it as a category."""

import re
from collections.abc import Sequence

from neatgpu.tasks.csv_numbers import is_gap

# $5, 5 %, and 5.2 kg; but not 1st or 5 stars, which are likely to be labels.
WITH_A_UNIT = re.compile(r"-?([$€£¥] ?-?\d[\d., ]*|\d[\d.,\s]*[$€£¥%]|\d+([.,]\d+)+\s?[^\W\d]{1,4})")
_MONTH = "jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?|sept?(ember)?|oct(ober)?|(nov|dec)(ember)?"
_FORMS = (
    WITH_A_UNIT.pattern,
    r"\(\d[\d.,]*\)",  # an accountant's negative number
    r"\d{1,4}(?P<mark>[-/.])(\d\d?|[^\W\d]{3})(?P=mark)\d{2,4}(\b|T).*",  # 2024-01-05T10:30, 5-Jan-24
    r"(19|20)\d\d[-/](0[1-9]|1[0-2])",  # 2024-01
    rf"(\w+, )?(\d\d?\w{{0,2}}\.? )?({_MONTH})[-., ]+\d.*",  # Jan-24, 5 January 2024, Friday, January 5, 2024
    rf"\d\d?[- ]({_MONTH})",  # 5-Jan
    r"\d\d?(:\d\d){1,2}( ?[ap]m)?",
)
_QUANTITY = re.compile("|".join(_FORMS), re.IGNORECASE)
_COUNT = re.compile(r"-?\d[\d.,]*\s?(?P<unit>[^\W\d]+|[^\W\d]+/[^\W\d]+|°[CF]?)")
_FEWEST_COUNTS = 3  # two, such as 2WD and 4WD, lose nothing as categories


def first_quantity(texts: Sequence[str]) -> int | None:
    """The index of the first date, time, or number with a unit."""
    filled = {text for text in set(texts) if not is_gap(text)}
    doubted = filled if _share_a_unit(filled) else set(filter(_QUANTITY.fullmatch, filled))
    return next((i for i, text in enumerate(texts) if text in doubted), None)


def _share_a_unit(texts: set[str]) -> bool:
    """5 kg alone might be a label, but not where every value ends in kg."""
    units = {count and count["unit"] for count in map(_COUNT.fullmatch, texts)}
    return len(texts) >= _FEWEST_COUNTS and len(units) == 1 and None not in units
