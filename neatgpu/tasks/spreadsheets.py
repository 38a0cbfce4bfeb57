"""Writing users' text into CSV so that no spreadsheet runs it as a formula."""

import re

from neatgpu.tasks.csv_numbers import is_numeral

# A spreadsheet that splits at semicolons or tabs ignores our quotes, and may begin a cell inside a label.
_BEFORE_A_FORMULA = re.compile(r"(?:^|(?<=[;\t\r\n]))(?=[ \t\r\n\"]*[-+=@].)", re.DOTALL)


def kept_as_text(text: str) -> str:
    return text if is_numeral(text) else _BEFORE_A_FORMULA.sub("'", text)
