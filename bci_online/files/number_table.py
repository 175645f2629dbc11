"""Tables of numbers in text, as amplifiers' programs write them and spreadsheets save them."""

import csv
import re
from array import array
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

import charset_normalizer
import numpy as np

from bci_online.errors import UserError

_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?|nan", re.IGNORECASE)
_SAMPLE_BYTES = 1 << 16  # enough for the lines above the numbers, and a multiple of any encoding's
_FEWEST_COLUMNS = 4


def opening(path: Path) -> tuple[str, str]:
    """Return the start of a text file, and its encoding. Both are empty if it is not text."""
    with path.open("rb") as file:
        best = charset_normalizer.from_bytes(file.read(_SAMPLE_BYTES)).best()
    return (str(best), best.encoding) if best else ("", "")


class NumberTable:
    """A table whose numbers are read only when asked for.

    Attributes
    ----------
    notes : str
        The lines above the numbers.
    names : list of str
        The last of those as column names in lower case, unless it begins with %.
    first : list of float or None
        The first row, with None where it has text.
    cut_off : bool
        Whether `read` found the last row incomplete, and left it out.
    """

    def __init__(self, path: Path) -> None:
        self.path, self.cut_off = path, False
        start, self._encoding = opening(path)
        lines = start.splitlines()
        filled = [line for line in lines[:-1] or lines if any(map(str.isdigit, line))] or [""]
        # Commas come last, since they may be decimal ones.
        self._delimiter = next((one for one in "\t;" if filled[-1].count(one) > 2), ",")
        above: list[list[str]] = []
        for _, row in islice(self._rows(), len(lines)):
            if sum(map(_is_number, row)) >= max(_FEWEST_COLUMNS, len(row) / 2):
                break
            above.append(row)
        else:
            raise UserError(f"{path} holds no rows of numbers, so it is no recording.")
        self._n_above = len(above)
        self.notes = "\n".join(" ".join(row) for row in above)
        named = above and len(above[-1]) >= _FEWEST_COLUMNS and above[-1][0][:1] != "%"
        self.names = [" ".join(name.lower().split()) for name in above[-1]] if named else []
        self.first = [float(cell.replace(",", ".")) if _is_number(cell) else None for cell in row]

    def read(self, columns: Sequence[int]) -> np.ndarray:
        """Return these columns, shape (n_rows, n_columns)."""
        numbers, width = array("d"), max(len(self.first), max(columns) + 1)
        rows = islice(self._rows(), self._n_above, None)
        short_line, decimal_marks = 0, set[str]()
        for line, row in rows:
            if short_line or len(row) > width:
                raise self._faulty(short_line or line, f"it doesn't have {width} columns")
            if len(row) < width:
                short_line = line
                continue
            cells = " ".join([row[column] or "?" for column in columns])
            decimal_marks.update(mark for mark in ".," if mark in cells)
            if len(decimal_marks) > 1:
                raise self._faulty(line, "numbers have both points and commas, so 1,234 is unclear")
            try:
                values = list(map(float, cells.replace(",", ".").split(" ")))
            except ValueError:
                values = []
            if len(values) != len(columns):
                wrong = next(row[column] for column in columns if not _is_number(row[column]))
                raise self._faulty(line, f"{wrong[:30]!r} is not a number")
            numbers.extend(values)
        if not numbers:
            raise self._faulty(short_line, "it has fewer columns than the lines above it say")
        self.cut_off = bool(short_line)
        return np.frombuffer(numbers).reshape(-1, len(columns))

    def _rows(self) -> Iterator[tuple[int, list[str]]]:
        """Yield the rows that hold something, each with its line's number."""
        with self.path.open(encoding=self._encoding or "ascii", errors="replace") as file:
            lines = (line.lstrip("\ufeff") for line in file)
            reader = csv.reader(lines, delimiter=self._delimiter, skipinitialspace=True)
            try:
                for cells in reader:
                    row = list(map(str.strip, cells))
                    while row and not row[-1]:
                        row.pop()
                    if row:
                        yield reader.line_num, row
            except csv.Error as error:
                raise self._faulty(reader.line_num, str(error)) from None

    def _faulty(self, line: int, reason: str) -> UserError:
        return UserError(
            f"Line {line} of {self.path} is not a sample: {reason}. "
            "Use the file as the amplifier's program wrote it."
        )


def _is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell))
