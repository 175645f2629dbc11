"""CSV that a spreadsheet can open without running any of it."""

import csv
import io
from collections.abc import Iterable, Sequence
from typing import Any

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def csv_bytes(header: Sequence[str], rows: Iterable[Sequence[Any]], delimiter: str = ",") -> bytes:
    """Return a table as UTF-8. Text that would be taken for a formula gets a leading ``'``."""
    text = io.StringIO()
    cells = ([_inert(cell) for cell in row] for row in (header, *rows))
    csv.writer(text, delimiter=delimiter).writerows(cells)
    return text.getvalue().encode()


def _inert(cell: Any) -> Any:
    formula = isinstance(cell, str) and cell.lstrip(" ").startswith(_FORMULA_STARTS)
    return f"'{cell}" if formula else cell
