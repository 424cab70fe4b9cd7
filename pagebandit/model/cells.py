"""Cells of a CSV file that a spreadsheet shows as text, and never runs as a formula."""

import re

# Spreadsheets skip leading blanks, and some take the full-width signs too. Text that already starts
# with apostrophes gets one more, so that reading it back is exact.
FORMULA = re.compile(r"'*(?:[\t\r\n]|\s*[=+\-@\uff1d\uff0b\uff0d\uff20])")


def safe_cell(value: object) -> str:
    """Text that looks like a formula gets a leading apostrophe. Numbers stay numbers."""
    if isinstance(value, str):
        return "'" + value if FORMULA.match(value) else value
    if isinstance(value, bool):
        return str(value).lower()
    return "" if value is None else str(value)


def plain_cell(cell: str) -> str:
    """Undoes `safe_cell`."""
    return cell[1:] if cell.startswith("'") and FORMULA.match(cell) else cell
